# The entry points. docs/reference/building.md describes them and their variables.

PYTHON ?= python3
JOBS ?= $(shell nproc)
CUDA ?= on
PROGRAMS ?= on
SEALJET_DEPS ?= .deps

ifeq ($(filter on off,$(CUDA)),)
$(error CUDA must be on or off)
endif

deps := $(abspath $(SEALJET_DEPS))
fetch := $(PYTHON) scripts/deps.py

# 4.1 is the default tree. The name of another series stands for the SEAL_DIR to which it is fetched.
seal_series := $(subst $() ,.,$(wordlist 1,2,$(subst ., ,$(SEAL_VERSION:v%=%))))
other_seal := $(addprefix seal-,$(filter 3.7 4.0,$(seal_series)))
ifneq ($(filter-out 3.7 4.0 4.1,$(seal_series)),)
$(error No registry has SEAL $(SEAL_VERSION). SEAL_VERSION takes 3.7, 4.0 or 4.1; for others, give a source tree as SEAL_DIR)
else ifneq ($(and $(seal_series),$(SEAL_DIR)),)
$(error Give SEAL_VERSION or SEAL_DIR, not both)
else ifneq ($(other_seal),)
override SEAL_DIR := $(deps)/$(other_seal)
endif
# Only the tree goes on to the makes that this one starts, which would otherwise see both.
unexport SEAL_VERSION
MAKEOVERRIDES := $(filter-out SEAL_VERSION=%,$(MAKEOVERRIDES))

cuda := $(if $(filter on,$(CUDA)),cuda)
programs := $(if $(filter off,$(PROGRAMS)),,--program cli)
features = --no-default-features --features "seal $(cuda) $(1)"
sources = $(shell find $(wildcard benches cli cpp examples kernels python scripts tests) -type f \( $(1) \))
cpp_sources = $(call sources,-name '*.c' -o -name '*.cpp' -o -name '*.h' -o -name '*.cu' -o -name '*.cuh')
arm := aarch64-unknown-linux-gnu
# Unity builds of SEAL and its tests are known to compile for the fetched trees only.
unity := $(if $(SEAL_DIR),OFF,ON)
ctest := ctest --output-on-failure --no-tests=error --parallel $(JOBS) --test-dir

# In one spelling, because cargo compiles the crate again whenever the text changes.
override SEALJET_DEPS := $(deps)
export SEALJET_DEPS SEAL_DIR SEALJET_CUDA_ARCHS SEALJET_CUDA_VERSION SEALJET_SEAL_OPTIONS
export PATH := $(deps)/bin:$(PATH)
export CARGO_BUILD_JOBS := $(JOBS)
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
ifneq ($(shell command -v ccache),)
export CMAKE_CXX_COMPILER_LAUNCHER ?= ccache
export CCACHE_BASEDIR ?= $(CURDIR)
endif

MAKEFLAGS += --no-print-directory
.PHONY: stage setup install package demo format clean build-tests build-examples build-tools build-upstream \
	check-format check-python check-arm clippy tidy test-rust test-cpp test-differential test-tools test-examples \
	test-bench test-upstream test-package test-package-links test-package-cargo test-embedding test-conan

## Building

stage: setup
	$(PYTHON) scripts/install.py --stage build/prefix $(call features,emulator)

setup:
	@$(fetch) cmake seal gsl $(other_seal)
	@$(if $(cuda),$(PYTHON) scripts/toolkit.py)

install: setup
	$(if $(PREFIX),,$(error make install needs PREFIX=DIR))
	$(PYTHON) scripts/install.py "$(DESTDIR)$(PREFIX)" $(programs) $(call features,$(FEATURES))

package: setup
	$(PYTHON) scripts/install.py --tarball build/package $(programs) $(call features,$(FEATURES))

clean:
	cargo clean
	rm -rf build

# Builds the CMake project $(1) in build/$(2) against the staged package, as a user's project would be.
define project
cmake -S $(1) -B build/$(2) --log-level=WARNING -DCMAKE_EXPORT_COMPILE_COMMANDS=ON \
	-DCMAKE_PREFIX_PATH="$(CURDIR)/build/prefix;$(deps)/googletest;$(deps)/benchmark" $(3)
cmake --build build/$(2)
endef

build-examples: stage
	$(call project,examples,examples)

build-tests: stage
	@$(fetch) googletest
	$(call project,tests/cpp,tests)

build-tools: stage
	$(call project,tests/tools,tools)

build-upstream: stage
	@$(fetch) googletest
	$(call project,tests/upstream,upstream,-DSEAL_SOURCE="$(abspath $(or $(SEAL_DIR),$(deps)/seal))" \
		-DCMAKE_UNITY_BUILD=$(unity))

## Running

demo: build-examples
	bash examples/demo.sh build/examples

## Checking

# tests/steps.mk has `test` and `check`, which run these. An included file adds to `make test` through two lists:
# other_stages, for a step that builds the crate in release mode, and other_tests.

format:
	@$(fetch) clang-format
	cargo fmt
	@clang-format -i $(cpp_sources)

check-format:
	@$(fetch) clang-format
	cargo fmt --check
	@echo "clang-format: $(words $(cpp_sources)) files"
	@clang-format --dry-run --Werror $(cpp_sources)

check-python:
	@$(fetch) mypy
	PYTHONPATH="$(deps)/mypy" $(PYTHON) -m mypy --strict --cache-dir build/mypy conanfile.py $(call sources,-name '*.py')

clippy: setup
	cargo clippy --locked --all-targets $(call features,emulator) -- -D warnings
	cargo clippy --locked --all-targets --no-default-features -- -D warnings

check-arm:
	@if [ -d "$$(rustc --print target-libdir --target $(arm))" ]; then \
		cargo check --locked --no-default-features --target $(arm); \
	else echo "check-arm: skipped, since this toolchain lacks $(arm); rustup target add gets it."; fi

tidy: build-tests build-examples build-tools build-bench build-upstream
	@$(fetch) clang-tidy
	@$(PYTHON) scripts/tidy.py --jobs $(JOBS) $(or $(FILES),$(call sources,-name '*.c' -o -name '*.cpp'))

# The other tests need the library too, but not its optimized kernels, which take minutes to compile once more.
test-rust: setup
	cargo test --locked --lib $(call features,emulator)
	cargo test --locked --profile dev --no-default-features --test patch --test bindings
	cargo test --locked --profile dev --no-default-features --doc

test-cpp: test-bench test-differential test-tools test-examples

test-differential: build-tests
	$(ctest) build/tests $(CTEST_ARGS)

test-tools: build-tools
	$(ctest) build/tools

test-examples: build-examples
	$(ctest) build/examples

test-bench: build-bench
	$(ctest) build/bench

test-upstream: build-upstream
	$(PYTHON) tests/upstream/run.py --jobs $(JOBS) --quick cpu
	$(PYTHON) tests/upstream/run.py --jobs $(JOBS) --quick emulated
	$(PYTHON) tests/upstream/run.py --jobs $(JOBS) --skip-if-unavailable cuda

test-package: test-package-links test-package-cargo

test-package-links: setup
	@$(fetch) pkgconf
	$(PYTHON) tests/package/test_package.py --verbose Tarball Install Subdirectory

test-package-cargo: setup
	$(PYTHON) tests/package/test_toolkit.py
	$(PYTHON) tests/package/test_package.py --verbose Crate Refusals Series

test-embedding: setup
	$(PYTHON) tests/package/test_package.py --verbose Fetched

test-conan: setup
	@$(fetch) conan
	$(PYTHON) tests/package/test_package.py --verbose Conan

include benches/targets.mk tests/gpu_kit/targets.mk tests/safety.mk tests/versions.mk tests/fork/targets.mk
include tests/cpp/short_programs/targets.mk tests/guest/targets.mk tests/arm.mk python/targets.mk
include benches/fpga/targets.mk
include tests/steps.mk
