// The two kinds of block that run a kernel: the threads of a GPU or its emulator, and a CPU's loops.
//
// A kernel is a struct with `max_threads` and a call operator that takes a block. It does all its work in the block's
// loops, whose iterations must be independent, and each of which ends before the next begins.
#pragma once

#include "common/platform.cuh"

namespace algorithms {

/// Shared memory serves 128 bytes at once, if they lie in different banks.
template <class Word>
inline constexpr u32 log_banks = sizeof(Word) == 4 ? 5 : 4;

DEVICE u32 low_bits(u32 x, u32 count) {
    return x & ((1U << count) - 1);
}

/// Opens a gap of `count` zero bits in x, from bit `position` up.
DEVICE u32 open_gap(u32 x, u32 position, u32 count) {
    return (x >> position << (position + count)) | low_bits(x, position);
}

class GpuBlock {
public:
    /// An array in which the index bits from `shift` up also choose the bank, so that threads whose indices differ
    /// only there do not collide.
    template <class Word>
    struct Array {
        DEVICE Word &operator[](u32 i) const { return words[i ^ low_bits(i >> shift, log_banks<Word>)]; }

        Word *words;
        u32 shift;
    };

    DEVICE u32 index() const { return blockIdx.x; }

    template <class Word>
    DEVICE Word *shared() const {
        return reinterpret_cast<Word *>(dynamic_shared());
    }

    template <class Word>
    DEVICE Array<Word> array(Word *words, u32 shift) const {
        return {words, shift};
    }

    /// `count` is a multiple of `Unroll` times the number of threads.
    template <u32 Unroll, class Body>
    DEVICE void each(u32 count, const Body &body) const {
        NO_UNROLL
        for (u32 first = threadIdx.x; first < count; first += Unroll * blockDim.x) {
            UNROLL
            for (u32 k = 0; k < Unroll; ++k) {
                body(first + k * blockDim.x);
            }
        }
        block_barrier();
    }

    /// Two nested loops of powers of two. The threads form a rectangle, and each keeps its column for as long as it
    /// can, so that what depends on the column alone is loaded once.
    template <class Load, class Body>
    DEVICE void each_nested(u32 rows, u32 columns, const Load &load_column, const Body &body) const {
        const u32 log_width = log2_of(columns < blockDim.x ? columns : blockDim.x);
        NO_UNROLL
        for (u32 column = low_bits(threadIdx.x, log_width); column < columns; column += blockDim.x) {
            const auto loaded = load_column(column);
            NO_UNROLL
            for (u32 row = threadIdx.x >> log_width; row < rows; row += blockDim.x >> log_width) {
                body(row, column, loaded);
            }
        }
        block_barrier();
    }
};

#ifndef __CUDACC__
/// Its indices have 64 bits and so cannot wrap, which the vectoriser has to know.
class CpuBlock {
public:
    template <class Word>
    using Array = Word *;

    CpuBlock(u32 index, void *memory) : index_(index), memory_(memory) {}

    u32 index() const { return index_; }

    template <class Word>
    Word *shared() const {
        return static_cast<Word *>(memory_);
    }

    template <class Word>
    Word *array(Word *words, u32 /*shift*/) const {
        return words;
    }

    template <u32 Unroll, class Body>
    void each(u64 count, const Body &body) const {
        for (u64 i = 0; i < count; ++i) {
            body(i);
        }
    }

    template <class Load, class Body>
    void each_nested(u64 rows, u64 columns, const Load &load_column, const Body &body) const {
        for (u64 row = 0; row < rows; ++row) {
            for (u64 column = 0; column < columns; ++column) {
                body(row, column, load_column(column));
            }
        }
    }

private:
    u32 index_;
    void *memory_;
};
#endif

} // namespace algorithms
