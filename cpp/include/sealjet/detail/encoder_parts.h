// The hooks in the FFT and the composition, which a fork's own encoding and decoding still call. Not for use by
// programs.
//
// Each returns whether sealjet did the work. If not, nothing has changed, and SEAL's code goes on.
#pragma once

#include <sealjet/detail/encoder.h>
#include <sealjet/detail/scope.h>

#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <type_traits>

// The FFT is a template, compiled with the program's flags. Flags that are known to change its bits leave it untouched.
// Macros do not show a pragma, so under any other flags each call first tries the compiled code on test values.
#if SEALJET_HOOKS_ENCODER && !defined(__FP_FAST_FMA) && !defined(__FMA__) && !defined(__ARM_FEATURE_FMA) &&            \
    !defined(__FAST_MATH__) && __FLT_EVAL_METHOD__ == 0
#define SEALJET_HOOKS_FFT
#endif

namespace seal {
class Modulus;
} // namespace seal

namespace sealjet::detail {

bool compose(std::uint64_t *words, std::size_t count, const seal::Modulus *base, std::size_t limbs);

// The arguments of either of the encoder's transforms.
struct Fft {
    // For fewer points, wiping the copy costs more than vectors save. The test is smaller, so it reaches SEAL's code.
    static constexpr int LEAST_LOG_COUNT = 10;

    std::complex<double> *points;
    int log_count;
    const std::complex<double> *roots;
    const double *scale;
    bool is_inverse;

    // `compiled` runs the program's own copy of that transform.
    bool run(const std::function<void(const Fft &)> &compiled) const;
    // Runs the library's copy of SEAL's code.
    void run_portably() const;
};

// SEAL's NTT is another instance of the same template, and has hooks of its own.
template <typename Value, typename Root, typename Scalar, typename Compiled>
bool run_fft([[maybe_unused]] Value *points, [[maybe_unused]] int log_count, [[maybe_unused]] const Root *roots,
             [[maybe_unused]] const Scalar *scale, [[maybe_unused]] bool is_inverse,
             [[maybe_unused]] const Compiled &compiled) {
    using Complex = std::complex<double>;
    if constexpr (std::is_same_v<Value, Complex> && std::is_same_v<Root, Complex> && std::is_same_v<Scalar, double>) {
        return log_count >= Fft::LEAST_LOG_COUNT && Fft{points, log_count, roots, scale, is_inverse}.run(compiled);
    } else {
        return false;
    }
}

} // namespace sealjet::detail
