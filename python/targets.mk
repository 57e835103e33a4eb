# Wheels of SEAL's Python bindings. docs/reference/python.md describes the targets.

bindings := pyfhel seal-python tenseal

# The release of SEAL 4 as which each wheel saves, so that the registry's wheel loads its files.
saved_minor_pyfhel := 1
saved_minor_seal-python := 1
saved_minor_tenseal := 3

.PHONY: bench-tenseal $(bindings) $(bindings:%=test-%)

$(bindings): shared = build/shared-4.$(saved_minor_$@)
$(bindings): setup
	SEALJET_SEAL_OPTIONS="$(SEALJET_SEAL_OPTIONS) -DBUILD_SHARED_LIBS=ON -DSEALJET_SAVED_MINOR=$(saved_minor_$@)" \
		$(PYTHON) scripts/install.py --stage $(shared) $(call features,$(FEATURES))
	$(PYTHON) scripts/bindings.py $@ $(shared) build/$@

$(bindings:%=test-%): test-%: %
	$(PYTHON) tests/wheels/test_$(subst -,_,$*).py --verbose

bench-tenseal: tenseal
	$(PYTHON) -m venv --clear build/tenseal/venv
	build/tenseal/venv/bin/python -m pip install --quiet build/tenseal/*.whl
	PYTHONPATH=examples build/tenseal/venv/bin/python benches/tenseal_cnn_bench.py $(BENCH_ARGS)
