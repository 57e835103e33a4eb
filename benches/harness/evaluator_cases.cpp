// The cases that time SEAL's API.
#include "cases.h"
#include "fixtures/snapshot.h"
#include "library.h"
#include "operations.h"
#include "ring.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <future>

namespace bench {

namespace {

fixtures::Parameters parameters_of(seal::scheme_type scheme, const fixtures::ParameterSet &set) {
    fixtures::Parameters parameters(scheme, set.degree, set.prime_bits, set.plain_modulus);
    // Only CKKS has cases that leave the top level.
    parameters.lower_levels = scheme == seal::scheme_type::ckks;
    return parameters;
}

std::vector<fixtures::Snapshot> snapshots(const Outputs &outputs) {
    return {fixtures::snapshot("ciphertext", outputs.cipher), fixtures::snapshot("plaintext", outputs.plain),
            fixtures::snapshot("values", outputs.values)};
}

/// Asking for an object's address brings it to the host.
void touch(Outputs &outputs) {
    benchmark::DoNotOptimize(outputs.cipher.data());
    benchmark::DoNotOptimize(outputs.plain.data());
}

bool switches_keys(const Operation &operation) {
    return operation.name == "rotate" || operation.name.rfind("mul_relin", 0) == 0;
}

bool has_used_cuda() {
    sealjet::synchronize();
    const sealjet::Statistics counts = sealjet::statistics();
    return counts.device_calls != 0 && counts.backend == "cuda";
}

bool has_counted(const std::string &shortcut) {
    return sealjet::statistics_json().find(shortcut) != std::string::npos;
}

/// Returns false if so many calls have passed that preparing their key would have paid long before.
bool repeat_until_prepared(const Call &call) {
    constexpr int most_calls = 100;
    sealjet::reset_statistics();
    for (int calls = 0; calls < most_calls; calls++) {
        call();
        if (has_counted("decomposed_key")) {
            return true;
        }
    }
    return false;
}

/// The context, keys, operands and stock SEAL's results of one scheme and set.
class EvaluatorWorkload : public Workload {
public:
    EvaluatorWorkload(const fixtures::Parameters &parameters, const std::vector<Case> &cases, const Options &options)
        : options_(options), rig_(parameters) {
        const auto stock = fixtures::stock_seal();
        inputs_ = make_inputs(rig_, rig_.top());
        const auto levels = rig_.levels();
        for (const Case &listed : cases) {
            if (const std::size_t limbs = listed.mode.limbs; limbs != 0 && lower_inputs_.count(limbs) == 0) {
                lower_inputs_[limbs] = make_inputs(rig_, levels.at(levels.size() - limbs));
            }
        }
        if (options.check) {
            compute_stock_results(cases);
        }
    }

    Result run(const Case &current) override {
        const Operation &operation = operation_of(current);
        const Inputs host_inputs = inputs_for(current);
        const fixtures::ScopedSetting backend("SEALJET_BACKEND", current.backend);
        empty_device_pool();
        // A plaintext from the host is decoded there unless secrets may leave it.
        const fixtures::ScopedSetting secrets("SEALJET_SECRETS", operation.name == "decode" ? "device" : "host");
        // Otherwise the time of a key switch on the CPU would depend on how many earlier cases have used its key.
        const bool is_prepared = current.mode.name == "prepared";
        const fixtures::ScopedSetting cache("SEALJET_HOST_CACHE",
                                            is_prepared ? sealjet::setting("SEALJET_HOST_CACHE") : "0");
        const bool is_queued = current.mode.kind == Mode::Kind::queued || current.mode.kind == Mode::Kind::threads;
        const std::size_t sets = is_queued ? Ring::sets_in_cache(host_inputs) : 1;
        Ring ring(host_inputs, std::max(sets, current.mode.batch));
        Inputs &inputs = ring.first().inputs;
        Outputs &outputs = ring.first().outputs;
        const auto another_run = [&]() -> Call {
            Ring own(host_inputs, sets);
            own.warm_up(operation, rig_);
            own.rotate_on(operation);
            sealjet::reset_statistics();
            return [&, own = std::move(own)]() mutable { own.run(operation, rig_); };
        };
        const Job job{[&] { ring.run(operation, rig_); }, sealjet::synchronize,
                      [&] { return time_cold(operation, host_inputs); }, another_run,
                      [&] {
                          expose(inputs);
                          touch(outputs);
                      }};

        sealjet::reset_statistics();
        ring.warm_up(operation, rig_);
        check_against_stock(current, outputs);
        ring.rotate_on(operation);
        // A GPU prepares a large key within its first few dozen calls. That would fall among the timed ones.
        const bool prepares = is_prepared || (switches_keys(operation) && !options_.pace.calls && has_used_cuda());
        const bool has_prepared_key = prepares && repeat_until_prepared([&] { ring.run(operation, rig_); });
        if (prepares) {
            Outputs with_prepared_key;
            operation.run(rig_, separate_copy(host_inputs), with_prepared_key);
            check_against_stock(current, with_prepared_key);
        }
        job.wait();

        sealjet::reset_statistics();
        Result result{measure(job, current.mode, options_.pace), {}};
        const sealjet::Statistics counts = sealjet::statistics();
        require_calls_on(current.backend, counts);
        if (has_counted("hoisted_rotation")) {
            throw std::runtime_error("the timed rotations shared their work");
        }
        const bool on_device = counts.device_calls != 0;
        result.label = current.backend == "auto" ? "ended on " + counts.backend : "";
        if (is_prepared != has_prepared_key) {
            result.label += result.label.empty() ? "" : ", ";
            result.label += is_prepared ? "no key was prepared" : "with a prepared key";
        }
        result.counters["bytes_moved"] = static_cast<double>(counts.bytes_uploaded + counts.bytes_downloaded);
        // An earlier case's tables and keys may still be on the device.
        result.counters["table_bytes"] = on_device ? static_cast<double>(counts.table_bytes) : 0;
        result.counters["peak_device_bytes"] = on_device ? static_cast<double>(counts.peak_device_bytes) : 0;
        if (operation.is_transform()) {
            result.counters["per_poly_us"] = microseconds(result.timing.median) / static_cast<double>(inputs.a.size());
        }
        return result;
    }

private:
    /// An operation, and its mode's number of limbs.
    using Task = std::pair<std::string, std::size_t>;

    static Task task_of(const Case &current) { return {current.operation, current.mode.limbs}; }

    const Operation &operation_of(const Case &current) const {
        const auto &all = operations(rig_.parameters.scheme);
        return *std::find_if(all.begin(), all.end(),
                             [&](const Operation &one) { return one.name == current.operation; });
    }

    Inputs inputs_for(const Case &current) const {
        Inputs inputs = current.mode.limbs == 0 ? inputs_ : lower_inputs_.at(current.mode.limbs);
        inputs.a.is_ntt_form() = inputs.b.is_ntt_form() =
            operation_of(current).operand_ntt_form.value_or(inputs.a.is_ntt_form());
        return inputs;
    }

    void check_against_stock(const Case &current, const Outputs &outputs) const {
        if (options_.check && current.backend != "off") {
            const std::string difference = first_difference(stock_results_.at(task_of(current)), snapshots(outputs));
            if (!difference.empty()) {
                throw std::runtime_error(difference);
            }
        }
    }

    /// All at once, since each takes seconds at the largest sets.
    void compute_stock_results(const std::vector<Case> &cases) {
        std::map<Task, std::future<std::vector<fixtures::Snapshot>>> pending;
        for (const Case &listed : cases) {
            if (listed.backend != "off" && pending.count(task_of(listed)) == 0) {
                pending[task_of(listed)] = std::async(std::launch::async, [this, &listed] {
                    Outputs outputs;
                    operation_of(listed).run(rig_, inputs_for(listed), outputs);
                    return snapshots(outputs);
                });
            }
        }
        for (auto &[task, result] : pending) {
            stock_results_[task] = result.get();
        }
    }

    Seconds time_cold(const Operation &operation, const Inputs &host_inputs) const {
        const Inputs inputs = separate_copy(host_inputs);
        Outputs outputs;
        const auto start = Clock::now();
        operation.run(rig_, inputs, outputs);
        touch(outputs);
        return Clock::now() - start;
    }

    const Options &options_;
    fixtures::Rig rig_;
    Inputs inputs_;
    std::map<std::size_t, Inputs> lower_inputs_;
    std::map<Task, std::vector<fixtures::Snapshot>> stock_results_;
};

std::vector<Mode> modes_of(seal::scheme_type scheme, const fixtures::ParameterSet &set, const Operation &operation) {
    std::vector<Mode> modes = all_modes();
    if (scheme == seal::scheme_type::ckks && (operation.name == "rotate" || operation.name == "mul_relin_rescale")) {
        for (std::size_t limbs = 2; limbs + 1 < set.prime_bits.size(); limbs *= 2) {
            modes.push_back({"limbs:" + std::to_string(limbs), Mode::Kind::queued, 1, limbs});
        }
    }
    if (set.degree <= 32768 && (switches_keys(operation) || operation.name == "mul")) {
        modes.push_back({"batch:16", Mode::Kind::queued, 1, 0, 16});
    }
    return modes;
}

void add_group(seal::scheme_type scheme, const fixtures::ParameterSet &set, std::vector<Case> &cases) {
    const auto group = std::make_shared<const Group>(
        Group{fixtures::scheme_name(scheme), set.name, require_library_backend,
              [scheme, set](const std::vector<Case> &members, const Options &options) {
                  return std::make_unique<EvaluatorWorkload>(parameters_of(scheme, set), members, options);
              }});
    for (const Operation &operation : operations(scheme)) {
        for (const Mode &mode : modes_of(scheme, set, operation)) {
            for (const char *backend : library_backends) {
                cases.push_back({backend, group, operation.name, mode});
            }
            cases.push_back({"auto", group, operation.name, mode});
        }
        if (switches_keys(operation)) {
            cases.push_back({"cpu", group, operation.name, {"prepared", Mode::Kind::queued}});
        }
    }
}

} // namespace

void add_evaluator_cases(const Options &options, std::vector<Case> &cases) {
    std::vector<fixtures::ParameterSet> sets = parameter_sets(options);
    // CARM's pairs of N and l are the named sets', except that n15 has one prime too few.
    sets.push_back({"n15_l16", 32768, std::vector<int>(17, 51)});
    for (const auto &set : sets) {
        for (const auto scheme : fixtures::schemes) {
            add_group(scheme, set, cases);
        }
    }
}

} // namespace bench
