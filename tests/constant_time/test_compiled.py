"""Runs the analysis on what nvcc makes of the kernels, and of the leaks and races that it has to catch."""

import os
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from nvcc import KERNELS, compile_to_ptx, ptx_of_kernels
from ptx import parse
from semantics import Kind
from taint import Analysis, Leak
from waits import early_accesses

SAMPLES: dict[str, set[Leak]] = {
    "harmless": set(),
    "branch": {Leak.BRANCH},
    "loop": {Leak.BRANCH},
    "predicated_store": {Leak.PREDICATE},
    "load_address": {Leak.ADDRESS},
    "prefetch_address": {Leak.ADDRESS},
    "store_address": {Leak.ADDRESS},
    "quotient": {Leak.DIVISION},
    "residue": {Leak.DIVISION},
    "root": {Leak.DIVISION},
    "through_assembly": {Leak.ADDRESS},
    "through_tensor_core": {Leak.ADDRESS},
    "through_shared": {Leak.ADDRESS},
    "through_local": {Leak.ADDRESS},
    "through_atomic": {Leak.ADDRESS},
    "through_target": {Leak.ADDRESS},
    "operand_as_table": {Leak.ADDRESS},
    "key_as_table": {Leak.ADDRESS},
    "operand_read_plainly": {Leak.ADDRESS},
    "public_alone": set(),
    "secret_beside_public": {Leak.ADDRESS},
    "operand_as_public": {Leak.ADDRESS},
    "call": {Leak.UNKNOWN},
}

# The opcodes of the accesses that come too early.
RACES: dict[str, set[str]] = {
    "stages_a_table_first": set(),
    "waits_on_both_paths": set(),
    "never_waits": {"ld", "st"},
    "loads_first": {"ld"},
    "loads_plainly_first": {"ld"},
    "loads_as_a_table_first": {"ld"},
    "loads_public_first": {"ld"},
    "stores_first": {"st"},
    "updates_first": {"atom"},
    "waits_on_one_path": {"ld", "st"},
    "waits_in_a_loop_that_may_not_run": {"ld", "st"},
}

# The only kernels that may use `load_public`. The host gives them nothing but what it made of public seeds.
ON_PUBLIC_DATA = {"replace_rejected"}

# `fill` writes words of its parameter, and reads no operand.
WITHOUT_SECRETS = {"fill"} | ON_PUBLIC_DATA


class Compiled(unittest.TestCase):
    maxDiff = None

    def test_each_deliberate_leak_is_found(self) -> None:
        kernels = parse(compile_to_ptx(Path(__file__).with_name("leaks.cu")).read_text())
        found = {kernel.name: {finding.leak for finding in Analysis(kernel).findings()} for kernel in kernels}
        self.assertEqual(found, SAMPLES)

    def test_each_deliberate_race_is_found(self) -> None:
        kernels = parse(compile_to_ptx(Path(__file__).with_name("races.cu")).read_text())
        found = {kernel.name: {access.opcode for access in early_accesses(Analysis(kernel))} for kernel in kernels}
        self.assertEqual(found, RACES)

    def test_no_kernel_leaks_or_races(self) -> None:
        sources = sorted(KERNELS.glob("*/*.cu"))
        self.assertTrue(sources, "there are no kernels to check")
        with ThreadPoolExecutor(int(os.environ.get("JOBS") or 1)) as pool:
            for path in pool.map(ptx_of_kernels, sources):
                for kernel in parse(path.read_text()):
                    with self.subTest(kernel.name):
                        self.check(path, Analysis(kernel))

    def check(self, path: Path, analysis: Analysis) -> None:
        if findings := analysis.findings():
            lines = [f"{path}:{finding.line}: {finding.leak.value}: {finding.text}" for finding in findings[:10]]
            self.fail("\n".join([f"{len(findings)} findings, starting with:", *lines]))
        if early := early_accesses(analysis):
            lines = [f"{path}:{access.line}: {access.text}" for access in early[:10]]
            self.fail("\n".join([f"{len(early)} accesses may come before await_operands, starting with:", *lines]))
        self.assertEqual(bool(analysis.public_loads), analysis.kernel.name in ON_PUBLIC_DATA, "its use of load_public")
        # A kernel whose operands passed for public would have no findings either.
        writes = [effect for effect in analysis.operand_accesses if effect.kind is not Kind.LOAD]
        writes_secret = any(analysis.any_secret(effect.inputs) for effect in writes)
        self.assertEqual(writes_secret, analysis.kernel.name not in WITHOUT_SECRETS, "whether it writes a secret")
