"""Installs Pyfhel's wheel in a new virtual environment, and runs Pyfhel's own programs on it. Run through make.

Pyfhel's source distribution has its demos but not its unit tests. PYFHEL_CHECKOUT names a clone that has those.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import ClassVar

ROOT = Path(__file__).resolve().parents[2]
DEPS = ROOT / (os.environ.get("SEALJET_DEPS") or ".deps")
CHECKOUT = os.environ.get("PYFHEL_CHECKOUT")
# The other half of a demo, which waits for clients.
SERVER = "Demo_5bis_CS_Server.py"


class Wheel(unittest.TestCase):
    home: ClassVar[Path]
    python: ClassVar[Path]

    @classmethod
    def setUpClass(cls) -> None:
        cls.home = Path(tempfile.mkdtemp(prefix="sealjet-pyfhel-"))
        cls.addClassCleanup(shutil.rmtree, cls.home)
        cls.python = cls.home / "venv/bin/python"
        subprocess.run([sys.executable, "-m", "venv", cls.home / "venv"], check=True)
        wheel = max(ROOT.glob("build/pyfhel/*.whl"), key=lambda path: path.stat().st_mtime)
        subprocess.run([cls.python, "-m", "pip", "install", "--quiet", wheel, "pytest"], check=True)

    def accelerated_calls(self, *arguments: str | Path) -> int:
        """Runs Python, and asserts that it succeeds on the backend that the environment names, or else on `cpu`."""
        backend = os.environ.get("SEALJET_BACKEND") or "cpu"
        report = self.home / "statistics.json"
        report.unlink(missing_ok=True)
        environment = {**os.environ, "SEALJET_BACKEND": backend, "SEALJET_STATS": str(report)}
        command = (self.python, *arguments)
        result = subprocess.run(command, cwd=self.home, env=environment, capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        statistics = json.loads(report.read_text())
        self.assertEqual(statistics["backend"], backend)
        print(f"{Path(arguments[-1]).name}: {statistics['accelerated_calls']} calls on {backend}", flush=True)
        return int(statistics["accelerated_calls"])

    def test_demos(self) -> None:
        demos = sorted(path for path in (DEPS / "pyfhel/examples").glob("Demo_*.py") if path.name != SERVER)
        self.assertEqual(len(demos), 10)
        for demo in demos:
            with self.subTest(demo.name):
                self.assertGreater(self.accelerated_calls(demo), 0)

    @unittest.skipUnless(CHECKOUT, "PYFHEL_CHECKOUT is not set")
    def test_unit_tests(self) -> None:
        # A copy without the sources beside it, so that `import Pyfhel` finds the wheel's.
        for folder in ("Pyfhel/test", "examples"):
            shutil.copytree(ROOT / str(CHECKOUT) / folder, self.home / "checkout" / folder)
        # One of them wants this file in the working directory.
        shutil.copy(ROOT / str(CHECKOUT) / "pyproject.toml", self.home)
        self.assertGreater(self.accelerated_calls("-m", "pytest", "--quiet", "checkout/Pyfhel/test"), 0)

    def test_modules_share_the_library_in_the_wheel(self) -> None:
        [package] = self.home.glob("venv/lib/*/site-packages/Pyfhel")
        [library] = package.glob("libseal.so.*")
        modules = list(package.glob("*.so"))
        self.assertEqual(len(modules), 5)
        for module in modules:
            self.assertNotIn(b"current_caller", subprocess.check_output(["nm", "--defined-only", module]))
        program = "import Pyfhel; print(open('/proc/self/maps').read())"
        mapped = subprocess.check_output([self.python, "-c", program], cwd=self.home, text=True).split()
        self.assertEqual({Path(name) for name in mapped if "libseal" in name}, {library.resolve()})
        self.assertTrue((package / "licenses/sealjet/LICENSE.SEAL").exists())


if __name__ == "__main__":
    unittest.main()
