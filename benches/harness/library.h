// What the cases that run on sealjet's own backends share.
#pragma once

#include "fixtures/parameters.h"
#include "fixtures/scoped_setting.h"
#include "options.h"

#include <array>
#include <stdexcept>

namespace bench {

inline constexpr std::array library_backends{"off", "cpu", "emulated", "cuda"};

inline void require_library_backend(const std::string &backend) {
    try {
        const fixtures::ScopedSetting probe("SEALJET_BACKEND", backend);
    } catch (const std::runtime_error &error) {
        throw std::runtime_error("sealjet on " + backend + ": " + error.what());
    }
}

inline bool is_device(const std::string &backend) {
    return backend == "cuda" || backend == "emulated";
}

/// Gives back what earlier cases left on the current backend's device, or it would count as the next one's.
inline void empty_device_pool() {
    const fixtures::ScopedSetting no_room("SEALJET_DEVICE_MEMORY", "1");
}

/// The named sets, and the user's own.
inline std::vector<fixtures::ParameterSet> parameter_sets(const Options &options) {
    std::vector<fixtures::ParameterSet> sets = fixtures::benchmark_sets();
    if (const auto &custom = options.custom) {
        sets.push_back({"custom", std::size_t{1} << custom->log_degree, custom->prime_bits,
                        custom->plain_modulus.value_or(fixtures::batching_modulus)});
    }
    return sets;
}

} // namespace bench
