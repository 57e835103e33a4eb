// A server evaluates a polynomial of degree 16 modulo 65537 on 16384 encrypted numbers at once with BGV.
#include "example.h"

#include <algorithm>
#include <array>
#include <vector>

namespace {

constexpr std::size_t degree = 16384;
constexpr std::uint64_t plain_modulus = 65537;

/// From the constant term up. None is 0, since SEAL refuses a product with 0.
constexpr std::array<std::uint64_t, 17> coefficients{3,    14159, 26535, 8979,  32384, 62643, 38327, 9502, 8841,
                                                     9716, 9399,  37510, 58209, 7494,  45923, 781,   64062};

using Slots = std::vector<std::uint64_t>;

std::uint64_t evaluate_in_the_clear(std::uint64_t x) {
    std::uint64_t sum = 0;
    for (auto coefficient = coefficients.rbegin(); coefficient != coefficients.rend(); ++coefficient) {
        sum = (sum * x + *coefficient) % plain_modulus;
    }
    return sum;
}

seal::Plaintext constant(std::uint64_t value) {
    seal::Plaintext plain;
    plain = value;
    return plain;
}

/// x^1 to x^16. Each is a product of two halves, so none is more than four multiplications deep.
std::vector<seal::Ciphertext> powers_of(const seal::Ciphertext &x, const seal::Evaluator &evaluator,
                                        const seal::RelinKeys &relin_keys) {
    std::vector<seal::Ciphertext> powers{x};
    for (std::size_t exponent = 2; exponent < coefficients.size(); ++exponent) {
        const seal::Ciphertext &larger = powers[(exponent + 1) / 2 - 1];
        seal::Ciphertext power;
        evaluator.mod_switch_to(powers[exponent / 2 - 1], larger.parms_id(), power);
        evaluator.multiply_inplace(power, larger);
        evaluator.relinearize_inplace(power, relin_keys);
        // BGV's noise squares with each product, and dropping a prime divides it down again.
        evaluator.mod_switch_to_next_inplace(power);
        powers.push_back(std::move(power));
    }
    return powers;
}

seal::Ciphertext evaluate(const seal::Ciphertext &x, const seal::Evaluator &evaluator,
                          const seal::RelinKeys &relin_keys) {
    std::vector<seal::Ciphertext> terms = powers_of(x, evaluator, relin_keys);
    const seal::parms_id_type lowest = terms.back().parms_id();
    for (std::size_t i = 0; i < terms.size(); ++i) {
        evaluator.mod_switch_to_inplace(terms[i], lowest);
        evaluator.multiply_plain_inplace(terms[i], constant(coefficients[i + 1]));
    }
    seal::Ciphertext sum;
    evaluator.add_many(terms, sum);
    evaluator.add_plain_inplace(sum, constant(coefficients[0]));
    return sum;
}

void run() {
    std::cout << "BGV evaluation of a polynomial of degree " << coefficients.size() - 1 << " on " << degree
              << " encrypted numbers\n";

    const example::Stopwatch start_up;
    seal::EncryptionParameters parameters(seal::scheme_type::bgv);
    parameters.set_poly_modulus_degree(degree);
    parameters.set_coeff_modulus(seal::CoeffModulus::Create(degree, std::vector<int>(9, 48)));
    parameters.set_plain_modulus(plain_modulus);
    const seal::SEALContext context = example::repeatable_context(parameters);
    example::Keys keys(context);
    const seal::BatchEncoder encoder(context);
    const seal::Evaluator evaluator(context);
    start_up.print("start-up and key generation");

    example::Digest digest;
    std::uint64_t next_input = 0;
    for (const char *phase : {"first evaluation, with one-time set-up", "later evaluation"}) {
        Slots inputs(degree);
        std::generate(inputs.begin(), inputs.end(), [&] { return next_input += 2; });

        const example::Stopwatch evaluation;
        seal::Plaintext plain;
        encoder.encode(inputs, plain);
        seal::Ciphertext encrypted;
        keys.encryptor.encrypt(plain, encrypted);
        seal::Ciphertext result = evaluate(encrypted, evaluator, keys.relin);
        evaluator.mod_switch_to_inplace(result, context.last_parms_id());
        keys.decryptor.decrypt(result, plain);
        Slots outputs;
        encoder.decode(plain, outputs);
        evaluation.print(phase);

        Slots expected(degree);
        std::transform(inputs.begin(), inputs.end(), expected.begin(), evaluate_in_the_clear);
        if (outputs != expected) {
            throw std::runtime_error("the decrypted values differ from the unencrypted polynomial's");
        }
        digest.add(result);
    }
    std::cout << "Every value equals the unencrypted polynomial's.\n";
    digest.print();
}

} // namespace

int main() {
    return example::timed_exit_status(run);
}
