"""Makes a wheel self-contained: adds the shared library and our Python package, and points its modules at them."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import deps


@dataclass
class Library:
    file: Path
    licenses: list[Path]


def patchelf(*arguments: str | Path) -> str:
    program = deps.provide("patchelf") / "bin/patchelf"
    return subprocess.run([program, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def build_package(prefix: Path, package: Path, build: Path) -> None:
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_BUILD_TYPE=Release"]
    deps.run("cmake", "-S", deps.ROOT / "python", "-B", build, *options)
    deps.run("cmake", "--build", build)
    deps.run("cmake", "--install", build, "--strip", "--prefix", package)


def carry(library: Library, package: Path) -> tuple[str, str]:
    """Copies a library into the package, and returns its old soname and its new one.

    The loader knows a library by its soname alone. With a digest in it, two wheels in one process share a library only
    if they have the same build of it.
    """
    old = patchelf("--print-soname", library.file)
    new = f"{old}-{hashlib.sha256(library.file.read_bytes()).hexdigest()[:8]}"
    shutil.copy(library.file, package / new)
    deps.run("strip", "--strip-debug", package / new)
    patchelf("--set-soname", new, package / new)
    for folder in library.licenses:
        shutil.copytree(folder, package / "licenses" / folder.name)
    return old, new


def relink(file: Path, package: Path, names: dict[str, str]) -> None:
    for old in names.keys() & patchelf("--print-needed", file).split():
        patchelf("--replace-needed", old, names[old], file)
    # This also drops the directories of the build.
    patchelf("--set-rpath", f"$ORIGIN:$ORIGIN/{os.path.relpath(package, file.parent)}", file)


def mark_version(root: Path) -> None:
    """So that pip tells this wheel from the registry's, and replaces that one with it."""
    [info] = root.glob("*.dist-info")
    metadata = info / "METADATA"
    metadata.write_bytes(re.sub(rb"(?m)^Version: \S+", rb"\g<0>+sealjet", metadata.read_bytes(), count=1))
    info.rename(root / f"{info.stem}+sealjet.dist-info")


def as_manylinux(wheel: Path, destination: Path) -> Path:
    """Tags a wheel with the oldest glibc that it runs on, and adds any library that a fork links, such as libgomp."""
    os.environ["PATH"] = f"{deps.provide('patchelf') / 'bin'}:{os.environ['PATH']}"
    deps.run(sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", destination, wheel, library="auditwheel")
    [repaired] = destination.glob("*.whl")
    return repaired


def add_sealjet(wheel: Path, prefix: Path, place: str, others: list[Library], scratch: Path) -> Path:
    """Returns a new wheel in `scratch`, with our package at the path `place`."""
    deps.run(sys.executable, "-m", "wheel", "unpack", "--dest", scratch / "unpacked", wheel, library="wheel")
    [root] = (scratch / "unpacked").iterdir()
    package = root / place
    build_package(prefix, package, scratch / "build")
    users = [*root.rglob("*.so"), package / "sealjet"]
    ours = Library(prefix / "lib/libseal.so", [prefix / "share/licenses/sealjet"])
    names = dict(carry(library, package) for library in (ours, *others))
    for file in users:
        relink(file, package, names)
    mark_version(root)
    deps.run(sys.executable, "-m", "wheel", "pack", "--dest-dir", scratch, root, library="wheel")
    [packed] = scratch.glob("*.whl")
    return as_manylinux(packed, scratch / "manylinux")
