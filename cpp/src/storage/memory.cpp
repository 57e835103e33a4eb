// Huge pages for SEAL's pools, and loading on several cores and without a pass of zeros.
#include "adapter.h"

#include <sealjet/detail/memory.h>

#include <sys/mman.h>

#include <algorithm>

namespace sealjet::detail {

void *allocate_block(std::size_t alignment, std::size_t bytes) noexcept {
    constexpr std::size_t huge_page = 2 << 20;
    if (bytes >= huge_page) {
        // The last huge page is filled up if that adds at most an eighth. Otherwise the tail has small pages.
        const std::size_t padding = -bytes % huge_page;
        const std::size_t size = std::max(bytes, padding <= bytes / 8 ? bytes + padding : 0);
        void *block = nullptr;
        if (posix_memalign(&block, huge_page, size) == 0) {
            // It is only advice, so a failure does not matter.
            madvise(block, size - size % huge_page, MADV_HUGEPAGE);
            return block;
        }
    }
    // Aligning takes address space, so under a limit this may succeed where that has failed.
    return std::aligned_alloc(alignment, bytes);
}

bool copy_input(const char *from, char *to, std::size_t count) {
    constexpr std::size_t least_bytes = 64 << 10;
    const auto copy = [&] {
        return bridge::copy_input({reinterpret_cast<const std::uint8_t *>(from), count},
                                  {reinterpret_cast<std::uint8_t *>(to), count});
    };
    return count >= least_bytes && across_bridge(copy);
}

UnreadBytes::~UnreadBytes() {
    const std::size_t written = std::max(kept_, static_cast<std::size_t>(stream_.gcount()));
    if (written < all_) {
        std::fill(start_ + written, start_ + all_, 0);
    }
}

} // namespace sealjet::detail
