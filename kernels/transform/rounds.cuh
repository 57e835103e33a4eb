// A round: consecutive stages of a transform over the values that one thread holds in registers.
//
// The forward stages have Cooley-Tukey butterflies and the inverse ones Gentleman-Sande, with twiddles in bit-reversed
// order, as in Longa and Naehrig, "Speeding up the Number Theoretic Transform for Faster Ideal Lattice-Based
// Cryptography".
//
// Stage s of a round splits the values into 2^s blocks, and `twiddle(s, block)` gives each block's twiddle. Stages
// below First are left out. Bit s of `reductions` says that stage s needs a lazy reduction.
#pragma once

#include "common/arithmetic.cuh"

template <int LogCount, class Butterfly>
DEVICE void for_each_pair(int stage, Butterfly butterfly) {
    const int gap = 1 << (LogCount - 1 - stage);
    UNROLL
    for (int pair = 0; pair < 1 << (LogCount - 1); pair++) {
        const int block = pair / gap;
        const int first = pair + block * gap;
        butterfly(block, first, first + gap);
    }
}

// Runs `work` if that bit is set. A plain `if` around so little becomes predicated instructions, which take their time
// whether they apply or not; a loop stays a branch.
template <class Work>
DEVICE void branch_on_bit(u32 bits, int bit, Work work) {
    NO_UNROLL
    for (u32 pending = bits & (1U << bit); pending != 0; pending &= pending - 1) {
        work();
    }
}

template <int LogCount, class Arithmetic>
DEVICE void reduce_first_of_pairs(const Arithmetic &field, typename Arithmetic::Value *values, u32 reductions,
                                  int stage) {
    branch_on_bit(reductions, stage, [&] {
        for_each_pair<LogCount>(stage, [&](int, int x, int) { values[x] = field.reduce_lazy(values[x]); });
    });
}

// Only the first value of a pair needs a lazy reduction, since the product with the twiddle reduces the second.
template <int LogCount, int First, class Arithmetic, class Twiddles>
DEVICE void forward_round(const Arithmetic &field, typename Arithmetic::Value *values, u32 reductions,
                          Twiddles twiddle) {
    const auto run = [&](u32 due) {
        UNROLL
        for (int stage = First; stage < LogCount; stage++) {
            reduce_first_of_pairs<LogCount>(field, values, due, stage);
            for_each_pair<LogCount>(
                stage, [&](int block, int x, int y) { field.forward(values[x], values[y], twiddle(stage, block)); });
        }
    };
    // Most rounds need no reduction, and without the branches their stages can overlap.
    if ((reductions & ((1U << LogCount) - (1U << First))) == 0) {
        run(0);
    } else {
        run(reductions);
    }
}

// The inverse of twiddle 2^s + b is minus twiddle 2^(s+1) - 1 - b, so one table serves both directions: the caller
// mirrors the index, and the butterfly takes its difference the other way round.
template <int LogCount, int First, class Arithmetic, class Twiddles>
DEVICE void inverse_round(const Arithmetic &field, typename Arithmetic::Value *values, u32 reductions,
                          Twiddles twiddle) {
    UNROLL
    for (int stage = LogCount - 1; stage >= First; stage--) {
        for_each_pair<LogCount>(
            stage, [&](int block, int x, int y) { field.inverse(values[x], values[y], twiddle(stage, block)); });
        reduce_first_of_pairs<LogCount>(field, values, reductions, stage);
    }
}

// Calls `work` with each index below Count. The loop is unrolled, so arrays that it indexes stay in registers.
template <int Count, class Work>
DEVICE void repeat(Work work) {
    UNROLL
    for (int index = 0; index < Count; index++) {
        work(index);
    }
}

// Takes any words to [0, 3q). From 2^32 on, a prime's quotients fit half a word.
template <int Count>
DEVICE void reduce_words_lazy(const Prime &prime, u64 *words) {
    if (prime.reduction_shift == 32) {
        const Integers field(prime);
        repeat<Count>([&](int word) { words[word] = field.reduce_lazy(words[word]); });
    } else {
        repeat<Count>([&](int word) { words[word] = reduce_lazy(words[word], prime.modulus); });
    }
}
