// Key switches that share work give SEAL's words, really share it, and keep no more memory than they may.
#include "support/backends.h"
#include "support/calls.h"

#include <algorithm>
#include <array>
#include <thread>

namespace tests {
namespace {

using fixtures::schemes;
using fixtures::ScopedSetting;

BACKEND_SUITE(Hoisting, every_arithmetic());
BACKEND_SUITE(PreparedKeys, arithmetic_of("cpu"));
BACKEND_SUITE(SwitchSums, every_arithmetic());

/// For tests of bookkeeping, which is the same at every level. Scalar code needs a much longer chain to prepare a key.
std::vector<Configuration> one_level() {
    return {{"cpu", "cpu", {{"SEALJET_SIMD", "avx2"}}}};
}
BACKEND_SUITE(HostCache, one_level());
BACKEND_SUITE(DeviceCache, device_backends());
BACKEND_SUITE(SeveralKeys, device_backends());
BACKEND_SUITE(MergedDivision, device_backends());

bool is_on(const char *backend) {
    return sealjet::setting("SEALJET_BACKEND") == backend;
}

/// On a real GPU, sharing work pays only from some size on, which is `cuda_degree` with seven limbs.
Parameters short_chain(scheme_type scheme, std::size_t cuda_degree) {
    return is_on("cuda") ? Parameters{scheme, cuda_degree, {60, 50, 55, 45, 60, 50, 55, 60}}
                         : Parameters{scheme, 1024, {60, 50, 55, 60}};
}

constexpr std::array<std::uint32_t, 8> elements = {3, 5, 7, 9, 27, 81, 1025, 2047};

/// A ciphertext, and keys for all of `elements`.
struct Rotations {
    explicit Rotations(scheme_type scheme, std::size_t cuda_degree = 65536) : rig(short_chain(scheme, cuda_degree)) {}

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
        {
            const ScopedSetting one_by_one("SEALJET_TRANSPARENCY", "immediate");
            EXPECT_GE(all.hoisted_in(sum), elements.size() - 4);
        }
        all.state = make_state(all.rig, all.rig.levels()[1]);
        // On the CPU, the digits are those of the first rotation.
        EXPECT_EQ(all.hoisted_in(sum), elements.size() - (is_on("cpu") ? 1 : 0));
        const ScopedSetting cache("SEALJET_HOST_CACHE", "0");
        EXPECT_EQ(all.hoisted_in(sum) == 0, is_on("cpu"));
    }
}

TEST_P(Hoisting, AZeroCoefficientTakesTheOrdinaryWay) {
    for (const auto scheme : schemes) {
        Rotations all(scheme);
        const Call sum = CALL(all.add_up(s.a, s.out));
        const std::size_t degree = all.rig.parameters.degree;
        const std::size_t words = all.state.a.coeff_modulus_size() * degree;
        for (const std::size_t place : {std::size_t{0}, degree - 1, degree + 700, words - 1}) {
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
    // A batch knows its last rotation of a source, and keeps no digits after that.
    const ScopedSetting one_by_one("SEALJET_TRANSPARENCY", "immediate");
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

TEST_P(DeviceCache, DigitsGoOnceOthersAreSwitchedAloneOrInABatch) {
    Rotations all(scheme_type::ckks);
    State &s = all.state;
    for (const char *transparency : {"immediate", "late"}) {
        const ScopedSetting setting("SEALJET_TRANSPARENCY", transparency);
        for (const std::size_t count : {4, 5}) {
            all.add_up(s.a, s.out);
            std::vector<Ciphertext> others(count);
            for (Ciphertext &other : others) {
                all.rig.evaluator.relinearize(s.product, all.rig.relin_keys(), other);
            }
            sealjet::reset_statistics();
            all.rig.evaluator.apply_galois(s.a, 3, all.keys, s.out);
            EXPECT_EQ(count_of("hoisted_rotation"), count == 4 ? 1U : 0U) << transparency;
        }
    }
}

/// A small chain for which key decomposition is worthwhile on the configured backend.
Parameters long_chain(scheme_type scheme, std::size_t cuda_degree = 32768) {
    if (!is_on("cpu")) {
        return {scheme, is_on("cuda") ? cuda_degree : 1024U, std::vector<int>(is_on("cuda") ? 32 : 24, 60)};
    }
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

TEST_P(DeviceCache, KeysArePreparedOnceTheyPayAndMakeWayForOperands) {
    Rig rig(long_chain(scheme_type::ckks));
    const State state = make_state(rig, rig.top());
    const seal::RelinKeys &keys = rig.relin_keys();
    const Call relinearize = CALL(rig.evaluator.relinearize(s.product, keys, s.out));
    EXPECT_GT(calls_until_prepared(rig, state, keys), 5);
    for (const State &operands : {state, make_state(rig, rig.levels()[1])}) {
        expect_same_as_stock(rig, operands, {relinearize}, Start::on_host);
        EXPECT_EQ(count_of("decomposed_key"), 1U);
    }

    // A call on a ciphertext whose pointer the program holds is not recorded, and has the prepared key all the same.
    const Call on_held = CALL(s.seen.push_back(*s.product.data()), rig.evaluator.relinearize_inplace(s.product, keys));
    expect_same_as_stock(rig, state, {on_held}, Start::on_host);
    EXPECT_EQ(count_of("decomposed_key"), 1U);
    EXPECT_EQ(count_of("flushes"), 0U);

    // Under this cap the key fits, but not beside its prepared form.
    const std::size_t key_bytes = 8 * keys.data()[0].size() * keys.data()[0][0].data().dyn_array().size();
    const ScopedSetting cap("SEALJET_DEVICE_MEMORY", std::to_string(2 * key_bytes));
    expect_same_as_stock(rig, state, {relinearize}, Start::on_host);
    EXPECT_EQ(count_of("decomposed_key"), 0U);
    EXPECT_GT(count_of("device_calls"), 0U);
}

TEST_P(DeviceCache, KeysArePreparedWithoutFp64Too) {
    const ScopedSetting integers("SEALJET_FP64", "off");
    Rig rig(long_chain(scheme_type::bfv));
    const State state = make_state(rig, rig.top());
    EXPECT_GT(calls_until_prepared(rig, state, rig.relin_keys()), 5);
    const Call relinearize = CALL(rig.evaluator.relinearize(s.product, rig.relin_keys(), s.out));
    expect_same_as_stock(rig, state, {relinearize}, Start::on_host);
    EXPECT_EQ(count_of("decomposed_key"), 1U);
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
        for (const seal::RelinKeys *keys : {&second, &first}) {
            rig.evaluator.relinearize(state.product, *keys, out);
            sealjet::synchronize();
        }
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

/// Each sum has to be cut, since no more than 16 digits of 60 bits fit in a word.
struct Sums {
    explicit Sums(scheme_type scheme) : rig(short_chain(scheme, 16384)) {
        for (Ciphertext &factor : factors) {
            factor = rig.ciphertext(rig.top());
        }
    }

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

/// A ciphertext that is not transparent, though its relinearization is. SEAL's own code makes it, so no shadow tells.
Ciphertext cancelling(const Rig &rig, const Ciphertext &product) {
    const auto stock = fixtures::stock_seal();
    Ciphertext result;
    rig.evaluator.relinearize(product, rig.relin_keys(), result);
    rig.evaluator.sub(product, result, result);
    return result;
}

TEST_P(SwitchSums, MultiplyByTheirKeyOnce) {
    for (const auto scheme : schemes) {
        const Sums all(scheme);
        const Rig &rig = all.rig;
        const auto &ev = rig.evaluator;
        for (const bool rescales : {false, true}) {
            const auto finish = [&](Ciphertext &term) {
                if (rescales) {
                    divide(rig, term);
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

TEST_P(SwitchSums, MayBeRotatedAndAddedToAnotherSum) {
    const Sums all(scheme_type::ckks);
    const Rig &rig = all.rig;
    const auto square = [&](const Ciphertext &factor, Ciphertext &term) {
        rig.evaluator.square(factor, term);
        rig.evaluator.relinearize_inplace(term, rig.relin_keys());
    };
    const Call nested = CALL({
        Ciphertext inner;
        // With no more terms than one sum takes, that sum is all that the rotation reads.
        square(all.factors[0], inner);
        for (std::size_t i = 1; i < 12; i++) {
            square(all.factors[i], s.out);
            rig.evaluator.add_inplace(inner, s.out);
        }
        rig.rotate(inner, 1, rig.rotation_key(), inner);
        square(s.a, s.out);
        rig.evaluator.add_inplace(s.out, inner);
    });
    expect_same_as_stock(rig, all.state, {nested}, Start::on_host);
    EXPECT_EQ(count_of("summed_switch"), 12U);
}

TEST_P(SwitchSums, StillReportATransparentTerm) {
    Sums all(scheme_type::ckks);
    const auto &ev = all.rig.evaluator;
    const seal::RelinKeys &keys = all.rig.relin_keys();
    const Ciphertext cancels = cancelling(all.rig, all.state.product);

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

/// Rotates each of several ciphertexts by an element of its own.
std::vector<Ciphertext> rotate_each(const Rotations &all, const std::vector<Ciphertext> &sources) {
    std::vector<Ciphertext> rotated(elements.size());
    for (std::size_t i = 0; i < elements.size(); i++) {
        all.rig.evaluator.apply_galois(sources[i], elements[i], all.keys, rotated[i]);
    }
    return rotated;
}

TEST_P(SeveralKeys, RotationsShareTheirLaunchesAndInASumTheirRemainders) {
    for (const auto scheme : schemes) {
        // BFV has no such sum, and its batches are for smaller sizes.
        Rotations all(scheme, scheme == scheme_type::bfv ? 16384 : 131072);
        std::vector<Ciphertext> sources(elements.size());
        std::generate(sources.begin(), sources.end(), [&] { return all.rig.ciphertext(all.rig.top()); });
        const Call sum = CALL(all.rig.evaluator.add_many(rotate_each(all, sources), s.out));
        expect_same_as_stock(all.rig, all.state, {sum}, Start::on_host);
        EXPECT_EQ(count_of(all.rig.is_ntt_form() ? "summed_remainder" : "batched_step"), elements.size());
    }
}

TEST_P(MergedDivision, ServesAKeySwitchAndItsRescale) {
    for (const auto scheme : schemes) {
        Rig rig(short_chain(scheme, 16384));
        const auto &ev = rig.evaluator;
        const Calls calls = {
            CALL(ev.multiply(s.a, s.b, s.out), ev.relinearize_inplace(s.out, rig.relin_keys()), divide(rig, s.out)),
            CALL(rig.rotate(s.a, 1, rig.rotation_key(), s.out), divide(rig, s.out)),
        };
        for (const Call &call : calls) {
            expect_same_as_stock(rig, make_state(rig, rig.top()), {call}, Start::on_host);
            EXPECT_EQ(count_of("merged_division"), rig.is_ntt_form() ? 1U : 0U) << call.name;
            EXPECT_EQ(count_of("flushes"), 1U) << "the check has needed the key switch by itself";
        }
    }
}

TEST_P(MergedDivision, ServesAPreparedKeyToo) {
    for (const auto scheme : schemes) {
        Rig rig(long_chain(scheme, 8192));
        if (!rig.is_ntt_form()) {
            continue;
        }
        const auto &ev = rig.evaluator;
        const State state = make_state(rig, rig.top());
        ASSERT_GT(calls_until_prepared(rig, state, rig.relin_keys()), 0);
        const Call call = CALL(ev.relinearize(s.product, rig.relin_keys(), s.out), divide(rig, s.out));
        expect_same_as_stock(rig, state, {call}, Start::on_host);
        EXPECT_EQ(count_of("decomposed_key"), 1U);
        EXPECT_EQ(count_of("merged_division"), 1U);
    }
}

TEST_P(MergedDivision, StillReportsATransparentKeySwitch) {
    Rig rig(short_chain(scheme_type::ckks, 16384));
    Ciphertext result = cancelling(rig, make_state(rig, rig.top()).product);
    rig.evaluator.relinearize_inplace(result, rig.relin_keys());
    divide(rig, result);
    EXPECT_NE(exception_from([&] { saved(result); }).find("transparent"), std::string::npos);
    EXPECT_EQ(count_of("merged_division"), 1U);
}

} // namespace
} // namespace tests
