// The single-block, multi-block and throughput transforms, which differ in how they cut the stages into passes.
#pragma once

#include "../problem.h"
#include "../program.h"
#include "butterflies.cuh"
#include "tile.cuh"

#include <algorithm>
#include <vector>

namespace algorithms {

template <class Math, bool IsForward>
struct PassKernel {
    using Word = typename Math::Word;
    static constexpr u32 max_threads = (1U << log_largest_tile) / 8;

    template <class Block>
    DEVICE void operator()(const Block &block) const {
        const Tile<Math, Block> tile(block, math, pass);
        const auto x = tile.array(0);
        tile.each_word([&](u32 i, u32 address) { x[i] = input[address]; });
        if constexpr (IsForward) {
            tile.forward(x, twiddles);
        } else {
            tile.inverse(x, twiddles);
        }
        if (!IsForward && pass.stages_before == 0) {
            tile.each_word([&](u32 i, u32 address) { output[address] = math.multiply(x[i], scale); });
        } else {
            tile.each_word([&](u32 i, u32 address) { output[address] = math.reduce(x[i]); });
        }
    }

    Math math;
    Pass pass;
    const typename Math::Factor *twiddles;
    /// What the inverse's last pass multiplies by.
    typename Math::Factor scale;
    const Word *input;
    Word *output;
};

/// The passes of a forward transform, in order.
using Passes = std::vector<Pass>;

inline Passes single_block_passes(const Size &size) {
    return {{0, size.log_degree, 0, 0}};
}

/// Columns and then rows of a matrix that is near to square, in small tiles, so that one polynomial fills the GPU.
inline Passes multi_block_passes(const Size &size) {
    constexpr u32 log_warp_tile = 8;
    const u32 log_row = std::max((size.log_degree + 1) / 2, log_warp_tile);
    const u32 log_column = size.log_degree - log_row;
    // Narrower tiles would use only a part of each 32-byte sector.
    const u32 log_sector = size.modulus_bits <= 30 ? 3 : 2;
    const u32 log_width = std::max(log_column + log_sector, log_warp_tile) - log_column;
    return {{0, log_column, log_row, log_width}, {log_column, log_row, 0, 0}};
}

/// For an interleaved batch. Neighbouring threads work on different polynomials, with the same twiddles.
inline Passes throughput_passes(const Size &size) {
    const auto log_batch = static_cast<u32>(__builtin_ctz(size.batch));
    const u32 early = size.log_degree / 2;
    const u32 late = size.log_degree - early;
    const u32 log_width = std::min({log_batch, log_largest_tile - late, 5U});
    return {{0, early, late + log_batch, log_width}, {early, late, log_batch, log_width}};
}

/// The first `count` twiddles of a direction.
template <class Math>
const typename Math::Factor *upload_twiddles(const Problem &problem, Program &program, const Math &math,
                                             bool is_forward, u32 count) {
    const u64 root = is_forward ? problem.root : invert_mod(problem.root, problem.modulus);
    Words twiddles = bit_reversed(powers(root, problem.size.degree(), problem.modulus));
    twiddles.resize(count);
    return program.table(math, twiddles);
}

template <class Target, class Math, bool IsForward, Passes (*Cut)(const Size &), Layout Order>
void build_negacyclic(const Problem &problem, Program &program) {
    using Word = typename Math::Word;
    const Size &size = problem.size;
    const Math math(problem.modulus);
    const auto *twiddles = upload_twiddles(problem, program, math, IsForward, size.degree());
    const auto scale = math.factor(invert_mod(size.degree(), problem.modulus));
    const Word *input = program.operand<Word>(problem.a(Order));
    Word *output = program.output<Word>(size.words());

    Passes passes = Cut(size);
    if (!IsForward) {
        std::reverse(passes.begin(), passes.end());
    }
    for (const Pass &pass : passes) {
        const PassKernel<Math, IsForward> kernel{math, pass, twiddles, scale, input, output};
        program.add(Target::step(kernel, pass.shape(size.words(), sizeof(Word))));
        input = output;
    }
}

} // namespace algorithms
