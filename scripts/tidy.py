"""Runs clang-tidy on C and C++ files, each with the flags that the build gives it."""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cargo

BUILD = cargo.ROOT / "build"
PACKAGE = BUILD / "prefix"
# SEAL's headers include the hooks' headers, which a module hides from the checks. This file includes them all.
WITHOUT_MODULE = {cargo.ROOT / "cpp/src/call/verify.cpp"}
# The build leaves out a file with one of these headers where the header's package is not installed.
OPTIONAL_HEADERS = {"mpi.h": "MPI", "verilated.h": "Verilator 5"}


def compile_flags(databases: list[Path]) -> dict[Path, list[str]]:
    flags = {}
    for database in databases:
        for entry in json.loads(database.read_text()):
            words = shlex.split(entry["command"])
            # The cmake crate passes -w, which would hide the compiler's diagnostics. Each -O needs its own module.
            kept = [word for word in words[1 : words.index("-o")] if word != "-w" and not word.startswith("-O")]
            for file in sources_of(Path(entry["file"])):
                flags[file.resolve()] = kept
    return flags


def sources_of(unit: Path) -> list[Path]:
    """The files of a unity batch are checked one by one, because some checks look at the main file only."""
    if unit.parent.name != "Unity":
        return [unit]
    return [Path(name) for name in re.findall(r'#include "(.+\.cpp)"', unit.read_text())]


def with_module(flags: list[str], scratch: Path) -> list[str]:
    """Has SEAL's and GoogleTest's headers parsed once for all files. clang-tidy can't write a precompiled header, but
    it builds a Clang module on demand."""
    if any(flag.endswith("/source/native/src") for flag in flags):
        name = "for_adapter"
    elif any(f"{PACKAGE}/include" in flag for flag in flags):
        name = "with_gtest" if any("googletest" in flag for flag in flags) else "seal"
    else:
        return flags
    module = [f"-fmodule-map-file={scratch}/module.modulemap", f"-fmodules-cache-path={scratch}"]
    return ["-fmodules", "-fno-implicit-module-maps", *module, "-include", f"{scratch}/{name}.h", *flags]


def write_modules(scratch: Path) -> None:
    modules = {"seal": ["seal/seal.h"], "for_adapter": ["seal/seal.h"], "with_gtest": ["seal/seal.h", "gtest/gtest.h"]}
    for name, headers in modules.items():
        (scratch / f"{name}.h").write_text("".join(f"#include <{header}>\n" for header in headers))
    declarations = (f'module {name} [system] {{ header "{name}.h" export * }}\n' for name in modules)
    (scratch / "module.modulemap").write_text("".join(declarations))


def is_clean(file: Path, flags: list[str], scratch: Path) -> bool:
    if file.suffix == ".c":
        flags = ["-std=c99", *flags]
    else:
        flags = ["-std=c++17", *(flags if file.resolve() in WITHOUT_MODULE else with_module(flags, scratch))]
    result = subprocess.run(["clang-tidy", "--quiet", file, "--", *flags], capture_output=True, text=True)
    print(f"clang-tidy {file}" + (f"\n{result.stdout}{result.stderr}" if result.returncode else ""), flush=True)
    return result.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("files", nargs="+", type=Path)
    arguments = parser.parse_args()

    # The fork's programs compile against its own headers only. Any file that they share gets its usual flags later.
    projects = ["sanitized/changed/compile_commands.json", "prefix/checks/*_commands.json", "*/compile_commands.json"]
    flags = compile_flags([database for pattern in projects for database in sorted(BUILD.glob(pattern))])
    # For the programs that the package tests build outside the checkout.
    users_flags = [f"-isystem{directory}" for directory in PACKAGE.glob("include/SEAL-*")]
    files = list(arguments.files)
    for file in arguments.files:
        for header, package in OPTIONAL_HEADERS.items():
            if file.resolve() not in flags and f"#include <{header}>" in file.read_text():
                print(f"clang-tidy {file}: skipped, since this machine lacks {package}")
                files.remove(file)
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(arguments.jobs) as pool:
        scratch = Path(directory)
        write_modules(scratch)
        verdicts = list(pool.map(lambda file: is_clean(file, flags.get(file.resolve(), users_flags), scratch), files))
    if not all(verdicts):
        sys.exit(f"clang-tidy found faults in {verdicts.count(False)} of {len(verdicts)} files")


if __name__ == "__main__":
    main()
