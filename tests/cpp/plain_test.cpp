// Operations with plaintexts, for which SEAL has several paths that give different words.
#include "support/backends.h"
#include "support/calls.h"

namespace tests {
namespace {

BACKEND_SUITE(Plain, every_route());

constexpr std::size_t degree = 1024;

/// BFV and BGV, with a plain modulus below every prime and with one above some.
std::vector<Parameters> both_lifts() {
    std::vector<Parameters> all;
    for (const auto scheme : fixtures::integer_schemes) {
        for (const std::uint64_t t : {fixtures::batching_modulus, std::uint64_t{1} << 44}) {
            all.emplace_back(scheme, degree, std::vector{50, 30, 60, 55}, t);
        }
    }
    return all;
}

Calls sums_and_transforms(const Rig &rig) {
    const auto &ev = rig.evaluator;
    return {
        CALL(ev.add_plain(s.a, s.plain, s.out)),
        CALL(ev.sub_plain(s.product, s.plain, s.out)),
        CALL(ev.transform_to_ntt_inplace(s.plain, s.a.parms_id())),
        CALL(rig.encryptor().encrypt(s.plain, s.out)),
    };
}

/// With the ciphertext in either form. SEAL 4.0 refuses the one that the plaintext is not in.
Calls products(const Rig &rig, const State &state) {
    const auto &ev = rig.evaluator;
    Calls calls = {
        CALL(ev.multiply_plain(s.product, s.plain, s.out)),
        CALL(transform(rig, s.a), ev.multiply_plain_inplace(s.a, s.plain)),
    };
    if (!SEAL_IS_AT_LEAST(4, 1)) {
        calls[state.plain.is_ntt_form() ? 0 : 1].expect = Expect::throws;
    }
    return calls;
}

TEST_P(Plain, Monomials) {
    for (const Parameters &parameters : both_lifts()) {
        Rig rig(parameters);
        const std::uint64_t t = parameters.plain_modulus;
        // From (t + 1) / 2 on, a coefficient stands for a negative number, except in SEAL's path for monomials.
        for (const std::uint64_t coefficient : {std::uint64_t{1}, (t + 1) / 2 - 1, (t + 1) / 2, t - 1}) {
            for (const std::size_t exponent : {std::size_t{0}, std::size_t{37}, degree - 1}) {
                SCOPED_TRACE(testing::Message() << coefficient << " x^" << exponent);
                State state = make_state(rig, rig.top());
                state.plain = Plaintext(exponent == 37 ? degree : exponent + 1);
                state.plain[exponent] = coefficient;
                expect_same_as_stock(rig, state, products(rig, state), Start::on_device);
            }
        }
    }
}

/// A sum with a few coefficients is SEAL's while the ciphertext is on the host, so a pending one is tried too.
void expect_sums_and_transforms(const Rig &rig, const State &state) {
    Calls on_host = sums_and_transforms(rig);
    Calls pending;
    for (const Call &call : on_host) {
        const auto run = [&rig, sum = call.run](State &s) {
            rig.evaluator.negate_inplace(s.a);
            rig.evaluator.negate_inplace(s.product);
            sum(s);
        };
        pending.push_back({call.name + ", on a pending operand", run});
    }
    expect_same_as_stock(rig, state, pending);
    const bool is_short = state.plain.coeff_count() < degree / 64;
    expect_same_as_stock(rig, state, is_short ? expecting(Expect::returns, on_host) : on_host, Start::on_host);
}

TEST_P(Plain, AConstantIsAddedToALoadedCiphertextInPlace) {
    Rig rig({scheme_type::bfv, degree, {50, 50, 50}});
    Ciphertext loaded;
    load(loaded, rig, saved(rig.ciphertext(rig.top())));
    sealjet::reset_statistics();
    rig.evaluator.add_plain_inplace(loaded, Plaintext("7"));
    const sealjet::Statistics counts = sealjet::statistics();
    EXPECT_EQ(counts.accelerated_calls + counts.declined_calls + counts.bytes_uploaded, 0U);
}

TEST_P(Plain, ShortPlaintexts) {
    for (const Parameters &parameters : both_lifts()) {
        Rig rig(parameters);
        for (const std::size_t length : {std::size_t{1}, std::size_t{2}, std::size_t{33}, degree - 1}) {
            SCOPED_TRACE(testing::Message() << length << " coefficients");
            for (const auto &level : {rig.top(), rig.levels().back()}) {
                State state = make_state(rig, level);
                state.plain = rig.coefficient_plaintext(length);
                Calls calls = products(rig, state);
                // The words beyond the new length stay in the buffer and must not count.
                calls.push_back(CALL(rig.evaluator.add_plain_inplace(s.a, s.plain), s.plain.resize(1),
                                     rig.evaluator.multiply_plain_inplace(s.a, s.plain)));
                expect_same_as_stock(rig, state, calls, Start::on_host);
                expect_sums_and_transforms(rig, state);
            }
        }
    }
}

TEST_P(Plain, EmptyAndZeroPlaintexts) {
    for (const Parameters &parameters : both_lifts()) {
        Rig rig(parameters);
        for (const std::size_t length : {std::size_t{0}, std::size_t{1}, degree}) {
            SCOPED_TRACE(testing::Message() << length << " zeros");
            State state = make_state(rig, rig.top());
            state.plain = Plaintext(length);
            expect_same_as_stock(rig, state, expecting(Expect::throws, products(rig, state)));
            expect_sums_and_transforms(rig, state);
        }
    }
}

TEST_P(Plain, ProductsInEveryPairOfForms) {
    for (const Parameters &parameters : both_lifts()) {
        Rig rig(parameters);
        for (const auto &level : rig.levels()) {
            State state = make_state(rig, level);
            expect_same_as_stock(rig, state, products(rig, state));
            state.plain = rig.ntt_plaintext(level);
            SCOPED_TRACE("plaintext in NTT form");
            expect_same_as_stock(rig, state, products(rig, state));
        }
    }
}

TEST_P(Plain, LevelChanges) {
    for (const auto scheme : fixtures::schemes) {
        Rig rig({scheme, degree, {50, 30, 60, 55}});
        const auto &ev = rig.evaluator;
        const auto last = rig.context.last_parms_id();
        State state = make_state(rig, rig.top());
        state.plain = rig.ntt_plaintext(rig.top());
        const Calls calls = {
            CALL(ev.mod_switch_to_next(s.plain, s.plain_out)),
            CALL(ev.mod_switch_to_inplace(s.plain, last)),
            // The first product leaves the plaintext on the device with all its limbs.
            CALL(multiply_by_transformed(rig, s.a, s.plain), ev.mod_switch_to_inplace(s.a, last),
                 ev.mod_switch_to(s.plain, last, s.plain_out), multiply_by_transformed(rig, s.a, s.plain_out),
                 multiply_by_transformed(rig, s.b, s.plain)),
        };
        expect_same_as_stock(rig, state, calls);
    }
}

TEST_P(Plain, TransformToTheKeyLevel) {
    for (const Parameters &parameters : both_lifts()) {
        Rig rig(parameters);
        expect_same_as_stock(rig, make_state(rig, rig.top()),
                             {CALL(rig.evaluator.transform_to_ntt_inplace(s.plain, rig.context.key_parms_id()))},
                             Start::on_host);
    }
}

} // namespace
} // namespace tests
