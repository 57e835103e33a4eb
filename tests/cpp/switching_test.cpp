// Key switches on the CPU that share work give SEAL's words, really share it, and keep no more memory than they may.
#include "support/backends.h"
#include "support/calls.h"

#include <array>
#include <thread>

namespace tests {
namespace {

using fixtures::schemes;
using fixtures::ScopedSetting;

BACKEND_SUITE(Hoisting, arithmetic_of("cpu"));
BACKEND_SUITE(PreparedKeys, arithmetic_of("cpu"));
BACKEND_SUITE(SwitchSums, arithmetic_of("cpu"));

/// For tests of bookkeeping, which is the same at every level. Scalar code needs a much longer chain to prepare a key.
std::vector<Configuration> one_level() {
    return {{"cpu", "cpu", {{"SEALJET_SIMD", "avx2"}}}};
}
BACKEND_SUITE(HostCache, one_level());

constexpr std::array<std::uint32_t, 8> elements = {3, 5, 7, 9, 27, 81, 1025, 2047};

/// A ciphertext of 3 limbs, and keys for all of `elements`.
struct Rotations {
    explicit Rotations(scheme_type scheme) : rig({scheme, 1024, {60, 50, 55, 60}}) {}

    Rig rig;
    seal::GaloisKeys keys = rig.make_galois_keys({elements.begin(), elements.end()}, 1);
    State state = make_state(rig, rig.top());

    /// Sums all rotations of `source`. None is needed before the last has been made, so under `late` they all wait.
    void add_up(const Ciphertext &source, Ciphertext &sum) const {
        std::vector<Ciphertext> rotated(elements.size());
        for (std::size_t i = 0; i < elements.size(); i++) {
            rig.evaluator.apply_galois(source, elements[i], keys, rotated[i]);
        }
        sealjet::synchronize();
        rig.evaluator.add_many(rotated, sum);
    }

    /// Compares a call with SEAL's, and returns how many of its rotations were hoisted.
    std::uint64_t hoisted_in(const Call &call) const {
        expect_same_as_stock(rig, state, {call}, Start::on_host);
        return count_of("hoisted_rotation");
    }
};

/// Gives the second polynomial a zero at `place` of its words in coefficient form.
void plant_zero(const Rig &rig, Ciphertext &operand, std::size_t place) {
    const auto to_other_form = [&] { rig.is_ntt_form() ? transform(rig, operand) : void(); };
    to_other_form();
    operand.data(1)[place] = 0;
    to_other_form();
    operand = fixtures::unexposed(operand);
}

TEST_P(Hoisting, RotationsOfOneCiphertextShareItsDigits) {
    for (const auto scheme : schemes) {
        Rotations all(scheme);
        const Call sum = CALL(all.add_up(s.a, s.out));
        EXPECT_GE(all.hoisted_in(sum), elements.size() - 4);
        {
            const ScopedSetting transparency("SEALJET_TRANSPARENCY", "late");
            all.state = make_state(all.rig, all.rig.levels()[1]);
            EXPECT_EQ(all.hoisted_in(sum), elements.size() - 1);
        }
        for (const auto &[name, value] : {std::pair{"SEALJET_REUSE", "0"}, {"SEALJET_HOST_CACHE", "0"}}) {
            const ScopedSetting setting(name, value);
            EXPECT_EQ(all.hoisted_in(sum), 0U) << name;
        }
    }
}

TEST_P(Hoisting, AZeroCoefficientTakesTheOrdinaryWay) {
    for (const auto scheme : schemes) {
        Rotations all(scheme);
        const Call sum = CALL(all.add_up(s.a, s.out));
        for (const std::size_t place : {0, 1023, 1024 + 700, 3 * 1024 - 1}) {
            const ScopedSetting transparency("SEALJET_TRANSPARENCY", place % 2 == 0 ? "immediate" : "late");
            all.state = make_state(all.rig, all.rig.top());
            plant_zero(all.rig, all.state.a, place);
            EXPECT_EQ(all.hoisted_in(sum), 0U) << place;
        }
    }
}

TEST_P(Hoisting, AChangedSourceHasOtherDigits) {
    Rotations all(scheme_type::ckks);
    const auto &ev = all.rig.evaluator;
    const Call changed = CALL({
        Ciphertext sum;
        all.add_up(s.a, s.out);
        ev.add_inplace(s.a, s.b);
        all.add_up(s.a, sum);
        ev.add_inplace(s.out, sum);
        std::uint64_t *words = s.a.data(1);
        for (const std::uint64_t word : {1, 2}) {
            words[5] = word;
            all.add_up(s.a, sum);
            ev.add_inplace(s.out, sum);
        }
    });
    EXPECT_GE(all.hoisted_in(changed), 2 * (elements.size() - 4));
}

TEST_P(HostCache, DigitsGoWithTheirSourceOrOnceOthersAreSwitched) {
    Rotations all(scheme_type::ckks);
    const auto &ev = all.rig.evaluator;
    State &s = all.state;
    constexpr std::uint64_t digit_bytes = sizeof(std::uint64_t) * 3 * 4 * 1024;
    all.add_up(s.a, s.out);
    EXPECT_EQ(count_of("host_cache_bytes"), digit_bytes);
    for (int step = 0; step < 8; step++) {
        ev.apply_galois_inplace(s.out, 3, all.keys);
        EXPECT_TRUE(step >= 4 || count_of("host_cache_bytes") == digit_bytes) << step;
    }
    EXPECT_EQ(count_of("host_cache_bytes"), 0U);

    all.add_up(s.b, s.out);
    EXPECT_EQ(count_of("host_cache_bytes"), digit_bytes);
    s.b.release();
    EXPECT_EQ(count_of("host_cache_bytes"), 0U);
}

/// A small chain for which key decomposition is worthwhile at the configured level.
Parameters long_chain(scheme_type scheme) {
    const std::string level = sealjet::setting("SEALJET_SIMD");
    if (level == "avx2") {
        return {scheme, 128, std::vector<int>(32, 60)};
    }
    return {scheme, 1024, std::vector<int>(level == "scalar" ? 64 : 48, 60)};
}

/// Returns how many relinearizations it took until one used a prepared key, or 0 if none has within the limit.
int calls_until_prepared(const Rig &rig, const State &state, const seal::RelinKeys &keys) {
    sealjet::reset_statistics();
    Ciphertext out;
    for (int calls = 1; calls <= 150; calls++) {
        rig.evaluator.relinearize(state.product, keys, out);
        if (count_of("decomposed_key") > 0) {
            return calls;
        }
    }
    return 0;
}

TEST_P(PreparedKeys, AreMadeOnceTheyPayAndServeLowerLevelsToo) {
    for (const auto scheme : schemes) {
        // The longer chains take seconds each.
        if (sealjet::setting("SEALJET_SIMD") != "avx2" && scheme != scheme_type::ckks) {
            continue;
        }
        Rig rig(long_chain(scheme));
        const auto &ev = rig.evaluator;
        State state = make_state(rig, rig.top());
        seal::GaloisKeys galois = fixtures::unexposed(rig.rotation_key());
        seal::RelinKeys relin;
        relin.parms_id() = galois.parms_id();
        relin.data().push_back(galois.key(Rig::rotation_element));
        EXPECT_GT(calls_until_prepared(rig, state, relin), 5);

        // A copy of a key has the same prepared form, and so has any use of it.
        const Call both = CALL(ev.relinearize_inplace(s.product, relin), rig.rotate(s.a, 1, galois, s.out));
        for (const char *transparency : {"immediate", "late"}) {
            const ScopedSetting setting("SEALJET_TRANSPARENCY", transparency);
            expect_same_as_stock(rig, state, {both}, Start::on_host);
            EXPECT_EQ(count_of("decomposed_key"), 2U) << transparency;
            state = make_state(rig, rig.levels()[2]);
        }

        relin.data()[0][1].data().data()[0] ^= 1;
        expect_same_as_stock(rig, state, {both}, Start::on_host);
        EXPECT_EQ(count_of("decomposed_key"), 1U);
        EXPECT_GT(count_of("host_cache_bytes"), 0U);
    }
    EXPECT_EQ(count_of("host_cache_bytes"), 0U);
}

TEST_P(HostCache, KeysStayWithinTheCapAndMakeWayForOnesInUse) {
    Rig rig(long_chain(scheme_type::ckks));
    const State state = make_state(rig, rig.top());
    const seal::RelinKeys first = rig.make_relin_keys(3, 1);
    const seal::RelinKeys second = rig.make_relin_keys(3, 2);
    ASSERT_GT(calls_until_prepared(rig, state, first), 0);
    const std::uint64_t key_bytes = count_of("host_cache_bytes");
    {
        const ScopedSetting cap("SEALJET_HOST_CACHE", std::to_string(key_bytes - 1));
        EXPECT_EQ(count_of("host_cache_bytes"), 0U);
        EXPECT_EQ(calls_until_prepared(rig, state, first), 0);
    }
    const ScopedSetting cap("SEALJET_HOST_CACHE", std::to_string(key_bytes));
    ASSERT_GT(calls_until_prepared(rig, state, first), 0);

    // Two keys that take turns must not drive each other out.
    sealjet::reset_statistics();
    Ciphertext out;
    for (int turn = 0; turn < 100; turn++) {
        rig.evaluator.relinearize(state.product, second, out);
        rig.evaluator.relinearize(state.product, first, out);
    }
    EXPECT_EQ(count_of("decomposed_key"), 100U);
    EXPECT_GT(calls_until_prepared(rig, state, second), 0);
    EXPECT_EQ(count_of("host_cache_bytes"), key_bytes);
}

TEST_P(HostCache, IsSharedByThreads) {
    Rig rig(long_chain(scheme_type::ckks));
    const State state = make_state(rig, rig.top());
    const auto compute = [&] {
        Ciphertext out;
        Ciphertext rotated;
        rig.evaluator.relinearize(state.product, rig.relin_keys(), out);
        rig.rotate(state.a, 1, rig.rotation_key(), rotated);
        return saved(out) + saved(rotated);
    };
    const std::string expected = [&] {
        const ScopedSetting stock("SEALJET_BACKEND", "off");
        return compute();
    }();
    sealjet::reset_statistics();
    std::vector<std::thread> threads(4);
    for (std::thread &thread : threads) {
        thread = std::thread([&] {
            for (int call = 0; call < 40; call++) {
                EXPECT_TRUE(compute() == expected);
            }
        });
    }
    for (std::thread &thread : threads) {
        thread.join();
    }
    EXPECT_GT(count_of("decomposed_key"), 0U);
    EXPECT_GT(count_of("hoisted_rotation"), 0U);
}

/// The sums are cut to 16 terms, since no more digits of 60 bits fit in a word.
struct Sums {
    explicit Sums(scheme_type scheme) : rig({scheme, 1024, {60, 50, 55, 60}}) {
        for (Ciphertext &factor : factors) {
            factor = rig.ciphertext(rig.top());
        }
    }

    ScopedSetting transparency{"SEALJET_TRANSPARENCY", "late"};
    ScopedSetting threads{"SEALJET_THREADS", "2"};
    Rig rig;
    std::vector<Ciphertext> factors = std::vector<Ciphertext>(24);
    State state = make_state(rig, rig.top());

    void add_up(Ciphertext &sum, const std::function<void(const Ciphertext &, Ciphertext &)> &switched) const {
        switched(factors[0], sum);
        for (std::size_t i = 1; i < factors.size(); i++) {
            Ciphertext term;
            switched(factors[i], term);
            rig.evaluator.add_inplace(sum, term);
        }
    }
};

TEST_P(SwitchSums, MultiplyByTheirKeyOnce) {
    for (const auto scheme : schemes) {
        const Sums all(scheme);
        const Rig &rig = all.rig;
        const auto &ev = rig.evaluator;
        for (const bool rescales : {false, true}) {
            const auto finish = [&](Ciphertext &term) {
                if (rescales) {
                    rig.is(scheme_type::ckks) ? ev.rescale_to_next_inplace(term) : ev.mod_switch_to_next_inplace(term);
                }
            };
            const Calls calls = {
                CALL(all.add_up(s.out,
                                [&](auto &factor, auto &term) {
                                    ev.multiply(factor, factor, term), ev.relinearize_inplace(term, rig.relin_keys()),
                                        finish(term);
                                })),
                CALL(all.add_up(
                    s.out,
                    [&](auto &factor, auto &term) { rig.rotate(factor, 1, rig.rotation_key(), term), finish(term); })),
            };
            for (const Call &call : calls) {
                expect_same_as_stock(rig, all.state, {call}, Start::on_host);
                SCOPED_TRACE(describe(rig.parameters) + (rescales ? ", rescaled: " : ": ") + call.name);
                EXPECT_EQ(count_of("summed_switch"), rig.is_ntt_form() ? all.factors.size() : 0);
                EXPECT_EQ(count_of("flushes"), 1U) << "the check has needed a term by itself";
            }
        }
    }
}

TEST_P(SwitchSums, StillReportATransparentTerm) {
    Sums all(scheme_type::ckks);
    const auto &ev = all.rig.evaluator;
    const seal::RelinKeys &keys = all.rig.relin_keys();
    Ciphertext cancels;
    ev.relinearize(all.state.product, keys, cancels);
    ev.sub(all.state.product, cancels, cancels);
    sealjet::synchronize();

    for (const bool has_transparent_term : {false, true}) {
        sealjet::reset_statistics();
        Ciphertext sum;
        all.add_up(sum, [&](const Ciphertext &factor, Ciphertext &term) {
            const bool is_transparent = has_transparent_term && &factor == &all.factors[7];
            ev.relinearize(is_transparent ? cancels : all.state.product, keys, term);
        });
        const std::string exception = exception_from([&] { saved(sum); });
        EXPECT_EQ(exception.find("transparent") != std::string::npos, has_transparent_term) << exception;
        EXPECT_EQ(count_of("summed_switch"), all.factors.size());
    }
}

} // namespace
} // namespace tests
