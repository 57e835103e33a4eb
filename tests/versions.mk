# Other SEAL releases, files from a build without hooks, and Pyfhel. docs/building.md describes the targets.

.PHONY: test-seal test-fork test-stock-files pyfhel test-pyfhel

seal_source = $(abspath $(or $(SEAL_DIR),$(deps)/seal))
# Each SEAL tree has its own directory, so that going from one to another recompiles nothing.
tree = build/trees/$(notdir $(seal_source))

test-seal: setup
	@$(fetch) googletest pkgconf
	$(PYTHON) scripts/install.py --stage $(tree)/prefix $(call features,emulator)
	SEALJET_PREFIX=$(tree)/prefix $(PYTHON) tests/package/test_package.py --verbose Version
	cmake -S tests/cpp -B $(tree)/tests --log-level=WARNING $(TEST_OPTIONS) \
		-DCMAKE_PREFIX_PATH="$(CURDIR)/$(tree)/prefix;$(deps)/googletest"
	cmake --build $(tree)/tests
	$(ctest) $(tree)/tests $(CTEST_ARGS)

# The kernels do not depend on the tree, but cargo would relink them on the way back to the default one.
test-fork:
	@$(fetch) seal-fork
	$(MAKE) test-seal SEAL_DIR="$(deps)/seal-fork" CUDA=off TEST_OPTIONS=-DSEALY_FORK=ON

test-stock-files: stage
	PYTHONPATH=scripts $(PYTHON) tests/stock/test_files.py "$(seal_source)" build/prefix $(tree) $(call features,emulator)

pyfhel: setup
	@$(fetch) pyfhel
	SEALJET_SEAL_OPTIONS="$(SEALJET_SEAL_OPTIONS) -DBUILD_SHARED_LIBS=ON" \
		$(PYTHON) scripts/install.py --stage build/pyfhel/prefix $(call features,$(FEATURES))
	$(PYTHON) scripts/pyfhel_wheel.py build/pyfhel/prefix build/pyfhel

test-pyfhel: pyfhel
	$(PYTHON) tests/pyfhel/test_wheel.py --verbose
