// The ways to reduce a product. Each takes x and w in [0, q), for an odd q, and gives x w mod q.
//
// `factor` prepares w on the host. Only Shoup's method does work there.
#pragma once

#include "common/platform.cuh"

#include <cmath>
#include <type_traits>

namespace algorithms {

template <class Word>
inline constexpr u32 word_bits = 8 * sizeof(Word);

template <class Word>
using Wide = std::conditional_t<sizeof(Word) == 4, u64, __uint128_t>;

template <class Word>
DEVICE Word high_product(Word x, Word y) {
    return static_cast<Word>(Wide<Word>{x} * y >> word_bits<Word>);
}

/// x - bound if that is not negative, and otherwise x.
template <class Word>
DEVICE Word correct(Word x, Word bound) {
    const Word difference = x - bound;
    return difference < x ? difference : x;
}

template <class W>
struct BuiltinRemainder {
    using Word = W;
    using Factor = W;
    static constexpr u32 max_bits = word_bits<W>;

    explicit BuiltinRemainder(u64 modulus) : q(static_cast<W>(modulus)) {}

    Factor factor(u64 w) const { return static_cast<W>(w); }
    DEVICE W multiply(W x, Factor w) const { return static_cast<W>(Wide<W>{x} * w % q); }

    W q;
};

/// With m the length of q, estimates the quotient from the product less its lowest m - Kept bits and from
/// 2^(2m + Extra) / q. The estimate is short by at most `Corrections`.
template <class W, u32 Extra, u32 Kept, u32 Corrections>
struct Barrett {
    using Word = W;
    using Factor = W;
    /// The reciprocal has m + Extra + 1 bits, and a remainder before its corrections up to m + 2.
    static constexpr u32 max_bits = word_bits<W> - (Extra > 1 ? Extra + 1 : 2);

    explicit Barrett(u64 modulus) : q(static_cast<W>(modulus)) {
        const u32 length = 64 - __builtin_clzll(modulus);
        dropped = length - Kept;
        // Moved to the top of the word, which turns a variable shift of two words into a high product.
        reciprocal = static_cast<W>((Wide<W>{1} << (2 * length + Extra)) / q) << (word_bits<W> - length - Extra - 1);
    }

    Factor factor(u64 w) const { return static_cast<W>(w); }

    DEVICE W multiply(W x, Factor w) const {
        const W low = x * w;
        const W top = high_product(x, w) << (word_bits<W> - dropped) | low >> dropped;
        W remainder = low - (high_product(top, reciprocal) >> (Kept - 1)) * q;
        UNROLL
        for (u32 i = 0; i < Corrections; ++i) {
            remainder = correct(remainder, q);
        }
        return remainder;
    }

    W q;
    W reciprocal;
    u32 dropped;
};

template <class W>
using ClassicalBarrett = Barrett<W, 0, 1, 2>;
template <class W>
using DhemQuisquater = Barrett<W, 3, 2, 1>;
template <class W>
using OneCorrectionBarrett = Barrett<W, 1, 2, 1>;

template <class W>
struct Shoup {
    using Word = W;
    struct alignas(2 * sizeof(W)) Factor {
        W value;
        W quotient;
    };
    static constexpr u32 max_bits = word_bits<W> - 1;

    explicit Shoup(u64 modulus) : q(static_cast<W>(modulus)) {}

    Factor factor(u64 w) const {
        return {static_cast<W>(w), static_cast<W>((static_cast<Wide<W>>(w) << word_bits<W>) / q)};
    }

    /// Takes any x, and gives a result in [0, 2q).
    DEVICE W multiply_lazy(W x, Factor w) const { return x * w.value - high_product(x, w.quotient) * q; }
    DEVICE W multiply(W x, Factor w) const { return correct(multiply_lazy(x, w), q); }

    W q;
};

/// The quotient is below 2^50 and suffers two relative errors of 2^-53, so its rounded estimate is off by less than
/// 3/4. The remainder then lies in (-q, q), and both sums that form it are exact.
struct Fp64 {
    using Word = double;
    using Factor = double;
    static constexpr u32 max_bits = 50;

    explicit Fp64(u64 modulus) : q(static_cast<double>(modulus)), reciprocal(1 / q) {}

    Factor factor(u64 w) const { return static_cast<double>(w); }

    DEVICE double multiply(double x, Factor w) const {
        constexpr double rounder = 0x1.8p52;
        const double high = x * w;
        const double quotient = fma(high, reciprocal, rounder) - rounder;
        const double remainder = fma(-quotient, q, high) + fma(x, w, -high);
        // A CPU's compiler would turn a comparison into a branch. The second term is never -0, and so nor is the sum.
        return remainder + double_of(bits_of(q) & (static_cast<i64>(bits_of(remainder)) >> 63));
    }

    double q;
    double reciprocal;
};

} // namespace algorithms
