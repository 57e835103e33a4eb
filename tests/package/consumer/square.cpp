// Uses each part of the package: SEAL, GSL, both compressors and sealjet's own header.
#include "square.h"

#include <gsl/span>
#include <seal/seal.h>
#include <sealjet/sealjet.h>

#include <iostream>
#include <sstream>

namespace {

bool refuses_transparent_results(const seal::Evaluator &evaluator, const seal::Ciphertext &ciphertext) {
    try {
        seal::Ciphertext zero;
        evaluator.sub(ciphertext, ciphertext, zero);
        return false;
    } catch (const std::logic_error &) {
        return true;
    }
}

} // namespace

std::uint64_t encrypted_square(std::uint64_t number) {
    seal::EncryptionParameters parameters(seal::scheme_type::bfv);
    parameters.set_poly_modulus_degree(4096);
    parameters.set_coeff_modulus(seal::CoeffModulus::BFVDefault(4096));
    parameters.set_plain_modulus(257);
    const seal::SEALContext context(parameters);
    const seal::KeyGenerator keys(context);
    const seal::Evaluator evaluator(context);

    seal::Plaintext plain(gsl::span<const std::uint64_t>(&number, 1));
    seal::Ciphertext ciphertext;
    seal::Encryptor(context, keys.secret_key()).encrypt_symmetric(plain, ciphertext);
    evaluator.square_inplace(ciphertext);
    for (const auto mode : {seal::compr_mode_type::zlib, seal::compr_mode_type::zstd}) {
        std::stringstream stream;
        ciphertext.save(stream, mode);
        ciphertext.load(context, stream);
    }
    sealjet::synchronize();
    std::cout << "SEAL " << SEAL_VERSION << '\n';
    std::cout << "transparent: " << (refuses_transparent_results(evaluator, ciphertext) ? "refused\n" : "allowed\n");

    seal::Decryptor(context, keys.secret_key()).decrypt(ciphertext, plain);
    return plain[0];
}
