#include "level.h"

#include <seal/valcheck.h>

#include <cmath>
#include <stdexcept>
#include <tuple>
#include <vector>

namespace sealjet::detail {
namespace {

// Lives in the key level's slot, and so goes with the last copy of the SEALContext.
class RustContext : public Slot::Value {
public:
    explicit RustContext(const Level &key_level) {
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
    ~RustContext() override { bridge::destroy_context(context_); }

    const bridge::Context *get() const { return context_; }

private:
    bridge::Context *context_;
};

bool has_whole_buffer(const seal::Ciphertext &ciphertext) {
    return ArrayAccess::is_intact(ciphertext.dyn_array()) && seal::is_buffer_valid(ciphertext);
}

} // namespace

bool Call::is_wanted() const {
    return is_outermost() && !bridge::is_off();
}

bool Level::accepts(const seal::Ciphertext &ciphertext) const {
    return data_ != nullptr && ciphertext.parms_id() == data_->parms_id() && ciphertext.size() != 0 &&
           seal::is_metadata_valid_for(ciphertext, context_) && has_whole_buffer(ciphertext);
}

bool Level::accepts(const seal::Ciphertext &first, const seal::Ciphertext &second) const {
    // SEAL's check of these takes a tenth of a small call, so it is not repeated for equal ones.
    const auto metadata = [](const seal::Ciphertext &one) {
        return std::tuple(one.parms_id(), one.is_ntt_form(), one.size(), one.coeff_modulus_size(),
                          one.poly_modulus_degree(), one.scale(), one.correction_factor());
    };
    return accepts(first) && (metadata(first) == metadata(second) ? has_whole_buffer(second) : accepts(second));
}

bool Level::accepts(const seal::Plaintext &plain) const {
    return data_ != nullptr && (!plain.is_ntt_form() || plain.parms_id() == data_->parms_id()) &&
           ArrayAccess::is_intact(plain.dyn_array()) && seal::is_metadata_valid_for(plain, context_) &&
           seal::is_buffer_valid(plain);
}

bool Level::fits_scale(double scale, int spare_bits) const {
    const int bits =
        is(seal::scheme_type::ckks) ? data_->total_coeff_modulus_bit_count() : parms().plain_modulus().bit_count();
    return std::isnormal(scale) && scale > 0 && static_cast<int>(std::log2(scale)) + spare_bits < bits;
}

bridge::Site Level::site(const char *operation, std::size_t polys) const {
    const Level key_level(context_, context_.key_parms_id());
    return {Slot::of<RustContext>(key_level.data(), key_level).get(), operation, polys, limbs()};
}

void Level::adopt(seal::Ciphertext &ciphertext, std::size_t polys) const {
    ciphertext.resize(context_, data_->parms_id(), polys);
}

void Level::adopt(seal::Plaintext &plain) const {
    plain.parms_id() = seal::parms_id_zero;
    plain.resize(limbs() * degree());
    plain.parms_id() = data_->parms_id();
}

bool decline(const char *operation) {
    bridge::count_invalid(operation);
    return false;
}

bool finish(const seal::Ciphertext &result) {
    if (CHECKS_TRANSPARENCY && result.is_transparent()) {
        throw std::logic_error("result ciphertext is transparent");
    }
    return true;
}

} // namespace sealjet::detail
