// The configurations that a test runs in. A test's name ends in its configuration, such as /cuda or /cpu_avx2.
#pragma once

#include "fixtures/scoped_setting.h"

#include <gtest/gtest.h>

#include <list>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

namespace tests {

struct Configuration {
    std::string name;
    std::string backend;
    std::vector<std::pair<std::string, std::string>> settings;

    bool on_device() const { return backend != "cpu"; }
};

inline std::ostream &operator<<(std::ostream &stream, const Configuration &configuration) {
    return stream << configuration.name;
}

/// Each backend with its default settings.
std::vector<Configuration> every_backend();
std::vector<Configuration> device_backends();
/// Two and four emulated devices, and the GPU named twice.
std::vector<Configuration> several_devices();
/// Each backend, and `auto` with the emulator as its GPU, for tests that hold wherever each call runs.
std::vector<Configuration> every_route();
Configuration automatic();
/// Each way in which a backend can do its arithmetic.
std::vector<Configuration> arithmetic_of(const std::string &backend);
std::vector<Configuration> every_arithmetic();

/// Runs its tests in a configuration, or skips them if the machine lacks it.
class BackendTest : public testing::TestWithParam<Configuration> {
protected:
    void SetUp() override;

private:
    /// The latest comes first, so that they are undone in reverse order.
    std::list<fixtures::ScopedSetting> settings_;
};

} // namespace tests

// NOLINTBEGIN(bugprone-macro-parentheses): a class name cannot stand in parentheses.
/// Declares a suite whose TEST_Ps run in each of the configurations.
#define BACKEND_SUITE(Suite, configurations)                                                                           \
    class Suite : public tests::BackendTest {};                                                                        \
    INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(configurations), testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)
