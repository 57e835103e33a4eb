// Marks secrets as undefined for valgrind, which then reports each branch and address that depends on them.
#include "support/backends.h"
#include "support/calls.h"

#include <seal/util/ntt.h>
#include <seal/util/polyarithsmallmod.h>
#include <valgrind/memcheck.h>

#include <algorithm>
#include <memory>

namespace tests {
namespace {

class Taint : public BackendTest {
    void SetUp() override {
        ASSERT_TRUE(RUNNING_ON_VALGRIND) << "run these tests through ctest";
        BackendTest::SetUp();
    }
};

INSTANTIATE_TEST_SUITE_P(, Taint, testing::ValuesIn(arithmetic_of("cpu")), testing::PrintToStringParamName());

template <typename T>
void make_secret(const T *values, std::size_t count) {
    VALGRIND_MAKE_MEM_UNDEFINED(values, count * sizeof(T));
}

template <typename Object>
void make_secret(const Object &object) {
    make_secret(object.dyn_array().cbegin(), object.dyn_array().size());
}

void make_keys_secret(const seal::KSwitchKeys &keys) {
    for (const auto &key : keys.data()) {
        for (const seal::PublicKey &entry : key) {
            make_secret(entry.data());
        }
    }
}

template <typename T>
bool is_secret(const T &value) {
    std::uint64_t undefined_bits = 0;
    (void)VALGRIND_GET_VBITS(&value, &undefined_bits, sizeof undefined_bits);
    return undefined_bits != 0;
}

/// Whether a result shows that the tracking has followed the secrets all the way.
template <typename Object>
bool is_secret_throughout(const Object &object) {
    const auto &words = object.dyn_array();
    return !words.empty() && std::all_of(words.cbegin(), words.cend(), is_secret<std::uint64_t>);
}

unsigned findings_in(const std::function<void()> &work) {
    const unsigned before = VALGRIND_COUNT_ERRORS;
    work();
    return VALGRIND_COUNT_ERRORS - before;
}

State secret_state(Rig &rig) {
    State state = make_state(rig, rig.top());
    for (const Ciphertext *operand : {&state.a, &state.b, &state.product}) {
        make_secret(*operand);
    }
    make_secret(state.plain);
    make_secret(state.values.data(), state.values.size());
    return state;
}

/// The transforms differ by degree and by the spare bits of a prime, and sums by their number of terms.
std::vector<Parameters> shapes(scheme_type scheme) {
    std::vector<int> many(18, 50);
    std::fill_n(many.begin(), 9, 60);
    return {{scheme, 32, {60, 30, 50}}, {scheme, 128, many}, {scheme, 4096, {60, 30, 58, 48, 50}}};
}

TEST_P(Taint, NoOperationBranchesOrIndexesOnASecret) {
    for (const auto scheme : fixtures::schemes) {
        for (const Parameters &parameters : shapes(scheme)) {
            Rig rig(parameters);
            const auto &ev = rig.evaluator;
            const State operands = secret_state(rig);
            make_keys_secret(rig.relin_keys());
            make_keys_secret(rig.rotation_key());
            Calls calls = computations(rig, rig.top());
            calls.push_back(CALL(ev.multiply(s.product, s.a, s.out)));
            calls.push_back(CALL(ev.square(s.product, s.out)));
            calls.push_back(CALL(ev.multiply_plain(s.a, s.plain, s.out), ev.multiply_plain_inplace(s.b, s.plain),
                                 ev.sub_inplace(s.out, s.b), ev.negate_inplace(s.out)));
            for (const Call &call : calls) {
                SCOPED_TRACE(describe(parameters) + ": " + call.name);
                State state = operands;
                const fixtures::ScopedSetting transparency("SEALJET_TRANSPARENCY",
                                                           parameters.degree == 32 ? "immediate" : "late");
                sealjet::reset_statistics();
                EXPECT_EQ(findings_in([&] { call.run(state), sealjet::synchronize(); }), 0U);
                expect_accelerated();
                const auto &out = state.out.dyn_array();
                EXPECT_TRUE(out.empty() ? is_secret_throughout(state.plain_out) : is_secret(out[0]));
            }
        }
    }
}

TEST_P(Taint, NorDoesAKeySwitchThatSharesWork) {
    const fixtures::ScopedSetting threads("SEALJET_THREADS", "2");
    const fixtures::ScopedSetting one_by_one("SEALJET_TRANSPARENCY", "immediate");
    Rig rig({scheme_type::ckks, 128, std::vector<int>(32, 60)});
    const State state = fixtures::unexposed(secret_state(rig));
    make_keys_secret(rig.rotation_key());
    const seal::GaloisKeys keys = fixtures::unexposed(rig.rotation_key());
    Ciphertext out;
    const auto expect_clean = [&](const char *shortcut, const Ciphertext &source) {
        sealjet::reset_statistics();
        for (int call = 0; call < 100 && count_of(shortcut) == 0; call++) {
            EXPECT_EQ(findings_in([&] { rig.rotate(source, 1, keys, out); }), 0U) << shortcut;
        }
        EXPECT_EQ(count_of(shortcut), 1U) << shortcut;
        EXPECT_TRUE(is_secret_throughout(fixtures::unexposed(out))) << shortcut;
    };
    expect_clean("hoisted_rotation", state.a);
    {
        const fixtures::ScopedSetting late("SEALJET_TRANSPARENCY", "late");
        const auto sum = [&] {
            std::vector<Ciphertext> terms(4);
            for (Ciphertext &term : terms) {
                rig.rotate(state.b, 1, keys, term);
                rig.evaluator.rescale_to_next_inplace(term);
            }
            rig.evaluator.add_many(terms, out);
        };
        EXPECT_EQ(findings_in([&] { sum(), sealjet::synchronize(); }), 0U);
        EXPECT_EQ(count_of("summed_switch"), 4U);
        EXPECT_TRUE(is_secret_throughout(fixtures::unexposed(out)));
    }
    // Scalar code has no use for a prepared key with so few primes.
    if (sealjet::setting("SEALJET_SIMD") != "scalar") {
        // Each rotation is of the last one's result, so none is hoisted.
        expect_clean("decomposed_key", out);
    }
}

class SecretGenerator : public seal::Blake2xbPRNG {
public:
    using Blake2xbPRNG::Blake2xbPRNG;

private:
    void refill_buffer() override {
        Blake2xbPRNG::refill_buffer();
        make_secret(buffer_begin_, buffer_size_);
    }
};

class SecretGenerators : public seal::UniformRandomGeneratorFactory {
    std::shared_ptr<seal::UniformRandomGenerator> create_impl(seal::prng_seed_type seed) override {
        return std::make_shared<SecretGenerator>(seed);
    }
};

TEST_P(Taint, EncryptionHidesItsNoise) {
    for (const auto scheme : fixtures::schemes) {
        const Rig rig({scheme, 1024, {60, 40, 50}});
        seal::EncryptionParameters parms = rig.context.key_context_data()->parms();
        parms.set_random_generator(std::make_shared<SecretGenerators>());
        const seal::SEALContext context(parms, true, seal::sec_level_type::none);
        const seal::Encryptor encryptor(context, rig.make_public_key(1));
        Ciphertext result;
        sealjet::reset_statistics();
        EXPECT_EQ(findings_in([&] { encryptor.encrypt_zero(result); }), 0U) << fixtures::scheme_name(scheme);
        expect_accelerated();
        EXPECT_TRUE(is_secret_throughout(result));
    }
}

/// A generator of the program's is run, while one of SEAL's own is replaced by its seed.
std::vector<std::shared_ptr<seal::UniformRandomGeneratorFactory>> secret_factories() {
    const seal::prng_seed_type seed{1, 2, 3};
    make_secret(seed.data(), seed.size());
    return {std::make_shared<SecretGenerators>(), std::make_shared<seal::Blake2xbPRNGFactory>(seed),
            std::make_shared<seal::Shake256PRNGFactory>(seed)};
}

void expect_hidden(const std::string &name, const std::function<void()> &work) {
    SCOPED_TRACE(name);
    sealjet::reset_statistics();
    EXPECT_EQ(findings_in(work), 0U);
    expect_accelerated();
}

TEST_P(Taint, KeysAndDecryptionHideTheSecretKey) {
    for (const auto scheme : fixtures::schemes) {
        const Rig rig({scheme, 256, {60, 40, 50}});
        for (const auto &factory : secret_factories()) {
            SCOPED_TRACE(fixtures::scheme_name(scheme));
            seal::EncryptionParameters parms = rig.context.key_context_data()->parms();
            parms.set_random_generator(factory);
            const seal::SEALContext context(parms, true, seal::sec_level_type::none);
            std::unique_ptr<seal::KeyGenerator> generator;
            EXPECT_EQ(findings_in([&] { generator = std::make_unique<seal::KeyGenerator>(context); }), 0U);
            const seal::SecretKey &secret_key = generator->secret_key();
            EXPECT_TRUE(is_secret_throughout(secret_key.data()));

            seal::PublicKey public_key;
            seal::RelinKeys relin_keys;
            seal::GaloisKeys galois_keys;
            expect_hidden("public key", [&] { generator->create_public_key(public_key); });
            expect_hidden("relinearization keys", [&] { generator->create_relin_keys(relin_keys); });
            expect_hidden("Galois keys",
                          [&] { generator->create_galois_keys(std::vector<std::uint32_t>{3}, galois_keys); });

            // SEAL's own constructors branch on whether the key's words are in range.
            const seal::Encryptor encryptor(context, public_key, secret_key);
            seal::Decryptor decryptor(context, secret_key);
            Ciphertext encrypted;
            Plaintext decrypted;
            expect_hidden("public-key encryption", [&] { encryptor.encrypt_zero(encrypted); });
            expect_hidden("symmetric encryption", [&] { encryptor.encrypt_zero_symmetric(encrypted); });
            EXPECT_TRUE(is_secret_throughout(encrypted));
            expect_hidden("decryption", [&] { decryptor.decrypt(encrypted, decrypted); });
            EXPECT_TRUE(is_secret_throughout(decrypted));
        }
    }
}

TEST_P(Taint, BatchingHidesTheValues) {
    const Rig rig({scheme_type::bfv, 256, {60, 40, 50}});
    const seal::BatchEncoder encoder(rig.context);
    std::vector<std::int64_t> values(encoder.slot_count(), -3);
    make_secret(values.data(), values.size());
    Plaintext plain;
    expect_hidden("encode", [&] { encoder.encode(values, plain); });
    EXPECT_TRUE(is_secret_throughout(plain));
    expect_hidden("decode", [&] { encoder.decode(plain, values); });
    EXPECT_TRUE(is_secret(values[0]));
}

TEST_P(Taint, TheTransformsOfASecretKeyHideIt) {
    Rig rig(shapes(scheme_type::ckks).back());
    Plaintext secret = rig.ntt_plaintext(rig.context.key_parms_id());
    make_secret(secret);
    const std::size_t limbs = rig.parameters.primes.size();
    const seal::util::RNSIter words(secret.data(), rig.parameters.degree);
    const seal::util::NTTTables *tables = rig.context.key_context_data()->small_ntt_tables();
    sealjet::reset_statistics();
    EXPECT_EQ(findings_in([&] { seal::util::inverse_ntt_negacyclic_harvey(words, limbs, tables); }), 0U);
    EXPECT_EQ(findings_in([&] { seal::util::ntt_negacyclic_harvey(words, limbs, tables); }), 0U);
    EXPECT_EQ(sealjet::statistics().host_transforms, 2 * limbs);
    EXPECT_TRUE(is_secret_throughout(secret));
}

TEST_P(Taint, TheOtherFunctionsOnAPolynomialHideIt) {
    if (sealjet::setting("SEALJET_SIMD") == "scalar") {
        GTEST_SKIP() << "without vectors, these stay SEAL's code";
    }
    namespace util = seal::util;
    constexpr std::size_t count = 512;
    for (const seal::Modulus q : {786433ULL, (1ULL << 60) - 93}) {
        std::vector<std::uint64_t> words(2 * count, 12345);
        make_secret(words.data(), count);
        std::uint64_t *const x = words.data();
        std::uint64_t *const y = x + count;
        sealjet::reset_statistics();
        const auto compute = [&] {
            util::negacyclic_shift_poly_coeffmod(x, count, 5, q, y);
            util::add_poly_coeffmod(x, y, count, q, x);
            util::sub_poly_coeffmod(x, y, count, q, y);
            util::dyadic_product_coeffmod(x, y, count, q, x);
            util::multiply_poly_scalar_coeffmod(x, count, 3, q, x);
            util::modulo_poly_coeffs(x, count, q, y);
        };
        EXPECT_EQ(findings_in(compute), 0U);
        EXPECT_EQ(sealjet::statistics().host_polynomials, 6U);
        EXPECT_TRUE(std::all_of(words.cbegin(), words.cend(), is_secret<std::uint64_t>));
    }
}

TEST_P(Taint, ThePartsOfAForksDecodingHideItsWords) {
    constexpr int log_count = 10;
    constexpr std::size_t count = 1 << log_count;
    const auto pool = seal::MemoryManager::GetPool();
    const seal::util::RNSBase base(seal::CoeffModulus::Create(count, {60, 40, 30}), pool);
    std::vector<std::uint64_t> words(base.size() * count, 12345);
    make_secret(words.data(), words.size());
    sealjet::reset_statistics();
    EXPECT_EQ(findings_in([&] { base.compose_array(words.data(), count, pool); }), 0U);
    EXPECT_EQ(count_of("assisted_composition"), 1U);
    EXPECT_TRUE(is_secret(words[0]));

#ifdef SEALJET_HOOKS_FFT
    using Complex = std::complex<double>;
    const seal::util::DWTHandler<Complex, Complex, double> fft;
    const std::vector<Complex> roots(count, 1);
    std::vector<Complex> points(count, 0.5);
    make_secret(points.data(), count);
    EXPECT_EQ(findings_in([&] { fft.transform_to_rev(points.data(), log_count, roots.data()); }), 0U);
    EXPECT_EQ(count_of("assisted_fft"), 1U);
    EXPECT_TRUE(is_secret(points[0].real()));
#endif
}

TEST_P(Taint, DeliberateLeaksAreFound) {
    Rig rig({scheme_type::bfv, 128, {50, 50}});
    State state = secret_state(rig);
    const std::uint64_t word = state.a[0];
    volatile std::uint64_t sink = 0;
    EXPECT_GT(findings_in([&] { sink = word >= rig.parameters.primes[0].value() / 2 ? sink + 1 : 0; }), 0U);
    EXPECT_GT(findings_in([&] { sink = state.b[word % 128]; }), 0U);

    // The distance of a shift is public, so this is a leak inside the backend, which no suppression may hide.
    constexpr std::size_t count = 512;
    std::vector<std::uint64_t> words(2 * count, 1);
    std::size_t places = 5;
    make_secret(&places, 1);
    const auto shift = [&] {
        seal::util::negacyclic_shift_poly_coeffmod(words.data(), count, places, 786433, words.data() + count);
    };
    sealjet::reset_statistics();
    EXPECT_GT(findings_in(shift), 0U);
    EXPECT_EQ(sealjet::statistics().host_polynomials, sealjet::setting("SEALJET_SIMD") == "scalar" ? 0U : 1U);
}

TEST_P(Taint, AMonomialsCoefficientIsFollowedToTheProduct) {
    Rig rig({scheme_type::bfv, 128, {50, 50}});
    Ciphertext operand = rig.ciphertext(rig.top());
    const Plaintext monomial = rig.plaintext(rig.top(), Fill::sparse);
    make_secret(monomial);
    sealjet::reset_statistics();
    rig.evaluator.multiply_plain_inplace(operand, monomial);
    expect_accelerated();
    EXPECT_TRUE(is_secret(operand[0]));
}

} // namespace
} // namespace tests
