"""Pyfhel's wheel, under Pyfhel's own programs.

Its source distribution has its demos but not its unit tests. PYFHEL_CHECKOUT names a clone that has those.
"""

import os
import shutil
import unittest

import installed
from installed import DEPS, ROOT

CHECKOUT = os.environ.get("PYFHEL_CHECKOUT")
# The other half of a demo, which waits for clients.
SERVER = "Demo_5bis_CS_Server.py"


class Pyfhel(installed.Wheel):
    binding, control = "pyfhel", "Pyfhel.sealjet"
    modules = [f"Pyfhel.{name}" for name in ("Pyfhel", "PyCtxt", "PyPtxt", "PyPoly")]
    requirements = ["pytest"]
    # The registry has only Pyfhel's source, whose build clones from GitHub. Its SEAL is our default tree with the same
    # compressors, so test-stock-files covers its files.
    registry_releases = []

    def test_demos(self) -> None:
        demos = sorted(path for path in (DEPS / "pyfhel/examples").glob("Demo_*.py") if path.name != SERVER)
        self.assertEqual(len(demos), 10)
        for demo in demos:
            with self.subTest(demo.name):
                self.statistics_of(demo)

    @unittest.skipUnless(CHECKOUT, "PYFHEL_CHECKOUT is not set")
    def test_unit_tests(self) -> None:
        # A copy without the sources beside it, so that `import Pyfhel` finds the wheel's.
        for folder in ("Pyfhel/test", "examples"):
            shutil.copytree(ROOT / str(CHECKOUT) / folder, self.home / "checkout" / folder)
        # One of them wants this file in the working directory.
        shutil.copy(ROOT / str(CHECKOUT) / "pyproject.toml", self.home)
        self.statistics_of("-m", "pytest", "--quiet", "checkout/Pyfhel/test")


if __name__ == "__main__":
    unittest.main()
