"""Exchanges saved objects between the staged package and a SEAL that was built with no hooks. Run through make."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import ClassVar

ROOT = Path(__file__).resolve().parents[2]
DEPS = ROOT / (os.environ.get("SEALJET_DEPS") or ".deps")
MODES = ("none", "zlib", "zstd")


def build(directory: Path, *options: str) -> Path:
    source = Path(__file__).parent
    subprocess.run(["cmake", "-S", source, "-B", directory, "--log-level=WARNING", *options], check=True)
    subprocess.run(["cmake", "--build", directory], check=True)
    return directory / "exchange"


def build_stock(directory: Path, source: Path, prefix: Path, options: list[str]) -> Path:
    """With the staged package's zlib and zstd, since other releases of those may compress to other bytes."""
    return build(
        directory,
        f"-DSEAL_SOURCE={source}",
        f"-DTHIRD_PARTY_HEADERS={prefix}/checks/include;{DEPS}/gsl/include",
        f"-DTHIRD_PARTY_LIBRARIES={prefix}/checks/libz.a;{prefix}/checks/libzstd.a",
        *options,
    )


def contents(directory: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in directory.iterdir()}


class Files(unittest.TestCase):
    stock: ClassVar[Path]
    ours: ClassVar[Path]
    home: ClassVar[Path]
    written: ClassVar[Path]

    @classmethod
    def setUpClass(cls) -> None:
        home = tempfile.TemporaryDirectory(prefix="sealjet-files-")
        cls.addClassCleanup(home.cleanup)
        cls.home = Path(home.name)
        cls.written = cls.run_stock("write")

    @classmethod
    def run_stock(cls, *arguments: str | Path) -> Path:
        output = Path(tempfile.mkdtemp(dir=cls.home))
        subprocess.run([cls.stock, *arguments, output], check=True)
        return output

    def run_ours(self, backend: str, *arguments: str | Path) -> Path:
        output = Path(tempfile.mkdtemp(dir=self.home))
        report = output.with_suffix(".json")
        environment = {**os.environ, "SEALJET_BACKEND": backend, "SEALJET_STATS": str(report)}
        result = subprocess.run([self.ours, *arguments, output], env=environment, capture_output=True, text=True)
        if backend == "cuda" and "the cuda backend is not available" in result.stderr:
            self.skipTest(result.stderr.strip())
        self.assertEqual(result.returncode, 0, result.stderr)
        statistics = json.loads(report.read_text())
        self.assertEqual((statistics["backend"], statistics["declined_calls"]), (backend, 0))
        self.assertGreater(statistics["accelerated_calls"], 0)
        return output

    def assert_same_bytes(self, stock: Path, ours: Path) -> None:
        expected, actual = contents(stock), contents(ours)
        self.assertTrue(expected)
        self.assertEqual(expected.keys(), actual.keys())
        self.assertEqual([name for name in sorted(expected) if expected[name] != actual[name]], [])

    def check_exchange(self, backend: str) -> None:
        ours = self.run_ours(backend, "write")
        self.assert_same_bytes(self.written, ours)
        self.assert_same_bytes(self.run_stock("read", ours), self.run_ours(backend, "read", self.written))

    def test_cpu(self) -> None:
        self.check_exchange("cpu")

    def test_emulated(self) -> None:
        self.check_exchange("emulated")

    def test_cuda(self) -> None:
        self.check_exchange("cuda")

    def test_only_one_program_has_hooks(self) -> None:
        symbols = [subprocess.check_output(["nm", program]) for program in (self.stock, self.ours)]
        self.assertEqual([b"sealjet" in names for names in symbols], [False, True])

    def test_files_have_their_modes_and_seeds(self) -> None:
        files = contents(self.written)
        # The sixth byte of SEAL's header is the mode.
        self.assertEqual({(data[5], name.split(".")[1]) for name, data in files.items()}, set(enumerate(MODES)))
        # Under the fixed PRNG seed the random halves of a key repeat, so compression would hide the difference.
        seeded = [name for name in files if ".none." in name and name.endswith(".seeded")]
        self.assertEqual(len(seeded), 3 * 4, "three schemes, and three keys and a ciphertext")
        for name in seeded:
            self.assertLess(len(files[name]), 0.6 * len(files[name.removesuffix(".seeded")]), name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to stock SEAL's CMake.")
    parser.add_argument("seal_source", type=Path)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("build", type=Path)
    arguments, options = parser.parse_known_args()
    prefix = arguments.prefix.resolve()
    Files.stock = build_stock(arguments.build / "stock", arguments.seal_source, prefix, options)
    Files.ours = build(arguments.build / "exchange", f"-DCMAKE_PREFIX_PATH={prefix}")
    unittest.main(argv=sys.argv[:1], verbosity=2)


if __name__ == "__main__":
    main()
