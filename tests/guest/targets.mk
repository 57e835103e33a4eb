# The package in someone else's process: docs/reference/embedding.md.

.PHONY: build-guest test-guest

other_tests += test-guest
tidy: build-guest

build-guest: stage
	$(call project,tests/guest,guest,-DHAS_KERNELS=$(CUDA))

test-guest: build-guest
	$(ctest) build/guest
	$(PYTHON) tests/guest/test_links.py --verbose
