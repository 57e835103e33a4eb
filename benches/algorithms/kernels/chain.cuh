// Times a reduction alone: long chains of products in registers.
#pragma once

#include "../problem.h"
#include "../program.h"
#include "block.cuh"
#include "reductions.cuh"

namespace algorithms {

template <class Reduction>
struct ChainKernel {
    using Word = typename Reduction::Word;
    using Factor = typename Reduction::Factor;
    static constexpr u32 max_threads = 128;
    /// Enough independent chains to hide a product's latency.
    static constexpr u32 chains = 8;

    template <class Block>
    DEVICE void operator()(const Block &block) const {
        block.template each<1>(max_threads, [&](u32 thread) {
            const u64 first = u64{block.index() * max_threads + thread} * chains;
            Word x[chains];
            Factor w[chains];
            UNROLL
            for (u32 k = 0; k < chains; ++k) {
                x[k] = input[first + k];
                w[k] = factors[first + k];
            }
            NO_UNROLL
            for (u32 link = 0; link < chain_length; ++link) {
                UNROLL
                for (u32 k = 0; k < chains; ++k) {
                    x[k] = reduction.multiply(x[k], w[k]);
                }
            }
            UNROLL
            for (u32 k = 0; k < chains; ++k) {
                output[first + k] = x[k];
            }
        });
    }

    Reduction reduction;
    const Word *input;
    const Factor *factors;
    Word *output;
};

template <class Target, class Reduction>
void build_chain(const Problem &problem, Program &program) {
    using Kernel = ChainKernel<Reduction>;
    using Word = typename Reduction::Word;
    const Reduction reduction(problem.modulus);
    const std::size_t words = problem.size.words();
    const Kernel kernel{reduction, program.operand<Word>(problem.a()), program.table(reduction, problem.b()),
                        program.output<Word>(words)};
    const auto blocks = static_cast<u32>(words / (Kernel::max_threads * Kernel::chains));
    program.add(Target::step(kernel, {blocks, Kernel::max_threads, 0}));
}

} // namespace algorithms
