"""Turns sealjet-bench's JSON into Markdown tables and SVG charts, or refreshes the tables of the manual."""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path

import library_tables
import manual
import paper_tables
import service_tables
from charts import line_chart, speedup_chart
from layout import titled
from results import Results, merged, read

BACKENDS = ("cuda", "cpu")
"""The emulator's times say nothing about a GPU, and are left out."""


def tables(runs: list[Results]) -> str:
    results = merged(runs)
    note = "Every figure below was measured in these runs, unless its column says that it is quoted."
    return "".join(
        [
            titled("Runs", note, library_tables.runs(runs)),
            service_tables.section(results),
            library_tables.rivals(results),
            library_tables.operations(results),
            library_tables.modes(results),
            *map(library_tables.cpu, runs),
            *map(library_tables.client_section, runs),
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
    if services := service_tables.chart(results):
        charts["services.svg"] = services
    return charts


def write_report(runs: list[Results], folder: Path) -> None:
    charts = draw(merged(runs))
    gallery = "".join(f"![{Path(file).stem}]({file})\n" for file in charts)
    page = "# Benchmark results\n\n" + tables(runs) + (f"## Charts\n\n{gallery}" if charts else "")
    folder.mkdir(parents=True, exist_ok=True)
    for file, content in {"results.md": page.rstrip() + "\n", **charts}.items():
        (folder / file).write_text(content, encoding="utf-8")
    print(f"Wrote {folder / 'results.md'} and {len(charts)} charts")


def refresh_pages(runs: list[Results], pages: list[Path], demo: Path | None) -> None:
    try:
        fresh = manual.tables(runs, demo.read_text(encoding="utf-8") if demo else None)
        texts = {page: manual.refreshed(page.read_text(encoding="utf-8"), fresh) for page in pages}
        for page, text in texts.items():
            page.write_text(text, encoding="utf-8")
            print(f"Refreshed {page}")
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    for name in (name for name, table in fresh.items() if table == ""):
        print(f"These runs have no case for the table '{name}'")


def write_chart(runs: list[Results], path: Path) -> None:
    chart = service_tables.chart(merged(runs))
    if not chart:
        sys.exit("error: --chart needs a run of --selection=services")
    try:
        path.write_text(chart, encoding="utf-8")
    except OSError as error:
        sys.exit(f"error: {error}")
    print(f"Wrote {path}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="a case in several files is taken from the first")
    parser.add_argument("--out", type=Path, help="the folder to write results.md and the charts to")
    parser.add_argument("--into", type=Path, nargs="+", metavar="PAGE", help="pages whose marked tables to rewrite")
    parser.add_argument("--demo", type=Path, metavar="LOG", help="the output of examples/demo.sh, for --into")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="the file for the README's chart of the services")
    arguments = parser.parse_args()
    if not (arguments.out or arguments.into or arguments.chart):
        parser.error("give at least one of --out, --into and --chart")
    if arguments.demo and not arguments.into:
        parser.error("--demo needs --into")

    runs = []
    for path in arguments.results:
        try:
            runs.append(read(path))
            library_tables.runs(runs)
        except (OSError, ValueError, KeyError, TypeError) as error:
            sys.exit(f"error: cannot read {path} as sealjet-bench's JSON: {type(error).__name__}: {error}")

    if arguments.out:
        write_report(runs, arguments.out)
    if arguments.into:
        refresh_pages(runs, arguments.into, arguments.demo)
    if arguments.chart:
        write_chart(runs, arguments.chart)


if __name__ == "__main__":
    main()
