// One coefficient as a long integer, by the Chinese remainder theorem as Composition in src/math/slots.rs describes it.
//
// The integer has a word for each limb, the lowest first. It lies in local memory, which is part of device memory.
#pragma once

#include "common/layout.cuh"

// a - b - borrow, updating the borrow.
DEVICE u64 subtract_word(u64 a, u64 b, u64 &borrow) {
    const u64 difference = a - b - borrow;
    borrow = ((~a & b) | (~(a ^ b) & difference)) >> 63;
    return difference;
}

// All ones where the long integer `words` is below `bound`.
template <class Words>
DEVICE u64 mask_if_below(Words words, const u64 *bound, u32 count) {
    u64 borrow = 0;
    for (u32 word = 0; word < count; word++) {
        subtract_word(words(word), load_constant(bound + word), borrow);
    }
    return -borrow;
}

// Makes the integer below the product of the primes that has `residue(limb)` modulo each. `params.integers` is that
// product, then each cofactor. Returns all ones if the integer is below half of the product, and so stands for itself.
template <class Params, class Residue>
DEVICE u64 compose_integer(const Params &params, Residue residue, u64 *integer) {
    const u32 limbs = params.source.stride;
    const u64 *product = params.integers;
    for (u32 word = 0; word < limbs; word++) {
        integer[word] = 0;
    }
    for (u32 limb = 0; limb < limbs; limb++) {
        const u64 scaled =
            multiply(residue(limb), load_constant(params.factors + limb), params.primes[limb].modulus.value);
        const u64 *cofactor = params.integers + (limb + 1) * limbs;
        u64 carry = 0;
        for (u32 word = 0; word < limbs; word++) {
            const u64 factor = load_constant(cofactor + word);
            const u64 low = scaled * factor + carry;
            integer[word] += low;
            carry = high_product(scaled, factor) + select_if_at_least(low, carry, 0, 1) +
                    select_if_at_least(integer[word], low, 0, 1);
        }
        // Primes have at most 60 bits, so twice the product fits.
        const u64 is_reduced = mask_if_below([&](u32 word) { return integer[word]; }, product, limbs);
        u64 borrow = 0;
        for (u32 word = 0; word < limbs; word++) {
            integer[word] = subtract_word(integer[word], load_constant(product + word) & ~is_reduced, borrow);
        }
    }
    const auto doubled = [&](u32 word) { return integer[word] << 1 | (word > 0 ? integer[word - 1] >> 63 : 0); };
    return mask_if_below(doubled, product, limbs);
}

// Wipes the integer, and returns zero. The caller has to put that into its result: it is read from a word that the
// compiler cannot predict, which keeps it from dropping any of the stores.
DEVICE u64 wipe_integer(u64 *integer, u32 limbs) {
    for (u32 word = 0; word < limbs; word++) {
        integer[word] = 0;
    }
    return integer[threadIdx.x % limbs];
}
