# The FPGA cores' targets, included by the Makefile. docs/internals/fpga.md describes them.

.PHONY: build-fpga test-fpga bench-fpga

other_tests += test-fpga
tidy: build-fpga

# The cores are written for these releases of the tools, so older ones count as absent.
has_verilator = $(shell verilator --version 2>/dev/null | grep -E '^Verilator [5-9]')
has_yosys = $(shell yosys -V 2>/dev/null | grep -E '^Yosys (0\.(2[3-9]|[3-9][0-9])|[1-9])')

# Each core is tested at both widths, with an odd and an even number of stages. Those of 32 points are so short that
# they have to pause between stages.
fpga_tested := pease_n12_q32_u16 dit_n10_q32_u16 pease_n11_q60_u4 dit_n11_q60_u4 pease_n5_q32_u1 dit_n5_q32_u8
fpga_tabulated := $(foreach kind,pease_N_q32_u4 pease_N_q32_u16 dit_N_q32_u16 pease_N_q60_u16 dit_N_q60_u16, \
	$(foreach size,n10 n12 n14 n16,$(subst N,$(size),$(kind))))

build-fpga:
	@$(fetch) cmake
	$(call project,benches/fpga,fpga,-DDESIGNS="$(if $(has_verilator),$(or $(FPGA_DESIGNS),$(fpga_tested)))")

test-fpga: build-fpga
	$(if $(has_verilator),build/fpga/simulate,@echo "test-fpga: simulation skipped, since this machine lacks Verilator 5.")
	$(if $(has_yosys),$(PYTHON) benches/fpga/test_synthesis.py --verbose, \
		@echo "test-fpga: synthesis skipped, since this machine lacks Yosys 0.23 or later.")

bench-fpga:
	$(if $(and $(has_verilator),$(has_yosys)),,$(error make bench-fpga needs Verilator 5, and Yosys 0.23 or later))
	@$(fetch) cmake
	$(call project,benches/fpga,fpga/table,-DDESIGNS="$(strip $(or $(FPGA_DESIGNS),$(fpga_tabulated)))")
	build/fpga/table/simulate >build/fpga/table/cycles.jsonl
	$(PYTHON) benches/fpga/fpga_table.py build/fpga/table/cycles.jsonl --jobs $(JOBS) --out build/fpga/table/results.md
