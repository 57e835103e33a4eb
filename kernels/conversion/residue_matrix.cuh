// The product of a constant matrix with the residues of some coefficients, on the tensor cores. It is the fast base
// conversion of the paper that behz.cu follows.
//
// Tensor cores multiply bytes. So a residue goes in as its eight bytes, and an entry of the matrix becomes eight
// weights, entry * 256^byte, which the host has reduced. Each byte of the weights gives one 32-bit sum of byte
// products. Eight such sums make up an output, which one step of Montgomery's reduction brings into range.
//
// A block takes a strip of adjacent coefficients. In one "step", a warp multiplies four input limbs into a "group" of
// four output limbs. Lane 4 * quad + place holds these words of the input, and gets the same of the output:
//
//   limb          4 * step + place, or 4 * group + place
//   coefficients  2 * quad and 2 * quad + 1, then the same plus 16
#pragma once

#include "common/tensor_core.cuh"

constexpr u32 LANES = 32;
constexpr int MOST_WARPS = 4;
constexpr u32 MOST_STRIP_THREADS = LANES * MOST_WARPS;

constexpr int PAIRS = 2;
constexpr int STRIP = 16 * PAIRS;

// The pairs of words that a limb takes in shared memory. Two of padding keep the limbs of a quad in different banks.
constexpr u32 STAGED_PAIRS = STRIP / 2 + 2;

// The shared memory that a block needs to stage the input limbs of so many steps.
constexpr u32 staged_bytes(u32 steps) {
    return steps * QUAD * STAGED_PAIRS * 2 * WORD_BYTES;
}

// The words of one limb of the strip that one thread holds: PAIRS pairs of adjacent coefficients.
struct Fragment {
    u64 words[2 * PAIRS];

    DEVICE static u32 pair_index(int pair) { return pair * 8 + quad_number(); }

    DEVICE static u32 coefficient(int word) { return blockIdx.x * STRIP + 2 * pair_index(word / 2) + word % 2; }

    DEVICE static Fragment of_limb(const u64 *limb) {
        const auto *strip = reinterpret_cast<const ulonglong2 *>(limb + blockIdx.x * STRIP);
        Fragment fragment;
        repeat<PAIRS>([&](int pair) { fragment.set(pair, load(strip + pair_index(pair))); });
        return fragment;
    }

    DEVICE void store(u64 *limb) const {
        auto *strip = reinterpret_cast<ulonglong2 *>(limb + blockIdx.x * STRIP);
        repeat<PAIRS>([&](int pair) { strip[pair_index(pair)] = get(pair); });
    }

    DEVICE Fragment times(Shoup factor, u64 q) const {
        Fragment product;
        repeat<2 * PAIRS>([&](int word) { product.words[word] = multiply(words[word], factor, q); });
        return product;
    }

    DEVICE ulonglong2 get(int pair) const { return {words[2 * pair], words[2 * pair + 1]}; }

    DEVICE void set(int pair, ulonglong2 both) {
        words[2 * pair] = both.x;
        words[2 * pair + 1] = both.y;
    }
};

// Limbs of the strip in shared memory. A pair has its two low halves first, as a tensor core wants its registers.
class Staged {
public:
    DEVICE explicit Staged(u32 first_limb = 0)
        : pairs_(reinterpret_cast<ulonglong2 *>(dynamic_shared()) + first_limb * STAGED_PAIRS) {}

    DEVICE ulonglong2 get(u32 limb, u32 pair) const { return transposed(pairs_[limb * STAGED_PAIRS + pair]); }
    DEVICE void set(u32 limb, u32 pair, ulonglong2 both) const {
        pairs_[limb * STAGED_PAIRS + pair] = transposed(both);
    }

    DEVICE Fragment get(u32 limb) const {
        Fragment fragment;
        repeat<PAIRS>([&](int pair) { fragment.set(pair, get(limb, Fragment::pair_index(pair))); });
        return fragment;
    }

    DEVICE void set(u32 limb, const Fragment &fragment) const {
        repeat<PAIRS>([&](int pair) { set(limb, Fragment::pair_index(pair), fragment.get(pair)); });
    }

private:
    DEVICE static ulonglong2 transposed(ulonglong2 pair) {
        return {u32(pair.x) | pair.y << 32, pair.x >> 32 | pair.y >> 32 << 32};
    }

    ulonglong2 *pairs_;
};

// src/backend/gpu/tables/matrix.rs lays these out.
struct Matrix {
    // For each group of four outputs and each step of four inputs, the columns of all lanes, in two halves.
    const ulonglong2 *weights;
    // For each output, its modulus and the inverse of that modulo 2^64.
    const ulonglong2 *moduli;
    u32 steps;
    u32 outputs;
};

// Accumulates a group of four outputs for a strip. Each thread gets a fragment of one of them.
class OutputGroup {
public:
    DEVICE OutputGroup(const Matrix &matrix, u32 group)
        : weights_(matrix.weights + group * matrix.steps * 64 + threadIdx.x), output_(group * QUAD + place_in_quad()),
          modulus_(load_constant(matrix.moduli + output_)) {}

    DEVICE u32 output() const { return output_; }

    // Adds the products of the next step. The inputs may be any words, and the sums have room for 1024 steps.
    DEVICE void add(const Fragment &inputs) {
        const ulonglong2 first = load_constant(weights_);
        const ulonglong2 second = load_constant(weights_ + 32);
        weights_ += 64;
        multiply_bytes(inputs.words, {first.x, first.y, second.x, second.y}, sums_);
    }

    // Adds the steps whose inputs are staged. The last may read limbs that were never written, whose weights are zero.
    DEVICE void add_staged(Staged staged, u32 steps) {
        // nvcc would start a counter from zero in the same register as the sums, and the constant-time check would then
        // take the counter for a secret.
        UNROLL_TWICE
        for (u32 limb = place_in_quad(); steps > 0; steps--, limb += QUAD) {
            add(staged.get(limb));
        }
    }

    // Canonical words. The whole sum is below 2^32 q, and the weights have a factor 2^32 for Montgomery's reduction.
    DEVICE Fragment total() const {
        const u64 q = modulus_.x;
        Fragment fragment;
        repeat<2 * PAIRS>([&](int word) {
            const u64 low = join(sums_[word]);
            const u64 multiple = u32(u32(low) * u32(modulus_.y));
            const u64 removed = multiple * (q >> 32) + (multiple * u32(q) >> 32);
            fragment.words[word] = subtract_if_at_least(join(sums_[word] + 4) + (low >> 32) + q - removed, q);
        });
        return fragment;
    }

private:
    DEVICE static u64 join(const u32 *sums) {
        return sums[0] + u64(sums[1]) * (1U << 8) + u64(sums[2]) * (1U << 16) + u64(sums[3]) * (1U << 24);
    }

    const ulonglong2 *weights_;
    u32 output_;
    ulonglong2 modulus_;
    u32 sums_[2 * PAIRS][WORD_BYTES] = {};
};

// Deals the matrix's groups of outputs to the warps.
template <class Work>
DEVICE void for_each_group(const Matrix &matrix, Work work) {
    for (u32 number = threadIdx.y; number * QUAD < matrix.outputs; number += blockDim.y) {
        OutputGroup group(matrix, number);
        work(group);
    }
}

// Calls `take(output, fragment)` with each output of the matrix times the staged limbs.
template <class Take>
DEVICE void multiply_staged(const Matrix &matrix, Staged staged, Take take) {
    for_each_group(matrix, [&](OutputGroup &group) {
        group.add_staged(staged, matrix.steps);
        if (group.output() < matrix.outputs) {
            take(group.output(), group.total());
        }
    });
}

// Appends a limb to the `limbs` that are staged. For each coefficient it holds `finish` of the sum of `term(limb,
// residue)` over those. The warp numbered `warp` does the work, and the whole block waits for it.
template <class Term, class Finish>
DEVICE void stage_correction(Staged staged, u32 limbs, u32 warp, Term term, Finish finish) {
    const u32 pair = threadIdx.x;
    if (threadIdx.y == warp && pair < STRIP / 2) {
        decltype(term(0, 0)) sums[2] = {};
        for (u32 limb = 0; limb < limbs; limb++) {
            const ulonglong2 residues = staged.get(limb, pair);
            sums[0] += term(limb, residues.x);
            sums[1] += term(limb, residues.y);
        }
        staged.set(limbs, pair, {finish(sums[0]), finish(sums[1])});
    }
    block_barrier();
}
