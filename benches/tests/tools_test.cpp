// The fibers that stand in for a GPU, and the harness's ways of calling a job.
#include "algorithms/targets/fibers.h"
#include "common/platform.cuh"
#include "harness/team.h"
#include "harness/timing.h"

#include <gtest/gtest.h>

#include <map>
#include <utility>

namespace {

/// The number of threads that read the word which their neighbour writes.
int neighbours_seen(bool with_barrier) {
    int seen = 0;
    algorithms::run_on_fibers({2, 32, 32 * sizeof(u64)}, 32, [&] {
        dynamic_shared()[threadIdx.x] = blockIdx.x;
        if (with_barrier) {
            block_barrier();
        }
        seen += threadIdx.x == 0 || dynamic_shared()[threadIdx.x - 1] == blockIdx.x ? 1 : 0;
    });
    return seen;
}

TEST(Fibers, ExposeAMissingBarrier) {
    EXPECT_EQ(neighbours_seen(true), 64);
    EXPECT_LT(neighbours_seen(false), 64);
}

TEST(Fibers, RefuseWhatAGpuWouldNotRun) {
    using algorithms::run_on_fibers;
    EXPECT_THROW(run_on_fibers({1, 64, 0}, 32, [] {}), std::logic_error);
    EXPECT_THROW(run_on_fibers({0, 32, 0}, 32, [] {}), std::logic_error);
    EXPECT_THROW(run_on_fibers({1, 32, algorithms::emulated_shared_bytes + 8}, 32, [] {}), std::logic_error);
    EXPECT_THROW(run_on_fibers({1, 32, 8}, 32, [] { dynamic_shared()[1] = 0; }), std::logic_error);
    EXPECT_THROW(run_on_fibers({1, 32, 0}, 32, [] { threadIdx.x == 3 ? block_barrier() : void(); }), std::logic_error);
}

TEST(Timing, MakesExactlyTheCallsThatAreAskedFor) {
    const std::map<std::string, int> waits_by_mode{{"queued", 1}, {"latency", 7}};
    for (const bench::Mode &mode : bench::resident_modes()) {
        int runs = 0;
        int waits = 0;
        const bench::Timing timing = measure({[&] { ++runs; }, [&] { ++waits; }}, mode, {bench::Seconds{1}, 7});
        EXPECT_EQ(runs, 7);
        EXPECT_EQ(waits, waits_by_mode.at(mode.name));
        EXPECT_EQ(timing.calls_per_batch, 7);
    }
}

TEST(Timing, KeepsTheSameThreadsForEveryBatch) {
    std::atomic<int> first_calls{0};
    std::atomic<int> calls{0};
    const bench::Call run = [&] {
        thread_local bool has_called = false;
        first_calls += std::exchange(has_called, true) ? 0 : 1;
        ++calls;
    };
    const bench::Job job{nullptr, [] {}, nullptr, [&] { return bench::Call(run); }};
    measure(job, {"threads:4", bench::Mode::Kind::threads, 4}, {bench::Seconds{0}, std::nullopt});
    EXPECT_EQ(first_calls, 4);
    EXPECT_GE(calls, 4 * (2 + 3));
}

TEST(Team, PassesOnAFailureAndGoesOn) {
    bench::Team team(3);
    const auto fail_on_one = [](unsigned thread) {
        if (thread == 2) {
            throw std::domain_error("thread 2");
        }
    };
    EXPECT_THROW(team.run(fail_on_one), std::domain_error);
    std::atomic<unsigned> threads{0};
    team.run([&](unsigned thread) { threads |= 1U << thread; });
    EXPECT_EQ(threads, 7);
}

} // namespace
