"""Chooses an nvcc that suits the kernels and the driver, and a host compiler that this nvcc takes.

The choice becomes nvcc-<version>/bin/nvcc in the dependency directory, where <version> is SEALJET_CUDA_VERSION or
`auto`. All that compiles CUDA calls that script. Beside it, lib/ is the toolkit's.
"""

from __future__ import annotations

import ctypes
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import deps

# The first release with __grid_constant__.
OLDEST_NVCC = (11, 7)
# The recipe of each major version that can be fetched, and where its nvcc is.
OURS = {12: ("cuda-12", "bin/nvcc"), 13: ("cuda", "nvidia/cu13/bin/nvcc")}
PROBE = "#include <cmath>\n#include <vector>\n__global__ void probe(const __grid_constant__ int) {}\n"


def banner(program: str) -> str:
    try:
        return subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    except OSError:
        return ""


def drivers_version() -> int | None:
    """The newest major version of CUDA that this machine's driver runs, if it has one."""
    version = ctypes.c_int()
    try:
        status = ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except (OSError, AttributeError):
        return None
    return version.value // 1000 if status == 0 else None


def objection(nvcc: str, requested: int | None, driver: int | None) -> str | None:
    found = re.search(r"release (\d+)\.(\d+)", banner(nvcc))
    if not found:
        return "it does not tell its version"
    major, minor = map(int, found.groups())
    if (major, minor) < OLDEST_NVCC:
        return f"it is {major}.{minor}, and the kernels need {OLDEST_NVCC[0]}.{OLDEST_NVCC[1]}"
    if requested and major != requested:
        return f"it is {major}.{minor}, and SEALJET_CUDA_VERSION is {requested}"
    if not requested and driver and major > max(driver, min(OURS)):
        return f"it is {major}.{minor}, and the driver runs CUDA {driver} at most"
    return None


def toolkits(requested: int | None, driver: int | None) -> Iterator[Path]:
    """In the order of preference. Ours is fetched only when it is asked for."""
    if nvcc := shutil.which("nvcc"):
        if cause := objection(nvcc, requested, driver):
            print(f"Not using {nvcc}: {cause}.", flush=True)
        else:
            yield Path(nvcc)
    # A build that sees no driver, as in a container, may meet any driver later, and all of them load CUDA 12's kernels.
    version = requested or (max(OURS) if driver and driver >= max(OURS) else min(OURS))
    if version != max(OURS) and not requested:
        print(f"Building the kernels with CUDA {version}, so that they run on any driver from 525 on.", flush=True)
    name, program = OURS[version]
    yield deps.provide(name).resolve() / program


def host_compilers() -> Iterator[list[str]]:
    """nvcc parses the host's headers even for device code, and refuses a g++ or a glibc that is newer than it knows."""
    yield []
    [compiler] = deps.provide("nvcc-host").resolve().glob("bin/*-conda-linux-gnu-g++")
    yield [f"--compiler-bindir={compiler}"]


def choose(requested: int | None, driver: int | None) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "probe.cu").write_text(PROBE)
        for nvcc in toolkits(requested, driver):
            for options in host_compilers():
                command = [str(nvcc), *options]
                probe = [*command, "-std=c++17", "-arch=sm_75", "-c", "probe.cu"]
                result = subprocess.run(probe, cwd=scratch, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
                if result.returncode == 0:
                    return command
                error = next((line for line in result.stdout.splitlines() if "error" in line), result.stdout)
                host = "our g++" if options else "this machine's g++ and glibc"
                print(f"{nvcc} does not work with {host}: {error.strip()}", flush=True)
    sys.exit("error: no nvcc works here. CUDA=off builds without one.")


def install(directory: Path, command: list[str], header: str) -> None:
    (directory / "bin").mkdir(parents=True, exist_ok=True)
    root = Path(command[0]).resolve().parents[1]
    (directory / "lib").unlink(missing_ok=True)
    (directory / "lib").symlink_to(root / "lib64" if (root / "lib64").is_dir() else root / "lib")
    # Replaced in one step, since another build may be running it.
    draft = directory / "bin/draft"
    draft.write_text(f'{header}exec {shlex.join(command)} "$@"\n')
    draft.chmod(0o755)
    draft.replace(directory / "bin/nvcc")


def main() -> None:
    request = os.environ.get("SEALJET_CUDA_VERSION") or "auto"
    if request not in ("auto", *map(str, OURS)):
        sys.exit(f"error: SEALJET_CUDA_VERSION is `{request}`, and must be auto, 12 or 13")
    driver = drivers_version()
    if driver and driver < min(OURS):
        print(f"warning: the driver is for CUDA {driver}; sealjet needs driver 525 to use the GPU", file=sys.stderr)

    # The choice stands, and with it the compiled kernels, until something that it depends on changes.
    recipes = [deps.RECIPES[name] for name in ("cuda", "cuda-12", "nvcc-host")]
    machine = (driver, shutil.which("nvcc"), banner("nvcc"), banner("gcc"), platform.libc_ver(), recipes)
    header = f"#!/bin/sh\n# Chosen by scripts/toolkit.py for {machine!r} in {deps.DEPS.resolve()}\n"
    name = f"nvcc-{request}"
    script = deps.DEPS / name / "bin/nvcc"
    with deps.locked(name):
        if not (script.exists() and script.read_text().startswith(header) and banner(str(script))):
            install(deps.DEPS / name, choose(None if request == "auto" else int(request), driver), header)


if __name__ == "__main__":
    main()
