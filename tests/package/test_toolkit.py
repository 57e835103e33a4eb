"""The choice of nvcc and of its host compiler, among stand-ins for those and for the driver."""

from __future__ import annotations

import io
import os
import subprocess
import sys
import tempfile
import unittest
from contextlib import redirect_stdout
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "scripts"))
import deps
import toolkit

NVCC = """#!/bin/sh
case "$*" in
*--version) echo "Cuda compilation tools, release {release}, V{release}.1"; echo "options: $*" ;;
*--compiler-bindir*) exit {with_our_host} ;;
*) echo "error: unsupported GNU version"; exit {with_the_machines_host} ;;
esac
"""


class Choice(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.home = Path(directory.name)
        self.fetched: list[str] = []
        self.write("cuda/nvidia/cu13/bin/nvcc", "13.0")
        self.write("cuda-12/bin/nvcc", "12.9")
        self.write("nvcc-host/bin/any-conda-linux-gnu-g++", "")

    def write(self, name: str, release: str, hosts: tuple[bool, bool] = (True, True)) -> None:
        """`hosts` is whether it works with the machine's host compiler, and with ours."""
        path, (machines, ours) = self.home / name, (int(not works) for works in hosts)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(NVCC.format(release=release, with_the_machines_host=machines, with_our_host=ours))
        path.chmod(0o755)

    def provide(self, name: str) -> Path:
        self.fetched.append(name)
        return self.home / name

    def choose(self, driver: int | None = None, request: str = "auto") -> str:
        """What the choice prints, and then what the chosen nvcc says of itself."""
        self.fetched, variables = [], {"PATH": str(self.home / "path"), "SEALJET_CUDA_VERSION": request}
        with mock.patch.dict(os.environ, variables), mock.patch.multiple(deps, DEPS=self.home, provide=self.provide):
            with mock.patch.object(toolkit, "drivers_version", lambda: driver), redirect_stdout(io.StringIO()) as said:
                toolkit.main()
        return said.getvalue() + subprocess.check_output([self.home / f"nvcc-{request}/bin/nvcc", "--version"], text=True)

    def test_ours_suits_the_driver(self) -> None:
        for driver, release, recipe in ((12, "12.9", "cuda-12"), (13, "13.0", "cuda"), (14, "13.0", "cuda")):
            self.assertIn(f"release {release}", self.choose(driver))
            self.assertEqual(self.fetched, [recipe])

    def test_without_a_driver_ours_suits_the_oldest(self) -> None:
        self.assertRegex(self.choose(), r"(?s)any driver from 525 on.*release 12\.9")
        self.assertEqual(self.fetched, ["cuda-12"])
        self.assertIn("release 13.0", self.choose(None, "13"))

    def test_a_good_one_on_path_needs_no_download(self) -> None:
        self.write("path/nvcc", "11.7")
        self.assertIn("release 11.7", self.choose(13))
        self.assertEqual(self.fetched, [])

    def test_one_on_path_that_is_too_old(self) -> None:
        self.write("path/nvcc", "11.5")
        self.assertRegex(self.choose(), r"(?s)it is 11\.5, and the kernels need 11\.7.*release 12\.9")

    def test_one_on_path_that_is_newer_than_the_driver(self) -> None:
        self.write("path/nvcc", "13.1")
        self.assertRegex(self.choose(12), r"(?s)the driver runs CUDA 12 at most.*release 12\.9")

    def test_a_request_overrides_both(self) -> None:
        self.write("path/nvcc", "13.1")
        self.assertIn("release 12.9", self.choose(13, "12"))
        self.assertIn("release 13.1", self.choose(12, "13"))
        self.assertRaisesRegex(SystemExit, "must be auto, 12 or 13", self.choose, None, "11")

    def test_a_host_compiler_that_is_refused_is_replaced(self) -> None:
        self.write("cuda/nvidia/cu13/bin/nvcc", "13.0", (False, True))
        self.assertRegex(self.choose(13), r"(?s)unsupported GNU version.*options: --compiler-bindir=\S+g\+\+ ")
        self.assertEqual(self.fetched, ["cuda", "nvcc-host"])

    def test_nothing_works(self) -> None:
        self.write("path/nvcc", "12.4", (False, False))
        self.write("cuda/nvidia/cu13/bin/nvcc", "13.0", (False, False))
        self.assertRaisesRegex(SystemExit, "no nvcc works here. CUDA=off", self.choose, 13)

    def test_the_choice_stands_until_the_machine_changes(self) -> None:
        self.choose(13)
        self.choose(13)
        self.assertEqual(self.fetched, [])
        self.write("path/nvcc", "12.4")
        self.assertIn("release 12.4", self.choose(13))


if __name__ == "__main__":
    unittest.main()
