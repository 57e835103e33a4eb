// The cases that time whole queries, each up to its result on the host.
#include "cases.h"
#include "fixtures/snapshot.h"
#include "library.h"
#include "programs.h"

#include <set>

namespace bench {

namespace {

/// The suffix `_immediate` adds SEALJET_TRANSPARENCY=immediate.
constexpr std::array program_backends{
    "off",  "cpu",           "cpu_immediate", "emulated", "emulated_immediate", "cuda", "cuda_immediate",
    "auto", "auto_immediate"};

/// So many queries come before the timed ones, for `auto` to settle and for keys to be prepared.
constexpr int WARM_UP_QUERIES = 6;

class ProgramWorkload : public Workload {
public:
    ProgramWorkload(const Program &program, const Options &options)
        : options_(options),
          rig_({program.scheme, program.set.degree, program.set.prime_bits, program.set.plain_modulus}),
          query_(program.prepare(rig_, program.size)) {}

    Result run(const Case &current) override {
        const bool is_stock = current.backend == "off";
        if (options_.check && !is_stock && stock_result_.empty()) {
            const auto stock = fixtures::stock_seal();
            stock_result_ = {fixtures::snapshot("the result", query_())};
        }
        const std::string name = library_backend(current.backend);
        const fixtures::ScopedSetting backend("SEALJET_BACKEND", name);
        const fixtures::ScopedSetting transparency("SEALJET_TRANSPARENCY",
                                                   name == current.backend ? "late" : "immediate");
        empty_device_pool();
        seal::Ciphertext answer;
        const Call run = [&] {
            answer = query_();
            static_cast<void>(answer.data());
        };
        for (int query = 0; query < (is_stock ? 0 : WARM_UP_QUERIES); query++) {
            run();
        }

        sealjet::reset_statistics();
        Result result{measure({run, [] {}}, current.mode, options_.pace), {}};
        const sealjet::Statistics counts = sealjet::statistics();
        require_calls_on(name, counts);
        const std::vector<fixtures::Snapshot> actual = {fixtures::snapshot("the result", answer)};
        stock_result_ = is_stock ? actual : stock_result_;
        if (const std::string difference = options_.check ? first_difference(stock_result_, actual) : "";
            !difference.empty()) {
            throw std::runtime_error(difference);
        }
        result.label = name == "auto" ? "ended on " + counts.backend : "";
        result.counters["bytes_moved"] = static_cast<double>(counts.bytes_uploaded + counts.bytes_downloaded);
        return result;
    }

private:
    const Options &options_;
    fixtures::Rig rig_;
    Query query_;
    std::vector<fixtures::Snapshot> stock_result_;
};

void add_group(const Program &program, std::vector<Case> &cases) {
    const auto make_workload = [program](const std::vector<Case> &, const Options &options) {
        // Operands that are made on the CPU start on the host, whichever backend comes first.
        const fixtures::ScopedSetting cpu("SEALJET_BACKEND", "cpu");
        return std::make_unique<ProgramWorkload>(program, options);
    };
    const auto group =
        std::make_shared<const Group>(Group{"program", program.set.name, require_library_backend, make_workload});
    for (const char *backend : program_backends) {
        cases.push_back({backend, group, program.name, {"latency", Mode::Kind::latency}});
    }
}

} // namespace

void add_program_cases(const Options &options, std::vector<Case> &cases) {
    std::set<std::string> names;
    for (const Program &program : programs()) {
        add_group(program, cases);
        if (options.custom && names.insert(program.name).second) {
            add_group({program.name, program.scheme, parameter_sets(options).back(), 2, program.prepare}, cases);
        }
    }
}

} // namespace bench
