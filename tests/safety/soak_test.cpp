// Memory over a million calls and a thousand contexts.
#include "soak.h"
#include "support/backends.h"

#include <future>
#include <memory>

namespace tests {
namespace {

BACKEND_SUITE(Soak, every_backend());

TEST_P(Soak, MemoryStaysFlat) {
    SoakPlan plan;
    if (GetParam().backend == "emulated") {
        // The whole would take too long. driver/ runs the same host code in full, with the launches skipped.
        plan.rounds = 300;
        plan.calls_per_round = 100;
    }
    if (GetParam().on_device()) {
        // A driver's queues grow on the heap until they have been at their fullest.
        plan.heap_slack = 256 << 10;
    }
    expect_flat_memory(plan);
}

TEST_P(Soak, ALeakOfOneSmallBlockForEachCallWouldShow) {
    std::vector<std::unique_ptr<char>> blocks(3600);
    const std::size_t before = heap_bytes();
    std::async(std::launch::async, [&] {
        for (auto &block : blocks) {
            block = std::make_unique<char>();
        }
    }).get();
    EXPECT_GT(heap_bytes(), before + SoakPlan().heap_slack);
}

} // namespace
} // namespace tests
