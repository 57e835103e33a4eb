// A long run of calls and contexts, over which memory has to stay flat.
#pragma once

#include <cstddef>

namespace tests {

struct SoakPlan {
    /// Each round has a new context with new primes, and many calls in one that lasts.
    std::size_t rounds = 1001;
    std::size_t calls_per_round = 1000;
    /// Far less than the smallest allocation, of 32 bytes, for each call.
    std::size_t heap_slack = 64 << 10;
    /// Not with a driver that skips its launches.
    bool checks_results = true;
};

/// Adds a test failure if the heap, the resident set or the device's memory grows after the first few rounds.
void expect_flat_memory(const SoakPlan &plan);

/// The bytes that all threads have from malloc.
std::size_t heap_bytes();

} // namespace tests
