"""Prints a table of what the hooks cost and save on the host, against a SEAL that has none. Run through make."""

from __future__ import annotations

import argparse
import os
import subprocess
from pathlib import Path

PROGRAMS = ("in_program", "in_module")
ROUNDS = 3


def build(directory: Path, *options: str) -> None:
    command: list[str | Path] = ["cmake", "-S", Path(__file__).parent, "-B", directory, "--log-level=WARNING"]
    subprocess.run([*command, *options], check=True)
    subprocess.run(["cmake", "--build", directory], check=True)


def least_times(programs: list[Path]) -> dict[str, list[float]]:
    """The programs take turns, so that a busy spell of the machine does not fall on one alone."""
    times: dict[str, list[float]] = {}
    for _ in range(ROUNDS):
        for column, program in enumerate(programs):
            for line in subprocess.run([program], check=True, capture_output=True, text=True).stdout.splitlines():
                name, time = line.split(";")
                row = times.setdefault(name, [float("inf")] * len(programs))
                row[column] = min(row[column], float(time))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the SEAL tree")
    parser.add_argument("prefix", type=Path, help="the staged package")
    parser.add_argument("directory", type=Path, help="where to build")
    arguments, options = parser.parse_known_args()
    prefix, ours, stock = arguments.prefix.resolve(), arguments.directory / "ours", arguments.directory / "stock"
    build(ours, f"-DCMAKE_PREFIX_PATH={prefix}")
    build(
        stock,
        f"-DSEAL_SOURCE={arguments.source}",
        f"-DTHIRD_PARTY_HEADERS={prefix}/checks/include;{os.environ['SEALJET_DEPS']}/gsl/include",
        f"-DTHIRD_PARTY_LIBRARIES={prefix}/checks/libz.a;{prefix}/checks/libzstd.a",
        *options,
    )
    print("| ns | no hooks | sealjet | no hooks, in a module | sealjet, in a module |\n|---|---|---|---|---|")
    for name, row in least_times([side / program for program in PROGRAMS for side in (stock, ours)]).items():
        print(f"| {name} | {' | '.join(f'{time:.3g}' for time in row)} |")


if __name__ == "__main__":
    main()
