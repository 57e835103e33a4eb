# The whole package for 64-bit Arm, cross-built and run under qemu-user. docs/internals/testing.md describes the target.

.PHONY: stage-arm test-arm

arm_toolchain := $(CURDIR)/cmake/aarch64.cmake
# The others start child processes, which qemu-user can't, or take too long under it.
arm_tests := client encoder evaluator parameters plain random_program
has_arm_rust = $(wildcard $(shell rustc --print target-libdir --target $(arm)))

stage-arm: setup
	@for tool in aarch64-linux-gnu-g++ qemu-aarch64; do command -v $$tool >/dev/null || \
		{ echo "error: $$tool is missing; Debian has it in g++-aarch64-linux-gnu or qemu-user" >&2; exit 1; }; done
	@$(fetch) googletest-arm $(if $(has_arm_rust),,rust-arm)
	$(if $(has_arm_rust),,RUSTC="$(deps)/rust-arm/bin/rustc" CARGO_TARGET_DIR=target/rust-arm) \
	CMAKE_TOOLCHAIN_FILE_aarch64_unknown_linux_gnu="$(arm_toolchain)" \
	$(PYTHON) scripts/install.py --stage build/arm/prefix --binutils aarch64-linux-gnu- --target $(arm) \
		$(call features,emulator)

# Arm compilers fuse products and sums unless told not to, and the CKKS encoder would then stay SEAL's.
test-arm: stage-arm
	cmake -S tests/cpp -B build/arm/tests --log-level=WARNING --toolchain "$(arm_toolchain)" -DONLY="$(arm_tests)" \
		-DCMAKE_CXX_FLAGS="-ffp-contract=off -fno-tree-vectorize" \
		-DCMAKE_PREFIX_PATH="$(CURDIR)/build/arm/prefix;$(deps)/googletest-arm"
	cmake --build build/arm/tests
	$(ctest) build/arm/tests --tests-regex '^tests[.](cpu|emulated)$$' $(CTEST_ARGS)
