// A ciphertext's phase, and the two things that are made of its coefficients: the plaintext and the noise's size.
#include "conversion/composition.cuh"
#include "pointwise/pointwise.cuh"

struct Phase {
    Output output;
    Polys ciphertext;
    Polys secret;
    u32 polys;
    u32 padding;
};

// c_0 + c_1 * s + c_2 * s^2 + .. in NTT form, by Horner's rule.
KERNEL(phase, Phase, PAIR_THREADS, 4) {
    const BarrettModulus modulus = params.output.modulus();
    await_operands();
    const WordPair secret = load_pair(params.secret, 0);
    WordPair sum = load_pair(params.ciphertext, params.polys - 1);
    NO_UNROLL
    for (u32 poly = params.polys - 1; poly > 0; poly--) {
        const WordPair term = load_pair(params.ciphertext, poly - 1);
        sum = {{multiply_add(sum[0], secret[0], term[0], modulus), multiply_add(sum[1], secret[1], term[1], modulus)}};
    }
    params.output.store(0, [&](int side) { return sum[side]; });
}

// The kernels below have a thread for each coefficient.
constexpr u32 COEFFICIENT_THREADS = 128;

DEVICE u32 coefficient_number() {
    return blockIdx.x * COEFFICIENT_THREADS + threadIdx.x;
}

// double(x) / double(q) as IEEE 754 rounds it, since the division instruction branches on its operands. One correction
// brings the estimate within a unit of the last place. Given a correctly rounded reciprocal, the second then rounds
// correctly, by Markstein's theorem.
DEVICE double rounded_quotient(u64 x, const Prime &prime) {
    const auto dividend = double(x);
    const auto divisor = double(prime.modulus.value);
    double quotient = dividend * prime.reciprocal;
    quotient = fma(fma(-quotient, divisor, dividend), prime.reciprocal, quotient);
    return fma(fma(-quotient, divisor, dividend), prime.reciprocal, quotient);
}

// DecodingTable in src/math/decryption.rs describes the constants.
struct DecodePhase {
    const Prime *primes;
    Polys source;
    u64 *target;
    BarrettModulus plain;
    // Zero for BGV, whose correction is the rounded sum of quotients.
    BarrettModulus gamma;
    u64 correction_weight;
    u64 factors[MOST_LIMBS];
    u64 weights[MOST_LIMBS];
    u64 gamma_weights[MOST_LIMBS];
};

// From the phase's residues to a coefficient modulo t. The sums have at most 65 terms, each below 2^121.
KERNEL(decode_phase, DecodePhase, COEFFICIENT_THREADS, 4) {
    Wide sum = {};
    Wide gamma_sum = {};
    double quotients = 0.0;
    await_operands();
    UNROLL_TWICE
    for (u32 limb = 0; limb < params.source.stride; limb++) {
        const Prime &prime = params.primes[limb];
        const u64 residue = load(params.source.limb(0, limb) + coefficient_number());
        const u64 scaled = multiply_add(residue, params.factors[limb], 0, prime.modulus);
        multiply_accumulate(sum, scaled, params.weights[limb]);
        if (params.gamma.value != 0) {
            multiply_accumulate(gamma_sum, scaled, params.gamma_weights[limb]);
        } else {
            quotients += rounded_quotient(scaled, prime);
        }
    }
    const u64 correction = params.gamma.value != 0 ? reduce(gamma_sum, params.gamma) : u64(trunc(quotients + 0.5));
    const u64 carry = params.gamma.value != 0 ? select_if_at_least(params.gamma.value / 2, correction, 0, 1) : 0;
    multiply_accumulate(sum, correction, params.correction_weight);
    params.target[coefficient_number()] = add(reduce(sum, params.plain), carry, params.plain.value);
}

struct NoiseBits {
    Polys source;
    // Starts as zero.
    u32 *most_bits;
    const Prime *primes;
    const Shoup *factors;
    // The product of the primes, then each cofactor.
    const u64 *integers;
    // The noise is the phase times this, which is below 2^63.
    u64 phase_factor;
};

// The bits of the largest magnitude among the noise's centred coefficients.
KERNEL(noise_bits, NoiseBits, COEFFICIENT_THREADS, 4) {
    const u32 limbs = params.source.stride;
    u64 integer[MOST_LIMBS];
    await_operands();
    const auto residue = [&](u32 limb) {
        const u64 word = load(params.source.limb(0, limb) + coefficient_number());
        return multiply_add(word, params.phase_factor, 0, params.primes[limb].modulus);
    };
    const u64 is_positive = compose_integer(params, residue, integer);
    u64 bits = 0;
    u64 borrow = 0;
    for (u32 word = 0; word < limbs; word++) {
        const u64 negated = subtract_word(load_constant(params.integers + word), integer[word], borrow);
        const u64 magnitude = select_if_at_least(is_positive, 1, integer[word], negated);
        bits = select_if_at_least(magnitude, 1, 64 * word + bit_length(magnitude), bits);
    }
    atomicMax(params.most_bits, u32(bits | wipe_integer(integer, limbs)));
}
