// Signals and the end of the process belong to the program. Each test runs in a fresh process.
#include "support/backends.h"
#include "support/differential.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <iostream>
#include <thread>

namespace tests {
namespace {

/// After so many seconds a process counts as hung, and SIGALRM ends it.
constexpr unsigned patience = 60;

class GuestThreads : public BackendTest {
protected:
    void SetUp() override {
        testing::GTEST_FLAG(death_test_style) = "threadsafe";
        BackendTest::SetUp();
    }
};

INSTANTIATE_TEST_SUITE_P(, GuestThreads, testing::ValuesIn(every_backend()), testing::PrintToStringParamName());

void send_later(int signal, timespec delay) {
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = signal;
    timer_t timer{};
    const itimerspec once{{0, 0}, delay};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0 || timer_settime(timer, 0, &once, nullptr) != 0) {
        std::abort();
    }
}

/// Leaves helpers running, and with `cuda` the driver's threads.
void start_our_threads() {
    alarm(patience);
    sealjet::configure("SEALJET_THREADS", "4");
    Rig rig({scheme_type::bfv, 8192, {50, 50, 50, 50}});
    Ciphertext operand = rig.ciphertext(rig.top());
    rig.evaluator.negate_inplace(operand);
    saved(operand);
    const fixtures::ScopedSetting backend("SEALJET_BACKEND", "cpu");
    operand = rig.ciphertext(rig.top());
    rig.evaluator.square_inplace(operand);
    saved(operand);
    if (std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}) < 2) {
        std::_Exit(EXIT_FAILURE);
    }
}

[[noreturn]] void wait_for_termination() {
    start_our_threads();
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    kill(getpid(), SIGTERM);
    // Any thread that takes the signal has time to.
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    int signal = 0;
    std::exit(sigwait(&signals, &signal));
}

TEST_P(GuestThreads, LeaveASignalToTheProgramsSigwait) {
    EXPECT_EXIT(wait_for_termination(), testing::ExitedWithCode(EXIT_SUCCESS), "");
}

/// pthread_exit unwinds the stack, which GoogleTest's frames do not allow. So this ends the thread beneath it.
[[noreturn]] void end_the_main_thread() {
    start_our_threads();
    std::thread([] {
        std::this_thread::sleep_for(std::chrono::milliseconds(1200));
        std::cerr << "the last thread has finished\n";
    }).detach();
    // No thread will be left that takes SIGALRM.
    send_later(SIGKILL, {patience, 0});
    syscall(SYS_exit, EXIT_SUCCESS);
    std::abort();
}

TEST_P(GuestThreads, DoNotOutliveTheProgramsThreads) {
    EXPECT_EXIT(end_the_main_thread(), testing::ExitedWithCode(EXIT_SUCCESS), "the last thread has finished");
}

constexpr int interrupted = 42;

[[noreturn]] void compute_until_interrupted(long microseconds) {
    alarm(patience);
    sealjet::configure("SEALJET_THREADS", "4");
    static Rig rig({scheme_type::ckks, microseconds % 2 == 0 ? 1024U : 8192U, {50, 50, 50}});
    static Ciphertext operand = rig.ciphertext(rig.top());
    static const Ciphertext untouched = rig.ciphertext(rig.top());
    static const std::string expected = saved(untouched);
    const auto compute = [] {
        operand = untouched;
        rig.evaluator.transform_from_ntt_inplace(operand);
        rig.evaluator.transform_to_ntt_inplace(operand);
        // This runs both calls, and fetches the words. It stays out of SEAL's pools, whose locks hang stock SEAL too.
        static std::vector<seal::seal_byte> bytes(expected.size());
        operand.save(bytes.data(), bytes.size(), seal::compr_mode_type::none);
    };
    compute();
    (void)std::atexit([] {
        Ciphertext copy = untouched;
        rig.evaluator.negate_inplace(copy);
        if (saved(untouched) != expected || saved(copy).size() != expected.size()) {
            std::abort();
        }
    });
    (void)std::signal(SIGINT, [](int) { std::exit(interrupted); }); // NOLINT(bugprone-signal-handler): as programs do.
    send_later(SIGINT, {0, 1000 * microseconds});
    while (true) {
        compute();
    }
}

TEST_P(GuestThreads, LetASignalHandlerExit) {
    for (long microseconds = 100; microseconds < 5000; microseconds += 307) {
        EXPECT_EXIT(compute_until_interrupted(microseconds), testing::ExitedWithCode(interrupted), "");
    }
}

/// The signal meets a loop of calls that are only recorded, while an earlier result has not been read.
[[noreturn]] void record_until_interrupted(long microseconds) {
    alarm(patience);
    static Rig rig({scheme_type::ckks, 1024, {50, 50, 50}});
    static const Ciphertext operand = rig.ciphertext(rig.top());
    static Ciphertext earlier;
    static const std::string expected =
        (fixtures::stock_seal(), rig.evaluator.negate(operand, earlier), saved(earlier));
    static Ciphertext other = operand;
    rig.evaluator.negate(operand, earlier);
    (void)std::atexit([] {
        // The signal may have met SEAL's own code inside `malloc`, so this asks for no memory by itself.
        static std::array<seal::seal_byte, 1 << 16> bytes;
        earlier.save(bytes.data(), bytes.size(), seal::compr_mode_type::none);
        if (std::memcmp(bytes.data(), expected.data(), expected.size()) != 0) {
            std::abort();
        }
    });
    (void)std::signal(SIGTERM, [](int) { std::exit(interrupted); }); // NOLINT(bugprone-signal-handler): as programs do.
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    send_later(SIGTERM, {0, 1000 * microseconds});
    while (true) {
        rig.evaluator.negate(operand, other);
    }
}

// The mock driver runs the suite above, and computes no results.
class GuestSignal : public GuestThreads {};

INSTANTIATE_TEST_SUITE_P(, GuestSignal, testing::ValuesIn(every_backend()), testing::PrintToStringParamName());

TEST_P(GuestSignal, KeepsAnEarlierResultForAnExitFromItsHandler) {
    // Starting a real GPU takes most of a second each time.
    for (long microseconds = 50; microseconds < 400; microseconds += GetParam().backend == "cuda" ? 70 : 10) {
        EXPECT_EXIT(record_until_interrupted(microseconds), testing::ExitedWithCode(interrupted), "");
    }
}

/// Results that are left on the device for an exit handler that was registered before the device started.
struct Legacy {
    Rig rig{{scheme_type::ckks, 32768, {50, 50, 50}}};
    std::vector<Ciphertext> results;
    std::string expected;
    std::chrono::steady_clock::time_point exit_time;
};

Legacy *legacy = nullptr;

class GuestExit : public GuestThreads {
public:
    static void SetUpTestSuite() {
        (void)seal::MemoryManager::GetPool();
        (void)std::atexit([] {
            if (legacy != nullptr) {
                const std::chrono::duration<double> time = std::chrono::steady_clock::now() - legacy->exit_time;
                std::cout << "exit with " << legacy->results.size() << " MiB took " << time.count() << " s\n";
                const auto is_right = [](const Ciphertext &result) { return saved(result) == legacy->expected; };
                std::cerr << (std::all_of(legacy->results.begin(), legacy->results.end(), is_right) ? "right"
                                                                                                    : "wrong");
            }
        });
    }
};

INSTANTIATE_TEST_SUITE_P(, GuestExit, testing::ValuesIn(device_backends()), testing::PrintToStringParamName());

[[noreturn]] void exit_with_results(std::size_t mebibytes) {
    legacy = new Legacy;
    const Ciphertext operand = legacy->rig.ciphertext(legacy->rig.top());
    Ciphertext expected;
    (fixtures::stock_seal(), legacy->rig.evaluator.negate(operand, expected));
    legacy->expected = saved(expected);
    legacy->results.resize(mebibytes);
    for (Ciphertext &result : legacy->results) {
        legacy->rig.evaluator.negate(operand, result);
    }
    if (sealjet::statistics().device_bytes < mebibytes << 20) {
        std::abort();
    }
    legacy->exit_time = std::chrono::steady_clock::now();
    std::exit(EXIT_SUCCESS);
}

TEST_P(GuestExit, KeepsResultsForTheLastHandler) {
    EXPECT_EXIT(exit_with_results(GetParam().backend == "cuda" ? 2048 : 72), testing::ExitedWithCode(EXIT_SUCCESS),
                "right");
}

} // namespace
} // namespace tests
