// Times each operation on fixed and on random operands, in random order, and compares the two with Welch's t-test.
//
// This reaches what valgrind cannot run: AVX-512, and instructions whose time depends on their operands.
#include "support/backends.h"
#include "support/calls.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <iomanip>
#include <iostream>

namespace tests {
namespace {

/// Chance alone does not get this far, even over some hundred tests.
constexpr double leak_threshold = 10;

constexpr const char *usage = "usage: timing_leaks [--samples=N] [--level=NAME] [--report-only]\n"
                              "  --samples      timings of each operation, at least 100 (20000)\n"
                              "  --level        a value of SEALJET_SIMD (every one that this processor has)\n"
                              "  --report-only  fail only if the deliberate leak goes unnoticed\n";

struct Options {
    std::size_t samples = 20000;
    std::string level;
    bool reports_only = false;
};

struct Sample {
    double nanoseconds;
    bool is_fixed;
};

class Moments {
public:
    void add(double value) {
        const double step = value - mean_;
        mean_ += step / ++count_;
        squares_ += step * (value - mean_);
    }

    double t_against(const Moments &other) const {
        const double variance = variance_of_mean() + other.variance_of_mean();
        return std::min(count_, other.count_) < 10 || variance == 0
                   ? 0
                   : std::abs(mean_ - other.mean_) / std::sqrt(variance);
    }

private:
    double variance_of_mean() const { return squares_ / (count_ - 1) / count_; }

    double count_ = 0;
    double mean_ = 0;
    double squares_ = 0;
};

/// Interruptions give times a long tail, so the test is repeated on ever more of the quickest samples.
double largest_t(std::vector<Sample> samples) {
    std::sort(samples.begin(), samples.end(), [](Sample a, Sample b) { return a.nanoseconds < b.nanoseconds; });
    std::array<Moments, 2> classes;
    double largest = 0;
    for (std::size_t taken = 1; taken <= samples.size(); ++taken) {
        classes.at(samples[taken - 1].is_fixed ? 1 : 0).add(samples[taken - 1].nanoseconds);
        if (taken % (samples.size() / 10) == 0) {
            largest = std::max(largest, classes[0].t_against(classes[1]));
        }
    }
    return largest;
}

/// Operands of both classes. They pass through the same memory, so that only their values differ.
class Operands {
public:
    explicit Operands(Rig &rig) : random_(make_state(rig, rig.top())), fixed_(random_), state_(random_) {
        // One value throughout a limb is mostly zeros on the other side of the NTT.
        const auto flatten = [&](auto &object) {
            for (std::size_t at = 0; at < object.dyn_array().size(); ++at) {
                object[at] = object[at - at % rig.parameters.degree];
            }
        };
        flatten(fixed_.a), flatten(fixed_.b), flatten(fixed_.product), flatten(fixed_.plain);
        std::fill(fixed_.values.begin(), fixed_.values.end(), 0.5);
    }

    State &of_class(bool is_fixed, fixtures::Random &random) {
        state_ = random_;
        const std::uint64_t mask = is_fixed ? ~std::uint64_t{0} : 0;
        // Shuffling each limb by a new pattern gives the random class new operands every time.
        const std::size_t pattern = random.below(state_.a.poly_modulus_degree());
        const auto blend = [&](auto member) {
            const std::uint64_t *fixed = (fixed_.*member).data();
            const std::uint64_t *varied = (random_.*member).data();
            std::uint64_t *words = (state_.*member).data();
            for (std::size_t at = 0, end = (state_.*member).dyn_array().size(); at < end; ++at) {
                words[at] = (fixed[at] & mask) | (varied[at ^ pattern] & ~mask);
            }
        };
        blend(&State::a), blend(&State::b), blend(&State::product), blend(&State::plain);
        for (std::size_t at = 0; at < state_.values.size(); ++at) {
            const double weight = is_fixed;
            state_.values[at] = weight * fixed_.values[at] + (1 - weight) * random_.values[at ^ pattern / 2];
        }
        return state_;
    }

private:
    State random_;
    State fixed_;
    State state_;
};

double measure(Operands &operands, const Call &call, std::size_t count) {
    fixtures::Random random(count);
    std::vector<Sample> samples(count);
    for (Sample &sample : samples) {
        sample.is_fixed = random.below(2) == 1;
        State &state = operands.of_class(sample.is_fixed, random);
        const auto start = std::chrono::steady_clock::now();
        call.run(state);
        sample.nanoseconds = std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
    }
    return largest_t(samples);
}

bool report(const std::string &name, double t) {
    std::cout << std::fixed << std::setprecision(1) << std::setw(8) << t << (t > leak_threshold ? " LEAK  " : "       ")
              << name << '\n'
              << std::flush;
    return t > leak_threshold;
}

/// The usual mistake: a branch for a conditional subtraction.
void leaky_reduction(State &state, std::uint64_t prime) {
    volatile std::uint64_t *words = state.a.data();
    for (std::size_t at = 0, end = state.a.poly_modulus_degree(); at < end; ++at) {
        if (words[at] >= prime / 2) {
            words[at] = words[at] - prime / 2;
        }
    }
}

Parameters timed_parameters(scheme_type scheme) {
    // A prime for each arithmetic: wide words, and IFMA or FP64.
    return {scheme, 1024, {60, 45, 50}};
}

bool catches_the_deliberate_leak(std::size_t samples) {
    Rig rig(timed_parameters(scheme_type::ckks));
    Operands operands(rig);
    const Call call = CALL(leaky_reduction(s, rig.parameters.primes[0].value()));
    // Noise can only hide a leak, and more samples overcome it.
    for (int attempt = 0; attempt < 6; ++attempt) {
        if (report("the deliberate leak", measure(operands, call, samples << attempt))) {
            return true;
        }
    }
    return false;
}

std::size_t count_leaks(const std::string &level, std::size_t samples) {
    std::size_t leaks = 0;
    for (const auto scheme : fixtures::schemes) {
        Rig rig(timed_parameters(scheme));
        Operands operands(rig);
        for (const Call &call : computations(rig, rig.top())) {
            sealjet::reset_statistics();
            const double t = measure(operands, call, samples);
            if (sealjet::statistics().declined_calls > 0 || sealjet::statistics().accelerated_calls < samples) {
                throw std::logic_error("the CPU backend did not take " + call.name);
            }
            leaks += report(level + " " + fixtures::scheme_name(scheme) + " " + call.name, t) ? 1 : 0;
        }
    }
    return leaks;
}

bool run(const Options &options) {
    sealjet::configure("SEALJET_BACKEND", "cpu");
    sealjet::configure("SEALJET_THREADS", "1");
    std::cout << "     |t|\n";
    const bool is_sensitive = catches_the_deliberate_leak(options.samples);
    std::size_t leaks = 0;
    const std::vector<std::string> all = {"scalar", "avx2", "avx512", "avx512ifma"};
    for (const std::string &level : options.level.empty() ? all : std::vector{options.level}) {
        if (!options.level.empty()) {
            sealjet::configure("SEALJET_SIMD", level);
        } else if (!exception_from([&] { sealjet::configure("SEALJET_SIMD", level); }).empty()) {
            std::cout << level << ": skipped, since this processor lacks it\n";
            continue;
        }
        leaks += count_leaks(level, options.samples);
    }
    std::cout << leaks << " operations over the threshold; the deliberate leak was "
              << (is_sensitive ? "caught\n" : "MISSED\n");
    return is_sensitive && (leaks == 0 || options.reports_only);
}

Options parse(const std::vector<std::string> &arguments) {
    Options options;
    for (const std::string &argument : arguments) {
        const std::string name = argument.substr(0, argument.find('='));
        const std::string value = argument.substr(std::min(argument.size(), name.size() + 1));
        if (name == "--samples" && std::istringstream(value) >> options.samples && value[0] != '-' &&
            options.samples >= 100) {
            continue;
        }
        if (name == "--level") {
            options.level = value;
        } else if (argument == "--report-only") {
            options.reports_only = true;
        } else {
            throw std::invalid_argument("cannot use " + argument + '\n' + usage);
        }
    }
    return options;
}

} // namespace
} // namespace tests

int main(int argc, char **argv) try {
    return tests::run(tests::parse({argv + 1, argv + argc})) ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
}
