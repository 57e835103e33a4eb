# The checks that docs/security.md describes, included by the Makefile.

.PHONY: test-constant-time

test-constant-time:
ifeq ($(CUDA),on)
	@$(fetch) cuda
	JOBS=$(JOBS) $(PYTHON) -m unittest discover --start-directory tests/constant_time
else
	@echo "test-constant-time: skipped, since CUDA=off builds no kernels."
endif
