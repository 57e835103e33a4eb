// The two processes of a service. The clients write all their messages beforehand, and the server then starts cold.
#pragma once

#include "fixtures/parameters.h"
#include "timing.h"

#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace bench::services {

/// The first argument that makes sealjet-bench play a role in place of its cases.
inline constexpr const char *role_flag = "--service_role";

struct Task {
    std::string service;
    unsigned threads = 1;
    std::size_t requests = 0;
    std::optional<fixtures::ParameterSet> custom;
};

struct ServerReport {
    /// Making the context, loading the keys and preparing the database.
    Seconds preparation{};
    std::vector<Seconds> times;
    /// Of each reply's bytes.
    std::vector<std::size_t> digests;
    /// The most resident memory while it served.
    double peak_mib = 0;
    std::uint64_t accelerated_calls = 0, device_calls = 0, declined_calls = 0;
};

using File = std::unique_ptr<std::FILE, int (*)(std::FILE *)>;

/// Returns a temporary file with the greeting and the requests.
File run_clients(const Task &task);

/// `messages` may have more requests than the task asks for.
ServerReport run_server(const Task &task, const std::string &backend, const File &messages);

/// The `main` of either process. `arguments` are those after the flag.
void play_role(const std::vector<std::string> &arguments);

} // namespace bench::services
