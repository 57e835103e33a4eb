// Calls that a backend may leave to SEAL's code. They must find their operands intact, wherever those were.
#include "support/backends.h"
#include "support/calls.h"

#include <cfenv>

namespace tests {
namespace {

using fixtures::schemes;

BACKEND_SUITE(Fallback, every_backend());

Parameters parameters(scheme_type scheme) {
    return {scheme, 1024, {50, 40, 55}};
}

TEST_P(Fallback, RelinearizingLargeCiphertexts) {
    for (const auto scheme : schemes) {
        Rig rig(parameters(scheme));
        const auto &ev = rig.evaluator;
        const seal::RelinKeys keys = rig.make_relin_keys(5, 1);
        const Calls larger = {
            CALL(ev.multiply(s.a, s.product, s.out), ev.relinearize_inplace(s.out, keys), ev.negate_inplace(s.out)),
            CALL(ev.square_inplace(s.product), ev.relinearize(s.product, keys, s.out)),
        };
        Calls calls = expecting(Expect::returns, larger);
        calls.push_back(CALL(ev.relinearize(s.product, keys, s.out)));
        expect_same_as_stock(rig, make_state(rig, rig.top()), calls);
    }
}

TEST_P(Fallback, AnotherRoundingMode) {
    Rig rig(parameters(scheme_type::ckks));
    for (const int mode : {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}) {
        const Calls calls = {CALL(std::fesetround(mode), rig.rotate(s.a, 1, rig.rotation_key(), s.out),
                                  rig.evaluator.rescale_to_next_inplace(s.out), std::fesetround(FE_TONEAREST))};
        expect_same_as_stock(rig, make_state(rig, rig.top()), expecting(Expect::returns, calls));
        EXPECT_EQ(sealjet::statistics().accelerated_calls, 0U);
        EXPECT_PRED_FORMAT2(testing::IsSubstring, "unusual_floating_point", sealjet::statistics_json());
    }
}

TEST_P(Fallback, CiphertextsOfSizeZero) {
    for (const auto scheme : schemes) {
        Rig rig(parameters(scheme));
        const auto &ev = rig.evaluator;
        const Calls calls = {
            CALL(s.a.resize(0), ev.add_inplace(s.a, s.b)),
            CALL(s.a.resize(0), ev.sub_inplace(s.a, s.product)),
            CALL(s.b.resize(0), ev.add_inplace(s.a, s.b)),
            CALL(s.a.resize(0), ev.negate_inplace(s.a)),
            CALL(s.a.resize(0), ev.multiply_inplace(s.a, s.b)),
            CALL(s.a.resize(0), ev.relinearize_inplace(s.a, rig.relin_keys())),
            CALL(s.a.resize(0), ev.mod_switch_to_next(s.a, s.b)),
        };
        expect_same_as_stock(rig, make_state(rig, rig.top()), expecting(Expect::nothing_more, calls));
    }
}

TEST_P(Fallback, MorePrimesThanABackendTakes) {
    if (SEAL_COEFF_MOD_COUNT_MAX <= 64) {
        GTEST_SKIP() << "this SEAL takes no more";
    }
    const std::vector<std::pair<scheme_type, std::size_t>> cases = {
        {scheme_type::ckks, 65}, {scheme_type::bfv, 66}, {fixtures::bgv_or_bfv, 66}};
    for (const auto &[scheme, primes] : cases) {
        Parameters many(scheme, 1024, std::vector<int>(primes, 60));
        many.lower_levels = false;
        Rig rig(many, Fill::largest);
        check_computations(rig, rig.top(), Fill::random, Start::on_host);
    }
}

/// SEAL does not check the words of these operands, and its results for them follow no rule but its own code.
void check_unreduced_words(std::uint64_t excess) {
    for (const auto scheme : schemes) {
        Rig rig(parameters(scheme));
        const std::uint64_t prime = rig.primes(rig.top()).back().value();
        const auto with_unreduced_word = [&](auto object, std::uint64_t modulus) {
            object[object.dyn_array().size() - 5] = modulus + excess;
            return object;
        };
        const Calls calls = expecting(Expect::nothing_more, computations(rig, rig.top()));

        State state = make_state(rig, rig.top());
        state.a = with_unreduced_word(state.a, prime);
        state.product = with_unreduced_word(state.product, prime);
        expect_same_as_stock(rig, state, calls, Start::on_host);

        state = make_state(rig, rig.top());
        state.b = with_unreduced_word(state.b, prime);
        state.plain =
            with_unreduced_word(state.plain, rig.is(scheme_type::ckks) ? prime : rig.parameters.plain_modulus);
        expect_same_as_stock(rig, state, calls, Start::on_host);

        state = make_state(rig, rig.top());
        seal::RelinKeys keys = rig.relin_keys();
        Ciphertext &component = keys.data()[0][0].data();
        component = with_unreduced_word(component, rig.parameters.primes.back().value());
        expect_same_as_stock(rig, state,
                             expecting(Expect::returns, {CALL(rig.evaluator.relinearize_inplace(s.product, keys))}));
    }
}

TEST_P(Fallback, SumsOfAnyWordsBehindAHeldPointer) {
    Rig rig(parameters(scheme_type::ckks));
    const auto &ev = rig.evaluator;
    const auto scribble = [](Ciphertext &ciphertext, std::uint64_t seed) {
        for (std::size_t index = 0; index < ciphertext.dyn_array().size(); index++) {
            ciphertext[index] = (seed + index) * 0x9e37'79b9'7f4a'7c15 >> (index / seed % 64);
        }
    };
    const Calls sums = {
        CALL(scribble(s.a, 1), scribble(s.b, 2), ev.add_inplace(s.a, s.b)),
        CALL(scribble(s.a, 3), scribble(s.b, 2), ev.sub_inplace(s.a, s.b)),
        CALL(scribble(s.a, 1), ev.negate_inplace(s.a)),
        CALL(s.product.scale() = s.a.scale(), scribble(s.product, 1), ev.add_inplace(s.a, s.product)),
        CALL(s.product.scale() = s.a.scale(), scribble(s.product, 1), ev.sub_inplace(s.a, s.product)),
    };
    Calls calls = expecting(GetParam().on_device() ? Expect::returns : Expect::accelerated, sums);
    // The sum must not count as reduced.
    calls.push_back(
        expecting(Expect::returns, {CALL(scribble(s.b, 1), ev.add_inplace(s.a, s.b), ev.square_inplace(s.a))}).front());
    expect_same_as_stock(rig, make_state(rig, rig.top()), calls);
}

TEST_P(Fallback, AWordEqualToItsModulus) {
    check_unreduced_words(0);
}

TEST_P(Fallback, AWordFarAboveItsModulus) {
    check_unreduced_words(0xdead'beef'0123'4567);
}

} // namespace
} // namespace tests
