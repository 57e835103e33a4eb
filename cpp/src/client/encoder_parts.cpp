#include "adapter.h"

#include <seal/modulus.h>
#include <sealjet/detail/encoder_parts.h>

#include <algorithm>
#include <array>
#include <vector>

namespace sealjet::detail {
namespace {

// For fewer coefficients, working out the constants and wiping the copy cost more than they save.
constexpr std::size_t LEAST_COMPOSED = 1024;
// Enough for each of the loops in SEAL's transforms.
constexpr int LOG_TEST_POINTS = 5;

bool has_usual_bits(const std::function<void(const Fft &)> &compiled, bool is_inverse) {
    // Each value fills its mantissa, so that every product rounds. They serve as the roots too.
    std::array<std::complex<double>, 1 << LOG_TEST_POINTS> values;
    for (std::size_t index = 0; index < values.size(); index++) {
        const auto place = static_cast<double>(index);
        values[index] = {(place + 1) / 37, -5 / (place + 7)};
    }
    const double scale = 0.1;
    auto own = values;
    auto usual = values;
    compiled({own.data(), LOG_TEST_POINTS, values.data(), is_inverse ? &scale : nullptr, is_inverse});
    Fft{usual.data(), LOG_TEST_POINTS, values.data(), is_inverse ? &scale : nullptr, is_inverse}.run_portably();
    return have_same_bits(own.data(), usual.data(), sizeof own);
}

} // namespace

bool compose(std::uint64_t *words, std::size_t count, const seal::Modulus *base, std::size_t limbs) {
    const auto is_odd_prime = [](const seal::Modulus &modulus) { return modulus.is_prime() && modulus != 2; };
    if (words == nullptr || limbs < 2 || count < LEAST_COMPOSED || count > SEAL_POLY_MOD_DEGREE_MAX ||
        !std::all_of(base, base + limbs, is_odd_prime) || !may_assist()) {
        return false;
    }
    std::vector<std::uint64_t> primes(limbs);
    std::transform(base, base + limbs, primes.begin(), [](const seal::Modulus &prime) { return prime.value(); });
    return across_bridge([&] { return bridge::compose({words, count * limbs}, {primes.data(), limbs}); });
}

bool Fft::run(const std::function<void(const Fft &)> &compiled) const {
    // The encoder scales its inverse transform, and only that.
    if (is_inverse != (scale != nullptr) || !may_assist() || !has_usual_bits(compiled, is_inverse)) {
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
