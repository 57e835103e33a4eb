#!/usr/bin/env python3
"""Runs SEAL's own unit tests and examples on one backend, and checks that the backend did the work.

Needs only Python and the two programs that `make build-upstream` leaves in build/upstream/bin.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

# The examples' menus. Example 8 is a benchmark of each scheme, at its default degrees or at one that is typed in.
EXAMPLES = {f"example {number}": f"{number} 0" for number in range(1, 8)}
BENCHMARK = {"example 8": "8 1 3 5 0 0"}
QUICK_BENCHMARK = {"example 8": "8 2 4096 4 4096 6 4096 0 0"}
# The examples print CKKS results with at least three decimals, and each run draws its own noise.
TOLERANCE = 0.002
TIME_LIMIT_S = 3600


class Failure(Exception):
    pass


@dataclass
class Run:
    output: str
    statistics: dict[str, object]

    def work_done(self, backend: str) -> str:
        ran, calls = self.statistics.get("backend"), self.statistics.get("accelerated_calls")
        if ran != backend or not isinstance(calls, int) or calls <= 0:
            raise Failure(f"the statistics show {calls} accelerated calls on the backend {ran}")
        return f"{calls} calls accelerated and {self.statistics.get('declined_calls')} declined"


def execute(command: list[str | Path], backend: str, keys: str = "") -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "statistics.json"
        environment = {**os.environ, "SEALJET_BACKEND": backend, "SEALJET_STATS": str(report)}
        try:
            result = subprocess.run(
                command, env=environment, cwd=scratch, input=keys + "\n", text=True, errors="replace",
                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=TIME_LIMIT_S,
            )
        except subprocess.TimeoutExpired as timeout:
            raise Failure(str(timeout)) from timeout
        if result.returncode != 0:
            raise Failure(f"exit status {result.returncode}\n{result.stdout[-8000:]}")
        return Run(result.stdout, json.loads(report.read_text()) if report.exists() else {})


def unit_tests(program: Path, backend: str) -> str:
    run = execute([program, "--gtest_brief=1"], backend)
    passed = re.search(r"\[  PASSED  \] ([1-9]\d*) tests", run.output)
    if not passed:
        raise Failure(f"no test ran\n{run.output}")
    return f"{passed[1]} tests, {run.work_done(backend)}"


def printed_results(output: str) -> list[str]:
    """The words of an example's vectors and polynomials. The examples call them correct without checking."""
    lines = [line for line in output.splitlines() if re.search(r"^\s*\[.*,.*\]\s*$|0x.*Correct|x\^1 \+", line)]
    return re.findall(r"-?\w[\w.^]*", "\n".join(lines))


def agree(a: str, b: str) -> bool:
    if all(re.fullmatch(r"-?\d+\.\d+", word) for word in (a, b)):
        return abs(float(a) - float(b)) <= TOLERANCE
    return a == b


def example(program: Path, backend: str, keys: str) -> str:
    run = execute([program], backend, keys)
    actual, expected = printed_results(run.output), printed_results(execute([program], "off", keys).output)
    if not expected or len(actual) != len(expected) or not all(map(agree, actual, expected)):
        raise Failure(f"printed {actual}, where SEAL's own code printed {expected}")
    return f"results as on SEAL's own code, {run.work_done(backend)}"


def benchmark(program: Path, backend: str, keys: str) -> str:
    """The benchmark prints only times, and throws if a result is wrong."""
    return execute([program], backend, keys).work_done(backend)


def why_unavailable(examples: Path, backend: str) -> str | None:
    try:
        execute([examples], backend, EXAMPLES["example 1"])
    except Failure as failure:
        return next((line.split("what():")[-1].strip() for line in str(failure).splitlines() if "is not available" in line), None)
    return None


def passes(label: str, check: Callable[[], str]) -> bool:
    start = time.monotonic()
    try:
        print(f"{label}: ok ({check()}, {time.monotonic() - start:.0f} s)", flush=True)
    except Failure as failure:
        print(f"{label}: FAILED: {failure}", flush=True)
        return False
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=["cpu", "emulated", "cuda"])
    parser.add_argument("--bin", type=Path, default=Path(__file__).resolve().parents[2] / "build/upstream/bin")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--quick", action="store_true", help="run example 8 at degree 4096 only")
    parser.add_argument("--skip-if-unavailable", action="store_true", help="exit with 0 if the backend can't start")
    arguments = parser.parse_args()
    backend: str = arguments.backend
    tests, examples = (arguments.bin.resolve() / name for name in ("sealtest", "sealexamples"))
    if not (tests.exists() and examples.exists()):
        parser.error(f"{arguments.bin} lacks sealtest or sealexamples: run `make build-upstream`")

    checks = {"unit tests": partial(unit_tests, tests, backend)}
    for name, keys in (QUICK_BENCHMARK if arguments.quick else BENCHMARK).items():
        checks[name] = partial(benchmark, examples, backend, keys)
    for name, keys in EXAMPLES.items():
        checks[name] = partial(example, examples, backend, keys)

    if arguments.skip_if_unavailable and (reason := why_unavailable(examples, backend)):
        print(f"{backend}: SKIPPED: {reason}\n0 passed, 0 failed, {len(checks)} skipped")
        return 0
    if arguments.quick:
        print(f"{backend}: left out for time: example 8 above degree 4096", flush=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        verdicts = list(pool.map(lambda name: passes(f"{backend}: {name}", checks[name]), checks))
    print(f"{verdicts.count(True)} passed, {verdicts.count(False)} failed")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
