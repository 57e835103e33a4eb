"""CKKS encoding and decoding under the program's compiler flags. Run through ctest."""

import json
import os
import subprocess
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

# main.cpp encodes and decodes in turn, three times each. One encoding is out of the backends' range.
ROUNDS, CALLS_IN_RANGE = 3, 5


@dataclass
class Run:
    digests: str
    accelerated: int
    unusual: int
    advice: str
    assisted_ffts: int


def run(variant: str, backend: str, **settings: str) -> Run:
    with tempfile.TemporaryDirectory() as directory:
        report = Path(directory, "statistics.json")
        environment = {**os.environ, "SEALJET_BACKEND": backend, "SEALJET_STATS": str(report), **settings}
        digests = subprocess.check_output(Path(os.environ["PROGRAMS"], f"floats_{variant}"), env=environment, text=True)
        counts = json.loads(report.read_text())
    unusual = sum(calls["declined"].get("unusual_floating_point", 0) for calls in counts["operations"].values())
    assisted_ffts = counts["shortcuts"].get("assisted_fft", 0)
    return Run(digests, counts["accelerated_calls"], unusual, " ".join(counts["advice"]), assisted_ffts)


needs_fma = unittest.skipUnless(
    {"avx2", "fma"} <= set(Path("/proc/cpuinfo").read_text().split()), "this processor lacks AVX2 or FMA"
)


class Flags(unittest.TestCase):
    def check(self, variant: str, is_usual: bool) -> None:
        usual, own = run("default", "off").digests, run(variant, "off").digests
        self.assertEqual(own == usual, is_usual, "the flags do not have the effect that this test is about")
        # Some flags change only the decoder, and the encoder then stays accelerated.
        encodes_as_usual = own.split()[::2] == usual.split()[::2]
        expected = (CALLS_IN_RANGE, 0) if is_usual else (ROUNDS - 1, ROUNDS) if encodes_as_usual else (0, 2 * ROUNDS)
        # Without SEALJET_VERIFY, a declined call may still have its FFT done for it.
        self.assertEqual(run(variant, "cpu").digests, own)
        for backend in ("cpu", "emulated"):
            compiled = run(variant, backend, SEALJET_VERIFY="1")
            self.assertEqual(compiled.digests, own)
            self.assertEqual((compiled.accelerated, compiled.unusual), expected)
            self.assertEqual("SEALJET_ENCODING=portable" in compiled.advice, not is_usual)
            portable = run(variant, backend, SEALJET_ENCODING="portable", SEALJET_VERIFY="1")
            self.assertEqual((portable.digests, portable.accelerated), (usual, CALLS_IN_RANGE))

    def test_default(self) -> None:
        self.check("default", True)
        self.assertEqual(run("default", "cpu").assisted_ffts, 2 * ROUNDS - CALLS_IN_RANGE)

    @needs_fma
    def test_march_native(self) -> None:
        self.check("native", False)

    @needs_fma
    def test_target_pragma(self) -> None:
        self.check("pragma", False)
        self.assertEqual(run("pragma", "cpu").assisted_ffts, 0)

    def test_x87(self) -> None:
        self.check("x87", False)

    def test_ofast_with_infinities(self) -> None:
        self.check("fast", False)

    @needs_fma
    def test_fma_that_the_compiler_may_not_use(self) -> None:
        self.check("unfused", True)


if __name__ == "__main__":
    unittest.main()
