// sealjet-bench: times SEAL's API on stock SEAL and on each backend, and published algorithms. See --help.
#include "cases.h"
#include "options.h"
#include "reporter.h"
#include "services/roles.h"

#include <benchmark/benchmark.h>
#include <seal/util/config.h>
#include <sealjet/sealjet.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <stdexcept>

namespace bench {

namespace {

/// Runs cases with one workload alive at a time, since the largest takes ten gigabytes.
class Runner {
public:
    Runner(const std::vector<Case> &cases, const Options &options) : cases_(cases), options_(options) {}

    void run(const Case &current, benchmark::State &state) {
        try {
            for ([[maybe_unused]] const auto iteration : state) {
                record(workload_of(current).run(current), state);
            }
        } catch (const std::exception &error) {
            std::cerr << current.name() << " FAILED: " << error.what() << '\n';
            state.SkipWithError(error.what());
            failed_ = true;
        }
    }

    bool failed() const { return failed_; }

private:
    Workload &workload_of(const Case &current) {
        if (!workload_ || group_ != current.group.get()) {
            workload_.reset();
            group_ = current.group.get();
            std::vector<Case> members;
            std::copy_if(cases_.begin(), cases_.end(), std::back_inserter(members),
                         [&](const Case &other) { return other.group == current.group; });
            workload_ = group_->make_workload(members, options_);
        }
        return *workload_;
    }

    static void record(const Result &result, benchmark::State &state) {
        state.SetIterationTime(result.timing.median.count());
        state.SetLabel(result.label);
        state.counters.insert(result.counters.begin(), result.counters.end());
        state.counters["fastest_us"] = microseconds(result.timing.fastest);
        state.counters["slowest_us"] = microseconds(result.timing.slowest);
        state.counters["calls_per_batch"] = static_cast<double>(result.timing.calls_per_batch);
    }

    const std::vector<Case> &cases_;
    const Options &options_;
    const Group *group_ = nullptr;
    std::unique_ptr<Workload> workload_;
    bool failed_ = false;
};

std::string processor_name() {
    std::ifstream info("/proc/cpuinfo");
    for (std::string line; std::getline(info, line);) {
        if (const auto colon = line.find(": "); line.rfind("model name", 0) == 0 && colon != std::string::npos) {
            return line.substr(colon + 2);
        }
    }
    return "unknown";
}

void describe_run(const std::vector<Case> &cases, const Options &options) {
    for (const char *name : {"SEALJET_SIMD", "SEALJET_THREADS", "SEALJET_TWIDDLES", "SEALJET_FP64"}) {
        benchmark::AddCustomContext(name, sealjet::setting(name));
    }
    benchmark::AddCustomContext("SEAL", SEAL_VERSION);
    benchmark::AddCustomContext("results_checked", options.check ? "yes" : "no");
    benchmark::AddCustomContext("arguments", options.arguments);
    benchmark::AddCustomContext("cpu", processor_name());
    const auto is_on_gpu = [](const Case &listed) { return listed.backend.rfind("cuda", 0) == 0; };
    if (std::any_of(cases.begin(), cases.end(), is_on_gpu)) {
        benchmark::AddCustomContext("gpu", gpu_name());
    }
}

bool run_cases(const std::vector<Case> &cases, const Options &options) {
    describe_run(cases, options);
    Runner runner(cases, options);
    std::size_t name_width = 0;
    for (const Case &current : cases) {
        name_width = std::max(name_width, current.name().size());
        // The one iteration is a whole measurement, since Google Benchmark's own loop has no wait after a batch.
        benchmark::RegisterBenchmark(current.name().c_str(),
                                     [&](benchmark::State &state) { runner.run(current, state); })
            ->Iterations(1)
            ->UseManualTime()
            ->Unit(benchmark::kMicrosecond);
    }
    CompactReporter reporter(cases.size(), name_width);
    benchmark::RunSpecifiedBenchmarks(options.compact ? &reporter : nullptr, ".");
    benchmark::Shutdown();
    return !runner.failed();
}

bool run(const Options &options) {
    std::vector<Case> cases = select_cases(options);
    if (cases.empty()) {
        throw std::invalid_argument("no case matches; --benchmark_list_tests alone prints them all");
    }
    if (options.list) {
        for (const Case &listed : cases) {
            std::cout << listed.name() << '\n';
        }
        return true;
    }
    drop_unavailable(cases);
    if (cases.empty()) {
        throw std::runtime_error("none of the matching cases can run here");
    }
    return run_cases(cases, options);
}

} // namespace

} // namespace bench

int main(int argc, char **argv) {
    try {
        if (argc > 1 && std::string(argv[1]) == bench::services::role_flag) {
            bench::services::play_role({argv + 2, argv + argc});
            return EXIT_SUCCESS;
        }
        return bench::run(bench::parse_options(argc, argv)) ? EXIT_SUCCESS : EXIT_FAILURE;
    } catch (const std::exception &error) {
        std::cerr << "sealjet-bench: " << error.what() << '\n';
        return EXIT_FAILURE;
    }
}
