// The column pass: the stages of a transform that pair words of different rows. They come first in the forward
// transform and last in the inverse. docs/internals/kernels.md has a picture.
//
// A block takes a tile of whole columns. Each thread holds words of one column in registers for a round of stages, and
// between rounds the block exchanges them through shared memory. The "outer" side of the pass faces the coefficients,
// and the "inner" side the row pass.
//
// The split into two passes is that of Bailey, "FFTs in External or Hierarchical Memory". It needs no twiddle products
// between them here, since the stages are those of rounds.cuh in their usual order.
#pragma once

#include "common/family.cuh"
#include "transform/rounds.cuh"

// log2 of the words that a thread holds, and so the stages of a round.
constexpr int column_log_words(int log_rows) {
    return log_rows < 3 ? log_rows : log_rows < 7 ? 3 : 4;
}

// log2 of a tile's columns. Sixteen or more make every access whole cache lines, and free of bank conflicts. Tiles of
// few rows are wider, so that a block has 128 threads.
constexpr int column_log_width(int log_rows) {
    return log_rows - column_log_words(log_rows) < 3 ? 7 - (log_rows - column_log_words(log_rows)) : 4;
}

constexpr int column_threads(int log_rows) noexcept {
    return 1 << (log_rows + column_log_width(log_rows) - column_log_words(log_rows));
}

// The pass over one block's tile: all 2^LogRows rows of some adjacent columns. blockIdx.x numbers the tiles of a limb.
template <int LogRows>
class ColumnPass {
public:
    static constexpr int LOG_WORDS = column_log_words(LogRows);
    static constexpr int WORDS = 1 << LOG_WORDS;
    static constexpr int LOG_WIDTH = column_log_width(LogRows);
    static constexpr int THREADS = column_threads(LogRows);

    DEVICE ColumnPass() {
        SHARED u64 tile[TOP > 0 ? THREADS * WORDS : 1];
        tile_ = tile;
    }

    // Where in the limb a thread's word lies on the coefficient side of the pass, and on the side of the row pass.
    DEVICE static u32 outer_index(int word) { return limb_index<TOP>(word); }
    DEVICE static u32 inner_index(int word) { return limb_index<0>(word); }

    // Takes words below 4q at the outer indices, and leaves lazy values in `limb` for a forward row pass.
    DEVICE void forward(const Prime &prime, const u64 *words, u64 *limb) const {
        with_arithmetic(prime, [&](auto field) { forward_in(field, words, limb); });
    }

    // Reads what an inverse row pass left in `limb`, and gives canonical words at the outer indices.
    DEVICE void inverse(const Prime &prime, const u64 *limb, u64 *words) const {
        load_inner(limb, words);
        with_arithmetic(prime, [&](auto field) { inverse_in(field, words); });
    }

    // The parts of those, for a given arithmetic. The ranges are those of its `from_word` and `finish_inverse`.
    template <class Arithmetic>
    DEVICE void forward_in(const Arithmetic &field, const u64 *words, u64 *limb) const {
        typename Arithmetic::Value values[WORDS];
        repeat<WORDS>([&](int word) { values[word] = field.from_word(words[word]); });
        forward_from<TOP, 0>(field, values);
        repeat<WORDS>([&](int word) { (limb + inner_index(0))[word * ROW] = field.to_bits(values[word]); });
    }

    DEVICE static void load_outer(const u64 *limb, u64 *words) {
        repeat<WORDS>([&](int word) { words[word] = load(limb + outer_index(word)); });
    }

    DEVICE static void load_inner(const u64 *limb, u64 *words) {
        repeat<WORDS>([&](int word) { words[word] = load(limb + inner_index(0) + word * ROW); });
    }

    template <class Arithmetic>
    DEVICE void inverse_in(const Arithmetic &field, u64 *words) const {
        typename Arithmetic::Value values[WORDS];
        repeat<WORDS>([&](int word) { values[word] = field.from_bits(words[word]); });
        inverse_until<TOP, 1>(field, values);
        for_each_pair<LOG_WORDS>(
            0, [&](int, int x, int y) { field.finish_inverse(values[x], values[y], words[x], words[y]); });
    }

private:
    // In each round, a thread's words differ in LOG_WORDS bits of the row number, from bit Low up.
    static constexpr int TOP = LogRows - LOG_WORDS;

    template <int Low>
    static constexpr int NEXT = Low > LOG_WORDS ? Low - LOG_WORDS : 0;

    template <int Low>
    DEVICE static u32 group() {
        return Low == TOP ? 0 : threadIdx.x >> (Low + LOG_WIDTH);
    }

    template <int Low>
    DEVICE static u32 tile_index(int word) {
        constexpr int SHIFT = Low + LOG_WIDTH;
        return (group<Low>() << (SHIFT + LOG_WORDS)) + (threadIdx.x & ((1U << SHIFT) - 1)) + (word << SHIFT);
    }

    template <int Low>
    DEVICE static u32 limb_index(int word) {
        const u32 first = tile_index<Low>(0);
        const u32 column = (blockIdx.x << LOG_WIDTH) + (first & ((1U << LOG_WIDTH) - 1));
        return (first >> LOG_WIDTH << LOG_ROW) + column + (word << (Low + LOG_ROW));
    }

    template <int From, int To, bool IsFirst, class Arithmetic>
    DEVICE void exchange(const Arithmetic &field, typename Arithmetic::Value *values) const {
        // A later exchange overwrites only entries that this thread itself has read. The first needs a barrier, since
        // other threads may still be reading the tile for the block's previous transform.
        if (IsFirst) {
            block_barrier();
        }
        repeat<WORDS>([&](int word) { tile_[tile_index<From>(word)] = field.to_bits(values[word]); });
        block_barrier();
        repeat<WORDS>([&](int word) { values[word] = field.from_bits(tile_[tile_index<To>(word)]); });
    }

    template <int Low, int First, class Arithmetic>
    DEVICE void forward_from(const Arithmetic &field, typename Arithmetic::Value *values) const {
        const auto *table = static_cast<const typename Arithmetic::Twiddle *>(field.prime().low_twiddles);
        const u32 node = (1U << (TOP - Low)) + group<Low>();
        forward_round<LOG_WORDS, First>(
            field, values, field.forward_reductions() >> (TOP - Low),
            [&](int stage, int block) { return load_constant(table + (node << stage) + block); });
        if constexpr (Low > 0) {
            exchange<Low, NEXT<Low>, Low == TOP>(field, values);
            forward_from<NEXT<Low>, LOG_WORDS - (Low - NEXT<Low>)>(field, values);
        }
    }

    template <int Low, int First, class Arithmetic>
    DEVICE void inverse_until(const Arithmetic &field, typename Arithmetic::Value *values) const {
        if constexpr (Low > 0) {
            inverse_until<NEXT<Low>, LOG_WORDS - (Low - NEXT<Low>)>(field, values);
            exchange<NEXT<Low>, Low, NEXT<Low> == 0>(field, values);
        }
        const auto *table = static_cast<const typename Arithmetic::Twiddle *>(field.prime().low_twiddles);
        const u32 end = (2U << (TOP - Low)) - group<Low>();
        inverse_round<LOG_WORDS, First>(
            field, values, field.inverse_reductions() >> (TOP - Low),
            [&](int stage, int block) { return load_constant(table + (end << stage) - 1 - block); });
    }

    u64 *tile_;
};
