// The tables and the common parts of kernel parameters. src/backend/gpu/params.rs mirrors these structs.
#pragma once

#include "modular.cuh"

// A limb of N words is a matrix with rows of 512. A transform is one pass down its columns and one along its rows.
constexpr int LOG_ROW = 9;
constexpr u32 ROW = 1U << LOG_ROW;

// The leading words of each polynomial that a result reports to the host.
constexpr u32 WITNESS_WORDS = 4;

constexpr u32 MOST_LIMBS = 64;

// A twiddle is a Shoup pair for an integer prime, and a double in [-q/2, q/2] for a floating one.
struct alignas(16) Prime {
    Modulus modulus;
    // A multiple of q that is at least every value inside the integer inverse transform.
    u64 offset;
    // Where ptxas can see this product, it repeats it in every butterfly to save two registers.
    u64 three_q;
    u64 padding;
    // 1 / N, and that times the twiddle of the inverse's last stage.
    Shoup scales[2];
    // -1 / q modulo 2^64.
    u64 minus_inverse;
    double reciprocal;
    // Twiddle k is low[k mod D] * high[k / D]. An integer high entry is its value times 2^64, modulo q.
    const void *low_twiddles;
    const u64 *high_twiddles;
    // 512 packed twiddles for each row, or null when they are to be multiplied out of the two short tables.
    u64 *row_twiddles;
    u32 log_low_count;
    u32 is_floating;
    // floor(2^(32 + fold_shift) / q)
    u32 fold_factor;
    u32 fold_shift;
    // Bit s says that forward stage s, or the inverse stage that undoes it, has to fold its lazy values. Forward bit
    // log N says the same of a product that follows. src/backend/gpu/folds.rs derives them.
    u32 forward_folds;
    u32 inverse_folds;
};

// The primes of a polynomial's limbs: the level's own, then the special or the auxiliary ones.
struct Base {
    const Prime *own;
    const Prime *extra;
    u32 own_count;
    u32 count;

    DEVICE const Prime &operator[](u32 limb) const { return limb < own_count ? own[limb] : extra[limb - own_count]; }
};

// Polynomials that are `stride` limbs apart.
struct Polys {
    u64 *words;
    u32 stride;
    u32 log_degree;

    DEVICE u64 *limb(u32 poly, u32 index) const { return words + (u64(poly * stride + index) << log_degree); }
};

// The polynomials of two operands, numbered through.
struct Operands {
    Polys first;
    Polys second;
    u32 first_count;
    u32 second_count;

    DEVICE const u64 *limb(u32 poly, u32 index) const {
        return poly < first_count ? first.limb(poly, index) : second.limb(poly - first_count, index);
    }
};

// Host memory that receives a result's leading words, or null.
struct Witness {
    volatile u64 *words;

    DEVICE void report(u32 poly, u32 limb, u32 index, u64 value) const {
        if (words != nullptr && limb == 0 && index < WITNESS_WORDS) {
            words[poly * WITNESS_WORDS + index] = value;
        }
    }
};
