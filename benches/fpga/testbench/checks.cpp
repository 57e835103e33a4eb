#include "checks.h"

#include "algorithms/reference.h"
#include "fixtures/random.h"
#include "host.h"

#include <algorithm>
#include <stdexcept>
#include <string>

namespace fpga {

namespace {

void require(bool condition, const std::string &complaint) {
    if (!condition) {
        throw std::runtime_error(complaint);
    }
}

struct Sample {
    std::string name;
    Words input;
    Words answer;
};

/// A core that has been loaded with the tables of one prime.
class Trial {
public:
    Trial(Circuit &circuit, const Design &design, unsigned prime_bits)
        : size_(design.size()), prime_(algorithms::largest_prime(prime_bits, 2 * size_)),
          root_(algorithms::root_of_unity(size_, prime_)), table_(twiddle_table(design, root_, prime_)),
          host_(circuit, design, prime_), random_(prime_) {
        for (std::size_t index = 0; index < table_.size(); ++index) {
            host_.load_twiddle(index, table_[index]);
        }
    }

    Sample random_sample() {
        return sample("random words", [&](std::size_t) { return random_.below(prime_); });
    }

    std::vector<Sample> extreme_samples() {
        const Words edges{0, 1, prime_ / 2, prime_ / 2 + 1, prime_ - 2, prime_ - 1};
        return {
            sample("zeros", [](std::size_t) { return std::uint64_t{0}; }),
            sample("q - 1 throughout", [&](std::size_t) { return prime_ - 1; }),
            // The last stage then forms a sum of exactly q, which no later stage could reduce for it.
            sample("1 and q - 1 in turn", [&](std::size_t i) { return i % 2 == 0 ? 1 : prime_ - 1; }),
            sample("a mix of extreme words", [&](std::size_t) { return edges[random_.below(edges.size())]; }),
        };
    }

    /// Returns the transform's cycles.
    std::size_t expect_answer(const Sample &sample, const std::string &when = "") {
        const Transform got = host_.transform(sample.input);
        const auto wrong = std::mismatch(got.words.begin(), got.words.end(), sample.answer.begin()).first;
        require(wrong == got.words.end(), "word " + std::to_string(wrong - got.words.begin()) + " is wrong for " +
                                              sample.name + " modulo " + std::to_string(prime_) + when);
        return got.cycles;
    }

    /// The table's last entry serves a single butterfly, so it is the fault that is easiest to miss.
    void expect_wrong_twiddle_to_show(const Sample &sample) {
        const std::size_t last = table_.size() - 1;
        host_.load_twiddle(last, (table_[last] + 1) % prime_);
        require(host_.transform(sample.input).words != sample.answer, "a wrong twiddle went unnoticed");
        host_.load_twiddle(last, table_[last]);
    }

    void expect_meddling_to_be_ignored(const Sample &sample) {
        require(host_.transform(sample.input, true).words == sample.answer, "the core obeys the host while busy");
    }

    void expect_recovery(const Sample &sample, std::size_t cycles_before_reset) {
        require(host_.interrupt(cycles_before_reset), "the core is busy after a reset");
        expect_answer(sample, ", after a reset");
    }

private:
    template <typename WordAt>
    Sample sample(const std::string &name, WordAt word_at) const {
        Words input(size_);
        for (std::size_t i = 0; i < size_; ++i) {
            input[i] = word_at(i);
        }
        return {name, input, algorithms::cyclic_transform(input, root_, prime_)};
    }

    std::size_t size_;
    std::uint64_t prime_;
    std::uint64_t root_;
    Words table_;
    Host host_;
    fixtures::Random random_;
};

/// Every unit has to start a butterfly in every cycle, apart from conflicts and the filling of the pipeline. For 4,096
/// points on 16 units, that allows Pease's core 1,552 cycles.
void expect_busy_units(const Design &design, std::size_t cycles) {
    constexpr std::size_t longest_pipeline = 16;
    const std::size_t steps = design.size() / 2 >> design.log_units;
    const std::size_t stages_with_conflicts = design.in_place ? design.log_size - design.log_units - 1 : 0;
    const std::size_t least = (design.log_size + stages_with_conflicts) * steps;
    const std::size_t pause = longest_pipeline - std::min(longest_pipeline, steps / 2);
    const std::size_t most = least + (design.log_size - 1) * pause + longest_pipeline;
    require(least <= cycles && cycles <= most, "a transform takes " + std::to_string(cycles) + " cycles, and not " +
                                                   std::to_string(least) + " to " + std::to_string(most));
}

} // namespace

std::size_t check(Circuit &circuit, const Design &design) {
    Trial widest(circuit, design, design.width);
    const Sample random = widest.random_sample();
    const std::size_t cycles = widest.expect_answer(random);
    expect_busy_units(design, cycles);
    for (const Sample &sample : widest.extreme_samples()) {
        require(widest.expect_answer(sample) == cycles, "the cycles depend on the words");
    }
    widest.expect_wrong_twiddle_to_show(random);
    widest.expect_meddling_to_be_ignored(random);
    // A conflict takes two cycles, and a reset can fall in either.
    widest.expect_recovery(random, cycles - 4);
    widest.expect_recovery(random, cycles - 3);

    // The same circuit has to take a prime that does not fill its words, as most of SEAL's don't.
    Trial narrower(circuit, design, design.width - 4);
    require(narrower.expect_answer(narrower.random_sample()) == cycles, "the cycles depend on the prime");
    return cycles;
}

} // namespace fpga
