// The division of a polynomial by one of its primes, P, which ends a key switch or makes a rescale. It removes a
// remainder that is known from the limb modulo P, and multiplies each other limb by 1 / P.
//
// This is the rescaling of Cheon, Han, Kim, Kim and Song, "A Full RNS Variant of Approximate Homomorphic Encryption".
// Division in src/math/chain.rs gives the remainder for each scheme.
#pragma once

#include "galois.cuh"

struct Divisor {
    const Prime *prime;
    // 1 / P modulo each earlier prime.
    const Shoup *inverses;
    // For BGV, t and -1 / P modulo t. Otherwise t is zero.
    BarrettModulus plain;
    u64 plain_factor;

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
                result[word] =
                    multiply_add(multiply_add(last[word], plain_factor, 0, plain), value, last[word], modulus);
            }
        }
    }

    // Both operands are canonical.
    DEVICE u64 quotient(u64 dividend, u64 remainder, u32 limb, u64 q) const {
        return multiply(dividend + q - remainder, load_constant(inverses + limb), q);
    }
};

// The end of a key switch or a rescale: target = dividend / P. A key switch has two polynomials for each ciphertext of
// its batch, and adds to them the `addend_count` that come before the switched one in that ciphertext.
struct Quotient {
    Polys dividend;
    Polys addend;
    Polys target;
    const Prime *primes;
    Divisor divisor;
    Witness witness;
    // Applies to the addend.
    Galois galois;
    u32 addend_count;
    u32 polys;

    DEVICE bool has_addend(u32 poly) const { return poly % 2 < addend_count; }
    DEVICE const u64 *addend_limb(u32 poly, u32 limb) const {
        return addend.limb(poly / 2 * (addend_count + 1) + poly % 2, limb);
    }
};
