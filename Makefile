# The entry points. docs/building.md describes them and their variables.

PYTHON ?= python3
JOBS ?= $(shell nproc)
SEALJET_DEPS ?= .deps

deps := $(abspath $(SEALJET_DEPS))
fetch := $(PYTHON) scripts/deps.py

export SEALJET_DEPS SEAL_DIR SEALJET_CUDA_ARCHS SEALJET_SEAL_OPTIONS
export PATH := $(deps)/bin:$(PATH)
export CARGO_BUILD_JOBS := $(JOBS)
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)

.PHONY: stage setup install

stage: setup
	$(PYTHON) scripts/install.py build/prefix --features emulator

setup:
	@$(fetch) cmake seal gsl cuda

install: setup
	$(if $(PREFIX),,$(error make install needs PREFIX=DIR))
	$(PYTHON) scripts/install.py "$(PREFIX)" --features "$(FEATURES)"
