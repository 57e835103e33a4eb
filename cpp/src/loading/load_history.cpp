#include "loading/load_history.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <utility>

namespace sealjet::detail {
namespace {

// When so many different loads have been seen, all are forgotten.
constexpr std::size_t MOST_FINGERPRINTS = 1 << 17;
constexpr unsigned LOADS_SKIPPED_AFTER_FAILURE = 16;

std::atomic<std::size_t> kept_bytes{0};

std::size_t most_kept_bytes() {
    static const auto memory = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    return std::min(std::size_t{1} << 30, memory / 16);
}

} // namespace

KeptLoad::~KeptLoad() {
    kept_bytes -= bytes_;
}

bool KeptLoad::has_room_for(std::size_t bytes) {
    return bytes <= most_kept_bytes() && kept_bytes + bytes <= most_kept_bytes();
}

bool KeptLoad::take_room(std::size_t bytes) {
    bytes_ += bytes;
    return (kept_bytes += bytes) <= most_kept_bytes();
}

LoadHistory::Finding LoadHistory::note(std::uint64_t fingerprint, std::size_t size) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) {
        return {};
    }
    if (entries_.size() == MOST_FINGERPRINTS && entries_.count(fingerprint) == 0) {
        entries_.clear();
    }
    Entry &entry = entries_[fingerprint];
    const std::uint64_t gap = ++now_ - entry.last_load;
    entry.last_load = now_;
    if (entry.kept != nullptr) {
        return {entry.kept};
    }
    if (entry.loads_to_skip > 0) {
        entry.loads_to_skip--;
        return {};
    }
    // Only what is long overdue makes way. Dropping the oldest would, in a scan that does not fit, keep nothing in
    // time. A kept load has its saved bytes and its words, which a seed makes twice as many.
    if (!KeptLoad::has_room_for(3 * size) && now_ - oldest_kept_ > 2 * gap) {
        drop_kept_before(now_ - 2 * gap);
    }
    return {nullptr, KeptLoad::has_room_for(3 * size)};
}

void LoadHistory::keep(std::uint64_t fingerprint, std::shared_ptr<const KeptLoad> kept) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (const auto found = lock ? entries_.find(fingerprint) : entries_.end(); found != entries_.end()) {
        found->second.loads_to_skip = kept == nullptr ? LOADS_SKIPPED_AFTER_FAILURE : 0;
        found->second.kept = std::move(kept);
    }
}

void LoadHistory::drop_kept_before(std::uint64_t time) {
    oldest_kept_ = now_;
    for (auto &[fingerprint, entry] : entries_) {
        if (entry.last_load < time) {
            entry.kept = nullptr;
        } else if (entry.kept != nullptr) {
            oldest_kept_ = std::min(oldest_kept_, entry.last_load);
        }
    }
}

} // namespace sealjet::detail
