"""Turns sealjet-bench's JSON into Markdown tables, in results.md, and SVG charts."""

import argparse
import re
import sys
from pathlib import Path

import library_tables
import paper_tables
from charts import line_chart, speedup_chart
from results import Results, merged, read

BACKENDS = ("cuda", "cpu")
"""The emulator's times say nothing about a GPU, and are left out."""


def tables(runs: list[Results]) -> str:
    results = merged(runs)
    return "".join(
        [
            library_tables.runs(runs),
            library_tables.targets(results),
            library_tables.operations(results),
            library_tables.modes(results),
            *map(library_tables.cpu, runs),
            paper_tables.carm(results),
            *(paper_tables.algorithms(results, backend) for backend in BACKENDS),
        ]
    )


def draw(results: Results) -> dict[str, str]:
    """The charts that the results suffice for, by file name."""
    charts = {}
    for scheme in library_tables.SCHEMES:
        speedups: dict[str, dict[str, float]] = {}
        for name in results.cases:
            if name.backend in BACKENDS and name.family == scheme and (speedup := results.speedup(name)):
                speedups.setdefault("/".join(name[2:]), {})[name.backend] = speedup
        if speedups:
            charts[f"{scheme}.svg"] = speedup_chart(f"{scheme.upper()}: speed-up over stock SEAL", speedups)

    for backend in BACKENDS:
        for family, (title, _) in paper_tables.ALGORITHM_FAMILIES.items():
            series: dict[str, dict[int, float]] = {}
            for name, time in paper_tables.algorithm_times(results, backend, family).items():
                if size := re.fullmatch(r"n(\d+)_q6\d", name.set):
                    series.setdefault(name.operation, {})[1 << int(size[1])] = time
            if series:
                charts[f"{family}_{backend}.svg"] = line_chart(f"{title} on {backend}, 64-bit words: µs by N", series)

    if gains := paper_tables.fusion_gains(results):
        charts["fusion.svg"] = line_chart("Unfused time over fused time, by the number of primes", gains)
    return charts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="a case in several files is taken from the first")
    parser.add_argument("--out", type=Path, required=True, help="the folder to write to")
    arguments = parser.parse_args()

    runs = []
    for path in arguments.results:
        try:
            runs.append(read(path))
            library_tables.runs(runs)
        except (OSError, ValueError, KeyError, TypeError) as error:
            sys.exit(f"error: cannot read {path} as sealjet-bench's JSON: {type(error).__name__}: {error}")

    charts = draw(merged(runs))
    gallery = "".join(f"![{Path(file).stem}]({file})\n" for file in charts)
    page = "# Benchmark results\n\n" + tables(runs) + (f"## Charts\n\n{gallery}" if charts else "")
    arguments.out.mkdir(parents=True, exist_ok=True)
    for file, content in {"results.md": page.rstrip() + "\n", **charts}.items():
        (arguments.out / file).write_text(content, encoding="utf-8")
    print(f"Wrote {arguments.out / 'results.md'} and {len(charts)} charts")


if __name__ == "__main__":
    main()
