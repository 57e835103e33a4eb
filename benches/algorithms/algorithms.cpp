#include "algorithms.h"

#include <algorithm>
#include <stdexcept>

namespace algorithms {

bool Algorithm::takes(const Size &size) const {
    // The kernels index with 32 bits, and a product has two operands.
    constexpr std::size_t max_words = std::size_t{1} << 30;
    const bool batch_fits = layout == Layout::consecutive || (size.batch > 1 && (size.batch & (size.batch - 1)) == 0);
    return size.log_degree >= limits.min_log_degree && size.log_degree <= limits.max_log_degree &&
           size.modulus_bits <= limits.max_modulus_bits && size.words() <= max_words && batch_fits;
}

void verify(const Algorithm &algorithm, const Problem &problem, const Program &program) {
    program.run();
    const Words result = program.result();
    const Words answer = problem.answer(algorithm.layout);
    const auto [wrong, right] = std::mismatch(result.begin(), result.end(), answer.begin(), answer.end());
    if (result.size() != answer.size()) {
        throw std::runtime_error("the result has " + std::to_string(result.size()) + " words, not " +
                                 std::to_string(answer.size()));
    }
    if (wrong != result.end()) {
        throw std::runtime_error("word " + std::to_string(wrong - result.begin()) + " is " + std::to_string(*wrong) +
                                 ", and the reference has " + std::to_string(*right));
    }
}

#ifndef SEALJET_BENCH_CUDA
Backend cuda_backend() {
    return {"cuda", emulated_backend().algorithms,
            [](int) -> std::unique_ptr<Machine> { throw std::runtime_error("this program was built with CUDA=off"); }};
}
#endif

} // namespace algorithms
