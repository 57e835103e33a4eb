// What one copy of the library needs of another, in a process whose modules each link the archive.
#pragma once

#include <sealjet/detail/mirror.h>

#include <cstddef>
#include <cstdint>

namespace sealjet::detail {

// A copy's functions on the mirrors that it has made. They throw standard exceptions.
struct Library {
    void (*destroy)(std::uint8_t *mirror) noexcept;
    void (*access)(const Words &array, std::uint8_t *mirror, bool writes, bool exposes);
    // Brings the host's words up to date, and keeps the next write off the accessors' fast path.
    void (*lend)(const Words &array, std::uint8_t *mirror);
    void (*forget_pointers)(const std::uint8_t *mirror) noexcept;
    Transparency (*transparency)(const std::uint8_t *mirror, std::size_t poly_len);
    bool (*is_surely_nonzero)(const std::uint8_t *mirror);
    Census (*census)(const std::uint8_t *mirror);
    void (*mark_secret)(const std::uint8_t *mirror) noexcept;
};

__attribute__((visibility("hidden"))) extern const Library this_library;

// The mirror through which a copy reads an array that another owns, so that it uploads a key only once. It is never
// stale, and hears of each access that the owner's mirror hears of.
struct Guest {
    alignas(8) std::uint8_t mirror[sizeof(std::uint64_t) * 5]; // NOLINT(modernize-avoid-c-arrays): raw storage.
    const Library *library;
    Guest *next;
};

} // namespace sealjet::detail
