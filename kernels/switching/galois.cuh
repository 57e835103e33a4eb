// Reading a polynomial as if x^g had been substituted for x, so that a rotation needs no pass of its own. In NTT form
// that permutes the words of a limb, and in coefficient form it also negates some.
#pragma once

#include "transform/rounds.cuh"

struct Galois {
    // g, and its inverse modulo 2N. Both are 1 for no substitution.
    u32 element;
    u32 inverse;

    // Word i in NTT form is the value at the root to the power 2 * reverse(i) + 1. The permutation maps each aligned
    // block of words to another, so a warp still uses all of each 32-byte sector that it reads.
    DEVICE u32 source_index(u32 index, u32 log_degree) const {
        const u32 exponent = (reverse_word(index) >> (31 - log_degree) | 1) * element;
        return reverse_word(exponent >> 1 << (32 - log_degree));
    }

    DEVICE u64 load_value(const u64 *limb, u32 index, u32 log_degree) const {
        return load(limb + source_index(index, log_degree));
    }

    DEVICE u64 load_coefficient(const u64 *limb, u32 index, u32 log_degree, u64 q) const {
        return load_power(limb, index * inverse, log_degree, q);
    }

    // The coefficients that a thread of a column pass starts with.
    template <class Pass>
    DEVICE void load_tile(const u64 *limb, u32 log_degree, const Prime &prime, u64 *words) const {
        if (element != 1) {
            repeat<Pass::WORDS>([&](int word) {
                words[word] = load_coefficient(limb, Pass::outer_index(word), log_degree, prime.modulus.value);
            });
        } else {
            Pass::load_outer(limb, words);
        }
    }

    // The coefficient of x^exponent, for any exponent, given that x^N = -1.
    DEVICE static u64 load_power(const u64 *limb, u32 exponent, u32 log_degree, u64 q) {
        const u64 word = load(limb + (exponent & ((1U << log_degree) - 1)));
        return select_if_at_least(exponent >> log_degree & 1, 1, subtract(0, word, q), word);
    }
};
