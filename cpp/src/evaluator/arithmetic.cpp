// The Evaluator's operations on ciphertexts alone.
#include "call/level.h"

#include <seal/util/uintarithsmallmod.h>

#include <algorithm>

namespace sealjet::detail {
namespace {

using seal::scheme_type;

// The list of inputs for a call with one further operand. It is empty if that operand is the target itself.
class Distinct {
public:
    Distinct(const seal::Ciphertext &operand, const seal::Ciphertext &target)
        : array_(view(operand)), count_(&operand == &target ? 0 : 1) {}

    rust::Slice<const bridge::Array> list() const { return {&array_, count_}; }

private:
    bridge::Array array_;
    std::size_t count_;
};

Level next_level(const seal::SEALContext &context, const Level &level) {
    const auto next = level ? level.data().next_context_data() : nullptr;
    return {context, next ? next->parms_id() : seal::parms_id_zero};
}

} // namespace

bool Call::negate(Ciphertext &target) const {
    const Level level(context_, target.parms_id());
    if (!level.accepts(target)) {
        return decline(*this);
    }
    return evaluate(*this, level, target.size(), view(target), {}, details_of(target)) && finish(target);
}

bool Call::add(Ciphertext &target, const Ciphertext &other) const {
    const Level level(context_, target.parms_id());
    if (!level.accepts(target, other) || target.is_ntt_form() != other.is_ntt_form() ||
        !seal::util::are_close(target.scale(), other.scale())) {
        return decline(*this);
    }
    bridge::Details details = details_of(target);
    details.corrections = {correction_of(target), correction_of(other)};
    if (!evaluate(*this, level, target.size(), view(target), Distinct(other, target).list(), details)) {
        return false;
    }
    if (other.size() > target.size()) {
        level.adopt(target, other.size());
    }
    set_correction(target, details.corrections[0]);
    return finish(target);
}

bool Call::multiply(Ciphertext &target, const Ciphertext &other, const Pool &pool) const {
    const Level level(context_, target.parms_id());
    const std::size_t polys = target.size() + other.size() - 1;
    // SEAL 3 lets BFV have a scale, and its square of two polynomials keeps that.
    const bool keeps_scale = !is_seal_at_least(4, 0) && operation() == Operation::square && polys == 3 && level &&
                             level.is(scheme_type::bfv);
    const double scale = keeps_scale ? target.scale() : target.scale() * other.scale();
    if (!pool || !level.accepts(target, other) || target.is_ntt_form() != level.is_ntt_form() ||
        other.is_ntt_form() != level.is_ntt_form() || polys > SEAL_CIPHERTEXT_SIZE_MAX || !level.fits_scale(scale)) {
        return decline(*this);
    }
    if (!evaluate(*this, level, target.size(), view(target), Distinct(other, target).list(), details_of(target))) {
        return false;
    }
    level.adopt(target, polys);
    target.scale() = scale;
    if (level.is(BGV)) {
        set_correction(target, seal::util::multiply_uint_mod(correction_of(target), correction_of(other),
                                                             level.parms().plain_modulus()));
    }
    return finish(target);
}

bool Call::divide_by_last_prime(const Ciphertext &source, Ciphertext &target, const Pool &pool) const {
    const Level level(context_, source.parms_id());
    const Level next = next_level(context_, level);
    if (!pool || !next || !level.accepts(source) || source.is_ntt_form() != level.is_ntt_form() ||
        !ArrayAccess::is_intact(target.dyn_array())) {
        return decline(*this);
    }
    const double scale = source.scale() / static_cast<double>(level.parms().coeff_modulus().back().value());
    if (is_seal_at_least(4, 4) && level.is(scheme_type::ckks) &&
        !(level.fits_scale(source.scale()) && next.fits_scale(scale))) {
        return decline(*this);
    }
    if (!evaluate(*this, level, source.size(), view(target), Distinct(source, target).list(), details_of(source))) {
        return false;
    }
    // SEAL leaves the target's own scale and correction factor where the scheme has no use for them.
    next.adopt(target, source.size());
    target.is_ntt_form() = source.is_ntt_form();
    if (level.is(scheme_type::ckks)) {
        target.scale() = scale;
    } else if (level.is(BGV)) {
        set_correction(target, seal::util::multiply_uint_mod(correction_of(source), inverse_of_last_prime(level.data()),
                                                             level.parms().plain_modulus()));
    }
    return true;
}

bool Call::drop_last_prime(const Ciphertext &source, Ciphertext &target, const Pool &pool) const {
    const Level level(context_, source.parms_id());
    const Level next = next_level(context_, level);
    if (!pool || !next || !level.accepts(source) || !next.fits_scale(source.scale()) ||
        !ArrayAccess::is_intact(target.dyn_array())) {
        return decline(*this);
    }
    // Before 4.4, SEAL checks the form for CKKS only, and calls every result NTT form.
    if (source.is_ntt_form() != level.is_ntt_form() && (is_seal_at_least(4, 4) || level.is(scheme_type::ckks))) {
        return decline(*this);
    }
    if (!evaluate(*this, level, source.size(), view(target), Distinct(source, target).list(), details_of(source))) {
        return false;
    }
    next.adopt(target, source.size());
    target.is_ntt_form() = source.is_ntt_form() || !is_seal_at_least(4, 4);
    target.scale() = source.scale();
    set_correction(target, correction_of(source));
    return true;
}

bool Call::drop_last_prime(Plaintext &target) const {
    const Level level(context_, target.parms_id());
    const Level next = next_level(context_, level);
    if (!next || !level.accepts(target) || !next.fits_scale(target.scale())) {
        return decline(*this);
    }
    if (!evaluate(*this, level, 1, view(target), {}, details_of(target))) {
        return false;
    }
    next.adopt(target);
    return true;
}

bool Call::transform(Ciphertext &target, bool to_ntt_form) const {
    const Level level(context_, target.parms_id());
    if (!level.accepts(target) || target.is_ntt_form() == to_ntt_form) {
        return decline(*this);
    }
    if (!evaluate(*this, level, target.size(), view(target), {}, details_of(target))) {
        return false;
    }
    target.is_ntt_form() = to_ntt_form;
    return finish(target);
}

} // namespace sealjet::detail
