// Searches the process's memory for secrets that are no longer in use.
//
// That memory holds the CPU backend's scratch, freed blocks, the pinned buffers and all of the emulated device.
#include "support/backends.h"
#include "support/differential.h"
#include "support/process.h"

#include <seal/util/ntt.h>
#include <seal/util/polyarithsmallmod.h>
#include <seal/util/rlwe.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <set>
#include <unordered_map>

/// The linker puts this after the program's static data.
extern "C" char end;

namespace tests {
namespace {

using Words = std::vector<std::uint64_t>;
/// Polynomials modulo one prime, by a name for them.
using Secrets = std::multimap<std::string, Words>;

BACKEND_SUITE(Wiping, every_backend());

/// A copy of the heap and of other anonymous memory.
///
/// It leaves out stacks, and the static data, which has the emulated kernels' shared memory. Nothing wipes those.
Words memory_image() {
    std::vector<std::pair<std::uintptr_t, std::uintptr_t>> regions;
    std::ifstream maps("/proc/self/maps");
    std::size_t words = 0;
    const std::uintptr_t end_of_statics = (reinterpret_cast<std::uintptr_t>(&::end) + 7) / 8 * 8;
    std::uintptr_t end_of_guard = 0;
    for (std::string line; std::getline(maps, line);) {
        std::uintptr_t start = 0;
        std::uintptr_t end = 0;
        char dash = 0;
        std::string access;
        std::string skipped;
        std::string name;
        std::istringstream(line) >> std::hex >> start >> dash >> end >> access >> skipped >> skipped >> skipped >> name;
        if (access == "---p" && end - start <= (64 << 10)) {
            end_of_guard = end;
        } else if (access.rfind("rw", 0) == 0 && start != end_of_guard &&
                   (name.empty() || name == "[heap]" || name == "/dev/zero")) {
            if (start < end_of_statics && end_of_statics <= end) {
                start = end_of_statics;
            }
            regions.emplace_back(start, end);
            words += (end - start) / 8;
        }
    }
    // Unlike a plain read, this survives a region that has gone meanwhile.
    std::ifstream memory("/proc/self/mem", std::ios::binary);
    Words image(words);
    char *next = reinterpret_cast<char *>(image.data());
    for (const auto &[start, end] : regions) {
        memory.clear();
        memory.seekg(static_cast<std::streamoff>(start)).read(next, static_cast<std::streamsize>(end - start));
        next += end - start;
    }
    return image;
}

/// The names of the secrets of which `image` holds a part.
std::set<std::string> found_in(const Words &image, const Secrets &secrets) {
    // A word of a transform identifies it, with its neighbour. Small coefficients take a longer run.
    constexpr std::size_t short_run = 2;
    constexpr std::size_t long_run = 48;
    std::unordered_multimap<std::uint64_t, std::pair<const Secrets::value_type *, std::size_t>> starts;
    for (const auto &secret : secrets) {
        const Words &words = secret.second;
        const bool is_small = std::set(words.begin(), words.begin() + 256).size() < 64;
        for (std::size_t at = 0; at + long_run < words.size(); at += is_small ? words.size() / 4 : short_run) {
            const auto start = std::find_if(&words[at], &words.back(), [](std::uint64_t word) { return word != 0; });
            starts.insert({*start, {&secret, 2 * (start - words.data()) + (is_small ? 1 : 0)}});
        }
    }
    // Nearly every word fails this quick test, which matters over some hundred megabytes.
    constexpr std::size_t buckets = 1 << 24;
    std::vector<bool> may_start(buckets);
    for (const auto &start : starts) {
        may_start[start.first % buckets] = true;
    }
    std::set<std::string> found;
    for (std::size_t at = 0; at + long_run < image.size(); ++at) {
        if (image[at] == 0 || !may_start[image[at] % buckets]) {
            continue;
        }
        for (auto [start, end] = starts.equal_range(image[at]); start != end; ++start) {
            const auto [secret, place] = start->second;
            if (std::equal(&image[at], &image[at + (place % 2 == 1 ? long_run : short_run)],
                           &secret->second[place / 2])) {
                found.insert(secret->first);
            }
        }
    }
    return found;
}

/// A context whose PRNG has a seed that no other has had, since a search leaves its own copies of the secrets behind.
seal::SEALContext unique_context(const Rig &rig) {
    static std::uint64_t contexts = 0;
    seal::EncryptionParameters parms = rig.context.key_context_data()->parms();
    parms.set_random_generator(std::make_shared<seal::Blake2xbPRNGFactory>(seal::prng_seed_type{++contexts}));
    return {parms, true, seal::sec_level_type::none};
}

/// The ternary polynomial and the errors that the context's PRNG gives, in the forms that a backend has them in.
Secrets drawn_by(const seal::SEALContext &context, const seal::PublicKey &key) {
    const auto stock = fixtures::stock_seal();
    const auto &level = *context.key_context_data();
    const auto &primes = level.parms().coeff_modulus();
    const std::size_t degree = level.parms().poly_modulus_degree();
    auto generator = level.parms().random_generator()->create();
    Secrets secrets;
    for (const std::string name : {"ternary", "first error", "second error", "symmetric error"}) {
        if (name == "symmetric error") {
            // A symmetric encryption has a generator of its own, and takes its public seed first.
            generator = level.parms().random_generator()->create();
            std::array<seal::seal_byte, seal::prng_seed_byte_count> seed{};
            generator->generate(seed.size(), seed.data());
        }
        Words poly(primes.size() * degree);
        const auto sample = name == "ternary" ? seal::util::sample_poly_ternary : seal::util::SEAL_NOISE_SAMPLER;
        sample(generator, level.parms(), poly.data());
        for (const std::uint32_t bias : {0U, 1U << 31}) {
            Words narrow(degree);
            std::transform(poly.data(), poly.data() + degree, narrow.begin(), [&](std::uint64_t word) {
                return static_cast<std::uint32_t>((word > 100 ? word - primes[0].value() : word) + bias);
            });
            secrets.emplace(name + " as sampled", narrow);
        }
        for (std::size_t limb = 0; limb < primes.size(); ++limb) {
            Words words(&poly[limb * degree], &poly[limb * degree] + degree);
            secrets.emplace(name + " as residues", words);
            seal::util::ntt_negacyclic_harvey(words.data(), level.small_ntt_tables()[limb]);
            secrets.emplace(name + " transformed", words);
            if (name == "ternary") {
                const std::uint64_t *factor = key.data().data(1) + limb * degree;
                seal::util::dyadic_product_coeffmod(words.data(), factor, degree, primes[limb], words.data());
                secrets.emplace("ternary times the key", words);
                seal::util::inverse_ntt_negacyclic_harvey(words.data(), level.small_ntt_tables()[limb]);
                secrets.emplace("ternary times the key, as coefficients", words);
            }
        }
    }
    return secrets;
}

void expect_no_noise_left(const Parameters &parameters) {
    Rig rig(parameters);
    const seal::SEALContext context = unique_context(rig);
    const seal::PublicKey key = rig.make_public_key(1);
    const Plaintext plain = rig.plaintext(rig.top());
    Ciphertext result;
    sealjet::reset_statistics();
    seal::Encryptor(context, key).encrypt(plain, result);
    expect_accelerated();
    sealjet::synchronize();

    const Words image = memory_image();
    EXPECT_EQ(found_in(image, drawn_by(context, key)), std::set<std::string>{}) << describe(parameters);
    if (sealjet::setting("SEALJET_BACKEND") != "cuda") {
        // The search does reach the memory in which the backend computes.
        const Words words = fixtures::snapshot("", result).words;
        EXPECT_FALSE(found_in(image, {{"result", words}}).empty());
    }
}

TEST_P(Wiping, EncryptionLeavesNoNoise) {
    for (const auto scheme : fixtures::schemes) {
        expect_no_noise_left({scheme, 2048, {60, 45, 50}});
    }
}

TEST_P(Wiping, ALargeEncryptionLeavesNoNoise) {
    // Its noise takes two pinned chunks, or several workers.
    const fixtures::ScopedSetting threads("SEALJET_THREADS", "3");
    expect_no_noise_left({scheme_type::ckks, 32768, {60, 45, 50}});
}

void expect_no_secret_key_left(bool is_uploaded) {
    for (const auto scheme : fixtures::schemes) {
        Rig rig({scheme, 2048, {60, 45, 50}});
        const seal::SEALContext context = unique_context(rig);
        sealjet::reset_statistics();
        {
            seal::KeyGenerator generator(context);
            seal::RelinKeys keys;
            generator.create_relin_keys(keys);
            Ciphertext encrypted;
            seal::Encryptor(context, generator.secret_key()).encrypt_zero_symmetric(encrypted);
            Plaintext decrypted;
            seal::Decryptor(context, generator.secret_key()).decrypt(encrypted, decrypted);
        }
        EXPECT_EQ(sealjet::statistics().accelerated_calls, 3U);
        EXPECT_EQ(sealjet::statistics().bytes_uploaded != 0, is_uploaded);
        sealjet::synchronize();

        // The key is the first thing that the PRNG gives.
        const Words image = memory_image();
        EXPECT_EQ(found_in(image, drawn_by(context, rig.make_public_key(1))), std::set<std::string>{});
    }
}

TEST_P(Wiping, ASecretKeyStaysInSealsOwnMemory) {
    const fixtures::ScopedSetting secrets("SEALJET_SECRETS", "host");
    expect_no_secret_key_left(false);
}

TEST_P(Wiping, ASecretKeyOnTheDeviceIsWiped) {
    const fixtures::ScopedSetting secrets("SEALJET_SECRETS", "device");
    expect_no_secret_key_left(GetParam().on_device());
}

TEST_P(Wiping, InflatingASecretKeyLeavesNothing) {
    Rig rig({scheme_type::ckks, 2048, {60, 45, 50}});
    for (const auto mode : {seal::compr_mode_type::zlib, seal::compr_mode_type::zstd}) {
        const seal::SEALContext context = unique_context(rig);
        {
            const seal::KeyGenerator generator(context);
            seal::DynArray<seal::seal_byte> bytes(1 << 17, seal::MemoryPoolHandle::New(true));
            generator.secret_key().save(bytes.begin(), bytes.size(), mode);
            seal::SecretKey().load(context, bytes.cbegin(), bytes.size());
        }
        const Words image = memory_image();
        EXPECT_EQ(found_in(image, drawn_by(context, rig.make_public_key(1))), std::set<std::string>{});
    }
}

using See = std::function<void(const char *, const std::uint64_t *, std::size_t)>;

/// A server's calls, with all of SEAL's memory in one pool. `see` gets the words of each object that it has.
void serve_in_one_pool(bool wipes, const std::function<void()> &after_set_zero, const See &see) {
    const seal::MMProfGuard profile(std::make_unique<seal::MMProfFixed>(seal::MemoryPoolHandle::New(wipes)));
    Rig rig({scheme_type::ckks, 2048, {60, 45, 50}});
    const auto &ev = rig.evaluator;
    const auto see_object = [&](const char *name, const auto &object) {
        const auto copy = fixtures::unexposed(object);
        see(name, copy.data(), copy.dyn_array().size());
    };
    rig.random = fixtures::Random(77);
    auto values = rig.slot_values();
    see("plain values", reinterpret_cast<const std::uint64_t *>(values.data()), 2 * values.size());
    Plaintext plain;
    rig.encoder().encode(values, Rig::scale, plain);
    explicit_bzero(values.data(), values.size() * sizeof values[0]);
    // A copy would stay in the pool after set_zero, so only the run that learns the words makes one.
    if (sealjet::setting("SEALJET_BACKEND") == "off") {
        see_object("plain encoding", plain);
    }

    Ciphertext operand = rig.ciphertext(rig.top());
    Ciphertext product;
    ev.multiply_plain(operand, plain, product);
    plain.set_zero();
    after_set_zero();

    see_object("operand", operand);
    see_object("product", product);
    std::array<Ciphertext, 3> sums;
    for (Ciphertext &sum : sums) {
        ev.add(product, product, sum);
    }
    product.release();
    see_object("sum", sums[0]);
    rig.rotate(sums[1], 1, rig.rotation_key(), operand);
    see_object("rotation", operand);
}

std::set<std::string> left_by_a_server(bool wipes) {
    // An ordinary client's calls come first, whose secret key has a wiping pool too.
    expect_no_secret_key_left(sealjet::setting("SEALJET_BACKEND") != "cpu");
    {
        // So do the loads that sealjet keeps.
        const fixtures::ScopedSetting reuse("SEALJET_REUSE", "1");
        const Rig rig({scheme_type::bfv, 1024, {50, 50}});
        const std::string seeded =
            saved(seal::KeyGenerator(rig.context).create_relin_keys(), seal::compr_mode_type::zstd);
        for (seal::RelinKeys &keys : std::vector<seal::RelinKeys>(3)) {
            load(keys, rig, seeded);
        }
    }
    const auto read = [](const char *, const std::uint64_t *, std::size_t) {};
    // The live objects that this image has copies of must not be found in the next, so its bits are flipped meanwhile.
    Words midway;
    const auto flip = [&] { std::for_each(midway.begin(), midway.end(), [](std::uint64_t &word) { word = ~word; }); };
    sealjet::reset_statistics();
    const auto look_midway = [&] {
        // A device wipes in the order of its queue. On the CPU the product stays unread.
        if (sealjet::setting("SEALJET_BACKEND") != "cpu") {
            sealjet::synchronize();
        }
        midway = memory_image();
        flip();
    };
    serve_in_one_pool(wipes, look_midway, read);
    EXPECT_GE(sealjet::statistics().accelerated_calls, 6U);
    sealjet::synchronize();
    const Words end = memory_image();
    flip();

    Secrets plaintexts;
    Secrets ciphertexts;
    const auto keep = [&](const std::string &name, const std::uint64_t *words, std::size_t count) {
        (name.rfind("plain", 0) == 0 ? plaintexts : ciphertexts).emplace(name, Words(words, words + count));
    };
    (fixtures::stock_seal(), serve_in_one_pool(wipes, [] {}, keep));
    std::set<std::string> found = found_in(midway, plaintexts);
    found.merge(found_in(end, plaintexts));
    found.merge(found_in(end, ciphertexts));
    return found;
}

TEST_P(Wiping, NothingOutlivesAWipingPool) {
    const auto checks = [] { EXPECT_EQ(left_by_a_server(true), std::set<std::string>{}); };
    EXPECT_PASSES_IN_A_FRESH_PROCESS(checks());
}

TEST_P(Wiping, AProgramThatWipesNothingPaysForNoWiping) {
    // A call's copy of the values is the one thing here that never was in SEAL's pool.
    const auto checks = [] { EXPECT_EQ(left_by_a_server(false).count("plain values"), 1U); };
    EXPECT_PASSES_IN_A_FRESH_PROCESS(checks());
}

TEST_P(Wiping, TheSearchFindsWhatIsNotWiped) {
    Rig rig({scheme_type::ckks, 2048, {60, 45, 50}});
    const seal::SEALContext context = unique_context(rig);
    const seal::PublicKey key = rig.make_public_key(1);
    // This frees its copies of every form without wiping them.
    drawn_by(context, key);
    const Words image = memory_image();
    const auto found = found_in(image, drawn_by(context, key));
    for (const char *name : {"ternary as sampled", "first error as residues", "second error transformed"}) {
        EXPECT_EQ(found.count(name), 1U) << name;
    }
}

} // namespace
} // namespace tests
