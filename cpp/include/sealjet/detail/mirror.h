// The hooks in seal::DynArray. Not for use by programs.
#pragma once

#include <sealjet/detail/scope.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace seal {
template <typename T>
class DynArray;
} // namespace seal

namespace sealjet {
namespace detail {

using Words = seal::DynArray<std::uint64_t>;

// The adapter's way to an array's private members.
struct ArrayAccess;

// A process may have several copies of the library, each with its own devices and locks. cpp/src/library.h has these.
struct Library;
struct Guest;

// Only arrays of words ever reach a backend.
template <typename T>
class Mirror {
public:
    void read(const seal::DynArray<T> & /*array*/) const noexcept {}
    void write(const seal::DynArray<T> & /*array*/) noexcept {}
    void take(Mirror & /*source*/) noexcept {}
    void reset() noexcept {}
    bool was_copied() const noexcept { return false; }
};

// Holds the Mirror of src/residency, which says where the array's words are.
template <>
class Mirror<std::uint64_t> {
public:
    Mirror() noexcept;
    Mirror(const Mirror &) = delete;
    Mirror &operator=(const Mirror &) = delete;
    ~Mirror();

    // These run for every coefficient, so the usual case is one load and no call.
    void read(const Words &array) const noexcept {
        if (needs_call(STALE)) {
            access(array, false);
        }
    }

    void write(const Words &array) noexcept {
        if (needs_call(STALE | TRACKED)) {
            access(array, true);
        }
    }

    // Follows the array's memory to another array.
    void take(Mirror &source) noexcept;
    void reset() noexcept;

    bool is_stale() const noexcept { return (flags() & STALE) != 0; }
    bool was_copied() const noexcept { return current_caller == Caller::copied; }

private:
    friend struct ArrayAccess;

    enum : unsigned char { STALE = 1, TRACKED = 2, EXPOSED = 4 };

    unsigned flags() const noexcept { return __atomic_load_n(storage_, __ATOMIC_ACQUIRE); }

    bool needs_call(unsigned obstacles) const noexcept {
        const unsigned now = flags();
        return (now & obstacles) != 0 || ((now & EXPOSED) == 0 && current_caller == Caller::program);
    }

    // Ends the program with a message if the only copy of the words is lost, since accessors cannot throw.
    static void access(const Words &array, bool writes) noexcept;

    alignas(8) mutable unsigned char storage_[24];
    // The one copy of the library whose code may use `storage_`.
    const Library *owner_;
    // The mirrors of the other copies that have used the array as an operand.
    mutable std::atomic<Guest *> guests_{nullptr};
};

// Brings the host's words up to date, and throws where an accessor could only end the program.
void fetch(const Words &array);

template <typename T>
void fetch(const seal::DynArray<T> & /*array*/) {}

// Spans SEAL's code for a change of size or capacity.
class Reshape : SealScope {
public:
    Reshape(Words &array, bool is_change);

    template <typename T>
    Reshape(seal::DynArray<T> & /*array*/, bool /*is_change*/) {}

    ~Reshape() {
        if (array_ != nullptr) {
            finish();
        }
    }

private:
    void finish() noexcept;

    Words *array_ = nullptr;
    const std::uint64_t *old_words_ = nullptr;
};

// Spans SEAL's code for a copy. If sealjet copies or shares the words, that code is left with the metadata.
class Copy : SealScope {
public:
    Copy(Words &target, const Words &source);

    template <typename T>
    Copy(seal::DynArray<T> & /*target*/, const seal::DynArray<T> & /*source*/) {}
};

enum class Transparency : unsigned char { transparent, opaque, ask_the_host };

Transparency transparency(const Words &array, std::size_t poly_len);

bool is_stale(const Words &array) noexcept;

} // namespace detail
} // namespace sealjet
