"""Synthesizes the designs that the simulator has passed, and tabulates them beside NTTSuite's Table I."""

from __future__ import annotations

import argparse
import csv
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from synthesis import Design, Resources, synthesize

PAPERS_MHZ = 196
"""The clock of the paper's Pease core. Nothing here finds the clock that our cores could run at."""
HEADER = ("core", "bits", "units", "N", "cycles", "µs", "LUTs", "flip-flops", "DSPs", "block RAMs")
FIGURES = len(Resources._fields) + 2

Key = tuple[str, ...]
"""A row's first four cells, which say what its figures are of."""


def number(text: str) -> str:
    return f"{int(text):,}" if text else "–"


def quoted_rows() -> dict[Key, list[str]]:
    """The paper gives times and clocks, and its cycles are their product."""
    rows: dict[Key, list[str]] = {}
    with Path(__file__).with_name("nttsuite.csv").open() as file:
        for row in csv.DictReader(file):
            key = (row["core"], *(number(row[column]) for column in ("bits", "units", "points")))
            cycles = float(row["us"]) * float(row["mhz"])
            resources = (row[column] and number(row[column]) for column in Resources._fields)
            rows[key] = [figure and f"({figure})" for figure in (f"{cycles:,.0f}", row["us"], *resources)]
    return rows


def measured_row(design: Design, cycles: int, resources: Resources) -> tuple[Key, list[str]]:
    sizes = (design.width, 2**design.log_units, 2**design.log_size)
    key = ("dit" if design.in_place else "pease", *(f"{size:,}" for size in sizes))
    return key, [f"{cycles:,}", f"{cycles / PAPERS_MHZ:.2f}", *(f"{amount:,g}" for amount in resources)]


def table(measured: dict[Key, list[str]]) -> str:
    """Our rows, and then those of the paper's designs that have no counterpart among ours."""
    quoted, blank = quoted_rows(), [""] * FIGURES
    lines = ["| " + " | ".join(HEADER) + " |", "|" + "---|" * len(HEADER)]
    for key in [*measured, *(key for key in quoted if key[0] != "pease")]:
        pairs = zip(measured.get(key, blank), quoted.get(key, blank))
        lines.append("| " + " | ".join([*key, *(" ".join(pair).strip() or "–" for pair in pairs)]) + " |")
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulated", type=Path, help="what the simulator printed")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--out", type=Path, required=True, help="the Markdown file to write")
    arguments = parser.parse_args()

    runs = [json.loads(line) for line in arguments.simulated.read_text().splitlines()]
    designs = [Design(*(run[parameter] for parameter in Design._fields)) for run in runs]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        text = table(dict(map(measured_row, designs, (run["cycles"] for run in runs), pool.map(synthesize, designs))))
    arguments.out.write_text(text, encoding="utf-8")
    print(text, end="")


if __name__ == "__main__":
    main()
