"""The tables of sealjet's own results."""

from __future__ import annotations

from collections.abc import Iterator

import baselines
from layout import Cell, figure, matrix, section, table, times_as_fast, times_as_fast_as_stock, titled
from results import STOCK_TIME, Name, Results, ratio

SCHEMES = ("bfv", "bgv", "ckks")
CLIENTS = tuple(f"{scheme}_client" for scheme in SCHEMES)


def runs(results: list[Results]) -> str:
    def row(run: Results) -> list[Cell]:
        context = run.context
        settings = " ".join(f"{key}={value}" for key, value in context.items() if "SEALJET" in key and value != "auto")
        command = f"{settings} sealjet-bench {context['arguments']}".strip().replace("|", r"\|")
        host = f"{context['cpu']}, {context['num_cpus']} CPUs"
        day, checked = context["date"][:10], context["results_checked"]
        return [day, context.get("gpu"), host, context["SEAL"], checked, f"`{command}`"]

    header = ["date", "GPU", "host", "SEAL", "results checked", "command"]
    return table(header, map(row, results))


def rivals(results: Results) -> str:
    def rows() -> Iterator[list[Cell]]:
        for family, operation in baselines.HEAVY + baselines.POINTWISE + baselines.TRANSFORMS:
            for name in (Name("cuda", family, set_name, operation) for set_name in baselines.SETS):
                if time := results.get(name):
                    rival = baselines.fastest_rival(name)
                    floor = baselines.floor(name)
                    stock = results.get(name, STOCK_TIME)
                    quoted: list[Cell] = [rival.microseconds, rival.library] if rival else [None, None]
                    label = f"{family} {operation}"
                    default = results.get(name._replace(backend="auto"))
                    lead = times_as_fast(rival.microseconds if rival else None, default or time)
                    yield [label, name.set, stock, time, default, *quoted, lead, floor, time / floor]

    note = (
        "In µs. The other libraries' times are quoted from a separate run on an H100 80GB HBM3, with one"
        " special prime, and the floors are an H100's. They are like for like only if the GPU above is one."
    )
    header = ["operation", "set", "stock SEAL", "`cuda`", "`auto`", "fastest library (quoted)", "which"]
    header += ["as fast", "floor", "× floor"]
    return section("Beside other GPU libraries", note, header, rows())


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
    names = [name for name in names if name.family not in (*CLIENTS, "service")]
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

    names = [
        n for n in run.names("cpu", *SCHEMES, "plan") if run.speedup(n) and (n.family != "plan" or "_" not in n.set)
    ]
    note = "As multiples of stock SEAL's speed in the same run."
    return matrix(f"CPU, SEALJET_SIMD={simd}, SEALJET_THREADS={threads}", note, names, run.speedup)


def client(run: Results) -> str:
    """The calls outside the Evaluator, with a column for each backend that this one run has."""
    titles = {"cpu": "`cpu`", "auto": "`auto`", "cuda": "`cuda`, default", "cuda_secrets": "`cuda`, opt-in"}
    names = [name for name in run.cases if name.family in CLIENTS and name.backend in titles]
    backends = [backend for backend in titles if any(name.backend == backend for name in names)]

    def cell(name: Name) -> Cell:
        time = ratio(run.get(name), 1000)
        return f"{figure(time)} ({times_as_fast_as_stock(run, name)})" if time else None

    rows = (
        [
            f"{stock.family.removesuffix('_client')} {stock.operation}",
            stock.set,
            ratio(run.get(stock), 1000),
            *(cell(stock._replace(backend=backend)) for backend in backends),
        ]
        for stock in dict.fromkeys(name._replace(backend="off") for name in names)
    )
    return table(["ms", "set", "stock SEAL, same run", *(titles[backend] for backend in backends)], rows)


def client_section(run: Results) -> str:
    settings = ", ".join(f"{name}={run.context[name]}" for name in ("SEALJET_SIMD", "SEALJET_THREADS"))
    note = "One call and a wait. In brackets: times as fast as stock SEAL. The opt-in is `SEALJET_SECRETS=device`."
    return titled(f"Outside the Evaluator, {settings}", note, client(run))
