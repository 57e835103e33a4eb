"""Draws SVG charts."""

import math
from collections.abc import Iterable

from layout import times_as_fast

COLOURS = ["#1f6fb5", "#e08a1e", "#2e9147", "#c8372d", "#8156b3", "#85553f", "#d662b0", "#7a7a7a", "#111111"]
LABEL_WIDTH = 260
PLOT_WIDTH = 520
PLOT_HEIGHT = 340
TOP = 56
ROW_HEIGHT = 18


def text(x: float, y: float, content: str, anchor: str = "start", colour: str = "#222") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">{content}</text>'


def line(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    return f'<line x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}" stroke="{colour}"/>'


def dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" fill="{colour}"/>'


def document(title: str, width: int, height: int, shapes: list[str]) -> str:
    """The chart brings its own background, so that it is as legible on a dark page as on a light one."""
    font = 'font-family="sans-serif" font-size="12"'
    header = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" {font}>'
    background = f'<rect width="{width}" height="{height}" fill="white"/>'
    return "\n".join([header, background, text(10, 20, title), *shapes, "</svg>\n"])


class LogAxis:
    """From a round number below the values to one above them."""

    def __init__(self, values: Iterable[float]) -> None:
        least, *_, most = sorted([*values] * 2)
        decades = range(math.floor(math.log10(least)) - 1, math.ceil(math.log10(most)) + 2)
        marks = [step * 10.0**decade for decade in decades for step in (1, 2, 5)]
        self.low, self.high = max(m for m in marks if m < least), min(m for m in marks if m > most)
        self.marks = [mark for mark in marks if self.low <= mark <= self.high]

    def share(self, value: float) -> float:
        return math.log(value / self.low) / math.log(self.high / self.low)


def speedup_chart(title: str, speedups: dict[str, dict[str, float]]) -> str:
    """One row for each case and one dot for each backend."""
    axis = LogAxis([1, *(speedup for row in speedups.values() for speedup in row.values())])
    height = TOP + ROW_HEIGHT * len(speedups) + 10
    colours = dict(zip(sorted({backend for row in speedups.values() for backend in row}, reverse=True), COLOURS))

    def x_of(speedup: float) -> float:
        return LABEL_WIDTH + PLOT_WIDTH * axis.share(speedup)

    shapes = [
        text(LABEL_WIDTH + 100 * i, 20, f"● {backend}", colour=colours[backend]) for i, backend in enumerate(colours)
    ]
    for mark in axis.marks:
        shapes.append(line(x_of(mark), TOP - 6, x_of(mark), height - 10, "#222" if mark == 1 else "#ddd"))
        shapes.append(text(x_of(mark), TOP - 12, f"{mark:g}×", "middle"))
    for index, (case, row) in enumerate(speedups.items()):
        y = TOP + ROW_HEIGHT * (index + 0.5)
        shapes.append(text(10, y + 4, case))
        for backend, speedup in row.items():
            shapes.append(dot(x_of(speedup), y, colours[backend]))
            shapes.append(text(x_of(speedup) + 7, y + 4, f"{speedup:.1f}", colour=colours[backend]))
    return document(title, LABEL_WIDTH + PLOT_WIDTH + 70, height, shapes)


def panel_chart(title: str, note: str, panels: dict[str, dict[str, dict[str, float]]]) -> str:
    """Speed-ups by panel, row and series. The panels stand side by side, and share their rows and their axis."""
    left, width, gap, top, row_height = 190, 270, 50, 88, 32
    cells = [cell for panel in panels.values() for cell in panel.values()]
    rows = list(dict.fromkeys(row for panel in panels.values() for row in panel))
    colours = dict(zip(dict.fromkeys(series for cell in cells for series in cell), COLOURS))
    axis = LogAxis([1, *(speedup for cell in cells for speedup in cell.values())])
    bottom = top + row_height * len(rows)

    def x_of(panel: int, speedup: float) -> float:
        return left + (width + gap) * panel + width * axis.share(speedup)

    shapes = [text(10, top + row_height * (index + 0.5) + 4, row) for index, row in enumerate(rows)]
    for index, (series, colour) in enumerate(colours.items()):
        shapes += [dot(14 + 200 * index, 38, colour), text(24 + 200 * index, 42, series)]
    for place, (heading, panel) in enumerate(panels.items()):
        shapes.append(text(x_of(place, 1), top - 10, heading))
        for mark in (mark for mark in axis.marks if math.log10(mark).is_integer()):
            shapes.append(line(x_of(place, mark), top, x_of(place, mark), bottom, "#222" if mark == 1 else "#e4e4e4"))
            shapes.append(text(x_of(place, mark), bottom + 16, f"{mark:g}×", "middle"))
        for index, row in enumerate(rows):
            if row not in panel:
                shapes.append(text(x_of(place, 1) + 8, top + row_height * (index + 0.5) + 4, "not run", colour="#666"))
            for level, (series, speedup) in enumerate(panel.get(row, {}).items()):
                x, y = x_of(place, speedup), top + row_height * index + 10 + 13 * level
                shapes += [line(x_of(place, 1), y, x, y, colours[series]), dot(x, y, colours[series])]
                shapes.append(text(x + 7, y + 4, times_as_fast(speedup, 1)))
    shapes.append(text(10, bottom + 40, note, colour="#555"))
    return document(title, left + (width + gap) * max(len(panels), 2), bottom + 52, shapes)


def line_chart(title: str, series: dict[str, dict[int, float]]) -> str:
    """A line for each series, on two logarithmic axes."""
    left, bottom = 60, TOP + PLOT_HEIGHT
    places = sorted({x for points in series.values() for x in points})
    axis = LogAxis(y for points in series.values() for y in points.values())

    def x_of(x: int) -> float:
        return left + PLOT_WIDTH * math.log2(x / places[0]) / max(math.log2(places[-1] / places[0]), 1)

    def y_of(y: float) -> float:
        return bottom - PLOT_HEIGHT * axis.share(y)

    shapes = [text(x_of(x), bottom + 18, str(x), "middle") for x in places]
    for mark in axis.marks:
        shapes.append(line(left, y_of(mark), left + PLOT_WIDTH, y_of(mark), "#ddd"))
        shapes.append(text(left - 8, y_of(mark) + 4, f"{mark:g}", "end"))
    for index, (label, points) in enumerate(series.items()):
        colour = COLOURS[index % len(COLOURS)]
        path = [(x_of(x), y_of(y)) for x, y in sorted(points.items())]
        shapes += [line(*start, *end, colour) for start, end in zip(path, path[1:])]
        shapes += [dot(*point, colour) for point in path]
        shapes.append(text(left + PLOT_WIDTH + 20, TOP + ROW_HEIGHT * index + 4, f"● {label}", colour=colour))
    return document(title, left + PLOT_WIDTH + 180, bottom + 34, shapes)
