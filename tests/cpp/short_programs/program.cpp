#include "program.h"

#include "fixtures/parameters.h"
#include "fixtures/random.h"
#include "kinds.h"

#include <array>
#include <sstream>

namespace tests::short_programs {

namespace {

constexpr unsigned least_calls = 3;
constexpr unsigned most_calls = 16;
constexpr std::size_t cap_step_kib = 16;
constexpr std::uint64_t caps = 32;
/// More threads than sealjet has slots, so that some share one.
constexpr unsigned crowd = 40;

class Chooser {
public:
    explicit Chooser(std::uint64_t seed) : random_(fixtures::Random(seed).word()) {}

    unsigned below(std::size_t bound) { return static_cast<unsigned>(random_.below(bound)); }
    unsigned between(unsigned least, unsigned most) { return least + below(most - least + 1); }
    bool one_in(unsigned cases) { return below(cases) == 0; }

private:
    fixtures::Random random_;
};

void choose_parameters(Family family, Chooser &choose, Program &program) {
    program.scheme =
        choose.one_in(3) ? seal::scheme_type::ckks : fixtures::schemes.at(choose.below(fixtures::schemes.size()));
    program.is_late = !choose.one_in(4);
    program.workers = choose.one_in(8) ? 3 : 1;
    if (family == Family::tiny) {
        // A copy shares the words of its source only from about 1,024 words on.
        program.degree = choose.one_in(16) ? 256 : 16;
        // With 14 primes, even two key switches are worth summing.
        program.primes = program.degree == 16 && choose.one_in(4) ? 14 : choose.between(3, 5);
    } else {
        program.degree = 1024;
        program.primes = family == Family::device && choose.one_in(8) ? 10 : choose.between(3, 4);
    }
}

void choose_steps(Chooser &choose, Program &program) {
    std::vector<unsigned> few_kinds(choose.between(2, 6));
    for (unsigned &kind : few_kinds) {
        kind = choose.below(kinds().size());
    }
    const bool has_several_contexts = choose.one_in(4);
    const bool hands_over = choose.one_in(32);
    const unsigned wanted = choose.between(least_calls, most_calls);
    for (unsigned calls = 0; calls < wanted;) {
        Step step;
        step.kind = few_kinds[choose.below(few_kinds.size())];
        calls += kinds()[step.kind].calls;
        if (calls > most_calls) {
            break;
        }
        for (unsigned *object : {&step.x, &step.a, &step.b}) {
            *object = choose.below(program.ciphertexts);
        }
        step.plain = choose.one_in(4) ? choose.below(plaintexts) : 0;
        step.variant = choose.below(12);
        if (has_several_contexts) {
            step.context = choose.one_in(1024) ? Context::temporary : static_cast<Context>(choose.below(3));
        }
        step.is_handed_over = hands_over && choose.one_in(2);
        program.steps.push_back(step);
    }
}

} // namespace

Program generate(Family family, std::uint64_t number) {
    Program program;
    program.seed = family == Family::capped ? number / caps : number;
    program.cap_kib = family == Family::capped ? (1 + number % caps) * cap_step_kib : 0;
    Chooser choose(program.seed);
    choose_parameters(family, choose, program);
    program.ciphertexts = choose.between(2, most_ciphertexts);
    choose_steps(choose, program);
    if (choose.one_in(family == Family::tiny ? 32 : 8)) {
        program.threads = family == Family::tiny && choose.one_in(32) ? crowd : choose.between(2, 3);
        program.threaded_steps = choose.below(program.steps.size() + 1);
    }
    program.survivors = 1U << program.steps.back().x;
    for (unsigned object = 0; object < most_ciphertexts + plaintexts; object++) {
        program.survivors |= choose.one_in(object < most_ciphertexts ? 8 : 4) ? 1U << object : 0;
    }
    return program;
}

std::vector<Program> simpler_than(const Program &program) {
    std::vector<Program> all;
    const auto add_if = [&](bool is_simpler, const auto &change) {
        if (is_simpler) {
            change(all.emplace_back(program));
        }
    };
    add_if(program.threads > 0, [](Program &other) { other.threads = 0, other.threaded_steps = 0; });
    add_if(program.threads > 2, [](Program &other) { other.threads = 2; });
    for (std::size_t index = program.steps.size(); index-- > 0;) {
        add_if(true, [&](Program &other) {
            other.threaded_steps -= index + other.threaded_steps >= other.steps.size() ? 1 : 0;
            other.steps.erase(other.steps.begin() + static_cast<std::ptrdiff_t>(index));
        });
    }
    for (std::size_t index = 0; index < program.steps.size(); index++) {
        const Step &step = program.steps[index];
        add_if(step.context != Context::first, [&](Program &other) { other.steps[index].context = Context::first; });
        add_if(step.is_handed_over, [&](Program &other) { other.steps[index].is_handed_over = false; });
    }
    for (unsigned bit = 1; bit <= program.survivors; bit *= 2) {
        add_if((program.survivors & bit) != 0, [&](Program &other) { other.survivors -= bit; });
    }
    add_if(!program.is_late, [](Program &other) { other.is_late = true; });
    add_if(program.cap_kib > 0, [](Program &other) { other.cap_kib = 0; });
    add_if(program.workers > 1, [](Program &other) { other.workers = 1; });
    return all;
}

std::string describe(const Program &program) {
    constexpr std::array contexts{"", ", in an equal context", ", in a shorter context", ", in a temporary context"};
    std::ostringstream text;
    text << fixtures::scheme_name(program.scheme) << ", N = " << program.degree << ", " << program.primes
         << " primes, SEALJET_THREADS=" << program.workers
         << (program.is_late ? "" : " SEALJET_TRANSPARENCY=immediate");
    if (program.cap_kib > 0) {
        text << " SEALJET_DEVICE_MEMORY=" << program.cap_kib << 'K';
    }
    for (std::size_t index = 0; index <= program.steps.size(); index++) {
        if (program.threads > 0 && index + program.threaded_steps == program.steps.size()) {
            text << "\nand then, on each of " << program.threads << " threads:";
        }
        if (index < program.steps.size()) {
            const Step &step = program.steps[index];
            text << "\n  " << kinds()[step.kind].name << "    with x = c" << step.x << ", a = c" << step.a << ", b = c"
                 << step.b << ", plain = p" << step.plain << ", variant " << step.variant
                 << contexts.at(static_cast<std::size_t>(step.context))
                 << (step.is_handed_over ? ", on another thread" : "");
        }
    }
    text << "\n  release all but these, and read them:";
    for (unsigned object = 0; object < most_ciphertexts + plaintexts; object++) {
        if ((program.survivors >> object & 1) != 0) {
            text << (object < most_ciphertexts ? " c" : " p") << object % most_ciphertexts;
        }
    }
    return text.str();
}

} // namespace tests::short_programs
