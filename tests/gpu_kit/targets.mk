# The tests and benchmarks for a GPU machine that cannot build them. docs/internals/testing.md describes it.

.PHONY: gpu-kit

kit := build/gpu-kit

# The programs repeat the library, which xz's long window takes out again. The test of the advice needs symbols.
gpu-kit: build-tests build-tools build-safety build-bench build-examples build-upstream build-guest build-changed-tree
	rm -rf $(kit) && mkdir -p $(kit)/upstream $(kit)/guest
	strip --strip-debug -o $(kit)/sealjet_tests build/tests/sealjet_tests
	install -s -t $(kit) build/tests/bin/short_programs \
		build/safety/safety_tests build/tools/plan_test \
		build/tools/cli/sealjet build/bench/sealjet-bench build/bench/tests/bench_tests \
		build/trees/changed/tests/fork_tests $(addprefix build/examples/,bfv_lookup bgv_polynomial ckks_inference)
	install -s -t $(kit)/upstream build/upstream/bin/*
	install -t $(kit)/guest build/guest/host build/guest/*.so build/guest/run.sh
	install -t $(kit) tests/gpu_kit/run.sh tests/upstream/run.py examples/demo.sh
	tar -C build -cf $(kit).tar.xz --use-compress-program='xz --lzma2=preset=1,dict=64MiB' gpu-kit
