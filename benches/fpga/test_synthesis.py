"""Checks that Yosys maps both cores to the cells that they were written for, and that the table reports them."""

import unittest

from fpga_table import measured_row, table
from synthesis import Design, Resources, count, synthesize


class Mapping(unittest.TestCase):
    def test_products_go_to_dsps_and_banks_to_block_rams(self) -> None:
        for in_place in (0, 1):
            with self.subTest(in_place=in_place):
                resources = synthesize(Design(in_place, log_size=8, log_units=1, width=32))
                # Each of the two units has a whole product of four tiles, and two low halves of three.
                self.assertEqual(resources.dsps, 2 * (4 + 3 + 3))
                # It also has two banks of words, which take half a block RAM each, and one of twiddles.
                self.assertEqual(resources.block_rams, 2 * (0.5 + 0.5 + 1))


class Counting(unittest.TestCase):
    def test_cells_are_summed_by_what_they_occupy(self) -> None:
        cells = {"LUT2": 1, "LUT6": 2, "SRL16E": 4, "CARRY4": 8, "FDRE": 16, "FDSE": 32, "RAMB18E1": 3, "RAMB36E1": 1}
        self.assertEqual(count(cells), Resources(luts=7, flip_flops=48, dsps=0, block_rams=2.5))

    def test_an_unknown_cell_is_refused(self) -> None:
        with self.assertRaisesRegex(ValueError, "RAM64M"):
            count({"LUT6": 1, "RAM64M": 1})


class Table(unittest.TestCase):
    def test_only_the_papers_own_design_gets_its_figures(self) -> None:
        designs = [Design(0, log_size=12, log_units=4, width=width) for width in (32, 60)]
        rows = table(dict(measured_row(design, 1960, Resources(1000, 2, 3, 4.5)) for design in designs)).splitlines()
        self.assertEqual(
            rows[2:4],
            [
                "| pease | 32 | 16 | 4,096 | 1,960 (1,686) | 10.00 (8.60) "
                "| 1,000 (23,696) | 2 (32,976) | 3 (16) | 4.5 (160) |",
                "| pease | 60 | 16 | 4,096 | 1,960 | 10.00 | 1,000 | 2 | 3 | 4.5 |",
            ],
        )


if __name__ == "__main__":
    unittest.main()
