// Real keys and encryptions. Key generation, symmetric encryption, batching and decryption stay SEAL's code, but its
// transforms run in sealjet's.
#include "support/backends.h"
#include "support/calls.h"

#include <seal/util/ntt.h>
#include <seal/util/numth.h>

namespace tests {
namespace {

using fixtures::schemes;
using seal::compr_mode_type;

std::vector<Configuration> host_configurations() {
    auto all = arithmetic_of("cpu");
    append(all, device_backends());
    return all;
}

BACKEND_SUITE(HostCode, host_configurations());

Parameters parameters(scheme_type scheme) {
    return {scheme, 2048, {60, 40, 50, 55}};
}

void generate_keys(const Rig &rig, State &s) {
    auto generator = construct<seal::KeyGenerator>(rig.context);
    s.see(saved(generator.secret_key()));
    s.see(saved(generator.create_public_key()));
    s.see(saved(generator.create_relin_keys()));
    s.see(saved(generator.create_galois_keys(std::vector{1, -3})));
}

void encrypt_symmetrically(const Rig &rig, State &s) {
    const auto generator = construct<seal::KeyGenerator>(rig.context);
    const auto encryptor = construct<seal::Encryptor>(rig.context, generator.secret_key());
    encryptor.encrypt_symmetric(s.plain, s.a);
    load(s.b, rig, saved(encryptor.encrypt_symmetric(s.plain)));
    construct<seal::Decryptor>(rig.context, generator.secret_key()).decrypt(s.product, s.plain_out);
}

void batch(const Rig &rig, State &s) {
    const auto encoder = construct<seal::BatchEncoder>(rig.context);
    encoder.decode(s.plain, s.seen);
    encoder.encode(s.seen, s.plain_out);
}

TEST_P(HostCode, KeysSymmetricEncryptionAndBatching) {
    for (const auto scheme : schemes) {
        Rig rig(parameters(scheme));
        Calls calls = {CALL(generate_keys(rig, s)), CALL(encrypt_symmetrically(rig, s))};
        if (!rig.is(scheme_type::ckks)) {
            calls.push_back(CALL(batch(rig, s)));
        }
        for (const Call &call : expecting(Expect::returns, calls)) {
            expect_same_as_stock(rig, make_state(rig, rig.top()), {call});
            EXPECT_GT(sealjet::statistics().accelerated_calls + sealjet::statistics().declined_calls, 0U) << call.name;
            EXPECT_EQ(calls_declined(), 0U) << call.name;
        }
    }
}

/// A client's and a server's whole exchange, through saved bytes.
void exchange(const Rig &rig, compr_mode_type mode, State &s) {
    auto generator = construct<seal::KeyGenerator>(rig.context);
    seal::PublicKey public_key;
    load(public_key, rig, saved(generator.create_public_key(), mode));
    seal::RelinKeys relin_keys;
    load(relin_keys, rig, saved(generator.create_relin_keys(), mode));
    const auto encryptor = construct<seal::Encryptor>(rig.context, public_key);
    load(s.a, rig, saved(encryptor.encrypt(s.plain), mode));
    encryptor.encrypt_zero(s.b);
    s.b.scale() = s.a.scale();

    rig.evaluator.add_inplace(s.b, s.a);
    rig.evaluator.multiply(s.a, s.b, s.out);
    rig.evaluator.relinearize_inplace(s.out, relin_keys);
    s.see(saved(s.out, mode));
    s.see(saved(relin_keys, mode));
    s.seen.push_back(static_cast<std::uint64_t>(s.b.save_size(mode)));

    auto decryptor = construct<seal::Decryptor>(rig.context, generator.secret_key());
    rig.evaluator.mod_switch_to_next_inplace(s.out);
    decryptor.decrypt(s.out, s.plain_out);
    if (!rig.is(scheme_type::ckks)) {
        s.seen.push_back(static_cast<std::uint64_t>(decryptor.invariant_noise_budget(s.b)));
    }
}

TEST_P(HostCode, SavedBytesInEveryCompressionMode) {
    for (const auto scheme : schemes) {
        Rig rig(parameters(scheme));
        const Calls calls = {
            CALL(exchange(rig, compr_mode_type::none, s)),
            CALL(exchange(rig, compr_mode_type::zlib, s)),
            CALL(exchange(rig, compr_mode_type::zstd, s)),
        };
        for (const Call &call : expecting(Expect::returns, calls)) {
            // A seed is expanded on the host whatever the backend, so not every call runs on a device.
            expect_same_as_stock(rig, make_state(rig, rig.top()), {call}, Start::on_host);
            EXPECT_GT(sealjet::statistics().accelerated_calls, 0U) << call.name;
            EXPECT_EQ(sealjet::statistics().device_calls > 0, GetParam().on_device()) << call.name;
            EXPECT_EQ(calls_declined(), 0U) << call.name;
        }
    }
}

TEST_P(HostCode, PublicKeyEncryptionAtEveryLevel) {
    for (const auto scheme : schemes) {
        Rig rig(parameters(scheme));
        auto levels = rig.levels();
        levels.push_back(rig.context.key_parms_id());
        for (const auto &level : levels) {
            SCOPED_TRACE(testing::Message() << "encrypting with " << rig.primes(level).size() << " limbs");
            const Calls calls = {
                CALL(rig.encryptor().encrypt_zero(level, s.product)),
                CALL(s.see(saved(rig.encryptor().encrypt_zero(level)))),
            };
            expect_same_as_stock(rig, make_state(rig, rig.top()), calls, Start::on_device);
        }
    }
}

/// SEAL's four entry points, with inputs at the top of the ranges that they allow.
void transform_lazily(const seal::util::NTTTables &tables, State &s) {
    const std::uint64_t prime = tables.modulus().value();
    fixtures::Random random(prime);
    const auto run = [&](void (*entry_point)(seal::util::CoeffIter, const seal::util::NTTTables &),
                         std::uint64_t input_bound, std::uint64_t output_bound) {
        for (const std::uint64_t spread : {std::uint64_t{1}, input_bound}) {
            std::vector<std::uint64_t> words(tables.coeff_count());
            std::generate(words.begin(), words.end(), [&] { return input_bound - 1 - random.below(spread); });
            entry_point(words.data(), tables);
            // A lazy result is defined by its range and its residue alone.
            s.seen.push_back(*std::max_element(words.begin(), words.end()) < output_bound);
            std::transform(words.begin(), words.end(), std::back_inserter(s.seen),
                           [&](auto word) { return word % prime; });
        }
    };
    run(seal::util::ntt_negacyclic_harvey, 4 * prime, prime);
    run(seal::util::ntt_negacyclic_harvey_lazy, 4 * prime, 4 * prime);
    run(seal::util::inverse_ntt_negacyclic_harvey, 2 * prime, prime);
    run(seal::util::inverse_ntt_negacyclic_harvey_lazy, 2 * prime, 2 * prime);
}

TEST_P(HostCode, PrimalityIsDecidedAsSealsDrawsDecideIt) {
    // Zero, a Carmichael number, two strong pseudoprimes to base 2, the square of a prime, and the largest modulus.
    constexpr std::uint64_t pseudoprime = 341550071728321;
    constexpr std::uint64_t mersenne = (std::uint64_t{1} << 61) - 1;
    std::vector<std::uint64_t> values = {0, 252601, 2047, pseudoprime, 786433ULL * 786433, mersenne};
    for (std::uint64_t step = 0; step < 300; step++) {
        values.insert(values.end(), {2 + step, mersenne - 2 * step});
    }
    const auto answers = [&] {
        std::vector<bool> all(values.size());
        std::transform(values.begin(), values.end(), all.begin(),
                       [](std::uint64_t value) { return seal::Modulus(value).is_prime(); });
        return all;
    };
    const std::vector<bool> expected = (fixtures::stock_seal(), answers());
    sealjet::reset_statistics();
    EXPECT_EQ(answers(), expected);
    EXPECT_EQ(count_of("decided_primality"), values.size() - 1);
    EXPECT_TRUE(seal::util::is_prime(pseudoprime, 1)) << "one round has only the base 2";
}

TEST_P(HostCode, TransformsOfLazyInputs) {
    const Rig unused_context(parameters(scheme_type::ckks));
    // SEAL's own auxiliary primes have 61 bits.
    for (int bits = 20; bits <= 61; ++bits) {
        for (const int log_degree : {3, 10, 13}) {
            SCOPED_TRACE(testing::Message() << "a prime of " << bits << " bits, N = 2^" << log_degree);
            const seal::util::NTTTables tables(log_degree, seal::util::get_prime(std::uint64_t{2} << log_degree, bits));
            expect_same_as_stock(unused_context, {}, expecting(Expect::returns, {CALL(transform_lazily(tables, s))}),
                                 Start::on_host);
        }
        EXPECT_GT(sealjet::statistics().host_transforms, 0U);
    }
}

} // namespace
} // namespace tests
