// The cases that time servers from a request's bytes to its reply's, each in a new process.
#include "cases.h"
#include "library.h"
#include "services/roles.h"
#include "services/service.h"

#include <algorithm>
#include <iomanip>

namespace bench {

namespace {

constexpr std::array service_backends{"off", "cpu", "emulated", "cuda", "auto"};

constexpr std::size_t requests = 8;
/// Stock SEAL takes up to half a minute for one, and its pools are warm after the first.
constexpr std::size_t stock_requests = 2;

std::string hexadecimal(std::size_t digest) {
    std::ostringstream text;
    text << std::hex << std::setfill('0') << std::setw(16) << digest;
    return text.str();
}

/// The clients' messages of one service, and the digests of the replies so far.
class ServiceWorkload : public Workload {
public:
    ServiceWorkload(services::Task task, const Options &options)
        : options_(options), task_(std::move(task)), messages_(services::run_clients(task_)) {}

    Result run(const Case &current) override {
        if (options_.check && current.backend != "off" && digests_.empty()) {
            serve("off");
        }
        const services::ServerReport report = serve(current.backend);
        std::vector<Seconds> later(report.times.begin() + static_cast<std::ptrdiff_t>(report.times.size() / 2),
                                   report.times.end());
        std::sort(later.begin(), later.end());
        return {{later[later.size() / 2], later.front(), later.back(), 1},
                {{"first_us", microseconds(report.preparation + report.times.front())},
                 {"peak_mib", report.peak_mib},
                 {"accelerated_calls", static_cast<double>(report.accelerated_calls)},
                 {"device_calls", static_cast<double>(report.device_calls)}},
                "digests " + hexadecimal(report.digests.front()) + " " + hexadecimal(report.digests.back())};
    }

private:
    services::ServerReport serve(const std::string &backend) {
        services::Task task = task_;
        task.requests = backend == "off" ? options_.pace.calls.value_or(stock_requests) : task.requests;
        services::ServerReport report = services::run_server(task, backend, messages_);
        // Some calls stay on the host under every backend, such as the loads of seeded objects.
        const bool is_as_named = backend == "auto" || (report.device_calls > 0) == is_device(backend);
        if ((report.accelerated_calls == 0) != (backend == "off") || report.declined_calls > 0 || !is_as_named) {
            throw std::runtime_error("the calls did not run on " + backend);
        }
        for (std::size_t request = 0; request < report.digests.size() && options_.check; request++) {
            if (request == digests_.size()) {
                digests_.push_back(report.digests[request]);
            } else if (report.digests[request] != digests_[request]) {
                throw std::runtime_error("reply " + std::to_string(request) + " differs from an earlier backend's");
            }
        }
        return report;
    }

    const Options &options_;
    services::Task task_;
    services::File messages_;
    std::vector<std::size_t> digests_;
};

void add_group(const services::Task &task, std::vector<Case> &cases) {
    const auto make_workload = [task](const std::vector<Case> &, const Options &options) {
        return std::make_unique<ServiceWorkload>(task, options);
    };
    const auto group = std::make_shared<const Group>(
        Group{"service", task.custom ? "custom" : "full", require_library_backend, make_workload});
    const Mode mode{"threads:" + std::to_string(task.threads), Mode::Kind::threads, task.threads};
    for (const char *backend : service_backends) {
        cases.push_back({backend, group, task.service, mode});
    }
}

} // namespace

void add_service_cases(const Options &options, std::vector<Case> &cases) {
    for (const services::Listing &listing : services::all_services()) {
        for (const unsigned threads : listing.threads) {
            services::Task task{listing.name, threads, options.pace.calls.value_or(requests), std::nullopt};
            add_group(task, cases);
            if (options.custom) {
                task.custom = parameter_sets(options).back();
                add_group(task, cases);
            }
        }
    }
}

} // namespace bench
