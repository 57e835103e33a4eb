// The inner product of a rotation, from digits that were transformed once for all rotations of their ciphertext.
// src/backend/cpu/steps/hoisting.rs derives the mask that keeps SEAL's bits.
#include "galois.cuh"
#include "pointwise.cuh"
#include "rounds.cuh"

struct HoistedProduct {
    // Two polynomials over the whole base, in NTT form.
    Output output;
    // In NTT form over the same base: each digit of the ciphertext before any substitution, and then H.
    Polys digits;
    Galois galois;
    u64 key_limbs;
    const u64 *keys[MOST_LIMBS];
};

// The grid is rows by limbs. The mask is the same for all digits, so it multiplies the sum of their weighted keys once.
KERNEL(hoisted_product, HoistedProduct, PAIR_THREADS, 3) {
    const Base &base = params.output.base;
    const u32 log_degree = params.digits.log_degree;
    const u64 key_limb = blockIdx.y < base.own_count ? blockIdx.y : params.key_limbs - 1;
    // A substitution takes two adjacent words from two adjacent ones, in either order.
    const u32 from = params.galois.source_index(Output::index(), log_degree);
    const auto substituted = [&](u32 poly) {
        const ulonglong2 pair =
            load(reinterpret_cast<const ulonglong2 *>(params.digits.limb(poly, blockIdx.y)) + from / 2);
        return from % 2 == 0 ? WordPair{{pair.x, pair.y}} : WordPair{{pair.y, pair.x}};
    };
    Wide sums[2][2] = {};
    Wide weighted_keys[2][2] = {};
    await_operands();
    UNROLL_TWICE
    for (u32 digit = 0; digit < base.own_count; digit++) {
        const WordPair values = substituted(digit);
        const u64 weight = load_constant(&base.own[digit].modulus.value);
        repeat<2>([&](int part) {
            const u64 *limb = params.keys[digit] + ((part * params.key_limbs + key_limb) << log_degree);
            const ulonglong2 pair = load_once(reinterpret_cast<const ulonglong2 *>(limb + Output::index()));
            const WordPair key = {{pair.x, pair.y}};
            repeat<2>([&](int side) {
                multiply_accumulate(sums[part][side], values[side], key[side]);
                multiply_accumulate(weighted_keys[part][side], weight, key[side]);
            });
        });
    }
    const BarrettModulus &modulus = params.output.modulus();
    const WordPair halves = load_pair(params.digits, base.own_count);
    const WordPair moved_halves = substituted(base.own_count);
    repeat<2>([&](int part) {
        params.output.store(part, [&](int side) {
            const u64 mask = subtract(halves[side], moved_halves[side], modulus.value);
            multiply_accumulate(sums[part][side], mask, reduce(weighted_keys[part][side], modulus));
            return reduce(sums[part][side], modulus);
        });
    });
}
