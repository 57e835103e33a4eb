#include "call/level.h"

#include <seal/valcheck.h>

#include <cmath>
#include <vector>

namespace sealjet::detail {
namespace {

constexpr int MOST_PRIME_BITS = 60;

// Whether each level is the one above it without its last prime, with the same tables. The backends know a level only
// by its number of primes, and a fork may build its contexts in any way.
bool has_usual_chain(const seal::SEALContext &context) {
    const auto key_level = context.key_context_data();
    const seal::EncryptionParameters &key_parms = key_level->parms();
    std::size_t limbs = key_parms.coeff_modulus().size();
    bool is_usual =
        has_sound_transforms(key_parms.poly_modulus_degree()) &&
        key_parms.plain_modulus().bit_count() <= MOST_PRIME_BITS &&
        (context.first_context_data() == key_level || context.first_context_data() == key_level->next_context_data());
    for (auto level = key_level; is_usual && level != nullptr; level = level->next_context_data(), limbs--) {
        const seal::EncryptionParameters &parms = level->parms();
        const seal::util::RNSBase &base = *level->rns_tool()->base_q();
        is_usual = parms.scheme() == key_parms.scheme() && parms.coeff_modulus().size() == limbs &&
                   base.size() == limbs && parms.poly_modulus_degree() == key_parms.poly_modulus_degree() &&
                   parms.plain_modulus() == key_parms.plain_modulus() &&
                   level->rns_tool()->t() == parms.plain_modulus();
        for (std::size_t limb = 0; is_usual && limb < limbs; limb++) {
            const seal::Modulus &prime = key_parms.coeff_modulus()[limb];
            const seal::util::NTTTables &tables = level->small_ntt_tables()[limb];
            is_usual = prime.bit_count() <= MOST_PRIME_BITS && parms.coeff_modulus()[limb] == prime &&
                       base[limb] == prime && tables.modulus() == prime &&
                       tables.coeff_count() == parms.poly_modulus_degree() &&
                       tables.get_root() == key_level->small_ntt_tables()[limb].get_root();
        }
    }
    return is_usual;
}

// Lives in the key level's slot, and so goes with the last copy of the SEALContext.
class RustContext : public Slot::Value {
public:
    RustContext(const seal::SEALContext &context, const Level &key_level) {
        if (!has_usual_chain(context)) {
            return;
        }
        std::vector<std::uint64_t> primes;
        std::vector<std::uint64_t> roots;
        const seal::util::NTTTables *tables = key_level.data().small_ntt_tables();
        for (std::size_t limb = 0; limb < key_level.limbs(); limb++) {
            primes.push_back(tables[limb].modulus().value());
            roots.push_back(tables[limb].get_root());
        }
        const bridge::Parameters parameters = {static_cast<std::uint8_t>(key_level.parms().scheme()),
                                               key_level.is_ntt_form(),
                                               CHECKS_TRANSPARENCY,
                                               static_cast<std::uint32_t>(tables->coeff_count_power()),
                                               {primes.data(), primes.size()},
                                               {roots.data(), roots.size()},
                                               key_level.parms().plain_modulus().value()};
        context_ = across_bridge([&] { return bridge::new_context(parameters); });
    }

    RustContext(const RustContext &) = delete;
    RustContext &operator=(const RustContext &) = delete;
    ~RustContext() override {
        if (context_ != nullptr) {
            bridge::destroy_context(context_);
        }
    }

    const bridge::Context *get() const { return context_; }

private:
    bridge::Context *context_ = nullptr;
};

// Lives in each level's slot, which saves looking the key level up on every call.
struct ContextOfLevel : Slot::Value {
    explicit ContextOfLevel(const seal::SEALContext &context) {
        const Level key_level(context, context.key_parms_id());
        rust = Slot::of<RustContext>(key_level.data(), context, key_level).get();
    }

    const bridge::Context *rust;
};

// Unlike ==, this compiles to no call of memcmp.
bool is_same(const ParmsId &first, const ParmsId &second) {
    return ((first[0] ^ second[0]) | (first[1] ^ second[1]) | (first[2] ^ second[2]) | (first[3] ^ second[3])) == 0;
}

int exponent_of(double positive) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &positive, sizeof bits);
    return static_cast<int>(bits >> 52U) - 1023;
}

bool has_whole_buffer(const seal::Ciphertext &ciphertext) {
    return ArrayAccess::is_intact(ciphertext.dyn_array()) && seal::is_buffer_valid(ciphertext);
}

} // namespace

bool Level::accepts(const seal::Ciphertext &ciphertext) const {
    return data_ != nullptr && is_same(ciphertext.parms_id(), data_->parms_id()) && ciphertext.size() != 0 &&
           ciphertext.coeff_modulus_size() == limbs() && ciphertext.poly_modulus_degree() == degree() &&
           is_valid(ciphertext, context_) && has_whole_buffer(ciphertext);
}

bool Level::accepts(const seal::Ciphertext &first, const seal::Ciphertext &second) const {
    return accepts(first) && accepts(second);
}

bool Level::accepts(const seal::Plaintext &plain) const {
    return data_ != nullptr && (is_same(plain.parms_id(), data_->parms_id()) || !plain.is_ntt_form()) &&
           ArrayAccess::is_intact(plain.dyn_array()) && is_valid(plain, context_) && seal::is_buffer_valid(plain);
}

bool Level::fits_scale(double scale, int spare_bits) const {
    const int bits =
        is(seal::scheme_type::ckks) ? data_->total_coeff_modulus_bit_count() : parms().plain_modulus().bit_count();
    // The logarithm is within one of the exponent, which is much quicker to get.
    return std::isnormal(scale) && scale > 0 &&
           (exponent_of(scale) + 1 + spare_bits < bits || static_cast<int>(std::log2(scale)) + spare_bits < bits);
}

bridge::Site Level::site(Operation operation, std::size_t polys) const {
    return {Slot::of<ContextOfLevel>(*data_, context_).rust, static_cast<std::uint8_t>(operation), polys, limbs()};
}

bool Level::is_reduced(const bridge::Array &array, bool is_modulo_t) const {
    const bridge::Site where = site({}, 0);
    return where.context != nullptr && across_bridge([&] { return bridge::is_reduced(where, array, is_modulo_t); });
}

bool is_reduced(const seal::Ciphertext &ciphertext, const seal::SEALContext &context) {
    return may_assist() && ciphertext.size() != 0 && has_whole_buffer(ciphertext) &&
           Level(context, ciphertext.parms_id()).is_reduced(ciphertext);
}

bool is_reduced(const seal::Plaintext &plain, const seal::SEALContext &context) {
    // SEAL's loop checks a few words in less time than it takes to cross the bridge.
    if ((plain.coeff_count() < Copy::LEAST_SHARED && !is_stale(plain.dyn_array())) || !may_assist()) {
        return false;
    }
    const Level level(context, plain.is_ntt_form() ? plain.parms_id() : context.first_parms_id());
    return level.accepts(plain) && (plain.is_ntt_form() || !level.is(seal::scheme_type::ckks)) &&
           level.is_reduced(plain);
}

void Level::adopt(seal::Ciphertext &ciphertext, std::size_t polys) const {
    ciphertext.resize(context_, data_->parms_id(), polys);
}

void Level::adopt(seal::Plaintext &plain) const {
    plain.parms_id() = seal::parms_id_zero;
    plain.resize(limbs() * degree());
    plain.parms_id() = data_->parms_id();
}

void Level::adopt_coefficients(seal::Plaintext &plain) const {
    plain.parms_id() = seal::parms_id_zero;
    plain.resize(degree());
}

bool decline(const Call &call, bridge::Decline reason) {
    bridge::count_declined(static_cast<std::uint8_t>(call.operation()), reason);
    return false;
}

bool can_compute(const Call &call, const Level &level) {
    if (level.site({}, 0).context == nullptr) {
        return decline(call, bridge::Decline::ChangedCode);
    }
    return bridge::rounds_to_nearest() || decline(call, bridge::Decline::UnusualFloats);
}

bool finish(const seal::Ciphertext &result) {
    if (CHECKS_TRANSPARENCY && result.is_transparent()) {
        refuse_transparent_result();
    }
    return true;
}

} // namespace sealjet::detail
