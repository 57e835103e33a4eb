// With -fkeep-inline-functions, this refers to all that the package's headers need from the library.
#include <seal/seal.h>
#include <seal/util/polyarithsmallmod.h>
#include <sealjet/sealjet.h>

#include <complex>
#include <vector>

// That option leaves out templates, and the CKKS encoder's have hooks.
template <typename Value>
void encode_and_decode(seal::CKKSEncoder &encoder, std::vector<Value> &values) {
    seal::Plaintext plain;
    encoder.encode(values, 1024.0, plain);
    encoder.decode(plain, values);
}

template void encode_and_decode(seal::CKKSEncoder &, std::vector<double> &);
template void encode_and_decode(seal::CKKSEncoder &, std::vector<std::complex<double>> &);
