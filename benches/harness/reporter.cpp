#include "reporter.h"

#include <iomanip>
#include <ostream>

namespace bench {

bool CompactReporter::ReportContext(const Context &context) {
    GetOutputStream() << "Median wall time per call, on a host with " << context.cpu_info.num_cpus << " CPUs\n";
    return true;
}

void CompactReporter::ReportRuns(const std::vector<Run> &runs) {
    for (const Run &run : runs) {
        // A case that failed has no counters, and has printed its reason.
        if (run.run_type == Run::RT_Iteration && !run.counters.empty()) {
            print(run);
        }
    }
}

void CompactReporter::print(const Run &run) {
    const std::string &name = run.run_name.function_name;
    const std::string kind = name.substr(name.find('/'));
    const double time = run.GetAdjustedRealTime();
    const std::string total = std::to_string(case_count_);

    std::ostream &out = GetOutputStream();
    out << std::fixed << std::setprecision(1) << std::setw(static_cast<int>(total.size())) << run.family_index + 1
        << '/' << total << ' ' << std::left << std::setw(42) << name << std::right << std::setw(11) << time << " us";
    if (name == "off" + kind) {
        stock_times_[kind] = time;
    } else if (const auto stock = stock_times_.find(kind); stock != stock_times_.end()) {
        out << std::setw(9) << stock->second / time << "x stock";
    }
    if (const auto per_poly = run.counters.find("per_poly_us"); per_poly != run.counters.end()) {
        out << "  " << per_poly->second.value << " us/poly";
    }
    out << '\n' << std::flush;
}

} // namespace bench
