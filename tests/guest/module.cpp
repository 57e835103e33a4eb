// A module with a copy of the library. One makes all the objects and tools, and shares the calls with another.
#include "module.h"

#include <seal/ckks.h>
#include <seal/decryptor.h>
#include <seal/encryptor.h>
#include <seal/evaluator.h>
#include <seal/keygenerator.h>
#include <sealjet/sealjet.h>

#include <sys/wait.h>
#include <unistd.h>

#include <sstream>
#include <thread>

using seal::Ciphertext;
using seal::Plaintext;
using Values = std::vector<double>;

struct Tools;

struct Calls {
    void (*encode)(Tools &, const Values &, Plaintext &);
    void (*encrypt)(Tools &, const Plaintext &, Ciphertext &);
    void (*rotate)(Tools &, Ciphertext &);
    void (*add)(Tools &, Ciphertext &, const Ciphertext &);
    void (*add_plain)(Tools &, Ciphertext &, const Plaintext &);
    Values (*decrypt)(Tools &, const Ciphertext &);
    std::unique_ptr<Ciphertext> (*clone)(const Ciphertext &);
    void (*assign)(Ciphertext &, const Ciphertext &);
    void (*move)(Ciphertext &, Ciphertext &);
    void (*destroy)(std::unique_ptr<Ciphertext> &);
    void (*grow)(Ciphertext &);
    std::uint64_t *(*data)(Ciphertext &);
    std::string (*save)(const Ciphertext &);
    void (*configure)(const std::string &, const std::string &);
    sealjet::Statistics (*statistics)();
};

struct Tools {
    static seal::SEALContext make_context() {
        seal::EncryptionParameters parameters(seal::scheme_type::ckks);
        parameters.set_poly_modulus_degree(1024);
        parameters.set_coeff_modulus(seal::CoeffModulus::Create(1024, {50, 40, 50}));
        parameters.set_random_generator(std::make_shared<seal::Blake2xbPRNGFactory>(seal::prng_seed_type{1}));
        return {parameters, true, seal::sec_level_type::none};
    }

    Tools() {
        seal::PublicKey key;
        generator.create_public_key(key);
        encryptor.set_public_key(key);
        generator.create_galois_keys(std::vector<int>{1}, keys);
    }

    seal::SEALContext context = make_context();
    seal::KeyGenerator generator{context};
    seal::Encryptor encryptor{context, generator.secret_key()};
    seal::Decryptor decryptor{context, generator.secret_key()};
    seal::Evaluator evaluator{context};
    seal::CKKSEncoder encoder{context};
    seal::GaloisKeys keys;
};

namespace {

constexpr Calls own = {
    [](Tools &tools, const Values &values, Plaintext &plain) { tools.encoder.encode(values, 0x1p30, plain); },
    [](Tools &tools, const Plaintext &plain, Ciphertext &target) { tools.encryptor.encrypt(plain, target); },
    [](Tools &tools, Ciphertext &target) { tools.evaluator.rotate_vector_inplace(target, 1, tools.keys); },
    [](Tools &tools, Ciphertext &target, const Ciphertext &other) { tools.evaluator.add_inplace(target, other); },
    [](Tools &tools, Ciphertext &target, const Plaintext &plain) { tools.evaluator.add_plain_inplace(target, plain); },
    [](Tools &tools, const Ciphertext &source) {
        Plaintext plain;
        tools.decryptor.decrypt(source, plain);
        Values values;
        tools.encoder.decode(plain, values);
        return values;
    },
    [](const Ciphertext &source) { return std::make_unique<Ciphertext>(source); },
    [](Ciphertext &target, const Ciphertext &source) { target = source; },
    [](Ciphertext &target, Ciphertext &source) { target = std::move(source); },
    [](std::unique_ptr<Ciphertext> &target) { target.reset(); },
    [](Ciphertext &target) { target.reserve(target.size_capacity() + 1); },
    [](Ciphertext &target) { return target.data(); },
    [](const Ciphertext &source) {
        std::ostringstream stream;
        source.save(stream, seal::compr_mode_type::none);
        return stream.str();
    },
    sealjet::configure,
    sealjet::statistics,
};

Ciphertext rotated(const Calls &calls, Tools &tools, double value) {
    Plaintext plain;
    Ciphertext result;
    calls.encode(tools, {1, value}, plain);
    calls.encrypt(tools, plain, result);
    calls.rotate(tools, result);
    return result;
}

// Everything that a program sees, when `a` and `b` take turns with each object.
std::vector<std::string> transcript(const Calls &a, const Calls &b) {
    Tools tools;
    std::vector<std::string> seen;
    const auto see = [&](const void *bytes, std::size_t count) {
        seen.emplace_back(static_cast<const char *>(bytes), count);
    };

    // On a device each result is stale when the other copy gets it.
    Ciphertext x = rotated(a, tools, 2);
    b.rotate(tools, x);
    Ciphertext y = rotated(b, tools, 3);
    a.add(tools, x, y);
    const Values values = b.decrypt(tools, x);
    see(values.data(), values.size() * sizeof(double));
    Plaintext plain;
    a.encode(tools, values, plain);
    b.add_plain(tools, y, plain);
    seen.push_back(a.save(y));

    // Copied, moved, reallocated and destroyed.
    a.rotate(tools, x);
    auto clone = b.clone(x);
    a.rotate(tools, *clone);
    b.assign(y, *clone);
    a.rotate(tools, y);
    b.move(x, y);
    b.grow(x);
    a.rotate(tools, *clone);
    b.destroy(clone);
    seen.push_back(b.save(x));

    // An operand that `b` has read is changed by `a`: by a call, through a new pointer, and through an old one.
    y = rotated(a, tools, 4);
    b.add(tools, x, y);
    a.rotate(tools, y);
    b.add(tools, x, y);
    std::uint64_t *const words = a.data(y);
    words[0] = 5;
    b.add(tools, x, y);
    words[1] = 6;
    b.add(tools, x, y);
    seen.push_back(a.save(x));
    // That pointer has to show the results of both.
    b.add(tools, y, x);
    see(words, 64);
    a.add(tools, y, x);
    see(words, 64);

    // Both read one stale operand, and the keys, at the same time.
    a.rotate(tools, x);
    Ciphertext z = rotated(b, tools, 7);
    const auto accumulate = [&](const Calls &calls, Ciphertext &sum) {
        calls.add(tools, sum, x);
        calls.rotate(tools, sum);
    };
    std::thread thread([&] { accumulate(b, z); });
    accumulate(a, y);
    thread.join();
    seen.push_back(a.save(z) + b.save(y));
    return seen;
}

void uploads_a_key_once(const Calls &calls) {
    Tools tools;
    Ciphertext x = rotated(own, tools, 2);
    calls.rotate(tools, x);
    const std::uint64_t uploaded = calls.statistics().bytes_uploaded;
    calls.rotate(tools, x);
    CHECK(calls.statistics().bytes_uploaded == uploaded);
}

// Results of both copies that are first read after a fork, and after each copy's handlers have run at exit.
struct Survivors {
    std::array<Ciphertext, 2> results;
    std::string expected;

    void check() const { CHECK(own.save(results[0]) == expected && own.save(results[1]) == expected); }
} *survivors = nullptr;

void compute_survivors(const Calls &other) {
    Tools tools;
    survivors = new Survivors{{rotated(own, tools, 2), rotated(other, tools, 2)}, own.save(rotated(own, tools, 2))};
}

void exchange(const Calls &other) {
    const std::string backend = sealjet::setting("SEALJET_BACKEND");
    // The other copy has made no context, and has to start its backend all the same.
    const auto first = transcript(other, own);
    const auto second = transcript(own, other);
    for (const Calls *calls : {&own, &other}) {
        const sealjet::Statistics statistics = calls->statistics();
        CHECK(statistics.accelerated_calls > 0 && statistics.declined_calls == 0);
        CHECK(backend == "auto" || statistics.backend == backend);
    }
    uploads_a_key_once(other);
    CHECK(own.statistics().accelerated_calls != other.statistics().accelerated_calls);

    own.configure("SEALJET_BACKEND", "off");
    const auto expected = transcript(own, own);
    own.configure("SEALJET_BACKEND", backend);
    CHECK(first == expected);
    CHECK(second == expected);

    compute_survivors(other);
    const pid_t child = fork();
    if (child == 0) {
        survivors->check();
        std::_Exit(0);
    }
    int status = 1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    compute_survivors(other);
}

bool start() {
    // Registered before any of the library's handlers, so that it runs after them.
    [[maybe_unused]] static const int registered = std::atexit([] {
        if (survivors != nullptr) {
            survivors->check();
        }
    });
    try {
        Tools::make_context();
        return true;
    } catch (const std::runtime_error &error) {
        (void)std::puts(error.what());
        CHECK(sealjet::setting("SEALJET_BACKEND") == "cuda");
        return false;
    }
}

std::uint64_t compute() {
    const std::uint64_t before = sealjet::statistics().accelerated_calls;
    Tools tools;
    own.save(rotated(own, tools, 2));
    CHECK(sealjet::statistics().accelerated_calls > before);
    return sealjet::statistics().device_bytes;
}

} // namespace

extern "C" __attribute__((visibility("default"))) const Module guest_module = {&own, start, exchange, compute};
