#include "self_test.h"

#include <seal/seal.h>
#include <sealjet/detail/construct.h>
#include <sealjet/detail/machine.h>
#include <sealjet/sealjet.h>

#include <numeric>
#include <sstream>
#include <utility>
#include <vector>

namespace {

using seal::scheme_type;
using sealjet::detail::construct;

/// What each step saved, under its name.
using Transcript = std::vector<std::pair<std::string, std::string>>;

seal::SEALContext make_context(scheme_type scheme) {
    constexpr std::size_t degree = 8192;
    seal::EncryptionParameters parameters(scheme);
    parameters.set_poly_modulus_degree(degree);
    // Primes on both sides of 50 bits, which take different arithmetic.
    parameters.set_coeff_modulus(seal::CoeffModulus::Create(degree, {60, 40, 50, 60}));
    if (scheme != scheme_type::ckks) {
        parameters.set_plain_modulus(seal::PlainModulus::Batching(degree, 20));
    }
    // With a fixed seed, both runs make the same keys and noise.
    parameters.set_random_generator(std::make_shared<seal::Blake2xbPRNGFactory>(seal::prng_seed_type{1}));
    return {parameters};
}

seal::Plaintext encode(const seal::SEALContext &context, bool is_ckks) {
    seal::Plaintext plain;
    if (is_ckks) {
        construct<seal::CKKSEncoder>(context).encode(std::vector<double>{0.5, -1.25, 3.0}, 0x1p30, plain);
    } else {
        std::vector<std::uint64_t> values(100);
        std::iota(values.begin(), values.end(), 1);
        construct<seal::BatchEncoder>(context).encode(values, plain);
    }
    return plain;
}

void run(scheme_type scheme, const std::string &name, Transcript &transcript) {
    const bool is_ckks = scheme == scheme_type::ckks;
    const seal::SEALContext context = make_context(scheme);
    auto generator = construct<seal::KeyGenerator>(context);
    seal::PublicKey public_key;
    seal::RelinKeys relin_keys;
    seal::GaloisKeys galois_keys;
    constexpr std::uint32_t galois_element = 3;
    generator.create_public_key(public_key);
    generator.create_relin_keys(relin_keys);
    generator.create_galois_keys(std::vector<std::uint32_t>{galois_element}, galois_keys);

    const auto record = [&](const char *step, const auto &object) {
        std::ostringstream bytes;
        object.save(bytes, seal::compr_mode_type::none);
        transcript.emplace_back(name + " " + step, bytes.str());
    };
    auto evaluator = construct<seal::Evaluator>(context);
    seal::Plaintext plain = encode(context, is_ckks);
    record("encoding", plain);
    seal::Ciphertext first;
    construct<seal::Encryptor>(context, public_key).encrypt(plain, first);
    record("encryption", first);
    seal::Ciphertext result;
    evaluator.apply_galois(first, galois_element, galois_keys, result);
    record("rotation", result);
    evaluator.add_inplace(result, first);
    record("addition", result);
    evaluator.multiply_inplace(result, first);
    record("multiplication", result);
    evaluator.relinearize_inplace(result, relin_keys);
    record("relinearization", result);
    evaluator.multiply_plain_inplace(result, plain);
    record("plain multiplication", result);
    if (is_ckks) {
        evaluator.rescale_to_next_inplace(result);
    } else {
        evaluator.mod_switch_to_next_inplace(result);
    }
    record("modulus switch", result);
    construct<seal::Decryptor>(context, generator.secret_key()).decrypt(result, plain);
    record("decryption", plain);
}

Transcript transcript_on(const std::string &backend) {
    sealjet::configure("SEALJET_BACKEND", backend);
    Transcript transcript;
    run(scheme_type::bfv, "BFV", transcript);
#if SEAL_VERSION_MAJOR >= 4
    run(scheme_type::bgv, "BGV", transcript);
#endif
    run(scheme_type::ckks, "CKKS", transcript);
    return transcript;
}

} // namespace

Verdict self_test(const std::string &backend) {
    static const Transcript expected = transcript_on("off");
    sealjet::reset_statistics();
    const Transcript found = transcript_on(backend);
    for (std::size_t step = 0; step < expected.size(); step++) {
        if (found[step] != expected[step]) {
            return {false, "FAILED: " + expected[step].first + " differs from SEAL's own code"};
        }
    }
    const sealjet::Statistics counts = sealjet::statistics();
    const std::uint64_t calls = backend == "cpu" ? counts.accelerated_calls : counts.device_calls;
    const std::uint64_t changed = sealjet::detail::calls_left_to_changed_code();
    if (calls == 0 && changed == 0) {
        return {false, "FAILED: the backend took no call; check SEALJET_DEVICE_MEMORY"};
    }
    if (counts.declined_calls != changed) {
        return {false, "FAILED: the backend left " + std::to_string(counts.declined_calls - changed) +
                           " calls to SEAL's own code"};
    }
    const std::string rest = changed == 0 ? "" : " and " + std::to_string(changed) + " in the tree's changed code";
    return {true, "passed: " + std::to_string(expected.size()) + " results equal SEAL's bit for bit, after " +
                      std::to_string(calls) + " calls on this backend" + rest};
}
