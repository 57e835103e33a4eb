// The Evaluator's operations on ciphertexts: each form of each call, sizes, aliasing, levels and rotations.
#include "support/backends.h"
#include "support/calls.h"

namespace tests {
namespace {

using fixtures::schemes;

BACKEND_SUITE(Evaluator, every_route());

Calls in_place_calls(const Rig &rig) {
    const auto &ev = rig.evaluator;
    return {
        CALL(ev.negate_inplace(s.product)),
        CALL(ev.add_inplace(s.a, s.b)),
        CALL(ev.sub_inplace(s.a, s.b)),
        CALL(ev.multiply_inplace(s.a, s.b)),
        CALL(ev.square_inplace(s.a)),
        CALL(ev.relinearize_inplace(s.product, rig.relin_keys())),
        CALL(ev.apply_galois_inplace(s.a, Rig::rotation_element, rig.rotation_key())),
        CALL(rig.rotate(s.a, 1, rig.rotation_key(), s.a)),
        CALL(rig.conjugate(s.a, s.a)),
        CALL(ev.add_plain_inplace(s.product, s.plain)),
        CALL(ev.sub_plain_inplace(s.product, s.plain)),
        CALL(ev.multiply_plain_inplace(s.product, s.plain)),
        CALL(transform(rig, s.product)),
        CALL(ev.add_many({s.a, s.product, s.b, s.a}, s.out)),
        CALL(rig.encryptor().encrypt_zero(s.a.parms_id(), s.product)),
    };
}

Calls level_changes(const Rig &rig) {
    const auto &ev = rig.evaluator;
    Calls calls = {
        CALL(ev.mod_switch_to_next_inplace(s.product)),
        CALL(ev.mod_switch_to_next(s.a, s.product)),
        CALL(ev.mod_switch_to(s.a, rig.context.last_parms_id(), s.out)),
        CALL(mod_reduce_to_next(rig, s.product, s.product)),
        CALL(mod_reduce_to(rig, s.a, rig.context.last_parms_id(), s.out)),
        // SEAL sets only some of a destination's metadata.
        CALL(s.b.scale() = 7, WITH_BGV(s.b.correction_factor() = 5, ) s.b.is_ntt_form() = !s.a.is_ntt_form(),
             ev.mod_switch_to_next(s.product, s.b)),
    };
    if (rig.is(scheme_type::ckks)) {
        const Calls rescalings = {
            CALL(ev.rescale_to_next_inplace(s.product)),
            CALL(WITH_BGV(s.b.correction_factor() = 5, ) ev.rescale_to_next(s.product, s.b)),
            CALL(ev.rescale_to(s.a, rig.context.last_parms_id(), s.out)),
        };
        append(calls, rescalings);
    }
    return calls;
}

TEST_P(Evaluator, EveryOperationAtEveryLevel) {
    for (const auto scheme : schemes) {
        Rig rig({scheme, 1024, {50, 60, 36, 40, 55}});
        for (const auto &level : rig.levels()) {
            Calls calls = computations(rig, level);
            append(calls, in_place_calls(rig));
            if (has_next_level(rig, level)) {
                append(calls, level_changes(rig));
            }
            expect_same_as_stock(rig, make_state(rig, level), calls);
        }
    }
}

TEST_P(Evaluator, AliasedOperands) {
    for (const auto scheme : schemes) {
        Rig rig({scheme, 1024, {60, 40, 55}});
        const auto &ev = rig.evaluator;
        const Calls calls = {
            CALL(ev.negate(s.a, s.a)),
            CALL(ev.add_inplace(s.a, s.a)),
            CALL(ev.add(s.a, s.a, s.out)),
            CALL(ev.add(s.a, s.product, s.a)),
            CALL(ev.add(s.a, s.product, s.product)),
            CALL(ev.sub(s.a, s.product, s.a)),
            CALL(ev.sub(s.product, s.b, s.b)),
            CALL(ev.multiply_inplace(s.a, s.a)),
            CALL(ev.multiply_inplace(s.product, s.product)),
            CALL(ev.multiply(s.a, s.a, s.out)),
            CALL(ev.multiply(s.a, s.b, s.a)),
            CALL(ev.multiply(s.a, s.product, s.product)),
            CALL(ev.square(s.a, s.a)),
            CALL(ev.relinearize(s.product, rig.relin_keys(), s.product)),
            CALL(s.b = s.a, ev.add_inplace(s.a, s.b)),
            CALL(s.b = s.a, ev.multiply_inplace(s.b, s.a)),
        };
        expect_same_as_stock(rig, make_state(rig, rig.top()), calls);
    }
}

TEST_P(Evaluator, CiphertextSizes) {
    const std::vector<std::pair<std::size_t, std::size_t>> sizes = {{2, 3},  {3, 2},  {3, 3}, {4, 5},
                                                                    {2, 15}, {15, 2}, {8, 9}, {16, 16}};
    for (const auto scheme : schemes) {
        Rig rig({scheme, 1024, {60, 50, 55}});
        const auto &ev = rig.evaluator;
        for (const auto &[first, second] : sizes) {
            for (const Fill fill : {Fill::random, Fill::largest}) {
                SCOPED_TRACE(testing::Message() << "sizes " << first << " and " << second << ", " << fill_name(fill));
                State state = make_state(rig, rig.top());
                state.a = rig.ciphertext(rig.top(), first, fill);
                state.b = rig.ciphertext(rig.top(), second, fill);
                Calls calls = {
                    CALL(ev.add(s.a, s.b, s.out)),
                    CALL(ev.sub(s.a, s.b, s.out)),
                    CALL(ev.negate(s.a, s.out)),
                    CALL(ev.multiply_plain(s.a, s.plain, s.out)),
                    CALL(ev.mod_switch_to_next(s.a, s.out)),
                    CALL(transform(rig, s.a)),
                };
                if (rig.is(scheme_type::ckks)) {
                    calls.push_back(CALL(ev.rescale_to_next(s.a, s.out)));
                }
                if (first + second - 1 <= SEAL_CIPHERTEXT_SIZE_MAX) {
                    calls.push_back(CALL(ev.multiply(s.a, s.b, s.out)));
                }
                if (2 * first - 1 <= SEAL_CIPHERTEXT_SIZE_MAX) {
                    calls.push_back(CALL(ev.square(s.a, s.out)));
                }
                const bool random = fill == Fill::random;
                expect_same_as_stock(rig, state,
                                     expecting(random ? Expect::accelerated : Expect::accelerated_unless_thrown, calls),
                                     random ? Start::on_device : Start::on_host);
            }
        }
    }
}

TEST_P(Evaluator, CapacityOfTheDestination) {
    for (const auto scheme : schemes) {
        Rig rig({scheme, 1024, {60, 40, 40, 55}});
        const auto &ev = rig.evaluator;
        const Calls calls = {
            CALL(s.out.reserve(rig.context, 5), ev.multiply(s.a, s.b, s.out)),
            CALL(s.a.reserve(4), ev.square_inplace(s.a), ev.relinearize_inplace(s.a, rig.relin_keys())),
            CALL(ev.mod_switch_to_next(s.a, s.out), ev.add(s.a, s.product, s.out)),
            // The product fits in the words that the lower level left free.
            CALL(ev.mod_switch_to_next_inplace(s.a), ev.square_inplace(s.a)),
            CALL(ev.add(s.a, s.b, s.product)),
        };
        expect_same_as_stock(rig, make_state(rig, rig.top()), calls);
    }
}

TEST_P(Evaluator, ProductsOfMany) {
    for (const auto scheme : fixtures::integer_schemes) {
        Rig rig({scheme, 1024, {60, 40, 55}});
        const auto &ev = rig.evaluator;
        const Calls calls = {
            CALL(ev.multiply_many({s.a, s.b}, rig.relin_keys(), s.out)),
            CALL(ev.multiply_many({s.a, s.a, s.b, s.a, s.b}, rig.relin_keys(), s.out)),
            CALL(ev.exponentiate(s.a, 2, rig.relin_keys(), s.out)),
            CALL(ev.exponentiate_inplace(s.a, 7, rig.relin_keys())),
        };
        expect_same_as_stock(rig, make_state(rig, rig.top()), calls);
    }
}

TEST_P(Evaluator, CallsWithNothingToCompute) {
    Rig rig({fixtures::bgv_or_bfv, 1024, {60, 40, 55}});
    const auto &ev = rig.evaluator;
    const Calls calls = {
        CALL(ev.relinearize(s.a, rig.relin_keys(), s.out)),
        CALL(ev.rotate_rows(s.a, 0, rig.rotation_key(), s.out)),
        CALL(ev.mod_switch_to(s.a, rig.top(), s.out)),
        CALL(ev.exponentiate(s.a, 1, rig.relin_keys(), s.out)),
        CALL(ev.add_many({s.a}, s.out)),
        CALL(ev.multiply_many({s.a}, rig.relin_keys(), s.out)),
    };
    expect_same_as_stock(rig, make_state(rig, rig.top()), expecting(Expect::returns, calls));
}

TEST_P(Evaluator, RotationsComposedOfPowersOfTwo) {
    for (const auto scheme : schemes) {
        Rig rig({scheme, 1024, {60, 40, 55}});
        const auto keys = rig.make_galois_keys(rig.context.key_context_data()->galois_tool()->get_elts_all(), 1);
        // 511 and -427 have a step of a whole row among their terms, which SEAL skips.
        for (const int steps : {-1, 3, -7, 11, 171, 256, -427, 511}) {
            SCOPED_TRACE(testing::Message() << steps << " steps");
            expect_same_as_stock(rig, make_state(rig, rig.top()), {CALL(rig.rotate(s.a, steps, keys, s.out))});
        }
    }
}

TEST_P(Evaluator, ArbitraryGaloisElements) {
    for (const auto scheme : schemes) {
        for (const std::uint32_t degree : {1024U, 16384U}) {
            Rig rig({scheme, degree, {60, 40, 55}});
            const std::vector<std::uint32_t> elements = {1, 5, 777, degree - 1, degree + 1, 2 * degree - 1};
            const auto keys = rig.make_galois_keys(elements, 1);
            for (const std::uint32_t element : elements) {
                SCOPED_TRACE(testing::Message() << "element " << element);
                // In coefficient form the permutation negates some words, and the negative of 0 is not q.
                const Fill fill = element == 5 ? Fill::sparse : Fill::random;
                expect_same_as_stock(rig, make_state(rig, rig.top(), fill),
                                     {CALL(rig.evaluator.apply_galois(s.a, element, keys, s.out))}, Start::on_host);
            }
        }
    }
}

#if SEAL_IS_AT_LEAST(4, 0)
TEST_P(Evaluator, CorrectionFactors) {
    for (const std::uint64_t t : {fixtures::batching_modulus, std::uint64_t{1} << 45}) {
        Rig rig({scheme_type::bgv, 1024, {60, 40, 55}, t});
        const auto &ev = rig.evaluator;
        const std::vector<std::pair<std::uint64_t, std::uint64_t>> factors = {
            {1, 1}, {7, 7}, {1, t - 1}, {t - 1, 3}, {12345, 54321}};
        for (const auto &[first, second] : factors) {
            SCOPED_TRACE(testing::Message() << "factors " << first << " and " << second);
            State state = make_state(rig, rig.top());
            state.a.correction_factor() = first;
            state.b.correction_factor() = state.product.correction_factor() = second;
            const Calls calls = {
                CALL(ev.add(s.a, s.product, s.out)),
                CALL(ev.add(s.product, s.a, s.out)),
                CALL(ev.sub(s.a, s.product, s.out)),
                CALL(ev.sub(s.product, s.a, s.out)),
                CALL(ev.add_many({s.a, s.b, s.a, s.product}, s.out)),
                CALL(ev.add_plain(s.a, s.plain, s.out)),
                CALL(ev.sub_plain(s.b, s.plain, s.out)),
                CALL(ev.multiply(s.a, s.b, s.out), ev.mod_switch_to_next_inplace(s.out)),
            };
            expect_same_as_stock(rig, state, calls);
        }
    }
}
#endif

/// The first two have equal data levels, so a parms_id alone does not identify the tables for a key switch.
TEST_P(Evaluator, ContextsThatShareSomePrimes) {
    Rig first({scheme_type::bfv, 1024, {40, 50, 60}});
    Rig other_special_prime({scheme_type::bfv, 1024, {40, 50, 55}});
    Rig other_plain_modulus({scheme_type::bfv, 1024, {40, 50, 60}, 65537});
    Rig other_scheme({fixtures::bgv_or_bfv, 1024, {40, 50, 60}});
    Rig twin(first.parameters);
    for (Rig *rig : {&first, &other_special_prime, &other_plain_modulus, &other_scheme, &twin, &first}) {
        check_computations(*rig, rig->top(), Fill::random, Start::on_device);
    }
}

} // namespace
} // namespace tests
