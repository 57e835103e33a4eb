// The Evaluator's operations on ciphertexts alone.
#include "level.h"

#include <seal/util/uintarithsmallmod.h>

#include <algorithm>

namespace sealjet::detail {
namespace {

using seal::scheme_type;

// An operand for Rust, which is absent if it is the target.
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
    if (!is_wanted()) {
        return false;
    }
    const Level level(context_, target.parms_id());
    if (!level.accepts(target)) {
        return decline("negate");
    }
    return across_bridge([&] { return bridge::negate(level.site("negate", target.size()), view(target)); }) &&
           finish(target);
}

bool Call::add(Ciphertext &target, const Ciphertext &other, bool subtracts) const {
    if (!is_wanted()) {
        return false;
    }
    const char *operation = subtracts ? "sub" : "add";
    const Level level(context_, target.parms_id());
    if (!level.accepts(target, other) || target.is_ntt_form() != other.is_ntt_form() ||
        !seal::util::are_close(target.scale(), other.scale())) {
        return decline(operation);
    }
    std::array<std::uint64_t, 2> corrections = {target.correction_factor(), other.correction_factor()};
    const bridge::Site site = level.site(operation, target.size());
    if (!across_bridge(
            [&] { return bridge::add(site, view(target), Distinct(other, target).list(), subtracts, corrections); })) {
        return false;
    }
    if (other.size() > target.size()) {
        level.adopt(target, other.size());
    }
    target.correction_factor() = corrections[0];
    return finish(target);
}

bool Call::multiply(Ciphertext &target, const Ciphertext &other, const Pool &pool, const char *operation) const {
    if (!is_wanted()) {
        return false;
    }
    const Level level(context_, target.parms_id());
    const std::size_t polys = target.size() + other.size() - 1;
    const double scale = target.scale() * other.scale();
    if (!pool || !level.accepts(target, other) || target.is_ntt_form() != level.is_ntt_form() ||
        other.is_ntt_form() != level.is_ntt_form() || polys > SEAL_CIPHERTEXT_SIZE_MAX || !level.fits_scale(scale)) {
        return decline(operation);
    }
    const bridge::Site site = level.site(operation, target.size());
    if (!across_bridge([&] { return bridge::multiply(site, view(target), Distinct(other, target).list()); })) {
        return false;
    }
    level.adopt(target, polys);
    target.scale() = scale;
    if (level.is(scheme_type::bgv)) {
        target.correction_factor() = seal::util::multiply_uint_mod(
            target.correction_factor(), other.correction_factor(), level.parms().plain_modulus());
    }
    return finish(target);
}

bool Call::divide_by_last_prime(const Ciphertext &source, Ciphertext &target, const Pool &pool) const {
    if (!is_wanted()) {
        return false;
    }
    const Level level(context_, source.parms_id());
    const Level next = next_level(context_, level);
    if (!pool || !next || !level.accepts(source) || source.is_ntt_form() != level.is_ntt_form() ||
        !ArrayAccess::is_intact(target.dyn_array())) {
        return decline("mod_switch");
    }
    const double scale = source.scale() / static_cast<double>(level.parms().coeff_modulus().back().value());
    if (is_seal_at_least(4, 4) && level.is(scheme_type::ckks) &&
        !(level.fits_scale(source.scale()) && next.fits_scale(scale))) {
        return decline("mod_switch");
    }
    const bridge::Site site = level.site("mod_switch", source.size());
    if (!across_bridge(
            [&] { return bridge::remove_last_prime(site, view(target), Distinct(source, target).list(), true); })) {
        return false;
    }
    // SEAL leaves the target's own scale and correction factor where the scheme has no use for them.
    next.adopt(target, source.size());
    target.is_ntt_form() = source.is_ntt_form();
    if (level.is(scheme_type::ckks)) {
        target.scale() = scale;
    } else if (level.is(scheme_type::bgv)) {
        target.correction_factor() = seal::util::multiply_uint_mod(
            source.correction_factor(), level.data().rns_tool()->inv_q_last_mod_t(), level.parms().plain_modulus());
    }
    return true;
}

bool Call::drop_last_prime(const Ciphertext &source, Ciphertext &target, const Pool &pool) const {
    if (!is_wanted()) {
        return false;
    }
    const Level level(context_, source.parms_id());
    const Level next = next_level(context_, level);
    if (!pool || !next || !level.accepts(source) || !next.fits_scale(source.scale()) ||
        !ArrayAccess::is_intact(target.dyn_array())) {
        return decline("mod_drop");
    }
    // Before 4.4, SEAL checks the form for CKKS only, and calls every result NTT form.
    if (source.is_ntt_form() != level.is_ntt_form() && (is_seal_at_least(4, 4) || level.is(scheme_type::ckks))) {
        return decline("mod_drop");
    }
    const bridge::Site site = level.site("mod_drop", source.size());
    if (!across_bridge(
            [&] { return bridge::remove_last_prime(site, view(target), Distinct(source, target).list(), false); })) {
        return false;
    }
    next.adopt(target, source.size());
    target.is_ntt_form() = source.is_ntt_form() || !is_seal_at_least(4, 4);
    target.scale() = source.scale();
    target.correction_factor() = source.correction_factor();
    return true;
}

bool Call::drop_last_prime(Plaintext &target) const {
    if (!is_wanted()) {
        return false;
    }
    const Level level(context_, target.parms_id());
    const Level next = next_level(context_, level);
    if (!next || !level.accepts(target) || !next.fits_scale(target.scale())) {
        return decline("mod_drop_plain");
    }
    if (!across_bridge(
            [&] { return bridge::remove_last_prime(level.site("mod_drop_plain", 1), view(target), {}, false); })) {
        return false;
    }
    next.adopt(target);
    return true;
}

bool Call::transform(Ciphertext &target, bool to_ntt_form) const {
    if (!is_wanted()) {
        return false;
    }
    const Level level(context_, target.parms_id());
    if (!level.accepts(target) || target.is_ntt_form() == to_ntt_form) {
        return decline("transform");
    }
    if (!across_bridge(
            [&] { return bridge::transform(level.site("transform", target.size()), view(target), to_ntt_form); })) {
        return false;
    }
    target.is_ntt_form() = to_ntt_form;
    return finish(target);
}

} // namespace sealjet::detail
