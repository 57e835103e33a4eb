// This defines no macro that a header could see.
#if defined(TARGET_PRAGMA) && !defined(__clang__)
#pragma GCC target("avx2,fma")
#endif

#include "encoder.h"

void encode(seal::CKKSEncoder &encoder, const std::vector<double> &values, double scale, seal::Plaintext &plain) {
    encoder.encode(values, scale, plain);
}

void decode(seal::CKKSEncoder &encoder, const seal::Plaintext &plain, std::vector<std::complex<double>> &values) {
    encoder.decode(plain, values);
}
