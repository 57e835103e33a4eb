// The butterflies and products of a transform, in two arithmetics with one interface.
//
// Values are lazy: congruent to the right residue, but free to grow from stage to stage. Each function states that
// growth, and src/backend/gpu/reductions.rs works out from it at which stages `reduce_lazy` is due. A transform starts
// from magnitudes below 4q (forward) or q (inverse).
//
// Integers follows Harvey, "Faster arithmetic for number-theoretic transforms", without his correction in every
// butterfly. Floats has the FMA product of van der Hoeven, Lecerf and Quintin, "Modular SIMD arithmetic in Mathemagix".
#pragma once

#include "common/layout.cuh"

// For every prime. Values are unsigned words.
class Integers {
public:
    using Value = u64;
    using Twiddle = Shoup;

    // Holds up to 64 products, each of a canonical word and a value that has been through `reduce_for_product`.
    using Sum = Wide;

    DEVICE explicit Integers(const Prime &prime)
        : prime_(prime), minus_q_(-prime.modulus.value), three_q_(prime.three_q),
          reduction_factor_(prime.reduction_factor), reduction_shift_(prime.reduction_shift),
          forward_reductions_(prime.forward_reductions) {}

    DEVICE const Prime &prime() const { return prime_; }
    DEVICE u32 forward_reductions() const { return forward_reductions_; }
    DEVICE u32 inverse_reductions() const { return prime_.inverse_reductions; }
    DEVICE u64 *row_twiddles() const { return prime_.row_twiddles; }

    // A word below 4q.
    DEVICE static Value from_word(u64 word) { return word; }

    // Lazy values cross memory between passes as they are.
    DEVICE static Value from_bits(u64 bits) { return bits; }
    DEVICE static u64 to_bits(Value x) { return x; }

    // Takes x below 2^(32 + reduction_shift) to [0, 3q). This is Barrett reduction with a 32-bit quotient, which loses
    // less than one each to the shift, the factor and the floor.
    DEVICE Value reduce_lazy(Value x) const {
        const u32 quotient = u32(u64(u32(x >> reduction_shift_)) * reduction_factor_ >> 32);
        return x + quotient * minus_q_;
    }

    // To a word below 3q.
    DEVICE u64 word_lazy(Value x) const { return reduce_lazy(x); }

    DEVICE u64 canonical(Value x) const { return reduce_from_4q(reduce_lazy(x), -minus_q_); }

    // Cooley-Tukey. x below B and any y give values below B + 3q.
    DEVICE void forward(Value &x, Value &y, Twiddle w) const {
        const u64 product = multiply_lazy(y, w, minus_q_);
        y = x + three_q_ - product;
        x += product;
    }

    // Gentleman-Sande, with the negated twiddle. Values below B <= offset give x below 2B and y below 3q.
    DEVICE void inverse(Value &x, Value &y, Twiddle w) const {
        const u64 difference = y + prime_.offset - x;
        x += y;
        y = multiply_lazy(difference, w, minus_q_);
    }

    // The inverse's last butterfly, which also divides by N. Gives canonical words.
    DEVICE void finish_inverse(Value x, Value y, u64 &first, u64 &second) const {
        first = multiply(x + y, prime_.scales[0], -minus_q_);
        second = multiply(y + prime_.offset - x, prime_.scales[1], -minus_q_);
    }

    DEVICE static void accumulate(Sum &sum, Value a, Value b) { multiply_accumulate(sum, a, b); }
    DEVICE static void reduce_sum(Sum & /*sum*/) {}

    // To [0, q).
    DEVICE Value total(Sum sum) const { return reduce(sum, prime_.modulus); }
    DEVICE u64 canonical_total(Sum sum) const { return total(sum); }

    // Tables keep only the Shoup companion of a twiddle w. Since w * 2^64 = companion * q + r with 0 < r < q, w is the
    // high word of companion * q, plus one.
    DEVICE Twiddle unpack(u64 companion) const { return {high_product(companion, -minus_q_) + 1, companion}; }

    // The companion of the product of two twiddles. `high` is the first times 2^64 modulo q, so the modular product is
    // the r of `unpack`, and the companion is -r / q modulo 2^64.
    DEVICE u64 compose(u64 high, Twiddle low) const { return multiply(high, low, -minus_q_) * prime_.minus_inverse; }

private:
    const Prime &prime_;
    u64 minus_q_;
    u64 three_q_;
    u32 reduction_factor_;
    u32 reduction_shift_;
    u32 forward_reductions_;
};

// For primes below 2^50. Values are signed integers held in doubles, and every operation on them is exact.
class Floats {
public:
    using Value = double;
    using Twiddle = double;

    // After `reduce_sum` it has room for seven products: each is at most q, and 7.5q is below 2^53.
    using Sum = double;

    DEVICE explicit Floats(const Prime &prime)
        : prime_(prime), q_(from_word(prime.modulus.value)), reciprocal_(prime.reciprocal),
          forward_reductions_(prime.forward_reductions) {}

    DEVICE const Prime &prime() const { return prime_; }
    DEVICE u32 forward_reductions() const { return forward_reductions_; }
    DEVICE u32 inverse_reductions() const { return prime_.inverse_reductions; }
    DEVICE u64 *row_twiddles() const { return prime_.row_twiddles; }

    // A word below 2^52, placed in the mantissa of 2^52.
    DEVICE static Value from_word(u64 word) { return double_of(word | bits_of(0x1p52)) - 0x1p52; }

    DEVICE static Value from_bits(u64 bits) { return double_of(bits); }
    DEVICE static u64 to_bits(Value x) { return bits_of(x); }

    // |x| below 2^53 to at most q/2 + 1.
    DEVICE Value reduce_lazy(Value x) const { return fma(-nearest_quotient(x), q_, x); }

    // |x| below 2^53 to a word below 2q.
    DEVICE u64 word_lazy(Value x) const {
        return bits_of(reduce_lazy(x) + ROUNDER) + (prime_.modulus.value - bits_of(ROUNDER));
    }

    DEVICE u64 canonical(Value x) const { return canonical_small(reduce_lazy(x)); }

    // |y| below 2^52. Magnitudes grow by at most q/2 + |y| q / 2^53.
    DEVICE void forward(Value &x, Value &y, Twiddle w) const {
        const double product = multiply_lazy(y, w);
        y = x - product;
        x += product;
    }

    // |y - x| below 2^52. The twiddle is the negated one.
    DEVICE void inverse(Value &x, Value &y, Twiddle w) const {
        const double difference = y - x;
        x += y;
        y = multiply_lazy(difference, w);
    }

    // |x| + |y| below 2^52, so that each product is below q.
    DEVICE void finish_inverse(Value x, Value y, u64 &first, u64 &second) const {
        first = canonical_small(multiply_lazy(x + y, double_of(prime_.scales[0].factor)));
        second = canonical_small(multiply_lazy(y - x, double_of(prime_.scales[1].factor)));
    }

    // |a * b| below 2^51 q.
    DEVICE void accumulate(Sum &sum, Value a, Value b) const { sum += multiply_lazy(a, b); }
    DEVICE void reduce_sum(Sum &sum) const { sum = reduce_lazy(sum); }

    // To at most q/2 + 1.
    DEVICE Value total(Sum sum) const { return reduce_lazy(sum); }
    DEVICE u64 canonical_total(Sum sum) const { return canonical(sum); }

    DEVICE static Twiddle unpack(u64 bits) { return double_of(bits); }
    DEVICE u64 compose(u64 high, Twiddle low) const {
        return bits_of(reduce_lazy(multiply_lazy(double_of(high), low)));
    }

private:
    // Adding this leaves no bits for a fraction, and the integer part of a value below 2^51 in the mantissa.
    static constexpr double ROUNDER = 0x1.8p52;

    DEVICE double nearest_quotient(double x) const { return fma(x, reciprocal_, ROUNDER) - ROUNDER; }

    // |a * b| below 2^51 q, to at most q/2 + |a * b| / 2^52: the product and the reciprocal are each rounded once.
    // The FMA recovers what rounding took from the product, and the remainder is an integer below 2^53.
    DEVICE double multiply_lazy(double a, double b) const {
        const double high = a * b;
        return fma(-nearest_quotient(high), q_, high) + fma(a, b, -high);
    }

    // |x| below q.
    DEVICE u64 canonical_small(double x) const {
        const u64 signed_word = bits_of(x + ROUNDER) - bits_of(ROUNDER);
        return signed_word + (prime_.modulus.value & u64(i64(signed_word) >> 63));
    }

    const Prime &prime_;
    double q_;
    double reciprocal_;
    u32 forward_reductions_;
};

// Calls `work` with the arithmetic that suits `prime`. A whole block takes the same one.
template <class Work>
DEVICE void with_arithmetic(const Prime &prime, Work work) {
    if (prime.is_floating != 0) {
        work(Floats(prime));
    } else {
        work(Integers(prime));
    }
}
