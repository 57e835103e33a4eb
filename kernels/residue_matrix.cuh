// The product of a constant matrix with the residues of some coefficients, on tensor cores.
//
// A word is its eight bytes, so an entry becomes eight weights, one for each byte, which are reduced beforehand. The
// tensor cores then sum bytes of residues times bytes of weights, and eight such sums make up an output.
//
// A block takes a strip of adjacent coefficients, and a warp four limbs of it at a time: one for each place in a quad.
#pragma once

#include "tensor_core.cuh"

constexpr int PAIRS = 2;
constexpr int STRIP = 16 * PAIRS;

// A thread's words of one limb of the strip. They are adjacent in pairs.
struct Share {
    u64 words[2 * PAIRS];

    DEVICE static u32 pair_index(int pair) { return pair * 8 + quad_number(); }

    DEVICE static Share of_limb(const u64 *limb) {
        const auto *strip = reinterpret_cast<const ulonglong2 *>(limb + blockIdx.x * STRIP);
        Share share;
        repeat<PAIRS>([&](int pair) { share.set(pair, load(strip + pair_index(pair))); });
        return share;
    }

    DEVICE void store(u64 *limb) const {
        auto *strip = reinterpret_cast<ulonglong2 *>(limb + blockIdx.x * STRIP);
        repeat<PAIRS>([&](int pair) { strip[pair_index(pair)] = get(pair); });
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
        : pairs_(reinterpret_cast<ulonglong2 *>(dynamic_shared()) + first_limb * STRIDE) {}

    DEVICE ulonglong2 get(u32 limb, u32 pair) const { return transposed(pairs_[limb * STRIDE + pair]); }
    DEVICE void set(u32 limb, u32 pair, ulonglong2 both) const { pairs_[limb * STRIDE + pair] = transposed(both); }

    DEVICE Share get(u32 limb) const {
        Share share;
        repeat<PAIRS>([&](int pair) { share.set(pair, get(limb, Share::pair_index(pair))); });
        return share;
    }

    DEVICE void set(u32 limb, const Share &share) const {
        repeat<PAIRS>([&](int pair) { set(limb, Share::pair_index(pair), share.get(pair)); });
    }

private:
    // Two pairs of padding keep the limbs of a quad in different banks.
    static constexpr u32 STRIDE = STRIP / 2 + 2;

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

// Four outputs of a matrix for a strip, of which each thread has its share of one.
class OutputGroup {
public:
    DEVICE OutputGroup(const Matrix &matrix, u32 group)
        : weights_(matrix.weights + group * matrix.steps * 64 + threadIdx.x), output_(group * QUAD + place_in_quad()),
          modulus_(load_constant(matrix.moduli + output_)) {}

    DEVICE u32 output() const { return output_; }

    // The next step, on any words. There is room for 1024 steps.
    DEVICE void add(const Share &inputs) {
        const ulonglong2 first = load_constant(weights_);
        const ulonglong2 second = load_constant(weights_ + 32);
        weights_ += 64;
        multiply_bytes(inputs.words, {first.x, first.y, second.x, second.y}, sums_);
    }

    // What pads the last step may be anything, since its weights are zero.
    DEVICE void add_staged(Staged staged, u32 steps) {
        // A counter from zero would share a register with the sums, and fail the constant-time check.
        UNROLL_TWICE
        for (u32 limb = place_in_quad(); steps > 0; steps--, limb += QUAD) {
            add(staged.get(limb));
        }
    }

    // Canonical words. The whole sum is below 2^32 q, and the weights have a factor 2^32 for Montgomery's reduction.
    DEVICE Share total() const {
        const u64 q = modulus_.x;
        Share share;
        repeat<2 * PAIRS>([&](int word) {
            const u64 low = join(sums_[word]);
            const u64 multiple = u32(u32(low) * u32(modulus_.y));
            const u64 removed = multiple * (q >> 32) + (multiple * u32(q) >> 32);
            share.words[word] = subtract_if_at_least(join(sums_[word] + 4) + (low >> 32) + q - removed, q);
        });
        return share;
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
