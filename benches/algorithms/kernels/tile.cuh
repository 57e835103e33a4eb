// Some consecutive stages of the negacyclic transform, on the words that one block holds in shared memory.
#pragma once

#include "../machine.h"
#include "block.cuh"

namespace algorithms {

/// From the top, an address consists of a polynomial's number, the bits of the stages before, the bits of this pass's
/// stages, and `log_stride` more. A tile has all values of the pass's bits, and of the lowest `log_width` bits.
struct Pass {
    u32 stages_before;
    u32 stages;
    u32 log_stride;
    u32 log_width;

    /// A thread holds eight words, and so does three stages between barriers.
    Shape shape(std::size_t words, std::size_t bytes_per_word) const {
        const u32 tile = 1U << (stages + log_width);
        return {static_cast<u32>(words / tile), tile / 8, tile * bytes_per_word};
    }
};

inline constexpr u32 log_largest_tile = 12;

template <class Math, class Block>
class Tile {
public:
    using Word = typename Math::Word;
    using Factor = typename Math::Factor;
    using Array = typename Block::template Array<Word>;

    DEVICE Tile(const Block &block, const Math &math, const Pass &pass) : block_(block), math_(math), pass_(pass) {
        const u32 outside = pass.log_stride - pass.log_width;
        first_ = open_gap(block.index(), outside, pass.stages) << pass.log_width;
        root_ = 1U << pass.stages_before | low_bits(block.index() >> outside, pass.stages_before);
    }

    DEVICE u32 size() const { return 1U << (pass_.stages + pass_.log_width); }

    DEVICE Array array(u32 number) const { return block_.array(block_.template shared<Word>() + number * size(), 3); }

    /// The twiddle that a further stage would use on the group of 2^log_width words with this number.
    DEVICE u32 leaf(u32 group) const { return root_ << pass_.stages | group; }

    /// Calls `body` with each word's place in the tile and its address.
    template <class Body>
    DEVICE void each_word(const Body &body) const {
        block_.template each<8>(
            size(), [&](u32 i) { body(i, first_ + open_gap(i, pass_.log_width, pass_.log_stride - pass_.log_width)); });
    }

    /// Twiddle k is the root to the power of k with its bits reversed.
    DEVICE void forward(const Array &x, const Factor *twiddles) const {
        odd_round<true>(x, twiddles);
        NO_UNROLL
        for (u32 done = pass_.stages % 3; done < pass_.stages; done += 3) {
            round<true, 3>(x, twiddles, done);
        }
    }

    /// Takes the twiddles' inverses, and leaves a factor of two for each stage.
    DEVICE void inverse(const Array &x, const Factor *twiddles) const {
        NO_UNROLL
        for (u32 left = pass_.stages; left >= 3; left -= 3) {
            round<false, 3>(x, twiddles, left - 3);
        }
        odd_round<false>(x, twiddles);
    }

private:
    template <bool IsForward>
    DEVICE void odd_round(const Array &x, const Factor *twiddles) const {
        if (pass_.stages % 3 == 1) {
            round<IsForward, 1>(x, twiddles, 0);
        } else if (pass_.stages % 3 == 2) {
            round<IsForward, 2>(x, twiddles, 0);
        }
    }

    /// The pass's stages from `first_stage` on, in registers.
    template <bool IsForward, u32 Stages>
    DEVICE void round(const Array &x, const Factor *twiddles, u32 first_stage) const {
        constexpr u32 radix = 1U << Stages;
        const u32 log_gap = pass_.log_width + pass_.stages - first_stage - Stages;
        block_.template each<1>(size() / radix, [&](u32 i) {
            const u32 first = open_gap(i, log_gap, Stages);
            const u32 node = root_ << first_stage | i >> log_gap;
            Word values[radix];
            UNROLL
            for (u32 k = 0; k < radix; ++k) {
                values[k] = x[first + (k << log_gap)];
            }
            UNROLL
            for (u32 step = 0; step < Stages; ++step) {
                const u32 stage = IsForward ? step : Stages - 1 - step;
                const u32 log_half = Stages - 1 - stage;
                UNROLL
                for (u32 pair = 0; pair < radix / 2; ++pair) {
                    const u32 k = open_gap(pair, log_half, 1);
                    const Factor w = twiddles[(node << stage) + (pair >> log_half)];
                    if constexpr (IsForward) {
                        math_.forward(values[k], values[k + (1U << log_half)], w);
                    } else {
                        math_.inverse(values[k], values[k + (1U << log_half)], w);
                    }
                }
            }
            UNROLL
            for (u32 k = 0; k < radix; ++k) {
                x[first + (k << log_gap)] = values[k];
            }
        });
    }

    Block block_;
    Math math_;
    Pass pass_;
    /// The address of the tile's first word.
    u32 first_;
    /// The twiddle of the pass's first stage.
    u32 root_;
};

} // namespace algorithms
