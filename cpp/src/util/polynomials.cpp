// SEAL's functions on the words of one polynomial, which programs call for what the Evaluator lacks.
#include "adapter.h"

#include <sealjet/detail/polynomials.h>

#include <algorithm>

namespace sealjet::detail {
namespace {

using bridge::Pointwise;

// For fewer words, crossing the bridge costs more than vectors save.
constexpr std::size_t LEAST_WORDS = 512;

#ifdef SEAL_DEBUG
// These functions then throw on unreduced words.
constexpr bool CHECKS_ARGUMENTS = true;
#else
constexpr bool CHECKS_ARGUMENTS = false;
#endif

// Where an operand overlaps the result in part, the outcome depends on the order of SEAL's loop.
bool is_result_or_apart(const Polynomial &call, const std::uint64_t *operand) {
    const auto [low, high] =
        std::minmax({reinterpret_cast<std::uintptr_t>(operand), reinterpret_cast<std::uintptr_t>(call.result)});
    return operand != nullptr && (low == high || (high - low) / sizeof *operand >= call.count);
}

// The second operand is `other`, or if that is null the scalar.
bool run(Pointwise function, const Polynomial &call, const std::uint64_t *other, std::uint64_t scalar) {
    return !CHECKS_ARGUMENTS && call.count >= LEAST_WORDS && call.modulus != 0 && call.result != nullptr &&
           is_result_or_apart(call, call.words) && (other == nullptr || is_result_or_apart(call, other)) &&
           current_caller != Caller::reference && across_bridge([&] {
               return bridge::run_pointwise(function,
                                            {call.result, call.words, other, scalar, call.count, call.modulus});
           });
}

} // namespace

bool Polynomial::reduce() const {
    return run(Pointwise::Reduce, *this, nullptr, 0);
}

bool Polynomial::negate() const {
    return run(Pointwise::Negate, *this, nullptr, 0);
}

bool Polynomial::add(const std::uint64_t *other) const {
    return other != nullptr && run(Pointwise::Add, *this, other, 0);
}

bool Polynomial::subtract(const std::uint64_t *other) const {
    return other != nullptr && run(Pointwise::Subtract, *this, other, 0);
}

bool Polynomial::multiply(const std::uint64_t *other) const {
    return other != nullptr && run(Pointwise::Multiply, *this, other, 0);
}

bool Polynomial::add_scalar(std::uint64_t scalar) const {
    return run(Pointwise::Add, *this, nullptr, scalar);
}

bool Polynomial::subtract_scalar(std::uint64_t scalar) const {
    return run(Pointwise::Subtract, *this, nullptr, scalar);
}

bool Polynomial::multiply_scalar(std::uint64_t scalar, std::uint64_t companion) const {
    // SEAL's product is the residue only with the companion for this very modulus, which the caller supplies.
    const __uint128_t remainder = (__uint128_t{scalar} << 64) - __uint128_t{companion} * modulus;
    return remainder < modulus && run(Pointwise::Multiply, *this, nullptr, scalar);
}

bool Polynomial::shift(std::size_t places) const {
    // SEAL masks its indices, which wraps them around only for a power of two.
    return (count & (count - 1)) == 0 && run(Pointwise::Shift, *this, nullptr, places);
}

} // namespace sealjet::detail
