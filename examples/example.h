// What the examples share: repeatable randomness, a digest and a stopwatch. None of it knows about sealjet.
#pragma once

#include <seal/seal.h>

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iomanip>
#include <iostream>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>

namespace example {

/// A context whose keys and encryptions are the same in every run, for comparing two runs and for nothing else.
/// A fixed seed gives away the secret key: a real program leaves SEAL's default generator in place.
inline seal::SEALContext repeatable_context(seal::EncryptionParameters parameters, std::uint64_t seed = 1) {
    parameters.set_random_generator(std::make_shared<seal::Blake2xbPRNGFactory>(seal::prng_seed_type{seed}));
    seal::SEALContext context(parameters);
    if (!context.parameters_set()) {
        throw std::invalid_argument(context.parameter_error_message());
    }
    return context;
}

/// The keys that every example needs, and the tools that use them.
struct Keys {
    explicit Keys(const seal::SEALContext &context)
        : generator(context), encryptor(context, make_public_key(generator)),
          decryptor(context, generator.secret_key()) {
        generator.create_relin_keys(relin);
    }

    static seal::PublicKey make_public_key(const seal::KeyGenerator &generator) {
        seal::PublicKey key;
        generator.create_public_key(key);
        return key;
    }

    seal::KeyGenerator generator;
    seal::Encryptor encryptor;
    seal::Decryptor decryptor;
    seal::RelinKeys relin;
};

/// FNV-1a over the bytes that ciphertexts save.
class Digest {
public:
    void add(const seal::Ciphertext &ciphertext) {
        std::ostringstream saved;
        ciphertext.save(saved);
        for (const char byte : saved.str()) {
            hash_ = (hash_ ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
        }
    }

    void print() const {
        std::cout << "digest: " << std::hex << hash_ << std::dec
                  << " (of the saved results, under a fixed seed that is for comparison only)\n";
    }

private:
    std::uint64_t hash_ = 0xcbf29ce484222325;
};

class Stopwatch {
public:
    void print(const std::string &phase) const {
        const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
        std::ostringstream line;
        line << std::left << std::setw(40) << phase + ':' << std::right << std::fixed << std::setprecision(4)
             << std::setw(9) << elapsed.count() << " s\n";
        std::cout << line.str() << std::flush;
    }

private:
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// The exit status of a program that reports a failure, such as a wrong result, by throwing.
template <typename Program>
int exit_status(const Program &program) {
    try {
        program();
        return EXIT_SUCCESS;
    } catch (const std::exception &error) {
        std::cerr << "error: " << error.what() << '\n';
        return EXIT_FAILURE;
    }
}

/// Like exit_status, and ends with the time of the whole program: its context, keys, work, checks and clean-up.
template <typename Program>
int timed_exit_status(const Program &program) {
    return exit_status([&] {
        const Stopwatch whole;
        program();
        whole.print("whole program");
    });
}

} // namespace example
