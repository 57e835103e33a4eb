"""The papers' experiments, repeated on this hardware."""

from __future__ import annotations

from collections.abc import Iterator

import baselines
from layout import Cell, matrix, section
from results import TIME, Name, Results, ratio

OLDER_GPU = "The quoted times are from a {}, an older GPU, and are no like-for-like comparison."
CARM_TWIDDLE_SETS = [*(f"n{log_degree}_l1" for log_degree in range(11, 18)), "n12_l2", "n13_l4", "n14_l8", "n15_l16"]
ALGORITHM_FAMILIES = {
    "cyclic": ("Cyclic transforms", "ntt"),
    "negacyclic": ("Negacyclic transforms", "ntt"),
    "negacyclic_inverse": ("Inverse negacyclic transforms", "intt"),
    "polymul": ("Polynomial products", "mul"),
}
"""The title, and the nearest operation of a plan."""


def beside_paper(results: Results, title: str, note: str, gpu: str, *families: str) -> str:
    def rows() -> Iterator[list[Cell]]:
        for name, quoted in baselines.PAPERS.items():
            if name.family in families and name in results.cases:
                yield ["/".join(name[1:4]), per_polynomial(results, name), results.speedup(name), quoted]

    header = ["case", "measured", "× stock SEAL", f"{gpu} (quoted)"]
    return section(title, f"{note} {OLDER_GPU.format(gpu)}", header, rows())


def per_polynomial(results: Results, name: Name) -> float | None:
    return results.get(name, "per_poly_us") or results.get(name, TIME)


def twiddle_modes(results: Results) -> str:
    def rows() -> Iterator[list[Cell]]:
        for set_name in CARM_TWIDDLE_SETS:
            log_degree, primes = map(int, set_name[1:].split("_l"))
            for operation in ("ntt", "intt"):
                full = Name("cuda", "plan", set_name, operation)
                short = full._replace(operation=f"{operation}_memory")
                if slowdown := ratio(results.get(short), results.get(full)):
                    times = [results.get(full), results.get(short), slowdown]
                    sizes = [ratio(results.get(name, "table_bytes"), primes << 10) for name in (full, short)]
                    yield [set_name, operation, *times, *sizes, baselines.CARM_TABLE_KIB[log_degree]]

    note = (
        "Times in µs, and tables in KiB for each prime. sealjet's sizes include about 0.1 KiB of constants for the"
        " modulus, and CARM's are of the twiddles alone."
    )
    header = ["set", "", "performance", "memory", "ratio"]
    header += ["performance table", "memory table", "CARM's memory table (quoted)"]
    return section("Twiddle modes (CARM's Tables 4 and 5)", note, header, rows())


def fusion_gains(results: Results) -> dict[str, dict[int, float]]:
    """The unfused time over the fused, by degree and then by the number of primes."""
    gains: dict[str, dict[int, float]] = {}
    for name in results.names("cuda", "plan"):
        degree, _, primes = name.set.partition("_l")
        gain = ratio(results.get(name._replace(operation="mul_unfused")), results.get(name))
        if name.operation == "mul_fused" and primes.isdigit() and gain:
            gains.setdefault(degree, {})[int(primes)] = gain
    return gains


def fusion(results: Results) -> str:
    gains = fusion_gains(results)
    counts = sorted({count for row in gains.values() for count in row})

    def losses(row: dict[int, float]) -> Cell:
        return ", ".join(str(count) for count, gain in row.items() if gain <= 1) or "none"

    note = "The time of an unfused product of two polynomials over that of a fused one, by the number of primes."
    rows = ([degree, *map(row.get, counts), losses(row)] for degree, row in gains.items())
    return section("Fusion (CARM's Figure 5)", note, ["N", *map(str, counts), "fused wins, except at"], rows)


def carm(results: Results) -> str:
    return (
        beside_paper(
            results, "Single and batched NTT (CARM's Tables 2 and 3)", "In µs, with 60-bit primes.", "V100S", "plan"
        )
        + twiddle_modes(results)
        + fusion(results)
        + beside_paper(results, "Multiplication (CARM's Table 6)", "In µs.", "V100S", "bgv", "bfv", "ckks")
    )


def plan_beside(name: Name) -> Name | None:
    """The plan of the same size. Its prime has 60 bits, so it stands only beside the wide moduli."""
    degree, *rest = name.set.split("_")
    if not rest or rest[0] not in ("q60", "q62"):
        return None
    return Name(name.backend, "plan", "_".join([degree, "l1", *rest[1:]]), ALGORITHM_FAMILIES[name.family][1])


def algorithm_times(results: Results, backend: str, family: str) -> dict[Name, float]:
    """For each polynomial, with sealjet's plan as one more algorithm."""
    times = {}
    for name in results.names(backend, family):
        for shown, source in ((name, name), (name._replace(operation="sealjet"), plan_beside(name))):
            if source and (time := per_polynomial(results, source)):
                times[shown] = time
    return dict(sorted(times.items(), key=lambda item: item[0].operation == "sealjet"))


def algorithms(results: Results, backend: str) -> str:
    text = matrix(
        f"Reductions on {backend}",
        "In ps for each product, with all of the GPU or one CPU thread at work.",
        results.names(backend, "reduce"),
        lambda name: ratio(results.get(name, "per_product_ns"), 0.001),
    )
    note = "In µs for each polynomial. `sealjet` is a plan with a 60-bit prime: negacyclic, in place, bit-reversed."
    for family, (title, _) in ALGORITHM_FAMILIES.items():
        times = algorithm_times(results, backend, family)
        text += matrix(f"{title} on {backend}", note, list(times), times.get)
    if backend == "cuda":
        note = "In µs for each polynomial. The cyclic figures are NTTX's, and the others are Shivdikar et al.'s."
        text += beside_paper(results, "The published algorithms beside their papers", note, "V100", *ALGORITHM_FAMILIES)
    return text
