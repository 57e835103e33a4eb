"""Makes the installed archive from cargo's staticlib, so that nothing but SEAL's and sealjet's names can clash.

The C++ objects stay as they are. Rust, zlib, zstd and the emulator become one object, in which only the functions that
the C++ objects call are global. Those are hidden and get names of our own. Each function keeps its section, so that
the linker can still drop it, and its symbol, for debuggers and valgrind.
"""

from __future__ import annotations

import re
import shutil
import subprocess
from pathlib import Path

import cargo

STOCK_NAMES = cargo.ROOT / "cmake/package/compiled_against_stock_SEAL_headers.s"
# The one symbol of Rust's that the linker merges by name, as it does C++'s inline functions.
PERSONALITY = "DW.ref.rust_eh_personality"


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


def symbols(file: Path) -> tuple[set[str], set[str], set[str]]:
    """The global symbols that a file uses, those that it defines, and those that it defines as any other file may."""
    # nm would hand Rust's objects to whichever LLVM plugin the system has.
    table = output("readelf", "--wide", "--symbols", file)
    used, defined, shared = set[str](), set[str](), set[str]()
    for binding, section, name in re.findall(r"(?m) (GLOBAL|WEAK|UNIQUE|<OS specific>: 10) .* (\S+) (\S+)$", table):
        (used if section == "UND" else defined if binding == "GLOBAL" else shared).add(name)
    return used, defined, shared


def private_name(name: str) -> str:
    """The linker merges cxx's inline functions by name too. Theirs are replaced at equal length, to still demangle."""
    return name.replace("cxxbridge1", "sealjetcxx") if "cxxbridge1" in name else f"sealjet_private_{name}"


def listed(path: Path, lines: list[str]) -> Path:
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def assembled(source: Path, scratch: Path, binutils: str) -> Path:
    result = scratch / f"{source.stem}.o"
    output(f"{binutils}as", "--noexecstack", source, "-o", result)
    return result


def make(staticlib: Path, cpp_archive: Path, scratch: Path, binutils: str, *, keeps_debug_info: bool) -> Path:
    """`cpp_archive` has those members of `staticlib` that are SEAL's and the adapter's.

    `binutils` is the prefix of the target's tools. ar and readelf take any machine's objects.
    """
    scratch, objcopy = scratch / "archive", f"{binutils}objcopy"
    scratch.mkdir()
    rest, archive, runtime = scratch / "rest.a", scratch / staticlib.name, scratch / "sealjet_runtime.o"
    # The bitcode and debug information of Rust's standard library are most of its size.
    strip = [] if keeps_debug_info else ["--strip-debug"]
    output(objcopy, *strip, "--remove-section=.llvmbc", "--remove-section=.llvmcmd", staticlib, rest)
    output("ar", "ds", rest, *output("ar", "t", cpp_archive).splitlines())

    used, defined, shared = symbols(cpp_archive)
    # SEAL gets the compiler's helper functions from the system, as stock SEAL does.
    entries = {name for name in used & symbols(rest)[1] if not name.startswith("__")}
    # A reference pulls its definition out of the archive, and passes its visibility on.
    references = listed(scratch / "entries.s", [f".globl {name}\n.hidden {name}" for name in sorted(entries)])
    # Without --unique, local functions of the same name would share a section, and be kept or dropped together.
    inputs = (assembled(references, scratch, binutils), rest)
    output(f"{binutils}ld", "--relocatable", "--unique=.text.*", *inputs, "-o", runtime)

    inline = {name for name in symbols(runtime)[2] if name.startswith(("_Z", "DW.ref."))}
    kept = entries | inline
    output(objcopy, f"--keep-global-symbols={listed(scratch / 'kept', sorted(kept))}", runtime)
    shutil.copy(cpp_archive, archive)
    output("ar", "qs", archive, runtime, assembled(STOCK_NAMES, scratch, binutils))
    renamed = entries | {PERSONALITY} | {name for name in kept | used | defined | shared if "cxxbridge1" in name}
    names = listed(scratch / "names", [f"{name} {private_name(name)}" for name in sorted(renamed)])
    output(objcopy, "--enable-deterministic-archives", *strip, f"--redefine-syms={names}", archive)
    return archive
