"""Markdown's tables."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Union

from results import STOCK_TIME, TIME, Name, Results, ratio

Cell = Union[str, float, None]


def figure(value: Cell) -> str:
    """A number with three significant digits, or all that stand before the point."""
    if value is None:
        return "–"
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if value >= 99.95 or value == int(value) else f"{value:#.3g}"


def times_as_fast(other: float | None, own: float | None) -> str:
    """Rounded down, so that rounding never favours sealjet."""
    tenths = ratio(other and 10 * other, own)
    return f"{math.floor(tenths) / 10:.1f}×" if tenths else figure(None)


def times_as_fast_as_stock(run: Results, name: Name) -> str:
    """Against stock SEAL in the same run."""
    return times_as_fast(run.get(name, STOCK_TIME), run.get(name))


def beside_stock(results: Results, stock: Name, backends: Iterable[str], counter: str = TIME) -> list[Cell]:
    """Stock SEAL's milliseconds, and then those of each backend with its speed-up."""
    baseline = results.get(stock, counter)
    times = [results.get(stock._replace(backend=backend), counter) for backend in backends]
    return [ratio(baseline, 1000), *(f"{figure(ratio(t, 1000))} ({times_as_fast(baseline, t)})" for t in times)]


def table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    """Empty if there are no rows."""
    lines = ["| " + " | ".join(map(figure, row)) + " |" for row in rows]
    return "\n".join(["| " + " | ".join(header) + " |", "|" + "---|" * len(header), *lines]) if lines else ""


def titled(title: str, note: str, body: str) -> str:
    return f"## {title}\n\n{note}\n\n{body}\n\n" if body else ""


def section(title: str, note: str, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    return titled(title, note, table(header, rows))


def grid(corner: str, names: list[Name], cell: Callable[[Name], Cell]) -> str:
    """A row for each operation and a column for each set."""
    sets = list(dict.fromkeys(name.set for name in names))
    several_families = len({name.family for name in names}) > 1
    rows: dict[str, dict[str, Cell]] = {}
    for name in names:
        label = f"{name.family} {name.operation}" if several_families else name.operation
        rows.setdefault(label, {})[name.set] = cell(name)
    return table([corner, *sets], ([label, *map(row.get, sets)] for label, row in rows.items()))


def matrix(title: str, note: str, names: list[Name], cell: Callable[[Name], Cell]) -> str:
    return titled(title, note, grid("", names, cell))
