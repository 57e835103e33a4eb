// The cases that time the published algorithms.
#include "algorithms/algorithms.h"
#include "cases.h"

#include <sealjet/sealjet.h>

#include <algorithm>
#include <stdexcept>

namespace bench {

namespace {

using algorithms::Algorithm;
using algorithms::Backend;
using algorithms::Size;
using algorithms::Task;

const std::vector<Backend> &backends() {
    static const std::vector<Backend> all{algorithms::cpu_backend(), algorithms::emulated_backend(),
                                          algorithms::cuda_backend()};
    return all;
}

const Backend &backend_named(const std::string &name) {
    return *std::find_if(backends().begin(), backends().end(), [&](const Backend &one) { return one.name == name; });
}

std::unique_ptr<algorithms::Machine> open_machine(const std::string &backend) {
    return backend_named(backend).open(std::stoi(sealjet::setting("SEALJET_DEVICE")));
}

void require_machine(const std::string &backend) {
    try {
        open_machine(backend);
    } catch (const std::runtime_error &error) {
        throw std::runtime_error("the published algorithms on " + backend + ": " + error.what());
    }
}

class AlgorithmWorkload : public Workload {
public:
    AlgorithmWorkload(Task task, const Size &size, const Options &options) : problem_(task, size), options_(options) {}

    Result run(const Case &current) override {
        const auto &all = backend_named(current.backend).algorithms;
        const Algorithm &algorithm = *std::find_if(all.begin(), all.end(), [&](const Algorithm &one) {
            return one.task == problem_.task && one.name == current.operation;
        });
        const auto machine = open_machine(current.backend);
        algorithms::Program program(*machine);
        algorithm.build(problem_, program);
        const Job job{[&] { program.run(); }, [&] { machine->wait(); }};
        if (options_.check) {
            verify(algorithm, problem_, program);
        } else {
            job.run();
            job.wait();
        }

        Result result{measure(job, current.mode, options_.pace), {}};
        const double time = microseconds(result.timing.median);
        if (problem_.task == Task::product_chain) {
            const auto products = static_cast<double>(problem_.size.words() * algorithms::chain_length);
            result.counters["per_product_ns"] = 1000 * time / products;
        } else {
            result.counters["table_bytes"] = static_cast<double>(program.table_bytes());
            if (problem_.size.batch > 1) {
                result.counters["per_poly_us"] = time / problem_.size.batch;
            }
        }
        if (current.backend != "cpu") {
            result.counters["launches"] = static_cast<double>(program.launches());
            result.counters["peak_device_bytes"] = static_cast<double>(program.total_bytes());
        }
        return result;
    }

private:
    algorithms::Problem problem_;
    const Options &options_;
};

struct Family {
    std::string name;
    Task task;
    std::vector<Size> sizes;
};

/// Every degree in the range with every width, and then the batches.
std::vector<Size> sizes(unsigned first_log_degree, unsigned last_log_degree, const std::vector<unsigned> &widths,
                        const std::vector<Size> &others) {
    std::vector<Size> all;
    for (const unsigned bits : widths) {
        for (unsigned log_degree = first_log_degree; log_degree <= last_log_degree; ++log_degree) {
            all.push_back({log_degree, bits});
        }
    }
    all.insert(all.end(), others.begin(), others.end());
    return all;
}

std::vector<Family> families() {
    // Beside the papers' 30 and 62 bits, the widest moduli of Dhem and Quisquater's reduction and of FP64.
    const std::vector<unsigned> reduced_widths{28, 30, 50, 60, 62};
    // A batch has 2^24 words, which no cache holds.
    const auto negacyclic = sizes(11, 16, {30, 62}, {{11, 62, 8192}, {14, 62, 1024}, {16, 30, 256}, {16, 62, 256}});
    return {
        {"reduce", Task::product_chain, sizes(12, 12, reduced_widths, sizes(20, 20, reduced_widths, {}))},
        {"cyclic", Task::cyclic_transform, sizes(10, 14, {30, 60}, {{10, 60, 16384}, {11, 60, 8192}})},
        {"negacyclic", Task::negacyclic_transform, negacyclic},
        {"negacyclic_inverse", Task::negacyclic_inverse, negacyclic},
        {"polymul", Task::negacyclic_product, sizes(11, 16, {30, 62}, {{11, 62, 8192}, {16, 62, 256}})},
    };
}

std::string name_of(const Size &size) {
    return 'n' + std::to_string(size.log_degree) + "_q" + std::to_string(size.modulus_bits) +
           (size.batch > 1 ? "_x" + std::to_string(size.batch) : "");
}

void add_group(const Family &family, const std::string &set, const Size &size, std::vector<Case> &cases) {
    const auto group = std::make_shared<const Group>(
        Group{family.name, set, require_machine, [task = family.task, size](const auto &, const Options &options) {
                  return std::make_unique<AlgorithmWorkload>(task, size, options);
              }});
    for (const Backend &backend : backends()) {
        for (const Algorithm &algorithm : backend.algorithms) {
            for (const Mode &mode : resident_modes()) {
                if (algorithm.task == family.task && algorithm.takes(size)) {
                    cases.push_back({backend.name, group, algorithm.name, mode});
                }
            }
        }
    }
}

} // namespace

void add_algorithm_cases(const Options &options, std::vector<Case> &cases) {
    for (const Family &family : families()) {
        for (const Size &size : family.sizes) {
            add_group(family, name_of(size), size, cases);
        }
        if (const auto &custom = options.custom) {
            const auto bits = static_cast<unsigned>(custom->prime_bits.front());
            add_group(family, "custom", {custom->log_degree, bits, custom->polynomials}, cases);
        }
    }
}

std::string gpu_name() {
    try {
        return open_machine("cuda")->description();
    } catch (const std::runtime_error &error) {
        return std::string("unknown: ") + error.what();
    }
}

} // namespace bench
