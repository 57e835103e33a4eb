// Modular arithmetic on words, for any modulus q below 2^61. Unless a name ends in _lazy, results are in [0, q).
//
// A product with a constant is Shoup's, as in Harvey, "Faster arithmetic for number-theoretic transforms". Any other is
// reduced by Barrett's method.
#pragma once

#include "common/ptx.cuh"

struct BarrettModulus {
    u64 value;
    // floor((2^128 - 1) / q)
    Wide ratio;
};

// A factor w in [0, q) with floor(w * 2^64 / q).
struct alignas(16) Shoup {
    u64 factor;
    u64 companion;
};

DEVICE Shoup load_constant(const Shoup *address) {
    const ulonglong2 pair = load_constant(reinterpret_cast<const ulonglong2 *>(address));
    return {pair.x, pair.y};
}

DEVICE BarrettModulus load_constant(const BarrettModulus *address) {
    return {load_constant(&address->value), {load_constant(&address->ratio.low), load_constant(&address->ratio.high)}};
}

// Operands in [0, q).
DEVICE u64 add(u64 a, u64 b, u64 q) {
    return subtract_if_at_least(a + b, q);
}

// Operands in [0, q).
DEVICE u64 subtract(u64 a, u64 b, u64 q) {
    return subtract_if_at_least(a + q - b, q);
}

// Operand in [0, 4q).
DEVICE u64 reduce_from_4q(u64 x, u64 q) {
    return subtract_if_at_least(subtract_if_at_least(x, 2 * q), q);
}

// Any word times w, in [0, 3q): Shoup's quotient is at most one short, and the short product one more.
DEVICE u64 multiply_lazy(u64 x, Shoup w, u64 minus_q) {
    return sum_of_products(x, w.factor, short_high_product(x, w.companion), minus_q);
}

// Any word times w.
DEVICE u64 multiply(u64 x, Shoup w, u64 q) {
    return reduce_from_4q(multiply_lazy(x, w, -q), q);
}

// Barrett reduction of any word, to [0, 2q).
DEVICE u64 reduce_lazy(u64 x, const BarrettModulus &modulus) {
    return x - high_product(x, modulus.ratio.high) * modulus.value;
}

DEVICE u64 reduce(u64 x, const BarrettModulus &modulus) {
    return subtract_if_at_least(reduce_lazy(x, modulus), modulus.value);
}

// floor(x / q) modulo 2^64, less 0 to 6: up to one each is lost to the ratio and to the lowest product, and up to two
// to each short product with its dropped fraction.
DEVICE u64 estimate_quotient(Wide x, const BarrettModulus &modulus) {
    return x.high * modulus.ratio.high + short_high_product(x.high, modulus.ratio.low) +
           short_high_product(x.low, modulus.ratio.high);
}

// Barrett reduction of any 128-bit integer.
DEVICE u64 reduce(Wide x, const BarrettModulus &modulus) {
    const u64 q = modulus.value;
    return reduce_from_4q(subtract_if_at_least(x.low - estimate_quotient(x, modulus) * q, 4 * q), q);
}

// floor(x / q), where that fits a word.
DEVICE u64 divide(Wide x, const BarrettModulus &modulus) {
    u64 quotient = estimate_quotient(x, modulus);
    u64 remainder = x.low - quotient * modulus.value;
    UNROLL
    for (u64 step = 4; step > 0; step /= 2) {
        quotient += select_if_at_least(remainder, step * modulus.value, step, 0);
        remainder = subtract_if_at_least(remainder, step * modulus.value);
    }
    return quotient;
}

// a * b + c, for a and b below 2^63 and any c.
DEVICE u64 multiply_add(u64 a, u64 b, u64 c, const BarrettModulus &modulus) {
    Wide sum = {c, 0};
    multiply_accumulate(sum, a, b);
    return reduce(sum, modulus);
}

// The residue of x, or of x - m where x is ceil(m / 2) or more. x is in [0, m).
DEVICE u64 reduce_centred(u64 x, u64 m, const BarrettModulus &modulus) {
    const u64 wrap = select_if_at_least(x, (m + 1) / 2, reduce(m, modulus), 0);
    return subtract(reduce(x, modulus), wrap, modulus.value);
}
