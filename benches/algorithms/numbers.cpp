#include "numbers.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>

namespace algorithms {

namespace {

/// Miller and Rabin's test. These witnesses decide every odd number of 64 bits.
bool is_prime(std::uint64_t odd) {
    constexpr std::array<std::uint64_t, 12> witnesses{2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37};
    const int twos = __builtin_ctzll(odd - 1);
    return std::all_of(witnesses.begin(), witnesses.end(), [&](std::uint64_t witness) {
        std::uint64_t x = power_mod(witness, (odd - 1) >> twos, odd);
        bool passes = x == 1 || witness == odd;
        for (int squarings = 0; squarings < twos; ++squarings, x = multiply_mod(x, x, odd)) {
            passes = passes || x == odd - 1;
        }
        return passes;
    });
}

} // namespace

std::uint64_t power_mod(std::uint64_t base, std::uint64_t exponent, std::uint64_t modulus) {
    std::uint64_t result = 1;
    for (; exponent != 0; exponent /= 2, base = multiply_mod(base, base, modulus)) {
        result = exponent % 2 == 1 ? multiply_mod(result, base, modulus) : result;
    }
    return result;
}

Words powers(std::uint64_t base, std::size_t count, std::uint64_t modulus) {
    Words all(count, 1);
    for (std::size_t i = 1; i < count; ++i) {
        all[i] = multiply_mod(all[i - 1], base, modulus);
    }
    return all;
}

Words bit_reversed(const Words &words) {
    Words result(words.size());
    for (std::size_t i = 0; i < words.size(); ++i) {
        std::size_t reversed = 0;
        for (std::size_t bit = 1; bit < words.size(); bit *= 2) {
            reversed = 2 * reversed + ((i & bit) != 0 ? 1 : 0);
        }
        result[i] = words[reversed];
    }
    return result;
}

std::uint64_t largest_prime(unsigned bits, std::uint64_t order) {
    const std::uint64_t limit = std::uint64_t{1} << bits;
    for (std::uint64_t gap = order; gap <= limit / 2; gap += order) {
        if (is_prime(limit - gap + 1)) {
            return limit - gap + 1;
        }
    }
    throw std::invalid_argument("no prime of " + std::to_string(bits) + " bits is 1 modulo " + std::to_string(order));
}

std::uint64_t root_of_unity(std::uint64_t order, std::uint64_t prime) {
    std::uint64_t non_residue = 2;
    while (power_mod(non_residue, (prime - 1) / 2, prime) == 1) {
        ++non_residue;
    }
    return power_mod(non_residue, (prime - 1) / order, prime);
}

} // namespace algorithms
