"""Runs clang-tidy on C and C++ files, each with the flags that the build gives it.

Options that are not listed here go to cargo.
"""

import argparse
import json
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cargo

BUILD = cargo.ROOT / "build"


def compile_flags(databases: list[Path]) -> dict[Path, list[str]]:
    flags = {}
    for database in databases:
        for entry in json.loads(database.read_text()):
            words = shlex.split(entry["command"])
            # The cmake crate passes -w, which would hide the compiler's diagnostics.
            flags[Path(entry["file"]).resolve()] = [word for word in words[1 : words.index("-o")] if word != "-w"]
    return flags


def is_clean(file: Path, flags: list[str]) -> bool:
    standard = "-std=c99" if file.suffix == ".c" else "-std=c++17"
    result = subprocess.run(["clang-tidy", "--quiet", file, "--", standard, *flags], capture_output=True, text=True)
    print(f"clang-tidy {file}" + (f"\n{result.stdout}{result.stderr}" if result.returncode else ""), flush=True)
    return result.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("files", nargs="+", type=Path)
    arguments, cargo_arguments = parser.parse_known_args()

    out_dir = cargo.run("build", "--lib", "--release", *cargo_arguments).out_dir
    flags = compile_flags([*out_dir.glob("*_commands.json"), *BUILD.glob("*/compile_commands.json")])
    # For the programs that the package tests build outside the checkout.
    users_flags = [f"-isystem{directory}" for directory in BUILD.glob("prefix/include/SEAL-*")]
    files = list(arguments.files)
    for file in arguments.files:
        if file.resolve() not in flags and "#include <mpi.h>" in file.read_text():
            print(f"clang-tidy {file}: skipped, since this machine lacks MPI")
            files.remove(file)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        verdicts = list(pool.map(lambda file: is_clean(file, flags.get(file.resolve(), users_flags)), files))
    if not all(verdicts):
        sys.exit(f"clang-tidy found faults in {verdicts.count(False)} of {len(verdicts)} files")


if __name__ == "__main__":
    main()
