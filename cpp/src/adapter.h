// What the hooks share: views of SEAL's objects for Rust, and the way back for errors.
#pragma once

#include "sealjet/src/bridge/mod.rs.h"

#include <seal/dynarray.h>
#include <sealjet/detail/mirror.h>

#include <cstring>
#include <string>

namespace sealjet::detail {

struct ArrayAccess {
    static bridge::Array view(const Words &array) noexcept {
        auto &owner = const_cast<Words &>(array);
        return {reinterpret_cast<std::uint8_t *>(&owner), owner.sealjet_.storage_, owner.data_.get(), owner.size_,
                owner.capacity_};
    }

    // A moved-from array keeps its size, but has neither words nor a pool.
    static bool is_intact(const Words &array) noexcept { return static_cast<bool>(array.pool_); }

    static bool is_stale(const Words &array) noexcept { return array.sealjet_.is_stale(); }

    static std::uint64_t *resize(Words &array, std::size_t len, bool keeps_words);
};

template <typename Object>
bridge::Array view(const Object &object) noexcept {
    return ArrayAccess::view(object.dyn_array());
}

// For floating-point values, among which == takes the two zeros for equal and a NaN for unlike itself.
inline bool have_same_bits(const void *first, const void *second, std::size_t bytes) {
    return std::memcmp(first, second, bytes) == 0;
}

// Throws the error by which SEALJET_VERIFY reports a wrong result.
[[noreturn]] void report_difference(const std::string &operation, const std::string &difference);

// Throws what a callback threw, or else a std::runtime_error.
[[noreturn]] void raise(const rust::Error &error);

template <typename Body>
auto across_bridge(Body body) {
    try {
        return body();
    } catch (const rust::Error &error) {
        raise(error);
    }
}

} // namespace sealjet::detail
