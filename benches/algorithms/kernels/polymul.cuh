// Negacyclic multiplication, with the pointwise product alone or fused with the stages on both sides of it.
#pragma once

#include "negacyclic.cuh"

namespace algorithms {

/// The last pass of both operands' transforms, their product, and the first pass of the inverse.
///
/// Without their last stage, the transforms leave residues modulo X² - r, which Karatsuba's method multiplies in four
/// products. Two neighbours' r are plus and minus a twiddle of the stage before, so half of each table is never read.
template <class Word, bool Karatsuba>
struct ProductKernel {
    using Math = BarrettButterflies<Word>;
    static constexpr u32 max_threads = 256;

    template <class Block>
    DEVICE void operator()(const Block &block) const {
        const Tile<Math, Block> tile(block, math, pass);
        const auto x = tile.array(0);
        const auto y = tile.array(1);
        tile.each_word([&](u32 i, u32 address) {
            x[i] = a[address];
            y[i] = b[address];
        });
        NO_UNROLL
        for (u32 operand = 0; operand < 2; ++operand) {
            tile.forward(tile.array(operand), forward_twiddles);
        }
        block.template each<4>(tile.size() / 2, [&](u32 pair) {
            Word &x0 = x[2 * pair];
            Word &x1 = x[2 * pair + 1];
            const Word low = math.multiply(x0, y[2 * pair]);
            const Word high = math.multiply(x1, y[2 * pair + 1]);
            if constexpr (Karatsuba) {
                const Word sums = math.multiply(math.add(x0, x1), math.add(y[2 * pair], y[2 * pair + 1]));
                const Word twiddle = forward_twiddles[tile.leaf(pair) / 2];
                x0 = math.add(low, math.multiply(high, pair % 2 == 0 ? twiddle : math.q - twiddle));
                x1 = math.subtract(math.subtract(sums, low), high);
            } else {
                x0 = low;
                x1 = high;
            }
        });
        tile.inverse(x, inverse_twiddles);
        if (pass.stages_before == 0) {
            tile.each_word([&](u32 i, u32 address) { output[address] = math.multiply(x[i], scale); });
        } else {
            tile.each_word([&](u32 i, u32 address) { output[address] = x[i]; });
        }
    }

    Math math;
    Pass pass;
    const Word *forward_twiddles;
    const Word *inverse_twiddles;
    Word scale;
    const Word *a;
    const Word *b;
    Word *output;
};

template <class Target, class Word, bool Karatsuba>
void build_polymul(const Problem &problem, Program &program) {
    using Math = BarrettButterflies<Word>;
    constexpr u32 log_largest_single_block = 11;
    const Size &size = problem.size;
    const u32 points = Karatsuba ? size.degree() / 2 : size.degree();
    const Math math(problem.modulus);
    const Word *forward = upload_twiddles(problem, program, math, true, points);
    const Word *inverse = upload_twiddles(problem, program, math, false, points);
    const Word scale = math.factor(invert_mod(points, problem.modulus));

    // Side by side, so that one launch transforms both.
    Words both = problem.a();
    const Words second = problem.b();
    both.insert(both.end(), second.begin(), second.end());
    const Word *operands = program.operand<Word>(both);
    Word *output = program.output<Word>(size.words());

    const bool in_one_block = size.log_degree <= log_largest_single_block;
    const Passes passes = in_one_block ? single_block_passes(size) : multi_block_passes(size);
    const Pass &columns = passes.front();
    const Pass rows = Karatsuba ? Pass{passes.back().stages_before, passes.back().stages - 1, 1, 1} : passes.back();
    if (!in_one_block) {
        Word *partial = program.scratch<Word>(both.size());
        const PassKernel<Math, true> first{math, columns, forward, scale, operands, partial};
        program.add(Target::step(first, columns.shape(both.size(), sizeof(Word))));
        operands = partial;
    }
    const ProductKernel<Word, Karatsuba> middle{math,  rows, forward, inverse, scale, operands, operands + size.words(),
                                                output};
    program.add(Target::step(middle, rows.shape(size.words(), 2 * sizeof(Word))));
    if (!in_one_block) {
        const PassKernel<Math, false> last{math, columns, inverse, scale, output, output};
        program.add(Target::step(last, columns.shape(size.words(), sizeof(Word))));
    }
}

} // namespace algorithms
