// Kernels in which each word of the result is computed by itself: sums, products in NTT form, permutations, and the
// steps that bring a plaintext to the ciphertext's primes. Each is the plain formula that stands above it.
#include "pointwise/pointwise.cuh"
#include "switching/division.cuh"

struct Combine {
    Output output;
    Operands operands;
    // Below 2^63.
    u64 factors[2];
    u32 subtracts;
    u32 padding;
};

// factors[0] * first +- factors[1] * second, where a missing polynomial is zero. This also negates and copies.
KERNEL(combine, Combine, PAIR_THREADS, 4) {
    const u32 poly = blockIdx.z;
    const BarrettModulus modulus = params.output.modulus();
    await_operands();
    const WordPair first = poly < params.operands.first_count ? load_pair(params.operands.first, poly) : WordPair{};
    const WordPair second = poly < params.operands.second_count ? load_pair(params.operands.second, poly) : WordPair{};
    const auto term = [&](int side) { return params.subtracts != 0 ? modulus.value - second[side] : second[side]; };
    if (params.factors[0] == 1 && params.factors[1] == 1) {
        params.output.store(poly,
                            [&](int side) { return subtract_if_at_least(first[side] + term(side), modulus.value); });
    } else {
        params.output.store(poly, [&](int side) {
            Wide sum = {};
            multiply_accumulate(sum, first[side], params.factors[0]);
            multiply_accumulate(sum, term(side), params.factors[1]);
            return reduce(sum, modulus);
        });
    }
}

struct Tensor {
    Output output;
    Operands operands;
};

// The product of two ciphertexts in NTT form: polynomial k is the sum of first[i] * second[k - i].
KERNEL(tensor, Tensor, PAIR_THREADS, 4) {
    const u32 poly = blockIdx.z;
    const Operands &operands = params.operands;
    const BarrettModulus modulus = params.output.modulus();
    await_operands();
    Wide sums[2] = {};
    const u32 lowest = poly < operands.second_count ? 0 : poly - operands.second_count + 1;
    NO_UNROLL
    for (u32 term = lowest; term <= poly && term < operands.first_count; term++) {
        const WordPair a = load_pair(operands.first, term);
        const WordPair b = load_pair(operands.second, poly - term);
        multiply_accumulate(sums[0], a[0], b[0]);
        multiply_accumulate(sums[1], a[1], b[1]);
    }
    params.output.store(poly, [&](int side) { return reduce(sums[side], modulus); });
}

struct MultiplyWords {
    Output output;
    Polys other;
};

// Each polynomial of the target times the same one of the other, in place.
KERNEL(multiply_words, MultiplyWords, PAIR_THREADS, 4) {
    const BarrettModulus modulus = params.output.modulus();
    await_operands();
    const WordPair a = load_pair(params.output.target, blockIdx.z);
    const WordPair b = load_pair(params.other, blockIdx.z);
    params.output.store(blockIdx.z, [&](int side) { return multiply_add(a[side], b[side], 0, modulus); });
}

struct Permute {
    Output output;
    Polys source;
    i64 coefficient;
    // Word i of the result comes from the exponent i * step + start.
    u32 step;
    u32 start;
};

// A Galois substitution or a product with a monomial, in coefficient form.
KERNEL(permute, Permute, PAIR_THREADS, 4) {
    const BarrettModulus modulus = params.output.modulus();
    const u64 sign = u64(params.coefficient >> 63);
    const u64 magnitude = reduce((u64(params.coefficient) ^ sign) - sign, modulus);
    const u64 factor = select_if_at_least(sign, 1, modulus.value - magnitude, magnitude);
    const u64 *source = params.source.limb(blockIdx.z, blockIdx.y);
    await_operands();
    params.output.store(blockIdx.z, [&](int side) {
        const u32 exponent = (Output::index() + side) * params.step + params.start;
        return multiply_add(Galois::load_power(source, exponent, params.source.log_degree, modulus.value), factor, 0,
                            modulus);
    });
}

struct DivideWords {
    Output output;
    Polys dividend;
    Divisor divisor;
};

// Division by the last prime in coefficient form.
KERNEL(divide_words, DivideWords, PAIR_THREADS, 4) {
    const BarrettModulus modulus = params.output.modulus();
    await_operands();
    WordPair last = load_pair(params.dividend, blockIdx.z, gridDim.y);
    const WordPair own = load_pair(params.dividend, blockIdx.z);
    u64 remainders[2];
    params.divisor.shift<2>(last.words);
    params.divisor.remainders_lazy<2>(last.words, blockIdx.y, params.output.base[blockIdx.y], remainders);
    params.output.store(blockIdx.z, [&](int side) {
        return params.divisor.quotient(own[side], remainders[side], blockIdx.y, modulus.value);
    });
}

// The layout of a plaintext: `len` coefficients modulo a small modulus. The rest are zero.
struct Plain {
    BarrettModulus modulus;
    u64 len;

    DEVICE u64 word(const u64 *words, int side) const {
        const u32 index = Output::index() + side;
        return index < len ? load(words + index) : 0;
    }
};

struct LiftPlain {
    Output output;
    Plain plain;
    // One for each polynomial.
    const u64 *sources[MOST_ENTRIES];
    u64 factor;
    u32 is_centred;
    u32 padding;
};

// Multiplies a plaintext by `factor` modulo its own modulus, and reduces it modulo each prime, as a centred value if
// `is_centred`.
KERNEL(lift, LiftPlain, PAIR_THREADS, 4) {
    const BarrettModulus modulus = params.output.modulus();
    await_operands();
    params.output.store(blockIdx.z, [&](int side) {
        const u64 word =
            multiply_add(params.plain.word(params.sources[blockIdx.z], side), params.factor, 0, params.plain.modulus);
        return params.is_centred != 0 ? reduce_centred(word, params.plain.modulus.value, modulus)
                                      : reduce(word, modulus);
    });
}

// For BFV: adds or subtracts the plaintext times Q / t, rounded as PlainScaling in src/math/chain.rs describes.
struct AddScaledPlain {
    Output output;
    Polys source;
    const u64 *words;
    Plain plain;
    const u64 *quotients;
    u64 remainder;
    u32 subtracts;
    u32 padding;
};

KERNEL(add_scaled_plain, AddScaledPlain, PAIR_THREADS, 4) {
    const BarrettModulus modulus = params.output.modulus();
    await_operands();
    const WordPair own = load_pair(params.source, blockIdx.z);
    params.output.store(blockIdx.z, [&](int side) {
        if (blockIdx.z != 0) {
            return own[side];
        }
        const u64 word = params.plain.word(params.words, side);
        Wide excess = {(params.plain.modulus.value + 1) / 2, 0};
        multiply_accumulate(excess, word, params.remainder);
        const u64 scaled = multiply_add(word, load_constant(params.quotients + blockIdx.y),
                                        divide(excess, params.plain.modulus), modulus);
        return params.subtracts != 0 ? subtract(own[side], scaled, modulus.value)
                                     : add(own[side], scaled, modulus.value);
    });
}

struct Fill {
    Output output;
    u64 residues[MOST_LIMBS];
};

// Sets every word of a limb to that limb's residue, which is a constant polynomial in NTT form.
KERNEL(fill, Fill, PAIR_THREADS, 4) {
    await_operands();
    params.output.store(0, [&](int) { return params.residues[blockIdx.y]; });
}

struct RoundPoints {
    Output output;
    // N for each polynomial.
    const double2 *points;
};

// Rounds the real part of each point, which is below 2^126, half away from zero.
KERNEL(round_points, RoundPoints, PAIR_THREADS, 4) {
    const BarrettModulus modulus = params.output.modulus();
    await_operands();
    const double2 *points = params.points + (u64(blockIdx.z) << params.output.target.log_degree);
    params.output.store(blockIdx.z, [&](int side) {
        const double real = load(points + Output::index() + side).x;
        // Both subtractions are exact: each only drops leading bits.
        const double whole = trunc(fabs(real));
        const double high = trunc(whole * 0x1p-64);
        const u64 half = select_if_at_least(bits_of(fabs(real) - whole), bits_of(0.5), 1, 0);
        const u64 residue = reduce(Wide{u64(whole - high * 0x1p64) + half, u64(high)}, modulus);
        return select_if_at_least(bits_of(real), bits_of(-0.0), subtract(0, residue, modulus.value), residue);
    });
}
