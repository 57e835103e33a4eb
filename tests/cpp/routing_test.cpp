// Where `auto` sends each call, with the emulator as its GPU.
#include "support/backends.h"
#include "support/calls.h"

#include <cstdlib>
#include <future>

namespace tests {
namespace {

BACKEND_SUITE(Routing, std::vector{automatic()});

template <typename Work>
std::string backend_of(const Work &work) {
    sealjet::reset_statistics();
    work();
    return sealjet::statistics().backend;
}

/// Each test runs on a new thread, since `auto` remembers what a thread has read back.
template <typename Work>
void on_a_new_thread(const Work &work) {
    std::async(std::launch::async, work).get();
}

TEST_P(Routing, AHeldPointerKeepsOnlyCheapCallsOnTheCpu) {
    Rig rig({scheme_type::ckks, 4096, {50, 40, 40, 40, 50}});
    Ciphertext operand = rig.ciphertext(rig.top());
    on_a_new_thread([&] {
        const auto negate = [&] { rig.evaluator.negate_inplace(operand); };
        EXPECT_EQ(backend_of(negate), "emulated");
        ASSERT_NE(operand.data(), nullptr);
        EXPECT_EQ(backend_of(negate), "cpu");
        EXPECT_EQ(backend_of([&] { rig.conjugate(operand, operand); }), "emulated");
    });
}

TEST_P(Routing, ReadingEachResultBackMovesCheapCallsToTheCpuForAWhile) {
    Rig rig({scheme_type::ckks, 1024, {50, 40, 50}});
    Ciphertext operand = rig.ciphertext(rig.top());
    on_a_new_thread([&] {
        const auto negate = [&] { rig.evaluator.negate_inplace(operand); };
        EXPECT_EQ(backend_of(negate), "emulated");
        saved(operand);
        EXPECT_EQ(backend_of(negate), "cpu");
        for (int call = 0; call < 100; call++) {
            negate();
        }
        EXPECT_EQ(backend_of(negate), "emulated");
    });
}

TEST_P(Routing, SizesBeyondTheKernelsGoToTheCpu) {
    Rig rig({scheme_type::bfv, 512, {50, 40, 50}});
    check_computations(rig, rig.top(), Fill::random, Start::on_host);
    EXPECT_EQ(sealjet::statistics().backend, "cpu");
}

/// The exit status has a bit for each of a small and a large call that ran on the device.
int first_calls() {
    sealjet::configure("SEALJET_DEVICE", "emulated");
    sealjet::configure("SEALJET_BACKEND", "auto");
    int status = 0;
    for (const std::size_t degree : {1024, 32768}) {
        Rig rig({scheme_type::bfv, degree, {50, 50, 50}});
        Ciphertext operand = rig.ciphertext(rig.top(), 8);
        status = 2 * status + static_cast<int>(backend_of([&] { rig.evaluator.square_inplace(operand); }) != "cpu");
    }
    return status;
}

TEST(RoutingDeathTest, TheGpuStartsOnlyOnceItWouldPay) {
    testing::GTEST_FLAG(death_test_style) = "threadsafe";
    EXPECT_EXIT(std::exit(first_calls()), testing::ExitedWithCode(0b01), "");
}

} // namespace
} // namespace tests
