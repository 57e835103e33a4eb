// The hooks that keep track of what gives the secret key away. Not for use by programs.
#pragma once

#include <sealjet/detail/mirror.h>

#include <cstddef>
#include <exception>
#include <utility>

namespace seal {
class Plaintext;
} // namespace seal

namespace sealjet::detail {

// Calls on these words, on their copies and on what is computed from them stay on the host.
void mark_secret(const Words &array) noexcept;

// These let sealjet know a CKKS decryption again where its mark cannot follow: in bytes, and in decoded values.
void note_decryption(const seal::Plaintext &plain) noexcept;
void note_decoding(const seal::Plaintext &plain, const void *values, std::size_t count, bool is_complex) noexcept;

// Runs an action when the function returns, but not when it throws.
template <typename Action>
class OnReturn {
public:
    explicit OnReturn(Action action) noexcept : action_(std::move(action)) {}
    OnReturn(const OnReturn &) = delete;
    OnReturn &operator=(const OnReturn &) = delete;

    ~OnReturn() {
        if (std::uncaught_exceptions() <= exceptions_) {
            action_();
        }
    }

private:
    Action action_;
    int exceptions_ = std::uncaught_exceptions();
};

} // namespace sealjet::detail
