"""Runs the analysis on forms of PTX that nvcc cannot be relied on to produce."""

import unittest

from ptx import parse
from taint import Analysis, Leak
from waits import early_accesses

KERNEL = """
.shared .align 8 .b8 tile[64];
.visible .entry sample(.param .align 8 .b8 params[64])
{
    .reg .pred p, q;
    .reg .b64 operand, table, secret, x, y;
    ld.param.v2.u64 {operand, table}, [params];
    ld.global.cg.u64 secret, [operand];
    setp.eq.u64 p, secret, 0;
    setp.eq.u64 q, table, 0;
    BODY
    ret;
}
"""


def leaks(body: str) -> list[Leak]:
    [kernel] = parse(KERNEL.replace("BODY", body))
    return [finding.leak for finding in Analysis(kernel).findings()]


class Rules(unittest.TestCase):
    def assert_x_is_secret(self, body: str) -> None:
        self.assertEqual(leaks(body + " rem.u64 x, x, 3;"), [Leak.DIVISION], body)

    def assert_x_is_public(self, body: str) -> None:
        self.assertEqual(leaks(body + " rem.u64 x, x, 3;"), [], body)

    def test_a_block_has_its_own_registers(self) -> None:
        self.assert_x_is_public("{ .reg .b64 t; mov.b64 t, secret; } { .reg .b64 t; mov.b64 t, 1; mov.b64 x, t; }")
        self.assert_x_is_public("mov.b64 x, 1; { .reg .b64 x; mov.b64 x, secret; }")
        self.assert_x_is_secret("{ .reg .b64 secret; mov.b64 secret, 1; } { mov.b64 x, secret; }")

    def test_carries(self) -> None:
        self.assert_x_is_secret("{ add.cc.u64 y, secret, 1; } { addc.u64 x, 0, 0; }")
        self.assert_x_is_public("add.cc.u64 y, secret, 1; add.cc.u64 y, 1, 1; addc.u64 x, 0, 0;")
        self.assert_x_is_secret("add.cc.u64 y, secret, 1; @q add.cc.u64 y, 1, 1; addc.u64 x, 0, 0;")
        self.assert_x_is_secret("add.cc.u64 y, 1, 1; joined: addc.u64 x, 0, 0;")

    def test_vectors_and_pairs(self) -> None:
        self.assert_x_is_secret("ld.global.cs.v2.u64 {y, x}, [operand+16];")
        self.assert_x_is_secret("{ .reg .b32 h<2>; mov.b64 {_, h1}, secret; mov.b32 h0, 0; mov.b64 x, {h0, h1}; }")
        self.assert_x_is_secret("setp.eq.u64 p|q, secret, 0; selp.b64 x, 1, 2, q;")

    def test_a_guard_taints_what_it_guards(self) -> None:
        self.assert_x_is_secret("mov.b64 x, 0; @!p mov.b64 x, 1;")

    def test_a_secret_travels_round_a_loop(self) -> None:
        self.assert_x_is_secret("again: mov.b64 x, y; mov.b64 y, secret; @q bra again;")

    def test_tables_and_parameters_are_public(self) -> None:
        self.assert_x_is_public("ld.u64 y, [table+8]; ld.global.nc.u64 x, [y];")
        self.assert_x_is_public("mov.b64 y, params; cvta.param.u64 y, y; ld.u64 x, [y+16];")

    def test_other_memory_is_secret(self) -> None:
        self.assert_x_is_secret("ld.global.u64 x, [4096];")
        self.assert_x_is_secret("ld.volatile.global.u64 x, [table];")
        self.assert_x_is_secret("cvta.shared.u64 y, tile; ld.u64 x, [y];")
        self.assert_x_is_secret("selp.b64 y, table, operand, q; ld.u64 x, [y];")
        self.assert_x_is_secret("ld.u64 y, [table]; st.u64 [y], secret; ld.u64 x, [y];")

    def test_a_table_stays_public_when_what_it_points_to_is_written(self) -> None:
        self.assert_x_is_public("ld.u64 y, [table]; st.u64 [y], secret; ld.u64 x, [table+8];")

    def test_a_table_of_operands_may_hold_indices_into_itself(self) -> None:
        start = "{ .reg .b64 i, at; .reg .b32 half; ld.u64 y, [table]; st.u64 [y], secret; ld.u64 i, [table+8];"
        look_up = " ld.global.nc.u64 x, [at]; }"
        self.assert_x_is_public(start + " cvt.u32.u64 half, i; mad.wide.u32 at, half, 8, table;" + look_up)
        self.assert_x_is_secret(start + " add.s64 at, table, i;" + look_up)

    def test_a_pointer_is_known_however_it_is_read(self) -> None:
        read = "{ .reg .b64 at; mov.b64 y, params; add.s64 at, y, 32; ld.param.u64 operand, [at+-24]; }"
        self.assert_x_is_secret(read + " ld.global.nc.u64 x, [table];")
        self.assert_x_is_secret("xor.b64 y, params, 8; ld.param.u64 y, [y]; ld.global.nc.u64 x, [y];")

    def test_a_loop_over_pointers_reaches_them_all(self) -> None:
        loop = "mov.b64 y, params; again: ld.param.u64 operand, [y]; add.s64 y, y, 8; @q bra again;"
        self.assert_x_is_secret(loop + " ld.global.nc.u64 x, [table];")

    def test_guarded_control_and_memory(self) -> None:
        self.assertEqual(leaks("@p ret; @!p bar.sync 0;"), [Leak.BRANCH] * 2)
        self.assertEqual(leaks("@p ld.shared.u64 x, [tile];"), [Leak.PREDICATE])

    def test_a_store_to_nowhere_known_fails(self) -> None:
        self.assertEqual(leaks("mov.b64 x, 4096; st.global.u64 [x], secret;"), [Leak.UNTRACED])

    def test_what_is_not_understood_fails(self) -> None:
        for body in (
            "vote.sync.any.pred q, p, -1;",
            "call.uni elsewhere, ();",
            "mov.u64 x, %clock64;",
            "atom.global.cas.b64 x, [operand], secret, 0;",
            "bar.red.or.pred q, 0, p;",
            ".loc 1 2 3\n @p ret;",
        ):
            self.assertEqual(leaks(body), [Leak.UNKNOWN], body)

    def test_ptx_without_a_whole_kernel_fails(self) -> None:
        self.assertRaisesRegex(ValueError, "no kernels", parse, ".version 9.0")
        self.assertRaisesRegex(ValueError, "does not end", parse, KERNEL.partition("BODY")[0])


class Waits(unittest.TestCase):
    def is_early(self, body: str) -> bool:
        """Whether a store after `body` is found. The template's own load of an operand always is."""
        [kernel] = parse(KERNEL.replace("BODY", body + " st.global.u64 [operand], 0;"))
        return "st" in [access.opcode for access in early_accesses(Analysis(kernel))]

    def test_a_wait_on_every_path_passes(self) -> None:
        for body in (
            "griddepcontrol.wait;",
            "@q ret; griddepcontrol.wait;",
            "bra later; back: bra done; later: griddepcontrol.wait; bra back; done:",
            "again: griddepcontrol.wait; @q bra again;",
        ):
            self.assertFalse(self.is_early(body), body)

    def test_a_path_round_the_wait_fails(self) -> None:
        for body in (
            "@q griddepcontrol.wait;",
            "@q ret;",
            "griddepcontrol.launch_dependents;",
            "@q bra done; griddepcontrol.wait; done:",
            "bra later; griddepcontrol.wait; back: bra done; later: bra back; done:",
        ):
            self.assertTrue(self.is_early(body), body)
