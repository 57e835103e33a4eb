#include "workload.h"

#include "fixtures/scoped_setting.h"

#include <algorithm>
#include <future>
#include <stdexcept>

namespace bench {

namespace {

fixtures::Parameters parameters_of(const Case &current) {
    const fixtures::ParameterSet &set = *current.set;
    fixtures::Parameters parameters(current.scheme, set.degree, set.prime_bits, set.plain_modulus);
    // Only rescaling leaves the top level.
    parameters.lower_levels = current.scheme == seal::scheme_type::ckks;
    return parameters;
}

std::vector<fixtures::Snapshot> snapshots(const Outputs &outputs) {
    return {fixtures::snapshot("ciphertext", outputs.cipher), fixtures::snapshot("plaintext", outputs.plain),
            fixtures::snapshot("values", outputs.values)};
}

void require_backend(const std::string &backend, const sealjet::Statistics &counts) {
    const bool on_device = backend == "cuda" || backend == "emulated";
    const bool as_named = (counts.accelerated_calls == 0) == (backend == "off") && counts.declined_calls == 0 &&
                          counts.device_calls == (on_device ? counts.accelerated_calls : 0) &&
                          (backend == "off" || counts.backend == backend);
    if (!as_named) {
        throw std::runtime_error("the calls did not all run on " + backend + ": " + sealjet::statistics_json());
    }
}

double microseconds(Seconds time) {
    return std::chrono::duration<double, std::micro>(time).count();
}

} // namespace

Workload::Workload(const Case &first, const std::vector<Case> &selected, const Options &options)
    : first_(first), options_(options), rig_(parameters_of(first)) {
    const auto stock = fixtures::stock_seal();
    inputs_ = make_inputs(rig_);
    if (options.check) {
        compute_stock_results(selected);
    }
}

Inputs Workload::inputs_for(const Operation &operation) const {
    Inputs inputs = inputs_;
    inputs.a.is_ntt_form() = operation.operand_ntt_form.value_or(inputs.a.is_ntt_form());
    return inputs;
}

/// All at once, since each takes seconds at the largest sets.
void Workload::compute_stock_results(const std::vector<Case> &selected) {
    std::map<const Operation *, std::future<std::vector<fixtures::Snapshot>>> pending;
    for (const Case &other : selected) {
        if (serves(other) && other.backend != "off" && pending.count(other.operation) == 0) {
            pending[other.operation] = std::async(std::launch::async, [this, operation = other.operation] {
                Outputs outputs;
                operation->run(rig_, inputs_for(*operation), outputs);
                return snapshots(outputs);
            });
        }
    }
    for (auto &[operation, result] : pending) {
        stock_results_[operation] = result.get();
    }
}

void Workload::run(const Case &current, benchmark::State &state) {
    const Operation &operation = *current.operation;
    const Inputs host_inputs = inputs_for(operation);
    const fixtures::ScopedSetting backend("SEALJET_BACKEND", current.backend);
    Job job{rig_, operation, host_inputs, host_inputs, {}};

    job.run();
    if (options_.check && current.backend != "off") {
        const std::string difference = first_difference(stock_results_.at(&operation), snapshots(job.outputs));
        if (!difference.empty()) {
            throw std::runtime_error(difference);
        }
    }
    sealjet::synchronize();

    sealjet::reset_statistics();
    Timing timing{};
    for ([[maybe_unused]] const auto iteration : state) {
        timing = measure(job, current.mode, options_.batch_time);
        state.SetIterationTime(timing.median.count());
    }
    const sealjet::Statistics counts = sealjet::statistics();
    require_backend(current.backend, counts);

    state.counters["fastest_us"] = microseconds(timing.fastest);
    state.counters["slowest_us"] = microseconds(timing.slowest);
    state.counters["calls_per_batch"] = static_cast<double>(timing.calls_per_batch);
    state.counters["bytes_moved"] = static_cast<double>(counts.bytes_uploaded + counts.bytes_downloaded);
    state.counters["table_bytes"] = static_cast<double>(counts.table_bytes);
    state.counters["peak_device_bytes"] = static_cast<double>(counts.peak_device_bytes);
    if (operation.operand_ntt_form) {
        state.counters["per_poly_us"] = microseconds(timing.median) / static_cast<double>(job.inputs.a.size());
    }
}

} // namespace bench
