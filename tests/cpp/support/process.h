// What a test can do to its own process, and learn of it.
#pragma once

#include <gtest/gtest.h>

#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <iostream>

namespace tests {

inline constexpr std::size_t mebibyte = 1 << 20;

/// Ends the process of a death test with the verdict of its checks.
[[noreturn]] inline void exit_with_verdict() {
    const auto &result = *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int part = 0; part < result.total_part_count(); ++part) {
        std::cerr << result.GetTestPartResult(part) << '\n';
    }
    std::exit(result.Failed() ? EXIT_FAILURE : EXIT_SUCCESS);
}

struct Usage {
    std::size_t mapped = 0;
    std::size_t resident = 0;

    Usage() {
        std::ifstream("/proc/self/statm") >> mapped >> resident;
        mapped *= static_cast<std::size_t>(getpagesize());
        resident *= static_cast<std::size_t>(getpagesize());
    }
};

/// Lets the process map only so many more bytes.
class Limit {
public:
    explicit Limit(std::size_t margin) {
        getrlimit(RLIMIT_AS, &before_);
        const rlimit limit{Usage().mapped + margin, before_.rlim_max};
        setrlimit(RLIMIT_AS, &limit);
    }
    Limit(const Limit &) = delete;
    Limit &operator=(const Limit &) = delete;
    ~Limit() { setrlimit(RLIMIT_AS, &before_); }

private:
    rlimit before_{};
};

} // namespace tests

#define EXPECT_PASSES_IN_A_FRESH_PROCESS(checks)                                                                       \
    testing::GTEST_FLAG(death_test_style) = "threadsafe";                                                              \
    EXPECT_EXIT(((checks), exit_with_verdict()), testing::ExitedWithCode(EXIT_SUCCESS), "")
