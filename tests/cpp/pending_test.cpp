// What a program may do while its calls are only recorded.
#include "support/backends.h"
#include "support/calls.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <fstream>
#include <future>

namespace tests {
namespace {

BACKEND_SUITE(Pending, every_route());

Parameters parameters(scheme_type scheme = scheme_type::ckks) {
    return {scheme, 1024, {50, 40, 55}};
}

/// Leaves `out` pending on all the operands.
void record(const Rig &rig, State &s) {
    rig.evaluator.add(s.a, s.b, s.out);
    rig.evaluator.multiply_plain_inplace(s.out, s.plain);
}

/// Leaves the words as they are. The CPU adds and negates in place unless the target is pending.
void make_pending(const Rig &rig, Ciphertext &value) {
    rig.evaluator.transform_to_ntt_inplace(value);
    rig.evaluator.transform_from_ntt_inplace(value);
}

TEST_P(Pending, OperandsMayChangeOrGo) {
    Rig rig(parameters());
    const std::string other = saved(rig.ciphertext(rig.top()));
    const Plaintext other_plain = rig.plaintext(rig.top());
    const Calls calls = {
        CALL(record(rig, s), s.a[5] = 1, s.b[5] = 1, s.plain[5] = 1),
        CALL(record(rig, s), load(s.b, rig, other), s.plain = other_plain),
        CALL(record(rig, s), s.b.release(), s.plain.release()),
        CALL(record(rig, s), s.b.reserve(5), s.plain.set_zero()),
        CALL(record(rig, s), std::swap(s.b, s.product), s.product = Ciphertext(), s.plain = Plaintext()),
        CALL(record(rig, s), rig.evaluator.square_inplace(s.b), saved(s.b)),
        CALL(record(rig, s), rig.evaluator.negate_inplace(s.b), s.b[0] = 0),
        CALL(record(rig, s), rig.encryptor().encrypt(s.plain, s.b)),
        CALL(s.product = s.b, record(rig, s), s.b = s.product, s.b[0] = 0),
    };
    expect_same_as_stock(rig, make_state(rig, rig.top()), calls);
}

TEST_P(Pending, ValuesAndOperandsCrossThreads) {
    Rig rig(parameters());
    const auto on_another_thread = [](const auto &work) { return std::async(std::launch::async, work); };
    const Calls calls = {
        CALL(on_another_thread([&] { record(rig, s); }).get()),
        CALL(record(rig, s), on_another_thread([&] { rig.conjugate(s.out, s.product); }).get()),
        CALL({
            for (int round = 0; round < 20; round++) {
                record(rig, s);
                Ciphertext copy = s.out;
                auto writer = on_another_thread([&] { s.b = Ciphertext(s.a), s.plain = Plaintext(s.plain); });
                auto reader = on_another_thread([&] { return saved(copy); });
                s.see(saved(s.out) + reader.get());
                writer.get();
            }
        }),
    };
    expect_same_as_stock(rig, make_state(rig, rig.top()), calls);
}

TEST_P(Pending, TheContextAndTheKeysMayDie) {
    Rig rig(parameters());
    const Call call = CALL({
        const Rig brief(parameters());
        for (int round = 0; round < 3; round++) {
            brief.encoder().encode(s.values, Rig::scale, s.plain_out);
        }
        record(brief, s);
        brief.conjugate(s.out, s.out);
    });
    expect_same_as_stock(rig, make_state(rig, rig.top()), {call});
}

TEST_P(Pending, AnEncodingMayLosePrimesInAContextWithNoEncoder) {
    Rig client({scheme_type::ckks, 1024, {50, 40, 40, 50}});
    const Rig server(client.parameters);
    const Call lowered = CALL(client.encoder().encode(s.values, Rig::scale, s.plain_out),
                              server.evaluator.mod_switch_to_next_inplace(s.plain_out));
    expect_same_as_stock(client, make_state(client, client.top()), {lowered}, Start::on_host);
    EXPECT_EQ(count_of("short_encoding"), 1U);
}

TEST_P(Pending, AProductThatIsBothStoredAndLookedThroughKeepsItsOperands) {
    Rig rig({scheme_type::ckks, 1024, {50, 40, 40, 50}});
    const auto &ev = rig.evaluator;
    const Call call = CALL({
        // The source has no array left, so only the pending product keeps its words.
        Ciphertext source;
        load(source, rig, saved(s.a));
        ev.multiply_plain(source, s.plain, s.out);
        source.release();
        ev.mod_switch_to_next_inplace(s.out);
        Ciphertext square;
        ev.square(s.out, square);
        square.scale() = s.out.scale();
        ev.add_inplace(s.out, square);
    });
    expect_same_as_stock(rig, make_state(rig, rig.top()), {call}, Start::on_host);
    EXPECT_GT(count_of("limb_view"), 0U);
}

TEST_P(Pending, TheRoundingModeMayChange) {
    Rig rig(parameters());
    const Call call = CALL({
        rig.encoder().encode(s.values, 1e20, s.plain_out);
        transform(rig, s.a);
        std::fesetround(FE_UPWARD);
        s.see(saved(s.plain_out) + saved(s.a));
        s.seen.push_back(static_cast<std::uint64_t>(std::fegetround()));
        std::fesetround(FE_TONEAREST);
    });
    expect_same_as_stock(rig, make_state(rig, rig.top()), {call});
}

TEST_P(Pending, AForkedChildFinishesIt) {
    Rig rig(parameters());
    const Call call = CALL({
        record(rig, s);
        std::array<int, 2> ends = {};
        ASSERT_EQ(pipe(ends.data()), 0);
        const pid_t child = fork();
        std::uint64_t digest = child == 0 ? std::hash<std::string>{}(saved(s.out)) : 0;
        if (child == 0) {
            _exit(write(ends[1], &digest, sizeof digest) < 0 ? 1 : 0);
        }
        close(ends[1]);
        EXPECT_GT(read(ends[0], &digest, sizeof digest), 0);
        close(ends[0]);
        waitpid(child, nullptr, 0);
        s.seen.push_back(digest);
    });
    expect_same_as_stock(rig, make_state(rig, rig.top()), {call});
}

TEST_P(Pending, WhatNothingRefersToIsNeverComputed) {
    Rig rig(parameters());
    State s = make_state(rig, rig.top());
    sealjet::reset_statistics();
    record(rig, s);
    s.out.release();
    sealjet::synchronize();
    EXPECT_EQ(sealjet::statistics().accelerated_calls, 2U);
    EXPECT_EQ(count_of("flushes"), 0U);
}

TEST_P(Pending, ADeepChainNeedsLittleStack) {
    Rig rig({scheme_type::bfv, 1024, {50, 55}});
    State s = make_state(rig, rig.top());
    const std::string before = saved(s.a);
    std::function<void()> work = [&] {
        for (Ciphertext *chain : {&s.b, &s.a}) {
            sealjet::synchronize();
            make_pending(rig, *chain);
            for (int call = 0; call < 4000; call++) {
                rig.evaluator.negate_inplace(*chain);
            }
            s.b.release();
        }
        EXPECT_EQ(saved(s.a), before);
    };
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, std::size_t{256} << 10);
    pthread_t thread = {};
    const auto run = [](void *work) -> void * { return (*static_cast<std::function<void()> *>(work))(), nullptr; };
    ASSERT_EQ(pthread_create(&thread, &small, run, &work), 0);
    pthread_join(thread, nullptr);
    pthread_attr_destroy(&small);
    EXPECT_GE(count_of("fused_call"), 3990U);
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
std::size_t resident_bytes() {
    std::size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * static_cast<std::size_t>(getpagesize());
}

TEST_P(Pending, CallsWithNoReadRunInFlatMemory) {
    // The emulator takes a hundred times as long over each term.
    const std::uint64_t calls = GetParam().backend == "emulated" ? 20'000 : 1'000'000;
    Rig rig({scheme_type::bfv, 1024, {50, 55}});
    const State s = make_state(rig, rig.top());
    Ciphertext sum = s.a;
    make_pending(rig, sum);
    const Ciphertext addend = s.b;
    std::size_t early = 0;
    for (std::uint64_t call = 0; call < calls; call++) {
        rig.evaluator.add_inplace(sum, addend);
        early = call == 10'000 ? resident_bytes() : early;
    }
    EXPECT_LT(resident_bytes(), early + (std::size_t{4} << 20));
    EXPECT_GT(count_of("flushes"), calls / 4096);
    EXPECT_LE(count_of("flushes"), calls / 1024 + 1);
    const seal::Modulus &prime = rig.primes(rig.top())[0];
    EXPECT_EQ(sum[7], seal::util::multiply_add_uint_mod(s.b[7], calls, s.a[7], prime));
}
#endif

} // namespace
} // namespace tests
