// Where `auto` sends each flush, with the emulator as its GPU.
#include "support/backends.h"
#include "support/calls.h"

#include <cstdlib>

namespace tests {
namespace {

BACKEND_SUITE(Routing, std::vector{automatic()});

template <typename Work>
std::string backend_of(const Work &work) {
    sealjet::reset_statistics();
    work();
    return sealjet::statistics().backend;
}

Parameters parameters() {
    return {scheme_type::ckks, 4096, {50, 40, 40, 40, 50}};
}

TEST_P(Routing, AHeldPointerKeepsOnlyCheapCallsOnTheCpu) {
    Rig rig(parameters());
    Ciphertext operand = rig.ciphertext(rig.top());
    ASSERT_NE(operand.data(), nullptr);
    EXPECT_EQ(backend_of([&] { rig.evaluator.negate_inplace(operand); }), "cpu");
    EXPECT_EQ(backend_of([&] { rig.conjugate(operand, operand); }), "emulated");
}

TEST_P(Routing, WhatAHeldPointerDrawsOverTheBusIsCountedAgainstIt) {
    Rig rig(parameters());
    Ciphertext held = rig.ciphertext(rig.top());
    ASSERT_NE(held.data(), nullptr);
    Ciphertext conjugated;
    for (int round = 0; round < 2; round++) {
        sealjet::reset_statistics();
        rig.conjugate(held, conjugated);
        rig.evaluator.add_inplace(held, conjugated);
    }
    const sealjet::Statistics counts = sealjet::statistics();
    EXPECT_GT(counts.bytes_uploaded, 0U);
    EXPECT_GT(counts.bytes_downloaded, 0U);
    EXPECT_EQ(counts.coherence_bytes, counts.bytes_uploaded + counts.bytes_downloaded);
}

TEST_P(Routing, AReadBackSendsOnlyItsOwnFlushToTheCpu) {
    Rig rig(parameters());
    State s = fixtures::unexposed(make_state(rig, rig.top()));
    sealjet::prefetch(rig.context, s.a);
    sealjet::prefetch(rig.context, s.b);
    for (int round = 0; round < 2; round++) {
        EXPECT_EQ(backend_of([&] { rig.evaluator.add(s.a, s.b, s.out), saved(s.out); }), "cpu");
        EXPECT_EQ(backend_of([&] { rig.evaluator.add(s.a, s.b, s.out); }), "emulated");
    }
}

TEST_P(Routing, OperandsGoUpWhenTheyAreUsedASecondTime) {
    Rig rig(parameters());
    State s = fixtures::unexposed(make_state(rig, rig.top()));
    const auto add = [&] { rig.evaluator.add(s.a, s.b, s.out); };
    EXPECT_EQ(backend_of(add), "cpu");
    EXPECT_EQ(backend_of(add), "emulated");
}

TEST_P(Routing, ALongFlushRepaysItsUploadsAtOnce) {
    Rig rig(parameters());
    State s = fixtures::unexposed(make_state(rig, rig.top()));
    const auto add_up = [&] {
        for (int term = 0; term < 50; term++) {
            rig.evaluator.add_inplace(s.a, s.b);
        }
        saved(s.a);
    };
    EXPECT_EQ(backend_of(add_up), "emulated");
    EXPECT_EQ(sealjet::statistics().device_calls, 50U);
}

TEST_P(Routing, SizesBeyondTheKernelsGoToTheCpu) {
    Rig rig({scheme_type::bfv, 512, {50, 40, 50}});
    check_computations(rig, rig.top(), Fill::random, Start::on_host);
    EXPECT_EQ(sealjet::statistics().backend, "cpu");
}

/// The exit status has a bit for each of a small and a large call that ran on the device when it was repeated.
int first_calls() {
    sealjet::configure("SEALJET_DEVICE", "emulated");
    sealjet::configure("SEALJET_BACKEND", "auto");
    int status = 0;
    for (const std::size_t degree : {1024, 32768}) {
        Rig rig({scheme_type::bfv, degree, {50, 50, 50}});
        const Ciphertext operand = rig.ciphertext(rig.top(), 8);
        Ciphertext result;
        const auto square = [&] { rig.evaluator.square(operand, result); };
        backend_of(square);
        status = 2 * status + static_cast<int>(backend_of(square) != "cpu");
    }
    return status;
}

TEST(RoutingDeathTest, TheGpuStartsOnlyOnceItWouldPay) {
    testing::GTEST_FLAG(death_test_style) = "threadsafe";
    EXPECT_EXIT(std::exit(first_calls()), testing::ExitedWithCode(0b01), "");
}

/// Whether the very first call of the process runs on the device, if it is a rotation over so many `primes`.
bool first_rotation_is_on_device(std::size_t primes) {
    sealjet::configure("SEALJET_DEVICE", "emulated");
    sealjet::configure("SEALJET_BACKEND", "auto");
    Rig rig({scheme_type::ckks, 32768, std::vector<int>(primes, 30)});
    seal::GaloisKeys keys;
    construct<seal::KeyGenerator>(rig.context).create_galois_keys(std::vector{1}, keys);
    Ciphertext operand = rig.ciphertext(rig.top());
    return backend_of([&] { rig.rotate(operand, 1, keys, operand); }) != "cpu";
}

TEST(RoutingDeathTest, OnlyKeysThatTakeLongerToUnpackAreWorthWaitingForTheGpu) {
    if (is_a_fork()) {
        GTEST_SKIP() << "a fork may make its keys with its own code";
    }
    testing::GTEST_FLAG(death_test_style) = "threadsafe";
    EXPECT_EXIT(std::exit(first_rotation_is_on_device(8)), testing::ExitedWithCode(0), "");
    EXPECT_EXIT(std::exit(first_rotation_is_on_device(33)), testing::ExitedWithCode(1), "");
}

} // namespace
} // namespace tests
