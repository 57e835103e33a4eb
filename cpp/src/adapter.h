// What the hooks share: views of SEAL's objects for Rust, and the way back for errors.
#pragma once

#include "sealjet/src/bridge/mod.rs.h"
#include "storage/library.h"

#include <seal/dynarray.h>
#include <sealjet/detail/mirror.h>

#include <cstring>
#include <string>
#include <type_traits>

namespace sealjet::detail {

// Each copy of the library has to run its own code for these, whatever the loader finds first.
#define SEALJET_OWN __attribute__((visibility("hidden")))

struct Growth;
SEALJET_OWN extern __thread Growth *unsettled_growth;

// Whether the pool is of one of SEAL's two classes, as this copy of the library has them, and not of a derived one.
SEALJET_OWN bool is_seals_own(const seal::util::MemoryPool &pool);
// Whether it is of those classes or derives from one, and was made with `clear_on_destruction`.
SEALJET_OWN bool wipes_its_memory(const seal::util::MemoryPool &pool);

struct ArrayAccess {
    // For an operand that is only read, perhaps by other threads too. Rust refuses to write through this view.
    SEALJET_OWN static bridge::Array view(const Words &array) {
        return operand(array, array.sealjet_.owner_ == &this_library ? array.sealjet_.storage_ : visit(array));
    }

    // For a target, which is the calling thread's alone.
    SEALJET_OWN static bridge::Array view(Words &array) {
        if (array.sealjet_.owner_ != &this_library) {
            adopt(array);
        }
        if (array.sealjet_.has_guests()) {
            dismiss_guests(array.sealjet_);
        }
        bridge::Array target = operand(array, array.sealjet_.storage_);
        target.owner = reinterpret_cast<std::uint8_t *>(&array);
        return target;
    }

    static bridge::Array through(const Words &array, std::uint8_t *mirror) noexcept {
        return {nullptr, mirror, array.data_.get(), array.size_, array.capacity_, false};
    }

    // A moved-from array keeps its size, but has neither words nor a pool.
    static bool is_intact(const Words &array) noexcept { return static_cast<bool>(array.pool_); }

    static bool is_stale(const Words &array) noexcept { return array.sealjet_.is_stale(); }

    static bool is_rounded(const Words &array) noexcept {
        return (array.sealjet_.flags() & Mirror<std::uint64_t>::ROUNDED) != 0;
    }

    // True once after a call has written the array and has seen to its transparency. The flag is the mirror's second
    // byte.
    static bool take_voucher(const Words &array) noexcept {
        unsigned char *const voucher = &array.sealjet_.storage_[1];
        const bool is_vouched_for = __atomic_load_n(voucher, __ATOMIC_RELAXED) != 0;
        if (is_vouched_for) {
            __atomic_store_n(voucher, 0, __ATOMIC_RELAXED);
        }
        return is_vouched_for;
    }

    SEALJET_OWN static std::uint64_t *resize(Words &array, std::size_t len, bool keeps_words);
    SEALJET_OWN static std::uint64_t *exchange_memory(Words &array);
    // Moves the targets that `resize` has left in interim memory to their own pools, or else puts them back as they
    // were.
    SEALJET_OWN static void settle_growth(bool has_succeeded);

    // These go to the array's owner, whichever copy that is.
    static void access(const Words &array, bool writes, bool exposes);
    static void forget_pointers(Words &array) noexcept;
    static Transparency transparency(const Words &array, std::size_t poly_len);
    static bool is_surely_nonzero(const Words &array);
    static Census census(const Words &array);
    static void mark_secret(const Words &array) noexcept;

    static void dismiss_guests(Mirror<std::uint64_t> &mirror) noexcept;

private:
    SEALJET_OWN static bridge::Array operand(const Words &array, std::uint8_t *mirror) {
        bridge::Array result = through(array, mirror);
        result.is_wiped = is_intact(array) && wipes_its_memory(array.pool_);
        return result;
    }

    // Returns this copy's mirror for an array that another owns.
    SEALJET_OWN static std::uint8_t *visit(const Words &array);
    SEALJET_OWN static void adopt(Words &array);
};

// An object that is not const is taken for a target.
template <typename Object>
bridge::Array view(Object &object) {
    using Array = std::conditional_t<std::is_const_v<Object>, const Words, Words>;
    return ArrayAccess::view(const_cast<Array &>(object.dyn_array()));
}

// For floating-point values, among which == takes the two zeros for equal and a NaN for unlike itself.
inline bool have_same_bits(const void *first, const void *second, std::size_t bytes) {
    return std::memcmp(first, second, bytes) == 0;
}

// Unlike typeid, this works for a class that was compiled without RTTI.
template <typename Polymorphic>
const void *virtual_table(const Polymorphic &object) {
    const void *table = nullptr;
    std::memcpy(static_cast<void *>(&table), static_cast<const void *>(&object), sizeof table);
    return table;
}

// Returns `condition` by way of a real branch, so that the result carries no data flow from it. The constant-time check
// then finds the decision in the calling function, which it excuses by name, and nowhere after it.
__attribute__((always_inline)) inline bool branch_on(bool condition) {
    volatile bool outcome = false;
    if (condition) {
        asm volatile("");
        outcome = true;
    }
    return outcome;
}

// Whether sealjet may stand in for one of SEAL's helpers. SEALJET_VERIFY leaves those to SEAL, and checks whole calls.
bool may_assist();

// A pool for secrets, whose memory is wiped when its last user lets go of it.
inline seal::MemoryPoolHandle wiping_pool() {
    return seal::MemoryManager::GetPool(seal::mm_prof_opt::mm_force_new, true);
}

// Throws what SEAL throws for a transparent result.
[[noreturn]] void refuse_transparent_result();

// Throws the error by which SEALJET_VERIFY reports a wrong result.
[[noreturn]] void report_difference(const std::string &operation, const std::string &difference);

// Keeps the message of a failure for the call of SEAL's C API that is running, if there is one, and returns whether so.
// A failure that is not going to be thrown has to fail that call all the same.
bool tell_c_api(const char *message, bool is_thrown) noexcept;

// Throws what a callback threw, or else a std::runtime_error.
[[noreturn]] void raise(const rust::Error &error);

template <typename Body>
auto across_bridge(Body body) {
    const auto settle = [](bool has_succeeded) {
        if (unsettled_growth != nullptr) {
            ArrayAccess::settle_growth(has_succeeded);
        }
    };
    try {
        if constexpr (std::is_void_v<decltype(body())>) {
            body();
            settle(true);
        } else {
            auto result = body();
            settle(true);
            return result;
        }
    } catch (const rust::Error &error) {
        settle(false);
        raise(error);
    }
}

} // namespace sealjet::detail
