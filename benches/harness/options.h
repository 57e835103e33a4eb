// The command line.
#pragma once

#include "fixtures/parameters.h"

#include <chrono>
#include <string>
#include <vector>

namespace bench {

struct Options {
    std::vector<fixtures::ParameterSet> sets = fixtures::benchmark_sets();
    /// A regular expression for the names of the cases to run. A leading '-' inverts it.
    std::string filter;
    std::chrono::milliseconds batch_time{10};
    bool check = true;
    bool list = false;
    /// False when the user asks for one of Google Benchmark's own formats.
    bool compact = true;
};

/// Also initializes Google Benchmark. Throws std::invalid_argument for an argument that neither understands.
Options parse_options(int argc, char **argv);

} // namespace bench
