// CKKS encoding and decoding.
#include "level.h"

namespace sealjet::detail {
namespace {

bridge::Roots view_roots(const Level &level, Roots roots) {
    const auto parts = [&](const std::complex<double> *table) {
        return rust::Slice<const double>(reinterpret_cast<const double *>(table), 2 * level.degree());
    };
    return {parts(roots.forward), parts(roots.inverse)};
}

bool can_encode(const Level &level, const seal::Plaintext &target) {
    return level && ArrayAccess::is_intact(target.dyn_array());
}

// `encode(site, target, modulus bits)` writes the words.
template <typename Encode>
bool encode_with(const Level &level, double scale, seal::Plaintext &target, Encode encode) {
    const auto bits = static_cast<std::uint32_t>(level.data().total_coeff_modulus_bit_count());
    if (!across_bridge([&] { return encode(level.site("encode", 1), view(target), bits); })) {
        return false;
    }
    level.adopt(target);
    target.scale() = scale;
    return true;
}

} // namespace

bool Call::encode_parts(const double *parts, std::size_t count, bool is_complex, const ParmsId &parms_id, double scale,
                        Plaintext &target, const Pool &pool, Roots roots) const {
    if (!is_wanted()) {
        return false;
    }
    const Level level(context_, parms_id);
    if (!pool || !can_encode(level, target) || (parts == nullptr && count > 0) || count > level.degree() / 2 ||
        !level.fits_scale(scale, 1)) {
        return decline("encode");
    }
    if (!roots.has_strict_floats) {
        bridge::count_unusual_floats("encode");
        return false;
    }
    const auto values =
        count == 0 ? rust::Slice<const double>() : rust::Slice<const double>(parts, is_complex ? 2 * count : count);
    return encode_with(level, scale, target, [&](bridge::Site site, bridge::Array array, std::uint32_t bits) {
        return bridge::encode(site, array, values, is_complex, scale, bits, view_roots(level, roots));
    });
}

bool Call::encode(double value, const ParmsId &parms_id, double scale, Plaintext &target, const Pool &pool) const {
    if (!is_wanted()) {
        return false;
    }
    const Level level(context_, parms_id);
    if (!pool || !can_encode(level, target) || !level.fits_scale(scale)) {
        return decline("encode");
    }
    return encode_with(level, scale, target, [&](bridge::Site site, bridge::Array array, std::uint32_t bits) {
        return bridge::encode_real(site, array, value, scale, bits);
    });
}

bool Call::encode(std::int64_t value, const ParmsId &parms_id, Plaintext &target) const {
    if (!is_wanted()) {
        return false;
    }
    const Level level(context_, parms_id);
    if (!can_encode(level, target)) {
        return decline("encode");
    }
    return encode_with(level, 1.0, target, [&](bridge::Site site, bridge::Array array, std::uint32_t bits) {
        return bridge::encode_integer(site, array, value, bits);
    });
}

bool Call::decode_parts(const Plaintext &plain, double *parts, bool is_complex, const Pool &pool, Roots roots) const {
    if (!is_wanted()) {
        return false;
    }
    const Level level(context_, plain.parms_id());
    if (!pool || parts == nullptr || !level.accepts(plain) || !level.fits_scale(plain.scale())) {
        return decline("decode");
    }
    if (!roots.has_strict_floats) {
        bridge::count_unusual_floats("decode");
        return false;
    }
    const rust::Slice<double> values(parts, is_complex ? level.degree() : level.degree() / 2);
    return across_bridge([&] {
        return bridge::decode(level.site("decode", 1), view(plain), plain.scale(), view_roots(level, roots), values,
                              is_complex);
    });
}

} // namespace sealjet::detail
