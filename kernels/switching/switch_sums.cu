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

KERNEL(add_up_remainders, AddUpRemainders, PAIR_THREADS, 4) {
    const BarrettModulus &modulus = params.output.modulus();
    const auto total = [&](const Divisor &divisor, const Polys &source) {
        WordPair sums = {};
        UNROLL_TWICE
        for (u32 term = 0; term < params.terms; term++) {
            u64 remainders[2];
            divisor.remainders<2>(load_pair(source, 2 * term + blockIdx.z, 0).words, modulus, remainders);
            repeat<2>([&](int side) { sums.words[side] = add(sums[side], remainders[side], modulus.value); });
        }
        return sums;
    };
    await_operands();
    const WordPair by_special = total(params.divisors.special, params.by_special);
    const WordPair by_last = params.by_last.words != nullptr ? total(params.divisors.last, params.by_last) : WordPair{};
    params.output.store(blockIdx.z,
                        [&](int side) { return params.divisors.merge(by_special[side], by_last[side], modulus); });
}
