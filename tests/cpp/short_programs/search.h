// Runs many short programs, and shrinks one that fails.
//
// A failure may be a crash or a hang, so all programs run in child processes. The parent never uses SEAL.
#pragma once

#include "program.h"

#include <chrono>
#include <optional>

namespace tests::short_programs {

struct Search {
    Family family = Family::tiny;
    std::uint64_t first = 0;
    std::uint64_t count = 0;
    unsigned jobs = 1;
    /// A program that takes longer has hung.
    std::chrono::seconds patience{120};
    /// Counts of the statistics, such as a shortcut's, that the programs together have to raise above zero.
    std::vector<std::string> expected;
};

/// Prints what it finds, and returns whether all programs passed and all expected counts rose.
bool run(const Search &search);

} // namespace tests::short_programs
