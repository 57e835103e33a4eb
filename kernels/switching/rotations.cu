// Kernels for several rotations at once: their substitutions, and their inner products from digits that were
// transformed once for all rotations of a ciphertext. src/backend/cpu/steps/hoisting.rs derives the mask that keeps
// SEAL's bits.
#include "pointwise/pointwise.cuh"
#include "switching/rotations.cuh"
#include "transform/rounds.cuh"

struct SubstituteEach {
    // Two polynomials for each rotation.
    Output output;
    Polys source;
    Galois galois[MOST_ROTATIONS];
    // All rotations are of one ciphertext, and only its first polynomial is needed.
    u32 is_hoisted;
    u32 is_ntt_form;
};

KERNEL(substitute_each, SubstituteEach, PAIR_THREADS, 4) {
    const u32 poly = params.is_hoisted != 0 ? 2 * blockIdx.z : blockIdx.z;
    const Galois galois = params.galois[poly / 2];
    const u64 *source = params.source.limb(params.is_hoisted != 0 ? 0 : poly, blockIdx.y);
    const u32 log_degree = params.source.log_degree;
    const u64 q = params.output.modulus().value;
    await_operands();
    params.output.store(poly, [&](int side) {
        const u32 index = Output::index() + side;
        return params.is_ntt_form != 0 ? galois.load_value(source, index, log_degree)
                                       : galois.load_coefficient(source, index, log_degree, q);
    });
}

struct HoistedProduct {
    // In NTT form over the whole base: each digit of the ciphertext before any substitution, and then H.
    Polys digits;
    // Two polynomials for each rotation, in the same form.
    Polys target;
    Base base;
    Galois galois[MOST_ROTATIONS];
    Keys keys;
};

// The grid is rows by rotations by limbs, so all but the first rotation find the digits in L2. The mask is the same for
// all digits, so it multiplies the sum of their weighted keys once.
KERNEL(hoisted_product, HoistedProduct, PAIR_THREADS, 3) {
    const u32 limb = blockIdx.z;
    const u32 count = params.base.own_count;
    const u32 log_degree = params.digits.log_degree;
    const u64 key_limbs = params.keys.limbs[blockIdx.y];
    const u64 key_limb = limb < count ? limb : key_limbs - 1;
    // A substitution takes two adjacent words from two adjacent ones, in either order.
    const u32 from = params.galois[blockIdx.y].source_index(Output::index(), log_degree);
    const auto substituted = [&](u32 poly) {
        const ulonglong2 pair = load(reinterpret_cast<const ulonglong2 *>(params.digits.limb(poly, limb)) + from / 2);
        return from % 2 == 0 ? WordPair{{pair.x, pair.y}} : WordPair{{pair.y, pair.x}};
    };
    Wide sums[2][2] = {};
    Wide weighted_keys[2][2] = {};
    await_operands();
    UNROLL_TWICE
    for (u32 digit = 0; digit < count; digit++) {
        const WordPair values = substituted(digit);
        const u64 weight = load_constant(&params.base.own[digit].modulus.value);
        const u64 *entry = params.keys.entries[blockIdx.y * count + digit] + Output::index();
        repeat<2>([&](int part) {
            const u64 *words = entry + ((part * key_limbs + key_limb) << log_degree);
            const ulonglong2 pair = load_once(reinterpret_cast<const ulonglong2 *>(words));
            const WordPair key = {{pair.x, pair.y}};
            repeat<2>([&](int side) {
                multiply_accumulate(sums[part][side], values[side], key[side]);
                multiply_accumulate(weighted_keys[part][side], weight, key[side]);
            });
        });
    }
    const BarrettModulus &modulus = params.base[limb].modulus;
    const WordPair halves = load_pair(params.digits, count, limb);
    const WordPair moved_halves = substituted(count);
    repeat<2>([&](int part) {
        const auto total = [&](int side) {
            const u64 mask = subtract(halves[side], moved_halves[side], modulus.value);
            multiply_accumulate(sums[part][side], mask, reduce(weighted_keys[part][side], modulus));
            return reduce(sums[part][side], modulus);
        };
        u64 *target = params.target.limb(2 * blockIdx.y + part, limb) + Output::index();
        *reinterpret_cast<ulonglong2 *>(target) = {total(0), total(1)};
    });
}
