// The results that every algorithm is checked against, from their definitions.
#pragma once

#include "numbers.h"

namespace algorithms {

/// Up to this degree a reference is the defining sum, with N² terms. Above it that would take seconds, and the
/// textbook recursion is used.
inline constexpr std::size_t longest_naive = 16384;

/// `root` has order N.
Words cyclic_transform(const Words &a, std::uint64_t root, std::uint64_t prime,
                       std::size_t naive_limit = longest_naive);

// For these two, `root` has order 2N.
Words negacyclic_transform(const Words &a, std::uint64_t root, std::uint64_t prime);
Words negacyclic_product(const Words &a, const Words &b, std::uint64_t root, std::uint64_t prime,
                         std::size_t naive_limit = longest_naive);

} // namespace algorithms
