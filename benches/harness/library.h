// What the cases that run on sealjet's own backends share.
#pragma once

#include "fixtures/parameters.h"
#include "fixtures/scoped_setting.h"
#include "options.h"

#include <array>
#include <stdexcept>

namespace bench {

inline constexpr std::array library_backends{"off", "cpu", "emulated", "cuda"};

/// A case's backend without the suffix that stands for a further setting.
inline std::string library_backend(const std::string &backend) {
    return backend.substr(0, backend.find('_'));
}

inline void require_library_backend(const std::string &backend) {
    try {
        const fixtures::ScopedSetting probe("SEALJET_BACKEND", library_backend(backend));
    } catch (const std::runtime_error &error) {
        throw std::runtime_error("sealjet on " + backend + ": " + error.what());
    }
}

inline bool is_device(const std::string &backend) {
    return backend == "cuda" || backend == "emulated";
}

inline void require_calls_on(const std::string &backend, const sealjet::Statistics &counts) {
    const bool as_named = counts.device_calls == (is_device(backend) ? counts.accelerated_calls : 0) &&
                          (backend == "off" || counts.backend == backend);
    if ((counts.accelerated_calls == 0) != (backend == "off") || counts.declined_calls != 0 ||
        !(as_named || backend == "auto")) {
        throw std::runtime_error("the calls did not all run on " + backend + ": " + sealjet::statistics_json());
    }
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
