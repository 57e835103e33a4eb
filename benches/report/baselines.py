"""What the results are held against: other people's figures, and the floor of an H100."""

from __future__ import annotations

import csv
from pathlib import Path
from typing import NamedTuple

from results import Name

SETS = {
    "n12": (12, [36, 36, 37]),
    "n13": (13, [43] * 2 + [44] * 3),
    "n14": (14, [48] * 3 + [49] * 6),
    "n15": (15, [55] * 15 + [56]),
    "n15c": (15, [60] + [40] * 19 + [60]),
    "n16": (16, [53] * 33),
    "n17": (17, [60] * 33),
}
"""The logarithm of N, and the bits of each prime."""

KEY_SWITCHES = [("ckks", "mul_relin_rescale"), ("ckks", "rotate"), ("bgv", "mul_relin"), ("bfv", "rotate")]
HEAVY = [*KEY_SWITCHES, ("bfv", "mul")]
POINTWISE = [("ckks", "add"), ("bgv", "add"), ("bfv", "add"), ("ckks", "mul"), ("bgv", "mul")]
TRANSFORMS = [("plan", "ntt_poly"), ("plan", "intt_poly"), ("plan", "ntt_1limb"), ("plan", "ntt_1GiB")]

CARM_TABLE_KIB = {11: 1.5, 12: 2, 13: 3, 14: 4, 15: 6, 16: 8, 17: 12}
"""The memory-prior twiddles of one prime, by the logarithm of N, from CARM's Table 5."""

# An H100's limits, in microseconds.
BYTES_PER_US = 3010e3
LAUNCH_US = 2.5
L2_BYTES = 50 << 20


class Rival(NamedTuple):
    microseconds: float
    library: str


def read_rows(file: str) -> list[dict[str, str]]:
    return list(csv.DictReader((Path(__file__).parent / file).read_text().splitlines()))


RIVALS = read_rows("rivals_h100.csv")
ONE_CORE = {
    Name(row["library"], row["scheme"], row["set"], row["operation"]): float(row["microseconds"])
    for row in read_rows("seal_xeon.csv")
}
"""Stock SEAL's time under the backend `seal`, and that of SEAL with HEXL under `seal-hexl`."""
PAPERS = {Name("cuda", *row["case"].split("/")): float(row["microseconds"]) for row in read_rows("papers_v100.csv")}


def fastest_rival(name: Name) -> Rival | None:
    """By any method, including those that cannot give SEAL's bits, such as HPS."""
    wanted = ("ntt" if name.family == "plan" else name.family, name.set, name.operation)
    rivals = [
        Rival(float(row["microseconds"]), row["library"])
        for row in RIVALS
        if (row["scheme"], row["set"], row["operation"]) == wanted
    ]
    return min(rivals, default=None)


def transform_us(log_degree: int, bits: int) -> float:
    """At the best butterfly rate that the prime allows: FP64, integers with no correction, or integers with one."""
    per_us = 2033e3 if bits <= 50 else 932e3 if bits <= 58 else 761e3
    return (log_degree << (log_degree - 1)) / per_us


def floor(name: Name) -> float:
    """The greatest of one launch, the butterflies' time, and the time to move bytes that L2 cannot hold."""
    log_degree, bits = SETS[name.set]
    data, limbs = bits[:-1], len(bits) - 1
    kind = (name.family, name.operation)
    transformed: list[int]
    if kind in KEY_SWITCHES:
        transformed, limbs_moved = bits * (limbs + 2), 2 * limbs * (limbs + 1) + 4 * limbs
    elif kind == ("bfv", "mul"):
        transformed, limbs_moved = 7 * (data + [50] * (limbs + 1)), 7 * limbs
    elif kind in POINTWISE:
        transformed, limbs_moved = [], (6 if name.operation == "add" else 7) * limbs
    elif name.operation == "ntt_1GiB":
        count = 1 << (limbs.bit_length() - 1)
        transformed = data[:count] * ((1 << (27 - log_degree)) // count)
        limbs_moved = 2 * len(transformed)
    else:
        # In place, so that what is read and written takes room only once.
        transformed = data[:1] if name.operation == "ntt_1limb" else data
        limbs_moved = len(transformed)
    moved = limbs_moved * (8 << log_degree)
    butterflies = sum(transform_us(log_degree, width) for width in transformed)
    return max(LAUNCH_US, butterflies, moved / BYTES_PER_US if moved > L2_BYTES else 0)
