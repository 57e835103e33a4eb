# Runs the steps of `make test` and `make check` side by side, and times them. The Makefile includes it last.

.PHONY: test check

# Cargo builds one thing at a time in each of its directories, target/debug and target/release. The steps of each list
# therefore take turns, so that none of them sits idle in a job slot. The two lists start out with different work:
# clippy builds SEAL and the kernels, which `stage` then finds ready, while the other packages are staged.
debug_turns := clippy test-rust check-arm test-package-cargo
release_turns := $(other_stages) stage test-package-links

# Long steps come first, so that short ones are left to fill the cores at the end.
test_steps := $(debug_turns) $(release_turns) check-format check-python test-sanitizers test-fork $(other_tests) \
	test-cpp tidy test-upstream test-constant-time test-robustness test-stock-files
check_steps := clippy test-rust check-format check-python test-differential test-tools

test_remark := Not part of it: make test-embedding test-conan test-arm test-tenseal test-seal-python test-pyfhel.
check_remark := make test has the rest.
# It leaves out the emulator's runs with forced twiddles and arithmetic.
check: export CTEST_ARGS ?= --exclude-regex emulated_

ifndef STEP_LOG

.NOTPARALLEL:

# Each step uses up to JOBS cores itself. Three at once cover the stretches in which it uses one, or waits for a download.
test check: log = $(CURDIR)/build/$@-steps.jsonl
test check:
	@mkdir -p build && rm -f $(log)
	@STEP_LOG=$(log) $(MAKE) --jobs=$(if $(filter 1,$(JOBS)),1,3) --output-sync=recurse $($@_steps) \
		|| { $(PYTHON) scripts/steps.py $(log); exit 1; }
	@$(PYTHON) scripts/steps.py $(log)
	@echo "make $@ passed: $(filter test-%,$($@_steps)) and the linters. $($@_remark)"

else

# $(call in_turn,a b c) makes b wait for a, and c for b.
in_turn = $(if $(word 2,$(1)),$(eval $(word 2,$(1)): | $(word 1,$(1)))$(call in_turn,$(wordlist 2,$(words $(1)),$(1))))
$(call in_turn,$(filter $(MAKECMDGOALS),$(debug_turns)))
$(call in_turn,$(filter $(MAKECMDGOALS),$(release_turns)))

SHELL := $(shell $(PYTHON) -c 'import sys; print(sys.executable)')
.SHELLFLAGS = scripts/steps.py $(STEP_LOG) $(or $@,make)

endif
