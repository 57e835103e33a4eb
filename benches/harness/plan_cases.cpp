// The cases that time sealjet's plans, with SEAL's own transforms as `off` and as the reference.
#include "cases.h"
#include "fixtures/random.h"
#include "library.h"

#include <seal/util/ntt.h>
#include <seal/util/polyarithsmallmod.h>
#include <sealjet/plan.h>

#include <algorithm>

namespace bench {

namespace {

using Words = std::vector<std::uint64_t>;

enum class Action { forward, inverse, multiply };

struct PlanOperation {
    std::string name;
    Action action;
    std::vector<int> prime_bits;
    std::size_t batch = 1;
    int twiddles = SEALJET_TWIDDLES_AUTO;
    int fusion = SEALJET_FUSION_AUTO;

    bool needs_device() const { return twiddles == SEALJET_TWIDDLES_MEMORY || fusion != SEALJET_FUSION_AUTO; }
};

struct PlanSet {
    std::string name;
    unsigned log_degree;
    std::vector<PlanOperation> operations;
};

/// An operation's moduli and operands, and SEAL's way to compute it.
class Stock {
public:
    Stock(unsigned log_degree, const PlanOperation &operation)
        : degree(std::size_t{1} << log_degree), action_(operation.action) {
        const auto primes = seal::CoeffModulus::Create(degree, operation.prime_bits);
        seal::util::CreateNTTTables(static_cast<int>(log_degree), primes, tables_, seal::MemoryManager::GetPool());
        for (const seal::Modulus &prime : primes) {
            moduli.push_back(prime.value());
        }
        words = operation.batch * moduli.size() * degree;
        period_ = std::min<std::size_t>(operation.batch, 7) * moduli.size() * degree;
    }

    const std::size_t degree;
    Words moduli;
    std::size_t words;

    /// It repeats after seven polynomials, which keeps the check of a gigabyte short.
    Words operand(std::uint64_t seed, std::size_t count) const {
        fixtures::Random random(seed);
        Words all(count);
        for (std::size_t i = 0; i < count; ++i) {
            all[i] = i < period_ ? random.below(moduli[i / degree % moduli.size()]) : all[i - period_];
        }
        return all;
    }

    Words target() const { return operand(1, words); }
    Words other() const { return operand(2, action_ == Action::multiply ? words : 0); }

    void run(Words &target, const Words &other) {
        for (std::size_t first = 0; first < target.size(); first += degree) {
            const seal::util::NTTTables &tables = tables_[first / degree % moduli.size()];
            std::uint64_t *limb = &target[first];
            if (action_ != Action::inverse) {
                seal::util::ntt_negacyclic_harvey(limb, tables);
            }
            if (action_ == Action::multiply) {
                spare_.assign(&other[first], &other[first] + degree);
                seal::util::ntt_negacyclic_harvey_lazy(spare_.data(), tables);
                seal::util::dyadic_product_coeffmod(limb, spare_.data(), degree, tables.modulus(), limb);
            }
            if (action_ != Action::forward) {
                seal::util::inverse_ntt_negacyclic_harvey(limb, tables);
            }
        }
    }

    void verify(const Words &result) {
        const auto stock = fixtures::stock_seal();
        Words answer = operand(1, period_);
        run(answer, other());
        for (std::size_t i = 0, place = 0; i < words; ++i, place = place + 1 == period_ ? 0 : place + 1) {
            if (result[i] != answer[place]) {
                throw std::runtime_error("word " + std::to_string(i) + " differs from stock SEAL's");
            }
        }
    }

private:
    Action action_;
    seal::util::Pointer<seal::util::NTTTables> tables_;
    std::size_t period_;
    Words spare_;
};

void check(sealjet_status status) {
    if (status != SEALJET_OK) {
        throw std::runtime_error(sealjet_last_error());
    }
}

using Plan = std::unique_ptr<sealjet_plan, decltype(&sealjet_plan_destroy)>;
using Buffer = std::unique_ptr<sealjet_buffer, decltype(&sealjet_buffer_destroy)>;

Plan make_plan(const std::string &backend, const PlanOperation &operation, const Stock &stock) {
    sealjet_plan_options options{};
    options.backend = backend == "cuda"  ? SEALJET_BACKEND_CUDA
                      : backend == "cpu" ? SEALJET_BACKEND_CPU
                                         : SEALJET_BACKEND_EMULATED;
    options.twiddles = operation.twiddles;
    options.fusion = operation.fusion;
    sealjet_plan *plan = nullptr;
    check(
        sealjet_plan_create(&plan, stock.degree, stock.moduli.data(), stock.moduli.size(), operation.batch, &options));
    return {plan, sealjet_plan_destroy};
}

Buffer upload(const Plan &plan, const Words &words) {
    sealjet_buffer *buffer = nullptr;
    if (!words.empty()) {
        check(sealjet_upload(plan.get(), words.data(), words.size(), &buffer));
    }
    return {buffer, sealjet_buffer_destroy};
}

class PlanWorkload : public Workload {
public:
    PlanWorkload(PlanSet set, const Options &options) : set_(std::move(set)), options_(options) {}

    Result run(const Case &current) override {
        const PlanOperation &operation =
            *std::find_if(set_.operations.begin(), set_.operations.end(),
                          [&](const PlanOperation &one) { return one.name == current.operation; });
        Stock stock(set_.log_degree, operation);
        Result result = current.backend == "off" ? run_stock(current, stock) : run_plan(current, operation, stock);
        if (operation.batch > 1) {
            result.counters["per_poly_us"] = microseconds(result.timing.median) / static_cast<double>(operation.batch);
        }
        return result;
    }

private:
    Result run_stock(const Case &current, Stock &stock) const {
        const auto off = fixtures::stock_seal();
        Words target = stock.target();
        const Words other = stock.other();
        const Job job{[&] { stock.run(target, other); }, [] {}};
        job.run();
        return {measure(job, current.mode, options_.pace), {}};
    }

    Result run_plan(const Case &current, const PlanOperation &operation, Stock &stock) const {
        const fixtures::ScopedSetting backend("SEALJET_BACKEND", current.backend);
        empty_device_pool();
        const std::uint64_t earlier_tables = sealjet::statistics().table_bytes;
        const Plan plan = make_plan(current.backend, operation, stock);
        const std::uint64_t tables = sealjet::statistics().table_bytes - earlier_tables;
        const std::string description = sealjet_plan_description(plan.get());
        if (description.rfind(current.backend + ',', 0) != 0) {
            throw std::runtime_error("the plan is not on " + current.backend + ": " + description);
        }

        Words words = stock.target();
        const Buffer target = upload(plan, words);
        const Buffer other = upload(plan, stock.other());
        const Job job{[&] {
                          check(operation.action == Action::forward ? sealjet_forward_buffer(plan.get(), target.get())
                                : operation.action == Action::inverse
                                    ? sealjet_inverse_buffer(plan.get(), target.get())
                                    : sealjet_multiply_buffer(plan.get(), target.get(), other.get()));
                      },
                      [] { check(sealjet_synchronize()); }};
        job.run();
        if (options_.check) {
            check(sealjet_download(target.get(), words.data(), words.size()));
            stock.verify(words);
        }
        job.wait();

        sealjet::reset_statistics();
        Result result{measure(job, current.mode, options_.pace), {}, description};
        if (is_device(current.backend)) {
            result.counters["table_bytes"] = static_cast<double>(tables);
            result.counters["peak_device_bytes"] = static_cast<double>(sealjet::statistics().peak_device_bytes);
        }
        return result;
    }

    PlanSet set_;
    const Options &options_;
};

/// Both directions with both kinds of table, and the product in each way.
std::vector<PlanOperation> variants(const std::vector<int> &bits, std::size_t batch) {
    return {
        {"ntt", Action::forward, bits, batch, SEALJET_TWIDDLES_PERFORMANCE},
        {"intt", Action::inverse, bits, batch, SEALJET_TWIDDLES_PERFORMANCE},
        {"ntt_memory", Action::forward, bits, batch, SEALJET_TWIDDLES_MEMORY},
        {"intt_memory", Action::inverse, bits, batch, SEALJET_TWIDDLES_MEMORY},
        {"mul", Action::multiply, bits, batch},
        {"mul_fused", Action::multiply, bits, batch, SEALJET_TWIDDLES_AUTO, SEALJET_FUSION_FUSED},
        {"mul_unfused", Action::multiply, bits, batch, SEALJET_TWIDDLES_AUTO, SEALJET_FUSION_UNFUSED},
    };
}

PlanSet plan_set_of(const fixtures::ParameterSet &set, const Options &options) {
    const auto log_degree = static_cast<unsigned>(__builtin_ctzll(set.degree));
    const std::vector<int> data(set.prime_bits.begin(), set.prime_bits.end() - 1);
    if (options.custom && set.name == "custom") {
        return {set.name, log_degree, variants(data, options.custom->polynomials)};
    }
    // A gigabyte holds a whole number of polynomials only if the number of primes is a power of two.
    const std::vector<int> most(data.begin(),
                                data.begin() + (std::ptrdiff_t{1} << (63 - __builtin_clzll(data.size()))));
    return {set.name,
            log_degree,
            {{"ntt_poly", Action::forward, data},
             {"intt_poly", Action::inverse, data},
             {"ntt_1limb", Action::forward, {data.front()}},
             {"ntt_1GiB", Action::forward, most, (std::size_t{1} << 27) / (most.size() * set.degree)}}};
}

std::vector<PlanSet> plan_sets(const Options &options) {
    std::vector<PlanSet> sets;
    for (const auto &set : parameter_sets(options)) {
        sets.push_back(plan_set_of(set, options));
    }
    const auto add = [&](unsigned log_degree, std::size_t primes, std::size_t batch) {
        const std::string name = 'n' + std::to_string(log_degree) + "_l" + std::to_string(primes) +
                                 (batch > 1 ? "_x" + std::to_string(batch) : "");
        sets.push_back({name, log_degree, variants(std::vector<int>(primes, 60), batch)});
    };
    for (unsigned log_degree = 10; log_degree <= 17; ++log_degree) {
        for (const std::size_t primes : {1, 2, 4, 6, 8, 16, 21, 32}) {
            add(log_degree, primes, 1);
        }
    }
    // As the published algorithms' batches.
    for (const unsigned log_degree : {10, 11, 14, 16}) {
        add(log_degree, 1, std::size_t{1} << (24 - log_degree));
    }
    return sets;
}

} // namespace

void add_plan_cases(const Options &options, std::vector<Case> &cases) {
    for (const PlanSet &set : plan_sets(options)) {
        const auto group = std::make_shared<const Group>(
            Group{"plan", set.name, require_library_backend,
                  [set](const auto &, const Options &given) { return std::make_unique<PlanWorkload>(set, given); }});
        for (const PlanOperation &operation : set.operations) {
            for (const Mode &mode : resident_modes()) {
                for (const char *backend : library_backends) {
                    if (is_device(backend) || !operation.needs_device()) {
                        cases.push_back({backend, group, operation.name, mode});
                    }
                }
            }
        }
    }
}

} // namespace bench
