# The checks that docs/internals/safety-checks.md describes, included by the Makefile.

.PHONY: test-safety test-constant-time build-safety test-robustness test-sanitizers bench-constant-time

test-safety: test-constant-time test-robustness test-sanitizers

test-constant-time: build-safety
ifeq ($(CUDA),on)
	@$(PYTHON) scripts/toolkit.py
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

sanitizers := address thread
.PHONY: $(sanitizers:%=stage-sanitizer-%) $(sanitizers:%=test-sanitizer-%)

test-sanitizers: $(sanitizers:%=test-sanitizer-%)

host := $(shell rustc --print host-tuple)
sanitized := $(CURDIR)/tests/safety/sanitized
thread_cxx := -fsanitize=thread
address_cxx := -fsanitize=address,undefined -fno-sanitize-recover=all
address_rust := -Cdebug-assertions
any_rust := -Zexternal-clangrt -Cunsafe-allow-abi-mismatch=sanitizer -Copt-level=1 -Cdebuginfo=line-tables-only

# $(call stage_sanitized,SANITIZER,NAME[,SEAL TREE]) stages a package in build/sanitized/NAME-prefix.
# Naming the target keeps the flags from the build scripts. The C code is only compression and hashing.
# Cargo compiles the crate again for each SEAL tree, but rustc finds the code in its incremental cache, of which
# -Cmetadata gives each sanitizer its own. So a further tree costs only SEAL and the adapter.
define stage_sanitized
RUSTC_WRAPPER="$(sanitized)/rustc" RUSTFLAGS="-Zsanitizer=$(1) -Cmetadata=$(1) $(any_rust) $($(1)_rust)" \
CARGO_INCREMENTAL=1 CFLAGS=-O0 CXXFLAGS="$($(1)_cxx)" CMAKE_TOOLCHAIN_FILE="$(sanitized)/toolchain.cmake" \
SEAL_DIR="$(or $(3),$(SEAL_DIR))" $(PYTHON) scripts/install.py --stage build/sanitized/$(2)-prefix \
	--target $(host) --no-default-features --features "seal emulator"
endef

# $(call test_sanitized,SANITIZER,NAME,PROJECT[,CMAKE OPTIONS]) builds a CMake project against that package, in
# build/sanitized/NAME, and runs its tests.
define test_sanitized
@$(fetch) googletest
$(call project,$(3),sanitized/$(2),-DCMAKE_CXX_FLAGS="$($(1)_cxx)" $(4) \
	-DCMAKE_PREFIX_PATH="$(CURDIR)/build/sanitized/$(2)-prefix;$(deps)/googletest")
$(ctest) build/sanitized/$(2)
endef

other_stages += $(sanitizers:%=stage-sanitizer-%)

$(sanitizers:%=stage-sanitizer-%): stage-sanitizer-%: setup
	$(call stage_sanitized,$*,$*)

$(sanitizers:%=test-sanitizer-%): test-sanitizer-%: stage-sanitizer-%
	$(call test_sanitized,$*,$*,tests/safety/sanitized,-DSANITIZER=$*)
