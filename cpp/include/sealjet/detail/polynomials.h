// The hooks in the functions of seal::util on the words of one polynomial. Not for use by programs.
//
// Each returns whether sealjet did the work. If not, nothing has changed, and SEAL's code goes on.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sealjet::detail {

// The arguments that all of the functions have.
struct Polynomial {
    const std::uint64_t *words;
    std::size_t count;
    std::uint64_t modulus;
    std::uint64_t *result;

    bool reduce() const;
    bool negate() const;
    bool add(const std::uint64_t *other) const;
    bool subtract(const std::uint64_t *other) const;
    bool multiply(const std::uint64_t *other) const;
    bool add_scalar(std::uint64_t scalar) const;
    bool subtract_scalar(std::uint64_t scalar) const;
    bool multiply_scalar(std::uint64_t scalar, std::uint64_t companion) const;
    bool shift(std::size_t places) const;
};

} // namespace sealjet::detail
