#include "support/random_program.h"

#include "support/calls.h"

#include <sealjet/sealjet.h>

#include <algorithm>
#include <array>

namespace tests {

namespace {

using fixtures::snapshot;

/// A ciphertext, and a pointer to its words that was taken earlier.
struct Variable {
    Ciphertext cipher;
    std::uint64_t *kept = nullptr;
    std::size_t capacity_when_kept = 0;

    /// SEAL's calls reallocate only to grow.
    bool pointer_is_live() const { return kept != nullptr && cipher.dyn_array().capacity() == capacity_when_kept; }
};

/// The variables of one step. Any of them may be the same.
struct Operands {
    Variable &target;
    Variable &source;
    Ciphertext &out;
    const Ciphertext &a;
    const Ciphertext &b;
    Plaintext &plain;
};

struct Step {
    const char *name;
    std::function<void(const Operands &)> run;
};

/// A step that is named by its own source text, in which `o` is the Operands.
#define STEP(...)                                                                                                      \
    Step {                                                                                                             \
        #__VA_ARGS__, [&](const Operands &o) { __VA_ARGS__; }                                                          \
    }

class Program {
public:
    Program(Rig &rig, const ProgramOptions &options)
        : rig_(rig), ev_(rig.evaluator), options_(options), random_(rig.random),
          galois_keys_(rig.make_galois_keys(
              rig.context.key_context_data()->galois_tool()->get_elts_from_steps({1, -1, 4, 0}), 1)) {
        random_ = fixtures::Random(options.seed);
        for (Variable &variable : variables_) {
            variable.cipher = rig.ciphertext(rig.top());
        }
        for (Plaintext &plain : plains_) {
            plain = rig.plaintext(rig.top());
        }
    }

    ProgramTrace run() {
        std::vector<Step> steps = arithmetic_steps();
        append(steps, plaintext_steps());
        append(steps, options_.is_quiet ? quiet_steps() : storage_steps());
        for (std::size_t number = 0; number < options_.steps; ++number) {
            run_step(number, steps[random_.below(steps.size())]);
        }
        for (const Variable &variable : variables_) {
            trace_.observations.push_back(snapshot("a ciphertext at the end", variable.cipher));
        }
        for (const Plaintext &plain : plains_) {
            trace_.observations.push_back(snapshot("a plaintext at the end", plain));
        }
        return std::move(trace_);
    }

private:
    std::vector<Step> arithmetic_steps() {
        return {
            STEP(ev_.negate(o.a, o.out)),
            STEP(ev_.add(o.a, o.b, o.out)),
            STEP(ev_.add_inplace(o.source.cipher, o.b)),
            STEP(ev_.sub(o.a, o.b, o.out)),
            STEP(ev_.add_many({o.a, o.b, o.a}, o.out)),
            STEP(ev_.multiply(o.a, o.b, o.out)),
            STEP(ev_.multiply(o.a, o.b, o.out), ev_.relinearize_inplace(o.out, rig_.relin_keys())),
            STEP(ev_.square(o.a, o.out)),
            STEP(ev_.relinearize(o.a, rig_.relin_keys(), o.out)),
            STEP(ev_.exponentiate(o.a, random_.below(4), rig_.relin_keys(), o.out)),
            STEP(rig_.rotate(o.a, static_cast<int>(random_.below(7)) - 1, galois_keys_, o.out)),
            STEP(ev_.apply_galois(o.a, rig_.conjugation_element(), galois_keys_, o.out)),
            STEP(ev_.mod_switch_to_next(o.a, o.out)),
            STEP(mod_reduce_to_next(rig_, o.a, o.out)),
            STEP(ev_.rescale_to_next(o.a, o.out)),
            STEP(transform(rig_, o.out)),
            STEP(rig_.encryptor().encrypt_zero(o.a.parms_id(), o.out)),
        };
    }

    std::vector<Step> plaintext_steps() {
        std::vector<Step> steps = {
            STEP(ev_.add_plain(o.a, o.plain, o.out)),
            STEP(ev_.sub_plain(o.a, o.plain, o.out)),
            STEP(ev_.multiply_plain(o.a, o.plain, o.out)),
            STEP(ev_.mod_switch_to_next_inplace(o.plain)),
            STEP(rig_.encryptor().encrypt(o.plain, o.out)),
            STEP(o.plain = rig_.plaintext(o.a.parms_id())),
            STEP(o.plain = plains_[random_.below(plains_.size())]),
            STEP(o.plain[0] = small_word()),
            STEP(load(o.plain, rig_, saved(o.plain))),
        };
        if (rig_.is(scheme_type::ckks)) {
            const std::vector<Step> encoding = {
                STEP(rig_.encoder().encode(rig_.slot_values(), o.a.parms_id(), o.a.scale(), o.plain)),
                STEP(rig_.encoder().encode(random_.real(), o.a.parms_id(), Rig::scale, o.plain)),
                STEP(decode(o.plain)),
            };
            append(steps, encoding);
        } else {
            const std::vector<Step> coefficient_form = {
                STEP(ev_.transform_to_ntt_inplace(o.plain, o.a.parms_id())),
                STEP(o.plain = rig_.coefficient_plaintext(1 + random_.below(40), Fill::sparse)),
                STEP(o.plain = rig_.coefficient_plaintext(1 + random_.below(40))),
            };
            append(steps, coefficient_form);
        }
        return steps;
    }

    /// Sums of products, which grow for as long as nothing reads them.
    std::vector<Step> quiet_steps() {
        const std::vector<Step> sums = {
            STEP(ev_.multiply_plain(o.a, o.plain, term_), accumulate(o.out)),
            STEP(ev_.multiply(o.a, o.b, term_), accumulate(o.out)),
            STEP(ev_.negate(o.a, term_), accumulate(o.out)),
            STEP(o.out = o.a),
            STEP(o.target = {fixtures::unexposed(rig_.ciphertext(rig_.top()))}),
            STEP(o.plain = Plaintext(fixtures::unexposed(rig_.plaintext(rig_.top())))),
        };
        std::vector<Step> steps;
        for (int copy = 0; copy < 8; copy++) {
            append(steps, sums);
        }
        return steps;
    }

    void accumulate(Ciphertext &sum) {
        term_.scale() = sum.scale();
        ev_.add_inplace(sum, term_);
    }

    std::vector<Step> storage_steps() {
        std::vector<Step> steps = {
            STEP(o.out = o.a),
            STEP({
                if (&o.target != &o.source) {
                    std::swap(o.target, o.source);
                }
            }),
            STEP(o.target = {fixtures::unexposed(o.a)}),
            STEP(o.target = {rig_.ciphertext(o.a.parms_id())}),
            STEP(o.target = {rig_.ciphertext(rig_.top())}),
            STEP(load(o.out, rig_, saved(o.a)), o.target.kept = nullptr),
            STEP(o.out.resize(2 + random_.below(2))),
            STEP(o.out.reserve(2 + random_.below(4)), o.target.kept = nullptr),
            STEP(observe(o.a.data(1))),
            STEP(o.out[random_.below(o.out.dyn_array().size())] = small_word()),
        };
        if (options_.keep_pointers) {
            // A pointer must be taken and then used before its buffer goes, so this step comes more often.
            steps.insert(steps.end(), 4, STEP(use_kept_pointer(o.target)));
        }
        return steps;
    }

    void run_step(std::size_t number, const Step &step) {
        const std::size_t out = pick();
        const std::size_t a = pick();
        const std::size_t b = pick_partner(a);
        const std::size_t plain = random_.below(plains_.size());
        std::ostringstream label;
        label << "step " << number << ", " << step.name << " with out " << out << ", a " << a << ", b " << b
              << ", plain " << plain;
        label_ = label.str();

        // Reading the statistics runs all that is pending.
        const auto count_declined = [&] { return options_.observe_each_step ? calls_declined() : 0; };
        const std::uint64_t declined = count_declined();
        const std::string exception = exception_from([&] {
            step.run({variables_[out], variables_[a], variables_[out].cipher, variables_[a].cipher,
                      variables_[b].cipher, plains_[plain]});
        });
        trace_.observations.push_back({label_ + ": the exception", exception, {}});
        if (!exception.empty()) {
            ++trace_.exceptions;
        } else if (count_declined() != declined) {
            trace_.declined_steps.push_back(label_);
        }

        if (options_.observe_each_step) {
            trace_.observations.push_back(snapshot(label_ + ": out", variables_[out].cipher));
            trace_.observations.push_back(snapshot(label_ + ": a", variables_[a].cipher));
            trace_.observations.push_back(snapshot(label_ + ": plain", plains_[plain]));
        }
        keep_usable(variables_[out]);
    }

    /// Without this, most steps would soon throw.
    void keep_usable(Variable &variable) {
        Ciphertext &cipher = variable.cipher;
        if (!seal::is_metadata_valid_for(cipher, rig_.context) || cipher.size() > 4) {
            variable = {rig_.ciphertext(rig_.top())};
        } else if (random_.below(4) != 0) {
            cipher.scale() = rig_.is(scheme_type::ckks) ? Rig::scale : 1;
            cipher.is_ntt_form() = rig_.is_ntt_form();
        }
    }

    std::size_t pick() { return random_.below(variables_.size()); }

    /// Usually one at the same level.
    std::size_t pick_partner(std::size_t first) {
        std::size_t second = pick();
        for (int retry = 0; retry < 3 && variables_[second].cipher.parms_id() != variables_[first].cipher.parms_id();
             ++retry) {
            second = pick();
        }
        return second;
    }

    /// Below every modulus.
    std::uint64_t small_word() { return random_.below(256); }

    void observe(const std::uint64_t *words) {
        trace_.observations.push_back(
            snapshot(label_, std::vector<std::uint64_t>(words, words + rig_.parameters.degree)));
    }

    void decode(const Plaintext &plain) {
        std::vector<std::complex<double>> values;
        rig_.encoder().decode(plain, values);
        trace_.observations.push_back(snapshot(label_, values));
    }

    void use_kept_pointer(Variable &variable) {
        if (variable.pointer_is_live()) {
            observe(variable.kept);
            const std::uint64_t word = small_word();
            variable.kept[random_.below(rig_.parameters.degree)] = word;
        } else {
            variable.kept = variable.cipher.data();
            variable.capacity_when_kept = variable.cipher.dyn_array().capacity();
        }
    }

    Rig &rig_;
    const seal::Evaluator &ev_;
    ProgramOptions options_;
    fixtures::Random &random_;
    seal::GaloisKeys galois_keys_;
    std::array<Variable, 5> variables_;
    std::array<Plaintext, 2> plains_;
    Ciphertext term_;
    std::string label_;
    ProgramTrace trace_;
};

} // namespace

ProgramTrace run_random_program(Rig &rig, const ProgramOptions &options) {
    return Program(rig, options).run();
}

} // namespace tests
