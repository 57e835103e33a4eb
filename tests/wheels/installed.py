"""A wheel in a new virtual environment, and the tests that every binding's has to pass. Run through make."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any, ClassVar

ROOT = Path(__file__).resolve().parents[2]
DEPS = ROOT / (os.environ.get("SEALJET_DEPS") or ".deps")
PROGRAMS = Path(__file__).resolve().with_name("programs")
BACKEND = os.environ.get("SEALJET_BACKEND") or "cpu"


class Wheel(unittest.TestCase):
    binding: ClassVar[str]
    modules: ClassVar[list[str]]
    """Importing these loads all that uses SEAL."""
    control: ClassVar[str]
    """Our package in it."""
    requirements: ClassVar[list[str]] = []
    registry_releases: ClassVar[list[str]]
    """The registry's releases with which the wheel exchanges files. Each has to load what the wheel saves."""
    older_releases: ClassVar[list[str]] = []
    """Further releases, whose files the wheel only has to load."""
    wheel: ClassVar[Path]
    home: ClassVar[Path]
    packages: ClassVar[Path]

    @classmethod
    def setUpClass(cls) -> None:
        cls.home = Path(tempfile.mkdtemp(prefix=f"sealjet-{cls.binding}-"))
        cls.addClassCleanup(shutil.rmtree, cls.home)
        subprocess.run([sys.executable, "-m", "venv", cls.home / "venv"], check=True)
        [cls.wheel] = ROOT.glob(f"build/{cls.binding}/*+sealjet-*.whl")
        subprocess.run([cls.home / "venv/bin/pip", "install", "--quiet", cls.wheel, *cls.requirements], check=True)
        [cls.packages] = cls.home.glob("venv/lib/*/site-packages")

    def python(self, *arguments: str | Path, status: int = 0, **variables: str) -> str:
        command, environment = (self.home / "venv/bin/python", *arguments), {**os.environ, **variables}
        result = subprocess.run(command, cwd=self.home, env=environment, capture_output=True, text=True)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout

    def statistics_of(self, *arguments: str | Path, **variables: str) -> dict[str, Any]:
        """Runs Python, and asserts that it succeeds on the backend that the environment names, or else on `cpu`."""
        report = self.home / "statistics.json"
        report.unlink(missing_ok=True)
        self.python(*arguments, SEALJET_BACKEND=BACKEND, SEALJET_STATS=str(report), status=0, **variables)
        statistics: dict[str, Any] = json.loads(report.read_text())
        self.assertEqual(statistics["backend"], BACKEND)
        self.assertGreater(statistics["accelerated_calls"], 0)
        return statistics

    def test_modules_share_the_library_in_the_wheel(self) -> None:
        package = self.packages / self.control.replace(".", "/")
        [library] = package.glob("libseal.so.*")
        program = f"import {', '.join(self.modules)}, {self.control}; print(open('/proc/self/maps').read())"
        mapped = {Path(name) for name in self.python("-c", program).split() if name.startswith("/")}
        self.assertEqual({path for path in mapped if path.name.startswith("libseal")}, {library.resolve()})
        # Nothing may come from the build, which a user's machine lacks.
        self.assertEqual([path for path in mapped if ROOT / "build" in path.parents or DEPS in path.parents], [])
        modules = [path for path in mapped if ".cpython-" in path.name and "seal" in path.read_bytes().decode("latin1")]
        self.assertGreaterEqual(len(modules), len(self.modules))
        for module in modules:
            self.assertNotIn(b"current_caller", subprocess.check_output(["nm", "--dynamic", "--defined-only", module]))
        self.assertTrue((package / "licenses/sealjet/LICENSE.SEAL").exists())

    def test_is_manylinux(self) -> None:
        self.assertRegex(self.wheel.name, r"-manylinux_2_\d+_")
        verdict = self.python("-m", "auditwheel", "show", self.wheel, PYTHONPATH=str(DEPS / "auditwheel"))
        self.assertRegex(" ".join(verdict.split()), r'consistent with the following platform tag: "manylinux_')

    def test_files_are_exchanged_with_the_registrys_wheels(self) -> None:
        program = PROGRAMS / f"{self.binding.replace('-', '_')}_files.py"
        self.statistics_of(program, "save", "ours")
        self.statistics_of(program, "load", "ours")
        for release in self.registry_releases + self.older_releases:
            with self.subTest(release):
                theirs = {"PYTHONPATH": str(self.home / release)}
                options = ["--quiet", "--no-deps", "--target", theirs["PYTHONPATH"], f"{self.binding}=={release}"]
                self.python("-m", "pip", "install", *options)
                self.assertIn(theirs["PYTHONPATH"], self.python(program, "save", "theirs", status=0, **theirs))
                self.statistics_of(program, "load", "theirs")
                if release in self.registry_releases:
                    self.python(program, "load", "ours", status=0, **theirs)

    def test_settings(self) -> None:
        self.python(PROGRAMS / "settings.py", self.control, SEALJET_BACKEND="cpu")

    def test_doctor(self) -> None:
        self.assertRegex(self.python("-m", self.control, "doctor"), r"self-test, cpu +passed")
        program = f"import {self.control} as sealjet; print(sealjet.doctor())"
        self.assertRegex(self.python("-c", program), r"(?s)self-test, cpu +passed.*True\n$")
        self.assertRegex(self.python("-c", program, SEALJET_THREADS="many"), r"(?s)SEALJET_THREADS.*False\n$")
        self.python("-m", self.control, "nurse", status=2)
