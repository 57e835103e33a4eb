"""The tables of README.md and docs/reference/performance.md.

Each stands between `<!-- table: NAME -->` and `<!-- end -->`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from statistics import median

import baselines
import library_tables
import service_tables
from layout import Cell, beside_stock, figure, grid, table, times_as_fast, times_as_fast_as_stock
from results import STOCK_TIME, Name, Results, merged, ratio

MARKED_TABLE = re.compile(r"<!-- table: (\S+) -->\n.*?<!-- end -->", re.DOTALL)
NOT_MEASURED = "The recorded runs have no such case."

HEADLINE = {
    ("ckks", "mul_relin_rescale"): "CKKS multiply + relinearize + rescale",
    ("ckks", "rotate"): "CKKS rotate",
    ("bfv", "mul"): "BFV multiply",
}
HEADLINE_SETS = ("n12", "n14", "n15", "n17")
"""The ends of the range, and the sets at which sealjet's lead is smallest."""
ON_ONE_CORE = [*HEADLINE, ("bgv", "mul_relin"), ("ckks", "mul"), ("ckks", "add")]
CODING = [("ckks", operation) for operation in ("encode", "decode", "encrypt")]
WITHOUT_RIVAL = [
    *(("ckks", operation) for operation in ("ntt", "intt", "rescale")),
    *((scheme, "multiply_plain") for scheme in library_tables.SCHEMES),
    *CODING,
]
PROGRAM_BACKENDS = ("auto", "auto_immediate", "cpu")
SIMD_LEVELS = ("avx512ifma", "avx2", "scalar")


def measured(results: Results, backend: str, kinds: Iterable[tuple[str, str]]) -> list[Name]:
    names = (Name(backend, family, set_name, operation) for family, operation in kinds for set_name in baselines.SETS)
    return [name for name in names if name in results.cases]


def default_time(results: Results, name: Name) -> float | None:
    """With the default backend. Plans have no `auto`."""
    return results.get(name._replace(backend="cuda" if name.family == "plan" else "auto"))


def rival_time(name: Name) -> float | None:
    rival = baselines.fastest_rival(name)
    return rival.microseconds if rival else None


def quoted_stock_time(name: Name) -> float | None:
    return baselines.ONE_CORE.get(name._replace(backend="seal"))


def best_stock_time(run: Results, name: Name) -> float | None:
    """The lesser of the quoted time and the run's own, so that a slow host cannot flatter sealjet."""
    times = [quoted_stock_time(name), run.get(name, STOCK_TIME)]
    return min(filter(None, times), default=None)


def hexl_time(name: Name) -> float | None:
    return baselines.ONE_CORE.get(name._replace(backend="seal-hexl"))


def headline(results: Results) -> str:
    rows: dict[str, dict[tuple[str, str], Cell]] = {}
    for name in measured(results, "auto", HEADLINE):
        if name.set in HEADLINE_SETS:
            log_degree, bits = baselines.SETS[name.set]
            row = rows.setdefault(f"{1 << log_degree}, {len(bits)}", {})
            row[name.family, name.operation] = beside_rival(results, name)
    header = ["N, primes", *(f"{title}, µs" for title in HEADLINE.values())]
    return table(header, ([label, *map(row.get, HEADLINE)] for label, row in rows.items()))


def beside_rival(results: Results, name: Name) -> str:
    return f"{figure(results.get(name))} ({times_as_fast(rival_time(name), results.get(name))})"


def beside_stock_and_hexl(run: Results, name: Name) -> str:
    time = run.get(name)
    leads = (times_as_fast(other, time) for other in (best_stock_time(run, name), hexl_time(name)))
    return f"{figure(ratio(time, 1000))} ({'; '.join(leads)})"


def key_switching(results: Results) -> str:
    names = measured(results, "auto", baselines.HEAVY)
    return grid("µs (times as fast as the fastest library)", names, lambda name: beside_rival(results, name))


def floors(results: Results) -> str:
    return grid("floor, µs", measured(results, "auto", [("ckks", "rotate"), ("bfv", "mul")]), baselines.floor)


def pointwise(results: Results) -> str:
    def cell(name: Name) -> Cell:
        time, rival = default_time(results, name), rival_time(name)
        mark = "**" if time and rival and rival < time else ""
        return f"{mark}{figure(time)}{mark} / {figure(rival)}"

    transforms = [kind for kind in baselines.TRANSFORMS if kind[1] != "ntt_1limb"]
    names = measured(results, "cuda", baselines.POINTWISE + transforms)
    return grid("sealjet / fastest library (quoted), µs", names, cell)


def batches(results: Results) -> str:
    names = [name for name in results.cases if (name.backend, name.mode) == ("cuda", "batch:16")]
    return grid("in batches of at least 16, µs", names, results.get)


def device_memory(results: Results) -> str:
    names = measured(results, "cuda", [("ckks", "mul_relin_rescale"), ("bfv", "mul")])
    return grid("peak device memory, MiB", names, lambda name: ratio(results.get(name, "peak_device_bytes"), 1 << 20))


def by_mode(results: Results) -> str:
    """A row for each CKKS operation and set, and a column for each way of waiting and each number of threads."""
    names = [n for n in results.cases if n[:2] == ("cuda", "ckks") and re.fullmatch(r"latency|cold|threads:\d+", n.mode)]
    columns = list(dict.fromkeys(name.mode for name in names))
    rows: Iterator[list[Cell]] = (
        [f"{case.set} {case.operation}", *(results.get(case._replace(mode=mode)) for mode in columns)]
        for case in dict.fromkeys(name._replace(mode="") for name in names)
    )
    return table(["CKKS, µs for each call", *columns], rows)


def touched(results: Results) -> str:
    names = [n for n in results.cases if (n.backend, n.family, n.mode) == ("auto", "ckks", "touched")]
    return grid(
        "CKKS: sealjet / stock SEAL in the same run, µs",
        names,
        lambda name: f"{figure(results.get(name))} / {figure(results.get(name, STOCK_TIME))}",
    )


def one_core(run: Results) -> str:
    names = measured(run, "cpu", ON_ONE_CORE)
    body = grid("ms (times as fast as stock; as HEXL)", names, lambda name: beside_stock_and_hexl(run, name))
    slowdowns = [slowdown for n in names if (slowdown := ratio(run.get(n, STOCK_TIME), quoted_stock_time(n)))]
    if not slowdowns:
        return body
    return f"{body}\n\nOn sealjet's host, stock SEAL took {median(slowdowns):.1f} times its quoted times (the median)."


def simd_levels(levels: dict[str, Results]) -> str:
    def cell(name: Name) -> str:
        return ", ".join(times_as_fast_as_stock(run, name) for run in levels.values())

    return grid(", ".join(f"`{level}`" for level in levels), measured(levels["avx512ifma"], "cpu", HEADLINE), cell)


def least_gains(levels: dict[str, Results]) -> str:
    def rows() -> Iterator[list[Cell]]:
        for level, run in levels.items():
            gains = [(gain, n) for n in run.names("cpu", *library_tables.SCHEMES) if (gain := run.speedup(n))]
            if gains:
                least, name = min(gains)
                slower = sum(gain < 1 for gain, _ in gains)
                yield [f"`{level}`", len(gains), slower, f"{least:.2f}×", " ".join(name[1:4])]

    return table(["`SEALJET_SIMD`", "cases", "slower than stock", "least speed-up", "its case"], rows())


def programs(results: Results) -> str:
    names = [name for name in results.cases if name[:2] == ("off", "program")]
    rows = ([stock.operation, stock.set, *beside_stock(results, stock, PROGRAM_BACKENDS)] for stock in names)
    return table(["query, ms", "set", "stock SEAL", *(f"`{backend}`" for backend in PROGRAM_BACKENDS)], rows)


def demo_phases(log: str) -> dict[str, list[float]]:
    """From the output of examples/demo.sh, which prints each phase for stock SEAL and then for sealjet."""
    phases: dict[str, list[float]] = {}
    for phase, seconds in re.findall(r"^([^:\n]+): +([\d.]+) s$", log, re.MULTILINE):
        phases.setdefault(phase, []).append(float(seconds))
    if "agree bit for bit" not in log or {len(times) for times in phases.values()} != {2}:
        raise ValueError("--demo takes the whole output of one successful run of examples/demo.sh")
    return phases


def whole_program(log: str) -> str:
    rows: Iterator[list[Cell]] = ([phase, *times] for phase, times in demo_phases(log).items())
    return table(["seconds", "stock SEAL, same host", "sealjet"], rows)


def demo_headline(log: str) -> str:
    stock, own = list(demo_phases(log).values())[-1]
    return (
        f"A [whole program](docs/reference/performance.md#a-whole-program), from its first line to its last,"
        f" takes {figure(own)} s where stock SEAL takes {figure(stock)} s ({times_as_fast(stock, own)})."
    )


def tables(runs: list[Results], demo_log: str | None) -> dict[str, str | None]:
    """By name. A table is empty if the runs lack its cases, and None if it is to stay as it is."""
    nothing = Results({}, {})
    gpu_runs = [run for run in runs if "gpu" in run.context]
    gpu = merged(gpu_runs or [nothing])
    one_thread = {run.context["SEALJET_SIMD"]: run for run in reversed(runs) if run.context["SEALJET_THREADS"] == "1"}
    levels = {level: one_thread.get(level, nothing) for level in SIMD_LEVELS}
    return {
        "gpu-headline": headline(gpu),
        "key-switching": key_switching(gpu),
        "batches": batches(gpu),
        "floors": floors(gpu),
        "pointwise": pointwise(gpu),
        "other-operations": grid("µs", measured(gpu, "cuda", WITHOUT_RIVAL), gpu.get),
        "device-memory": device_memory(gpu),
        "modes": by_mode(gpu),
        "touched": touched(gpu),
        "client": library_tables.client(gpu),
        "one-core": one_core(levels["avx512ifma"]),
        "simd-levels": simd_levels(levels),
        "least-gains": least_gains(levels),
        "services-headline": service_tables.headline(gpu),
        "programs": programs(gpu),
        "demo-headline": None if demo_log is None else demo_headline(demo_log),
        "whole-program": None if demo_log is None else whole_program(demo_log),
    }


def refreshed(page: str, fresh: dict[str, str | None]) -> str:
    def replace(marked: re.Match[str]) -> str:
        name = marked[1]
        if name not in fresh:
            raise ValueError(f"there is no table '{name}'; choose from {', '.join(fresh)}")
        if fresh[name] is None:
            return marked[0]
        return f"<!-- table: {name} -->\n\n{fresh[name] or NOT_MEASURED}\n\n<!-- end -->"

    return MARKED_TABLE.sub(replace, page)
