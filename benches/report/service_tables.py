"""The tables and the chart of servers that are timed from bytes to bytes."""

from __future__ import annotations

from collections.abc import Callable

from charts import panel_chart
from layout import Cell, beside_stock, figure, table, titled
from results import Name, Results, ratio

NAMED_BACKENDS = ("cuda", "cpu")
CHARTED_BACKENDS = {"auto": "sealjet with the GPU", "cpu": "sealjet without the GPU"}
PLAIN_NAMES = {
    "retrieval": "private retrieval",
    "retrieval_held": "the same, on raw pointers",
    "convolution": "convolution layer",
    "intersection": "set intersection",
    "keywords": "keyword look-up",
    "scoring": "distance scoring",
    "network": "deep network",
}
"""The README's chart has to be understood without the page that describes the services."""


def by_service(results: Results, unit: str, columns: list[str], cells: Callable[[Name], list[Cell]]) -> str:
    """A row for each service and number of threads, whose `cells` follow from the name of stock SEAL's case."""
    names = [name for name in results.cases if name[:2] == ("off", "service")]
    rows = ([name.operation, name.mode.removeprefix("threads:"), *cells(name)] for name in names)
    return table([f"service{unit}", "threads", *columns], rows)


def peak(results: Results, name: Name, backend: str) -> str:
    mib = results.get(name._replace(backend=backend), "peak_mib")
    return figure(mib and round(mib))


def headline(results: Results) -> str:
    def cells(stock: Name) -> list[Cell]:
        first = beside_stock(results, stock, ["auto"], "first_us")[1]
        peaks = f"{peak(results, stock, 'auto')} ({peak(results, stock, 'off')})"
        return [*beside_stock(results, stock, ["auto", "cpu"]), first, peaks]

    columns = ["stock SEAL", "sealjet", "without the GPU", "cold start", "peak MiB (stock's)"]
    return by_service(results, ", ms", columns, cells)


def named_backends(results: Results) -> str:
    def cells(stock: Name) -> list[Cell]:
        firsts = (results.get(stock._replace(backend=backend), "first_us") for backend in ("off", *NAMED_BACKENDS))
        return [*(ratio(first, 1000) for first in firsts), *(peak(results, stock, b) for b in NAMED_BACKENDS)]

    titles = [f"`{backend}`" for backend in NAMED_BACKENDS]
    return by_service(results, "", ["cold start, ms: stock", *titles, f"peak MiB: {titles[0]}", *titles[1:]], cells)


def chart(results: Results) -> str:
    """The speed-ups of the headline table, with a panel for each number of threads. Empty if there are none."""
    panels: dict[str, dict[str, dict[str, float]]] = {}
    for stock in (name for name in results.cases if name[:2] == ("off", "service")):
        threads = stock.mode.removeprefix("threads:")
        heading = f"{threads} server thread{'' if threads == '1' else 's'}"
        row = PLAIN_NAMES.get(stock.operation, stock.operation)
        for backend, series in CHARTED_BACKENDS.items():
            if speedup := results.speedup(stock._replace(backend=backend)):
                panels.setdefault(heading, {}).setdefault(row, {})[series] = speedup
    title = "Servers in plain SEAL: how many times as fast as stock SEAL a request is answered"
    note = "The axis is logarithmic, and 1× is stock SEAL with the same number of server threads."
    return panel_chart(title, note, panels) if panels else ""


def section(results: Results) -> str:
    note = "A later request with default settings and with `cpu`, and the time from the start to the first reply."
    return titled("Services", note, f"{headline(results)}\n\n{named_backends(results)}")
