// The command line.
#pragma once

#include "timing.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace bench {

/// A user's own parameters.
struct CustomSet {
    unsigned log_degree;
    /// The last one is the special prime.
    std::vector<int> prime_bits;
    std::optional<std::uint64_t> plain_modulus = std::nullopt;
    /// The batch of a plan or a comparison algorithm.
    std::uint32_t polynomials = 1;
};

struct Options {
    /// As they were given, for the record.
    std::string arguments;
    std::optional<CustomSet> custom;
    /// Regular expressions that the name of a case must all match. A leading '-' inverts one.
    std::vector<std::string> filters;
    Pace pace;
    bool check = true;
    bool list = false;
    /// False when the user asks for one of Google Benchmark's own formats.
    bool compact = true;
};

/// Also initializes Google Benchmark. Throws std::invalid_argument for an argument that neither understands.
Options parse_options(int argc, char **argv);

} // namespace bench
