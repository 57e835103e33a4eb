// The only calls of SEAL's encoder templates, so that they are compiled once, with the flags under test.
#pragma once

#include <seal/ckks.h>

#include <complex>
#include <vector>

void encode(seal::CKKSEncoder &encoder, const std::vector<double> &values, double scale, seal::Plaintext &plain);
void decode(seal::CKKSEncoder &encoder, const seal::Plaintext &plain, std::vector<std::complex<double>> &values);
