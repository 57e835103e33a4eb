#include "adapter.h"

#include <seal/modulus.h>
#include <sealjet/detail/encoder_parts.h>

#include <algorithm>
#include <vector>

namespace sealjet::detail {
namespace {

// For fewer coefficients, working out the constants and wiping the copies cost more than they save.
constexpr int LEAST_LOG_COUNT = 10;

} // namespace

bool compose(std::uint64_t *words, std::size_t count, const seal::Modulus *base, std::size_t limbs) {
    const auto is_odd_prime = [](const seal::Modulus &modulus) { return modulus.is_prime() && modulus != 2; };
    if (words == nullptr || limbs < 2 || count >> LEAST_LOG_COUNT == 0 || count > SEAL_POLY_MOD_DEGREE_MAX ||
        !std::all_of(base, base + limbs, is_odd_prime) || !may_assist()) {
        return false;
    }
    std::vector<std::uint64_t> primes(limbs);
    std::transform(base, base + limbs, primes.begin(), [](const seal::Modulus &prime) { return prime.value(); });
    return across_bridge([&] { return bridge::compose({words, count * limbs}, {primes.data(), limbs}); });
}

bool run_fft(std::complex<double> *points, int log_count, const std::complex<double> *roots, const double *scale,
             bool is_inverse) {
    // The encoder scales its inverse transform, and only that.
    if (log_count < LEAST_LOG_COUNT || is_inverse != (scale != nullptr) || !may_assist()) {
        return false;
    }
    const std::size_t parts = std::size_t{2} << log_count;
    return across_bridge([&] {
        return bridge::run_fft({reinterpret_cast<double *>(points), parts},
                               {reinterpret_cast<const double *>(roots), parts},
                               is_inverse ? rust::Slice<const double>(scale, 1) : rust::Slice<const double>());
    });
}

} // namespace sealjet::detail
