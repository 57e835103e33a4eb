"""The sealjet command, and the NVTX ranges that its self-test leaves. Run through ctest."""

import os
import subprocess
import unittest


def run(*arguments: str, **settings: str) -> subprocess.CompletedProcess[str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SEALJET_")}
    command = [os.environ["COMMAND_PATH"], *arguments]
    return subprocess.run(command, env={**environment, **settings}, text=True, capture_output=True)


class Command(unittest.TestCase):
    def rows(self, status: int, **settings: str) -> dict[str, str]:
        result = run("doctor", **settings)
        self.assertEqual((result.returncode, result.stderr), (status, ""), result.stdout)
        return {line[:20].strip(): line[20:] for line in result.stdout.splitlines()}

    def test_a_machine_without_a_gpu_is_healthy(self) -> None:
        rows = self.rows(0, CUDA_VISIBLE_DEVICES="")
        self.assertRegex(rows["SEAL"], r"^4\.\d+\.\d+")
        self.assertRegex(rows["driver"], r"^(CUDA \d|none usable: .)")
        self.assertEqual(rows["GPUs"], "none")
        self.assertIn(rows["SIMD"], ("scalar", "avx2", "avx512", "avx512ifma"))
        self.assertRegex(rows["auto"], "^cpu, because .")
        self.assertRegex(rows["self-test, cpu"], "^passed: 27 results")
        self.assertRegex(rows["self-test, cuda"], "^skipped")

    def test_the_gpu_is_tested_if_auto_would_choose_it(self) -> None:
        rows = self.rows(0)
        self.assertEqual(rows["auto"].startswith("cuda"), rows["self-test, cuda"].startswith("passed"))

    def test_settings_are_shown_and_followed(self) -> None:
        rows = self.rows(0, SEALJET_BACKEND="emulated", SEALJET_SIMD="scalar")
        self.assertEqual(rows["backend"], "emulated, by SEALJET_BACKEND")
        self.assertRegex(rows["SIMD"], "^scalar, by SEALJET_SIMD")
        self.assertRegex(rows["self-test, emulated"], "^passed")

    def test_a_backend_that_takes_no_call_fails_the_self_test(self) -> None:
        rows = self.rows(1, SEALJET_BACKEND="emulated", SEALJET_DEVICE_MEMORY="1K")
        self.assertRegex(rows["self-test, emulated"], "^FAILED")

    def test_settings_that_cannot_be_met_are_faults(self) -> None:
        self.assertIn('SEALJET_THREADS cannot be "many"', self.rows(1, SEALJET_THREADS="many")["settings"])
        self.assertIn("not available", self.rows(1, SEALJET_BACKEND="cuda", CUDA_VISIBLE_DEVICES="")["settings"])

    def test_usage(self) -> None:
        self.assertRegex(run("--version").stdout, r"^sealjet \d+\.\d+\.\d+ with SEAL 4\.")
        for arguments in (["--help"], ["doctor", "-h"]):
            self.assertEqual((run(*arguments).returncode, run(*arguments).stdout[:6]), (0, "usage:"))
        for arguments in ([], ["nurse"], ["doctor", "now"]):
            result = run(*arguments)
            self.assertEqual((result.returncode, result.stdout), (2, ""))
            self.assertIn("usage:", result.stderr)

    def test_operations_are_nvtx_ranges_only_when_asked(self) -> None:
        printer = os.environ["RANGE_PRINTER"]
        self.assertEqual(run("doctor", NVTX_INJECTION64_PATH=printer, CUDA_VISIBLE_DEVICES="").stderr, "")
        lines = run("doctor", NVTX_INJECTION64_PATH=printer, CUDA_VISIBLE_DEVICES="", SEALJET_NVTX="1").stderr.split("\n")
        self.assertLessEqual({"push sealjet::multiply", "push sealjet::relinearize"}, set(lines[0::2]))
        self.assertEqual(set(lines[1::2]), {"pop"})


if __name__ == "__main__":
    unittest.main()
