// A short comparison of a backend with SEAL's own code.
#pragma once

#include <string>

struct Verdict {
    bool passed;
    std::string text;
};

/// Runs the main operations of all three schemes on `backend`, which has to start, and leaves that one set.
Verdict self_test(const std::string &backend);
