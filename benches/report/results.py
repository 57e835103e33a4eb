"""Reads sealjet-bench's JSON."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

TIME = "real_time"
"""The counter that holds the microseconds of one call."""
STOCK_TIME = "stock_time"
"""Stock SEAL's in the same run, which a case keeps when runs on several hosts are merged."""


class Name(NamedTuple):
    backend: str
    family: str
    set: str
    operation: str
    mode: str = "queued"


@dataclass
class Results:
    context: dict[str, Any]
    cases: dict[Name, dict[str, float]]
    """Each case's counters, in the order of the run."""

    def get(self, name: Name, counter: str = TIME) -> float | None:
        return self.cases.get(name, {}).get(counter)

    def names(self, backend: str, *families: str) -> list[Name]:
        """The queued cases."""
        return [n for n in self.cases if n.backend == backend and n.family in families and n.mode == "queued"]

    def speedup(self, name: Name) -> float | None:
        return ratio(self.get(name, STOCK_TIME), self.get(name))


def ratio(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator and denominator else None


def read(path: Path) -> Results:
    """Leaves out the cases that failed, and takes the median of those that were repeated."""
    document = json.loads(path.read_text())
    samples: dict[Name, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for run in document["benchmarks"]:
        if run["run_type"] == "iteration" and not run.get("error_occurred"):
            for counter, value in run.items():
                if isinstance(value, (int, float)):
                    samples[Name(*run["name"].split("/")[:5])][counter].append(value)
    cases = {name: {counter: median(values) for counter, values in row.items()} for name, row in samples.items()}
    for name, counters in cases.items():
        if name.backend != "off" and (stock := cases.get(name._replace(backend="off"))):
            counters[STOCK_TIME] = stock[TIME]
    return Results(document["context"], cases)


def merged(runs: list[Results]) -> Results:
    """Of two measurements of a case, the earlier file's is kept."""
    cases: dict[Name, dict[str, float]] = {}
    for run in runs:
        for name, counters in run.cases.items():
            cases.setdefault(name, counters)
    return Results(runs[0].context, cases)
