// A load from memory goes straight to a device if the load before it has been used there.
#include "support/backends.h"
#include "support/calls.h"

#include <cstring>

namespace tests {
namespace {

BACKEND_SUITE(DirectLoads, device_backends());

constexpr std::size_t degree = 2048;

Parameters parameters(scheme_type scheme = scheme_type::ckks) {
    return {scheme, degree, {50, 40, 40, 45, 55}};
}

const seal::seal_byte *start_of(const std::string &bytes) {
    return reinterpret_cast<const seal::seal_byte *>(bytes.data());
}

template <typename Object>
void load_from_memory(Object &object, const Rig &rig, const std::string &bytes) {
    object.load(rig.context, start_of(bytes), bytes.size());
}

/// Leaves the thread expecting that its next load of a ciphertext at the top level is for the device.
void use_a_load(const Rig &rig, const std::string &bytes) {
    Ciphertext operand;
    load_from_memory(operand, rig, bytes);
    rig.evaluator.negate_inplace(operand);
}

/// Checks each of the `uses` after `load`, which has to be direct.
void expect_direct(Rig &rig, const std::function<void(State &)> &load, const Calls &uses) {
    for (const Call &use : uses) {
        const Call call{use.name, [&](State &s) { load(s), use.run(s); }, Expect::returns};
        expect_same_as_stock(rig, make_state(rig, rig.top()), {call}, Start::on_host);
        EXPECT_GE(count_of("direct_load"), 1U) << use.name;
    }
}

TEST_P(DirectLoads, EveryWayToACiphertextsWordsFindsThem) {
    Rig rig(parameters());
    const auto &ev = rig.evaluator;
    const std::string bytes = saved(rig.ciphertext(rig.top()));
    const Calls uses = {
        CALL(s.see(saved(s.a))),
        CALL(s.seen.push_back(s.a.data(1)[degree + 7]), s.seen.push_back(s.a.is_transparent())),
        CALL(s.a.resize(3)),
        CALL(s.out = s.a, s.a.data()[0] = 1),
        CALL(rig.conjugate(s.a, s.out), s.a = s.b),
        CALL(ev.multiply(s.a, s.b, s.out), load_from_memory(s.a, rig, bytes), ev.multiply_inplace(s.out, s.a)),
        CALL(load(s.b, rig, bytes), s.see(exception_from([&] { ev.sub(s.a, s.b, s.out); }))),
    };
    expect_direct(rig, [&](State &s) { use_a_load(rig, bytes), load_from_memory(s.a, rig, bytes); }, uses);
}

/// A random plaintext in NTT form at the top level.
std::string saved_in_ntt_form(Rig &rig) {
    Plaintext plain = make_state(rig, rig.top()).plain;
    if (!plain.is_ntt_form()) {
        rig.evaluator.transform_to_ntt_inplace(plain, rig.context.first_parms_id());
    }
    return saved(plain);
}

TEST_P(DirectLoads, AScanOfSavedPlaintextsUploadsEachOnceAndNeverWaits) {
    Rig rig(parameters(scheme_type::bfv));
    const std::array<std::string, 3> table = {saved_in_ntt_form(rig), saved_in_ntt_form(rig), saved_in_ntt_form(rig)};
    const auto scan = [&](State &s) {
        for (const std::string &entry : table) {
            load_from_memory(s.plain_out, rig, entry);
            rig.evaluator.multiply_plain(s.a, s.plain_out, s.b);
            s.out.size() == 0 ? void(s.out = s.b) : rig.evaluator.add_inplace(s.out, s.b);
        }
    };
    State state = make_state(rig, rig.top());
    state.out.release();
    rig.evaluator.transform_to_ntt_inplace(state.a);
    expect_same_as_stock(rig, state, {CALL(scan(s))}, Start::on_host);

    sealjet::prefetch(rig.context, state.a);
    sealjet::reset_statistics();
    scan(state);
    EXPECT_EQ(count_of("bytes_uploaded"), table.size() * 4 * degree * sizeof(std::uint64_t));
    EXPECT_EQ(count_of("waits"), 0U);
    EXPECT_GE(count_of("direct_load"), table.size() - 1);
}

TEST_P(DirectLoads, KeepACkksPlaintextOnTheHostSinceItCouldBeADecryption) {
    Rig rig(parameters());
    const std::string bytes = saved_in_ntt_form(rig);
    State state = make_state(rig, rig.top());
    load_from_memory(state.plain, rig, bytes);
    rig.evaluator.multiply_plain_inplace(state.a, state.plain);
    sealjet::synchronize();
    sealjet::reset_statistics();
    load_from_memory(state.plain_out, rig, bytes);
    EXPECT_EQ(count_of("direct_load"), 0U);
    EXPECT_EQ(count_of("bytes_uploaded"), 0U);
}

TEST_P(DirectLoads, StopOnceTheHostKeepsItsLoadsToItself) {
    Rig rig(parameters());
    const std::string bytes = saved(rig.ciphertext(rig.top()));
    use_a_load(rig, bytes);
    sealjet::reset_statistics();
    for (int round = 0; round < 4; round++) {
        Ciphertext loaded;
        load_from_memory(loaded, rig, bytes);
        EXPECT_TRUE(saved(loaded) == bytes);
    }
    EXPECT_LE(count_of("direct_load"), 1U);
}

TEST_P(DirectLoads, LeaveBadInputToSeal) {
    Rig rig(parameters());
    const std::string good = saved(rig.ciphertext(rig.top()));
    std::string unreduced = good;
    const std::uint64_t prime = rig.parameters.primes[3].value();
    std::memcpy(&unreduced[unreduced.size() - sizeof prime], &prime, sizeof prime);
    const std::string cut_short = good.substr(0, good.size() - 1);
    const Calls calls = {
        CALL(use_a_load(rig, good), s.see(exception_from([&] { load_from_memory(s.a, rig, unreduced); }))),
        CALL(use_a_load(rig, good), s.a.unsafe_load(rig.context, start_of(unreduced), unreduced.size())),
        CALL(use_a_load(rig, good), s.see(exception_from([&] { load_from_memory(s.a, rig, cut_short); }))),
        CALL(use_a_load(rig, good), load_from_memory(s.a, rig, seeded(s.b, 5))),
    };
    expect_same_as_stock(rig, make_state(rig, rig.top()), expecting(Expect::returns, calls), Start::on_host);
}

TEST_P(DirectLoads, KnowASavedResultAgain) {
    Rig rig(parameters());
    const std::string other = saved(rig.ciphertext(rig.top()));
    const auto cancel = [&](State &s) {
        rig.conjugate(s.a, s.out);
        const std::string result = saved(s.out);
        use_a_load(rig, other);
        load_from_memory(s.b, rig, result);
        rig.conjugate(s.a, s.out);
        s.see(exception_from([&] { rig.evaluator.sub_inplace(s.b, s.out); }));
    };
    expect_direct(rig, cancel, {CALL(s.b.release())});
}

BACKEND_SUITE(SharedReads, every_route());

TEST_P(SharedReads, CopyALargeObjectOnSeveralCores) {
    const fixtures::ScopedSetting threads("SEALJET_THREADS", "3");
    Rig rig({scheme_type::bfv, 32768, {50, 50, 50, 50, 50, 50, 50}});
    const std::string bytes = saved(rig.ciphertext(rig.top()));
    Ciphertext loaded;
    sealjet::reset_statistics();
    load_from_memory(loaded, rig, bytes);
    EXPECT_EQ(count_of("shared_read"), 1U);
    EXPECT_TRUE(saved(loaded) == bytes);
}

} // namespace
} // namespace tests
