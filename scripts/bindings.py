"""Builds a wheel of one of SEAL's Python bindings on an installed sealjet. Only the binding's build files change.

Each links the shared library. A binding's modules pass objects to each other, and with a copy of the archive in each
module they would be several runtimes.
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import bundle
import deps


def edit(file: Path, replacements: dict[str, str]) -> None:
    text = file.read_text()
    for pattern, replacement in replacements.items():
        text, count = re.subn(pattern, replacement, text)
        if count != 1:
            sys.exit(f"error: `{pattern}` occurs {count} times in {file}")
    file.write_text(text)


def prepend(variable: str, value: str, separator: str = " ") -> None:
    os.environ[variable] = separator.join(filter(None, (value, os.environ.get(variable))))


def point_setuptools_at(prefix: Path) -> None:
    """setuptools splits these variables as a shell does, and pkg-config quotes its flags for one."""
    deps.provide("pkgconf")
    package = prefix / "lib/pkgconfig/seal_shared.pc"
    for variable, option in (("CPPFLAGS", "--cflags"), ("LDFLAGS", "--libs-only-L")):
        prepend(variable, subprocess.check_output(["pkgconf", option, package], text=True).strip())
    prepend("CPPFLAGS", "-g0")


def prepare_pyfhel(source: Path, prefix: Path) -> list[bundle.Library]:
    shutil.copytree(deps.provide("pyfhel"), source, ignore=shutil.ignore_patterns("backend", "venv", "*.egg-info"))
    replacements = {
        r"(?s)\[cpplibraries\.SEAL\].*(?=\[cpplibraries\.Afhel\])": "",
        r"libraries = \['SEAL'\]": "libraries = ['seal']",
        r"(?m)^libraries = \[\]": "libraries = ['seal']",
    }
    edit(source / "pyproject.toml", replacements)
    point_setuptools_at(prefix)
    return []


def prepare_seal_python(source: Path, prefix: Path) -> list[bundle.Library]:
    [include] = prefix.glob("include/SEAL-*")
    series = tuple(map(int, re.findall(r"\d+", include.name)))
    # Its release 4.4.0 binds names that are new in SEAL 4.4.
    shutil.copytree(deps.provide("seal-python-4.4" if series >= (4, 4) else "seal-python-4.1"), source)
    edit(source / "setup.py", {r"glob\('SEAL/build/lib/\*\.a'\)": "['libseal.so']"})
    (source / "libseal.so").symlink_to(prefix / "lib/libseal.so")
    prepend("CPPFLAGS", "-DSEALJET_SAVES_UNCOMPRESSED")
    point_setuptools_at(prefix)
    return []


def prepare_tenseal(source: Path, prefix: Path) -> list[bundle.Library]:
    shutil.copytree(deps.provide("tenseal"), source)
    shutil.copy(deps.ROOT / "cmake/tenseal/CMakeLists.txt", source)
    libraries = deps.provide("tenseal-libraries")
    prepend("CMAKE_PREFIX_PATH", f"{prefix}:{libraries}:{deps.provide('pybind11') / 'pybind11'}", ":")
    # Unless this is set, its setup.py starts all compilers at once.
    os.environ["MAKEFLAGS"] = ""
    # The scratch directory has a new name each time, which ccache is not to take for a change.
    os.environ["CCACHE_BASEDIR"] = str(source)
    licenses = [libraries / "licenses" / name for name in ("libprotobuf", "nlohmann_json", "xtensor", "xtl")]
    return [bundle.Library(libraries / "lib/libprotobuf.so", licenses)]


@dataclass
class Binding:
    oldest_python: tuple[int, int]
    package: str
    """Where in the wheel our own Python package goes."""
    prepare: Callable[[Path, Path], list[bundle.Library]]
    """Makes the source tree, and returns what the wheel has to carry besides sealjet."""


BINDINGS = {
    "pyfhel": Binding((3, 10), "Pyfhel/sealjet", prepare_pyfhel),
    # Its `seal` is a single module, which can have no package inside it.
    "seal-python": Binding((3, 9), "seal_sealjet", prepare_seal_python),
    "tenseal": Binding((3, 11), "tenseal/sealjet", prepare_tenseal),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binding", choices=BINDINGS)
    parser.add_argument("prefix", type=Path, help="a package that was built with -DBUILD_SHARED_LIBS=ON")
    parser.add_argument("destination", type=Path)
    arguments = parser.parse_args()
    binding, prefix = BINDINGS[arguments.binding], arguments.prefix.resolve()
    if sys.version_info[:2] < binding.oldest_python:
        major, minor = binding.oldest_python
        sys.exit(f"error: {arguments.binding} needs Python {major}.{minor} or later; name one with PYTHON=")
    if any(prefix.glob("include/SEAL-3.*")):
        sys.exit(f"error: {arguments.binding} needs SEAL 4, and SEAL_DIR names a tree of SEAL 3")

    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        libraries = binding.prepare(scratch / "source", prefix)
        print(f"Building {arguments.binding}, which takes minutes", flush=True)
        deps.pip(scratch, "wheel", "--no-deps", "--wheel-dir", scratch, scratch / "source")
        [wheel] = scratch.glob("*.whl")
        finished = bundle.add_sealjet(wheel, prefix, binding.package, libraries, scratch / "bundle")
        arguments.destination.mkdir(parents=True, exist_ok=True)
        # `pip install *.whl` refuses two releases of one package.
        for old in arguments.destination.glob("*.whl"):
            old.unlink()
        print("Built", shutil.copy(finished, arguments.destination))


if __name__ == "__main__":
    main()
