// The base conversions of key decomposition: a key's lift to the auxiliary primes, and the return of the sums from
// them. The grids are strips by polynomials, as in behz.cu.
#include "conversion/residue_matrix.cuh"
#include "switching/decomposition.cuh"
#include "switching/division.cuh"

// Place 0 is that of the special prime, and place i + 1 that of limb i.
struct PrimeGroup {
    Matrix matrix;
    u32 first_place;
    u32 primes;
};

// Rounds a sum of fractions, which is below 256.
DEVICE u64 nearest_whole(u64 sum) {
    return ((sum >> (FRACTION_BITS - 1)) + 1) / 2;
}

struct LiftKey {
    // An entry of a key, in coefficient form.
    Polys source;
    // For each of its two polynomials, one for each group. A limb is modulo the product of two auxiliary primes.
    Polys target;
    const Prime *primes;
    // One for each place.
    const Shoup *factors;
    PrimeGroup groups[MOST_GROUPS];
};

KERNEL(lift_key, LiftKey, MOST_STRIP_THREADS, 6) {
    const u32 groups = gridDim.y / 2;
    const PrimeGroup &group = params.groups[blockIdx.y % groups];
    const auto limb_of = [&](u32 input) {
        return (group.first_place + input + params.source.stride - 1) % params.source.stride;
    };
    const Staged residues;
    await_operands();
    for (u32 input = threadIdx.y * QUAD + place_in_quad(); input < group.primes; input += blockDim.y * QUAD) {
        const Shoup factor = load_constant(params.factors + group.first_place + input);
        const u64 q = load_constant(&params.primes[limb_of(input)].modulus.value);
        residues.set(input,
                     Fragment::of_limb(params.source.limb(blockIdx.y / groups, limb_of(input))).times(factor, q));
    }
    block_barrier();
    // The correction is the sum of each residue over its prime, rounded.
    stage_correction(
        residues, group.primes, 0,
        [&](u32 input, u64 residue) {
            const Wide ratio = load_constant(&params.primes[limb_of(input)].modulus).ratio;
            return (residue * ratio.high + short_high_product(residue, ratio.low)) >> (64 - FRACTION_BITS);
        },
        nearest_whole);
    multiply_staged(group.matrix, residues, [&](u32 output, const Fragment &fragment) {
        fragment.store(params.target.limb(blockIdx.y, output));
    });
}

struct ReturnSums {
    // For each polynomial of the target, one for each group, in coefficient form.
    Polys source;
    Polys target;
    // In coefficient form.
    Addend addend;
    const Prime *primes;
    const HalfPrimes *auxiliary;
    Divisor divisor;
    Witness witness;
    // Four times the special prime's row, so that every lane gets that limb of its own coefficients.
    Matrix special;
    // Their last step takes the remainder by the special prime: the word modulo P, and its multiple of P.
    PrimeGroup groups[MOST_GROUPS];
};

// Converts the sums back and removes their remainders. The matrices say what else happens: in coefficient form they
// divide by P, which ends the key switch, and in NTT form they negate, for divide_rows. A block has a warp for each
// group.
KERNEL(return_sums, ReturnSums, LANES *MOST_GROUPS, 8) {
    const PrimeGroup &group = params.groups[threadIdx.y];
    const u32 poly = blockIdx.y;
    const u32 steps = params.special.steps;
    const Staged residues(threadIdx.y * steps * QUAD);
    await_operands();
    UNROLL_TWICE
    for (u32 limb = place_in_quad(); limb < params.source.stride; limb += QUAD) {
        residues.set(limb, Fragment::of_limb(params.source.limb(poly * blockDim.y + threadIdx.y, limb)));
    }
    warp_barrier();
    stage_correction(
        residues, params.source.stride, threadIdx.y,
        [&](u32 limb, u64 halves) { return Halves(params.auxiliary[limb]).fraction(Halves::from_bits(halves)); },
        nearest_whole);

    OutputGroup special(params.special, 0);
    special.add_staged(Staged(), steps);
    Fragment remainders = special.total();
    repeat<2 * PAIRS>([&](int word) {
        u64 &last = remainders.words[word];
        last = select_if_at_least(place_in_quad(), 1, params.divisor.multiple(last), last);
    });
    for (u32 number = 0; number * QUAD < group.primes; number++) {
        OutputGroup outputs(group.matrix, number);
        outputs.add_staged(residues, steps);
        outputs.add(remainders);
        // The special prime's place wraps around, and so is skipped like the primes that the level lacks.
        const u32 limb = group.first_place + outputs.output() - 1;
        if (outputs.output() < group.primes && limb < params.target.stride) {
            Fragment sums = outputs.total();
            if (params.addend.has(poly)) {
                const u64 q = load_constant(&params.primes[limb].modulus.value);
                repeat<2 * PAIRS>([&](int word) {
                    const u64 term = params.addend.coefficient(poly, limb, Fragment::coefficient(word), q);
                    sums.words[word] = add(sums.words[word], term, q);
                });
            }
            sums.store(params.target.limb(poly, limb));
            params.witness.report(poly, limb, Fragment::coefficient(0), sums.words[0]);
        }
    }
}
