// Remembers the metadata that last passed SEAL's check on this thread. One small call makes that check up to three
// times, and each takes longer than recording the call does.
#include "level.h"
#include "release.h"

#include <seal/valcheck.h>

#include <array>
#include <atomic>

namespace sealjet::detail {

struct ContextAccess {
    static std::uintptr_t serial(const seal::SEALContext &context) { return context.sealjet_serial_; }
};

std::uintptr_t next_serial() noexcept {
    // Each copy of the library counts from an address of its own.
    static std::atomic<std::uintptr_t> count{0};
    return reinterpret_cast<std::uintptr_t>(&count) + (++count << 32);
}

namespace {

// All that the check reads: the context, and the object's own fields.
using Facts = std::array<std::uint64_t, 12>;

template <typename Object, typename... Fields>
bool has_valid_metadata(const Object &object, const seal::SEALContext &context, bool allows_key_level,
                        Fields... fields) {
    static __thread Facts last_valid;
    static __thread bool is_checking;
    if (is_checking || !may_assist()) {
        return false;
    }
    const ParmsId &id = object.parms_id();
    Facts facts = {0,     ContextAccess::serial(context),       allows_key_level, id[0], id[1], id[2],
                   id[3], static_cast<std::uint64_t>(fields)...};
    std::memcpy(facts.data(), &object.scale(), sizeof(double));
    if (facts != last_valid) {
        is_checking = true;
        const bool is_valid = seal::is_metadata_valid_for(object, context, allows_key_level);
        is_checking = false;
        if (!is_valid) {
            return false;
        }
        last_valid = facts;
    }
    return true;
}

} // namespace

bool has_valid_metadata(const seal::Ciphertext &object, const seal::SEALContext &context, bool allows_key_level) {
    return has_valid_metadata(object, context, allows_key_level, object.size(), object.coeff_modulus_size(),
                              object.poly_modulus_degree(), object.is_ntt_form(), correction_of(object));
}

bool has_valid_metadata(const seal::Plaintext &object, const seal::SEALContext &context, bool allows_key_level) {
    return has_valid_metadata(object, context, allows_key_level, object.coeff_count());
}

} // namespace sealjet::detail
