// What an algorithm is asked to compute, and the right answer.
#pragma once

#include "numbers.h"

namespace algorithms {

enum class Task {
    /// a[i] times b[i]^chain_length, by as many modular products.
    product_chain,
    /// The values at the powers of a root of order N, in their natural order.
    cyclic_transform,
    /// The values at the odd powers of a root of order 2N, in bit-reversed order.
    negacyclic_transform,
    negacyclic_inverse,
    /// a times b modulo X^N + 1.
    negacyclic_product,
};

inline constexpr unsigned chain_length = 256;

struct Size {
    unsigned log_degree;
    unsigned modulus_bits;
    std::uint32_t batch = 1;

    std::uint32_t degree() const { return std::uint32_t{1} << log_degree; }
    std::size_t words() const { return std::size_t{batch} << log_degree; }
};

enum class Layout {
    /// One polynomial after another.
    consecutive,
    /// The first word of every polynomial, then the second, and so on.
    interleaved,
};

/// Seeded random operands that include 0, 1 and q - 1. Polynomial k of a batch is k + 1 times the first, so that one
/// naive computation gives the results of all.
class Problem {
public:
    Problem(Task task, const Size &size);

    const Task task;
    const Size size;
    const std::uint64_t modulus;
    /// Of order 2N.
    const std::uint64_t root;

    Words a(Layout layout = Layout::consecutive) const { return batch_of(a_, 1, layout); }
    Words b() const { return batch_of(b_, 1, Layout::consecutive); }
    Words answer(Layout layout) const;

private:
    Words first_answer() const;
    Words batch_of(const Words &first, std::uint64_t exponent, Layout layout) const;

    Words a_;
    Words b_;
    mutable Words answer_;
};

} // namespace algorithms
