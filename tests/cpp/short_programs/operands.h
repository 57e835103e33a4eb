// The objects of a running program, and one step's choice among them.
#pragma once

#include "program.h"
#include "support/differential.h"

#include <array>
#include <mutex>
#include <optional>

namespace tests::short_programs {

/// A context with its keys.
class Party {
public:
    explicit Party(const Parameters &parameters) : rig(parameters) {}

    Rig rig;

    const seal::GaloisKeys &galois_keys() const;

private:
    mutable std::once_flag has_galois_keys_;
    mutable seal::GaloisKeys galois_keys_;
};

/// The contexts of a program, as Context names them.
struct Parties {
    explicit Parties(const Program &program);

    Party first;
    Party equal;
    Party shorter;
    /// Threads take turns at the first context's generator.
    std::mutex making;
};

/// What one thread of a program has. An empty object gets random words when a step first reads it.
struct Objects {
    explicit Objects(std::uint64_t seed) : random(seed) {}

    std::array<Ciphertext, most_ciphertexts> ciphertexts;
    std::array<Plaintext, plaintexts> plains;
    /// The intermediate result of a step that makes several calls.
    Ciphertext term;
    fixtures::Random random;
    std::vector<fixtures::Snapshot> observations;
};

/// Picks operands that suit each other, so that most calls are valid. It looks at metadata only, and so picks the same
/// on every correct backend. `polys` is the size that an operand has to have, or zero for any that is not large.
class Operands {
public:
    Operands(const Program &program, const Step &step, Parties &parties, Objects &objects);

    /// The target, for a step that does not read it.
    Ciphertext &out() { return *(written_ = &objects_.ciphertexts[step_.x]); }
    Ciphertext &x(std::size_t polys = 0) { return *(written_ = &pick(step_.x, nullptr, polys)); }
    Ciphertext &x_like(const Ciphertext &other) { return *(written_ = &pick(step_.x, &other, 0)); }
    const Ciphertext &a(std::size_t polys = 0) { return pick(step_.a, nullptr, polys); }
    const Ciphertext &b_like(const Ciphertext &other, std::size_t polys = 0) { return pick(step_.b, &other, polys); }
    Ciphertext &term() { return objects_.term; }
    /// The ciphertext that the step has taken as its target, or null.
    Ciphertext *written() const { return written_; }

    /// The plaintext, for a step that does not read it.
    Plaintext &plain() { return objects_.plains[step_.plain]; }
    Plaintext &other_plain() { return objects_.plains[(step_.plain + 1) % plaintexts]; }
    Plaintext &some_plain();
    /// It loses primes if it has too many.
    const Plaintext &plain_like(const Ciphertext &other);
    Plaintext fresh_plain(const seal::parms_id_type &level);

    const Rig &rig() const { return party_->rig; }
    const seal::Evaluator &ev() const { return rig().evaluator; }
    const seal::RelinKeys &relin_keys() const { return key_owner().rig.relin_keys(); }
    const seal::GaloisKeys &galois_keys() const { return key_owner().galois_keys(); }
    seal::CKKSEncoder &encoder() const { return parties_.first.rig.encoder(); }

    unsigned variant() const { return step_.variant; }
    fixtures::Random &random() { return objects_.random; }
    void observe(fixtures::Snapshot snapshot) { objects_.observations.push_back(std::move(snapshot)); }

private:
    Ciphertext &pick(unsigned preferred, const Ciphertext *like, std::size_t polys);
    bool has_level(const seal::parms_id_type &level) const;
    /// Equal contexts take each other's keys.
    const Party &key_owner() const {
        return step_.context == Context::shorter || variant() < 3 ? *party_ : parties_.first;
    }

    template <typename Make>
    auto with_own_generator(const Make &make);

    const Program &program_;
    const Step &step_;
    Parties &parties_;
    Objects &objects_;
    std::optional<Party> temporary_;
    const Party *party_;
    Ciphertext *written_ = nullptr;
};

} // namespace tests::short_programs
