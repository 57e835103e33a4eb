// By default a call does not wait for its transparency check. The host predicts that, and an audit makes sure.
// The short random programs compare the predictions with SEAL's exceptions on a large scale.
#include "support/backends.h"
#include "support/calls.h"

#include <future>

namespace tests {
namespace {

BACKEND_SUITE(Prediction, every_route());

class PredictionRig : public Rig {
public:
    explicit PredictionRig(scheme_type scheme = scheme_type::ckks) : Rig({scheme, 1024, {50, 40, 40, 55}}) {
        // The process knows the results that it has saved, so no two rigs may have the same.
        static std::uint64_t rigs = 0;
        random = fixtures::Random(1000 + rigs++);
        s = fixtures::unexposed(make_state(*this, top()));
    }

    /// The conjugate of `s.a`, as another run would have saved it.
    Ciphertext from_another_run() {
        Ciphertext copy;
        load(copy, *this, [&] {
            const auto stock = fixtures::stock_seal();
            conjugate(s.a, copy);
            return saved(copy);
        }());
        return copy;
    }

    /// `s.a`, by way of a transparent result that no shadow can foresee. Nothing refers to that afterwards.
    Ciphertext after_a_transparent_result() {
        Ciphertext first = from_another_run();
        Ciphertext second;
        conjugate(first, first);
        conjugate(s.a, second);
        conjugate(second, second);
        evaluator.sub_inplace(first, second);
        // Adding the input itself would wait, since it might be a saved copy.
        evaluator.add_inplace(second, first);
        return second;
    }

    /// What SEAL's own code makes of that.
    std::string expected_bytes() {
        const auto stock = fixtures::stock_seal();
        Ciphertext twice;
        conjugate(s.a, twice);
        conjugate(twice, twice);
        return saved(twice);
    }

    std::string refusal() {
        const auto stock = fixtures::stock_seal();
        return exception_from([&] { evaluator.sub(s.a, s.a, s.out); });
    }

    State s;
};

TEST_P(Prediction, ALoopOfKeySwitchesWaitsOnlyWhenItReads) {
    for (const auto scheme : fixtures::schemes) {
        PredictionRig rig(scheme);
        const auto &ev = rig.evaluator;
        std::vector<Ciphertext> records(3);
        for (Ciphertext &record : records) {
            load(record, rig, saved(rig.ciphertext(rig.top())));
        }
        Ciphertext turned;
        sealjet::reset_statistics();
        for (Ciphertext &record : records) {
            rig.conjugate(record, turned);
            ev.add_inplace(record, turned);
            ev.square_inplace(record);
            ev.relinearize_inplace(record, rig.relin_keys());
            ev.multiply_plain_inplace(record, rig.s.plain);
            divide(rig, record);
            rig.conjugate(record, turned);
            ev.sub_inplace(record, turned);
        }
        ev.add_many(records, rig.s.out);
        saved(rig.s.out);
        const sealjet::Statistics counts = sealjet::statistics();
        EXPECT_EQ(counts.flushes, 1U);
        EXPECT_LE(counts.waits, 2U);
        EXPECT_EQ(counts.waits > 0, counts.device_calls > 0 && fixtures::checks_transparency);
        EXPECT_GE(count_of("predicted_check"), fixtures::checks_transparency ? 8 * records.size() : 0);
    }
}

/// The audit would otherwise have to compute partial sums again, each in a flush of its own.
TEST_P(Prediction, NorDoSumsOfProductsAndRotationsInCoefficientForm) {
    PredictionRig rig(scheme_type::bfv);
    const auto &ev = rig.evaluator;
    const Call sums = CALL({
        Ciphertext term;
        rig.conjugate(s.a, s.a);
        // The first products are then of a value that is stored and no longer in doubt.
        sealjet::reset_statistics();
        for (const bool is_product : {true, true, false, false, true, true, false, true}) {
            is_product ? ev.multiply_plain(s.a, s.plain, term) : rig.conjugate(s.a, term);
            s.a = is_product ? s.a : term;
            s.out.size() == 0 ? void(s.out = term) : ev.add_inplace(s.out, term);
        }
    });
    expect_same_as_stock(rig, rig.s, {sums}, Start::on_host);
    EXPECT_EQ(count_of("flushes"), 1U);
    EXPECT_GE(count_of("shared_inverse"), 5U);
}

TEST_P(Prediction, NorDoesAProductWithANewEncoding) {
    PredictionRig rig;
    sealjet::reset_statistics();
    for (int term = 0; term < 4; term++) {
        rig.encoder().encode(rig.slot_values(), rig.top(), 1 << 20, rig.s.plain);
        rig.evaluator.multiply_plain(rig.s.a, rig.s.plain, term == 0 ? rig.s.out : rig.s.b);
        if (term > 0) {
            rig.evaluator.add_inplace(rig.s.out, rig.s.b);
        }
    }
    saved(rig.s.out);
    EXPECT_EQ(count_of("flushes"), 1U);
}

TEST_P(Prediction, WhatTheProgramsOwnCallsCancelIsRefusedAtOnce) {
    for (const auto scheme : fixtures::schemes) {
        PredictionRig rig(scheme);
        const auto &ev = rig.evaluator;
        const Plaintext zero = rig.plaintext(rig.top(), Fill::zero);
        const auto twins = [&](State &s) { rig.conjugate(s.a, s.b), rig.conjugate(s.a, s.out); };
        const auto go_on_and_subtract = [&](State &s) {
            rig.conjugate(s.b, s.b), rig.conjugate(s.out, s.out), ev.sub_inplace(s.out, s.b);
        };
        Calls calls = {
            CALL(twins(s), go_on_and_subtract(s)),
            CALL(twins(s), sealjet::synchronize(), go_on_and_subtract(s)),
            CALL(twins(s), load(s.b, rig, saved(s.b)), go_on_and_subtract(s)),
            CALL(twins(s), s.seen.push_back(s.b[0]), go_on_and_subtract(s)),
            CALL(twins(s), std::async(std::launch::async, go_on_and_subtract, std::ref(s)).get()),
            CALL(twins(s), divide(rig, s.b), divide(rig, s.out), ev.negate_inplace(s.b), ev.add_inplace(s.b, s.out)),
            CALL(ev.multiply(s.a, s.b, s.out), ev.multiply_inplace(s.b, s.a), ev.sub_inplace(s.out, s.b)),
            CALL(ev.relinearize(s.product, rig.relin_keys(), s.out), ev.sub_inplace(s.product, s.out),
                 ev.relinearize_inplace(s.product, rig.relin_keys())),
            CALL(rig.conjugate(s.a, s.b), ev.multiply_plain_inplace(s.b, fixtures::unexposed(zero))),
        };
        for (const double weight : {0.0, -0.0, 1e-9}) {
            const auto multiply = [&, weight](State &s) {
                rig.encoder().encode(std::vector{weight, 2 * weight}, Rig::scale, s.plain);
                rig.conjugate(s.a, s.b), ev.multiply_plain_inplace(s.b, s.plain);
            };
            calls.insert(calls.end(), rig.is(scheme_type::ckks) ? 1 : 0, {"weights that round to zero", multiply});
        }
        expect_same_as_stock(rig, rig.s, expecting(Expect::transparent, calls), Start::on_host);
    }
}

TEST_P(Prediction, SoIsTheDifferenceFromACopyThatAnotherRunHasSaved) {
    for (const auto scheme : fixtures::schemes) {
        PredictionRig rig(scheme);
        const auto &ev = rig.evaluator;
        const std::string refusal = rig.refusal();
        Ciphertext copy = rig.from_another_run();
        Ciphertext result;
        rig.conjugate(rig.s.a, result);
        // Neither an earlier use nor a first refusal clears the copy.
        rig.conjugate(copy, rig.s.out);
        EXPECT_EQ(exception_from([&] { ev.sub(result, copy, rig.s.out); }), refusal);
        EXPECT_EQ(exception_from([&] { ev.sub(copy, result, rig.s.out); }), refusal);
        rig.conjugate(rig.s.a, result);
        ev.negate_inplace(copy);
        EXPECT_EQ(exception_from([&] { ev.add(result, copy, rig.s.out); }), refusal);
        EXPECT_EQ(exception_from(sealjet::synchronize), "");
    }
}

TEST_P(Prediction, SoIsWhatRoundingLeavesOfATinyInput) {
    PredictionRig rig(scheme_type::bfv);
    rig.s.a = rig.ciphertext(rig.top(), 2, Fill::largest);
    const Calls calls = {CALL(rig.evaluator.mod_switch_to_next(s.a, s.out))};
    expect_same_as_stock(rig, rig.s, expecting(Expect::transparent, calls));
}

TEST_P(Prediction, SoIsWhatRoundingLeavesOfATinyInputInNttForm) {
    PredictionRig rig;
    rig.s.a = rig.ciphertext(rig.top(), 2, Fill::largest_transformed);
    const Calls calls = {CALL(rig.evaluator.rescale_to_next(s.a, s.out))};
    expect_same_as_stock(rig, rig.s, expecting(Expect::transparent, calls));
}

TEST_P(Prediction, AChainThatOutgrowsItsDegreesIsStillRefused) {
    PredictionRig rig;
    const std::string refusal = rig.refusal();
    for (Ciphertext *twin : {&rig.s.out, &rig.s.b}) {
        *twin = rig.s.a;
        for (int depth = 0; depth < 66; depth++) {
            rig.evaluator.square_inplace(*twin);
            rig.evaluator.relinearize_inplace(*twin, rig.relin_keys());
            twin->scale() = Rig::scale;
        }
    }
    EXPECT_EQ(exception_from([&] { rig.evaluator.sub_inplace(rig.s.out, rig.s.b); }), refusal);
}

TEST_P(Prediction, ImmediateRefusesEvenWhatWasBuiltElsewhere) {
    const fixtures::ScopedSetting immediate("SEALJET_TRANSPARENCY", "immediate");
    PredictionRig rig;
    const std::string refusal = rig.refusal();
    EXPECT_EQ(exception_from([&] { rig.after_a_transparent_result(); }), refusal);
    EXPECT_EQ(count_of("predicted_check"), 0U);
}

TEST_P(Prediction, AMissThrowsFromTheFirstSaveDecryptionOrSynchronize) {
    for (const auto scheme : fixtures::schemes) {
        PredictionRig rig(scheme);
        const std::string refusal = rig.refusal();
        const std::string expected = rig.expected_bytes();
        auto decryptor =
            construct<seal::Decryptor>(rig.context, construct<seal::KeyGenerator>(rig.context).secret_key());
        const std::vector<std::function<void(const Ciphertext &)>> reads = {
            [](const Ciphertext &value) { saved(value); },
            [&](const Ciphertext &value) { decryptor.decrypt(value, rig.s.plain_out); },
            [](const Ciphertext &) { sealjet::synchronize(); },
        };
        for (const auto &read : reads) {
            const Ciphertext value = rig.after_a_transparent_result();
            rig.conjugate(rig.s.b, rig.s.out);
            EXPECT_EQ(exception_from([&] { saved(rig.s.out); }), "") << "this value does not depend on it";
            EXPECT_EQ(exception_from([&] { read(value); }), refusal);
            EXPECT_EQ(exception_from([&] { read(value); }), "");
            EXPECT_EQ(saved(value), expected);
        }
    }
}

TEST_P(Prediction, AfterARawReadOfAMissTheNextCallThrows) {
    PredictionRig rig;
    const std::string refusal = rig.refusal();
    Ciphertext value = rig.after_a_transparent_result();
    sealjet::reset_statistics();
    rig.conjugate(value, value);
    EXPECT_FALSE(value.is_transparent());
    EXPECT_NE(value.data(), nullptr);
    const std::string before = [&] {
        const Ciphertext copy = rig.s.b;
        return std::string(reinterpret_cast<const char *>(copy.data()), 64);
    }();
    EXPECT_EQ(exception_from([&] { rig.evaluator.negate_inplace(rig.s.b); }), refusal);
    EXPECT_EQ(std::string(reinterpret_cast<const char *>(rig.s.b.data()), 64) == before, fixtures::checks_transparency);
    EXPECT_EQ(exception_from([&] { rig.evaluator.negate_inplace(rig.s.b); }), "");
}

TEST_P(Prediction, AMissThatIsDroppedIsNeverReported) {
    PredictionRig rig;
    {
        const Ciphertext value = rig.after_a_transparent_result();
        sealjet::reset_statistics();
    }
    EXPECT_EQ(exception_from(sealjet::synchronize), "");
}

} // namespace
} // namespace tests
