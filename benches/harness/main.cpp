// sealjet-bench: times SEAL's API on stock SEAL and on each backend. See --help.
#include "cases.h"
#include "options.h"
#include "reporter.h"
#include "workload.h"

#include <benchmark/benchmark.h>
#include <sealjet/sealjet.h>

#include <cstdlib>
#include <iostream>
#include <optional>
#include <stdexcept>

namespace bench {

namespace {

/// Runs cases with one workload alive at a time, since the largest takes ten gigabytes.
class Runner {
public:
    Runner(const std::vector<Case> &cases, const Options &options) : cases_(cases), options_(options) {}

    void run(const Case &current, benchmark::State &state) {
        try {
            if (!workload_ || !workload_->serves(current)) {
                workload_.emplace(current, cases_, options_);
            }
            workload_->run(current, state);
        } catch (const std::exception &error) {
            std::cerr << current.name() << " FAILED: " << error.what() << '\n';
            state.SkipWithError(error.what());
            failed_ = true;
        }
    }

    bool failed() const { return failed_; }

private:
    const std::vector<Case> &cases_;
    const Options &options_;
    std::optional<Workload> workload_;
    bool failed_ = false;
};

bool run_cases(const std::vector<Case> &cases, const Options &options) {
    for (const char *name : {"SEALJET_SIMD", "SEALJET_THREADS", "SEALJET_TWIDDLES"}) {
        benchmark::AddCustomContext(name, sealjet::setting(name));
    }
    benchmark::AddCustomContext("SEAL", SEAL_VERSION);
    benchmark::AddCustomContext("results_checked", options.check ? "yes" : "no");

    Runner runner(cases, options);
    for (const Case &current : cases) {
        // The one iteration is a whole measurement, since Google Benchmark's own loop has no wait after a batch.
        benchmark::RegisterBenchmark(current.name().c_str(),
                                     [&](benchmark::State &state) { runner.run(current, state); })
            ->Iterations(1)
            ->UseManualTime()
            ->Unit(benchmark::kMicrosecond);
    }
    CompactReporter reporter(cases.size());
    benchmark::RunSpecifiedBenchmarks(options.compact ? &reporter : nullptr, ".");
    benchmark::Shutdown();
    return !runner.failed();
}

bool run(const Options &options) {
    std::vector<Case> cases = select_cases(options);
    if (options.list) {
        for (const Case &listed : cases) {
            std::cout << listed.name() << '\n';
        }
        return true;
    }
    drop_unavailable(cases);
    if (cases.empty()) {
        throw std::invalid_argument("no case that can run here matches '" + options.filter + "'");
    }
    return run_cases(cases, options);
}

} // namespace

} // namespace bench

int main(int argc, char **argv) {
    try {
        return bench::run(bench::parse_options(argc, argv)) ? EXIT_SUCCESS : EXIT_FAILURE;
    } catch (const std::exception &error) {
        std::cerr << "sealjet-bench: " << error.what() << '\n';
        return EXIT_FAILURE;
    }
}
