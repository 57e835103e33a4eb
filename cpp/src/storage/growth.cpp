// Gives a target more memory, when a backend asks for it in the middle of a call.
//
// A pool of the program's own must not run there: it may yield to a coroutine, while the thread is inside the Rust
// gate and keeps every fork and exit waiting. The backend then writes to interim memory, and the pool is asked
// afterwards.
#include "adapter.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace sealjet::detail {

struct Growth {
    explicit Growth(Words &array) : target(array), before(array.pool()) {}

    Words &target;
    // The target as it was, with its mirror, in case the pool throws.
    Words before;
    // The words may be secret, and this pool wipes its memory.
    seal::MemoryPoolHandle interim = seal::MemoryPoolHandle::New(true);
    std::unique_ptr<Growth> earlier;
};

__thread Growth *unsettled_growth = nullptr;

std::uint64_t *ArrayAccess::resize(Words &array, std::size_t len, bool keeps_words) {
    if (len > array.capacity_) {
        auto growth = is_seals_own(array.pool_) ? nullptr : std::make_unique<Growth>(array);
        auto grown = seal::util::allocate<std::uint64_t>(len, growth ? growth->interim : array.pool_);
        std::copy_n(array.data_.get(), keeps_words ? array.size_ : 0, grown.get());
        if (growth) {
            growth->before = std::move(array);
            array.pool_ = growth->before.pool_; // NOLINT(bugprone-use-after-move): each member is set again.
            growth->earlier.reset(unsettled_growth);
            unsettled_growth = growth.release();
        }
        array.data_ = std::move(grown);
        array.capacity_ = len;
    }
    array.size_ = len;
    return array.data_.get();
}

// The old block goes back after the new one is taken, and so is the next that the pool hands out.
std::uint64_t *ArrayAccess::exchange_memory(Words &array) {
    if (is_seals_own(array.pool_)) {
        array.data_ = seal::util::allocate<std::uint64_t>(array.capacity_, array.pool_);
    }
    return array.data_.get();
}

void ArrayAccess::settle_growth(bool has_succeeded) {
    const std::unique_ptr<Growth> all(std::exchange(unsettled_growth, nullptr));
    const auto undo = [&] {
        for (Growth *growth = all.get(); growth != nullptr; growth = growth->earlier.get()) {
            growth->target = std::move(growth->before);
        }
    };
    if (!has_succeeded) {
        return undo();
    }
    try {
        for (const Growth *growth = all.get(); growth != nullptr; growth = growth->earlier.get()) {
            Words &array = growth->target;
            auto memory = seal::util::allocate<std::uint64_t>(array.capacity_, array.pool_);
            std::copy_n(array.data_.get(), is_stale(array) ? 0 : array.size_, memory.get());
            forget_pointers(array);
            array.data_ = std::move(memory);
        }
    } catch (...) {
        undo();
        throw;
    }
}

} // namespace sealjet::detail

std::uint64_t *sealjet::bridge::resize_array(std::uint8_t *owner, std::size_t len, bool keeps_words) {
    return detail::ArrayAccess::resize(*reinterpret_cast<detail::Words *>(owner), len, keeps_words);
}

std::uint64_t *sealjet::bridge::exchange_memory(std::uint8_t *owner) {
    return detail::ArrayAccess::exchange_memory(*reinterpret_cast<detail::Words *>(owner));
}
