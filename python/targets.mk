# Wheels of SEAL's Python bindings. docs/python.md describes the targets.

bindings := pyfhel seal-python tenseal

.PHONY: stage-shared bench-tenseal $(bindings) $(bindings:%=test-%)

stage-shared: setup
	SEALJET_SEAL_OPTIONS="$(SEALJET_SEAL_OPTIONS) -DBUILD_SHARED_LIBS=ON" \
		$(PYTHON) scripts/install.py --stage build/shared $(call features,$(FEATURES))

$(bindings): stage-shared
	$(PYTHON) scripts/bindings.py $@ build/shared build/$@

$(bindings:%=test-%): test-%: %
	$(PYTHON) tests/wheels/test_$(subst -,_,$*).py --verbose

bench-tenseal: tenseal
	$(PYTHON) -m venv --clear build/tenseal/venv
	build/tenseal/venv/bin/python -m pip install --quiet build/tenseal/*.whl
	PYTHONPATH=examples build/tenseal/venv/bin/python benches/tenseal_cnn_bench.py $(BENCH_ARGS)
