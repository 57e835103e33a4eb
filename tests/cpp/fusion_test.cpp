// Each shortcut that recording takes gives SEAL's words, and really is taken.
#include "support/backends.h"
#include "support/calls.h"

namespace tests {
namespace {

using fixtures::schemes;
using fixtures::ScopedSetting;

BACKEND_SUITE(Fusion, every_route());
BACKEND_SUITE(LongSums, every_arithmetic());

Parameters parameters(scheme_type scheme) {
    return {scheme, 1024, {60, 50, 30, 55}};
}

/// Compares a call with SEAL's, and leaves the statistics of the backend's run.
void check(const Rig &rig, const State &state, const Call &call) {
    expect_same_as_stock(rig, state, {call}, Start::on_host);
}

/// The plaintext and both ciphertexts are in NTT form.
State transformed_state(Rig &rig, Fill fill) {
    State state = make_state(rig, rig.top(), fill);
    state.plain = rig.ntt_plaintext(rig.top(), fill);
    state.plain.scale() = state.a.scale();
    state.a.is_ntt_form() = state.b.is_ntt_form() = true;
    return state;
}

/// Adds `terms` results of `multiply` to `sum`. With `subtracts`, every third is subtracted instead.
template <typename Multiply>
void add_up(const Rig &rig, std::size_t terms, bool subtracts, Ciphertext &sum, const Multiply &multiply) {
    multiply(sum);
    for (std::size_t number = 1; number < terms; number++) {
        Ciphertext term;
        multiply(term);
        subtracts &&number % 3 == 0 ? rig.evaluator.sub_inplace(sum, term) : rig.evaluator.add_inplace(sum, term);
    }
}

TEST_P(LongSums, OutlastEveryAccumulator) {
    // 128 bits hold 256 products of 60-bit words.
    constexpr std::size_t terms = 300;
    for (const auto scheme : schemes) {
        Rig rig(parameters(scheme));
        const auto &ev = rig.evaluator;
        const bool is_largest = scheme == scheme_type::bfv || scheme == scheme_type::ckks;
        const State state = transformed_state(rig, is_largest ? Fill::largest : Fill::random);
        Calls calls = {
            CALL(add_up(rig, terms, !is_largest, s.out, [&](auto &to) { ev.multiply_plain(s.a, s.plain, to); }))};
        if (rig.is_ntt_form()) {
            calls.push_back(CALL(add_up(rig, terms, !is_largest, s.out, [&](auto &to) { ev.multiply(s.a, s.b, to); })));
        }
        for (const Call &call : calls) {
            check(rig, state, call);
            EXPECT_EQ(count_of("fused_call"), 2 * terms - 2) << call.name;
            EXPECT_EQ(count_of("flushes"), 1U) << call.name;
            EXPECT_EQ(count_of("waits"), 0U) << call.name;
        }
    }
}

TEST_P(LongSums, TakeSignsConstantsAndCorrectionFactors) {
    for (const Fill fill : {Fill::random, Fill::halves}) {
#if SEAL_IS_AT_LEAST(4, 0)
        Rig bgv(parameters(scheme_type::bgv));
        const Call weighted = CALL(bgv.evaluator.multiply(s.a, s.b, s.out), bgv.evaluator.sub_inplace(s.out, s.product),
                                   bgv.evaluator.negate_inplace(s.out), bgv.evaluator.add_inplace(s.out, s.a));
        check(bgv, make_state(bgv, bgv.top(), fill), weighted);
        EXPECT_GE(count_of("fused_call"), 2U);
#endif

        Rig rig(parameters(scheme_type::ckks));
        const auto &ev = rig.evaluator;
        const Call constants = CALL({
            rig.encoder().encode(-2.5, Rig::scale, s.plain_out);
            ev.sub_plain(s.a, s.plain_out, s.out);
            ev.add_plain_inplace(s.out, s.plain_out);
            ev.add_plain_inplace(s.out, s.plain_out);
            ev.multiply_plain_inplace(s.out, s.plain_out);
            rig.encoder().encode(std::int64_t{-3}, s.plain_out);
            ev.multiply_plain_inplace(s.b, s.plain);
            ev.multiply_plain_inplace(s.b, s.plain_out);
            ev.sub_inplace(s.b, s.out);
            s.out.release();
        });
        check(rig, make_state(rig, rig.top(), fill), constants);
        EXPECT_EQ(count_of("scalar"), 5U);
    }
}

TEST_P(Fusion, ProductsInCoefficientFormShareTheirTransforms) {
    for (const char *transparency : {"immediate", "late"}) {
        const ScopedSetting setting("SEALJET_TRANSPARENCY", transparency);
        Rig rig(parameters(scheme_type::bfv));
        const auto &ev = rig.evaluator;
        const State state = make_state(rig, rig.top());
        const Call sum = CALL({
            s.out = s.product;
            for (const Ciphertext *factor : {&s.a, &s.b, &s.a, &s.b}) {
                Ciphertext term;
                ev.multiply_plain(*factor, s.plain, term);
                factor == &s.a ? ev.add_inplace(s.out, term) : ev.sub_inplace(s.out, term);
            }
        });
        check(rig, state, sum);
        EXPECT_EQ(count_of("shared_inverse"), 4U) << transparency;
        EXPECT_EQ(count_of("shared_transform"), 5U) << transparency;

        // The first product has made the leading words of both transforms known, so the second needs neither.
        check(rig, state,
              CALL(ev.multiply_plain(s.a, s.plain, s.out), saved(s.out), ev.multiply_plain(s.a, s.plain, s.b)));
        EXPECT_GE(count_of("fused_transforms"), 1U) << transparency;
    }
}

TEST_P(Fusion, AProductIsFormedInsideItsRelinearization) {
    Rig rig(parameters(scheme_type::ckks));
    const auto &ev = rig.evaluator;
    for (const Fill fill : {Fill::random, Fill::largest}) {
        check(rig, make_state(rig, rig.top(), fill),
              CALL(ev.multiply(s.a, s.b, s.out), ev.relinearize_inplace(s.out, rig.relin_keys())));
        EXPECT_EQ(count_of("fused_source"), 1U);
        EXPECT_EQ(count_of("flushes"), 1U);
    }
}

TEST_P(Fusion, DroppedPrimesAreNeitherMovedNorEncoded) {
    Rig rig(parameters(scheme_type::ckks));
    const auto &ev = rig.evaluator;
    const State state = make_state(rig, rig.top());
    const auto last = rig.context.last_parms_id();
    check(rig, state,
          CALL(ev.mod_switch_to_inplace(s.a, last), ev.mod_switch_to_inplace(s.plain, last),
               ev.multiply_plain_inplace(s.a, s.plain)));
    EXPECT_EQ(count_of("limb_view"), 2U);

    check(rig, state,
          CALL(rig.encoder().encode(s.values, Rig::scale, s.plain_out), ev.mod_switch_to_inplace(s.plain_out, last)));
    EXPECT_EQ(count_of("short_encoding"), 2U);
}

TEST_P(Fusion, AnEncodingCostsTheSameWhetherOrNotItsValuesHaveComeBefore) {
    const ScopedSetting reuse("SEALJET_REUSE", "1");
    Rig rig(parameters(scheme_type::ckks));
    const auto values = rig.slot_values();
    for (int round = 0; round < 4; round++) {
        Plaintext plain;
        sealjet::reset_statistics();
        rig.encoder().encode(values, Rig::scale, plain);
        saved(plain);
        EXPECT_EQ(count_of("flushes"), 1U) << round;
    }
}

TEST_P(Fusion, CopiesOfAnOperandMoveNoWords) {
    Rig rig(parameters(fixtures::bgv_or_bfv));
    const Call copies = CALL({
        rig.evaluator.add(s.a, s.b, s.out);
        const std::vector<Ciphertext> all(50, s.b);
        s.b[0] = 0;
        s.product = all.back();
    });
    check(rig, make_state(rig, rig.top()), copies);
    EXPECT_GE(count_of("shared_copy"), 51U);
}

TEST_P(Fusion, IndependentCircuitsRunInBatches) {
    constexpr std::size_t count = 3;
    for (const auto scheme : schemes) {
        Rig rig(parameters(scheme));
        const auto &ev = rig.evaluator;
        const Call circuits = CALL({
            std::vector<Ciphertext> all(count, s.product);
            for (Ciphertext &value : all) {
                ev.add_inplace(s.product, s.a);
                ev.add_inplace(value, s.product);
            }
            sealjet::synchronize();
            for (Ciphertext &value : all) {
                ev.relinearize_inplace(value, rig.relin_keys());
                rig.rotate(value, 1, rig.rotation_key(), value);
                rig.is(scheme_type::ckks) ? ev.rescale_to_next_inplace(value) : ev.mod_switch_to_next_inplace(value);
                transform(rig, value);
            }
            for (const Ciphertext &value : all) {
                s.see(saved(value));
            }
        });
        check(rig, make_state(rig, rig.top()), circuits);
        EXPECT_GE(count_of("batched_step"), 4 * count) << fixtures::scheme_name(scheme);
    }
}

TEST_P(Fusion, PointwiseCallsOnTransformedOperandsWaitOnlyOnce) {
    Rig rig(parameters(scheme_type::bfv));
    const auto &ev = rig.evaluator;
    State state = make_state(rig, rig.top());
    state.plain = rig.ntt_plaintext(rig.top());
    const Call rows = CALL({
        ev.transform_to_ntt_inplace(s.a);
        std::vector<Ciphertext> answers(20);
        for (Ciphertext &answer : answers) {
            add_up(rig, 4, false, answer, [&](auto &to) { ev.multiply_plain(s.a, s.plain, to); });
            ev.transform_from_ntt_inplace(answer);
        }
        ev.add_many(answers, s.out);
    });
    check(rig, state, rows);
    EXPECT_LE(count_of("waits"), 1U);
    EXPECT_LE(count_of("flushes"), 2U);
    EXPECT_EQ(count_of("shared_inverse"), 20U);
}

} // namespace
} // namespace tests
