#include "support/differential.h"

#include "fixtures/scoped_setting.h"

#include <gtest/gtest.h>
#include <sealjet/detail/machine.h>

#include <cstring>
#include <future>
#include <numeric>
#include <typeinfo>

namespace tests {

namespace {

using fixtures::snapshot;

struct Outcome {
    std::string exception;
    std::vector<fixtures::Snapshot> objects;
};

Outcome run_call(const Call &call, const State &initial) {
    State state = initial;
    Outcome outcome{exception_from([&] { call.run(state); }), {}};
    outcome.objects.push_back(snapshot("out", state.out));
    outcome.objects.push_back(snapshot("a", state.a));
    outcome.objects.push_back(snapshot("b", state.b));
    outcome.objects.push_back(snapshot("product", state.product));
    outcome.objects.push_back(snapshot("plain_out", state.plain_out));
    outcome.objects.push_back(snapshot("plain", state.plain));
    outcome.objects.push_back(snapshot("values", state.values));
    outcome.objects.push_back(snapshot("seen", std::move(state.seen)));
    return outcome;
}

std::vector<Outcome> run_on_stock(const Rig &rig, const State &state, const Calls &calls) {
    // Stock SEAL takes seconds for one call at the largest sets.
    constexpr std::size_t large = std::size_t{1} << 18;
    const auto policy =
        rig.parameters.degree * rig.parameters.primes.size() >= large ? std::launch::async : std::launch::deferred;

    const auto stock = fixtures::stock_seal();
    std::vector<std::future<Outcome>> pending;
    pending.reserve(calls.size());
    for (const Call &call : calls) {
        pending.push_back(std::async(policy, run_call, std::cref(call), std::cref(state)));
    }
    std::vector<Outcome> outcomes;
    outcomes.reserve(calls.size());
    for (auto &outcome : pending) {
        outcomes.push_back(outcome.get());
    }
    return outcomes;
}

bool backend_is_device() {
    return sealjet::setting("SEALJET_BACKEND") != "cpu";
}

bool backend_supports(const Parameters &parameters) {
    return !backend_is_device() || (parameters.degree >= 1024 && parameters.primes.size() <= 64);
}

/// Two negations leave the same words, but on the device alone.
State moved_to_device(const Rig &rig, State state) {
    for (Ciphertext *operand : {&state.a, &state.b, &state.product}) {
        for (int pass = 0; pass < 2; ++pass) {
            // SEAL refuses an invalid operand untouched, and a transparent one after negating it.
            exception_from([&] { rig.evaluator.negate_inplace(*operand); });
        }
    }
    return state;
}

void expect_outcome(const Rig &rig, const State &state, const Call &call, const Outcome &stock) {
    SCOPED_TRACE(call.name);
    const bool returned = stock.exception.empty();
    if (call.expect == Expect::throws || (call.expect == Expect::transparent && fixtures::checks_transparency)) {
        EXPECT_FALSE(returned) << "stock SEAL accepts this call";
    } else if (call.expect == Expect::accelerated || call.expect == Expect::returns) {
        EXPECT_TRUE(returned) << "stock SEAL throws " << stock.exception;
    }

    sealjet::reset_statistics();
    const Outcome actual = run_call(call, state);
    EXPECT_EQ(actual.exception, stock.exception);
    const std::string difference = first_difference(stock.objects, actual.objects);
    EXPECT_TRUE(difference.empty()) << difference;

    const bool must_accelerate = call.expect == Expect::accelerated || call.expect == Expect::accelerated_unless_thrown;
    if (((must_accelerate && returned) || call.expect == Expect::transparent) && backend_supports(rig.parameters)) {
        expect_accelerated();
    }
}

void expect_outcomes(const Rig &rig, const State &state, const Calls &calls, const std::vector<Outcome> &stock) {
    // One wrong kernel fails thousands of comparisons, and the first few say all there is to know.
    constexpr int most_failures = 12;
    const auto &result = *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (std::size_t i = 0; i < calls.size() && result.total_part_count() < most_failures; ++i) {
        expect_outcome(rig, state, calls[i], stock[i]);
    }
}

#if SEAL_IS_AT_LEAST(4, 0)
std::uint64_t random_unit(fixtures::Random &random, std::uint64_t modulus) {
    std::uint64_t value = 0;
    while (std::gcd(value, modulus) != 1) {
        value = random.below(modulus);
    }
    return value;
}
#endif

} // namespace

void State::see(const std::string &bytes) {
    seen.push_back(bytes.size());
    const std::size_t start = seen.size();
    seen.resize(start + bytes.size() / sizeof(std::uint64_t) + 1);
    std::memcpy(&seen[start], bytes.data(), bytes.size());
}

State make_state(Rig &rig, const seal::parms_id_type &level, Fill fill) {
    State state;
    state.a = rig.ciphertext(level, 2, fill);
    state.b = rig.ciphertext(level, 2, fill);
    state.product = rig.ciphertext(level, 3, fill);
    state.plain = rig.plaintext(level, fill);
#if SEAL_IS_AT_LEAST(4, 0)
    if (rig.is(scheme_type::bgv)) {
        for (Ciphertext *operand : {&state.a, &state.b, &state.product}) {
            operand->correction_factor() = random_unit(rig.random, rig.parameters.plain_modulus);
        }
    }
#endif
    if (rig.is(scheme_type::ckks)) {
        state.values = rig.slot_values();
    }
    return state;
}

Calls expecting(Expect expect, Calls calls) {
    for (Call &call : calls) {
        call.expect = expect;
    }
    return calls;
}

void expect_same_as_stock(const Rig &rig, const State &state, const Calls &calls, Start start) {
    SCOPED_TRACE(describe(rig.parameters) + ", operands of " + std::to_string(state.a.coeff_modulus_size()) + " limbs");
    const std::vector<Outcome> stock = run_on_stock(rig, state, calls);
    if (start != Start::on_device || !backend_is_device()) {
        expect_outcomes(rig, state, calls, stock);
    }
    if (start != Start::on_host && backend_is_device()) {
        SCOPED_TRACE("operands already on the device");
        expect_outcomes(rig, moved_to_device(rig, state), calls, stock);
    }
}

bool is_a_fork() {
    static const bool has_changes = sealjet::statistics_json().find(R"("changed_code": {})") == std::string::npos;
    return has_changes;
}

std::uint64_t calls_declined() {
    // An official tree has no excuse.
    return sealjet::statistics().declined_calls - (is_a_fork() ? sealjet::detail::calls_left_to_changed_code() : 0);
}

void expect_accelerated() {
    const sealjet::Statistics counts = sealjet::statistics();
    const std::string backend = sealjet::setting("SEALJET_BACKEND");
    const bool is_in_place =
        backend == "auto" ||
        (counts.backend == backend && counts.device_calls == (backend_is_device() ? counts.accelerated_calls : 0));
    const bool all_taken = counts.accelerated_calls + counts.declined_calls > 0 && calls_declined() == 0 && is_in_place;
    EXPECT_TRUE(all_taken) << "the backend did not take every call: " << sealjet::statistics_json();
}

std::uint64_t count_of(const std::string &name) {
    const std::string json = sealjet::statistics_json();
    const std::size_t place = json.find('"' + name + "\": ");
    return place == std::string::npos ? 0 : std::stoull(json.substr(place + name.size() + 4));
}

std::string exception_from(const std::function<void()> &run) {
    try {
        run();
    } catch (const std::exception &error) {
        return std::string(typeid(error).name()) + ": " + error.what();
    }
    return {};
}

bool is_a_refusal(const std::string &exception) {
    const auto has = [&](const char *part) { return exception.find(part) != std::string::npos; };
    return (has("logic_error") || has("invalid_argument") || has("runtime_error")) && !has("sealjet");
}

} // namespace tests
