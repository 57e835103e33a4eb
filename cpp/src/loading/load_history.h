// Which saved bytes a context has loaded and when, with the results that are kept for the next time.
#pragma once

#include <sealjet/detail/slot.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

namespace sealjet::detail {

// Takes its share of the memory that all kept loads of the process may have.
class KeptLoad {
public:
    KeptLoad() = default;
    KeptLoad(const KeptLoad &) = delete;
    KeptLoad &operator=(const KeptLoad &) = delete;
    virtual ~KeptLoad();

    static bool has_room_for(std::size_t bytes);
    // Returns false if there is no room.
    bool take_room(std::size_t bytes);

private:
    std::size_t bytes_ = 0;
};

class LoadHistory : public Slot::Value {
public:
    struct Finding {
        std::shared_ptr<const KeptLoad> kept;
        bool is_worth_keeping = false;
    };

    // Notes a load of `size` saved bytes. It is worth keeping when it comes a second time, since most never do.
    Finding note(std::uint64_t fingerprint, std::size_t size);
    // With null, it notes that the load could not be kept, so that the next few do not try again.
    void keep(std::uint64_t fingerprint, std::shared_ptr<const KeptLoad> kept);

private:
    struct Entry {
        std::uint64_t last_load = 0;
        // So many loads have to pass before one is kept.
        unsigned loads_to_skip = 1;
        std::shared_ptr<const KeptLoad> kept;
    };

    void drop_kept_before(std::uint64_t time);

    // Nobody waits for it, since a fork may have left it locked.
    std::mutex mutex_;
    // Unlike a hash table, a tree stays quick whatever fingerprints the input has been crafted to have.
    std::map<std::uint64_t, Entry> entries_;
    // Time is counted in loads.
    std::uint64_t now_ = 0;
    // No kept entry was last loaded before this.
    std::uint64_t oldest_kept_ = 0;
};

} // namespace sealjet::detail
