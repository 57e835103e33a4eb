// The library's own copy of the tree's CKKS encoding and decoding, which gives the bits of a default x86-64 build.
//
// CMake compiles this file with strict floating-point flags. Each function has all of SEAL's code inlined into it,
// since the linker would otherwise be free to pick the program's copy of a template, or to give the program this one.
#define SEALJET_PORTABLE_COPY

#include <seal/ckks.h>

#include <complex>

namespace sealjet::detail {

template <typename T>
__attribute__((flatten)) void encode_portably(const seal::CKKSEncoder &encoder, const T *values, std::size_t count,
                                              const ParmsId &parms_id, double scale, seal::Plaintext &target,
                                              const seal::MemoryPoolHandle &pool) {
    EncoderAccess::encode(encoder, values, count, parms_id, scale, target, pool);
}

template <typename T>
__attribute__((flatten)) void decode_portably(const seal::CKKSEncoder &encoder, const seal::Plaintext &plain, T *values,
                                              const seal::MemoryPoolHandle &pool) {
    EncoderAccess::decode(encoder, plain, values, pool);
}

__attribute__((flatten)) void Fft::run_portably() const {
    const seal::util::DWTHandler<std::complex<double>, std::complex<double>, double> handler;
    if (is_inverse) {
        handler.transform_from_rev(points, log_count, roots, scale);
    } else {
        handler.transform_to_rev(points, log_count, roots, scale);
    }
}

template Encode<double> encode_portably;
template Encode<std::complex<double>> encode_portably;
template Decode<double> decode_portably;
template Decode<std::complex<double>> decode_portably;

} // namespace sealjet::detail
