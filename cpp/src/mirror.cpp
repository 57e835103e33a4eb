// The slow paths of the hooks in seal::DynArray.
#include "adapter.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace sealjet::detail {

__thread Caller current_caller = Caller::program;

Mirror<std::uint64_t>::Mirror() noexcept {
    bridge::mirror_create(storage_);
}

Mirror<std::uint64_t>::~Mirror() {
    bridge::mirror_destroy(storage_);
}

void Mirror<std::uint64_t>::take(Mirror &source) noexcept {
    if (this != &source) {
        bridge::mirror_destroy(storage_);
        // Rust values move as plain bytes.
        std::memcpy(storage_, source.storage_, sizeof storage_);
        bridge::mirror_create(source.storage_);
    }
}

void Mirror<std::uint64_t>::reset() noexcept {
    bridge::mirror_destroy(storage_);
    bridge::mirror_create(storage_);
}

void Mirror<std::uint64_t>::access(const Words &array, bool writes) noexcept {
    if (current_caller == Caller::addresses_only || current_caller == Caller::copied) {
        return;
    }
    try {
        bridge::array_access(ArrayAccess::view(array), writes, current_caller == Caller::program);
    } catch (const rust::Error &error) {
        (void)std::fprintf(stderr, "%s\nsealjet: the only copy of these coefficients was on the device\n",
                           error.what());
        std::abort();
    }
}

std::uint64_t *ArrayAccess::resize(Words &array, std::size_t len, bool keeps_words) {
    if (len > array.capacity_) {
        auto grown = seal::util::allocate<std::uint64_t>(len, array.pool_);
        std::copy_n(array.data_.get(), keeps_words ? array.size_ : 0, grown.get());
        array.data_ = std::move(grown);
        array.capacity_ = len;
    }
    array.size_ = len;
    return array.data_.get();
}

bool is_stale(const Words &array) noexcept {
    return ArrayAccess::is_stale(array);
}

void fetch(const Words &array) {
    if (is_stale(array)) {
        across_bridge([&] { bridge::array_access(ArrayAccess::view(array), false, false); });
    }
}

Reshape::Reshape(Words &array, bool is_change) {
    if (is_change) {
        const bridge::Array before = ArrayAccess::view(array);
        across_bridge([&] { bridge::array_access(before, true, false); });
        array_ = &array;
        old_words_ = before.words;
    }
}

void Reshape::finish() noexcept {
    const bridge::Array after = ArrayAccess::view(*array_);
    if (after.words != old_words_) {
        bridge::mirror_forget_pointers(after.mirror);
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
    } else {
        fetch(source);
    }
}

Transparency transparency(const Words &array, std::size_t poly_len) {
    if (!is_stale(array)) {
        return Transparency::ask_the_host;
    }
    switch (across_bridge([&] { return bridge::mirror_is_transparent(ArrayAccess::view(array).mirror, poly_len); })) {
    case bridge::Transparency::Transparent:
        return Transparency::transparent;
    case bridge::Transparency::Opaque:
        return Transparency::opaque;
    default:
        fetch(array);
        return Transparency::ask_the_host;
    }
}

} // namespace sealjet::detail

std::uint64_t *sealjet::bridge::resize_array(std::uint8_t *owner, std::size_t len, bool keeps_words) {
    return detail::ArrayAccess::resize(*reinterpret_cast<detail::Words *>(owner), len, keeps_words);
}
