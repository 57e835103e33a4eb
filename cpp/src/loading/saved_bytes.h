// The bytes that a load is about to read, for a look at them that leaves no trace.
#pragma once

#include "adapter.h"

#include <array>
#include <cstddef>
#include <fstream>
#include <sstream>

namespace sealjet::detail {

// Both kinds of source have `view`, which returns `count` bytes from `offset` on, or null if there are not so many.
// They stay valid until the next call.
constexpr std::size_t MOST_VIEWED_BYTES = 16 << 10;

class BytesInMemory {
public:
    BytesInMemory(const void *bytes, std::size_t size) : bytes_(static_cast<const char *>(bytes)), size_(size) {}

    const char *view(std::size_t offset, std::size_t count) const {
        return offset <= size_ && count <= size_ - offset ? bytes_ + offset : nullptr;
    }

private:
    const char *bytes_;
    std::size_t size_;
};

// Puts the stream back where it was, unless the bytes are consumed.
class BytesInStream {
public:
    // Only the standard's own buffers are known to read the same bytes twice, and to run none of the program's code.
    static bool can_look_into(const std::istream &stream) {
        static const void *const of_strings = virtual_table(std::stringbuf());
        static const void *const of_files = virtual_table(std::filebuf());
        const void *const table = stream.good() && stream.tie() == nullptr ? virtual_table(*stream.rdbuf()) : nullptr;
        return table == of_strings || table == of_files;
    }

    explicit BytesInStream(std::streambuf &buffer)
        : buffer_(buffer), start_(buffer.pubseekoff(0, std::ios::cur, std::ios::in)) {}
    BytesInStream(const BytesInStream &) = delete;
    BytesInStream &operator=(const BytesInStream &) = delete;
    ~BytesInStream() { go_to(consumed_); }

    const char *view(std::size_t offset, std::size_t count) {
        // A pipe cannot tell its position, and could not be put back.
        if (start_ < 0 || !go_to(offset)) {
            return nullptr;
        }
        // The position is unknown if the read throws.
        offset_ = UNKNOWN;
        const auto read = static_cast<std::size_t>(buffer_.sgetn(piece_.data(), static_cast<std::streamsize>(count)));
        offset_ = offset + read;
        return read == count ? piece_.data() : nullptr;
    }

    void consume(std::size_t count) { consumed_ = count; }

private:
    static constexpr std::size_t UNKNOWN = ~std::size_t{0};

    bool go_to(std::size_t offset) {
        if (offset != offset_ && buffer_.pubseekpos(start_ + static_cast<std::streamoff>(offset), std::ios::in) >= 0) {
            offset_ = offset;
        }
        return offset == offset_;
    }

    std::streambuf &buffer_;
    std::streamoff start_;
    std::size_t offset_ = 0;
    std::size_t consumed_ = 0;
    std::array<char, MOST_VIEWED_BYTES> piece_;
};

} // namespace sealjet::detail
