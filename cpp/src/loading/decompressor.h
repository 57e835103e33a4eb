// zlib and zstd behind one interface.
#pragma once

#include "loading/idle.h"

#include <cstddef>
#include <memory>

namespace sealjet::detail {

// The part of a buffer that is yet to be read, or to be written.
struct Unused {
    char *next = nullptr;
    std::size_t size = 0;
};

class Decompressor {
public:
    // Null unless `mode` is SEAL's number for zlib or zstd. With `wipes`, the library's memory is wiped as it is freed.
    static std::unique_ptr<Decompressor> make(unsigned mode, bool wipes);
    // Keeps it for a later load if it may, since setting one up takes longer than inflating a small object.
    static void retire(std::unique_ptr<Decompressor> decompressor) noexcept;

    Decompressor() = default;
    Decompressor(const Decompressor &) = delete;
    Decompressor &operator=(const Decompressor &) = delete;
    virtual ~Decompressor() = default;

    // Uses up some of either buffer, or else returns true, which says that the data has ended. `output` has room, and
    // `input` is empty only when there is no more.
    virtual bool advance(Unused &input, Unused &output) = 0;
    virtual void restart() = 0;

private:
    virtual bool is_small() const = 0;

    Idle<Decompressor> *home_ = nullptr;
};

// Throws what SEAL throws for data that cannot be inflated.
[[noreturn]] void refuse_compressed_data();

} // namespace sealjet::detail
