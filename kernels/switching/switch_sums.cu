// The sums over the terms of a sum of key switches, which src/backend/cpu/steps/switch_sum.rs derives. The grids are
// those of pointwise.cuh.
#include "pointwise/pointwise.cuh"
#include "switching/division.cuh"
#include "transform/rounds.cuh"

struct AddUp {
    Output output;
    // The terms, one after another. Each has as many polynomials as the grid.
    Polys source;
    u32 terms;
    // Otherwise the sums stay integers, below `terms` times their prime.
    u32 reduces;
};

// The words of all terms have to add up to less than 2^64.
KERNEL(add_up, AddUp, PAIR_THREADS, 4) {
    u64 sums[2] = {};
    await_operands();
    UNROLL_TWICE
    for (u32 term = 0; term < params.terms; term++) {
        const WordPair words = load_pair(params.source, term * gridDim.z + blockIdx.z);
        repeat<2>([&](int side) { sums[side] += words[side]; });
    }
    params.output.store(blockIdx.z, [&](int side) {
        return params.reduces != 0 ? reduce(sums[side], params.output.modulus()) : sums[side];
    });
}

struct AddUpRemainders {
    Output output;
    // Two polynomials for each term, in coefficient form: its sums modulo P, and its key switch modulo the last prime.
    // The second is null unless the terms are rescaled.
    Polys by_special;
    Polys by_last;
    BothDivisors divisors;
    u64 terms;
};

// The results are below 3q.
KERNEL(add_up_remainders, AddUpRemainders, PAIR_THREADS, 4) {
    const Prime &prime = params.output.base[blockIdx.y];
    const u64 q = prime.modulus.value;
    const auto total = [&](const Divisor &divisor, const Polys &source) {
        WordPair sums = {};
        UNROLL_TWICE
        for (u32 term = 0; term < params.terms; term++) {
            WordPair last = load_pair(source, 2 * term + blockIdx.z, 0);
            u64 remainders[2];
            divisor.shift<2>(last.words);
            divisor.remainders_lazy<2>(last.words, blockIdx.y, prime, remainders);
            repeat<2>([&](int side) { sums.words[side] = reduce_from_4q(sums[side] + remainders[side], q); });
        }
        return sums;
    };
    await_operands();
    WordPair merged = total(params.divisors.special, params.by_special);
    const WordPair by_last = params.by_last.words != nullptr ? total(params.divisors.last, params.by_last) : WordPair{};
    params.divisors.merge_lazy<2>(merged.words, by_last.words, blockIdx.y, prime);
    params.output.store(blockIdx.z, [&](int side) { return merged[side]; });
}
