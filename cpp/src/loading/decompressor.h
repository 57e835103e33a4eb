// zlib and zstd behind one interface.
#pragma once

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

    Decompressor() = default;
    Decompressor(const Decompressor &) = delete;
    Decompressor &operator=(const Decompressor &) = delete;
    virtual ~Decompressor() = default;

    // Uses up some of either buffer, or else returns true, which says that the data has ended. `output` has room, and
    // `input` is empty only when there is no more.
    virtual bool advance(Unused &input, Unused &output) = 0;
    virtual void restart() = 0;
};

// Throws what SEAL throws for data that cannot be inflated.
[[noreturn]] void refuse_compressed_data();

} // namespace sealjet::detail
