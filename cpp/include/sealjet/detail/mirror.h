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

// A process may have several copies of the library, each with its own devices and locks. cpp/src/storage/library.h has
// these.
struct Library;
struct Guest;

// The copy that owns new arrays. Whichever the loader picks will do.
extern const Library *const nearest_library;

// Only arrays of words ever reach a backend.
template <typename T>
class Mirror {
public:
    void read(const seal::DynArray<T> & /*array*/) const noexcept {}
    void write(const seal::DynArray<T> & /*array*/) noexcept {}
    void take(Mirror & /*source*/) noexcept {}
    void reset() noexcept {}
    bool is_blank() const noexcept { return true; }
    bool is_plain() const noexcept { return true; }
};

// Holds the Mirror of src/store, which says where the array's words are.
template <>
class Mirror<std::uint64_t> {
public:
    Mirror() noexcept = default;
    Mirror(const Mirror &) = delete;
    Mirror &operator=(const Mirror &) = delete;

    ~Mirror() {
        if (!owns_nothing()) {
            destroy();
        }
    }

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
    void take(Mirror &source) noexcept {
        if (!owns_nothing() || !source.owns_nothing()) {
            take_tracked(source);
        } else if (this != &source) {
            set_flags(source.flags());
            source.set_flags(0);
        }
    }

    void reset() noexcept {
        if (owns_nothing()) {
            set_flags(0);
        } else {
            reset_tracked();
        }
    }

    bool is_stale() const noexcept { return (flags() & STALE) != 0; }
    // Whether there is nothing to know about the array, or nothing but that the program has a pointer into it.
    bool is_blank() const noexcept { return flags() == 0 && !has_guests(); }
    bool is_plain() const noexcept { return (flags() | EXPOSED) == EXPOSED && !has_guests(); }

private:
    friend struct ArrayAccess;

    enum : unsigned char { STALE = 1, TRACKED = 2, EXPOSED = 4, SECRET = 8, ROUNDED = 16 };

    unsigned flags() const noexcept { return __atomic_load_n(storage_, __ATOMIC_ACQUIRE); }
    void set_flags(unsigned flags) noexcept {
        __atomic_store_n(storage_, static_cast<unsigned char>(flags), __ATOMIC_RELAXED);
    }
    bool has_guests() const noexcept { return guests_.load(std::memory_order_relaxed) != nullptr; }
    bool owns_nothing() const noexcept { return (flags() & (STALE | TRACKED)) == 0 && !has_guests(); }

    // A program's loop ends at the first test. In a shared module, reading a thread's variable is a call.
    bool needs_call(unsigned obstacles) const noexcept {
        const unsigned now = flags() & (obstacles | EXPOSED);
        return __builtin_expect(now != EXPOSED, 0) != 0 && (now != 0 || may_keep_pointers(current_caller));
    }

    void destroy() noexcept;
    void take_tracked(Mirror &source) noexcept;
    void reset_tracked() noexcept;

    // Ends the program with a message if the words cannot be had, since accessors cannot throw.
    static void access(const Words &array, bool writes) noexcept;

    // Zeros are a mirror with nothing to know, and one that owns nothing is only its flags.
    alignas(8) mutable unsigned char storage_[40] = {};
    // The one copy of the library whose code may use `storage_`.
    const Library *owner_ = nearest_library;
    // The mirrors of the other copies that have used the array as an operand.
    mutable std::atomic<Guest *> guests_{nullptr};
};

// Brings the host's words up to date, and throws where an accessor could only end the program.
void fetch(const Words &array);

template <typename T>
void fetch(const seal::DynArray<T> & /*array*/) {}

// Throws SEAL's exception if this thread has read a value that depends on a transparent result which no call foresaw.
void throw_if_owed();

// These let the transparency check know a ciphertext again that has been saved and loaded.
void note_saved(const Words &ciphertext);
void note_loaded(const Words &ciphertext);

// Spans SEAL's code for a change of size or capacity.
class Reshape {
public:
    Reshape(Words &array, bool is_change) {
        if (is_change) {
            start(array);
        }
    }

    template <typename T>
    Reshape(seal::DynArray<T> & /*array*/, bool /*is_change*/) {}

    ~Reshape() {
        if (array_ != nullptr) {
            finish();
        }
    }

private:
    void start(Words &array);
    void finish() noexcept;

    Words *array_ = nullptr;
    const std::uint64_t *old_words_ = nullptr;
};

// Spans SEAL's code for a copy. If sealjet copies or shares the words, that code is left with the metadata.
class Copy : SealScope {
public:
    // For fewer words that are only on the host, sharing them would cost more than it could save.
    static constexpr std::size_t LEAST_SHARED = 256;

    Copy(Words &target, const Words &source);

    template <typename T>
    Copy(seal::DynArray<T> & /*target*/, const seal::DynArray<T> & /*source*/) {}

    bool is_done() const noexcept { return is_done_; }

private:
    bool is_done_ = false;
};

enum class Transparency : unsigned char { transparent, opaque, ask_the_host };

Transparency transparency(const Words &array, std::size_t poly_len);

// Whether the first `len` words are known not to be all zero, without their being computed.
bool is_surely_nonzero(const Words &array, std::size_t len);

// How many words are not zero, and one more than the index of the last of those.
struct Census {
    // If not, the host's words have to tell.
    bool is_known = false;
    std::size_t nonzero = 0;
    std::size_t significant = 0;
};

// Of the first `len` words, which a device counts if it alone has them.
Census census(const Words &array, std::size_t len);

bool is_stale(const Words &array) noexcept;

} // namespace detail
} // namespace sealjet
