"""The tables of sealjet's own results."""

from __future__ import annotations

from collections.abc import Iterator

import baselines
from layout import Cell, matrix, section, verdict
from results import STOCK_TIME, Name, Results, ratio

SCHEMES = ("bfv", "bgv", "ckks")


def runs(results: list[Results]) -> str:
    def row(run: Results) -> list[Cell]:
        context = run.context
        settings = " ".join(f"{key}={value}" for key, value in context.items() if "SEALJET" in key and value != "auto")
        command = f"{settings} sealjet-bench {context['arguments']}".strip().replace("|", r"\|")
        host = f"{context['cpu']}, {context['num_cpus']} CPUs"
        day, checked = context["date"][:10], context["results_checked"]
        return [day, context.get("gpu"), host, context["SEAL"], checked, f"`{command}`"]

    header = ["date", "GPU", "host", "SEAL", "results checked", "command"]
    note = "Every figure below was measured in these runs, unless its column says that it is quoted."
    return section("Runs", note, header, map(row, results))


def targets(results: Results) -> str:
    def rows() -> Iterator[list[Cell]]:
        for family, operation in baselines.HEAVY + baselines.POINTWISE + baselines.TRANSFORMS:
            for name in (Name("cuda", family, set_name, operation) for set_name in baselines.SETS):
                if time := results.get(name):
                    rival = baselines.fastest_rival(name)
                    target, floor = baselines.gpu_target(name), baselines.floor(name)
                    stock = results.get(name, STOCK_TIME)
                    quoted: list[Cell] = [rival.microseconds, rival.library] if rival else [None, None]
                    label = f"{family} {operation}"
                    default = results.get(name._replace(backend="auto"))
                    met = verdict(max(time, default or 0), target)
                    yield [label, name.set, stock, time, default, *quoted, target, met, floor, time / floor]

    note = (
        "In µs. The other libraries' times are quoted from a separate run on an H100 80GB HBM3, and the targets"
        " and floors are an H100's. They are like for like only if the GPU above is one."
    )
    header = ["operation", "set", "stock SEAL", "`cuda`", "`auto`", "fastest library (quoted)", "which"]
    header += ["target", "", "floor", "× floor"]
    return section("GPU targets", note, header, rows())


def operations(results: Results) -> str:
    names = results.names("cuda", *SCHEMES)

    def memory(name: Name) -> Cell:
        return ratio(results.get(name, "peak_device_bytes"), 1 << 20)

    key_switches = [name for name in names if (name.family, name.operation) in baselines.HEAVY]
    return matrix("Every operation on the GPU", "In µs, queued.", names, results.get) + matrix(
        "Device memory", "The peak in MiB, with tables, keys and operands.", key_switches, memory
    )


def modes(results: Results) -> str:
    names = [name for name in results.cases if name.backend != "emulated" and name.mode != "queued"]
    lower = [name for name in names if name.mode.startswith("limbs:")]
    others = [name for name in names if name not in lower]
    return by_mode(results, "Latency, transfers and threads", others) + by_mode(results, "Lower levels", lower)


def by_mode(results: Results, title: str, names: list[Name]) -> str:
    columns = ["queued", *dict.fromkeys(name.mode for name in names)]
    rows = (
        ["/".join(case[:4]), *(results.get(case._replace(mode=mode)) for mode in columns)]
        for case in dict.fromkeys(name._replace(mode="queued") for name in names)
    )
    return section(title, "In µs for each call.", ["case", *columns], rows)


def cpu(run: Results) -> str:
    simd, threads = run.context["SEALJET_SIMD"], run.context["SEALJET_THREADS"]

    def cell(name: Name) -> Cell:
        speedup = run.speedup(name)
        target = baselines.cpu_target(simd, name) if threads == "1" else None
        return f"{speedup:.1f} ({target:g}, {verdict(target, speedup)})" if speedup and target else speedup

    names = [
        n for n in run.names("cpu", *SCHEMES, "plan") if run.speedup(n) and (n.family != "plan" or "_" not in n.set)
    ]
    note = "As multiples of stock SEAL's speed in the same run. Targets, in brackets, need one thread and a SIMD level."
    return matrix(f"CPU, SEALJET_SIMD={simd}, SEALJET_THREADS={threads}", note, names, cell)
