// The same through SEAL's C API. The process is short, so the handles are not destroyed.
#include "square.h"

#include <seal/c/ciphertext.h>
#include <seal/c/decryptor.h>
#include <seal/c/encryptionparameters.h>
#include <seal/c/encryptor.h>
#include <seal/c/evaluator.h>
#include <seal/c/keygenerator.h>
#include <seal/c/modulus.h>
#include <seal/c/plaintext.h>
#include <seal/c/sealcontext.h>

#include <array>
#include <stdexcept>
#include <string>

namespace {

void check(HRESULT result) {
    if (result != S_OK) {
        throw std::runtime_error("the C API returned " + std::to_string(result));
    }
}

/// Calls a function whose last parameter receives a handle.
template <typename Function, typename... Arguments>
void *create(Function function, Arguments... arguments) {
    void *handle = nullptr;
    check(function(arguments..., &handle));
    return handle;
}

} // namespace

std::uint64_t encrypted_square(std::uint64_t number) {
    constexpr std::uint8_t bfv = 1;
    constexpr int security_bits = 128;
    std::array<void *, 3> primes{};
    std::uint64_t count = primes.size();
    check(CoeffModulus_BFVDefault(4096, security_bits, &count, primes.data()));
    void *parameters = create(EncParams_Create1, bfv);
    check(EncParams_SetPolyModulusDegree(parameters, 4096));
    check(EncParams_SetCoeffModulus(parameters, count, primes.data()));
    check(EncParams_SetPlainModulus2(parameters, 257));
    void *context = create(SEALContext_Create, parameters, true, security_bits);
    void *key = create(KeyGenerator_SecretKey, create(KeyGenerator_Create1, context));

    void *plain = create(Plaintext_Create1, nullptr);
    void *ciphertext = create(Ciphertext_Create1, nullptr);
    check(Plaintext_Set3(plain, number));
    check(
        Encryptor_EncryptSymmetric(create(Encryptor_Create, context, nullptr, key), plain, false, ciphertext, nullptr));
    check(Evaluator_Square(create(Evaluator_Create, context), ciphertext, ciphertext, nullptr));
    check(Decryptor_Decrypt(create(Decryptor_Create, context, key), ciphertext, plain));
    check(Plaintext_CoeffAt(plain, 0, &number));
    return number;
}
