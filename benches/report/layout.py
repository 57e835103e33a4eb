"""Markdown's tables."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Union

from results import Name

Cell = Union[str, float, None]


def figure(value: Cell) -> str:
    """A number with three significant digits, or all that stand before the point."""
    if value is None:
        return "–"
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if value >= 99.95 or value == int(value) else f"{value:#.3g}"


def verdict(measured: float | None, limit: float | None) -> Cell:
    if measured is None or limit is None:
        return None
    return "met" if measured <= limit else "**missed**"


def section(title: str, note: str, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    """Empty if there are no rows."""
    lines = ["| " + " | ".join(map(figure, row)) + " |" for row in rows]
    head = [f"## {title}", "", note, "", "| " + " | ".join(header) + " |", "|" + "---|" * len(header)]
    return "\n".join([*head, *lines, "", ""]) if lines else ""


def matrix(title: str, note: str, names: list[Name], cell: Callable[[Name], Cell]) -> str:
    """A row for each operation and a column for each set."""
    sets = list(dict.fromkeys(name.set for name in names))
    several_families = len({name.family for name in names}) > 1
    rows: dict[str, dict[str, Cell]] = {}
    for name in names:
        label = f"{name.family} {name.operation}" if several_families else name.operation
        rows.setdefault(label, {})[name.set] = cell(name)
    return section(title, note, ["", *sets], ([label, *map(row.get, sets)] for label, row in rows.items()))
