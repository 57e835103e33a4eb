// The column passes of key switching and rescaling, with the steps next to them fused in. To "spread" a limb is to
// reduce it modulo each of several primes, and run the forward column pass on each result.
//
// The key switch is SEAL's: one digit for each prime, as in the paper that behz.cu follows, and a special prime, as in
// Gentry, Halevi and Smart, "Homomorphic Evaluation of the AES Circuit". docs/internals/kernels.md lists its kernels
// in order.
//
// A block reads one tile of column_pass.cuh into registers, and then loops over some of the limbs that it goes into.
#include "switching/division.cuh"
#include "transform/column_pass.cuh"

struct SpreadDigits {
    // A polynomial for each ciphertext, whose limbs are its digits.
    Polys source;
    // A polynomial for each digit, with the base's limbs from first_limb to end_limb.
    Polys target;
    Base base;
    // Applies to a source in coefficient form.
    Galois galois;
    u32 first_limb;
    u32 end_limb;
    // The source has been through the inverse row pass only.
    u32 needs_inverse;
    // Leaves out each digit modulo its own prime, which `key_product` takes from the ciphertext in NTT form.
    u32 skips_own_limb;
    // The source's words are below this multiple of their prime. It is more than 1 for a sum of digits.
    u64 terms;
};

// Starts the transform of each digit modulo each prime. The grid is tiles by the digits of all ciphertexts by groups of
// limbs.
template <int LogRows>
DEVICE void spread_digits(const SpreadDigits &params) {
    using Pass = ColumnPass<LogRows>;
    const Pass pass;
    const u32 digit = blockIdx.y % params.base.own_count;
    const Prime &own = params.base.own[digit];
    const u64 *source = params.source.limb(blockIdx.y / params.base.own_count, digit);
    u64 words[Pass::WORDS];
    await_operands();
    if (params.needs_inverse != 0) {
        pass.inverse(own, source, words);
    } else {
        params.galois.load_tile<Pass>(source, LogRows + LOG_ROW, own, words);
    }
    const u32 share = (params.end_limb - params.first_limb + gridDim.z - 1) / gridDim.z;
    const u32 first = params.first_limb + blockIdx.z * share;
    for (u32 limb = first; limb < first + share && limb < params.end_limb; limb++) {
        if (limb != digit || params.skips_own_limb == 0) {
            const Prime &prime = params.base[limb];
            u64 reduced[Pass::WORDS];
            repeat<Pass::WORDS>([&](int word) { reduced[word] = words[word]; });
            if (params.terms * own.modulus.value > 4 * prime.modulus.value) {
                reduce_words_lazy<Pass::WORDS>(prime, reduced);
            }
            pass.forward(prime, reduced, params.target.limb(blockIdx.y, limb - params.first_limb));
        }
    }
}

KERNEL_FAMILY(spread_digits, SpreadDigits, 8, column_threads, 512)

struct SpreadRemainders {
    // The limb modulo the divisor, after the inverse row pass.
    Polys source;
    Polys target;
    const Prime *primes;
    Divisor divisor;
};

// Starts the transform of a division's remainder modulo each prime. The grid is tiles by polynomials by groups of
// limbs.
template <int LogRows>
DEVICE void spread_remainders(const SpreadRemainders &params) {
    using Pass = ColumnPass<LogRows>;
    const Pass pass;
    u64 last[Pass::WORDS];
    await_operands();
    pass.inverse(*params.divisor.prime, params.source.limb(blockIdx.y, 0), last);
    params.divisor.shift<Pass::WORDS>(last);
    for (u32 limb = blockIdx.z; limb < params.target.stride; limb += gridDim.z) {
        u64 remainders[Pass::WORDS];
        params.divisor.remainders_lazy<Pass::WORDS>(last, limb, params.primes[limb], remainders);
        pass.forward(params.primes[limb], remainders, params.target.limb(blockIdx.y, limb));
    }
}

KERNEL_FAMILY(spread_remainders, SpreadRemainders, 8, column_threads, 512)

struct SpreadBothRemainders {
    // The sums of a key switch that is rescaled. Their last two limbs have been through the inverse row pass.
    Polys source;
    Polys target;
    const Prime *primes;
    BothDivisors divisors;
};

// As spread_remainders, for a key switch and its rescale at once.
template <int LogRows>
DEVICE void spread_both_remainders(const SpreadBothRemainders &params) {
    using Pass = ColumnPass<LogRows>;
    const Pass pass;
    const Divisor &special = params.divisors.special;
    const Divisor &last = params.divisors.last;
    const u32 last_limb = params.source.stride - 2;
    u64 by_special[Pass::WORDS];
    u64 by_last[Pass::WORDS];
    u64 words[Pass::WORDS];
    await_operands();
    pass.inverse(*special.prime, params.source.limb(blockIdx.y, last_limb + 1), by_special);
    pass.inverse(*last.prime, params.source.limb(blockIdx.y, last_limb), by_last);
    special.shift<Pass::WORDS>(by_special);
    special.remainders_lazy<Pass::WORDS>(by_special, last_limb, *last.prime, words);
    repeat<Pass::WORDS>([&](int word) {
        by_last[word] = special.quotient(by_last[word], words[word], last_limb, last.prime->modulus.value);
    });
    last.shift<Pass::WORDS>(by_last);
    for (u32 limb = blockIdx.z; limb < params.target.stride; limb += gridDim.z) {
        const u64 q = params.primes[limb].modulus.value;
        u64 second[Pass::WORDS];
        special.unreduced_remainders<Pass::WORDS>(by_special, limb, q, words);
        last.unreduced_remainders<Pass::WORDS>(by_last, limb, q, second);
        params.divisors.merge_lazy<Pass::WORDS>(words, second, limb, params.primes[limb]);
        pass.forward(params.primes[limb], words, params.target.limb(blockIdx.y, limb));
    }
}

KERNEL_FAMILY(spread_both_remainders, SpreadBothRemainders, 8, column_threads, 256)

// Ends a key switch in coefficient form, from a dividend that has been through the inverse row pass. The grid is tiles
// by polynomials by groups of limbs.
template <int LogRows>
DEVICE void divide_columns(const Quotient &params) {
    using Pass = ColumnPass<LogRows>;
    const Pass pass;
    const u32 poly = blockIdx.y;
    const u32 limbs = params.target.stride;
    u64 last[Pass::WORDS];
    await_operands();
    pass.inverse(*params.divisor.prime, params.dividend.limb(poly, limbs), last);
    params.divisor.shift<Pass::WORDS>(last);
    for (u32 limb = blockIdx.z; limb < limbs; limb += gridDim.z) {
        const u64 q = params.primes[limb].modulus.value;
        u64 words[Pass::WORDS];
        u64 remainders[Pass::WORDS];
        pass.inverse(params.primes[limb], params.dividend.limb(poly, limb), words);
        params.divisor.remainders_lazy<Pass::WORDS>(last, limb, params.primes[limb], remainders);
        repeat<Pass::WORDS>(
            [&](int word) { words[word] = params.divisor.quotient(words[word], remainders[word], limb, q); });
        if (params.addend.has(poly)) {
            repeat<Pass::WORDS>([&](int word) {
                words[word] = add(words[word], params.addend.coefficient(poly, limb, Pass::outer_index(word), q), q);
            });
        }
        params.witness.report(poly, limb, Pass::outer_index(0), words[0]);
        u64 *target = params.target.limb(poly, limb);
        repeat<Pass::WORDS>([&](int word) { target[Pass::outer_index(word)] = words[word]; });
    }
}

KERNEL_FAMILY(divide_columns, Quotient, 8, column_threads, 512)
