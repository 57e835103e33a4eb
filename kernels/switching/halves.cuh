// The arithmetic of key decomposition's auxiliary primes, with the interface of those in common/arithmetic.cuh.
//
// A word holds residues modulo two primes between 2^29 and 2^30, one in each half. A 32-bit Shoup product takes a
// quarter of a 64-bit one's time, and needs no FP64, which most cards are slow at. The butterflies are Harvey's, with
// his correction in each, since these primes have no bits to spare.
//
// No function here corrects a constant factor. `from_word` and `total` each leave one of 2^-32, and the inverse
// transform one of N. A prepared key is scaled to cancel them all.
#pragma once

#include "common/layout.cuh"

constexpr u32 HALF_PRIME_BITS = 30;
// `Halves::fraction` has so many bits after the point.
constexpr u32 FRACTION_BITS = 56;

struct HalfPrimes {
    u32 moduli[2];
    // 1 / q modulo 2^32, and floor(2^FRACTION_BITS / q).
    u32 inverses[2];
    u32 reciprocals[2];
    // As those of a Prime, with 2^32 for 2^64. Each word has both primes' halves.
    const void *low_twiddles;
    const u64 *high_twiddles;
    u32 log_low_count;
    u32 padding;
};

class Halves {
public:
    struct Value {
        u32 halves[2];
    };
    using Twiddle = Shoup;

    // After `reduce_sum` each half is below 2^33 q, and has room for four products.
    struct Sum {
        u64 halves[2];
    };

    DEVICE explicit Halves(const HalfPrimes &primes) : primes_(primes), q_{primes.moduli[0], primes.moduli[1]} {}

    DEVICE const HalfPrimes &prime() const { return primes_; }
    DEVICE static u32 forward_reductions() { return 0; }
    DEVICE static u32 inverse_reductions() { return 0; }
    // A block stages its twiddles once for many digits, so composing them costs next to nothing.
    DEVICE static const u64 *row_twiddles() { return nullptr; }

    // A word below 2^62 to its residues times 2^-32, below 3q.
    DEVICE Value from_word(u64 word) const {
        return each([&](int half) { return montgomery_lazy(word, half); });
    }

    DEVICE static Value from_bits(u64 bits) { return {{u32(bits), u32(bits >> 32)}}; }
    DEVICE static u64 to_bits(Value x) { return x.halves[0] | u64(x.halves[1]) << 32; }

    // [0, 4q) to [0, 2q).
    DEVICE Value reduce_lazy(Value x) const {
        return each([&](int half) { return subtract_half_if_at_least(x.halves[half], 2 * q_[half]); });
    }

    // From [0, 4q).
    DEVICE u64 canonical(Value x) const {
        return to_bits(
            each([&](int half) { return subtract_half_if_at_least(reduce_lazy(x).halves[half], q_[half]); }));
    }

    // Values stay below 4q.
    DEVICE void forward(Value &x, Value &y, Twiddle w) const {
        const Value first = reduce_lazy(x);
        const Value product = multiply_lazy(y, w);
        x = each([&](int half) { return first.halves[half] + product.halves[half]; });
        y = difference_lazy(first, product);
    }

    // With the negated twiddle. Values stay below 2q.
    DEVICE void inverse(Value &x, Value &y, Twiddle w) const {
        const Value difference = difference_lazy(y, x);
        x = reduce_lazy(each([&](int half) { return x.halves[half] + y.halves[half]; }));
        y = multiply_lazy(difference, w);
    }

    // Gives the bits of values below 2q.
    DEVICE void finish_inverse(Value x, Value y, u64 &first, u64 &second) const {
        inverse(x, y, load_constant(static_cast<const Twiddle *>(primes_.low_twiddles) + 1));
        first = to_bits(x);
        second = to_bits(y);
    }

    // `a` is below 2q, and `b` below q.
    DEVICE static void accumulate(Sum &sum, Value a, Value b) {
        sum.halves[0] += u64(a.halves[0]) * b.halves[0];
        sum.halves[1] += u64(a.halves[1]) * b.halves[1];
    }

    // Below 2^34 q to below 2^33 q.
    DEVICE void reduce_sum(Sum &sum) const {
        const Value high = reduce_lazy(each([&](int half) { return u32(sum.halves[half] >> 32); }));
        sum = {{u32(sum.halves[0]) | u64(high.halves[0]) << 32, u32(sum.halves[1]) | u64(high.halves[1]) << 32}};
    }

    // What `reduce_sum` has left, times 2^-32, below 2q.
    DEVICE Value total(Sum sum) const {
        return reduce_lazy(each([&](int half) { return montgomery_lazy(sum.halves[half], half); }));
    }

    // As those of Integers.
    DEVICE Twiddle unpack(u64 companions) const {
        return {to_bits(each([&](int half) { return high_half(from_bits(companions).halves[half], q_[half]) + 1; })),
                companions};
    }

    DEVICE u64 compose(u64 high, Twiddle low) const {
        const Value product = from_bits(canonical(multiply_lazy(from_bits(high), low)));
        return to_bits(each([&](int half) { return -product.halves[half] * primes_.inverses[half]; }));
    }

    // The sum of each half over its prime, for halves below 2q. It is short by less than 2^-24.
    DEVICE u64 fraction(Value x) const {
        return u64(x.halves[0]) * primes_.reciprocals[0] + u64(x.halves[1]) * primes_.reciprocals[1];
    }

private:
    template <class Half>
    DEVICE static Value each(Half half) {
        return {{half(0), half(1)}};
    }

    DEVICE static u32 high_half(u32 a, u32 b) { return u32(u64(a) * b >> 32); }

    // x / 2^32 modulo a half's prime, which is at most x / 2^32 + q.
    DEVICE u32 montgomery_lazy(u64 x, int half) const {
        return u32(x >> 32) + q_[half] - high_half(u32(x) * primes_.inverses[half], q_[half]);
    }

    // Values below 2q give one below 4q.
    DEVICE Value difference_lazy(Value a, Value b) const {
        return each([&](int half) { return a.halves[half] + 2 * q_[half] - b.halves[half]; });
    }

    // Any value times w, below 2q.
    DEVICE Value multiply_lazy(Value x, Twiddle w) const {
        return each([&](int half) {
            const u32 quotient = high_half(x.halves[half], from_bits(w.companion).halves[half]);
            return x.halves[half] * from_bits(w.factor).halves[half] - quotient * q_[half];
        });
    }

    const HalfPrimes &primes_;
    u32 q_[2];
};
