// One line for each case, with the progress and the speed-up over stock SEAL.
#pragma once

#include <benchmark/benchmark.h>

#include <map>
#include <string>
#include <vector>

namespace bench {

class CompactReporter : public benchmark::BenchmarkReporter {
public:
    CompactReporter(std::size_t case_count, std::size_t name_width)
        : case_count_(case_count), name_width_(static_cast<int>(name_width)) {}

    bool ReportContext(const Context &context) override;
    void ReportRuns(const std::vector<Run> &runs) override;

private:
    void print(const Run &run);

    std::size_t case_count_;
    int name_width_;
    /// By the name of the case, less its backend.
    std::map<std::string, double> stock_times_;
};

} // namespace bench
