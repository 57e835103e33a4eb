// Writes each kind of object that SEAL saves, or reads another build's files and computes with them.
//
//   exchange write DIR
//   exchange read DIR RESULTS
#include <seal/seal.h>

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using seal::Ciphertext;
using seal::compr_mode_type;
using seal::scheme_type;

/// Keys then exceed the 256 KiB that SEAL compresses at a time.
constexpr std::size_t degree = 4096;

/// The files of one scheme in one compression mode.
struct Files {
    std::string prefix;
    compr_mode_type mode;

    template <typename T>
    void save(const std::string &name, const T &object) const {
        std::ofstream file(prefix + name, std::ios::binary);
        object.save(file, mode);
    }

    std::ifstream open(const std::string &name) const { return std::ifstream(prefix + name, std::ios::binary); }
};

seal::SEALContext repeatable_context(seal::EncryptionParameters parameters) {
    parameters.set_random_generator(std::make_shared<seal::Blake2xbPRNGFactory>(seal::prng_seed_type{4}));
    return {parameters, true, seal::sec_level_type::none};
}

bool is_ckks(const seal::SEALContext &context) {
    return context.key_context_data()->parms().scheme() == scheme_type::ckks;
}

/// The number in every slot.
seal::Plaintext encode(const seal::SEALContext &context, std::uint64_t number) {
    seal::Plaintext plain;
    if (is_ckks(context)) {
        seal::CKKSEncoder(context).encode(std::vector(degree / 2, static_cast<double>(number)), 0x1p40, plain);
    } else {
        seal::BatchEncoder(context).encode(std::vector(degree, number), plain);
    }
    return plain;
}

void expect_number(const seal::SEALContext &context, const seal::Plaintext &plain, std::uint64_t number) {
    std::vector<double> slots;
    if (is_ckks(context)) {
        seal::CKKSEncoder(context).decode(plain, slots);
    } else {
        std::vector<std::uint64_t> integers;
        seal::BatchEncoder(context).decode(plain, integers);
        slots.assign(integers.begin(), integers.end());
    }
    for (const double slot : slots) {
        if (!(std::abs(slot - static_cast<double>(number)) < 0.001)) {
            throw std::runtime_error("a slot is " + std::to_string(slot) + ", not " + std::to_string(number));
        }
    }
}

/// Relinearizes a product, rotates it and takes it down a level.
Ciphertext finish(const seal::SEALContext &context, Ciphertext product, const seal::RelinKeys &relin_keys,
                  const seal::GaloisKeys &galois_keys) {
    const seal::Evaluator evaluator(context);
    evaluator.relinearize_inplace(product, relin_keys);
    if (is_ckks(context)) {
        evaluator.rotate_vector_inplace(product, 1, galois_keys);
        evaluator.rescale_to_next_inplace(product);
    } else {
        evaluator.rotate_rows_inplace(product, 1, galois_keys);
        evaluator.mod_switch_to_next_inplace(product);
    }
    return product;
}

void write(scheme_type scheme, const Files &files) {
    seal::EncryptionParameters parameters(scheme);
    parameters.set_poly_modulus_degree(degree);
    parameters.set_coeff_modulus(seal::CoeffModulus::Create(degree, {60, 40, 40, 60}));
    if (scheme != scheme_type::ckks) {
        parameters.set_plain_modulus(65537);
    }
    const seal::SEALContext context = repeatable_context(parameters);
    files.save("parameters", parameters);

    seal::KeyGenerator generator(context);
    const std::vector<int> steps = {1};
    seal::PublicKey public_key;
    seal::RelinKeys relin_keys;
    seal::GaloisKeys galois_keys;
    generator.create_public_key(public_key);
    generator.create_relin_keys(relin_keys);
    generator.create_galois_keys(steps, galois_keys);
    files.save("secret_key", generator.secret_key());
    files.save("public_key.seeded", generator.create_public_key());
    files.save("relin_keys.seeded", generator.create_relin_keys());
    files.save("galois_keys.seeded", generator.create_galois_keys(steps));

    const seal::Encryptor encryptor(context, public_key, generator.secret_key());
    const seal::Plaintext plain = encode(context, 3);
    Ciphertext encrypted;
    Ciphertext product;
    encryptor.encrypt(plain, encrypted);
    seal::Evaluator(context).square(encrypted, product);
    files.save("result", finish(context, product, relin_keys, galois_keys));
    files.save("ciphertext.seeded", encryptor.encrypt_symmetric(plain));

    // Last, when a device has had them.
    files.save("plaintext", plain);
    files.save("ciphertext", encrypted);
    files.save("product", product);
    files.save("public_key", public_key);
    files.save("relin_keys", relin_keys);
    files.save("galois_keys", galois_keys);
}

/// Saves all that it loads again, with seeds expanded, and all that it computes from that.
void read(const Files &files, const Files &results) {
    seal::EncryptionParameters parameters;
    std::ifstream parameters_file = files.open("parameters");
    parameters.load(parameters_file);
    results.save("parameters", parameters);
    const seal::SEALContext context = repeatable_context(parameters);

    const auto load = [&](auto object, const std::string &name) {
        std::ifstream file = files.open(name);
        object.load(context, file);
        results.save(name, object);
        return object;
    };
    seal::Decryptor decryptor(context, load(seal::SecretKey(), "secret_key"));
    const auto expect_nine = [&](const Ciphertext &encrypted, const std::string &name) {
        seal::Plaintext plain;
        decryptor.decrypt(encrypted, plain);
        expect_number(context, plain, 9);
        results.save(name + ".decrypted", plain);
    };
    expect_nine(load(Ciphertext(), "product"), "product");
    expect_nine(load(Ciphertext(), "result"), "result");

    const seal::Plaintext plain = load(seal::Plaintext(), "plaintext");
    for (const std::string kind : {"", ".seeded"}) {
        Ciphertext product;
        seal::Encryptor(context, load(seal::PublicKey(), "public_key" + kind)).encrypt(plain, product);
        seal::Evaluator(context).multiply_inplace(product, load(Ciphertext(), "ciphertext" + kind));
        const Ciphertext computed = finish(context, product, load(seal::RelinKeys(), "relin_keys" + kind),
                                           load(seal::GaloisKeys(), "galois_keys" + kind));
        results.save("computed" + kind, computed);
        expect_nine(computed, "computed" + kind);
    }
}

void run(const std::vector<std::string> &arguments) {
    const std::map<std::string, scheme_type> schemes = {
        {"/bfv.", scheme_type::bfv}, {"/bgv.", scheme_type::bgv}, {"/ckks.", scheme_type::ckks}};
    const std::map<std::string, compr_mode_type> modes = {
        {"none.", compr_mode_type::none}, {"zlib.", compr_mode_type::zlib}, {"zstd.", compr_mode_type::zstd}};
    for (const auto &[scheme_name, scheme] : schemes) {
        for (const auto &[mode_name, mode] : modes) {
            const std::string prefix = scheme_name + mode_name;
            if (arguments.size() == 2 && arguments[0] == "write") {
                write(scheme, {arguments[1] + prefix, mode});
            } else if (arguments.size() == 3 && arguments[0] == "read") {
                read({arguments[1] + prefix, mode}, {arguments[2] + prefix, mode});
            } else {
                throw std::invalid_argument("usage: exchange write DIR | exchange read DIR RESULTS");
            }
        }
    }
}

} // namespace

int main(int argc, char **argv) {
    try {
        run({argv + 1, argv + argc});
        return EXIT_SUCCESS;
    } catch (const std::exception &error) {
        std::cerr << error.what() << '\n';
        return EXIT_FAILURE;
    }
}
