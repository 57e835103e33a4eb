# The benchmarks' targets, included by the Makefile.

.PHONY: build-bench bench

build-bench: stage
	@$(fetch) benchmark
	$(call project,benches/harness,bench)

bench: build-bench
	build/bench/sealjet-bench $(BENCH_ARGS)
