# Other SEAL releases, and files from a build without hooks. docs/internals/testing.md describes the targets.

.PHONY: test-seal stage-fork test-fork test-stock-files

seal_source = $(abspath $(or $(SEAL_DIR),$(deps)/seal))
# Each SEAL tree has its own directory, so that going from one to another recompiles nothing.
tree = build/trees/$(notdir $(1))
unity_seal := -DCMAKE_PROJECT_INCLUDE=$(CURDIR)/tests/unity_seal.cmake

# Tests the package that is staged for the SEAL tree $(1). $(2) are options for tests/cpp.
define test_tree
@$(fetch) googletest pkgconf
SEAL_DIR="$(1)" SEALJET_PREFIX=$(tree)/prefix $(PYTHON) tests/package/test_package.py --verbose Version
cmake -S tests/cpp -B $(tree)/tests --log-level=WARNING $(2) \
	-DCMAKE_PREFIX_PATH="$(CURDIR)/$(tree)/prefix;$(deps)/googletest"
cmake --build $(tree)/tests
$(ctest) $(tree)/tests $(CTEST_ARGS)
endef

test-seal: setup
	$(PYTHON) scripts/install.py --stage $(call tree,$(seal_source))/prefix $(call features,emulator)
	$(call test_tree,$(seal_source),$(TEST_OPTIONS))

fork := $(deps)/seal-fork
other_stages += stage-fork

# The kernels do not depend on the tree. Without them cargo keeps this build of the crate apart from the staged one.
stage-fork: setup
	@$(fetch) seal-fork
	SEAL_DIR="$(fork)" SEALJET_SEAL_OPTIONS="$(SEALJET_SEAL_OPTIONS) $(unity_seal)" \
	$(PYTHON) scripts/install.py --stage $(call tree,$(fork))/prefix --no-default-features --features "seal emulator"

# Nor do their variants or the placing of steps, so one emulated device with the default arithmetic is enough here.
test-fork: CTEST_ARGS ?= --exclude-regex 'emulated_|devices'
test-fork: stage-fork
	$(call test_tree,$(fork),-DSEALY_FORK=ON)

test-stock-files: stage
	$(PYTHON) tests/stock/test_files.py "$(seal_source)" build/prefix $(call tree,$(seal_source)) \
		$(if $(filter ON,$(unity)),$(unity_seal))
