// A program on the fork that make_fork.py makes gets the fork's own results, and loses only what the fork changed.
#include "support/backends.h"
#include "support/calls.h"
#include "support/random_program.h"

#include <sealjet/detail/machine.h>

#include <numeric>

namespace tests {
namespace {

BACKEND_SUITE(ChangedTree, every_backend());

/// The call gives the fork's result, and exactly `changed_calls` of its operations run the fork's code.
void expect_cost(const Rig &rig, const State &state, const Call &call, std::uint64_t changed_calls) {
    expect_same_as_stock(rig, state, {call});
    EXPECT_EQ(sealjet::statistics().declined_calls, changed_calls) << call.name << sealjet::statistics_json();
}

TEST_P(ChangedTree, OnlyWhatDependsOnAChangeRunsTheForksCode) {
    for (const scheme_type scheme : fixtures::schemes) {
        Rig rig({scheme, 2048, {50, 40, 40, 55}});
        const State state = make_state(rig, rig.top());
        for (const Call &call : computations(rig, rig.top())) {
            const auto names = [&](const char *part) { return call.name.find(part) != std::string::npos; };
            const bool scales_twice = rig.is(scheme_type::bfv) && names("add_plain");
            const bool is_changed = names("encrypt(") || names("rescale") || names("decode") || names("negate");
            expect_cost(rig, state, call, scales_twice ? 2 : static_cast<std::uint64_t>(is_changed));
        }
    }
}

TEST_P(ChangedTree, EncodingAndRotationsFollowTheForksSlotOrder) {
    Rig rig({scheme_type::ckks, 4096, {50, 40, 50}});
    ASSERT_EQ(Rig::rotation_element, 5U);
    auto generator = construct<seal::KeyGenerator>(rig.context);
    seal::GaloisKeys keys;
    generator.create_galois_keys(std::vector{1}, keys);
    // The fork's decoding averages each slot with the one half a row away, so the values repeat.
    std::vector<double> values(2048);
    std::iota(values.begin(), values.begin() + 1024, 0.0);
    std::iota(values.begin() + 1024, values.end(), 0.0);

    State state = make_state(rig, rig.top());
    expect_cost(rig, state, CALL(rig.encoder().encode(values, 0x1p40, s.plain_out)), 0);
    rig.encoder().encode(values, 0x1p40, state.plain);
    construct<seal::Encryptor>(rig.context, generator.secret_key()).encrypt_symmetric(state.plain, state.a);
    expect_cost(rig, state, CALL(rig.evaluator.rotate_vector_inplace(s.a, 1, keys)), 0);

    rig.evaluator.rotate_vector_inplace(state.a, 1, keys);
    construct<seal::Decryptor>(rig.context, generator.secret_key()).decrypt(state.a, state.plain);
    std::vector<double> decoded;
    rig.encoder().decode(state.plain, decoded);
    ASSERT_EQ(decoded.size(), 512U);
    for (std::size_t slot = 0; slot < decoded.size(); slot++) {
        ASSERT_NEAR(decoded[slot], static_cast<double>(slot + 1), 0.01);
    }
}

TEST_P(ChangedTree, TheForksDecodingKeepsTheCompositionAndTheFft) {
    Rig rig({scheme_type::ckks, 4096, {50, 40, 50}});
    expect_cost(rig, make_state(rig, rig.top()), CALL(rig.encoder().decode(s.plain, s.values)), 1);
    EXPECT_EQ(count_of("assisted_composition"), 1U);
#ifdef SEALJET_HOOKS_FFT
    EXPECT_EQ(count_of("assisted_fft"), 1U);
#endif
}

TEST_P(ChangedTree, KeysThatTheForksThreadsMakeAreAcceleratedAndStayOnTheDevice) {
    Rig rig({scheme_type::ckks, 1024, {50, 40, 50}});
    auto generator = construct<seal::KeyGenerator>(rig.context);
    const std::vector<std::uint32_t> elements{5, 25, 125, 625, 2047};
    const auto both_forms = [&](seal::GaloisKeys &keys) {
        generator.create_galois_keys(elements, keys);
        return saved(keys) + saved(generator.create_galois_keys(elements));
    };
    seal::GaloisKeys keys;
    const std::string expected = (fixtures::stock_seal(), both_forms(keys));
    for (const auto &[name, value] :
         {std::pair{"SEALJET_VERIFY", "1"}, {"SEALJET_SECRETS", "device"}, {"SEALJET_SECRETS", "host"}}) {
        const fixtures::ScopedSetting setting(name, value);
        sealjet::reset_statistics();
        EXPECT_TRUE(both_forms(keys) == expected) << name << '=' << value;
        EXPECT_EQ(sealjet::statistics().accelerated_calls, 2 * elements.size());
    }

    const Ciphertext operand = rig.ciphertext(rig.top());
    const auto bytes_uploaded_by_rotations = [&] {
        sealjet::reset_statistics();
        for (const std::uint32_t element : elements) {
            Ciphertext result;
            rig.evaluator.apply_galois(operand, element, keys, result);
            sealjet::synchronize();
        }
        EXPECT_EQ(count_of("unchanged_operand"), 0U);
        return sealjet::statistics().bytes_uploaded;
    };
    EXPECT_EQ(bytes_uploaded_by_rotations() > 0, GetParam().on_device());
    EXPECT_EQ(bytes_uploaded_by_rotations(), 0U);
}

TEST(ChangedTreesPackage, HasTheDefinitionsOfTheForksCmake) {
    EXPECT_STREQ(FORK_NAME, "sparse keys");
}

TEST_P(ChangedTree, TheCallsOfAnAddedMethodAreAccelerated) {
    Rig rig({scheme_type::ckks, 1024, {50, 40, 50}});
    const seal::Evaluator evaluator(rig.context, rig.encoder());
    expect_cost(rig, make_state(rig, rig.top()), CALL(evaluator.multiply_const(s.a, 1.5)), 0);
    EXPECT_EQ(sealjet::statistics().accelerated_calls, 2U);
}

TEST_P(ChangedTree, APointerThatChangedCodeHasStoredSeesLaterResults) {
    Rig rig({scheme_type::ckks, 1024, {50, 40, 50}});
    const auto &ev = rig.evaluator;
    const Call call = CALL(ev.negate_inplace(s.a), ev.add_inplace(s.a, s.b), s.seen.push_back(*ev.negated_words_));
    expect_cost(rig, make_state(rig, rig.top()), call, 1);
}

TEST_P(ChangedTree, TransparentResultsAreAllowed) {
    Rig rig({scheme_type::bfv, 1024, {50, 40, 50}});
    expect_cost(rig, make_state(rig, rig.top()), CALL(rig.evaluator.sub_inplace(s.a, s.a)), 0);
}

TEST_P(ChangedTree, RandomProgramsPassVerification) {
    for (const scheme_type scheme : fixtures::schemes) {
        Rig rig({scheme, 1024, {60, 40, 40, 60}});
        const ProgramOptions options{1, 150, false, true};
        const ProgramTrace own = (fixtures::stock_seal(), run_random_program(rig, options));
        for (const char *verifies : {"0", "1"}) {
            const fixtures::ScopedSetting verify("SEALJET_VERIFY", verifies);
            sealjet::reset_statistics();
            const ProgramTrace actual = run_random_program(rig, options);
            EXPECT_EQ(first_difference(own.observations, actual.observations), "");
            EXPECT_EQ(actual.declined_steps, std::vector<std::string>());
            EXPECT_GT(sealjet::statistics().accelerated_calls, sealjet::detail::calls_left_to_changed_code());
        }
    }
}

} // namespace
} // namespace tests
