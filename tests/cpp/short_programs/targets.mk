# Very short random programs, included by the Makefile. docs/internals/testing.md describes them.

.PHONY: test-short-programs short-programs

other_tests += test-short-programs
short_programs := build/tests/bin/short_programs --jobs=$(JOBS)
everywhere := fused_call,fused_source,scalar,limb_view,shared_transform,fused_transforms,short_encoding,predicted_check

# At these sizes hoisting never pays with AVX-512, so it is expected of the level that every processor has.
test-short-programs: build-tests
	SEALJET_BACKEND=cpu $(short_programs) --count=120000 --expect=$(everywhere),shared_copy,shared_inverse,summed_switch
	SEALJET_BACKEND=cpu SEALJET_SIMD=scalar $(short_programs) --first=120000 --count=20000 --expect=hoisted_rotation
	SEALJET_BACKEND=emulated $(short_programs) --family=device --count=1500 --expect=device_calls,$(everywhere),merged_division,expanded_seed
	SEALJET_BACKEND=emulated $(short_programs) --family=capped --count=1280 --expect=device_calls,evicted_bytes
	SEALJET_BACKEND=emulated SEALJET_DEVICE=0,0 $(short_programs) --family=capped --first=1280 --count=320 --expect=bytes_between_devices
	SEALJET_BACKEND=emulated SEALJET_DEVICE=0,0,0,0 $(short_programs) --family=device --first=1500 --count=300 --expect=bytes_between_devices

short-programs: build-tests
	$(short_programs) $(ARGS)
