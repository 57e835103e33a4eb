// The nine stages of a transform that stay inside a row: the last forward, the first inverse.
#pragma once

#include "rounds.cuh"

constexpr int ROW_THREADS = 64;
constexpr int ROW_WORDS = 8;

// A row is three rounds of three stages. Round r has 8^r groups of threads, and its twiddle for block b of stage s and
// group g has the slot 8^r * (2^s + b) + g, so that neighbouring threads read neighbouring slots.
template <class Arithmetic>
DEVICE typename Arithmetic::Twiddle compose_row_twiddle(const Arithmetic &field, u32 rows, u32 row, u32 slot) {
    using Twiddle = typename Arithmetic::Twiddle;
    const u32 log_groups = slot >= 64 ? 6 : slot >= 8 ? 3 : 0;
    const u32 node = slot >> log_groups;
    const u32 stage = node >= 4 ? 2 : node >= 2 ? 1 : 0;
    const u32 group = slot & ((1U << log_groups) - 1);
    const u32 index = ((((rows + row) << log_groups) + group) << stage) + (node & ((1U << stage) - 1));
    const Prime &prime = field.prime();
    const auto *high = static_cast<const Twiddle *>(prime.high_twiddles) + (index >> prime.log_low_count);
    const auto *low = static_cast<const Twiddle *>(prime.low_twiddles) + (index & ((1U << prime.log_low_count) - 1));
    return field.compose(load_constant(high), load_constant(low));
}

// Eight words of padding for every 64 keep all exchanges free of bank conflicts.
template <int Teams>
struct RowMemory {
    Shoup twiddles[ROW];
    u64 rows[Teams][ROW + ROW / 8];
};

// A block of Teams teams, each of 64 threads. All work on row blockIdx.x modulo one prime, and so share its twiddles.
//
// A thread's eight words are 64 apart on the outer side, next to the column pass, and adjacent on the inner side. The
// inner side reaches memory through the team's shared row, as "runs": eight threads take eight adjacent words.
template <class Arithmetic, int Teams>
class RowPass {
public:
    using Value = typename Arithmetic::Value;
    using Twiddle = typename Arithmetic::Twiddle;

    DEVICE RowPass(const Arithmetic &field, RowMemory<Teams> &memory) : field_(field), memory_(memory) {}

    DEVICE static u32 team() { return threadIdx.x / ROW_THREADS; }
    DEVICE static u32 outer_index(int word) { return blockIdx.x * ROW + lane() + word * 64; }
    DEVICE static u32 run_index(u32 word) { return blockIdx.x * ROW + (lane() >> 3) * 64 + (lane() & 7) + word * 8; }

    // The entries of a team's shared row that match run_index, and a thread's inner words.
    DEVICE u64 &run(u32 of_team, u32 word) const {
        return memory_.rows[of_team][(lane() >> 3) * 72 + (lane() & 7) + word * 9];
    }
    DEVICE u64 &inner(u32 of_team, int word) const { return memory_.rows[of_team][lane() * 9 + word]; }

    // A block barrier must stand between these and any transform, before or after.
    DEVICE void stage_forward_twiddles() const { stage_twiddles(blockIdx.x); }
    DEVICE void stage_inverse_twiddles() const { stage_twiddles(gridDim.x - 1 - blockIdx.x); }

    // Lazy outer values to lazy inner ones. An idle team only keeps the barriers.
    DEVICE void forward(Value *values, bool is_active) const {
        if (is_active) {
            forward_round_of<0>(values);
        }
        block_barrier();
        put(values, [&](int word) -> u64 & { return outer(word); });
        block_barrier();
        if (is_active) {
            take(values, [&](int word) { return middle(word); });
            forward_round_of<3>(values);
            warp_barrier();
            put(values, [&](int word) -> u64 & { return run(team(), word); });
            warp_barrier();
            take_inner(values);
            forward_round_of<6>(values);
        }
    }

    // Inner values below q to lazy outer ones. No other thread may still be reading this thread's inner entries.
    DEVICE void inverse(Value *values, bool is_active) const {
        if (is_active) {
            inverse_round_of<6>(values);
            put_inner(values);
            warp_barrier();
            take(values, [&](int word) { return run(team(), word); });
            inverse_round_of<3>(values);
            warp_barrier();
            put(values, [&](int word) -> u64 & { return middle(word); });
        }
        block_barrier();
        if (is_active) {
            take(values, [&](int word) { return outer(word); });
            inverse_round_of<0>(values);
        }
    }

    // Makes the outcome of forward() fit to be multiplied by a canonical word.
    DEVICE void fold_for_product(Value *values) const {
        branch_on_bit(field_.forward_folds() >> first_stage(), LOG_ROW,
                      [&] { repeat<ROW_WORDS>([&](int word) { values[word] = field_.fold(values[word]); }); });
    }

    DEVICE void put_inner(const Value *values) const {
        put(values, [&](int word) -> u64 & { return inner(team(), word); });
    }

    DEVICE void take_inner(Value *values) const {
        take(values, [&](int word) { return inner(team(), word); });
    }

    DEVICE void load_outer(Value *values, const u64 *limb) const {
        take(values, [&](int word) { return load(limb + outer_index(0) + word * 64); });
    }

    DEVICE void store_outer(const Value *values, u64 *limb) const {
        put(values, [&](int word) -> u64 & { return (limb + outer_index(0))[word * 64]; });
    }

    // Turns the outcome of forward() into canonical words in the team's shared row, ready to be read as runs.
    DEVICE void put_canonical(const Value *values) const {
        repeat<ROW_WORDS>([&](int word) { inner(team(), word) = field_.canonical(values[word]); });
        warp_barrier();
    }

private:
    DEVICE static u32 lane() { return threadIdx.x % ROW_THREADS; }
    DEVICE static u32 first_stage() { return log2_of(gridDim.x); }

    DEVICE u64 &outer(int word) const { return memory_.rows[team()][lane() + word * 72]; }
    DEVICE u64 &middle(int word) const { return memory_.rows[team()][(lane() >> 3) * 72 + (lane() & 7) + word * 8]; }
    DEVICE Twiddle *twiddles() const { return reinterpret_cast<Twiddle *>(memory_.twiddles); }

    template <class Place>
    DEVICE void put(const Value *values, Place place) const {
        repeat<ROW_WORDS>([&](int word) { place(word) = field_.to_bits(values[word]); });
    }

    template <class Place>
    DEVICE void take(Value *values, Place place) const {
        repeat<ROW_WORDS>([&](int word) { values[word] = field_.from_bits(place(word)); });
    }

    DEVICE void stage_twiddles(u32 row) const {
        constexpr int THREADS = Teams * ROW_THREADS;
        const auto *table = static_cast<const Twiddle *>(field_.prime().row_twiddles);
        if (table != nullptr) {
            table += row * ROW + threadIdx.x;
            repeat<ROW / THREADS>(
                [&](int i) { twiddles()[threadIdx.x + i * THREADS] = load_constant(table + i * THREADS); });
        } else {
            NO_UNROLL
            for (u32 slot = threadIdx.x; slot < ROW; slot += THREADS) {
                twiddles()[slot] = compose_row_twiddle(field_, gridDim.x, row, slot);
            }
        }
    }

    template <int LogGroups>
    DEVICE void forward_round_of(Value *values) const {
        const Twiddle *own = twiddles() + (lane() >> (6 - LogGroups));
        forward_round<3, 0>(field_, values, field_.forward_folds() >> (first_stage() + LogGroups),
                            [&](int stage, int block) { return own[((1 << stage) + block) << LogGroups]; });
    }

    template <int LogGroups>
    DEVICE void inverse_round_of(Value *values) const {
        const Twiddle *own = twiddles() + ((ROW_THREADS - 1 - lane()) >> (6 - LogGroups));
        inverse_round<3, 0>(field_, values, field_.prime().inverse_folds >> (first_stage() + LogGroups),
                            [&](int stage, int block) { return own[((2 << stage) - 1 - block) << LogGroups]; });
    }

    const Arithmetic &field_;
    RowMemory<Teams> &memory_;
};

// Calls `work` with the arithmetic and the row pass for `prime`.
template <int Teams, class Work>
DEVICE void with_row_pass(const Prime &prime, Work work) {
    SHARED RowMemory<Teams> shared;
    RowMemory<Teams> &memory = shared;
    with_arithmetic(prime, [&](auto field) { work(field, RowPass<decltype(field), Teams>(field, memory)); });
}
