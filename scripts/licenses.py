"""Finds the licences of what the package's archive holds besides SEAL and sealjet."""

import re
import subprocess
import sys
from pathlib import Path

import cargo
import deps

NAMES = ("LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE", "UNLICENSE")
# The C libraries inside crates, which have licences of their own.
VENDORED = {"libz-sys": ("zlib", "src/zlib/LICENSE"), "zstd-sys": ("zstd", "zstd/LICENSE")}


def output(*command: str) -> str:
    return subprocess.run(command, cwd=cargo.ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def linked_crates(cargo_arguments: list[str]) -> set[tuple[str, str]]:
    """Names and versions. Macros and build scripts leave none of their own code in the archive."""
    tree = output("cargo", "tree", "--edges=normal,no-proc-macro", "--prefix=none", *cargo_arguments)
    return {(words[0], words[1].removeprefix("v")) for words in map(str.split, tree.splitlines()[1:])}


def standard_library() -> dict[Path, Path]:
    """A toolchain from a distribution may keep these elsewhere."""
    notices = Path(output("rustc", "--print=sysroot").strip(), "share/doc/rust/COPYRIGHT-library.html")
    if not notices.exists():
        print(f"warning: {notices} is missing, so the package lacks the notices of Rust's library", file=sys.stderr)
        return {}
    return {Path("rust", notices.name): notices}


def crate_files(source: Path, apache: Path) -> list[Path]:
    """`apache` is that licence's text, which names no owner, for a crate that offers it but ships no copy."""
    found = [path for path in source.iterdir() if path.is_file() and path.name.upper().startswith(NAMES)]
    manifest = source / "Cargo.toml"
    if not found and not re.search(r'(?m)^license = "(MIT OR )?Apache-2.0( OR MIT)?"', manifest.read_text()):
        sys.exit(f"error: the crate {source.name} has no licence file to put in the package")
    return found or [manifest, apache]


def layout(outputs: cargo.Outputs, cargo_arguments: list[str]) -> dict[Path, Path]:
    """The source of each file, by its path under the prefix."""
    files = {Path("gsl/LICENSE"): deps.DEPS / "gsl/LICENSE", **standard_library()}
    sources = {crate: outputs.dependency_sources[crate] for crate in linked_crates(cargo_arguments)}
    [apache] = [source / "LICENSE-APACHE" for (name, _), source in sources.items() if name == "cxx"]
    for (name, version), source in sources.items():
        files |= {Path(f"crates/{name}-{version}", path.name): path for path in crate_files(source, apache)}
        if name in VENDORED:
            library, path = VENDORED[name]
            files[Path(library, "LICENSE")] = source / path
    return {"share/licenses/sealjet" / name: path for name, path in files.items()}
