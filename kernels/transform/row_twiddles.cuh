// Where a row pass gets the twiddles of its rows, and where it keeps them. They come from a full table in the
// performance mode, and are products of entries of two short tables in the memory mode.
//
// A row is three rounds of three stages. Round r has 8^r groups of threads, and its twiddle for block b of stage s and
// group g has the slot 8^r * (2^s + b) + g, so that neighbouring threads read neighbouring slots. The inverse takes the
// twiddles of the mirrored row and rank, for the reason that rounds.cuh gives.
#pragma once

#include "transform/rounds.cuh"

constexpr int ROW_THREADS = 64;
constexpr int ROW_WORDS = 8;

// A block's twiddles in shared memory. On Turing, those of the last 128 slots stay packed, so that four blocks of two
// teams fit a multiprocessor's 64 KiB, and not three. The emulator does the same, and so tests both forms.
class StagedTwiddles {
public:
    template <class Arithmetic>
    DEVICE void put(const Arithmetic &field, u32 slot, u64 packed) {
        if (UNPACKED == ROW || slot < UNPACKED) {
            reinterpret_cast<typename Arithmetic::Twiddle *>(words_)[slot] = field.unpack(packed);
        } else {
            words_[UNPACKED + slot] = packed;
        }
    }

    // The twiddle of slot `first + offset`. Both lie in one run of 64 slots, so a constant `first` needs no branch.
    template <class Arithmetic>
    DEVICE typename Arithmetic::Twiddle get(const Arithmetic &field, u32 first, u32 offset) const {
        return UNPACKED == ROW || first < UNPACKED
                   ? reinterpret_cast<const typename Arithmetic::Twiddle *>(words_)[first + offset]
                   : field.unpack(words_[UNPACKED + first + offset]);
    }

private:
    static constexpr u32 UNPACKED = GENERATION == 75 ? ROW - 128 : ROW;

    alignas(Shoup) u64 words_[ROW + UNPACKED];
};

// This thread's number within its team, counted from the other end if `is_mirrored`.
DEVICE u32 rank_in_team(bool is_mirrored = false) {
    return threadIdx.x % ROW_THREADS ^ (is_mirrored ? ROW_THREADS - 1 : 0);
}

// Multiplies a slot's twiddle out of the two short tables, in the packed form that the full table holds.
template <class Arithmetic>
DEVICE u64 compose_row_twiddle(const Arithmetic &field, u32 rows, u32 row, u32 slot) {
    using Twiddle = typename Arithmetic::Twiddle;
    const u32 log_groups = slot >= 64 ? 6 : slot >= 8 ? 3 : 0;
    const u32 node = slot >> log_groups;
    const u32 stage = node >= 4 ? 2 : node >= 2 ? 1 : 0;
    const u32 group = slot & ((1U << log_groups) - 1);
    const u32 index = ((((rows + row) << log_groups) + group) << stage) + (node & ((1U << stage) - 1));
    const auto &prime = field.prime();
    const u64 *high = prime.high_twiddles + (index >> prime.log_low_count);
    const auto *low = static_cast<const Twiddle *>(prime.low_twiddles) + (index & ((1U << prime.log_low_count) - 1));
    return field.compose(load_constant(high), load_constant(low));
}

// Fills `packed` with a row's twiddles from slot `first` on, evenly spaced.
template <class Arithmetic, int Count>
DEVICE void fetch_row_twiddles(const Arithmetic &field, u32 rows, u32 row, u32 first, u64 (&packed)[Count]) {
    constexpr int GAP = ROW / Count;
    const u64 *table = field.row_twiddles();
    if (table != nullptr) {
        repeat<Count>([&](int i) { packed[i] = load_constant(table + row * ROW + first + i * GAP); });
    } else {
        repeat<Count>([&](int i) { packed[i] = compose_row_twiddle(field, rows, row, first + i * GAP); });
    }
}

// All teams work on row blockIdx.x, whose twiddles they share.
template <class Arithmetic, int Teams>
class CommonRow {
public:
    using Twiddle = typename Arithmetic::Twiddle;

    DEVICE CommonRow(const Arithmetic &field, StagedTwiddles &shared) : field_(field), shared_(shared) {}

    DEVICE static u32 rows() { return gridDim.x; }
    DEVICE static u32 row() { return blockIdx.x; }

    DEVICE void stage(bool is_inverse) {
        constexpr int THREADS = Teams * ROW_THREADS;
        const u32 first = threadIdx.x % THREADS;
        u64 packed[ROW / THREADS];
        fetch_row_twiddles(field_, rows(), is_inverse ? rows() - 1 - row() : row(), first, packed);
        repeat<ROW / THREADS>([&](int i) { shared_.put(field_, first + i * THREADS, packed[i]); });
    }

    template <int LogGroups>
    DEVICE Twiddle get(int node, bool is_inverse) const {
        return shared_.get(field_, node << LogGroups, rank_in_team(is_inverse) >> (6 - LogGroups));
    }

private:
    const Arithmetic &field_;
    StagedTwiddles &shared_;
};

// Each team works on its own row of a limb that has Teams of them. The twiddles that only one thread uses stay in its
// registers, since shared memory has no room for them.
template <class Arithmetic, int Teams>
class OwnRows {
public:
    using Twiddle = typename Arithmetic::Twiddle;

    DEVICE OwnRows(const Arithmetic &field, StagedTwiddles &shared) : field_(field), shared_(shared) {}

    DEVICE static u32 rows() { return Teams; }
    DEVICE static u32 row() { return threadIdx.x / ROW_THREADS; }

    DEVICE void stage(bool is_inverse) {
        fetch_row_twiddles(field_, rows(), is_inverse ? rows() - 1 - row() : row(), rank_in_team(is_inverse), packed_);
        shared_.put(field_, row() * ROW_THREADS + rank_in_team(is_inverse), packed_[0]);
    }

    template <int LogGroups>
    DEVICE Twiddle get(int node, bool is_inverse) const {
        return LogGroups == 6 ? field_.unpack(packed_[node])
                              : shared_.get(field_, row() * ROW_THREADS + (node << LogGroups),
                                            rank_in_team(is_inverse) >> (6 - LogGroups));
    }

private:
    const Arithmetic &field_;
    StagedTwiddles &shared_;
    u64 packed_[ROW / ROW_THREADS] = {};
};
