// A program under its author's ThreadSanitizer, which is to report the program's races and nothing of sealjet's.
#include <seal/seal.h>
#include <sealjet/sealjet.h>

#include <cstdlib>
#include <thread>

int main(int argc, char ** /*argv*/) try {
    sealjet::configure("SEALJET_BACKEND", "cpu");
    sealjet::configure("SEALJET_THREADS", "4");
    seal::EncryptionParameters parameters(seal::scheme_type::bfv);
    parameters.set_poly_modulus_degree(8192);
    parameters.set_coeff_modulus(seal::CoeffModulus::BFVDefault(8192));
    parameters.set_plain_modulus(65537);
    const seal::SEALContext context(parameters, false);
    const seal::Evaluator evaluator(context);
    seal::Ciphertext operand;
    seal::Encryptor(context, seal::KeyGenerator(context).secret_key()).encrypt_zero_symmetric(operand);

    const bool races = argc > 1;
    int rounds = 0;
    const auto work = [&] {
        const auto pool = seal::MemoryPoolHandle::New();
        for (int round = 0; round < 8; ++round) {
            seal::Ciphertext product(operand, pool);
            evaluator.square_inplace(product, pool);
        }
        if (races) {
            ++rounds;
        }
    };
    std::thread other(work);
    work();
    other.join();
    return sealjet::statistics().accelerated_calls >= 16 ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (...) {
    return EXIT_FAILURE;
}
