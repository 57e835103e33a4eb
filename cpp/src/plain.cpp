// The Evaluator's operations with plaintexts.
#include "level.h"

namespace sealjet::detail {

using seal::scheme_type;

bool Call::add_plain(Ciphertext &target, const Plaintext &plain, bool subtracts, bool has_pool) const {
    if (!is_wanted()) {
        return false;
    }
    const char *operation = subtracts ? "sub_plain" : "add_plain";
    const Level level(context_, target.parms_id());
    if (!has_pool || !level.accepts(target) || !level.accepts(plain) || target.is_ntt_form() != level.is_ntt_form() ||
        plain.is_ntt_form() != level.is(scheme_type::ckks)) {
        return decline(operation);
    }
    if ((level.is(scheme_type::ckks) || !is_seal_at_least(4, 1)) &&
        !seal::util::are_close(target.scale(), plain.scale())) {
        return decline(operation);
    }
    const bridge::Site site = level.site(operation, target.size());
    return across_bridge([&] {
               return bridge::add_plain(site, view(target), view(plain), subtracts, target.correction_factor());
           }) &&
           finish(target);
}

// SEAL's own multiply_plain_inplace picks the form, transforms an operand if need be, and checks the result.
bool Call::multiply_plain(Ciphertext &target, const Plaintext &plain, bool is_ntt_form) const {
    if (!is_wanted()) {
        return false;
    }
    const Level level(context_, target.parms_id());
    const double scale = is_ntt_form ? target.scale() * plain.scale() : target.scale();
    if (!level.accepts(target) || !level.accepts(plain) || plain.is_ntt_form() != is_ntt_form ||
        (!is_ntt_form && level.is(scheme_type::ckks)) || !level.fits_scale(scale)) {
        return decline("multiply_plain");
    }
    const bridge::Site site = level.site("multiply_plain", target.size());
    if (!across_bridge([&] { return bridge::multiply_plain(site, view(target), view(plain), is_ntt_form); })) {
        return false;
    }
    target.scale() = scale;
    return true;
}

bool Call::transform(Plaintext &target, const ParmsId &parms_id, const Pool &pool) const {
    if (!is_wanted()) {
        return false;
    }
    const Level level(context_, parms_id);
    if (!pool || target.is_ntt_form() || !level.accepts(target) || level.is(scheme_type::ckks)) {
        return decline("transform_plain");
    }
    if (!across_bridge([&] { return bridge::transform_plain(level.site("transform_plain", 1), view(target)); })) {
        return false;
    }
    level.adopt(target);
    return true;
}

} // namespace sealjet::detail
