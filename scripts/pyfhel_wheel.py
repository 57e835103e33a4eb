"""Builds a wheel of Pyfhel that carries an installed sealjet in place of its own SEAL.

Only pyproject.toml changes. The library is the shared one: Pyfhel links SEAL into five modules that pass objects to
each other, and five copies of the archive would be five runtimes.
"""

import argparse
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import deps

EDITS = {
    # So that pip tells this wheel from the registry's.
    r'(?m)^version = "(.*)"': r'version = "\1+sealjet"',
    r"(?s)\[cpplibraries\.SEAL\].*(?=\[cpplibraries\.Afhel\])": "",
    r"libraries = \['SEAL'\]": "libraries = ['seal']",
    r"(?m)^libraries = \[\]": "libraries = ['seal']",
    r"\Z": '\n[tool.setuptools.package-data]\nPyfhel = ["libseal.so.*", "licenses/**/*"]\n',
}


def prepare(source: Path, prefix: Path, series: str) -> None:
    shutil.copytree(deps.DEPS / "pyfhel", source, ignore=shutil.ignore_patterns("backend", "venv", "*.egg-info"))
    # Pyfhel's modules already look for libraries beside themselves.
    shutil.copy(prefix / f"lib/libseal.so.{series}-sealjet", source / "Pyfhel")
    shutil.copytree(prefix / "share/licenses", source / "Pyfhel/licenses")
    project = source / "pyproject.toml"
    text = project.read_text()
    for pattern, replacement in EDITS.items():
        text, count = re.subn(pattern, replacement, text)
        if count != 1:
            sys.exit(f"error: `{pattern}` occurs {count} times in Pyfhel's pyproject.toml")
    project.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="a package that was built with -DBUILD_SHARED_LIBS=ON")
    parser.add_argument("destination", type=Path)
    arguments = parser.parse_args()
    if sys.version_info[:2] < (3, 10):
        sys.exit("error: Pyfhel needs Python 3.10 or later; name one with PYTHON=")
    prefix = arguments.prefix.resolve()
    [include] = prefix.glob("include/SEAL-*")
    # The quotes are for setuptools, which splits these as a shell does.
    for name, flags in {"CPPFLAGS": f'-g0 "-I{include}"', "LDFLAGS": f'"-L{prefix}/lib"'}.items():
        os.environ[name] = f"{flags} {os.environ.get(name, '')}"

    print("Building Pyfhel, which takes minutes", flush=True)
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        prepare(scratch / "source", prefix, include.name.removeprefix("SEAL-"))
        deps.pip(scratch, "wheel", "--no-deps", "--wheel-dir", scratch, scratch / "source")
        [wheel] = scratch.glob("*.whl")
        arguments.destination.mkdir(parents=True, exist_ok=True)
        print("Built", shutil.copy(wheel, arguments.destination))


if __name__ == "__main__":
    main()
