// Keys, encryption, decryption and batching, with each kind of generator that a program can have.
#include "support/backends.h"
#include "support/calls.h"

#include <seal/util/rlwe.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <thread>

namespace tests {
namespace {

std::vector<Configuration> configurations() {
    auto all = arithmetic_of("cpu");
    for (const std::string backend : {"emulated", "cuda"}) {
        all.push_back({backend, backend, {{"SEALJET_SECRETS", "host"}}});
        all.push_back({"secrets_" + backend, backend, {}});
    }
    return all;
}

BACKEND_SUITE(Client, configurations());

using Generator = std::shared_ptr<seal::UniformRandomGenerator>;

/// A program's own generator. One word in 64 is zero, which the ternary sampler rejects.
class OwnGenerator : public seal::UniformRandomGenerator {
public:
    explicit OwnGenerator(std::uint64_t seed) : UniformRandomGenerator({seed}), random_(seed) {}

protected:
    seal::prng_type type() const noexcept override { return seal::prng_type::unknown; }

    void refill_buffer() override {
        for (seal::seal_byte *place = buffer_begin_; place != buffer_end_; place += sizeof(std::uint64_t)) {
            const std::uint64_t word = random_.below(64) == 0 ? 0 : random_.below(~std::uint64_t{0});
            std::memcpy(place, &word, sizeof word);
        }
    }

private:
    fixtures::Random random_;
};

/// It looks like SEAL's own in all but its bytes.
struct DerivedGenerator : seal::Blake2xbPRNG {
    using Blake2xbPRNG::Blake2xbPRNG;

    void refill_buffer() override {
        Blake2xbPRNG::refill_buffer();
        std::reverse(buffer_begin_, buffer_end_);
    }
};

enum class Kind : std::uint8_t { blake, shake, own, derived, used, kept };

/// Each generator gets the next seed, so a request out of order changes the results.
struct Factory : seal::UniformRandomGeneratorFactory {
    explicit Factory(Kind kind) : kind(kind) {}

    Generator create_impl(seal::prng_seed_type /*seed*/) override {
        EXPECT_EQ(std::this_thread::get_id(), thread);
        // The stream of this seed has a draw that the ternary sampler rejects, among its first 1024.
        const seal::prng_seed_type seed = {requests++ % 3 == 0 ? 3575045 : requests};
        switch (kind) {
        case Kind::shake:
            return std::make_shared<seal::Shake256PRNG>(seed);
        case Kind::own:
            return std::make_shared<OwnGenerator>(requests);
        case Kind::derived:
            return std::make_shared<DerivedGenerator>(seed);
        default:
            const auto generator = std::make_shared<seal::Blake2xbPRNG>(seed);
            if (kind == Kind::used) {
                EXPECT_NE(generator->generate(), 0U);
            } else if (kind == Kind::kept) {
                kept.push_back(generator);
            }
            return generator;
        }
    }

    Kind kind;
    std::uint64_t requests = 0;
    std::vector<Generator> kept;
    std::thread::id thread = std::this_thread::get_id();
};

/// Makes every kind of key and encryption, loads the seeded ones, and decrypts.
void use_keys(const Rig &rig, Kind kind, State &s) {
    const auto factory = std::make_shared<Factory>(kind);
    seal::EncryptionParameters parms = rig.context.key_context_data()->parms();
    parms.set_random_generator(factory);
    const seal::SEALContext context(parms, true, seal::sec_level_type::none);
    const auto see_both = [&](auto object, const auto &seeded) {
        s.see(saved(object) + saved(seeded));
        std::istringstream bytes(saved(seeded));
        object.load(context, bytes);
        s.see(saved(object));
    };

    auto generator = construct<seal::KeyGenerator>(context);
    s.see(saved(generator.secret_key()));
    seal::PublicKey public_key;
    generator.create_public_key(public_key);
    see_both(public_key, generator.create_public_key());
    if (context.using_keyswitching()) {
        seal::RelinKeys relin_keys;
        generator.create_relin_keys(relin_keys);
        see_both(relin_keys, generator.create_relin_keys());
        const std::vector<std::uint32_t> elements = {rig.conjugation_element(), 1, 3, 1};
        seal::GaloisKeys galois_keys;
        generator.create_galois_keys(elements, galois_keys);
        see_both(galois_keys, generator.create_galois_keys(elements));
    }

    const auto encryptor = construct<seal::Encryptor>(context, public_key, generator.secret_key());
    auto decryptor = construct<seal::Decryptor>(context, generator.secret_key());
    for (const seal::parms_id_type &level : {context.key_parms_id(), context.last_parms_id()}) {
        encryptor.encrypt_zero(level, s.b);
        encryptor.encrypt_zero_symmetric(level, s.out);
        s.see(saved(s.b) + saved(s.out) + saved(encryptor.encrypt_zero_symmetric(level)));
    }
    encryptor.encrypt(s.plain, s.b);
    encryptor.encrypt_symmetric(s.plain, s.out);
    see_both(s.out, encryptor.encrypt_symmetric(s.plain));
    // The last two are random words, whose noise has overflowed.
    for (const Ciphertext *encrypted : {&s.b, &s.out, &s.a, &s.product}) {
        decryptor.decrypt(*encrypted, s.plain_out);
        s.see(saved(s.plain_out));
        s.seen.push_back(rig.is(scheme_type::ckks) ? 0 : decryptor.invariant_noise_budget(*encrypted));
    }

    s.seen.push_back(factory->requests);
    for (const Generator &kept : factory->kept) {
        s.seen.push_back(kept->generate());
    }
}

/// Whether the statistics show a call of `operation` on `backend`.
bool ran_on(const std::string &operation, const std::string &backend) {
    const std::string json = sealjet::statistics_json();
    const std::size_t start = json.find('"' + operation + "\": {");
    const std::string entry =
        start == std::string::npos ? "" : json.substr(start, json.find("declined", start) - start);
    // An operation that depends on a fork's own code runs nowhere in sealjet.
    return entry.find('"' + backend + '"') != std::string::npos ||
           (!entry.empty() && sealjet::statistics().declined_calls != calls_declined());
}

void check_keys(const Parameters &parameters, Kind kind) {
    SCOPED_TRACE(testing::Message() << "generator " << static_cast<int>(kind));
    Rig rig(parameters);
    expect_same_as_stock(rig, make_state(rig, rig.top()), expecting(Expect::returns, {CALL(use_keys(rig, kind, s))}),
                         Start::on_host);
    EXPECT_EQ(calls_declined(), 0U) << sealjet::statistics_json();
    const bool fits_device = parameters.degree >= 1024 && sealjet::setting("SEALJET_SECRETS") == "device";
    const std::string place = fits_device ? sealjet::setting("SEALJET_BACKEND") : "cpu";
    for (const std::string operation :
         {"public_key", "relin_keys", "galois_keys", "encrypt", "decrypt", "noise_budget"}) {
        const bool is_absent = (operation == "noise_budget" && rig.is(scheme_type::ckks)) ||
                               (operation.back() == 's' && !rig.context.using_keyswitching());
        EXPECT_EQ(ran_on(operation, place), !is_absent) << operation << sealjet::statistics_json();
    }
}

/// The uniform sampler rejects one word in 17 modulo the first prime.
Parameters rejecting(scheme_type scheme) {
    Parameters parameters(scheme, 1024, {60, 40, 50});
    std::uint64_t prime = (~std::uint64_t{0} / 17 / 2048 + 1) * 2048 + 1;
    while (!seal::Modulus(prime).is_prime()) {
        prime += 2048;
    }
    parameters.primes.front() = prime;
    return parameters;
}

TEST_P(Client, EveryGeneratorGivesSealsBytes) {
    for (const scheme_type scheme : fixtures::schemes) {
        for (const Kind kind : {Kind::blake, Kind::shake, Kind::own}) {
            check_keys(rejecting(scheme), kind);
        }
    }
    for (const Kind kind : {Kind::derived, Kind::used, Kind::kept}) {
        check_keys(rejecting(scheme_type::bfv), kind);
    }
    EXPECT_TRUE(ran_on("expand_seed", "cpu"));
}

TEST_P(Client, SmallAndUnusualParameters) {
    for (const scheme_type scheme : fixtures::schemes) {
        check_keys({scheme, 1024, {45}}, Kind::blake);
        // These polynomials are too short to hold a seed.
        check_keys({scheme, 2, {30, 30}}, Kind::blake);
        // Older releases make no Galois keys without batching, which needs a prime.
        const std::uint64_t wide = fixtures::is_release_at_least(3, 7, 3)
                                       ? (std::uint64_t{1} << 40) - 2
                                       : seal::PlainModulus::Batching(4096, 40).value();
        check_keys({scheme, 4096, {30, 30, 36, 25}, wide}, Kind::blake);
    }
}

TEST_P(Client, PassesVerification) {
    const fixtures::ScopedSetting verify("SEALJET_VERIFY", "1");
    // Only verification sees the words behind a seed, which saving leaves out. They differ among the schemes.
    for (const scheme_type scheme : fixtures::schemes) {
        check_keys(rejecting(scheme), Kind::blake);
    }
    for (const Kind kind : {Kind::own, Kind::kept}) {
        check_keys(rejecting(fixtures::bgv_or_bfv), kind);
    }
}

TEST_P(Client, SamplersThatAProgramCallsItself) {
    Rig rig(rejecting(scheme_type::ckks));
    const seal::EncryptionParameters &parms = rig.context.key_context_data()->parms();
    for (const Kind kind : {Kind::blake, Kind::shake, Kind::own}) {
        const auto sample = [&](State &s) {
            const Generator generator = Factory(kind).create();
            for (const auto sampler :
                 {seal::util::sample_poly_ternary, seal::util::sample_poly_cbd, seal::util::sample_poly_uniform}) {
                s.seen.resize(s.seen.size() + 3 * 1024);
                sampler(generator, parms, &s.seen[s.seen.size() - 3 * 1024]);
            }
            s.seen.push_back(generator->generate());
        };
        expect_same_as_stock(rig, {}, expecting(Expect::returns, {CALL(sample(s))}), Start::on_host);
    }
}

TEST_P(Client, Batching) {
    Rig rig({scheme_type::bfv, 1024, {50, 50}});
    const auto encoder = construct<seal::BatchEncoder>(rig.context);
    const auto half = static_cast<std::int64_t>(rig.parameters.plain_modulus / 2);
    const auto round_trip = [&](State &s, auto values) {
        encoder.encode(values, s.plain_out);
        encoder.decode(s.plain, values);
        s.seen.assign(values.begin(), values.end());
        encoder.encode(gsl::span<const typename decltype(values)::value_type>(values), s.plain);
        encoder.decode(s.plain_out, gsl::span<typename decltype(values)::value_type>(values));
        s.seen.insert(s.seen.end(), values.begin(), values.end());
    };
    const State state = make_state(rig, rig.top());
    for (const Call &call : {CALL(round_trip(s, std::vector<std::uint64_t>{0, 1, rig.parameters.plain_modulus - 1})),
                             CALL(round_trip(s, std::vector<std::int64_t>{-half, -1, half})),
                             CALL(s.plain.resize(3), round_trip(s, std::vector<std::int64_t>()))}) {
        expect_same_as_stock(rig, state, expecting(Expect::returns, {call}), Start::on_host);
        EXPECT_EQ(sealjet::statistics().accelerated_calls, 4U) << call.name;
    }
    const Calls for_seal = {CALL(encoder.encode(std::vector<std::uint64_t>{1U << 30}, s.plain_out)),
                            CALL(encoder.encode(std::vector<std::int64_t>{half + 1}, s.plain_out)),
                            CALL(encoder.encode(std::vector<std::int64_t>(1025), s.plain_out)),
                            CALL(encoder.encode(gsl::span<const std::uint64_t>(s.plain.data(), 9), s.plain)),
                            CALL(s.plain[0] = rig.parameters.plain_modulus, encoder.decode(s.plain, s.seen)),
                            CALL(s.plain.parms_id() = rig.top(), encoder.encode(s.seen, s.plain))};
    expect_same_as_stock(rig, state, expecting(Expect::nothing_more, for_seal), Start::on_host);
}

TEST_P(Client, InvalidCallsThrowSealsExceptions) {
    for (const scheme_type scheme : fixtures::schemes) {
        Rig rig({scheme, 1024, {50, 40, 50}});
        auto generator = construct<seal::KeyGenerator>(rig.context);
        auto decryptor = construct<seal::Decryptor>(rig.context, generator.secret_key());
        const auto make_keys = [&](std::uint32_t element) {
            return generator.create_galois_keys(std::vector{3U, element});
        };
        const Calls calls = {
            CALL(s.see(saved(make_keys(2)))),
            CALL(s.see(saved(make_keys(2049)))),
            CALL(rig.encryptor().encrypt_symmetric(s.plain, s.out)),
            CALL(decryptor.decrypt(s.out, s.plain)),
            CALL(s.a[5] = rig.parameters.primes[0].value(), decryptor.decrypt(s.a, s.plain)),
            CALL(s.a.is_ntt_form() = !s.a.is_ntt_form(), decryptor.decrypt(s.a, s.plain)),
            CALL(s.a[5] = ~std::uint64_t{0}, s.seen.push_back(decryptor.invariant_noise_budget(s.a))),
        };
        expect_same_as_stock(rig, make_state(rig, rig.top()), expecting(Expect::throws, calls));
    }
}

TEST_P(Client, OnlyTheOptInSendsADecryptionToTheDevice) {
    Rig rig({scheme_type::ckks, 1024, {50, 40, 50}});
    State s = make_state(rig, rig.top());
    auto decryptor = construct<seal::Decryptor>(rig.context, construct<seal::KeyGenerator>(rig.context).secret_key());
    sealjet::reset_statistics();
    decryptor.decrypt(s.a, s.plain_out);
    load(s.plain, rig, saved(s.plain_out));
    rig.encoder().decode(s.plain, s.values);
    EXPECT_EQ(sealjet::statistics().bytes_uploaded > 0,
              GetParam().on_device() && sealjet::setting("SEALJET_SECRETS") == "device");

    // Nothing would wipe an operand of these calls, so under either setting they keep it on the host.
    sealjet::reset_statistics();
    Plaintext copy = s.plain_out;
    sealjet::prefetch(rig.context, copy);
    rig.encryptor().encrypt(copy, s.out);
    rig.evaluator.add_plain_inplace(s.b, copy);
    rig.evaluator.negate_inplace(s.b);
    rig.evaluator.mod_switch_to_next_inplace(copy);
    EXPECT_EQ(sealjet::statistics().bytes_uploaded, 0U);
    rig.evaluator.negate_inplace(s.out);
    EXPECT_EQ(sealjet::statistics().bytes_uploaded > 0, GetParam().on_device());
}

TEST_P(Client, KeysThatTheDeviceMadeStayThere) {
    Rig rig({scheme_type::ckks, 1024, {50, 40, 50}});
    Ciphertext product = rig.ciphertext(rig.top(), 3);
    seal::RelinKeys keys;
    construct<seal::KeyGenerator>(rig.context).create_relin_keys(keys);
    if (ran_on("relin_keys", GetParam().backend) && GetParam().on_device() &&
        sealjet::statistics().declined_calls == 0) {
        sealjet::reset_statistics();
        EXPECT_TRUE(seal::is_valid_for(keys, rig.context));
        rig.evaluator.relinearize_inplace(product, keys);
        EXPECT_EQ(sealjet::statistics().bytes_downloaded, 0U);
        EXPECT_EQ(sealjet::statistics().bytes_uploaded, sizeof(std::uint64_t) * 3 * 2 * 1024);
    } else {
        EXPECT_EQ(sealjet::statistics().bytes_uploaded, 0U);
    }
}

TEST(Context, LevelsShareTablesThatEqualSeals) {
    const auto entries = [](const seal::util::NTTTables &tables) {
        std::vector<std::uint64_t> words = {tables.get_root(), tables.inv_degree_modulo().operand,
                                            tables.inv_degree_modulo().quotient, tables.modulus().value()};
        for (std::size_t index = 0; index < tables.coeff_count(); index++) {
            for (const auto &entry : {tables.get_from_root_powers(index), tables.get_from_inv_root_powers(index)}) {
                words.insert(words.end(), {entry.operand, entry.quotient});
            }
        }
        return words;
    };
    const fixtures::ScopedSetting backend("SEALJET_BACKEND", "cpu");
    for (const std::size_t degree : {2, 4, 8, 16, 2048}) {
        const Parameters parameters(scheme_type::bfv, degree, {60, 20, 45});
        const seal::SEALContext stock = (fixtures::stock_seal(), make_context(parameters));
        const seal::SEALContext context = make_context(parameters);
        const auto *first_table = context.key_context_data()->small_ntt_tables()->get_from_root_powers();
        for (auto level = context.key_context_data(); level != nullptr; level = level->next_context_data()) {
            const auto expected = stock.get_context_data(level->parms_id());
            EXPECT_EQ(level->small_ntt_tables()->get_from_root_powers(), first_table);
            EXPECT_EQ(entries(*level->plain_ntt_tables()), entries(*expected->plain_ntt_tables()));
            for (std::size_t limb = 0; limb < level->parms().coeff_modulus().size(); limb++) {
                EXPECT_EQ(entries(level->small_ntt_tables()[limb]), entries(expected->small_ntt_tables()[limb]));
                EXPECT_EQ(entries(level->rns_tool()->base_Bsk_ntt_tables()[limb]),
                          entries(expected->rns_tool()->base_Bsk_ntt_tables()[limb]));
            }
        }
    }
}

} // namespace
} // namespace tests
