"""Draws the speed-ups over stock SEAL in sealjet-bench's JSON as an SVG chart.

    sealjet-bench --benchmark_out=results.json && python3 chart.py results.json results.svg
"""

import argparse
import json
import math
import sys
from collections import defaultdict
from pathlib import Path

COLOURS = {"cpu": "#e08a1e", "cuda": "#1f6fb5", "emulated": "#8a8a8a"}
LABEL_WIDTH = 290
PLOT_WIDTH = 520
TOP = 56
ROW_HEIGHT = 18


def read_speedups(path: Path) -> dict[str, dict[str, float]]:
    """By the name of a case less its backend, and then by backend. A case needs its `off` twin to appear."""
    times: dict[str, dict[str, float]] = defaultdict(dict)
    for run in json.loads(path.read_text())["benchmarks"]:
        if run["run_type"] == "iteration" and not run.get("error_occurred"):
            backend, *case = run["name"].split("/")[:5]
            times["/".join(case)][backend] = run["real_time"]
    return {
        case: {backend: row["off"] / time for backend, time in row.items() if backend != "off"}
        for case, row in times.items()
        if "off" in row and len(row) > 1
    }


def text(x: float, y: float, content: str, anchor: str = "start", colour: str = "#222") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">{content}</text>'


def line(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    return f'<line x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}" stroke="{colour}"/>'


def draw(speedups: dict[str, dict[str, float]]) -> str:
    """One row for each case and one dot for each backend, on a logarithmic axis that includes 1."""
    decades = [math.log10(speedup) for row in speedups.values() for speedup in row.values()]
    low, high = math.floor(min(0, *decades)), math.ceil(max(1, *decades))
    width, height = LABEL_WIDTH + PLOT_WIDTH + 70, TOP + ROW_HEIGHT * len(speedups) + 10

    def x_of(speedup: float) -> float:
        return LABEL_WIDTH + PLOT_WIDTH * (math.log10(speedup) - low) / (high - low)

    shapes = [f'<rect width="{width}" height="{height}" fill="white"/>', text(10, 20, "Speed-up over stock SEAL")]
    for index, backend in enumerate(sorted({backend for row in speedups.values() for backend in row})):
        shapes.append(text(LABEL_WIDTH + 100 * index, 20, f"● {backend}", colour=COLOURS[backend]))
    for decade in range(low, high + 1):
        x = x_of(10.0**decade)
        shapes.append(line(x, TOP - 6, x, height - 10, "#222" if decade == 0 else "#ccc"))
        shapes.append(text(x, TOP - 12, f"{10.0**decade:g}×", "middle"))
    for index, (case, row) in enumerate(speedups.items()):
        y = TOP + ROW_HEIGHT * (index + 0.5)
        shapes.append(text(10, y + 4, case))
        for backend, speedup in row.items():
            shapes.append(f'<circle cx="{x_of(speedup):.1f}" cy="{y:.1f}" r="4" fill="{COLOURS[backend]}"/>')
            shapes.append(text(x_of(speedup) + 7, y + 4, f"{speedup:.1f}", colour=COLOURS[backend]))
    header = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
    return "\n".join([f'{header} font-family="sans-serif" font-size="12">', *shapes, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path)
    parser.add_argument("chart", type=Path)
    arguments = parser.parse_args()

    speedups = read_speedups(arguments.results)
    if not speedups:
        sys.exit(f"{arguments.results} has no case that ran both with `off` and on a backend")
    arguments.chart.write_text(draw(speedups), encoding="utf-8")


if __name__ == "__main__":
    main()
