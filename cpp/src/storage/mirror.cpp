// The slow paths of the hooks in seal::DynArray.
#include "adapter.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace sealjet::detail {

void Mirror<std::uint64_t>::destroy() noexcept {
    ArrayAccess::dismiss_guests(*this);
    owner_->destroy(storage_);
}

void Mirror<std::uint64_t>::take_tracked(Mirror &source) noexcept {
    if (this != &source) {
        ArrayAccess::dismiss_guests(*this);
        owner_->destroy(storage_);
        // Rust values move as plain bytes.
        std::memcpy(storage_, source.storage_, sizeof storage_);
        std::memset(source.storage_, 0, sizeof storage_);
        owner_ = std::exchange(source.owner_, &this_library);
        guests_.store(source.guests_.load(std::memory_order_relaxed), std::memory_order_relaxed);
        source.guests_.store(nullptr, std::memory_order_relaxed);
    }
}

void Mirror<std::uint64_t>::reset_tracked() noexcept {
    ArrayAccess::dismiss_guests(*this);
    std::exchange(owner_, &this_library)->destroy(storage_);
    std::memset(storage_, 0, sizeof storage_);
}

void Mirror<std::uint64_t>::access(const Words &array, bool writes) noexcept {
    if (current_caller == Caller::addresses_only || current_caller == Caller::copied) {
        return;
    }
    try {
        ArrayAccess::access(array, writes, may_keep_pointers(current_caller));
    } catch (const std::exception &error) {
        // The array stays stale, so nothing takes the host's words for right once that call has returned its error.
        if (!tell_c_api(error.what(), false)) {
            (void)std::fprintf(stderr, "%s\nsealjet: a result could not be read, in a function that cannot throw\n",
                               error.what());
            std::abort();
        }
    }
}

void ArrayAccess::access(const Words &array, bool writes, bool exposes) {
    array.sealjet_.owner_->access(array, array.sealjet_.storage_, writes, exposes);
    for (Guest *guest = array.sealjet_.guests_.load(); guest != nullptr; guest = guest->next) {
        guest->library->access(array, guest->mirror, writes, exposes);
    }
}

void ArrayAccess::forget_pointers(Words &array) noexcept {
    dismiss_guests(array.sealjet_);
    array.sealjet_.owner_->forget_pointers(array.sealjet_.storage_);
}

Transparency ArrayAccess::transparency(const Words &array, std::size_t poly_len) {
    return array.sealjet_.owner_->transparency(array.sealjet_.storage_, poly_len);
}

bool ArrayAccess::is_surely_nonzero(const Words &array) {
    return array.sealjet_.owner_->is_surely_nonzero(array.sealjet_.storage_);
}

Census ArrayAccess::census(const Words &array) {
    return array.sealjet_.owner_->census(array.sealjet_.storage_);
}

void ArrayAccess::mark_secret(const Words &array) noexcept {
    if ((array.sealjet_.flags() & Mirror<std::uint64_t>::SECRET) == 0) {
        array.sealjet_.owner_->mark_secret(array.sealjet_.storage_);
    }
}

void ArrayAccess::dismiss_guests(Mirror<std::uint64_t> &mirror) noexcept {
    while (Guest *const guest = mirror.guests_.load(std::memory_order_relaxed)) {
        mirror.guests_.store(guest->next, std::memory_order_relaxed);
        guest->library->destroy(guest->mirror);
        delete guest;
    }
}

std::uint8_t *ArrayAccess::visit(const Words &array) {
    static_assert(sizeof array.sealjet_.storage_ == sizeof Guest::mirror);
    start_library();
    const Mirror<std::uint64_t> &mirror = array.sealjet_;
    mirror.owner_->lend(array, mirror.storage_);
    Guest *guest = mirror.guests_.load();
    while (guest != nullptr && guest->library != &this_library) {
        guest = guest->next;
    }
    if (guest == nullptr) {
        // Two threads may each add one, which does no harm.
        guest = new Guest{{}, &this_library, mirror.guests_.load()};
        while (!mirror.guests_.compare_exchange_weak(guest->next, guest)) {
        }
    }
    const unsigned guests_flags = __atomic_load_n(guest->mirror, __ATOMIC_ACQUIRE);
    if ((mirror.flags() & ~guests_flags & Mirror<std::uint64_t>::EXPOSED) != 0) {
        this_library.access(array, guest->mirror, false, true);
    }
    if ((mirror.flags() & ~guests_flags & Mirror<std::uint64_t>::SECRET) != 0) {
        this_library.mark_secret(guest->mirror);
    }
    return guest->mirror;
}

void ArrayAccess::adopt(Words &array) {
    start_library();
    Mirror<std::uint64_t> &mirror = array.sealjet_;
    access(array, true, false);
    const unsigned flags = mirror.flags();
    dismiss_guests(mirror);
    std::exchange(mirror.owner_, &this_library)->destroy(mirror.storage_);
    std::memset(mirror.storage_, 0, sizeof mirror.storage_);
    if ((flags & Mirror<std::uint64_t>::EXPOSED) != 0) {
        access(array, false, true);
    }
    if ((flags & Mirror<std::uint64_t>::SECRET) != 0) {
        mark_secret(array);
    }
}

bool is_stale(const Words &array) noexcept {
    return ArrayAccess::is_stale(array);
}

void fetch(const Words &array) {
    if (is_stale(array)) {
        ArrayAccess::access(array, false, false);
    }
}

void throw_if_owed() {
    if (bridge::take_owed_exception()) {
        refuse_transparent_result();
    }
}

void note_saved(const Words &ciphertext) {
    fetch(ciphertext);
    if (ArrayAccess::is_rounded(ciphertext)) {
        bridge::note_saved(ArrayAccess::view(ciphertext));
    }
}

void note_loaded(const Words &ciphertext) {
    if (!is_stale(ciphertext)) {
        bridge::note_loaded(ArrayAccess::view(ciphertext));
    }
}

void Reshape::start(Words &array) {
    ArrayAccess::access(array, true, false);
    array_ = &array;
    old_words_ = ArrayAccess::through(array, nullptr).words;
}

void Reshape::finish() noexcept {
    const bridge::Array after = ArrayAccess::through(*array_, nullptr);
    if (after.words != old_words_) {
        ArrayAccess::forget_pointers(*array_);
    }
}

Copy::Copy(Words &target, const Words &source) {
    if (&target == &source) {
        return;
    }
    const bool is_plain = ArrayAccess::is_intact(source) && ArrayAccess::is_intact(target);
    const auto copy = [&] { return bridge::array_copy(ArrayAccess::view(source), ArrayAccess::view(target)); };
    if (is_outermost() && is_plain && !source.empty() && across_bridge(copy)) {
        current_caller = Caller::copied;
        is_done_ = true;
    } else {
        fetch(source);
    }
}

Transparency transparency(const Words &array, std::size_t poly_len) {
    if (!is_stale(array)) {
        return Transparency::ask_the_host;
    }
    if (ArrayAccess::take_voucher(array)) {
        return Transparency::opaque;
    }
    const Transparency answer = ArrayAccess::transparency(array, poly_len);
    if (answer == Transparency::ask_the_host) {
        fetch(array);
    }
    return answer;
}

bool is_surely_nonzero(const Words &array, std::size_t len) {
    return is_stale(array) && len == array.size() && may_assist() && ArrayAccess::is_surely_nonzero(array);
}

Census census(const Words &array, std::size_t len) {
    return is_stale(array) && len == array.size() && may_assist() ? ArrayAccess::census(array) : Census{};
}

} // namespace sealjet::detail
