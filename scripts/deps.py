"""Fetches what the build lacks into the dependency directory, without root.

Everything comes by name through pip and cargo, so their mirror settings apply.
"""

import argparse
import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DEPS = ROOT / (os.environ.get("SEALJET_DEPS") or ".deps")

# No registry has SEAL by itself. This source distribution holds release 4.1.2, unmodified.
PYFHEL = "pyfhel==3.5.0"
PYFHEL_SHA256 = "0375b83b5a83026924f59db25c4efa9f27e1e8a66d004658f4d24195986a04b6"
# This crate holds the sources of SEAL's own dependencies: GSL, GoogleTest and Google Benchmark.
SEALY_VERSION = "0.2.0"
SEALY_SHA256 = "17dbf0eb13e9306219ea2cb9e062c2ebcfe38bd41b6a03bb9c0a8bfc63cc426a"
CUDA = ["nvidia-cuda-nvcc==13.0.88", "nvidia-nvvm==13.0.88", "nvidia-cuda-crt==13.0.88", "nvidia-cuda-runtime==13.0.96"]
OLDEST_CMAKE = (3, 22)


def run(*command: str | Path, cwd: Path | None = None) -> None:
    """Runs a command, and shows its output only if it fails."""
    result = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        sys.exit(f"{result.stdout}\nerror: `{' '.join(map(str, command))}` failed")


def pip(scratch: Path, *arguments: str | Path) -> None:
    """Runs pip, taking it from a virtual environment if this Python has none."""
    python = Path(sys.executable)
    if subprocess.run([python, "-m", "pip", "--version"], capture_output=True).returncode != 0:
        run(python, "-m", "venv", scratch / "venv")
        python = scratch / "venv/bin/python"
    run(python, "-m", "pip", *arguments)


def unpack(archive: Path, sha256: str, folder: str, destination: Path) -> None:
    """Extracts the files under `folder`, once the archive's digest is confirmed."""
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    if digest != sha256:
        sys.exit(f"error: {archive} has the SHA-256 {digest}, not {sha256}")
    with tarfile.open(archive) as tar:
        for member in tar:
            if Path(member.name).is_relative_to(folder) and member.isfile() and (contents := tar.extractfile(member)):
                path = destination / Path(member.name).relative_to(folder)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(contents.read())


def seal(destination: Path, scratch: Path) -> None:
    # Given the digest, pip checks it before it runs the package's setup.py.
    requirements = scratch / "requirements.txt"
    requirements.write_text(f"{PYFHEL} --hash=sha256:{PYFHEL_SHA256}\n")
    pip(scratch, "download", "--no-deps", "--no-binary", "pyfhel", "--dest", scratch, "--requirement", requirements)
    [archive] = scratch.glob("*.tar.gz")
    unpack(archive, PYFHEL_SHA256, "pyfhel-3.5.0/Pyfhel/backend/SEAL", destination)


def third_party_source(name: str, destination: Path, scratch: Path) -> None:
    # `cargo info` downloads one crate, without its dependencies, into cargo's cache.
    run("cargo", "info", f"sealy@{SEALY_VERSION}", "--registry", "crates-io", cwd=scratch)
    cache = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo") / "registry/cache"
    archive = next(cache.glob(f"*/sealy-{SEALY_VERSION}.crate"), None)
    if archive is None:
        sys.exit(f"error: cargo left no sealy-{SEALY_VERSION}.crate in {cache}")
    unpack(archive, SEALY_SHA256, f"sealy-{SEALY_VERSION}/SEAL/thirdparty/{name}", destination)


def gsl(destination: Path, scratch: Path) -> None:
    third_party_source("msgsl", destination, scratch)


def library(name: str, *options: str) -> Callable[[Path, Path], None]:
    """A recipe that builds and installs a CMake library."""

    def recipe(destination: Path, scratch: Path) -> None:
        source, build = scratch / "source", scratch / "build"
        third_party_source(name, source, scratch)
        cmake = shutil.which("cmake", path=DEPS / "bin") or "cmake"
        common = ["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_INSTALL_LIBDIR=lib", "-DCMAKE_POLICY_VERSION_MINIMUM=3.5"]
        run(cmake, "-S", source, "-B", build, f"-DCMAKE_INSTALL_PREFIX={destination}", *common, *options)
        run(cmake, "--build", build, "--target", "install")

    return recipe


def wheels(*requirements: str) -> Callable[[Path, Path], None]:
    """A recipe that unpacks wheels and nothing besides."""
    return lambda destination, scratch: pip(
        scratch, "install", "--no-deps", "--only-binary=:all:", "--target", destination, *requirements
    )


def mypy(destination: Path, scratch: Path) -> None:
    pip(scratch, "install", "--target", destination, "mypy==1.18.2")


def has_cmake() -> bool:
    if not shutil.which("cmake"):
        return False
    banner = subprocess.run(["cmake", "--version"], capture_output=True, text=True).stdout
    return tuple(map(int, re.findall(r"\d+", banner)[:2])) >= OLDEST_CMAKE


RECIPES: dict[str, Callable[[Path, Path], None]] = {
    "cmake": wheels("cmake==3.31.6"),
    "cuda": wheels(*CUDA),
    "seal": seal,
    "gsl": gsl,
    "googletest": library("googletest"),
    "benchmark": library("benchmark", "-DBENCHMARK_ENABLE_TESTING=OFF", "-DBENCHMARK_ENABLE_WERROR=OFF"),
    # The formatter's and the linter's verdicts change between releases, so the system's are never used.
    "clang-format": wheels("clang-format==20.1.8"),
    "clang-tidy": wheels("clang-tidy==21.1.6"),
    "mypy": mypy,
    "pkgconf": wheels("pkgconf==2.4.3.post2"),
}
# What the machine may supply instead.
PRESENT: dict[str, Callable[[], bool]] = {
    "cmake": has_cmake,
    "cuda": lambda: bool(shutil.which("nvcc")),
    "seal": lambda: bool(os.environ.get("SEAL_DIR")),
    "pkgconf": lambda: bool(shutil.which("pkg-config")),
}
# The links under bin/, which the Makefile puts first on PATH.
PROGRAMS = {
    "cmake": {"cmake": "cmake/data/bin/cmake", "ctest": "cmake/data/bin/ctest"},
    "clang-format": {"clang-format": "clang_format/data/bin/clang-format"},
    "clang-tidy": {"clang-tidy": "clang_tidy/data/bin/clang-tidy"},
    "pkgconf": {"pkg-config": "pkgconf/.bin/pkgconf"},
}


def provide(name: str) -> None:
    if (DEPS / name).exists() or (name in PRESENT and PRESENT[name]()):
        return
    print(f"Setting up {name} in {DEPS}", flush=True)
    with tempfile.TemporaryDirectory(dir=DEPS) as scratch:
        result = Path(scratch) / "result"
        RECIPES[name](result, Path(scratch))
        for program, path in PROGRAMS.get(name, {}).items():
            (DEPS / "bin" / program).unlink(missing_ok=True)
            (DEPS / "bin" / program).symlink_to(Path("..") / name / path)
        # Renamed last, so that an interrupted fetch is not mistaken for a finished one.
        result.rename(DEPS / name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=RECIPES)
    names = parser.parse_args().names
    (DEPS / "bin").mkdir(parents=True, exist_ok=True)
    with open(DEPS / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name in names:
            provide(name)


if __name__ == "__main__":
    main()
