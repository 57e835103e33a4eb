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
        << '/' << total << ' ' << std::left << std::setw(name_width_) << name << std::right << std::setw(11) << time
        << " us";
    if (name == "off" + kind) {
        stock_times_[kind] = time;
    } else if (const auto stock = stock_times_.find(kind); stock != stock_times_.end()) {
        out << std::setw(9) << stock->second / time << "x stock";
    }
    const auto show = [&](const char *counter, double unit, int decimals, const char *label) {
        if (const auto found = run.counters.find(counter); found != run.counters.end() && found->second.value > 0) {
            out << "  " << std::setprecision(decimals) << found->second.value / unit << label;
        }
    };
    show("per_poly_us", 1, 3, " us/poly");
    show("per_product_ns", 0.001, 2, " ps/product");
    show("first_us", 1000, 0, " ms to the first reply");
    show("peak_mib", 1, 0, " MiB");
    show("table_bytes", 1 << 10, 1, " KiB of tables");
    show("peak_device_bytes", 1 << 20, 1, " MiB on the device");
    out << '\n' << std::flush;
}

} // namespace bench
