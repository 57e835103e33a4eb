// The column passes of key decomposition, modulo the auxiliary primes. column_pass.cuh has the layout of a tile.
#include "switching/decomposition.cuh"
#include "switching/galois.cuh"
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
