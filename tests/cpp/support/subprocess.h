// A fresh process with environment variables of its own, for what sealjet does only at start-up or exit.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tests {

struct ChildResult {
    bool succeeded;
    /// Standard output and standard error together.
    std::string output;
};

/// The argument that makes the test program run child_main() in place of the tests.
inline constexpr const char *child_flag = "--child";

/// A small SEAL program: two additions of ciphertexts of child_operand_bytes each, one call that throws, and a save.
/// It prints the backend that it used, or the message of an unexpected exception.
int child_main();

inline constexpr std::size_t child_operand_bytes = sizeof(std::uint64_t) * 2 * 2 * 1024;

/// Runs child_main() with no SEALJET_ variable but those in `assignments`, each as NAME=VALUE.
ChildResult run_child(std::vector<std::string> assignments);

} // namespace tests
