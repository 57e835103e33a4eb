// The pointwise parts of encryption and of making keys. src/backend/client.rs has the formulas.
#include "pointwise/pointwise.cuh"
#include "switching/galois.cuh"

// N small signed coefficients: one byte each, or six bytes of a stream each for the binomial distribution.
struct SmallPoly {
    // A stream goes on for a word after its last coefficient.
    const u64 *words;
    // Each coefficient is multiplied by this, which is below 2^63.
    u64 factor;
    u32 first_byte;
    u32 is_binomial;

    DEVICE i64 coefficient(u32 index) const {
        const u32 byte = first_byte + index * (is_binomial != 0 ? 6 : 1);
        const u32 shift = byte % 8 * 8;
        const u64 low = load(words + byte / 8) >> shift;
        if (is_binomial == 0) {
            return i64(low << 56) >> 56;
        }
        const u64 bits = low | load(words + byte / 8 + 1) << 1 << (63 - shift);
        return i64(count_ones(u32(bits) & 0x1fffff)) - i64(count_ones(u32(bits >> 24) & 0x1fffff));
    }
};

struct LiftSmall {
    const Prime *primes;
    Polys target;
    SmallPoly sources[MOST_ENTRIES];
};

// Writes the residues of small polynomials, whose magnitudes are below every prime. A block loops over a share of the
// limbs, so that it samples its coefficients once for all of them.
KERNEL(lift_small, LiftSmall, PAIR_THREADS, 4) {
    const SmallPoly &source = params.sources[blockIdx.z];
    await_operands();
    const i64 values[2] = {source.coefficient(Output::index()), source.coefficient(Output::index() + 1)};
    NO_UNROLL
    for (u32 limb = blockIdx.y; limb < params.target.stride; limb += gridDim.y) {
        const BarrettModulus modulus = params.primes[limb].modulus;
        const auto residue = [&](int side) {
            const u64 word = subtract_if_at_least(modulus.value + u64(values[side]), modulus.value);
            return source.factor == 1 ? word : multiply_add(word, source.factor, 0, modulus);
        };
        const ulonglong2 pair = {residue(0), residue(1)};
        *reinterpret_cast<ulonglong2 *>(params.target.limb(blockIdx.z, limb) + Output::index()) = pair;
    }
}

// One symmetric encryption. Limb `limb` of it gains the special prime times `from`, substituted and raised to `power`.
struct SymmetricEntry {
    u64 *target;
    const u64 *from;
    Galois galois;
    u32 power;
    // Past the last limb, unless this is an entry of a key.
    u32 limb;
};

struct EncryptSymmetric {
    const Prime *primes;
    Polys errors;
    Polys secret;
    u64 special_prime;
    SymmetricEntry entries[MOST_ENTRIES];
};

// The first polynomial of each entry's target becomes -(second * secret + error), in NTT form.
KERNEL(encrypt_symmetric, EncryptSymmetric, PAIR_THREADS, 4) {
    const SymmetricEntry &entry = params.entries[blockIdx.z];
    const u32 log_degree = params.errors.log_degree;
    const Polys target = {entry.target, params.errors.stride, log_degree};
    const BarrettModulus modulus = params.primes[blockIdx.y].modulus;
    await_operands();
    const WordPair uniform = load_pair(target, 1);
    const WordPair secret = load_pair(params.secret, 0);
    const WordPair error = load_pair(params.errors, blockIdx.z);
    const auto word = [&](int side) {
        u64 term = 0;
        if (entry.limb == blockIdx.y) {
            const u64 *limb = entry.from + (u64(blockIdx.y) << log_degree);
            const u64 from = entry.galois.load_value(limb, Output::index() + side, log_degree);
            term = params.special_prime;
            NO_UNROLL
            for (u32 power = 0; power < entry.power; power++) {
                term = multiply_add(term, from, 0, modulus);
            }
        }
        return subtract(term, multiply_add(uniform[side], secret[side], error[side], modulus), modulus.value);
    };
    const ulonglong2 pair = {word(0), word(1)};
    *reinterpret_cast<ulonglong2 *>(target.limb(0, blockIdx.y) + Output::index()) = pair;
}

struct EncryptPublic {
    Output output;
    Polys key;
    // The two errors, then the ternary polynomial. The target may be the errors.
    Polys noise;
};

// Polynomial j becomes key[j] * ternary + errors[j], in NTT form.
KERNEL(encrypt_public, EncryptPublic, PAIR_THREADS, 4) {
    const BarrettModulus modulus = params.output.modulus();
    await_operands();
    const WordPair key = load_pair(params.key, blockIdx.z);
    const WordPair error = load_pair(params.noise, blockIdx.z);
    const WordPair ternary = load_pair(params.noise, 2);
    params.output.store(blockIdx.z,
                        [&](int side) { return multiply_add(key[side], ternary[side], error[side], modulus); });
}
