// A level of a SEAL context, and the checks that operands at it are plainly valid.
#pragma once

#include "adapter.h"
#include "call/validity.h"
#include "release.h"

#include <seal/ciphertext.h>
#include <seal/context.h>
#include <seal/plaintext.h>
#include <sealjet/detail/call.h>

#include <cstring>
#include <tuple>

namespace sealjet::detail {

#ifdef SEAL_THROW_ON_TRANSPARENT_CIPHERTEXT
constexpr bool CHECKS_TRANSPARENCY = true;
#else
constexpr bool CHECKS_TRANSPARENCY = false;
#endif

class Level {
public:
    // Converts to false if the context has no such level.
    Level(const seal::SEALContext &context, const ParmsId &parms_id)
        : context_(context), data_(find_level(context, parms_id)) {}

    explicit operator bool() const noexcept { return data_ != nullptr; }

    const seal::SEALContext::ContextData &data() const { return *data_; }
    const seal::EncryptionParameters &parms() const { return data_->parms(); }
    bool is(seal::scheme_type scheme) const { return parms().scheme() == scheme; }
    std::size_t limbs() const { return parms().coeff_modulus().size(); }
    std::size_t degree() const { return parms().poly_modulus_degree(); }

    // The form in which the scheme multiplies, switches keys and divides.
    bool is_ntt_form() const { return is(seal::scheme_type::ckks) || (is(BGV) && is_seal_at_least(4, 1)); }

    // The metadata and the buffer pass SEAL's own checks, and a ciphertext is at this level and not empty.
    bool accepts(const seal::Ciphertext &ciphertext) const;
    bool accepts(const seal::Ciphertext &first, const seal::Ciphertext &second) const;
    bool accepts(const seal::Plaintext &plain) const;

    // Every SEAL release takes this scale here, with `spare_bits` to spare.
    bool fits_scale(double scale, int spare_bits = 0) const;

    // Its context is null if a fork has built a chain of levels that the backends cannot follow.
    bridge::Site site(Operation operation, std::size_t polys) const;

    // Whether every word of an object that this level accepts is below its modulus. Words on a device stay there.
    bool is_reduced(const seal::Ciphertext &ciphertext) const { return is_reduced(view(ciphertext), false); }
    bool is_reduced(const seal::Plaintext &plain) const { return is_reduced(view(plain), !plain.is_ntt_form()); }

    // Sets the metadata that goes with words that are in place.
    void adopt(seal::Ciphertext &ciphertext, std::size_t polys) const;
    void adopt(seal::Plaintext &plain) const;
    void adopt_coefficients(seal::Plaintext &plain) const;

private:
    bool is_reduced(const bridge::Array &array, bool is_modulo_t) const;

    const seal::SEALContext &context_;
    const seal::SEALContext::ContextData *data_;
};

// All that a ciphertext has beside its words, with the bits of its scale.
inline auto metadata(const seal::Ciphertext &ciphertext) {
    std::uint64_t scale = 0;
    std::memcpy(&scale, &ciphertext.scale(), sizeof scale);
    return std::tuple(ciphertext.parms_id(), ciphertext.is_ntt_form(), ciphertext.size(),
                      ciphertext.coeff_modulus_size(), ciphertext.poly_modulus_degree(), scale,
                      correction_of(ciphertext));
}

// Counts a call that is left to SEAL, by default as not plainly valid. Returns false, for the hook to return.
bool decline(const Call &call, bridge::Decline reason = bridge::Decline::InvalidInput);

// Whether the backends can compute at `level` at all, for a hook that has to know beforehand. If not, it counts the
// call.
bool can_compute(const Call &call, const Level &level);

// Lets `compute(site)` cross the bridge, for a main operand of `polys` polynomials at `level`.
template <typename Compute>
bool compute_at(const Call &call, const Level &level, std::size_t polys, const Compute &compute) {
    const bridge::Site site = level.site(call.operation(), polys);
    return site.context == nullptr ? decline(call, bridge::Decline::ChangedCode)
                                   : across_bridge([&] { return compute(site); });
}

// All that a call has to tell of its main operand, unless it is a sum or a rotation.
template <typename Object>
bridge::Details details_of(const Object &operand) {
    bridge::Details details = {};
    details.is_ntt_form = operand.is_ntt_form();
    return details;
}

// Has a backend compute the words of an Evaluator call.
template <typename Details>
bool evaluate(const Call &call, const Level &level, std::size_t polys, const bridge::Array &target,
              rust::Slice<const bridge::Array> inputs, Details &&details) {
    return compute_at(call, level, polys,
                      [&](bridge::Site site) { return bridge::evaluate(site, target, inputs, details); });
}

// Ends an Evaluator call as SEAL does. Returns true, for the hook to return.
bool finish(const seal::Ciphertext &result);

} // namespace sealjet::detail
