// Conversions between RNS bases: the two of BFV multiplication, and the plain one that plans offer.
//
// They follow Bajard, Eynard, Hasan and Zucca, "A Full RNS Variant of FV like Somewhat Homomorphic Encryption Schemes".
// src/math/behz.rs turns the paper's steps into the matrices that are used here.
//
// The grid is strips by polynomials, where a strip is STRIP adjacent coefficients in all their limbs. A block is LANES
// threads by up to MOST_WARPS warps, and keeps its strip in shared memory.
#include "conversion/residue_matrix.cuh"

// Copies the strip's limbs modulo the base's own primes to shared memory, each times its factor. `poly` is the address
// of the polynomial.
DEVICE void stage_scaled(const u64 *poly, u32 log_degree, const Base &base, const Shoup *factors, Staged staged) {
    for (u32 limb = threadIdx.y * QUAD + place_in_quad(); limb < base.own_count; limb += blockDim.y * QUAD) {
        const Fragment fragment = Fragment::of_limb(poly + (u64(limb) << log_degree));
        staged.set(limb, fragment.times(load_constant(factors + limb), load_constant(&base.own[limb].modulus.value)));
    }
    block_barrier();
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

// Converts from the primes of Q to the auxiliary ones, with the Montgomery step that removes excess multiples of Q.
KERNEL(extend, Extend, MOST_STRIP_THREADS, 6) {
    const u32 limbs = params.base.own_count;
    const Staged residues;
    await_operands();
    stage_scaled(params.source.limb(blockIdx.y, 0), params.target.log_degree, params.base, params.factors, residues);
    // The correction is signed. Its sign goes into its fifth byte, whose weight is negative.
    stage_correction(
        residues, limbs, 0,
        [&](u32 limb, u64 residue) { return u32(residue) * load_constant(params.montgomery_weights + limb); },
        [](u32 sum) { return sum | u64(sum >> 31) << 32; });
    multiply_staged(params.matrix, residues, [&](u32 output, const Fragment &fragment) {
        fragment.store(params.target.limb(blockIdx.y, limbs + output));
    });
}

struct Floor {
    Polys source;
    Polys target;
    Base base;
    const Shoup *factors;
    // Its last step takes each output's own auxiliary limb, straight from the source.
    Matrix floor_matrix;
    Matrix return_matrix;
    Witness witness;
    // Every auxiliary prime is within one part in 2^16 of this power of two.
    u32 auxiliary_bits;
    u32 padding;
};

// Multiplies a product by t, divides it by Q in the auxiliary base, and converts the result back to the primes of Q.
KERNEL(scale_and_floor, Floor, MOST_STRIP_THREADS, 6) {
    const u32 poly = blockIdx.y;
    const u32 steps = params.floor_matrix.steps - 1;
    const u32 auxiliary_limbs = params.floor_matrix.outputs;
    const Staged residues;
    const Staged floors(steps * QUAD);
    await_operands();
    stage_scaled(params.source.limb(poly, 0), params.target.log_degree, params.base, params.factors, residues);
    for_each_group(params.floor_matrix, [&](OutputGroup &group) {
        // The last group may have outputs to spare. Their weights are zero, so any limb in bounds will do for them.
        const u32 limb = group.output() < auxiliary_limbs ? group.output() : 0;
        const Fragment own = Fragment::of_limb(params.source.limb(poly, params.base.own_count + limb));
        group.add_staged(residues, steps);
        group.add(own);
        floors.set(group.output(), group.total());
    });
    block_barrier();
    // The correction counts the excess multiples of the auxiliary primes' product.
    stage_correction(
        floors, auxiliary_limbs, 0, [](u32, u64 residue) { return residue; },
        [&](u64 sum) { return ((sum >> (params.auxiliary_bits - 1)) + 1) / 2; });
    multiply_staged(params.return_matrix, floors, [&](u32 output, const Fragment &fragment) {
        fragment.store(params.target.limb(poly, output));
        params.witness.report(poly, output, Fragment::coefficient(0), fragment.words[0]);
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
KERNEL(convert, Convert, MOST_STRIP_THREADS, 6) {
    const Staged residues;
    await_operands();
    stage_scaled(params.source.limb(blockIdx.y, 0), params.source.log_degree, params.base, params.factors, residues);
    multiply_staged(params.matrix, residues, [&](u32 output, const Fragment &fragment) {
        fragment.store(params.target.limb(blockIdx.y, output));
    });
}
