// The row pass: the nine stages of a transform that stay inside a row of 512 words. They come last in the forward
// transform and first in the inverse. column_pass.cuh has the others, and names the paper.
//
// A team of 64 threads takes a row. Each thread holds eight words for a round of three stages, and between rounds the
// team exchanges them through its row of shared memory. Word w of the thread of rank 8a + b in its team is at:
//
//   layout  column          used for
//   outer   64w + 8a + b    stages 0 to 2, and device memory on the side of the column pass
//   middle  64a + 8w + b    stages 3 to 5
//   inner   64a + 8b + w    stages 6 to 8
//   runs    64a + 8w + b    device memory in NTT form: eight threads access eight adjacent words at once
//
// Runs have the columns of the middle layout, but lie in shared memory where the inner words do. Only the exchange
// between outer and middle crosses warps.
#pragma once

#include "transform/row_twiddles.cuh"

// Eight words of padding for every 64 keep all exchanges free of bank conflicts.
template <int Teams>
struct RowMemory {
    StagedTwiddles twiddles;
    u64 rows[Teams][ROW + ROW / 8];
};

// The pass for a block of Teams teams. All work modulo one prime, on the rows that `Rows` gives them.
template <class Arithmetic, int Teams, template <class, int> class Rows = CommonRow>
class RowPass {
public:
    using Value = typename Arithmetic::Value;
    using Twiddles = Rows<Arithmetic, Teams>;

    DEVICE RowPass(const Arithmetic &field, RowMemory<Teams> &memory)
        : field_(field), memory_(memory), twiddles_(field, memory.twiddles) {}

    DEVICE static u32 team() { return Teams == 1 ? 0 : threadIdx.x / ROW_THREADS; }
    DEVICE static u32 outer_index(int word) { return Twiddles::row() * ROW + rank_in_team() + word * 64; }
    DEVICE static u32 run_index(u32 word) {
        return Twiddles::row() * ROW + (rank_in_team() >> 3) * 64 + (rank_in_team() & 7) + word * 8;
    }

    // The entries of a team's shared row that match run_index, and a thread's inner words.
    DEVICE u64 &run(u32 of_team, u32 word) const {
        return memory_.rows[of_team][(rank_in_team() >> 3) * 72 + (rank_in_team() & 7) + word * 9];
    }
    DEVICE u64 &inner(u32 of_team, int word) const { return memory_.rows[of_team][rank_in_team() * 9 + word]; }

    // The entry of a team's shared row that holds a column on the outer side.
    DEVICE u64 &outer_entry(u32 of_team, u32 column) const { return memory_.rows[of_team][column + column / 64 * 8]; }

    // These load one direction's twiddles into shared memory. A block barrier must separate them from the transform
    // before, and from the one after.
    DEVICE void stage_forward_twiddles() { twiddles_.stage(false); }
    DEVICE void stage_inverse_twiddles() { twiddles_.stage(true); }

    // Takes lazy outer values to lazy inner ones. A team with nothing to do passes `is_active` false, since it still
    // has to reach the barriers.
    DEVICE void forward(Value *values, bool is_active) const {
        start_forward(values, is_active);
        finish_forward(values, is_active);
    }

    // forward() in two halves, so that the caller can issue loads between them. The second is the last round, and has
    // no barrier.
    DEVICE void start_forward(Value *values, bool is_active) const {
        if (is_active) {
            forward_round_of<0>(values);
        }
        block_barrier();
        put_outer(values);
        block_barrier();
        if (is_active) {
            take(values, [&](int word) { return middle(word); });
            forward_round_of<3>(values);
            warp_barrier();
            put(values, [&](int word) -> u64 & { return run(team(), word); });
            warp_barrier();
        }
    }

    DEVICE void finish_forward(Value *values, bool is_active) const {
        if (is_active) {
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
            take_outer(values);
            inverse_round_of<0>(values);
        }
    }

    // Makes the outcome of forward() fit to be multiplied by a canonical word.
    DEVICE void reduce_for_product(Value *values) const {
        branch_on_bit(field_.forward_reductions() >> first_stage(), LOG_ROW,
                      [&] { repeat<ROW_WORDS>([&](int word) { values[word] = field_.reduce_lazy(values[word]); }); });
    }

    DEVICE void put_inner(const Value *values) const {
        put(values, [&](int word) -> u64 & { return inner(team(), word); });
    }

    DEVICE void take_inner(Value *values) const {
        take(values, [&](int word) { return inner(team(), word); });
    }

    DEVICE void put_outer(const Value *values) const {
        put(values, [&](int word) -> u64 & { return outer(word); });
    }

    DEVICE void take_outer(Value *values) const {
        take(values, [&](int word) { return outer(word); });
    }

    // Turns words that were read as runs into inner values.
    DEVICE void take_runs(const u64 *words, Value *values) const {
        repeat<ROW_WORDS>([&](int word) { run(team(), word) = words[word]; });
        warp_barrier();
        repeat<ROW_WORDS>([&](int word) { values[word] = field_.from_word(inner(team(), word)); });
    }

    // Multiplies two results of forward() word by word, and leaves values below q in `values`. It also replaces the
    // forward twiddles with the inverse's, between barriers, so that inverse() can follow at once. Every thread of the
    // block must call it.
    DEVICE void multiply_before_inverse(Value *values, const Value *factors) {
        block_barrier();
        stage_inverse_twiddles();
        repeat<ROW_WORDS>([&](int word) {
            typename Arithmetic::Sum sum = {};
            field_.accumulate(sum, field_.reduce_lazy(values[word]), field_.reduce_lazy(factors[word]));
            values[word] = field_.total(sum);
        });
        block_barrier();
    }

    DEVICE void load_outer(Value *values, const u64 *limb) const {
        take(values, [&](int word) { return load(limb + outer_index(0) + word * 64); });
    }

    DEVICE void load_outer_once(Value *values, const u64 *limb) const {
        take(values, [&](int word) { return load_once(limb + outer_index(0) + word * 64); });
    }

    DEVICE void store_outer(const Value *values, u64 *limb) const {
        put(values, [&](int word) -> u64 & { return (limb + outer_index(0))[word * 64]; });
    }

    // Turns the outcome of forward() into canonical words in the team's shared row, ready to be read as runs.
    DEVICE void put_canonical(const Value *values) const {
        repeat<ROW_WORDS>([&](int word) { inner(team(), word) = field_.canonical(values[word]); });
        warp_barrier();
    }

    DEVICE void store_canonical(const Value *values, u64 *limb) const {
        put_canonical(values);
        repeat<ROW_WORDS>([&](int word) { (limb + run_index(0))[word * 8] = run(team(), word); });
    }

private:
    DEVICE static u32 first_stage() { return log2_of(Twiddles::rows()); }

    DEVICE u64 &outer(int word) const { return memory_.rows[team()][rank_in_team() + word * 72]; }
    DEVICE u64 &middle(int word) const {
        return memory_.rows[team()][(rank_in_team() >> 3) * 72 + (rank_in_team() & 7) + word * 8];
    }

    template <class Place>
    DEVICE void put(const Value *values, Place place) const {
        repeat<ROW_WORDS>([&](int word) { place(word) = field_.to_bits(values[word]); });
    }

    template <class Place>
    DEVICE void take(Value *values, Place place) const {
        repeat<ROW_WORDS>([&](int word) { values[word] = field_.from_bits(place(word)); });
    }

    template <int LogGroups>
    DEVICE void forward_round_of(Value *values) const {
        forward_round<3, 0>(
            field_, values, field_.forward_reductions() >> (first_stage() + LogGroups),
            [&](int stage, int block) { return twiddles_.template get<LogGroups>((1 << stage) + block, false); });
    }

    template <int LogGroups>
    DEVICE void inverse_round_of(Value *values) const {
        inverse_round<3, 0>(
            field_, values, field_.inverse_reductions() >> (first_stage() + LogGroups),
            [&](int stage, int block) { return twiddles_.template get<LogGroups>((2 << stage) - 1 - block, true); });
    }

    const Arithmetic &field_;
    RowMemory<Teams> &memory_;
    Twiddles twiddles_;
};

// Calls `work` with the arithmetic and the row pass for `prime`.
template <int Teams, template <class, int> class Rows = CommonRow, class Work>
DEVICE void with_row_pass(const Prime &prime, Work work) {
    SHARED RowMemory<Teams> shared;
    RowMemory<Teams> &memory = shared;
    with_arithmetic(prime, [&](auto field) { work(field, RowPass<decltype(field), Teams, Rows>(field, memory)); });
}
