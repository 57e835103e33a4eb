// What Rust calls in C++.
#pragma once

#include "rust/cxx.h"

#include <cstddef>
#include <cstdint>
#include <exception>

namespace sealjet::bridge {

// The result of a load, which a context's history keeps for the next load of the same bytes.
class KeptLoad {
public:
    virtual ~KeptLoad() = default;
};

rust::Str changed_code();

// What a callback threw, kept until the call that led to it is back in C++.
void keep_exception() noexcept;

void leave_scopes() noexcept;

std::uint64_t *resize_array(std::uint8_t *owner, std::size_t len, bool keeps_words);
std::uint64_t *exchange_memory(std::uint8_t *owner);

} // namespace sealjet::bridge

namespace rust::behavior {

// Replaces cxx's handler, which keeps only the message of a std::exception.
template <typename Try, typename Fail>
static void trycatch(Try &&body, Fail &&fail) noexcept {
    try {
        body();
    } catch (...) {
        sealjet::bridge::keep_exception();
        fail("an exception in a callback");
    }
}

} // namespace rust::behavior
