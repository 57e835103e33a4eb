// Base conversions. src/math/behz.rs has the formulas of those in BFV multiplication.
//
// The grid is strips by polynomials. A block keeps its strip's residues in shared memory.
#include "residue_matrix.cuh"

constexpr u32 LANES = 32;
constexpr int MOST_WARPS = 4;

// Stages the own limbs of the polynomial at `poly`, each times its factor.
DEVICE void stage_scaled(const u64 *poly, u32 log_degree, const Base &base, const Shoup *factors, Staged staged) {
    for (u32 limb = threadIdx.y * QUAD + place_in_quad(); limb < base.own_count; limb += blockDim.y * QUAD) {
        Share share = Share::of_limb(poly + (u64(limb) << log_degree));
        const Shoup factor = load_constant(factors + limb);
        const u64 q = load_constant(&base.own[limb].modulus.value);
        repeat<2 * PAIRS>([&](int word) { share.words[word] = multiply(share.words[word], factor, q); });
        staged.set(limb, share);
    }
    block_barrier();
}

// Stages one more limb after so many: for each coefficient, `finish` of the sum of `term(limb, residue)`.
template <class Term, class Finish>
DEVICE void stage_correction(Staged staged, u32 limbs, Term term, Finish finish) {
    const u32 pair = threadIdx.y * LANES + threadIdx.x;
    if (pair < STRIP / 2) {
        decltype(term(0, 0)) sums[2] = {};
        for (u32 limb = 0; limb < limbs; limb++) {
            const ulonglong2 residues = staged.get(limb, pair);
            sums[0] += term(limb, residues.x);
            sums[1] += term(limb, residues.y);
        }
        staged.set(limbs, pair, {finish(sums[0]), finish(sums[1])});
    }
    block_barrier();
}

// Calls `take(output, share)` with each output of the matrix times the staged limbs.
template <class Take>
DEVICE void multiply_staged(const Matrix &matrix, Staged staged, Take take) {
    for_each_group(matrix, [&](OutputGroup &group) {
        group.add_staged(staged, matrix.steps);
        if (group.output() < matrix.outputs) {
            take(group.output(), group.total());
        }
    });
}

struct Extend {
    Operands source;
    // Receives the extra limbs.
    Polys target;
    Base base;
    const Shoup *factors;
    const u32 *montgomery_weights;
    Matrix matrix;
};

KERNEL(extend, Extend, LANES *MOST_WARPS, 6) {
    const u32 limbs = params.base.own_count;
    const Staged residues;
    await_operands();
    stage_scaled(params.source.limb(blockIdx.y, 0), params.target.log_degree, params.base, params.factors, residues);
    // The correction is signed. Its sign goes into its fifth byte, whose weight is negative.
    stage_correction(
        residues, limbs,
        [&](u32 limb, u64 residue) { return u32(residue) * load_constant(params.montgomery_weights + limb); },
        [](u32 sum) { return sum | u64(sum >> 31) << 32; });
    multiply_staged(params.matrix, residues, [&](u32 output, const Share &share) {
        share.store(params.target.limb(blockIdx.y, limbs + output));
    });
}

struct Floor {
    Polys source;
    Polys target;
    Base base;
    const Shoup *factors;
    // Its last step takes the outputs' own limbs of the source.
    Matrix floor_matrix;
    Matrix return_matrix;
    Witness witness;
    // Every auxiliary prime is within one part in 2^16 of this power of two.
    u32 auxiliary_bits;
    u32 padding;
};

KERNEL(scale_and_floor, Floor, LANES *MOST_WARPS, 6) {
    const u32 poly = blockIdx.y;
    const u32 steps = params.floor_matrix.steps - 1;
    const u32 auxiliary_limbs = params.floor_matrix.outputs;
    const Staged residues;
    const Staged floors(steps * QUAD);
    await_operands();
    stage_scaled(params.source.limb(poly, 0), params.target.log_degree, params.base, params.factors, residues);
    for_each_group(params.floor_matrix, [&](OutputGroup &group) {
        // What pads the last group has zero weights, and only has to stay in bounds.
        const u32 limb = group.output() < auxiliary_limbs ? group.output() : 0;
        const Share own = Share::of_limb(params.source.limb(poly, params.base.own_count + limb));
        group.add_staged(residues, steps);
        group.add(own);
        floors.set(group.output(), group.total());
    });
    block_barrier();
    stage_correction(
        floors, auxiliary_limbs, [](u32, u64 residue) { return residue; },
        [&](u64 sum) { return ((sum >> (params.auxiliary_bits - 1)) + 1) / 2; });
    multiply_staged(params.return_matrix, floors, [&](u32 output, const Share &share) {
        share.store(params.target.limb(poly, output));
        repeat<2>([&](int word) {
            params.witness.report(poly, output, blockIdx.x * STRIP + 2 * Share::pair_index(0) + word,
                                  share.words[word]);
        });
    });
}

struct Convert {
    Polys source;
    Polys target;
    Base base;
    const Shoup *factors;
    Matrix matrix;
};

// Fast base conversion by itself; src/math/conversion.rs has the formula.
KERNEL(convert, Convert, LANES *MOST_WARPS, 6) {
    const Staged residues;
    await_operands();
    stage_scaled(params.source.limb(blockIdx.y, 0), params.source.log_degree, params.base, params.factors, residues);
    multiply_staged(params.matrix, residues,
                    [&](u32 output, const Share &share) { share.store(params.target.limb(blockIdx.y, output)); });
}
