"""Has Yosys map a core to the cells of a Xilinx 7 part, and counts them."""

from __future__ import annotations

import json
import re
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

RTL = Path(__file__).resolve().parent / "rtl"


class Design(NamedTuple):
    """The parameters of ntt_core."""

    in_place: int
    log_size: int
    log_units: int
    width: int


class Resources(NamedTuple):
    luts: int
    flip_flops: int
    dsps: int
    block_rams: float
    """Of 36 Kibit. One of 18 counts as a half."""


def count(cells: Mapping[str, int]) -> Resources:
    """Raises ValueError for a cell of an unknown type, which would otherwise make the core look smaller than it is."""
    uncounted = dict(cells)

    def take(pattern: str) -> int:
        return sum(uncounted.pop(name) for name in list(uncounted) if re.fullmatch(pattern, name))

    # An inverter or a shift register occupies a LUT. Carry chains and wide multiplexers come with the LUTs' slices.
    resources = Resources(
        luts=take("LUT[1-6]|INV|SRL16E|SRLC32E"),
        flip_flops=take("FD[CPRS]E"),
        dsps=take("DSP48E1"),
        block_rams=take("RAMB36E1") + take("RAMB18E1") / 2,
    )
    take("CARRY4|MUXF[78]")
    if uncounted:
        raise ValueError(f"the netlist has cells that are not counted: {uncounted}")
    return resources


def synthesize(design: Design) -> Resources:
    # The package has to be read before the modules that use it.
    sources = sorted(RTL.glob("*.sv"), key=lambda path: (path.name != "cycles.sv", path.name))
    parameters = zip(("InPlace", "LogSize", "LogUnits", "Width"), design)
    script = [
        "read_verilog -sv -noautowire " + " ".join(f'"{path}"' for path in sources),
        "chparam " + " ".join(f"-set {name} {value}" for name, value in parameters) + " ntt_core",
        "hierarchy -check -top ntt_core",
        # The units are all alike, so mapping one by itself saves most of the time.
        "setattr -mod -set keep_hierarchy 1 *butterfly*",
        "synth_xilinx -family xc7 -flatten -noiopad -noclkbuf",
        "setattr -mod -unset keep_hierarchy",
        "flatten",
        "check -assert",
        "tee -q -o cells.json stat -json",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        # Yosys 0.23 warns of the ports' widths in its own template for block RAMs, many times for each bank.
        command = ["yosys", "-q", "-w", "Resizing cell port .*g_bank", "-p", "; ".join(script)]
        subprocess.run(command, cwd=scratch, check=True)
        return count(json.loads(Path(scratch, "cells.json").read_text())["design"]["num_cells_by_type"])
