# A fork that is made from the default tree. docs/internals/testing.md describes it.

.PHONY: changed-tree stage-changed-tree test-changed-tree build-changed-tree

changed_tree := $(CURDIR)/build/trees/changed/source
other_stages += stage-changed-tree
other_tests += test-changed-tree

changed-tree: setup
	@SEAL_DIR= $(fetch) seal
	$(PYTHON) tests/fork/make_fork.py "$(deps)/seal" "$(changed_tree)"

stage-changed-tree: changed-tree
	@mkdir -p build/sanitized
	$(call stage_sanitized,address,changed,$(changed_tree)) >build/sanitized/changed.log 2>&1 \
		|| { cat build/sanitized/changed.log; exit 1; }

test-changed-tree: stage-changed-tree
	$(call test_sanitized,address,changed,tests/fork,-DBUILD_LOG=$(CURDIR)/build/sanitized/changed.log)

tidy: test-changed-tree

# The same programs with the kernels and with no sanitizer, for a GPU.
build-changed-tree: changed-tree
	@$(fetch) googletest
	SEAL_DIR="$(changed_tree)" SEALJET_SEAL_OPTIONS="$(SEALJET_SEAL_OPTIONS) $(unity_seal)" \
	$(PYTHON) scripts/install.py --stage build/trees/changed/prefix $(call features,emulator)
	$(call project,tests/fork,trees/changed/tests,-DCMAKE_PREFIX_PATH="$(CURDIR)/build/trees/changed/prefix;$(deps)/googletest")
