// Base conversions. src/math/behz.rs has the formulas of those in BFV multiplication.
//
// A block takes 32 coefficients of one polynomial, and keeps their residues in shared memory. Each warp then takes
// CHUNK output primes at a time, so that it reads one matrix entry for all its threads.
#include "rounds.cuh"

constexpr u32 LANES = 32;
constexpr int CHUNK = 4;
constexpr int MOST_WARPS = 16;

// Stored as [chunk][input][CHUNK], padded with zero rows. The last of the `inputs + 1` columns is the caller's.
struct Matrix {
    const u64 *entries;
    u32 inputs;
    u32 outputs;

    // Multiplies the thread's column of `residues`, calling `see(input, residue)` on the way, and hands each sum to
    // `finish(output, sum, last entry of the row)`. A sum has room for 256 products of 60 bits by 60.
    template <class See, class Finish>
    DEVICE void multiply(const u64 *residues, See see, Finish finish) const {
        for (u32 first = threadIdx.y * CHUNK; first < outputs; first += blockDim.y * CHUNK) {
            const auto *pairs = reinterpret_cast<const ulonglong2 *>(entries + first * (inputs + 1));
            Wide sums[CHUNK] = {};
            u64 seen = 0;
            for (u32 input = 0; input < inputs; input++, pairs += CHUNK / 2) {
                const u64 residue = residues[input * LANES + threadIdx.x];
                seen += see(input, residue);
                repeat<CHUNK / 2>([&](int pair) {
                    const ulonglong2 entry = load_constant(pairs + pair);
                    multiply_accumulate(sums[2 * pair], residue, entry.x);
                    multiply_accumulate(sums[2 * pair + 1], residue, entry.y);
                });
            }
            repeat<CHUNK>([&](int row) {
                if (first + row < outputs) {
                    finish(first + row, sums[row], load_constant(reinterpret_cast<const u64 *>(pairs) + row), seen);
                }
            });
        }
    }
};

DEVICE u32 coefficient_index() {
    return blockIdx.x * LANES + threadIdx.x;
}

// Fills `residues` with the own limbs of the polynomial at `poly`, each times its factor.
DEVICE void stage_scaled(const u64 *poly, u32 log_degree, const Base &base, const Shoup *factors, u64 *residues) {
    for (u32 first = threadIdx.y * CHUNK; first < base.own_count; first += blockDim.y * CHUNK) {
        u64 words[CHUNK] = {};
        repeat<CHUNK>([&](int row) {
            if (first + row < base.own_count) {
                words[row] = load(poly + (u64(first + row) << log_degree) + coefficient_index());
            }
        });
        repeat<CHUNK>([&](int row) {
            const u32 limb = first + row;
            if (limb < base.own_count) {
                residues[limb * LANES + threadIdx.x] =
                    multiply(words[row], load_constant(factors + limb), base.own[limb].modulus.value);
            }
        });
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

KERNEL(extend, Extend, LANES *MOST_WARPS, 2) {
    u64 *residues = dynamic_shared();
    await_operands();
    stage_scaled(params.source.limb(blockIdx.y, 0), params.target.log_degree, params.base, params.factors, residues);
    params.matrix.multiply(
        residues,
        [&](u32 input, u64 residue) { return u32(residue) * load_constant(params.montgomery_weights + input); },
        [&](u32 output, Wide sum, u64 last_entry, u64 seen) {
            const Modulus &modulus = params.base.extra[output].modulus;
            const i64 centred = int(u32(seen));
            multiply_accumulate(sum, u64(centred) + (modulus.value & u64(centred >> 63)), last_entry);
            params.target.limb(blockIdx.y, params.base.own_count + output)[coefficient_index()] = reduce(sum, modulus);
        });
}

struct Floor {
    Polys source;
    Polys target;
    Base base;
    const Shoup *factors;
    Matrix floor_matrix;
    Matrix return_matrix;
    Witness witness;
    // Every auxiliary prime is within one part in 2^16 of this power of two.
    u32 auxiliary_bits;
    u32 padding;
};

KERNEL(scale_and_floor, Floor, LANES *MOST_WARPS, 2) {
    const u32 poly = blockIdx.y;
    const u32 limbs = params.base.own_count;
    u64 *residues = dynamic_shared();
    u64 *floors = residues + limbs * LANES;
    await_operands();
    for (u32 first = threadIdx.y * CHUNK; first < params.floor_matrix.outputs; first += blockDim.y * CHUNK) {
        repeat<CHUNK>([&](int row) {
            if (first + row < params.floor_matrix.outputs) {
                floors[(first + row) * LANES + threadIdx.x] =
                    load(params.source.limb(poly, limbs + first + row) + coefficient_index());
            }
        });
    }
    stage_scaled(params.source.limb(poly, 0), params.target.log_degree, params.base, params.factors, residues);
    params.floor_matrix.multiply(
        residues, [](u32, u64) { return 0U; },
        [&](u32 output, Wide sum, u64 last_entry, u64) {
            u64 &word = floors[output * LANES + threadIdx.x];
            multiply_accumulate(sum, word, last_entry);
            word = reduce(sum, params.base.extra[output].modulus);
        });
    block_barrier();
    params.return_matrix.multiply(
        floors, [](u32, u64 residue) { return residue; },
        [&](u32 output, Wide sum, u64 last_entry, u64 seen) {
            multiply_accumulate(sum, ((seen >> (params.auxiliary_bits - 1)) + 1) / 2, last_entry);
            const u64 word = reduce(sum, params.base.own[output].modulus);
            params.target.limb(poly, output)[coefficient_index()] = word;
            params.witness.report(poly, output, coefficient_index(), word);
        });
}

struct Convert {
    Polys source;
    Polys target;
    Base base;
    const Shoup *factors;
    // The target's.
    const Modulus *moduli;
    Matrix matrix;
};

// Fast base conversion by itself; src/math/conversion.rs has the formula.
KERNEL(convert, Convert, LANES *MOST_WARPS, 2) {
    u64 *residues = dynamic_shared();
    await_operands();
    stage_scaled(params.source.limb(blockIdx.y, 0), params.source.log_degree, params.base, params.factors, residues);
    params.matrix.multiply(
        residues, [](u32, u64) { return 0U; },
        [&](u32 output, Wide sum, u64, u64) {
            params.target.limb(blockIdx.y, output)[coefficient_index()] = reduce(sum, params.moduli[output]);
        });
}
