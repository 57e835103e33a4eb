# The checks that docs/security.md describes, included by the Makefile.

.PHONY: test-safety test-constant-time build-safety test-robustness test-sanitizers bench-constant-time

test-safety: test-constant-time test-robustness test-sanitizers

test-constant-time: build-safety
ifeq ($(CUDA),on)
	@$(fetch) cuda
	JOBS=$(JOBS) $(PYTHON) -m unittest discover --start-directory tests/constant_time
else
	@echo "test-constant-time: the kernels are skipped, since CUDA=off builds none."
endif
	$(ctest) build/safety --label-regex constant_time

bench-constant-time: build-safety
	build/safety/timing_leaks $(BENCH_ARGS)

build-safety: stage
	@$(fetch) googletest
	$(call project,tests/safety,safety,-DHAS_KERNELS=$(CUDA))

tidy: build-safety

test-robustness: build-safety
	$(ctest) build/safety --label-exclude constant_time

## Sanitizers. Each has a whole build of its own, in which Rust and C++ are both instrumented.

test-sanitizers: test-sanitizer-thread test-sanitizer-address

sanitized := $(CURDIR)/tests/safety/sanitized
thread_cxx := -fsanitize=thread
address_cxx := -fsanitize=address,undefined -fno-sanitize-recover=all
address_rust := -Cdebug-assertions
any_rust := -Zexternal-clangrt -Cunsafe-allow-abi-mismatch=sanitizer -Copt-level=1 -Cdebuginfo=line-tables-only

# Naming the target keeps the flags from the build scripts. The C code is only compression and hashing.
stage-sanitizer-%: setup
	RUSTC_WRAPPER="$(sanitized)/rustc" RUSTFLAGS="-Zsanitizer=$* $(any_rust) $($*_rust)" \
	CFLAGS=-O0 CXXFLAGS="$($*_cxx)" CMAKE_TOOLCHAIN_FILE="$(sanitized)/toolchain.cmake" \
	$(PYTHON) scripts/install.py --stage build/sanitized/$*-prefix --target $(shell rustc --print host-tuple) \
		--no-default-features --features "seal emulator"

test-sanitizer-%: stage-sanitizer-%
	@$(fetch) googletest
	$(call project,tests/safety/sanitized,sanitized/$*,-DSANITIZER=$* -DCMAKE_CXX_FLAGS="$($*_cxx)" \
		-DCMAKE_PREFIX_PATH="$(CURDIR)/build/sanitized/$*-prefix;$(deps)/googletest")
	$(ctest) build/sanitized/$*
