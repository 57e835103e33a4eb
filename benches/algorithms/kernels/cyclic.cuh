// The cyclic transforms as kernels: a dataflow in one block for each polynomial, and the six-step transform.
#pragma once

#include "../problem.h"
#include "../program.h"
#include "dataflows.cuh"

#include <algorithm>

namespace algorithms {

/// The first `count` entries of the table that Transform describes.
inline Words twiddles_by_stage(const Problem &problem, u32 count) {
    Words table{1};
    for (u32 half = 1; half < count; half *= 2) {
        const u64 root = power_mod(problem.root, problem.size.degree() / half, problem.modulus);
        const Words stage = powers(root, half, problem.modulus);
        table.insert(table.end(), stage.begin(), stage.end());
    }
    return table;
}

template <class Word, class Dataflow, bool InShared>
struct DataflowKernel {
    static constexpr u32 max_threads = 1024;

    template <class Block>
    DEVICE void operator()(const Block &block) const {
        const u64 first = u64{block.index()} << log_size;
        Word *words = InShared ? block.template shared<Word>() : spill + Dataflow::arrays * first;
        // A bit reversal gives neighbouring threads indices that differ in their highest bits.
        const u32 shift = log_size - log_banks<Word>;
        Dataflow::run(Transform<Word, Block>{block, math, twiddles, log_size, input + first, output + first},
                      block.array(words, shift), block.array(words + (1U << log_size), shift));
    }

    ShoupButterflies<Word> math;
    const typename ShoupButterflies<Word>::Factor *twiddles;
    u32 log_size;
    const Word *input;
    Word *output;
    /// The arrays of all blocks, where shared memory is too small for them.
    Word *spill;
};

template <class Target, class Word, class Dataflow>
void build_dataflow(const Problem &problem, Program &program) {
    const Size &size = problem.size;
    const ShoupButterflies<Word> math(problem.modulus);
    const auto *twiddles = program.table(math, twiddles_by_stage(problem, size.degree()));
    const Word *input = program.operand<Word>(problem.a());
    Word *output = program.output<Word>(size.words());

    using InShared = DataflowKernel<Word, Dataflow, true>;
    const u32 threads = std::min(size.degree() / 4, InShared::max_threads);
    const std::size_t bytes = sizeof(Word) * Dataflow::arrays * size.degree();
    if constexpr (Target::is_gpu) {
        if (bytes > program.machine().shared_bytes()) {
            Word *spill = program.scratch<Word>(Dataflow::arrays * size.words());
            const DataflowKernel<Word, Dataflow, false> kernel{math, twiddles, size.log_degree, input, output, spill};
            program.add(Target::step(kernel, {size.batch, threads, 0}));
            return;
        }
    }
    const InShared kernel{math, twiddles, size.log_degree, input, output, nullptr};
    program.add(Target::step(kernel, {size.batch, threads, bytes}));
}

/// Half of the six steps. A block transposes eight columns of a matrix into shared memory and transforms them as
/// rows. The first half then multiplies by the twiddles and leaves them as rows; the second transposes them back.
template <class Word, bool IsFirst>
struct SixStepKernel {
    using Factor = typename ShoupButterflies<Word>::Factor;
    static constexpr u32 max_threads = 1024;
    static constexpr u32 log_width = 3;

    template <class Block>
    DEVICE void operator()(const Block &block) const {
        const u32 log_tile = log_rows + log_width;
        const u32 strip = low_bits(block.index(), log_columns - log_width);
        const u64 matrix = u64{block.index() - strip} << log_tile;
        const u64 corner = matrix + (strip << log_width);
        const Transform<Word, Block> tile{block, math, twiddles, log_tile, nullptr, nullptr};
        const auto x = block.array(block.template shared<Word>(), log_tile - log_banks<Word>);
        const auto in_matrix = [&](u32 i) { return corner + open_gap(i, log_width, log_columns - log_width); };
        const auto row_start = [&](u32 i) { return low_bits(i, log_width) << log_rows; };

        tile.each_word(
            [&](u32 i) { x[row_start(i) + (reverse_word(i >> log_width) >> (32 - log_rows))] = input[in_matrix(i)]; });
        for (u32 half = 1; half < 1U << log_rows; half *= 2) {
            tile.template nested_stage<true>(x, half);
        }
        if constexpr (IsFirst) {
            const u64 first = u64{strip} << log_tile;
            tile.each_word([&](auto i) { output[matrix + first + i] = math.multiply(x[i], between[first + i]); });
        } else {
            tile.each_word([&](u32 i) { output[in_matrix(i)] = math.reduce(x[row_start(i) + (i >> log_width)]); });
        }
    }

    Shape shape(u32 batch) const {
        const u32 tile = 1U << (log_rows + log_width);
        return {batch << (log_columns - log_width), tile / 4, tile * sizeof(Word)};
    }

    ShoupButterflies<Word> math;
    const Factor *twiddles;
    /// The twiddles between the halves, in the order in which the first half stores its results.
    const Factor *between;
    u32 log_rows;
    u32 log_columns;
    const Word *input;
    Word *output;
};

template <class Target, class Word>
void build_six_step(const Problem &problem, Program &program) {
    const Size &size = problem.size;
    const u32 log_rows = size.log_degree / 2;
    const u32 log_columns = size.log_degree - log_rows;
    Words products;
    for (u32 column = 0; column < 1U << log_columns; ++column) {
        const Words row = powers(power_mod(problem.root, 2 * column, problem.modulus), 1U << log_rows, problem.modulus);
        products.insert(products.end(), row.begin(), row.end());
    }

    const ShoupButterflies<Word> math(problem.modulus);
    const auto *twiddles = program.table(math, twiddles_by_stage(problem, 1U << log_columns));
    const auto *between = program.table(math, products);
    const Word *input = program.operand<Word>(problem.a());
    Word *middle = program.scratch<Word>(size.words());
    Word *output = program.output<Word>(size.words());
    const SixStepKernel<Word, true> first{math, twiddles, between, log_rows, log_columns, input, middle};
    const SixStepKernel<Word, false> second{math, twiddles, nullptr, log_columns, log_rows, middle, output};
    program.add(Target::step(first, first.shape(size.batch)));
    program.add(Target::step(second, second.shape(size.batch)));
}

} // namespace algorithms
