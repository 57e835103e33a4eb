// One small call checks its operands' metadata up to three times, and each of SEAL's checks takes longer than recording
// the call does. So each thread remembers the latest answers.
#include "call/validity.h"

#include "adapter.h"
#include "release.h"

#include <seal/valcheck.h>
#include <sealjet/detail/call.h>

#include <array>
#include <atomic>
#include <utility>

namespace sealjet::detail {

struct ContextAccess {
    static std::uintptr_t serial(const seal::SEALContext &context) { return context.sealjet_serial_; }
    // A context that has been moved from keeps its serial number, but no levels.
    static bool has_levels(const seal::SEALContext &context) { return !context.context_data_map_.empty(); }
};

std::uintptr_t next_serial() noexcept {
    // Each copy of the library counts from an address of its own.
    static std::atomic<std::uintptr_t> count{0};
    return reinterpret_cast<std::uintptr_t>(&count) + (++count << 32);
}

namespace {

// A loop meets a few levels, and at each a few scales and sizes.
constexpr std::size_t REMEMBERED = 8;

__thread bool is_checking = false;

// Where the answer for some facts is remembered. The identifier of a level is a hash already.
std::size_t place_of(std::uint64_t facts) {
    return (facts * 0x9e3779b97f4a7c15) >> 61U;
}

template <std::size_t COUNT>
struct Facts {
    std::array<std::uint64_t, COUNT> words;

    bool operator==(const Facts &other) const { return difference(other, std::make_index_sequence<COUNT>()) == 0; }

private:
    template <std::size_t... INDEX>
    std::uint64_t difference(const Facts &other, std::index_sequence<INDEX...> /*all*/) const {
        return ((words[INDEX] ^ other.words[INDEX]) | ...);
    }
};

// The facts are all that the check reads: the context, and the object's own fields.
template <typename Object, typename... Fields>
bool passes(const Object &object, const seal::SEALContext &context, bool allows_key_level, Fields... fields) {
    using All = Facts<7 + sizeof...(fields)>;
    static __thread std::array<All, REMEMBERED> valid;
    const ParmsId &id = object.parms_id();
    std::uint64_t scale = 0;
    std::memcpy(&scale, &object.scale(), sizeof scale);
    const All facts = {{scale, ContextAccess::serial(context), allows_key_level, id[0], id[1], id[2], id[3],
                        static_cast<std::uint64_t>(fields)...}};
    All &known = valid[place_of(((id[0] + (scale >> 40U)) + ... + static_cast<std::uint64_t>(fields)))];
    if (known == facts && ContextAccess::has_levels(context)) {
        return true;
    }
    is_checking = true;
    const bool is_valid = seal::is_metadata_valid_for(object, context, allows_key_level);
    is_checking = false;
    if (is_valid) {
        known = facts;
    }
    return is_valid;
}

} // namespace

const seal::SEALContext::ContextData *find_level(const seal::SEALContext &context, const ParmsId &id) {
    struct Known {
        Facts<5> facts;
        const seal::SEALContext::ContextData *level;
    };
    static __thread std::array<Known, REMEMBERED> levels;
    const Facts<5> facts = {{ContextAccess::serial(context), id[0], id[1], id[2], id[3]}};
    Known &known = levels[place_of(id[0])];
    if (known.facts == facts && ContextAccess::has_levels(context)) {
        return known.level;
    }
    const seal::SEALContext::ContextData *const level = context.get_context_data(id).get();
    if (level != nullptr) {
        known = {facts, level};
    }
    return level;
}

bool is_valid(const seal::Ciphertext &object, const seal::SEALContext &context, bool allows_key_level) {
    return passes(object, context, allows_key_level, object.size(), object.coeff_modulus_size(),
                  object.poly_modulus_degree(), object.is_ntt_form(), correction_of(object));
}

bool is_valid(const seal::Plaintext &object, const seal::SEALContext &context, bool allows_key_level) {
    return passes(object, context, allows_key_level, object.coeff_count());
}

bool has_valid_metadata(const seal::Ciphertext &object, const seal::SEALContext &context, bool allows_key_level) {
    return !is_checking && may_assist() && is_valid(object, context, allows_key_level);
}

bool has_valid_metadata(const seal::Plaintext &object, const seal::SEALContext &context, bool allows_key_level) {
    return !is_checking && may_assist() && is_valid(object, context, allows_key_level);
}

} // namespace sealjet::detail
