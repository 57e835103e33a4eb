#include "support/backends.h"

#include <stdexcept>

namespace tests {

std::vector<Configuration> every_backend() {
    auto all = device_backends();
    all.insert(all.begin(), {"cpu", "cpu", {}});
    return all;
}

std::vector<Configuration> device_backends() {
    return {{"emulated", "emulated", {}}, {"cuda", "cuda", {}}};
}

std::vector<Configuration> several_devices() {
    return {{"two_emulated", "emulated", {{"SEALJET_DEVICE", "0,0"}}},
            {"four_emulated", "emulated", {{"SEALJET_DEVICE", "0,0,0,0"}}},
            {"two_cuda", "cuda", {{"SEALJET_DEVICE", "0,0"}}}};
}

std::vector<Configuration> every_route() {
    auto all = every_backend();
    all.push_back(automatic());
    return all;
}

Configuration automatic() {
    // Naming the emulator first starts it, which `auto` alone would do only for a long program. Its choices
    // depend on the number of threads.
    return {
        "auto", "emulated", {{"SEALJET_DEVICE", "emulated"}, {"SEALJET_BACKEND", "auto"}, {"SEALJET_THREADS", "2"}}};
}

std::vector<Configuration> arithmetic_of(const std::string &backend) {
    if (backend == "cpu") {
        return {{"cpu_scalar", backend, {{"SEALJET_SIMD", "scalar"}}},
                {"cpu_avx2", backend, {{"SEALJET_SIMD", "avx2"}}},
                {"cpu_avx512", backend, {{"SEALJET_SIMD", "avx512"}}},
                {"cpu_avx512ifma", backend, {{"SEALJET_SIMD", "avx512ifma"}}}};
    }
    return {{backend + "_performance", backend, {{"SEALJET_TWIDDLES", "performance"}}},
            {backend + "_memory", backend, {{"SEALJET_TWIDDLES", "memory"}}},
            {backend + "_integer", backend, {{"SEALJET_FP64", "off"}}}};
}

std::vector<Configuration> every_arithmetic() {
    std::vector<Configuration> all;
    for (const auto &configuration : every_backend()) {
        const auto variants = arithmetic_of(configuration.backend);
        all.insert(all.end(), variants.begin(), variants.end());
    }
    return all;
}

void BackendTest::SetUp() {
    try {
        settings_.emplace_front("SEALJET_BACKEND", GetParam().backend);
        // Tests keep raw pointers, whatever the environment says.
        settings_.emplace_front("SEALJET_POINTERS", "stable");
        settings_.emplace_front("SEALJET_TRANSPARENCY", "late");
        // Every call then goes to the backend under test. The tests of the default ask for it.
        settings_.emplace_front("SEALJET_SECRETS", "device");
        for (const auto &[name, value] : GetParam().settings) {
            settings_.emplace_front(name, value);
        }
    } catch (const std::runtime_error &error) {
        ASSERT_NE(GetParam().backend, "emulated") << error.what();
        GTEST_SKIP() << error.what();
    }
    sealjet::reset_statistics();
}

} // namespace tests
