// SEAL's saved form, for tests that forge it.
#pragma once

#include <seal/serialization.h>

#include <cstring>
#include <sstream>
#include <string>

namespace tests {

// Where the fields of a saved object start.
inline constexpr std::size_t size_field = 8;
inline constexpr std::size_t header_bytes = 16;
inline constexpr std::size_t parms_id_field = 16;
namespace ciphertext_field {
inline constexpr std::size_t form = 48, size = 49, degree = 57, limbs = 65, scale = 73, correction = 81;
/// Releases before 4.0 have no correction factor.
inline constexpr std::size_t words = SEAL_VERSION_MAJOR >= 4 ? 105 : 97;
} // namespace ciphertext_field
namespace plaintext_field {
inline constexpr std::size_t count = 48, scale = 56, words = 80;
} // namespace plaintext_field
namespace keys_field {
inline constexpr std::size_t slots = 48, entries = 56;
} // namespace keys_field

template <typename Value>
std::string with(std::string bytes, std::size_t offset, const Value &value) {
    std::memcpy(&bytes.at(offset), &value, sizeof value);
    return bytes;
}

/// An object with these members, whatever they are.
inline std::string framed(const std::string &members, seal::compr_mode_type mode) {
    std::ostringstream stream;
    seal::Serialization::Save([&](std::ostream &out) { out << members; },
                              static_cast<std::streamoff>(header_bytes + members.size()), stream, mode, false);
    return stream.str();
}

} // namespace tests
