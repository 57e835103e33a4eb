// The layout of kernels that compute each word by itself. A thread makes two adjacent words, a block one row, and the
// grid is rows by limbs by polynomials.
#pragma once

#include "common/layout.cuh"

constexpr int PAIR_THREADS = ROW / 2;

// Where a kernel writes its result.
struct Output {
    Polys target;
    Base base;
    Witness witness;

    DEVICE static u32 index() { return blockIdx.x * ROW + threadIdx.x * 2; }
    DEVICE const BarrettModulus &modulus() const { return base[blockIdx.y].modulus; }

    // Stores word(0) and word(1) at index().
    template <class Word>
    DEVICE void store(u32 poly, Word word) const {
        const ulonglong2 pair = {word(0), word(1)};
        *reinterpret_cast<ulonglong2 *>(target.limb(poly, blockIdx.y) + index()) = pair;
        witness.report(poly, blockIdx.y, index(), pair.x);
    }
};

struct WordPair {
    u64 words[2];

    DEVICE u64 operator[](int side) const { return words[side]; }
};

DEVICE WordPair load_pair(const Polys &source, u32 poly, u32 limb = blockIdx.y) {
    const ulonglong2 pair = load(reinterpret_cast<const ulonglong2 *>(source.limb(poly, limb) + Output::index()));
    return {{pair.x, pair.y}};
}
