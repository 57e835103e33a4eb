// Slow and plain modular arithmetic, for tables and for the reference results.
#pragma once

#include <cstdint>
#include <vector>

namespace algorithms {

using Words = std::vector<std::uint64_t>;

inline std::uint64_t multiply_mod(std::uint64_t x, std::uint64_t y, std::uint64_t modulus) {
    return static_cast<std::uint64_t>(static_cast<__uint128_t>(x) * y % modulus);
}

std::uint64_t power_mod(std::uint64_t base, std::uint64_t exponent, std::uint64_t modulus);

inline std::uint64_t invert_mod(std::uint64_t x, std::uint64_t prime) {
    return power_mod(x, prime - 2, prime);
}

/// base^0 to base^(count - 1).
Words powers(std::uint64_t base, std::size_t count, std::uint64_t modulus);

/// Entry i is the entry of `words` whose index has the bits of i in reverse. The size is a power of two.
Words bit_reversed(const Words &words);

/// The largest prime of `bits` bits that is 1 modulo `order`. Throws std::invalid_argument if there is none.
std::uint64_t largest_prime(unsigned bits, std::uint64_t order);

/// An element of the given order, which is a power of two, at least 2, that divides prime - 1.
std::uint64_t root_of_unity(std::uint64_t order, std::uint64_t prime);

} // namespace algorithms
