// What differs among SEAL's releases. Those before 4.0 have no BGV, and so no correction factors.
#pragma once

#include <seal/ciphertext.h>
#include <seal/context.h>

#include <tuple>

namespace sealjet::detail {

constexpr bool is_seal_at_least(int major, int minor, int patch = 0) {
    return std::tuple(SEAL_VERSION_MAJOR, SEAL_VERSION_MINOR, SEAL_VERSION_PATCH) >= std::tuple(major, minor, patch);
}

// Before 3.6.5, SEAL's inverse transforms of length 4 skip a butterfly. Only its own code gives those results.
constexpr bool has_sound_transforms(std::size_t degree) {
    return is_seal_at_least(3, 6, 5) || degree != 4;
}

#if SEAL_VERSION_MAJOR >= 4

constexpr seal::scheme_type BGV = seal::scheme_type::bgv;

inline std::uint64_t correction_of(const seal::Ciphertext &ciphertext) {
    return ciphertext.correction_factor();
}

inline void set_correction(seal::Ciphertext &ciphertext, std::uint64_t factor) {
    ciphertext.correction_factor() = factor;
}

inline std::uint64_t inverse_of_last_prime(const seal::SEALContext::ContextData &level) {
    return level.rns_tool()->inv_q_last_mod_t();
}

#else

// No context has this scheme.
constexpr seal::scheme_type BGV{3};

inline std::uint64_t correction_of(const seal::Ciphertext & /*ciphertext*/) {
    return 1;
}

inline void set_correction(seal::Ciphertext & /*ciphertext*/, std::uint64_t /*factor*/) {}

inline std::uint64_t inverse_of_last_prime(const seal::SEALContext::ContextData & /*level*/) {
    return 1;
}

#endif

} // namespace sealjet::detail
