// The division of a polynomial by one of its primes, P, which ends a key switch or makes a rescale. It removes a
// remainder that is known from the limb modulo P, and multiplies each other limb by 1 / P.
//
// This is the rescaling of Cheon, Han, Kim, Kim and Song, "A Full RNS Variant of Approximate Homomorphic Encryption".
// Division in src/math/chain.rs gives the remainder for each scheme.
#pragma once

#include "switching/galois.cuh"
#include "transform/rounds.cuh"

// What a division by P needs modulo one earlier prime.
struct DivisorLimb {
    // 1 / P, and P.
    Shoup inverse;
    Shoup residue;
    // Minus the `half` of the divisor.
    u64 offset;
    u64 padding;
};

struct Divisor {
    const Prime *prime;
    const DivisorLimb *limbs;
    // For BGV, t and -1 / P modulo t. Otherwise t is zero.
    BarrettModulus plain;
    u64 plain_factor;
    // floor(P / 2), or zero for BGV.
    u64 half;

    // The remainder of a word modulo P is that word less this multiple of P, or for BGV plus it.
    DEVICE u64 multiple(u64 last) const {
        return plain.value == 0 ? select_if_at_least(last, half + 1, 1, 0) : multiply_add(last, plain_factor, 0, plain);
    }

    // Adds `half` to words modulo P. A centred remainder is then the word less `half`, with no comparison for each
    // prime.
    template <int Count>
    DEVICE void shift(u64 *last) const {
        repeat<Count>([&](int word) { last[word] = add(last[word], half, prime->modulus.value); });
    }

    // From shifted words modulo P, words below 2^63 that are congruent to their remainders modulo the prime `q` of a
    // limb.
    template <int Count>
    DEVICE void unreduced_remainders(const u64 *shifted, u32 limb, u64 q, u64 *result) const {
        if (plain.value == 0) {
            const u64 offset = load_constant(&limbs[limb].offset);
            repeat<Count>([&](int word) { result[word] = shifted[word] + offset; });
        } else {
            const Shoup residue = load_constant(&limbs[limb].residue);
            repeat<Count>(
                [&](int word) { result[word] = shifted[word] + multiply_lazy(multiple(shifted[word]), residue, -q); });
        }
    }

    // The same, below 3q.
    template <int Count>
    DEVICE void remainders_lazy(const u64 *shifted, u32 limb, const Prime &other, u64 *result) const {
        unreduced_remainders<Count>(shifted, limb, other.modulus.value, result);
        reduce_words_lazy<Count>(other, result);
    }

    // From a canonical dividend and a remainder below 3q, to [0, 3q).
    DEVICE u64 quotient_lazy(u64 dividend, u64 remainder, u32 limb, u64 q) const {
        return multiply_lazy(dividend + 3 * q - remainder, load_constant(&limbs[limb].inverse), -q);
    }

    DEVICE u64 quotient(u64 dividend, u64 remainder, u32 limb, u64 q) const {
        return reduce_from_4q(quotient_lazy(dividend, remainder, limb, q), q);
    }
};

// What a key switch adds to its two polynomials for each ciphertext of a batch: the `count` that come before the
// switched one in that ciphertext.
struct Addend {
    Polys polys;
    Galois galois;
    u32 count;
    u32 padding;

    DEVICE bool has(u32 poly) const { return poly % 2 < count; }
    DEVICE const u64 *limb(u32 poly, u32 index) const { return polys.limb(poly / 2 * (count + 1) + poly % 2, index); }

    DEVICE u64 value(u32 poly, u32 of_limb, u32 index) const {
        return galois.load_value(limb(poly, of_limb), index, polys.log_degree);
    }

    DEVICE u64 coefficient(u32 poly, u32 of_limb, u32 index, u64 q) const {
        return galois.load_coefficient(limb(poly, of_limb), index, polys.log_degree, q);
    }
};

// The end of a key switch or a rescale: target = dividend / P + addend.
struct Quotient {
    // Null if it has been subtracted from the remainder already.
    Polys dividend;
    Addend addend;
    Polys target;
    const Prime *primes;
    Divisor divisor;
    // If a rescale by the prime q is merged in, the limbs of that divisor, whose inverses multiply the target.
    // Otherwise null.
    const DivisorLimb *rescale_limbs;
    Witness witness;
    u32 polys;
    u32 padding;
};

// The divisors of a key switch and of the rescale that follows it, P and q. With their remainders d and e,
//
//   ((S - d) / P + addend - e) / q = ((S - (d + P * e)) / P + addend) / q,
//
// so one transform serves both.
struct BothDivisors {
    Divisor special;
    Divisor last;

    // Adds P * e to each d. Both are below 2^63, and the results are below 3q.
    template <int Count>
    DEVICE void merge_lazy(u64 *by_special, const u64 *by_last, u32 limb, const Prime &prime) const {
        const Shoup residue = load_constant(&special.limbs[limb].residue);
        repeat<Count>(
            [&](int word) { by_special[word] += multiply_lazy(by_last[word], residue, -prime.modulus.value); });
        reduce_words_lazy<Count>(prime, by_special);
    }
};
