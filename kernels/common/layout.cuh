// How polynomials and primes lie in device memory: the parts that most kernels' parameters share. The host's structs
// and constants are generated from these, as docs/internals/kernels.md describes.
#pragma once

#include "common/modular.cuh"

// A limb of N words is a matrix with rows of 512. A transform is one pass down its columns and one along its rows.
constexpr int LOG_ROW = 9;
constexpr u32 ROW = 1U << LOG_ROW;

// The most polynomials whose leading words one kernel reports to the host.
constexpr u32 MOST_REPORTED = 64;

// The most primes that kernel parameters have room for.
constexpr u32 MOST_LIMBS = 64;

// The most polynomials or products with seeds or arrays of their own that one launch takes.
constexpr u32 MOST_ENTRIES = 32;

// A twiddle is a Shoup pair for an integer prime, and a double in [-q/2, q/2] for a floating one.
struct alignas(16) Prime {
    BarrettModulus modulus;
    // A multiple of q that is at least every value inside the integer inverse transform.
    u64 offset;
    // 3q, which is stored because ptxas would otherwise recompute it in every butterfly to save two registers.
    u64 three_q;
    u64 padding;
    // 1 / N, and that times the twiddle of the inverse's last stage.
    Shoup scales[2];
    // -1 / q modulo 2^64.
    u64 minus_inverse;
    double reciprocal;
    // Twiddle k is low[k mod D] * high[k / D], with D = 2^log_low_count. An integer high entry is its value times 2^64,
    // modulo q.
    const void *low_twiddles;
    const u64 *high_twiddles;
    // 512 packed twiddles for each row, or null when they are to be multiplied out of the two short tables.
    u64 *row_twiddles;
    u32 log_low_count;
    u32 is_floating;
    // floor(2^(32 + reduction_shift) / q)
    u32 reduction_factor;
    u32 reduction_shift;
    // Bit s says that forward stage s, or the inverse stage that undoes it, needs a lazy reduction. Forward bit log N
    // says the same of a product that follows. src/backend/gpu/reductions.rs derives them.
    u32 forward_reductions;
    u32 inverse_reductions;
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

// The polynomials of two operands as one list: the first operand's, then the second's.
struct Operands {
    Polys first;
    Polys second;
    u32 first_count;
    u32 second_count;

    DEVICE const u64 *limb(u32 poly, u32 index) const {
        return poly < first_count ? first.limb(poly, index) : second.limb(poly - first_count, index);
    }
};

// Host memory that receives the leading word of each of a result's polynomials, or null.
struct Witness {
    volatile u64 *words;

    DEVICE void report(u32 poly, u32 limb, u32 index, u64 value) const {
        if (words != nullptr && limb == 0 && index == 0) {
            words[poly] = value;
        }
    }
};
