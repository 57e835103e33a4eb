// The division of a polynomial by one of its primes, P, which ends a key switch or makes a rescale. It removes a
// remainder that is known from the limb modulo P, and multiplies each other limb by 1 / P.
//
// This is the rescaling of Cheon, Han, Kim, Kim and Song, "A Full RNS Variant of Approximate Homomorphic Encryption".
// Division in src/math/chain.rs gives the remainder for each scheme.
#pragma once

#include "switching/galois.cuh"

struct Divisor {
    const Prime *prime;
    // 1 / P modulo each earlier prime.
    const Shoup *inverses;
    // For BGV, t and -1 / P modulo t. Otherwise t is zero.
    BarrettModulus plain;
    u64 plain_factor;

    // The remainder of a word modulo P is that word less this multiple of P, or for BGV plus it.
    DEVICE u64 multiple(u64 last) const {
        return plain.value == 0 ? select_if_at_least(last, (prime->modulus.value + 1) / 2, 1, 0)
                                : multiply_add(last, plain_factor, 0, plain);
    }

    // From a word modulo P, the remainder that the division removes, modulo another prime.
    template <int Count>
    DEVICE void remainders(const u64 *last, const BarrettModulus &modulus, u64 *result) const {
        const u64 value = prime->modulus.value;
        if (plain.value == 0) {
            UNROLL
            for (int word = 0; word < Count; word++) {
                result[word] = reduce_centred(last[word], value, modulus);
            }
        } else {
            UNROLL
            for (int word = 0; word < Count; word++) {
                result[word] = multiply_add(multiple(last[word]), value, last[word], modulus);
            }
        }
    }

    // Both operands are canonical.
    DEVICE u64 quotient(u64 dividend, u64 remainder, u32 limb, u64 q) const {
        return multiply(dividend + q - remainder, load_constant(inverses + limb), q);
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
    // If a rescale by the prime q is merged in, 1 / q modulo each prime, which multiplies the target. Otherwise null.
    const Shoup *rescale_inverses;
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

    // d + P * e, for any d and an e below 2^63.
    DEVICE u64 merge(u64 by_special, u64 by_last, const BarrettModulus &modulus) const {
        return multiply_add(by_last, special.prime->modulus.value, by_special, modulus);
    }
};
