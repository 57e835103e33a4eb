#include "operands.h"

namespace tests::short_programs {

namespace {

constexpr std::size_t most_polys = 4;

Parameters parameters_of(const Program &program, bool is_shorter) {
    std::vector<int> bits(program.primes, 40);
    bits.front() = bits.back() = 55;
    Parameters parameters(program.scheme, program.degree, bits);
    parameters.primes.resize(program.primes - (is_shorter ? 1 : 0));
    return parameters;
}

} // namespace

const seal::GaloisKeys &Party::galois_keys() const {
    std::call_once(has_galois_keys_, [&] {
        const auto elements = rig.context.key_context_data()->galois_tool()->get_elts_from_steps({1, -1, 4});
        galois_keys_ = rig.make_galois_keys(elements, 1);
    });
    return galois_keys_;
}

Parties::Parties(const Program &program)
    : first(parameters_of(program, false)), equal(first.rig.parameters), shorter(parameters_of(program, true)) {}

Operands::Operands(const Program &program, const Step &step, Parties &parties, Objects &objects)
    : program_(program), step_(step), parties_(parties), objects_(objects), party_(&parties.first) {
    if (step.context == Context::temporary) {
        party_ = &temporary_.emplace(parties.first.rig.parameters);
    } else if (step.context != Context::first) {
        party_ = step.context == Context::equal ? &parties.equal : &parties.shorter;
    }
}

template <typename Make>
auto Operands::with_own_generator(const Make &make) {
    const std::lock_guard lock(parties_.making);
    parties_.first.rig.random = fixtures::Random(random().word());
    return make(parties_.first.rig);
}

bool Operands::has_level(const seal::parms_id_type &level) const {
    return level != rig().context.key_parms_id() && rig().context.get_context_data(level) != nullptr;
}

Ciphertext &Operands::pick(unsigned preferred, const Ciphertext *like, std::size_t polys) {
    const auto suits = [&](const Ciphertext &candidate) {
        const bool is_alike = like == nullptr || (candidate.parms_id() == like->parms_id() &&
                                                  candidate.is_ntt_form() == like->is_ntt_form());
        return is_alike && has_level(candidate.parms_id()) &&
               (polys == 0 ? candidate.size() <= most_polys : candidate.size() == polys);
    };
    Ciphertext *replaced = &objects_.ciphertexts[preferred];
    for (unsigned turn = 0; turn < program_.ciphertexts && replaced->size() > 0; turn++) {
        if (Ciphertext &candidate = objects_.ciphertexts[(preferred + turn) % program_.ciphertexts]; suits(candidate)) {
            return candidate;
        }
    }
    if (replaced == like) {
        return *replaced;
    }
    const seal::parms_id_type level = like == nullptr ? rig().top() : like->parms_id();
    *replaced = with_own_generator([&](Rig &first) { return first.ciphertext(level, polys == 0 ? 2 : polys); });
    replaced->is_ntt_form() = like == nullptr ? rig().is_ntt_form() : like->is_ntt_form();
    return *replaced;
}

Plaintext Operands::fresh_plain(const seal::parms_id_type &level) {
    return with_own_generator([&](Rig &first) { return first.plaintext(level); });
}

Plaintext &Operands::some_plain() {
    if (plain().coeff_count() == 0) {
        plain() = fresh_plain(rig().top());
    }
    return plain();
}

const Plaintext &Operands::plain_like(const Ciphertext &other) {
    const std::size_t words = other.coeff_modulus_size() * other.poly_modulus_degree();
    if (plain().is_ntt_form() && plain().coeff_count() > words && has_level(plain().parms_id())) {
        ev().mod_switch_to_inplace(plain(), other.parms_id());
    }
    if (plain().coeff_count() == 0 || (plain().is_ntt_form() && plain().coeff_count() != words)) {
        plain() = fresh_plain(other.parms_id());
    }
    plain().scale() = other.scale();
    return plain();
}

} // namespace tests::short_programs
