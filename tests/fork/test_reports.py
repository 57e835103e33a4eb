"""The build, the doctor and the statistics all say what the fork has changed, and what that costs. Run through ctest."""

import json
import os
import re
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

COSTS: dict[str, list[str]] = {
    "BatchEncoder::populate_matrix_reps_index_map": [],
    "CKKSEncoder::CKKSEncoder": [],
    "CKKSEncoder::decode": [],
    "CKKSEncoder::decode_internal": ["decode"],
    "Evaluator::Evaluator": [],
    "Evaluator::negate_inplace": ["negate"],
    "GaloisTool::generator_": [],
    "KeyGenerator::create_galois_keys": ["galois_keys"],
    "KeyGenerator::generate_sk": [],
    "RNSTool::divide_and_round_q_last_ntt_inplace": ["encrypt (ckks)", "mod_switch (ckks)"],
    "multiply_add_plain_with_scaling_variant": ["add_plain (bfv)", "encrypt (bfv)"],
    "multiply_sub_plain_with_scaling_variant": ["sub_plain (bfv)"],
    "sample_poly_ternary": ["encrypt"],
    "seal_he_std_parms_128_tc": [],
}


def costs_in(text: str) -> dict[str, list[str]]:
    rows = re.findall(r"this tree changes +(\S+), which (?:costs no operation|leaves to its own code: (.*))", text)
    return {name: re.findall(r"\w+(?: \(.*?\))?", operations) for name, operations in rows}


def doctor(statistics: str) -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, "SEALJET_STATS": statistics}
    return subprocess.run([os.environ["COMMAND_PATH"], "doctor"], env=environment, text=True, capture_output=True)


class Reports(unittest.TestCase):
    maxDiff = None

    def test_the_build(self) -> None:
        log = Path(os.environ["BUILD_LOG"]).read_text()
        self.assertEqual(costs_in(log), COSTS)
        self.assertIn("it is built without HEXL", log)

    def test_the_doctor_and_the_table(self) -> None:
        result = doctor("1")
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        self.assertRegex(result.stdout, r"self-test, cpu +passed: .* and \d+ in the tree's changed code")
        self.assertEqual(costs_in(result.stdout), COSTS)
        self.assertEqual(costs_in(result.stderr), COSTS)
        self.assertRegex(result.stderr.splitlines()[-1], "^advice: .* code that this SEAL tree has changed")

    def test_pkg_config_has_the_forks_options(self) -> None:
        lines = Path(os.environ["SEAL_CONFIG"], "../../pkgconfig/seal.pc").read_text().splitlines()
        fields = {line.split(":")[0]: shlex.split(line) for line in lines if line.startswith(("Cflags:", "Libs:"))}
        self.assertEqual(fields["Cflags"][3:], ['-DFORK_NAME="sparse keys"', "-DFORK_WEIGHT=64"])
        self.assertEqual(fields["Libs"][-1], "-lgomp")

    def test_the_json(self) -> None:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "statistics.json")
            doctor(str(path))
            self.assertEqual(json.loads(path.read_text())["changed_code"], COSTS)


if __name__ == "__main__":
    unittest.main()
