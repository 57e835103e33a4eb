"""SEAL-Python's wheel."""

import unittest

import installed


class SealPython(installed.Wheel):
    binding, modules, control = "seal-python", ["seal"], "seal_sealjet"
    # It returns arrays, but does not declare this.
    requirements = ["numpy"]
    registry_releases = ["4.1.2.1", "4.4.0"]

    def test_results_are_seals_own(self) -> None:
        self.assertEqual(self.statistics_of(installed.PROGRAMS / "seal_python_product.py")["declined_calls"], 0)


if __name__ == "__main__":
    unittest.main()
