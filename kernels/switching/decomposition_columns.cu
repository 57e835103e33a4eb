// The column passes of key decomposition. column_pass.cuh has the layout of a tile.
#include "switching/decomposition.cuh"
#include "switching/division.cuh"
#include "transform/column_pass.cuh"

struct SpreadHalves {
    // In coefficient form. A polynomial has so many `digits` as limbs, modulo the `primes`.
    Polys source;
    // A polynomial for each digit.
    Polys target;
    const Prime *primes;
    const HalfPrimes *auxiliary;
    Galois galois;
    u32 digits;
    // The source is what lift_key made instead. It counts as one digit, of which each block takes another limb.
    u32 is_lifted;
};

// As spread_digits in switch_columns.cu. The grid is tiles by the digits of all polynomials by groups of limbs.
template <int LogRows>
DEVICE void spread_halves(const SpreadHalves &params) {
    using Pass = ColumnPass<LogRows>;
    const Pass pass;
    const u32 digit = blockIdx.y % params.digits;
    const u64 *source = params.source.limb(blockIdx.y / params.digits, digit + params.is_lifted * blockIdx.z);
    u64 words[Pass::WORDS];
    await_operands();
    params.galois.load_tile<Pass>(source, params.source.log_degree, params.primes[digit], words);
    for (u32 limb = blockIdx.z; limb < params.target.stride; limb += gridDim.z) {
        pass.forward_in(Halves(params.auxiliary[limb]), words, params.target.limb(blockIdx.y, limb));
    }
}

KERNEL_FAMILY(spread_halves, SpreadHalves, 8, column_threads, 512)

struct InverseHalves {
    Polys target;
    const HalfPrimes *auxiliary;
};

// The grid is tiles by limbs by polynomials.
template <int LogRows>
DEVICE void inverse_halves(const InverseHalves &params) {
    using Pass = ColumnPass<LogRows>;
    const Pass pass;
    const Halves field(params.auxiliary[blockIdx.y]);
    u64 *limb = params.target.limb(blockIdx.z, blockIdx.y);
    u64 words[Pass::WORDS];
    await_operands();
    pass.load_inner(limb, words);
    pass.inverse_in(field, words);
    repeat<Pass::WORDS>([&](int word) { limb[Pass::outer_index(word)] = words[word]; });
}

KERNEL_FAMILY(inverse_halves, InverseHalves, 8, column_threads, 512)

struct MergeRemainders {
    // What return_sums left, with one limb more than the target.
    Polys source;
    // Only its last limb, which has been through the inverse row pass.
    Addend addend;
    Polys target;
    const Prime *primes;
    BothDivisors divisors;
};

// As spread_both_remainders in switch_columns.cu, for sums that have been subtracted from their remainders by the
// special prime already. The grid is tiles by polynomials by groups of limbs.
template <int LogRows>
DEVICE void merge_remainders(const MergeRemainders &params) {
    using Pass = ColumnPass<LogRows>;
    const Pass pass;
    const Divisor &last = params.divisors.last;
    const u32 last_limb = params.target.stride;
    u64 by_last[Pass::WORDS] = {};
    u64 words[Pass::WORDS];
    await_operands();
    Pass::load_outer(params.source.limb(blockIdx.y, last_limb), words);
    if (params.addend.has(blockIdx.y)) {
        pass.inverse(*last.prime, params.addend.limb(blockIdx.y, 0), by_last);
    }
    repeat<Pass::WORDS>([&](int word) {
        const u64 q = last.prime->modulus.value;
        by_last[word] =
            reduce_from_4q(params.divisors.special.quotient_lazy(0, words[word], last_limb, q) + by_last[word], q);
    });
    last.shift<Pass::WORDS>(by_last);
    for (u32 limb = blockIdx.z; limb < last_limb; limb += gridDim.z) {
        u64 second[Pass::WORDS];
        Pass::load_outer(params.source.limb(blockIdx.y, limb), words);
        last.unreduced_remainders<Pass::WORDS>(by_last, limb, params.primes[limb].modulus.value, second);
        params.divisors.merge_lazy<Pass::WORDS>(words, second, limb, params.primes[limb]);
        pass.forward(params.primes[limb], words, params.target.limb(blockIdx.y, limb));
    }
}

KERNEL_FAMILY(merge_remainders, MergeRemainders, 8, column_threads, 512)
