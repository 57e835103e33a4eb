// sealjet::prefetch.
#include "call/level.h"

#include <seal/kswitchkeys.h>
#include <seal/publickey.h>
#include <seal/valcheck.h>
#include <sealjet/sealjet.h>

#include <stdexcept>
#include <string>
#include <vector>

namespace sealjet {
namespace {

using detail::Level;

void require(bool is_valid, const char *what) {
    if (!is_valid) {
        throw std::invalid_argument(std::string("sealjet: cannot prefetch ") + what +
                                    " that is not valid for the context");
    }
}

void upload(const Level &level, bool is_modulo_t, const std::vector<bridge::Array> &arrays) {
    const bridge::Site site = level.site({}, 0);
    if (site.context != nullptr) {
        detail::across_bridge([&] { bridge::prefetch(site, is_modulo_t, {arrays.data(), arrays.size()}); });
    }
}

bridge::Array key_view(const seal::SEALContext &context, const seal::PublicKey &key) {
    require(detail::ArrayAccess::is_intact(key.data().dyn_array()) && seal::is_metadata_valid_for(key, context) &&
                seal::is_buffer_valid(key),
            "a key");
    return detail::view(key.data());
}

void upload_keys(const seal::SEALContext &context, const std::vector<bridge::Array> &arrays) {
    if (!arrays.empty()) {
        upload(Level(context, context.key_parms_id()), false, arrays);
    }
}

} // namespace

void prefetch(const seal::SEALContext &context, const seal::Ciphertext &ciphertext) {
    const detail::SealScope scope;
    const Level level(context, ciphertext.parms_id());
    require(level.accepts(ciphertext), "a ciphertext");
    upload(level, false, {detail::view(ciphertext)});
}

void prefetch(const seal::SEALContext &context, const seal::Plaintext &plain) {
    const detail::SealScope scope;
    const Level level(context, plain.is_ntt_form() ? plain.parms_id() : context.first_parms_id());
    require(level.accepts(plain) && (plain.is_ntt_form() || !level.is(seal::scheme_type::ckks)), "a plaintext");
    if (plain.coeff_count() != 0) {
        upload(level, !plain.is_ntt_form(), {detail::view(plain)});
    }
}

void prefetch(const seal::SEALContext &context, const seal::PublicKey &key) {
    const detail::SealScope scope;
    upload_keys(context, {key_view(context, key)});
}

void prefetch(const seal::SEALContext &context, const seal::KSwitchKeys &keys) {
    const detail::SealScope scope;
    std::vector<bridge::Array> arrays;
    for (const std::vector<seal::PublicKey> &key : keys.data()) {
        for (const seal::PublicKey &entry : key) {
            arrays.push_back(key_view(context, entry));
        }
    }
    upload_keys(context, arrays);
}

} // namespace sealjet
