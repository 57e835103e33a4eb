// Decryption, and the noise budget.
#include "client/client_access.h"

#include <algorithm>
#include <utility>

namespace sealjet::detail {
namespace {

// Lets `compute(site, secret key)` cross the bridge, if SEAL would decrypt this ciphertext.
template <typename Compute>
bool with_secret_key(const Call &call, const Level &level, const seal::Decryptor &decryptor,
                     const seal::Ciphertext &encrypted, const Compute &compute) {
    if (!level.accepts(encrypted) || encrypted.size() < 2 || encrypted.is_ntt_form() != level.is_ntt_form()) {
        return decline(call);
    }
    if (!can_compute(call, level)) {
        return false;
    }
    if (!level.is_reduced(encrypted)) {
        return decline(call);
    }
    const auto lock = ClientAccess::lock_powers(decryptor);
    const rust::Slice<const std::uint64_t> secret(ClientAccess::powers(decryptor), level.limbs() * level.degree());
    return compute_at(call, level, encrypted.size(), [&](bridge::Site site) { return compute(site, secret); });
}

// As in SEAL, the length of a decrypted plaintext shows its degree.
__attribute__((noinline)) void drop_leading_zeros(seal::Plaintext &plain) {
    const std::uint64_t *words = std::as_const(plain).data();
    std::size_t count = plain.coeff_count();
    while (count > 1 && branch_on(words[count - 1] == 0)) {
        count--;
    }
    plain.resize(count);
}

} // namespace

bool Call::decrypt(const seal::Decryptor &decryptor, const Ciphertext &encrypted, Plaintext &target) const {
    const Level level(context_, encrypted.parms_id());
    if (!ArrayAccess::is_intact(target.dyn_array())) {
        return decline(*this);
    }
    const auto decrypt = [&](bridge::Site site, auto secret) {
        const std::uint64_t gamma = level.data().rns_tool()->gamma().value();
        return bridge::decrypt(site, view(target), view(encrypted), secret, gamma, correction_of(encrypted));
    };
    try {
        if (!with_secret_key(*this, level, decryptor, encrypted, decrypt)) {
            return false;
        }
    } catch (...) {
        // The result is written in place, so a failure may leave the array at a length that the plaintext does not
        // know.
        if (!seal::is_buffer_valid(target)) {
            target.release();
        }
        throw;
    }
    if (level.is(seal::scheme_type::ckks)) {
        level.adopt(target);
        target.scale() = encrypted.scale();
    } else {
        level.adopt_coefficients(target);
        drop_leading_zeros(target);
    }
    return true;
}

bool Call::measure_noise(const seal::Decryptor &decryptor, const Ciphertext &encrypted, int &budget) const {
    const Level level(context_, encrypted.parms_id());
    if (!level || level.is(seal::scheme_type::ckks)) {
        return decline(*this);
    }
    return with_secret_key(*this, level, decryptor, encrypted, [&](bridge::Site site, auto secret) {
        std::uint32_t bits = 0;
        const bool is_done = bridge::measure_noise(site, view(encrypted), secret, bits);
        budget = std::max(0, level.data().total_coeff_modulus_bit_count() - static_cast<int>(bits) - 1);
        return is_done;
    });
}

} // namespace sealjet::detail
