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

// The FFT is a template, compiled with the program's flags. It has the backend's bits where the compiler promises IEEE
// arithmetic on doubles and has no fused product to use. The encoder's own test cannot tell, since it would have to run
// the fork's code on values of its own.
#if SEALJET_HOOKS_ENCODER && defined(__SSE2_MATH__) && !defined(__FP_FAST_FMA) && defined(__GCC_IEC_559_COMPLEX) &&    \
    __GCC_IEC_559_COMPLEX > 0 && __FLT_EVAL_METHOD__ == 0
#define SEALJET_HOOKS_FFT
#endif

namespace seal {
class Modulus;
} // namespace seal

namespace sealjet::detail {

bool compose(std::uint64_t *words, std::size_t count, const seal::Modulus *base, std::size_t limbs);

bool run_fft(std::complex<double> *points, int log_count, const std::complex<double> *roots, const double *scale,
             bool is_inverse);

// SEAL's NTT is another instance of the same template.
template <typename Value, typename Root, typename Scalar>
constexpr bool run_fft(Value * /*points*/, int /*log_count*/, const Root * /*roots*/, const Scalar * /*scale*/,
                       bool /*is_inverse*/) {
    return false;
}

} // namespace sealjet::detail
