// Public, relinearization and Galois keys.
#include "client/client_access.h"
#include "client/randomness.h"

#include <algorithm>
#include <vector>

namespace sealjet::detail {
namespace {

// The entries that one call makes, in the order in which SEAL would.
class Batch {
public:
    Batch(const Call &call, const seal::KeyGenerator &generator)
        : call_(call), level_(call.context(), call.context().key_parms_id()),
          secret_key_(ClientAccess::secret_key(generator)) {}

    bool has_secret_key() const {
        return secret_key_ != nullptr && secret_key_->data().coeff_count() == level_.limbs() * level_.degree();
    }

    rust::Slice<const std::uint64_t> secret() const {
        return {secret_key_->data().data(), secret_key_->data().coeff_count()};
    }

    void add(seal::PublicKey &key, std::size_t limb, std::uint32_t power, std::uint32_t galois_element) {
        keys_.push_back(&key);
        entries_.push_back({view(key.data()), limb, power, galois_element});
    }

    // A switching key has an entry for each prime but the special one.
    void add(std::vector<seal::PublicKey> &key, std::uint32_t power, std::uint32_t galois_element) {
        key.resize(level_.limbs() - 1);
        for (std::size_t limb = 0; limb < key.size(); limb++) {
            add(key[limb], limb, power, galois_element);
        }
    }

    // For a key that switches from `old_key`. SEAL reads all of its limbs but the special prime's.
    void add(std::vector<seal::PublicKey> &key, const std::uint64_t *old_key) {
        old_key_ = {old_key, (level_.limbs() - 1) * level_.degree()};
        add(key, 0, 0);
    }

    bool make(bool saves_seed) {
        if (!can_encrypt(call_, level_)) {
            return false;
        }
        Randomness randomness(level_.parms(), entries_.size());
        for (std::size_t entry = 0; entry < entries_.size(); entry++) {
            randomness.draw_symmetric();
        }
        if (!compute_at(call_, level_, 2, [&](bridge::Site site) {
                return bridge::make_keys(site, secret(), old_key_, {entries_.data(), entries_.size()},
                                         randomness.draws(), randomness.drawn(), saves_seed);
            })) {
            return false;
        }
        for (std::size_t entry = 0; entry < keys_.size(); entry++) {
            seal::Ciphertext &ciphertext = keys_[entry]->data();
            level_.adopt(ciphertext, 2);
            ciphertext.is_ntt_form() = true;
            if (saves_seed && has_room_for_seed(level_)) {
                randomness.put_seed(entry, ciphertext);
            }
        }
        return true;
    }

private:
    const Call &call_;
    Level level_;
    const seal::SecretKey *secret_key_;
    rust::Slice<const std::uint64_t> old_key_;
    std::vector<seal::PublicKey *> keys_;
    std::vector<bridge::KeyEntry> entries_;
};

// SEAL takes the powers from a second copy of the secret key, which differs only if the program has overwritten the
// first.
__attribute__((noinline)) bool has_one_secret(const seal::KeyGenerator &generator,
                                              rust::Slice<const std::uint64_t> secret) {
    const auto lock = ClientAccess::lock_powers(generator);
    const std::uint64_t *copy = ClientAccess::powers(generator);
    std::uint64_t differences = 0;
    for (std::size_t word = 0; word < secret.size(); word++) {
        differences |= secret.data()[word] ^ copy[word];
    }
    return branch_on(differences == 0);
}

} // namespace

bool Call::make_key(const seal::KeyGenerator &generator, bool saves_seed, seal::PublicKey &key) const {
    Batch batch(*this, generator);
    if (!batch.has_secret_key()) {
        return decline(*this);
    }
    batch.add(key, 0, 0, 0);
    return batch.make(saves_seed);
}

bool Call::make_key(const seal::KeyGenerator &generator, const std::uint64_t *old_key, std::size_t degree,
                    bool saves_seed, std::vector<seal::PublicKey> &key) const {
    Batch batch(*this, generator);
    if (!batch.has_secret_key() || !context_.using_keyswitching() || !key.empty() || old_key == nullptr ||
        degree != context_.key_context_data()->parms().poly_modulus_degree()) {
        return decline(*this);
    }
    std::vector<seal::PublicKey> entries;
    batch.add(entries, old_key);
    const bool is_made = batch.make(saves_seed);
    if (is_made) {
        key = std::move(entries);
    }
    return is_made;
}

bool Call::make_keys(const seal::KeyGenerator &generator, std::size_t count, bool saves_seed,
                     seal::RelinKeys &keys) const {
    Batch batch(*this, generator);
    if (!batch.has_secret_key() || !context_.using_keyswitching() || count == 0 ||
        count > SEAL_CIPHERTEXT_SIZE_MAX - 2 || !has_one_secret(generator, batch.secret())) {
        return decline(*this);
    }
    keys.data().resize(count);
    keys.parms_id() = context_.key_parms_id();
    for (std::size_t index = 0; index < count; index++) {
        batch.add(keys.data()[index], static_cast<std::uint32_t>(index + 2), 0);
    }
    return batch.make(saves_seed);
}

bool Call::make_keys(const seal::KeyGenerator &generator, const std::vector<std::uint32_t> &elements, bool saves_seed,
                     seal::GaloisKeys &keys) const {
    Batch batch(*this, generator);
    const std::size_t degree = context_.key_context_data()->parms().poly_modulus_degree();
    const auto is_valid = [&](std::uint32_t element) { return element % 2 == 1 && element < 2 * degree; };
    const bool is_allowed = is_seal_at_least(3, 7, 3) || context_.key_context_data()->qualifiers().using_batching;
    if (!batch.has_secret_key() || !is_allowed || (!context_.using_keyswitching() && !elements.empty()) ||
        !std::all_of(elements.begin(), elements.end(), is_valid)) {
        return decline(*this);
    }
    keys.data().resize(degree);
    keys.parms_id() = context_.key_parms_id();
    for (const std::uint32_t element : elements) {
        if (!keys.has_key(element)) {
            batch.add(keys.data()[seal::GaloisKeys::get_index(element)], 0, element);
        }
    }
    return batch.make(saves_seed);
}

} // namespace sealjet::detail
