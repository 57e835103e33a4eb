"""TenSEAL's wheel. Its source distribution lacks its unit tests: TENSEAL_CHECKOUT names a clone that has them."""

import os
import shutil
import unittest

import installed
from installed import ROOT

CHECKOUT = os.environ.get("TENSEAL_CHECKOUT")


class TenSeal(installed.Wheel):
    binding, modules, control = "tenseal", ["tenseal", "tenseal.sealapi"], "tenseal.sealjet"
    requirements = ["pytest", "scikit-image"] if CHECKOUT else []
    # 0.3.16 saves as SEAL 4.1, as our wheel of release 3a0e281 does.
    registry_releases, older_releases = ["0.3.18"], ["0.3.16"]

    def test_modules_share_objects(self) -> None:
        self.assertEqual(self.statistics_of(installed.PROGRAMS / "tenseal_modules.py")["declined_calls"], 0)

    def test_example(self) -> None:
        statistics = self.statistics_of(ROOT / "examples/tenseal_cnn.py")
        self.assertLessEqual({"galois_keys", "apply_galois", "multiply_plain"}, statistics["operations"].keys())
        self.assertEqual(statistics["declined_calls"], 0)

    def test_benchmark(self) -> None:
        arguments = ("--threads", "2", "--repeats", "1")
        table = self.python(ROOT / "benches/tenseal_cnn_bench.py", *arguments, PYTHONPATH=str(ROOT / "examples"))
        self.assertRegex(table, r"\n\| 2( \| [\d,.]+){3} \|\n")

    @unittest.skipUnless(CHECKOUT, "TENSEAL_CHECKOUT is not set")
    def test_unit_tests(self) -> None:
        # A copy without the sources beside it, so that `import tenseal` finds the wheel's.
        shutil.copytree(ROOT / str(CHECKOUT) / "tests/python", self.home / "tests/python")
        # The benchmarks need PyTorch.
        self.statistics_of("-m", "pytest", "--quiet", "--ignore=tests/python/benchmarks", "tests/python")


if __name__ == "__main__":
    unittest.main()
