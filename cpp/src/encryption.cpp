// Public-key encryption. The noise comes from SEAL's own samplers, on the host.
#include "level.h"

#include <seal/publickey.h>
#include <seal/util/rlwe.h>
#include <seal/valcheck.h>

#include <array>

void sealjet::bridge::NoiseSampler::sample(std::uint64_t modulus, rust::Slice<std::uint64_t> words) const {
    // The samplers draw the same values whatever the moduli, and write them once for each.
    seal::EncryptionParameters one_modulus = parms_;
    one_modulus.set_coeff_modulus({seal::Modulus(modulus)});
    const std::size_t degree = parms_.poly_modulus_degree();
    const auto generator = parms_.random_generator()->create();
    seal::util::sample_poly_ternary(generator, one_modulus, words.data());
    seal::util::SEAL_NOISE_SAMPLER(generator, one_modulus, words.data() + degree);
    seal::util::SEAL_NOISE_SAMPLER(generator, one_modulus, words.data() + 2 * degree);
}

namespace sealjet::detail {
namespace {

// Encrypts zero if `plain` is null.
bool encrypt_at(const Call &call, const Level &level, const seal::PublicKey &key, const seal::Plaintext *plain,
                seal::Ciphertext &target) {
    if (!level || !ArrayAccess::is_intact(key.data().dyn_array()) ||
        !seal::is_metadata_valid_for(key, call.context()) || !seal::is_buffer_valid(key) ||
        !ArrayAccess::is_intact(target.dyn_array())) {
        return decline(call);
    }
    const std::array<bridge::Array, 2> arrays = {view(key.data()), plain != nullptr ? view(*plain) : bridge::Array{}};
    const rust::Slice<const bridge::Array> inputs(arrays.data(), plain != nullptr ? 2 : 1);
    const bridge::NoiseSampler sampler(level.parms());
    if (!compute_at(call, level, 2,
                    [&](bridge::Site site) { return bridge::encrypt(site, view(target), inputs, sampler); })) {
        return false;
    }
    level.adopt(target, 2);
    target.is_ntt_form() = level.is_ntt_form();
    target.scale() = plain != nullptr && level.is(seal::scheme_type::ckks) ? plain->scale() : 1.0;
    target.correction_factor() = 1;
    return true;
}

} // namespace

bool Call::encrypt(const seal::PublicKey &key, const Plaintext &plain, Ciphertext &target, const Pool &pool) const {
    const Level level(context_, plain.is_ntt_form() ? plain.parms_id() : context_.first_parms_id());
    if (!pool || !level.accepts(plain) || plain.is_ntt_form() != level.is(seal::scheme_type::ckks)) {
        return decline(*this);
    }
    return encrypt_at(*this, level, key, &plain, target);
}

bool Call::encrypt_zero(const seal::PublicKey &key, const ParmsId &parms_id, Ciphertext &target,
                        const Pool &pool) const {
    return pool ? encrypt_at(*this, Level(context_, parms_id), key, nullptr, target) : decline(*this);
}

} // namespace sealjet::detail
