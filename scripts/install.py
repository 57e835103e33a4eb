"""Builds the staticlib and installs it in the layout of SEAL's own package."""

import argparse
import filecmp
import shutil
from pathlib import Path

import cargo


def install_file(source: Path, destination: Path) -> None:
    """Copies unless the contents are equal, so that a user's build sees only real changes."""
    if not (destination.exists() and filecmp.cmp(source, destination, shallow=False)):
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, destination)


def install_tree(source: Path, destination: Path) -> None:
    for path in source.rglob("*"):
        if path.is_file():
            install_file(path, destination / path.relative_to(source))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("cargo_arguments", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    prefix: Path = arguments.prefix.expanduser()

    outputs = cargo.run("build", "--lib", "--release", *arguments.cargo_arguments)
    [staticlib] = [path for path in outputs.artifacts if path.suffix == ".a"]
    package = outputs.out_dir / "package"
    version = (package / "version").read_text()
    series = version.rpartition(".")[0]

    install_file(staticlib, prefix / f"lib/libseal-{series}.a")
    install_tree(package / "include", prefix / f"include/SEAL-{series}")
    install_tree(package / "cmake", prefix / f"lib/cmake/SEAL-{series}")
    install_tree(package / "pkgconfig", prefix / "lib/pkgconfig")
    print(f"Installed SEAL {version} with sealjet in {prefix}")


if __name__ == "__main__":
    main()
