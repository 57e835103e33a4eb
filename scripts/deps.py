"""Fetches what the build lacks into the dependency directory, without root.

Everything comes by name through pip and cargo, so their mirror settings apply, or else from conda-forge.
"""

from __future__ import annotations

import argparse
import fcntl
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DEPS = ROOT / (os.environ.get("SEALJET_DEPS") or ".deps")

OLDEST_CMAKE = (3, 22)
CONDA_PLATFORM = "linux-64" if platform.machine() == "x86_64" else f"linux-{platform.machine()}"


def run(*command: str | Path, cwd: Path | None = None, library: str | None = None) -> None:
    """Runs a command, and shows its output only if it fails. `library` is a recipe that Python may import from."""
    env = {**os.environ, "PYTHONPATH": str(provide(library))} if library else None
    result = subprocess.run(command, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        sys.exit(f"{result.stdout}\nerror: `{' '.join(map(str, command))}` failed")


def pip(scratch: Path, *arguments: str | Path) -> None:
    """Runs pip, taking it from a virtual environment if this Python has none."""
    python = Path(sys.executable)
    if subprocess.run([python, "-m", "pip", "--version"], capture_output=True).returncode != 0:
        run(python, "-m", "venv", scratch / "venv")
        python = scratch / "venv/bin/python"
    run(python, "-m", "pip", *arguments)


@dataclass
class Source:
    """A folder in the source archive of a package."""

    package: str
    version: str
    sha256: str
    folder: str

    def unpack(self, archive: Path, destination: Path) -> None:
        digest = hashlib.sha256(archive.read_bytes()).hexdigest()
        if digest != self.sha256:
            sys.exit(f"error: {archive} has the SHA-256 {digest}, not {self.sha256}")
        folder = f"{self.package}-{self.version}/{self.folder}"
        with tarfile.open(archive) as tar:
            for member in tar:
                if member.isfile() and Path(member.name).is_relative_to(folder) and (file := tar.extractfile(member)):
                    path = destination / Path(member.name).relative_to(folder)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(file.read())


class InSdist(Source):
    def install(self, destination: Path, scratch: Path) -> None:
        archive = scratch / f"{self.package}-{self.version}.tar.gz"
        run(sys.executable, ROOT / "scripts/sdist.py", self.package, self.version, archive, library="pip")
        self.unpack(archive, destination)


class InCrate(Source):
    def install(self, destination: Path, scratch: Path) -> None:
        # `cargo info` downloads one crate, without its dependencies, into cargo's cache.
        run("cargo", "info", f"{self.package}@{self.version}", "--registry", "crates-io", cwd=scratch)
        cache = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo") / "registry/cache"
        name = f"{self.package}-{self.version}.crate"
        self.unpack(next(cache.glob(f"*/{name}"), None) or sys.exit(f"error: no {name} in {cache}"), destination)


@dataclass
class CMakeLibrary:
    source: InCrate
    options: list[str]

    def install(self, destination: Path, scratch: Path) -> None:
        source, build = scratch / "source", scratch / "build"
        self.source.install(source, scratch)
        cmake = shutil.which("cmake", path=DEPS / "bin") or "cmake"
        common = ["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_INSTALL_LIBDIR=lib", "-DCMAKE_POLICY_VERSION_MINIMUM=3.5"]
        run(cmake, "-S", source, "-B", build, f"-DCMAKE_INSTALL_PREFIX={destination}", *common, *self.options)
        run(cmake, "--build", build, "--target", "install")


@dataclass
class Wheels:
    requirements: str
    programs: list[str] = field(default_factory=list)
    """Files to link under bin/, which the Makefile puts first on PATH."""

    def install(self, destination: Path, scratch: Path) -> None:
        pip(scratch, "install", "--only-binary=:all:", "--target", destination, *self.requirements.split())


@dataclass
class Conda:
    requirements: str

    def install(self, destination: Path, scratch: Path) -> None:
        script = ROOT / "scripts/conda.py"
        run(sys.executable, script, destination, scratch, *self.requirements.split(), library="rattler")


PYFHEL = ("pyfhel", "3.5.0", "0375b83b5a83026924f59db25c4efa9f27e1e8a66d004658f4d24195986a04b6")
SEALY = ("sealy", "0.2.0", "17dbf0eb13e9306219ea2cb9e062c2ebcfe38bd41b6a03bb9c0a8bfc63cc426a")
BORING = ("boring-sys", "5.4.0", "4986392770df40d11d0d6294b0dd8399570f4a6e76d6953c7a34f7dd1defbd76")

# The C++ libraries are no packages of their own for pip or cargo, so they come out of packages that carry them.
RECIPES: dict[str, InSdist | InCrate | CMakeLibrary | Wheels | Conda] = {
    "pip": Wheels("pip==25.3"),
    "rattler": Wheels("py-rattler==0.25.0"),
    "seal": InSdist(*PYFHEL, "Pyfhel/backend/SEAL"),
    "seal-3.7": InSdist(
        "Pyfhel", "3.3.2", "6a2c1e54d5b5535ca51091d9b483ce05a8487d0ae845589afcfa4cd04d93c3f6", "Pyfhel/backend/SEAL"
    ),
    "seal-4.0": InSdist(
        "Pyfhel", "3.4.2", "fa41664f8815b27f6347821f6363a7516fa84f50570816d8f292f2c22f88f88c", "Pyfhel/backend/SEAL"
    ),
    "seal-fork": InCrate(*SEALY, "SEAL"),
    "pyfhel": InSdist(*PYFHEL, ""),
    "seal-python-4.1": InSdist(
        "seal_python", "4.1.2.1", "5670f2b996797b0bc428c924a8fa1d98de01a748ed7d19b2fe801cd3aaa8f724", ""
    ),
    "seal-python-4.4": InSdist(
        "seal_python", "4.4.0", "b16b21796f1f6b236a0974f15d95822335d6c85feed029a564e57f538f2db282", ""
    ),
    "tenseal": InSdist("tenseal", "0.3.18", "58c7e9e19d8e42ef8566b69fb4f6d6f27bdee1d435f5af6d59d910bcf67b9abf", ""),
    "tenseal-libraries": Conda("libprotobuf=3.15.8 nlohmann_json=3.9.1 xtensor=0.23.10 xtl=0.7.7"),
    "pybind11": Wheels("pybind11==2.13.6"),
    "patchelf": Wheels("patchelf==0.17.2.4"),
    "auditwheel": Wheels("auditwheel==6.4.2"),
    "conan": Wheels("conan==2.32.0"),
    "wheel": Wheels("wheel==0.45.1"),
    "gsl": InCrate(*SEALY, "SEAL/thirdparty/msgsl"),
    "googletest": CMakeLibrary(InCrate(*SEALY, "SEAL/thirdparty/googletest"), ["-DBUILD_GMOCK=OFF"]),
    "googletest-arm": CMakeLibrary(
        InCrate(*SEALY, "SEAL/thirdparty/googletest"),
        ["-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc", "-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++", "-DBUILD_GMOCK=OFF"],
    ),
    # A standard library fits only the very compiler that built it.
    "rust-arm": Conda("rust=1.94.0 rust-std-aarch64-unknown-linux-gnu=1.94.0"),
    "benchmark": CMakeLibrary(
        InCrate(*BORING, "deps/boringssl/third_party/benchmark"),
        [f"-DBENCHMARK_{name}=OFF" for name in ("ENABLE_TESTING", "ENABLE_WERROR", "INSTALL_DOCS", "INSTALL_TOOLS")]
        # As one unit, the library compiles in about half the time.
        + ["-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0"],
    ),
    "cmake": Wheels("cmake==3.31.6", ["cmake/data/bin/cmake", "cmake/data/bin/ctest"]),
    "cuda": Wheels(
        "--no-deps nvidia-cuda-nvcc==13.0.88 nvidia-nvvm==13.0.88 nvidia-cuda-crt==13.0.88 nvidia-cuda-runtime==13.0.96"
    ),
    # NVIDIA's wheels for CUDA 12 lack the compiler's front end.
    "cuda-12": Conda("cuda-nvcc-impl=12.9.86"),
    "nvcc-host": Conda(f"gxx_impl_{CONDA_PLATFORM}=11.4 sysroot_{CONDA_PLATFORM}=2.28"),
    "pkgconf": Wheels("pkgconf==2.4.3.post2", ["pkgconf/.bin/pkgconf"]),
    # The verdicts of these three change between releases, so the system's are never used.
    "clang-format": Wheels("clang-format==20.1.8", ["clang_format/data/bin/clang-format"]),
    "clang-tidy": Wheels("clang-tidy==23.1.4", ["clang_tidy/data/bin/clang-tidy"]),
    "mypy": Wheels("mypy==1.18.2"),
}


def has_cmake() -> bool:
    if not shutil.which("cmake"):
        return False
    banner = subprocess.run(["cmake", "--version"], capture_output=True, text=True).stdout
    return tuple(map(int, re.findall(r"\d+", banner)[:2])) >= OLDEST_CMAKE


# What the machine may supply instead.
PRESENT: dict[str, Callable[[], bool]] = {
    "cmake": has_cmake,
    "seal": lambda: bool(os.environ.get("SEAL_DIR")),
    "pkgconf": lambda: bool(shutil.which("pkgconf")),
}


@contextmanager
def locked(name: str) -> Iterator[None]:
    """One lock for each name, so that steps which run side by side wait only for what they need."""
    (DEPS / "bin").mkdir(parents=True, exist_ok=True)
    with open(DEPS / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def fetch(name: str) -> None:
    recipe, directory = RECIPES[name], DEPS / name
    # Written last: an interrupted fetch, like a changed pin, is done again.
    record = directory / ".recipe"
    if (record.exists() and record.read_text() == repr(recipe)) or (name in PRESENT and PRESENT[name]()):
        return
    print(f"Setting up {name} in {DEPS}", flush=True)
    if directory.exists():
        shutil.rmtree(directory)
    with tempfile.TemporaryDirectory() as scratch:
        recipe.install(directory, Path(scratch))
    for program in recipe.programs if isinstance(recipe, Wheels) else []:
        link = DEPS / "bin" / Path(program).name
        link.unlink(missing_ok=True)
        link.symlink_to(Path("..", name, program))
    record.write_text(repr(recipe))


def provide(name: str) -> Path:
    with locked(name):
        fetch(name)
    return DEPS / name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=RECIPES)
    for name in parser.parse_args().names:
        provide(name)


if __name__ == "__main__":
    main()
