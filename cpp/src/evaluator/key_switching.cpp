// Relinearization and Galois substitutions.
#include "call/level.h"

#include <seal/galoiskeys.h>
#include <seal/relinkeys.h>
#include <seal/valcheck.h>

#include <vector>

namespace sealjet::detail {
namespace {

// The entries of one key that a ciphertext at `level` needs, or none unless the key is plainly valid.
std::vector<bridge::Array> key_entries(const seal::SEALContext &context, const Level &level,
                                       const seal::KSwitchKeys &keys, std::size_t index) {
    if (!context.using_keyswitching() || keys.parms_id() != context.key_parms_id() || index >= keys.data().size()) {
        return {};
    }
    const std::vector<seal::PublicKey> &key = keys.data()[index];
    // SEAL's check of the metadata takes longer than a small key switch has to spare, so only one entry gets it.
    if (key.size() < level.limbs() || !seal::is_metadata_valid_for(key.front(), context)) {
        return {};
    }
    std::vector<bridge::Array> entries;
    entries.reserve(key.size());
    for (const seal::PublicKey &entry : key) {
        if (metadata(entry.data()) != metadata(key.front().data()) ||
            !ArrayAccess::is_intact(entry.data().dyn_array()) || !seal::is_buffer_valid(entry)) {
            return {};
        }
        entries.push_back(view(entry.data()));
    }
    entries.resize(level.limbs());
    return entries;
}

bool can_switch(const Level &level, const seal::Ciphertext &target, std::size_t polys) {
    return level.accepts(target) && target.size() == polys && target.is_ntt_form() == level.is_ntt_form();
}

} // namespace

bool Call::relinearize(Ciphertext &target, const seal::RelinKeys &keys, std::size_t size, const Pool &pool) const {
    const Level level(context_, target.parms_id());
    if (!pool || size != 2 || !can_switch(level, target, 3)) {
        return decline(*this);
    }
    const std::vector<bridge::Array> key = key_entries(context_, level, keys, seal::RelinKeys::get_index(2));
    if (key.empty()) {
        return decline(*this);
    }
    if (!evaluate(*this, level, 3, view(target), {key.data(), key.size()}, details_of(target))) {
        return false;
    }
    level.adopt(target, 2);
    return finish(target);
}

bool Call::apply_galois(Ciphertext &target, std::uint32_t element, const seal::GaloisKeys &keys,
                        const Pool &pool) const {
    const Level level(context_, target.parms_id());
    if (!pool || !can_switch(level, target, 2) || element % 2 == 0 || element >= 2 * level.degree()) {
        return decline(*this);
    }
    const std::vector<bridge::Array> key = key_entries(context_, level, keys, seal::GaloisKeys::get_index(element));
    if (key.empty()) {
        return decline(*this);
    }
    bridge::Details details = details_of(target);
    details.galois_element = element;
    return evaluate(*this, level, 2, view(target), {key.data(), key.size()}, details) && finish(target);
}

} // namespace sealjet::detail
