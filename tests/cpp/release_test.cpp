// Where SEAL's releases differ from each other, the backends follow the one that they were built with.
#include "support/backends.h"
#include "support/calls.h"

#include <limits>

namespace tests {
namespace {

using fixtures::schemes;

BACKEND_SUITE(Release, every_backend());

constexpr std::size_t degree = 1024;
constexpr Expect refused_since_4_4 = SEAL_IS_AT_LEAST(4, 4) ? Expect::throws : Expect::returns;

Parameters parameters(scheme_type scheme) {
    return {scheme, degree, {50, 40, 40, 55}};
}

void check(Rig &rig, Expect expect, const Calls &calls) {
    expect_same_as_stock(rig, make_state(rig, rig.top()), expecting(expect, calls));
}

#if SEAL_IS_AT_LEAST(4, 0)
/// With real keys, so that the form is SEAL's own choice and not the rig's.
TEST_P(Release, BgvMultipliesInTheFormOfItsRelease) {
    Rig rig(parameters(scheme_type::bgv));
    auto generator = construct<seal::KeyGenerator>(rig.context);
    seal::RelinKeys keys;
    generator.create_relin_keys(keys);
    State state;
    const auto encryptor = construct<seal::Encryptor>(rig.context, generator.secret_key());
    encryptor.encrypt_symmetric(Plaintext("1x^1 + 2"), state.a);
    encryptor.encrypt_symmetric(Plaintext("3x^2 + 1"), state.b);
    ASSERT_EQ(state.a.is_ntt_form(), SEAL_IS_AT_LEAST(4, 1));

    const auto &ev = rig.evaluator;
    const auto expect_message = [&](const Ciphertext &encrypted, const std::string &message) {
        Plaintext plain;
        construct<seal::Decryptor>(rig.context, generator.secret_key()).decrypt(encrypted, plain);
        EXPECT_EQ(plain.to_string(), message);
    };
    const Calls calls = {
        CALL(ev.multiply(s.a, s.b, s.out), expect_message(s.out, "3x^3 + 6x^2 + 1x^1 + 2")),
        CALL(ev.square_inplace(s.a), ev.relinearize_inplace(s.a, keys), ev.mod_switch_to_next_inplace(s.a),
             expect_message(s.a, "1x^2 + 4x^1 + 4")),
    };
    expect_same_as_stock(rig, state, calls);
}
#endif

TEST_P(Release, ScalesInBfv) {
    Rig rig(parameters(scheme_type::bfv));
    const auto &ev = rig.evaluator;
    const Calls calls = {
        CALL(s.a.scale() = 3, s.b.scale() = 5, ev.multiply_inplace(s.a, s.b)),
        CALL(s.a.scale() = 3, ev.multiply_inplace(s.a, s.a)),
        CALL(s.a.scale() = 0x1p15, ev.square_inplace(s.a)),
        CALL(s.product.scale() = 3, ev.square_inplace(s.product)),
        CALL(s.a.scale() = 3, s.plain.scale() = 5, ev.multiply_plain_inplace(s.a, s.plain)),
        CALL(s.a.scale() = s.plain.scale() = 3, ev.add_plain_inplace(s.a, s.plain)),
        CALL(s.a.scale() = 3, ev.mod_switch_to_next(s.a, s.b)),
    };
    check(rig, SEAL_IS_AT_LEAST(4, 0) ? Expect::throws : Expect::accelerated, calls);
    const Calls out_of_bounds = {
        CALL(s.a.scale() = 0x1p15, ev.multiply_inplace(s.a, s.a)),
        CALL(s.a.scale() = 0x1p20, ev.square_inplace(s.a)),
        CALL(s.a.scale() = s.plain.scale() = 0x1p15, ev.multiply_plain_inplace(s.a, s.plain)),
    };
    check(rig, Expect::throws, out_of_bounds);
}

/// Before 3.6.5 they skip a butterfly.
TEST_P(Release, InverseTransformsOfLengthFour) {
    Rig rig({scheme_type::bfv, 4, {50, 40, 55}});
    check(rig, Expect::returns, {CALL(rig.evaluator.multiply(s.a, s.b, s.out))});
}

TEST_P(Release, GaloisKeysWithoutBatching) {
    const Rig rig({scheme_type::bfv, degree, {50, 40, 55}, 1024});
    auto generator = construct<seal::KeyGenerator>(rig.context);
    seal::GaloisKeys keys;
    sealjet::reset_statistics();
    const std::string error =
        exception_from([&] { generator.create_galois_keys(std::vector<std::uint32_t>{3}, keys); });
    const bool is_allowed = fixtures::is_release_at_least(3, 7, 3);
    EXPECT_EQ(error.empty(), is_allowed) << error;
    if (is_allowed) {
        expect_accelerated();
    } else {
        EXPECT_EQ(sealjet::statistics().accelerated_calls, 0U);
    }
}

TEST_P(Release, ScalesThatAreNotNormalAndPositive) {
    using Limits = std::numeric_limits<double>;
    Rig rig(parameters(scheme_type::ckks));
    const auto &ev = rig.evaluator;
    for (const double scale : {-1.0, Limits::denorm_min(), Limits::infinity(), Limits::quiet_NaN()}) {
        SCOPED_TRACE(scale);
        const Calls calls = {
            CALL(s.a.scale() = scale, ev.negate_inplace(s.a)),
            CALL(s.a.scale() = scale, rig.conjugate(s.a, s.out)),
            CALL(s.a.scale() = scale, ev.rescale_to_next(s.a, s.out)),
            CALL(s.product.scale() = scale, ev.relinearize_inplace(s.product, rig.relin_keys())),
            CALL(s.plain.scale() = scale, rig.encryptor().encrypt(s.plain, s.out)),
        };
        check(rig, refused_since_4_4, calls);
    }
}

TEST_P(Release, RescalingOutOfBounds) {
    Rig rig(parameters(scheme_type::ckks));
    const auto &ev = rig.evaluator;
    // Too large for the operand's level, and too small to stay a normal number.
    const Calls calls = {
        CALL(s.a.scale() = 0x1p130, ev.rescale_to_next(s.a, s.b)),
        CALL(s.a.scale() = 0x1p-1000, ev.rescale_to_next_inplace(s.a)),
    };
    check(rig, refused_since_4_4, calls);
    check(rig, Expect::accelerated, {CALL(s.a.scale() = 0x1p129, ev.rescale_to_next(s.a, s.b))});
}

#if SEAL_IS_AT_LEAST(4, 1)
TEST_P(Release, DroppingAPrimeInTheOtherForm) {
    for (const auto scheme : fixtures::integer_schemes) {
        Rig rig(parameters(scheme));
        check(rig, refused_since_4_4, {CALL(transform(rig, s.a), rig.evaluator.mod_reduce_to_next_inplace(s.a))});
    }
}
#endif

TEST_P(Release, OperandsAndKeysWithASeedMarker) {
    const auto mark = [](Ciphertext &seeded) { seeded.data(1)[0] = std::numeric_limits<std::uint64_t>::max(); };
    for (const auto scheme : schemes) {
        Rig rig(parameters(scheme));
        const auto &ev = rig.evaluator;
        seal::RelinKeys marked_keys = rig.relin_keys();
        mark(marked_keys.data()[0].back().data());
        const Calls calls = {
            CALL(mark(s.a), ev.negate_inplace(s.a)),
            CALL(mark(s.b), ev.multiply(s.a, s.b, s.out)),
            // The device has a sound copy from the first sum.
            CALL(ev.add_inplace(s.a, s.b), mark(s.b), ev.add_inplace(s.a, s.b)),
            CALL(ev.relinearize_inplace(s.product, marked_keys)),
        };
        check(rig, refused_since_4_4, calls);
    }
}

// Earlier releases have undefined behaviour in the next two.

#if SEAL_IS_AT_LEAST(4, 3)
TEST_P(Release, EncodingValuesThatAreNotFinite) {
    Rig rig(parameters(scheme_type::ckks));
    const double infinity = std::numeric_limits<double>::infinity();
    const Calls calls = {
        CALL(s.values[3].imag(infinity), rig.encoder().encode(s.values, 0x1p40, s.plain)),
        CALL(s.values[3] = 0x1p1000, rig.encoder().encode(s.values, 0x1p100, s.plain)),
        CALL(rig.encoder().encode(infinity, 0x1p40, s.plain)),
        CALL(rig.encoder().encode(1.0, infinity, s.plain)),
    };
    check(rig, Expect::throws, calls);
}
#endif

#if SEAL_IS_AT_LEAST(4, 4)
TEST_P(Release, KeysWithTooFewComponents) {
    for (const auto scheme : schemes) {
        Rig rig(parameters(scheme));
        for (const std::size_t components : {0, 2}) {
            seal::RelinKeys keys = rig.relin_keys();
            keys.data()[0].resize(components);
            check(rig, Expect::throws, {CALL(rig.evaluator.relinearize_inplace(s.product, keys))});
        }
    }
}
#endif

} // namespace
} // namespace tests
