"""Times the steps of `make test` and `make check`.

Make runs each command of a recipe through `steps.py LOG STEP COMMAND`, in place of the shell. `steps.py LOG` then prints
the sums for each step.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass
class Timing:
    step: str
    start: float
    end: float
    cpu: float
    failed: bool


def minutes(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))


def environment_of_a_step() -> dict[str, str]:
    """Without the outer make's job slots. They count steps, and cargo or an inner make would take them for cores."""
    environment = {name: value for name, value in os.environ.items() if name not in ("STEP_LOG", "MAKELEVEL", "MFLAGS")}
    environment["MAKEFLAGS"] = re.sub(r"(^| )(-j\d*|-O\w*|--jobserver-\S+)(?= |$)", "", os.environ.get("MAKEFLAGS", ""))
    return environment


def run(log: Path, step: str, command: str) -> int:
    start = time.time()
    status = subprocess.run(["/bin/sh", "-c", command], env=environment_of_a_step()).returncode
    used = os.times()
    timing = Timing(step, start, time.time(), used.children_user + used.children_system, status != 0)
    with log.open("a") as file:
        print(json.dumps(asdict(timing)), file=file)
    if timing.end - start >= 1:
        print(f"[{step}] {minutes(timing.end - start)}, CPU {minutes(timing.cpu)}", file=sys.stderr)
    return status


def row(name: str, timings: list[Timing], origin: float) -> str:
    start, end = min(timing.start for timing in timings), max(timing.end for timing in timings)
    times = (start - origin, end - start, sum(timing.cpu for timing in timings))
    verdict = "FAILED" if any(timing.failed for timing in timings) else "ok"
    return f"{name:32}{''.join(f'{minutes(seconds):>8}' for seconds in times)}  {verdict}"


def summarize(log: Path) -> None:
    timings = sorted((Timing(**json.loads(line)) for line in log.read_text().splitlines()), key=lambda t: t.start)
    print(f"\n{'step':32}{'start':>8}{'took':>8}{'CPU':>8}")
    for step in dict.fromkeys(timing.step for timing in timings):
        print(row(step, [timing for timing in timings if timing.step == step], timings[0].start))
    print(row("all", timings, timings[0].start))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("step", nargs="?")
    parser.add_argument("command", nargs="?")
    arguments = parser.parse_args()
    if arguments.step:
        sys.exit(run(arguments.log, arguments.step, arguments.command))
    summarize(arguments.log)


if __name__ == "__main__":
    main()
