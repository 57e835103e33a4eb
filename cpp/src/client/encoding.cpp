// CKKS encoding and decoding.
#include "call/level.h"
#include "client/float_probe.h"

#include <seal/ckks.h>

#include <cfloat>
#include <complex>
#include <type_traits>

namespace sealjet::detail {

// Lives in an encoder's slot, so that its tables are handed to the backends, and checked, only once.
struct EncoderAccess::Tables : Slot::Value {
    Tables(const seal::CKKSEncoder &encoder, const Level &level) {
        const auto parts = [&](const std::complex<double> *roots) {
            return rust::Slice<const double>(reinterpret_cast<const double *>(roots), 2 * level.degree());
        };
        const bridge::Site site = level.site({}, 0);
        are_adopted = site.context != nullptr && across_bridge([&] {
                          return bridge::adopt_slot_tables(site, parts(encoder.root_powers_.get()),
                                                           parts(encoder.inv_root_powers_.get()),
                                                           {encoder.matrix_reps_index_map_.get(), level.degree()});
                      });
    }

    bool are_adopted;
};

namespace {

template <typename T>
constexpr std::size_t PARTS = std::is_same_v<T, double> ? 1 : 2;

// Whether the backends give what the program's `compiled` code would with this encoder. If not, it counts the call.
template <typename T, typename Code>
bool can_stand_in(const Call &call, const Level &level, const seal::CKKSEncoder &encoder, Code *compiled) {
    if (encoder.slot_count() != level.degree() / 2 ||
        !Slot::of<EncoderAccess::Tables>(encoder, encoder, level).are_adopted) {
        return decline(call, bridge::Decline::ChangedCode);
    }
    return rounds_as_usual<T>(call.context(), encoder, compiled) || decline(call, bridge::Decline::UnusualFloats);
}

bool can_encode(const Level &level, const seal::Plaintext &target) {
    return level && ArrayAccess::is_intact(target.dyn_array());
}

// `encode(site, target, modulus bits)` writes the words.
template <typename Encode>
bool encode_with(const Call &call, const Level &level, double scale, seal::Plaintext &target, const Encode &encode) {
    const auto bits = static_cast<std::uint32_t>(level.data().total_coeff_modulus_bit_count());
    if (!compute_at(call, level, 1, [&](bridge::Site site) { return encode(site, view(target), bits); })) {
        return false;
    }
    level.adopt(target);
    target.scale() = scale;
    return true;
}

} // namespace

template <typename T>
bool Call::encode(const seal::CKKSEncoder &encoder, const T *values, std::size_t count, const ParmsId &parms_id,
                  double scale, Plaintext &target, const Pool &pool, Encode<T> *compiled) const {
    const Level level(context_, parms_id);
    if (!pool || !can_encode(level, target) || (values == nullptr && count > 0) || count > level.degree() / 2 ||
        !level.fits_scale(scale, 1)) {
        return decline(*this);
    }
    const auto parts = count == 0
                           ? rust::Slice<const double>()
                           : rust::Slice<const double>(reinterpret_cast<const double *>(values), PARTS<T> * count);
    return can_stand_in<T>(*this, level, encoder, compiled) &&
           encode_with(*this, level, scale, target, [&](bridge::Site site, bridge::Array array, std::uint32_t bits) {
               return bridge::encode(site, array, parts, PARTS<T> == 2, scale, bits);
           });
}

bool Call::encode(double value, const ParmsId &parms_id, double scale, Plaintext &target, const Pool &pool) const {
    const Level level(context_, parms_id);
    if (!pool || !can_encode(level, target) || !level.fits_scale(scale)) {
        return decline(*this);
    }
    // SEAL's code for this is compiled with the library's flags, as this file is. The x87 unit would round twice.
    if constexpr (FLT_EVAL_METHOD != 0) {
        return decline(*this, bridge::Decline::UnusualFloats);
    }
    return encode_with(*this, level, scale, target, [&](bridge::Site site, bridge::Array array, std::uint32_t bits) {
        return bridge::encode_real(site, array, value, scale, bits);
    });
}

bool Call::encode(std::int64_t value, const ParmsId &parms_id, Plaintext &target) const {
    const Level level(context_, parms_id);
    if (!can_encode(level, target)) {
        return decline(*this);
    }
    return encode_with(*this, level, 1.0, target, [&](bridge::Site site, bridge::Array array, std::uint32_t bits) {
        return bridge::encode_integer(site, array, value, bits);
    });
}

template <typename T>
bool Call::decode(const seal::CKKSEncoder &encoder, const Plaintext &plain, T *values, const Pool &pool,
                  Decode<T> *compiled) const {
    const Level level(context_, plain.parms_id());
    if (!pool || values == nullptr || !level.accepts(plain) || !level.fits_scale(plain.scale())) {
        return decline(*this);
    }
    const rust::Slice<double> parts(reinterpret_cast<double *>(values), PARTS<T> * level.degree() / 2);
    return can_stand_in<T>(*this, level, encoder, compiled) && compute_at(*this, level, 1, [&](bridge::Site site) {
               return bridge::decode(site, view(plain), plain.scale(), parts);
           });
}

#define SEALJET_ENCODES(T)                                                                                             \
    template bool Call::encode(const seal::CKKSEncoder &, const T *, std::size_t, const ParmsId &, double,             \
                               Plaintext &, const Pool &, Encode<T> *) const;                                          \
    template bool Call::decode(const seal::CKKSEncoder &, const Plaintext &, T *, const Pool &, Decode<T> *) const
SEALJET_ENCODES(double);
SEALJET_ENCODES(std::complex<double>);

} // namespace sealjet::detail
