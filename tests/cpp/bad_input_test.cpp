// What a stranger can send: each gets an exception, within little memory, and changes nothing.
#include "support/backends.h"
#include "support/calls.h"
#include "support/process.h"
#include "support/saved_files.h"

namespace tests {
namespace {

using seal::compr_mode_type;

BACKEND_SUITE(BadInput, every_backend());

constexpr std::array compressions{compr_mode_type::zlib, compr_mode_type::zstd};
/// 256 MiB of words.
constexpr std::uint64_t claimed_words = 1 << 25;
constexpr std::uint64_t vast = std::uint64_t{1} << 50;

Parameters parameters(scheme_type scheme = scheme_type::bfv) {
    return {scheme, 1024, {50, 40, 40, 55}};
}

/// Runs `checks` on the backend, and again under `off`.
void under_both(const std::function<void()> &checks) {
#ifndef __SANITIZE_ADDRESS__
    const Limit limit(24 * mebibyte);
#endif
    checks();
    const auto off = fixtures::stock_seal();
    SCOPED_TRACE("under off");
    checks();
}

/// From 4.3.3 on, SEAL has its own guards for some of these, with its own words.
template <typename Target>
void expect_refusal(Target &target, const std::string &cause, const std::function<void()> &use) {
    const std::string before = saved(target);
    under_both([&] {
        const std::string exception = exception_from(use);
        EXPECT_TRUE(is_a_refusal(exception)) << exception;
        EXPECT_PRED_FORMAT2(testing::IsSubstring, fixtures::is_release_at_least(4, 3, 3) ? "" : cause, exception);
        EXPECT_TRUE(saved(target) == before);
    });
}

/// Both loads refuse the bytes, from a stream and from memory.
template <typename Target>
void expect_no_load(Target target, const Rig &rig, const std::string &bytes, const std::string &cause) {
    const auto *const start = reinterpret_cast<const seal::seal_byte *>(bytes.data());
    expect_refusal(target, cause, [&] { load(target, rig, bytes); });
    expect_refusal(target, cause, [&] { target.unsafe_load(rig.context, start, bytes.size()); });
}

std::string members_of(const std::string &bytes) {
    return bytes.substr(header_bytes);
}

TEST_P(BadInput, ACompressedObjectThatEndsEarly) {
    Rig rig(parameters());
    const Plaintext earlier = rig.coefficient_plaintext(1024);
    for (const auto mode : compressions) {
        // The padding makes stock SEAL inflate into the buffer that it has just freed.
        const auto padded = [&](const std::string &members) {
            std::string bytes = framed(members, mode);
            bytes.resize(mode == compr_mode_type::zlib ? 9 * 1024 : bytes.size());
            return with(bytes, size_field, std::uint64_t{bytes.size()});
        };
        Plaintext plain;
        load(plain, rig, padded(members_of(saved(earlier))));
        EXPECT_TRUE(plain == earlier);
        expect_no_load(rig.coefficient_plaintext(7), rig, padded(members_of(saved(earlier)).substr(0, 72)),
                       "compressed data ended unexpectedly");
    }
}

TEST_P(BadInput, OnlyWhatIsAskedForIsInflated) {
    Rig rig(parameters());
    const Ciphertext original = rig.ciphertext(rig.top());
    const std::string zeros(40 * mebibyte, '\0');
    for (const auto mode : compressions) {
        expect_no_load(original, rig, framed(zeros, mode), "ciphertext data is invalid");
        const std::string bytes = framed(members_of(saved(original)) + zeros, mode);
        under_both([&] {
            std::istringstream stream(bytes + "next");
            Ciphertext loaded;
            EXPECT_EQ(loaded.load(rig.context, stream), static_cast<std::streamoff>(bytes.size()));
            EXPECT_TRUE(saved(loaded) == saved(original));
            EXPECT_EQ(stream.get(), 'n');
        });
    }
}

TEST_P(BadInput, AHeaderWithAWrongSize) {
    Rig rig(parameters());
    const Ciphertext target = rig.ciphertext(rig.top());
    for (const auto mode : compressions) {
        const std::string bytes = saved(rig.ciphertext(rig.top()), mode);
        expect_no_load(target, rig, with(bytes, size_field, vast), "ended unexpectedly");
        expect_no_load(target, rig, with(bytes, size_field, std::uint64_t{15}), "SEALHeader is invalid");
    }
}

TEST_P(BadInput, AnEmptyObjectThatClaimsWords) {
    Rig rig(parameters());
    const std::string plain = with(saved(Plaintext()), plaintext_field::words, claimed_words);
    const std::string encrypted = with(saved(Ciphertext(rig.context)), ciphertext_field::words, claimed_words);
    expect_no_load(rig.coefficient_plaintext(7), rig, plain, "unexpected size");
    expect_no_load(rig.ciphertext(rig.top()), rig, encrypted, "unexpected size");
    expect_no_load(rig.make_public_key(1), rig, encrypted, "unexpected size");
    expect_no_load(rig.coefficient_plaintext(7), rig, framed(members_of(plain), compr_mode_type::zstd),
                   "unexpected size");
    const std::string one_word = with(plain, plaintext_field::words, std::uint64_t{1}) + std::string(8, '\0');
    expect_no_load(rig.coefficient_plaintext(7), rig, with(one_word, plaintext_field::words - 8, std::uint64_t{32}),
                   "plaintext data is invalid");
}

TEST_P(BadInput, AnArrayOfTheProgramsThatClaimsMoreThanItsInput) {
    seal::DynArray<std::uint64_t> array(5);
    const std::string members = members_of(with(saved(array), header_bytes, claimed_words));
    // From 4.3.3 on, SEAL inflates into a stream that cannot seek.
    const auto compression = fixtures::is_release_at_least(4, 3, 3) ? compr_mode_type::none : compr_mode_type::zstd;
    for (const auto mode : {compr_mode_type::none, compression}) {
        const std::string bytes = framed(members, mode);
        expect_refusal(array, "ended unexpectedly", [&] {
            std::istringstream stream(bytes);
            array.load(stream);
        });
    }
}

TEST_P(BadInput, KeysWithVastCounts) {
    Rig rig(parameters());
    const seal::RelinKeys target = rig.make_relin_keys(3, 2);
    const std::string bytes = saved(rig.relin_keys());
    expect_no_load(target, rig, with(bytes, keys_field::slots, vast), "ended unexpectedly");
    expect_no_load(target, rig, with(bytes, keys_field::entries, vast), "ended unexpectedly");

    const std::string start = members_of(with(bytes, keys_field::slots, vast)).substr(0, 40);
    const std::string empty_slots = framed(start + std::string(24 * mebibyte, '\0'), compr_mode_type::zstd);
    expect_no_load(target, rig, empty_slots, "more keys than its size can account for");

    const std::string empty_key = saved(Ciphertext(rig.context, rig.context.key_parms_id()));
    std::string list = members_of(with(bytes, keys_field::entries, vast)).substr(0, 48);
    while (list.size() < 24 * mebibyte) {
        list += empty_key;
    }
    expect_no_load(target, rig, framed(list, compr_mode_type::zstd), "more keys than its size can account for");
}

TEST_P(BadInput, AFailedKeyLoadLeavesTheKeysAsTheyWere) {
    Rig rig(parameters());
    const Rig other(parameters(scheme_type::ckks));
    const std::string bytes = saved(rig.relin_keys());
    expect_no_load(other.relin_keys(), rig, bytes.substr(0, bytes.size() - 1), "ended unexpectedly");
    expect_no_load(other.relin_keys(), rig, with(bytes, size_field, std::uint64_t{99}), "invalid data size");
}

TEST_P(BadInput, ASeedForThreePolynomials) {
    Rig rig(parameters());
    const auto generator = construct<seal::KeyGenerator>(rig.context);
    const std::string seeded =
        saved(construct<seal::Encryptor>(rig.context, generator.secret_key()).encrypt_zero_symmetric());
    expect_no_load(rig.ciphertext(rig.top()), rig, with(seeded, ciphertext_field::size, std::uint64_t{3}),
                   "only a ciphertext of size 2 can be seeded");
}

#if SEAL_IS_AT_LEAST(4, 1)
TEST_P(BadInput, ABgvCiphertextWhoseTransformWouldHideAnUnreducedWord) {
    Rig rig(parameters(scheme_type::bgv));
    const std::string bytes = with(saved(rig.ciphertext(rig.top())), ciphertext_field::form, false);
    Ciphertext target;
    load(target, rig, bytes);
    EXPECT_TRUE(target.is_ntt_form());
    expect_no_load(target, rig, with(bytes, bytes.size() - 8, rig.primes(rig.top()).back().value()), "not reduced");
}
#endif

TEST_P(BadInput, AKeyWithTooFewEntries) {
    for (const auto scheme : fixtures::schemes) {
        Rig rig(parameters(scheme));
        seal::RelinKeys relin_keys = rig.relin_keys();
        seal::GaloisKeys galois_keys = rig.rotation_key();
        relin_keys.data()[0].resize(1);
        galois_keys.data()[seal::GaloisKeys::get_index(Rig::rotation_element)].resize(1);
        Ciphertext product = rig.ciphertext(rig.top(), 3);
        const auto relinearize = [&] { rig.evaluator.relinearize_inplace(product, relin_keys); };
        expect_refusal(product, "a key has 1 of the 3 entries", relinearize);
        // The set has one key, as SEAL asks, but in the wrong slot.
        relin_keys.data() = {{}, rig.relin_keys().data()[0]};
        expect_refusal(product, "a key has 0 of the 3 entries", relinearize);

        // 4.4 refuses by itself, after it has begun to change the operand.
        Ciphertext operand = rig.ciphertext(rig.top());
        expect_refusal(SEAL_IS_AT_LEAST(4, 4) ? product : operand, "a key has 1 of the 3 entries",
                       [&] { rig.evaluator.apply_galois_inplace(operand, Rig::rotation_element, galois_keys); });
    }
}

TEST_P(BadInput, AnEmptyCiphertext) {
    for (const auto scheme : fixtures::schemes) {
        Rig rig(parameters(scheme));
        const auto &ev = rig.evaluator;
        State state = make_state(rig, rig.top());
        state.a.resize(0);
        load(state.a, rig, saved(state.a));
        const seal::GaloisKeys &keys = rig.rotation_key();
        expect_refusal(state.a, "encrypted is empty", [&] { rig.rotate(state.a, 1, keys, state.a); });
        expect_refusal(state.a, "encrypted is empty", [&] { ev.add_plain_inplace(state.a, state.plain); });
        expect_refusal(state.a, "encrypted is empty", [&] { ev.sub_plain_inplace(state.a, state.plain); });
        expect_refusal(state.a, "encrypted is empty", [&] { ev.multiply_inplace(state.a, state.product); });
        expect_refusal(state.product, "encrypted is empty", [&] { ev.multiply_inplace(state.product, state.a); });
        expect_same_as_stock(rig, state, expecting(Expect::nothing_more, computations(rig, rig.top())), Start::on_host);
    }
}

TEST_P(BadInput, ASeedsMarkerInACiphertextWithNoRoomForASeed) {
    Rig rig({scheme_type::ckks, 2, {50}});
    Ciphertext tiny = rig.ciphertext(rig.top());
    *tiny.data(1) = ~std::uint64_t{0};
    // From 4.4 on, the marker means nothing there.
    under_both([&] {
        EXPECT_PRED_FORMAT2(testing::IsSubstring, SEAL_IS_AT_LEAST(4, 4) ? "" : "no room for a seed",
                            exception_from([&] { saved(tiny); }));
    });
}

TEST_P(BadInput, AVastExponent) {
    Plaintext plain("1x^3");
    for (const char *text : {"1x^4 + 1x^3000000000", "1x^2000000000", "1x^4294967297", "1x^99999999999999999999999"}) {
        expect_refusal(plain, "an exponent is too large", [&] { plain = std::string(text); });
    }
    EXPECT_EQ(Plaintext("1x^0000000000000000000000131071 + 2").coeff_count(), 131072U);
}

#if SEAL_IS_AT_LEAST(4, 0)
TEST_P(BadInput, AZeroPlainModulus) {
    EXPECT_THROW((void)seal::CoeffModulus::Create(1024, seal::Modulus(), {30}), std::invalid_argument);
}
#endif

} // namespace
} // namespace tests
