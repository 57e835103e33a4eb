// The Evaluator's operations with plaintexts.
#include "call/level.h"

namespace sealjet::detail {

using seal::scheme_type;

bool Call::is_worth_taking(const Ciphertext &target, const Plaintext &addend) const {
    // In coefficient form, SEAL changes only as many of each limb's words as the plaintext has.
    const bool is_short = addend.coeff_count() < target.poly_modulus_degree() / 64;
    if (!is_short || target.is_ntt_form() || is_stale(target.dyn_array())) {
        return true;
    }
    if (is_outermost()) {
        throw_if_owed();
    }
    return false;
}

bool Call::add_plain(Ciphertext &target, const Plaintext &plain, bool has_pool) const {
    const Level level(context_, target.parms_id());
    if (!has_pool || !level.accepts(target) || !level.accepts(plain) || target.is_ntt_form() != level.is_ntt_form() ||
        plain.is_ntt_form() != level.is(scheme_type::ckks)) {
        return decline(*this);
    }
    if ((level.is(scheme_type::ckks) || !is_seal_at_least(4, 1)) &&
        !seal::util::are_close(target.scale(), plain.scale())) {
        return decline(*this);
    }
    const bridge::Array input = view(plain);
    bridge::Details details = details_of(target);
    details.corrections[0] = correction_of(target);
    return evaluate(*this, level, target.size(), view(target), {&input, 1}, details) && finish(target);
}

// SEAL's own multiply_plain_inplace picks the form, transforms an operand if need be, and checks the result.
bool Call::multiply_plain(Ciphertext &target, const Plaintext &plain, bool is_ntt_form) const {
    const Level level(context_, target.parms_id());
    const double scale = is_ntt_form || !is_seal_at_least(4, 0) ? target.scale() * plain.scale() : target.scale();
    if (!level.accepts(target) || !level.accepts(plain) || plain.is_ntt_form() != is_ntt_form ||
        (!is_ntt_form && level.is(scheme_type::ckks)) || !level.fits_scale(scale)) {
        return decline(*this);
    }
    const bridge::Array input = view(plain);
    bridge::Details details = {};
    details.is_ntt_form = is_ntt_form;
    if (!evaluate(*this, level, target.size(), view(target), {&input, 1}, details)) {
        return false;
    }
    target.scale() = scale;
    return true;
}

bool Call::transform(Plaintext &target, const ParmsId &parms_id, const Pool &pool) const {
    const Level level(context_, parms_id);
    if (!pool || target.is_ntt_form() || !level.accepts(target) || level.is(scheme_type::ckks)) {
        return decline(*this);
    }
    if (!evaluate(*this, level, 1, view(target), {}, details_of(target))) {
        return false;
    }
    level.adopt(target);
    return true;
}

} // namespace sealjet::detail
