// Transforms and products of degrees up to 2^12, for which a block holds a whole limb and one kernel does both passes.
// The stages are those of rounds.cuh.
//
// The grid is groups of polynomials by limbs. A block has a team for each row, laid out as in row_pass.cuh.
#include "common/family.cuh"
#include "transform/row_pass.cuh"

// The column pass for a block with a team on each row. A thread takes whole columns, and trades them for the outer
// words of its team's row.
template <class Arithmetic, int LogRows>
class WholeLimb {
public:
    static constexpr int ROWS = 1 << LogRows;
    using Value = typename Arithmetic::Value;
    using Rows = RowPass<Arithmetic, ROWS, OwnRows>;

    DEVICE WholeLimb(const Arithmetic &field, const Rows &rows) : field_(field), rows_(rows) {}

    // From words below 4q to lazy inner values. The caller needs no barrier after staging the twiddles, since this has
    // one before it uses them.
    DEVICE void forward(const u64 *limb, Value *values) const {
        repeat<ROW_WORDS>([&](int word) { values[word] = field_.from_word(load(limb + index(word))); });
        repeat<COLUMNS>([&](int own) {
            forward_round<LogRows, 0>(field_, values + own * ROWS, field_.forward_reductions(),
                                      [&](int stage, int block) { return twiddle((1 << stage) + block); });
        });
        block_barrier();
        repeat<ROW_WORDS>([&](int word) { entry(word) = field_.to_bits(values[word]); });
        block_barrier();
        rows_.take_outer(values);
        rows_.forward(values, true);
    }

    // From inner values below q to canonical words.
    DEVICE void inverse(Value *values, u64 *words) const {
        rows_.inverse(values, true);
        rows_.put_outer(values);
        block_barrier();
        repeat<ROW_WORDS>([&](int word) { values[word] = field_.from_bits(entry(word)); });
        repeat<COLUMNS>([&](int own) {
            const int first = own * ROWS;
            inverse_round<LogRows, 1>(field_, values + first, field_.inverse_reductions(),
                                      [&](int stage, int block) { return twiddle((2 << stage) - 1 - block); });
            for_each_pair<LogRows>(0, [&](int, int x, int y) {
                field_.finish_inverse(values[first + x], values[first + y], words[first + x], words[first + y]);
            });
        });
    }

    // Stores the words that inverse() gave.
    DEVICE static void store(const u64 *words, u64 *limb) {
        repeat<ROW_WORDS>([&](int word) { limb[index(word)] = words[word]; });
    }

private:
    static constexpr int COLUMNS = ROW_WORDS / ROWS;

    DEVICE static u32 column(int word) { return threadIdx.x + word / ROWS * ROWS * ROW_THREADS; }
    DEVICE static u32 index(int word) { return word % ROWS * ROW + column(word); }
    DEVICE u64 &entry(int word) const { return rows_.outer_entry(word % ROWS, column(word)); }

    DEVICE typename Arithmetic::Twiddle twiddle(int node) const {
        return load_constant(static_cast<const typename Arithmetic::Twiddle *>(field_.prime().low_twiddles) + node);
    }

    const Arithmetic &field_;
    const Rows &rows_;
};

struct WholeLimbs {
    Polys source;
    Polys target;
    Base base;
    Witness witness;
    u32 polys;
    u32 padding;
};

// Calls `work` with the arithmetic, the row pass and the whole transform for this block's limb.
template <int LogRows, class Work>
DEVICE void with_whole_limb(const WholeLimbs &params, Work work) {
    with_row_pass<1 << LogRows, OwnRows>(params.base[blockIdx.y], [&](auto field, auto rows) {
        work(field, rows, WholeLimb<decltype(field), LogRows>(field, rows));
    });
}

template <int LogRows>
DEVICE void forward_limbs(const WholeLimbs &params) {
    with_whole_limb<LogRows>(params, [&](auto field, auto &rows, auto whole) {
        rows.stage_forward_twiddles();
        await_operands();
        for (u32 poly = blockIdx.x; poly < params.polys; poly += gridDim.x) {
            typename decltype(field)::Value values[ROW_WORDS];
            whole.forward(params.source.limb(poly, blockIdx.y), values);
            rows.store_canonical(values, params.target.limb(poly, blockIdx.y));
            params.witness.report(poly, blockIdx.y, rows.run_index(0), rows.run(rows.team(), 0));
        }
    });
}

template <int LogRows>
DEVICE void inverse_limbs(const WholeLimbs &params) {
    with_whole_limb<LogRows>(params, [&](auto field, auto &rows, auto whole) {
        rows.stage_inverse_twiddles();
        await_operands();
        for (u32 poly = blockIdx.x; poly < params.polys; poly += gridDim.x) {
            const u64 *source = params.source.limb(poly, blockIdx.y) + rows.run_index(0);
            u64 words[ROW_WORDS];
            repeat<ROW_WORDS>([&](int word) { words[word] = load(source + word * 8); });
            block_barrier();
            typename decltype(field)::Value values[ROW_WORDS];
            rows.take_runs(words, values);
            whole.inverse(values, words);
            whole.store(words, params.target.limb(poly, blockIdx.y));
            params.witness.report(poly, blockIdx.y, threadIdx.x, words[0]);
        }
    });
}

// Multiplies each polynomial of the target by the same one of the source, in coefficient form. A block takes one pair.
template <int LogRows>
DEVICE void multiply_limbs(const WholeLimbs &params) {
    with_whole_limb<LogRows>(params, [&](auto field, auto &rows, auto whole) {
        u64 *target = params.target.limb(blockIdx.x, blockIdx.y);
        typename decltype(field)::Value values[ROW_WORDS];
        typename decltype(field)::Value factors[ROW_WORDS];
        rows.stage_forward_twiddles();
        await_operands();
        whole.forward(target, values);
        whole.forward(params.source.limb(blockIdx.x, blockIdx.y), factors);
        rows.multiply_before_inverse(values, factors);
        u64 words[ROW_WORDS];
        whole.inverse(values, words);
        whole.store(words, target);
    });
}

constexpr int whole_limb_threads(int log_rows) noexcept {
    return ROW_THREADS << log_rows;
}

// Up to 2^3 rows, a limb and its twiddles fit the 48 KiB of shared memory that every GPU gives a block.
KERNEL_FAMILY(forward_limbs, WholeLimbs, 3, whole_limb_threads, 1024)
KERNEL_FAMILY(inverse_limbs, WholeLimbs, 3, whole_limb_threads, 1024)
KERNEL_FAMILY(multiply_limbs, WholeLimbs, 3, whole_limb_threads, 768)
