// Encryption with either key, and the expansion of a saved seed.
#include "client/randomness.h"

#include <seal/publickey.h>
#include <seal/secretkey.h>
#include <seal/valcheck.h>

#include <array>

namespace sealjet::detail {
namespace {

template <typename Key>
bool is_set(const Key &key, const seal::SEALContext &context) {
    return ArrayAccess::is_intact(key.data().dyn_array()) && seal::is_metadata_valid_for(key, context) &&
           seal::is_buffer_valid(key);
}

// Encrypts zero if `plain` is null.
bool encrypt_at(const Call &call, const Level &level, const Encryption &how, const seal::Plaintext *plain,
                seal::Ciphertext &target) {
    const seal::SEALContext &context = call.context();
    if (!level || !ArrayAccess::is_intact(target.dyn_array()) ||
        !(how.is_asymmetric ? is_set(how.public_key, context) : is_set(how.secret_key, context))) {
        return decline(call);
    }
    if (!can_encrypt(call, level)) {
        return false;
    }
    if ((plain != nullptr && !level.is_reduced(*plain)) ||
        (how.is_asymmetric && !Level(context, context.key_parms_id()).is_reduced(how.public_key.data()))) {
        return decline(call, bridge::Decline::UnreducedCoefficients);
    }

    const std::array<bridge::Array, 2> inputs = {view(how.public_key.data()),
                                                 plain != nullptr ? view(*plain) : bridge::Array{}};
    const std::size_t plains = plain != nullptr ? 1 : 0;
    const bool is_seeded = !how.is_asymmetric && how.saves_seed && has_room_for_seed(level);
    Randomness randomness(level.parms());
    const bool is_done = compute_at(call, level, 2, [&](bridge::Site site) {
        if (how.is_asymmetric) {
            const bridge::Stream &stream = randomness.draw_asymmetric();
            return bridge::encrypt(site, view(target), {inputs.data(), 1 + plains}, stream, randomness.drawn());
        }
        randomness.draw_symmetric();
        const rust::Slice<const std::uint64_t> secret(how.secret_key.data().data(), level.limbs() * level.degree());
        return bridge::encrypt_symmetric(site, view(target), {inputs.data() + 1, plains}, secret, randomness.draws()[0],
                                         randomness.drawn(), is_seeded);
    });
    if (!is_done) {
        return false;
    }
    level.adopt(target, 2);
    target.is_ntt_form() = level.is_ntt_form();
    target.scale() = plain != nullptr && level.is(seal::scheme_type::ckks) ? plain->scale() : 1.0;
    set_correction(target, 1);
    if (is_seeded) {
        randomness.put_seed(0, target);
    }
    return true;
}

} // namespace

bool Call::encrypt(const Encryption &how, const Plaintext &plain, Ciphertext &target, const Pool &pool) const {
    const Level level(context_, plain.is_ntt_form() ? plain.parms_id() : context_.first_parms_id());
    if (!pool || !level.accepts(plain) || plain.is_ntt_form() != level.is(seal::scheme_type::ckks)) {
        return decline(*this);
    }
    return encrypt_at(*this, level, how, &plain, target);
}

bool Call::encrypt(const Encryption &how, const ParmsId &parms_id, Ciphertext &target, const Pool &pool) const {
    return pool ? encrypt_at(*this, Level(context_, parms_id), how, nullptr, target) : decline(*this);
}

bool Call::expand_seed(Ciphertext &target, const seal::UniformRandomGeneratorInfo &seed,
                       const seal::SEALVersion &version) const {
    const Level level(context_, target.parms_id());
    const bridge::Stream stream = stream_of(seed);
    // Files from before SEAL 3.6 have other samplers.
    const bool has_present_sampler = version.major == 4 || (version.major == 3 && version.minor >= 6);
    if (!level || !has_present_sampler || stream.kind == bridge::StreamKind::None || target.size() != 2 ||
        target.dyn_array().size() != 2 * level.limbs() * level.degree()) {
        return decline(*this);
    }
    return can_compute(*this, level) && compute_at(*this, level, 2, [&](bridge::Site site) {
               return bridge::expand_seed(site, view(target), stream, target.is_ntt_form());
           });
}

} // namespace sealjet::detail
