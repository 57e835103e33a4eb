# The benchmarks' targets, included by the Makefile. docs/reference/benchmarks.md describes them.

BENCH ?= $(PROGRAMS)
results := build/results

export SEALJET_BENCH_NVCC := $(if $(cuda),$(deps)/nvcc-$(or $(SEALJET_CUDA_VERSION),auto)/bin/nvcc)

.PHONY: setup-bench build-bench bench bench-hooks

setup-bench: setup
	@$(fetch) benchmark

build-bench: stage setup-bench
	@$(fetch) googletest
	$(call project,benches,bench,-DBUILD_TESTING=ON -DPython3_EXECUTABLE="$(shell command -v $(PYTHON))")

# With --help or a list, there are no results to report.
bench: build-bench
	@rm -rf $(results) && mkdir -p $(results)
	build/bench/sealjet-bench --benchmark_out=$(results)/results.json $(BENCH_ARGS)
	@test ! -e $(results)/results.json || $(PYTHON) benches/report/report.py $(results)/results.json --out $(results)

bench-hooks: stage
	$(PYTHON) benches/hooks/compare.py "$(seal_source)" build/prefix build/hooks $(if $(filter ON,$(unity)),$(unity_seal))

ifneq ($(BENCH),off)
install: setup-bench
install: programs += --program benches
install: export CMAKE_PREFIX_PATH := $(deps)/benchmark:$(CMAKE_PREFIX_PATH)
endif
