// Prints a digest of each of some CKKS encodings and decodings, for test_flags.py.
#include "encoder.h"

#include <sealjet/detail/construct.h>

#include <cmath>
#include <iostream>
#include <random>
#include <string_view>

namespace {

template <typename T>
void print(const T *items, std::size_t count) {
    std::cout << std::hash<std::string_view>{}({reinterpret_cast<const char *>(items), count * sizeof(T)}) << '\n';
}

void run(const std::vector<int> &prime_bits, double scale) {
    constexpr std::size_t degree = 1024;
    seal::EncryptionParameters parameters(seal::scheme_type::ckks);
    parameters.set_poly_modulus_degree(degree);
    parameters.set_coeff_modulus(seal::CoeffModulus::Create(degree, prime_bits));
    const seal::SEALContext context(parameters, true, seal::sec_level_type::none);
    auto encoder = sealjet::detail::construct<seal::CKKSEncoder>(context);

    std::mt19937_64 random(1); // NOLINT(bugprone-random-generator-seed): all variants need the same values.
    std::vector<double> values(degree / 2);
    for (double &value : values) {
        value = std::ldexp(static_cast<double>(random() >> 11), -53);
    }
    seal::Plaintext plain;
    encode(encoder, values, scale, plain);
    print(seal::Plaintext(plain).data(), plain.coeff_count());
    std::vector<std::complex<double>> slots;
    decode(encoder, plain, slots);
    print(slots.data(), slots.size());
}

} // namespace

int main() try {
    run({60, 60, 60}, 1e20);
    // Rounding errors hardly ever show in so small an encoding, so only a test with ties can tell that they differ.
    run({20}, 1e4);
    // The backends leave this encoding to SEAL's code under any flags.
    run({60, 60, 60, 60}, 1e45);
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
