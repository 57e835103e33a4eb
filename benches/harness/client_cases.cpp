// The cases that time SEAL's API outside the Evaluator.
#include "cases.h"
#include "client_operations.h"
#include "library.h"

#include <algorithm>

namespace bench {

namespace {

/// A case's backend is one of sealjet's, or a device with the suffix `_secrets`, which adds SEALJET_SECRETS=device.
constexpr std::array client_backends{"off", "cpu", "emulated", "emulated_secrets", "cuda", "cuda_secrets", "auto"};

bool has_secrets_on_device(const std::string &backend) {
    return backend != library_backend(backend);
}

/// Under a device backend most of these calls may rightly run on the host, so only what is promised is required.
void require_calls_on(const std::string &backend, const ClientOperation &operation, const sealjet::Statistics &counts) {
    const bool needs_device = has_secrets_on_device(backend) && operation.follows_secrets;
    // Making a context is no call of a backend.
    const bool has_calls = backend != "off" && operation.name != "context";
    if (counts.declined_calls != 0 || (counts.accelerated_calls != 0) != has_calls ||
        (backend == "cpu" && counts.device_calls != 0) || (needs_device && counts.device_calls == 0)) {
        throw std::runtime_error("the calls did not all run on " + backend + ": " + sealjet::statistics_json());
    }
}

class ClientWorkload : public Workload {
public:
    ClientWorkload(const fixtures::Parameters &parameters, const Options &options)
        : options_(options), client_(parameters) {}

    Result run(const Case &current) override {
        const auto all = client_operations(client_.rig.parameters.scheme);
        const ClientOperation &operation = *std::find_if(
            all.begin(), all.end(), [&](const ClientOperation &one) { return one.name == current.operation; });
        const fixtures::ScopedSetting backend("SEALJET_BACKEND", library_backend(current.backend));
        const fixtures::ScopedSetting secrets("SEALJET_SECRETS",
                                              has_secrets_on_device(current.backend) ? "device" : "host");

        const Trial trial = operation.prepare(client_);
        trial.run();
        if (options_.check && current.backend != "off" && trial.result() != stock_result(operation)) {
            throw std::runtime_error("the result differs from stock SEAL's");
        }
        sealjet::synchronize();

        sealjet::reset_statistics();
        Result result{measure({trial.run, sealjet::synchronize}, current.mode, options_.pace), {}};
        const sealjet::Statistics counts = sealjet::statistics();
        require_calls_on(current.backend, operation, counts);
        result.counters["accelerated_calls"] = static_cast<double>(counts.accelerated_calls);
        result.counters["device_calls"] = static_cast<double>(counts.device_calls);
        result.counters["bytes_moved"] = static_cast<double>(counts.bytes_uploaded + counts.bytes_downloaded);
        return result;
    }

private:
    const std::string &stock_result(const ClientOperation &operation) {
        if (stock_results_.count(operation.name) == 0) {
            const auto stock = fixtures::stock_seal();
            const Trial trial = operation.prepare(client_);
            trial.run();
            stock_results_[operation.name] = trial.result();
        }
        return stock_results_.at(operation.name);
    }

    const Options &options_;
    const Client client_;
    std::map<std::string, std::string> stock_results_;
};

void add_group(seal::scheme_type scheme, const fixtures::ParameterSet &set, std::vector<Case> &cases) {
    const auto make_workload = [scheme, set](const std::vector<Case> &, const Options &options) {
        fixtures::Parameters parameters(scheme, set.degree, set.prime_bits, set.plain_modulus);
        parameters.lower_levels = false;
        const auto stock = fixtures::stock_seal();
        return std::make_unique<ClientWorkload>(parameters, options);
    };
    const auto group = std::make_shared<const Group>(
        Group{fixtures::scheme_name(scheme) + "_client", set.name, require_library_backend, make_workload});
    for (const ClientOperation &operation : client_operations(scheme)) {
        for (const char *backend : client_backends) {
            cases.push_back({backend, group, operation.name, {"latency", Mode::Kind::latency}});
        }
    }
}

} // namespace

void add_client_cases(const Options &options, std::vector<Case> &cases) {
    for (const auto &set : parameter_sets(options)) {
        for (const auto scheme : fixtures::schemes) {
            add_group(scheme, set, cases);
        }
    }
}

} // namespace bench
