// The shortcuts for a network's layers: weights that repeat, and rotations that go straight into products.
#include "support/backends.h"
#include "support/calls.h"

#include <algorithm>

namespace tests {
namespace {

using Values = std::vector<std::complex<double>>;

BACKEND_SUITE(PeriodicWeights, every_arithmetic());
BACKEND_SUITE(RotatedProducts, device_backends());

Values repeating(Rig &rig, std::size_t period) {
    Values values = rig.slot_values();
    for (std::size_t slot = period; slot < values.size(); slot++) {
        values[slot] = values[slot - period];
    }
    return values;
}

/// A fork that encodes with its own code has no pending encodings.
bool records_encodings(Rig &rig) {
    Plaintext plain;
    sealjet::reset_statistics();
    rig.encoder().encode(rig.slot_values(), 1e6, plain);
    return sealjet::statistics().declined_calls == 0;
}

template <typename Message>
void weigh(const Rig &rig, Ciphertext &operand, const Message &values, double scale = 1e9) {
    Plaintext plain;
    rig.encoder().encode(values, scale, plain);
    rig.evaluator.mod_switch_to_inplace(plain, operand.parms_id());
    rig.evaluator.multiply_plain_inplace(operand, plain);
}

TEST_P(PeriodicWeights, AreEncodedAndMultipliedInShortForm) {
    Rig rig({scheme_type::ckks, 8192, {60, 40, 50, 59, 60}});
    if (!records_encodings(rig)) {
        GTEST_SKIP() << "this fork encodes with its own code";
    }
    const auto &ev = rig.evaluator;
    for (const std::size_t period : {1, 64, 512, 2048}) {
        const Values values = repeating(rig, period);
        std::vector<double> reals(values.size());
        std::transform(values.begin(), values.end(), reals.begin(), [](auto value) { return value.real() * 1e3; });
        const Calls calls = {
            CALL(weigh(rig, s.a, values)),
            CALL(weigh(rig, s.product, values, 0x1p100)),
            CALL(weigh(rig, s.a, reals)),
            // The plaintext outlives its products, which are scaled and subtracted.
            CALL(rig.encoder().encode(values, s.a.parms_id(), 1e9, s.plain_out),
                 ev.multiply_plain(s.a, s.plain_out, s.out), ev.multiply_plain_inplace(s.b, s.plain_out),
                 ev.sub_inplace(s.out, s.b), s.b.release(), rig.encoder().encode(3.0, s.a.parms_id(), 7.0, s.plain),
                 ev.multiply_plain_inplace(s.out, s.plain)),
        };
        for (const Call &call : calls) {
            expect_same_as_stock(rig, make_state(rig, rig.levels()[period == 64 ? 1 : 0]), {call}, Start::on_host);
            EXPECT_EQ(count_of("periodic_encoding"), 1U) << period << ' ' << call.name;
        }
    }
}

TEST_P(PeriodicWeights, AreOnlyThoseThatRepeatThroughoutAndGoIntoAProduct) {
    Rig rig({scheme_type::ckks, 4096, {60, 40, 60}});
    const Values values = repeating(rig, 512);
    Values flawed = values;
    flawed.back() *= 1 + 0x1p-52;
    const Calls calls = {
        CALL(weigh(rig, s.a, flawed)),
        CALL(weigh(rig, s.a, Values(values.begin(), values.begin() + 1024))),
        CALL(rig.encoder().encode(values, 1e9, s.plain_out), rig.encryptor().encrypt(s.plain_out, s.out)),
    };
    for (const Call &call : expecting(Expect::returns, calls)) {
        expect_same_as_stock(rig, make_state(rig, rig.top()), {call}, Start::on_host);
        EXPECT_EQ(count_of("periodic_encoding"), 0U) << call.name;
    }
    const Call zeros = CALL(weigh(rig, s.a, Values(values.size())));
    expect_same_as_stock(rig, make_state(rig, rig.top()), expecting(Expect::nothing_more, {zeros}), Start::on_host);
}

/// On a real GPU, one polynomial has to fill the device.
struct Layer {
    Rig rig{{scheme_type::ckks,
             sealjet::setting("SEALJET_BACKEND") == "cuda" ? 65536U : 2048U,
             {60, 40, 50, 45, 55, 40, 60}}};
    std::vector<std::uint32_t> elements = {3, 5, 7, 9, 27, 81, 1025, 2047, 11};
    seal::GaloisKeys keys = rig.make_galois_keys(elements, 1);
    std::vector<Values> weights = {repeating(rig, 512), rig.slot_values()};

    void run(const Ciphertext &input, Ciphertext &sum) const {
        for (std::size_t i = 0; i < elements.size(); i++) {
            Ciphertext term;
            rig.evaluator.apply_galois(input, elements[i], keys, term);
            weigh(rig, term, weights[i % 2]);
            i == 0 ? void(sum = term) : rig.evaluator.add_inplace(sum, term);
        }
    }
};

TEST_P(RotatedProducts, AreOneStep) {
    Layer layer;
    if (!records_encodings(layer.rig)) {
        GTEST_SKIP() << "this fork encodes with its own code";
    }
    for (const std::size_t level : {0, 1}) {
        State state = make_state(layer.rig, layer.rig.levels()[level]);
        expect_same_as_stock(layer.rig, state, {CALL(layer.run(s.a, s.out))}, Start::on_host);
        EXPECT_EQ(count_of("fused_rotation"), layer.elements.size());
        EXPECT_EQ(count_of("flushes"), 1U) << "the audit has computed a rotation again";

        // Digits with a zero coefficient cannot be shared.
        transform(layer.rig, state.a);
        state.a.data(1)[9] = 0;
        transform(layer.rig, state.a);
        state.a = fixtures::unexposed(state.a);
        expect_same_as_stock(layer.rig, state, {CALL(layer.run(s.a, s.out))}, Start::on_host);
        EXPECT_EQ(count_of("fused_rotation"), layer.elements.size());
        EXPECT_EQ(count_of("hoisted_rotation"), 0U);
    }
}

TEST_P(RotatedProducts, LeaveARotationThatTheProgramKeeps) {
    Layer layer;
    const Call call = CALL({
        layer.run(s.a, s.out);
        layer.rig.evaluator.apply_galois(s.a, 3, layer.keys, s.b);
        Ciphertext term = s.b;
        weigh(layer.rig, term, layer.weights[0]);
        layer.rig.evaluator.add_inplace(s.out, term);
    });
    expect_same_as_stock(layer.rig, make_state(layer.rig, layer.rig.top()), expecting(Expect::returns, {call}));
    EXPECT_LE(count_of("fused_rotation"), layer.elements.size());
}

} // namespace
} // namespace tests
