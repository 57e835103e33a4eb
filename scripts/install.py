"""Builds the staticlib and installs it in the layout of SEAL's own package.

Options that are not listed here go to cargo.
"""

from __future__ import annotations

import argparse
import filecmp
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import archive
import cargo
import licenses

# SEAL's options for further libraries. These are made from the finished staticlib, so cargo never sees them.
LIBRARY_OPTIONS = ("-DBUILD_SHARED_LIBS=", "-DSEAL_BUILD_SEAL_C=", "-DSEAL_BUILD_STATIC_SEAL_C=")

Layout = dict[Path, Path]
"""The source of each installed file, by its path under the prefix."""


class CommandFailed(Exception):
    pass


def run(*command: str | Path) -> None:
    if subprocess.run(command).returncode != 0:
        raise CommandFailed(f"`{' '.join(map(str, command))}` failed")


def tree(source: Path, name: str) -> Layout:
    return {name / path.relative_to(source): path for path in source.rglob("*") if path.is_file()}


def take_library_options() -> list[str]:
    options = os.environ.get("SEALJET_SEAL_OPTIONS", "").split()
    taken = [option for option in options if option.startswith(LIBRARY_OPTIONS)]
    os.environ["SEALJET_SEAL_OPTIONS"] = " ".join(option for option in options if option not in taken)
    return taken


def further_libraries(out_dir: Path, staticlib: Path, options: list[str], scratch: Path) -> Layout:
    build, prefix = out_dir / "libraries", scratch / "libraries"
    inputs = [f"-DSEALJET_OUT_DIR={out_dir}", f"-DSEALJET_STATICLIB={staticlib}"]
    # The tree is reused, and must not remember an earlier choice.
    defaults = [f"{option}OFF" for option in LIBRARY_OPTIONS]
    run("cmake", "-S", cargo.ROOT / "cmake/libraries", "-B", build, "--log-level=WARNING", *inputs, *defaults, *options)
    run("cmake", "--build", build)
    run("cmake", "--install", build, "--prefix", prefix)
    return tree(prefix, "")


def program(source: Path, out_dir: Path, package: Path, scratch: Path) -> Layout:
    """What the CMake project in `source` installs, when it is built against the package that `package` configures."""
    build, prefix = out_dir / "programs" / source.name, scratch / "programs" / source.name
    options = [f"-DSEAL_DIR={package}", "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_INSTALL_MESSAGE=NEVER"]
    run("cmake", "-S", cargo.ROOT / source, "-B", build, "--log-level=WARNING", *options)
    run("cmake", "--build", build)
    run("cmake", "--install", build, "--prefix", prefix)
    return tree(prefix, "")


def installed_archive(staticlib: Path, out_dir: Path, is_staged: bool, binutils: str, scratch: Path) -> Path:
    # A sanitizer describes each object file's variables in sections that a partial link would have to leave apart.
    if "sanitizer" in os.environ.get("RUSTFLAGS", ""):
        return staticlib
    return archive.make(staticlib, out_dir / "libsealjet_seal.a", scratch, binutils, keeps_debug_info=is_staged)


def is_fork(package: Path) -> bool:
    """Whether the build's list of what the tree has changed is not empty."""
    return "({})" not in (package / "changes.inc").read_text()


def inputs_of_checks(outputs: cargo.Outputs) -> Layout:
    """What clang-tidy and the tests' own builds take from this one, so that they need not wait for cargo."""
    zlib, zstd = (outputs.dependency_out_dirs[name] for name in ("libz-sys", "zstd-sys"))
    files = [*outputs.out_dir.glob("*_commands.json"), zlib / "lib/libz.a", zstd / "libzstd.a"]
    return {
        **{Path("checks", file.name): file for file in files},
        **tree(outputs.out_dir / "package/c_api", "checks/c_api"),
        **tree(zlib / "include", "checks/include"),
        **tree(zstd / "include", "checks/include"),
    }


def write(layout: Layout, prefix: Path) -> None:
    """Leaves unchanged files alone, so that a user's build sees only real changes."""
    for name, source in layout.items():
        destination = prefix / name
        if not (destination.exists() and filecmp.cmp(source, destination, shallow=False)):
            destination.parent.mkdir(parents=True, exist_ok=True)
            # Replaced rather than overwritten: a running program may have the old library mapped.
            destination.unlink(missing_ok=True)
            shutil.copy(source, destination, follow_symlinks=False)


def remove_others(layout: Layout, prefix: Path) -> None:
    for name in tree(prefix, "").keys() - layout.keys():
        (prefix / name).unlink()
    for path in sorted(prefix.rglob("*"), reverse=True):
        if path.is_dir() and not any(path.iterdir()):
            path.rmdir()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--stage", action="store_true", help="for our own tests: delete all else in the destination")
    mode.add_argument("--tarball", action="store_true", help="put an archive of the package in the destination")
    parser.add_argument("--program", type=Path, action="append", default=[], help="a CMake project to install too")
    parser.add_argument("--binutils", default="", help="the prefix of ld, as and objcopy for cargo's --target")
    parser.add_argument("destination", type=Path)
    arguments, cargo_arguments = parser.parse_known_args()
    destination: Path = arguments.destination.expanduser()

    # It is part of the destination already, and `cmake --install` would put the scratch directory under it too.
    os.environ.pop("DESTDIR", None)
    library_options = take_library_options()
    outputs = cargo.run("build", "--lib", "--release", *cargo_arguments)
    [staticlib] = [path for path in outputs.artifacts if path.suffix == ".a"]
    package = outputs.out_dir / "package"
    version = (package / "version").read_text()
    series = version.rpartition(".")[0]

    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        library = installed_archive(staticlib, outputs.out_dir, arguments.stage, arguments.binutils, scratch)
        layout = {
            Path(f"lib/libseal-{series}.a"): library,
            Path("share/licenses/sealjet/LICENSE"): cargo.ROOT / "LICENSE",
            **tree(package / "licenses", "share/licenses/sealjet"),
            **licenses.layout(outputs, cargo_arguments),
            **tree(package / "include", f"include/SEAL-{series}"),
            **tree(package / "cmake", f"lib/cmake/SEAL-{series}"),
            **tree(package / "pkgconfig", "lib/pkgconfig"),
        }
        if library_options:
            layout |= further_libraries(outputs.out_dir, staticlib, library_options, scratch)
        if arguments.program:
            # The programs' build trees are reused, so the package that they see stays in one place.
            write(layout, outputs.out_dir / "prefix")
        for source in arguments.program:
            if source.name == "benches" and series.startswith("3."):
                print("warning: sealjet-bench needs SEAL 4, and is left out", file=sys.stderr)
                continue
            try:
                layout |= program(source, outputs.out_dir, outputs.out_dir / f"prefix/lib/cmake/SEAL-{series}", scratch)
            except CommandFailed:
                # The benchmarks use all of SEAL's interface, any part of which a fork may have changed.
                if source.name != "benches" or not is_fork(package):
                    raise
                print("warning: sealjet-bench does not build on this fork of SEAL, and is left out", file=sys.stderr)
        if arguments.stage:
            layout |= inputs_of_checks(outputs)
            remove_others(layout, destination)
        if arguments.tarball:
            name = f"sealjet-{outputs.version}-seal-{version}-linux-{platform.machine()}"
            write(layout, scratch / name)
            print("Packed", shutil.make_archive(str(destination.resolve() / name), "gztar", scratch, name))
        else:
            write(layout, destination)
            print(f"Installed SEAL {version} with sealjet in {destination}")


if __name__ == "__main__":
    with cargo.exclusive():
        try:
            main()
        except (CommandFailed, subprocess.CalledProcessError) as error:
            sys.exit(f"error: {error}")
