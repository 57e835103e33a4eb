// The hooks in SEAL's memory pools, and in its loading of arrays. Not for use by programs.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <istream>

namespace seal {
class Ciphertext;
class Plaintext;
class SEALContext;
template <typename T>
class DynArray;
namespace util {
class ArrayGetBuffer;
}
} // namespace seal

namespace sealjet::detail {

// As aligned_alloc, but a large block starts on a huge page and asks for such pages. With small ones, page faults would
// take a quarter of key generation.
void *allocate_block(std::size_t alignment, std::size_t bytes) noexcept;

// Spans the load of a ciphertext or plaintext. If that is from memory, its words may go straight to a device.
class DirectLoad {
public:
    DirectLoad(std::istream &stream, const seal::SEALContext &context) noexcept : stream_(stream), context_(context) {}
    DirectLoad(const DirectLoad &) = delete;
    DirectLoad &operator=(const DirectLoad &) = delete;
    ~DirectLoad();

    // The next array in the stream has the words of `loaded`. SEAL reads them only if its metadata are valid.
    void expect(seal::Ciphertext &loaded);
    void expect(seal::Plaintext &loaded);

    // Returns whether this read was of those words, and has given them to a device instead of writing them.
    bool takes(const char *from, const char *to, std::size_t count) const;

private:
    template <typename Object>
    void expect(Object &loaded, std::size_t polys);

    std::istream &stream_;
    const seal::SEALContext &context_;
    seal::util::ArrayGetBuffer *buffer_ = nullptr;
    const std::array<std::uint64_t, 4> *parms_id_ = nullptr;
    const seal::DynArray<std::uint64_t> *array_ = nullptr;
    std::size_t polys_ = 0;
};

// Copies a long read from memory on several cores. Returns false, with nothing done, if that would not pay.
bool copy_input(const char *from, char *to, std::size_t count);

// Spans a read into an array that has grown without being zeroed. If the read falls short, this zeroes the new bytes
// that it did not reach, as SEAL would have done beforehand.
class UnreadBytes {
public:
    explicit UnreadBytes(const std::istream &stream) noexcept : stream_(stream) {}
    UnreadBytes(const UnreadBytes &) = delete;
    UnreadBytes &operator=(const UnreadBytes &) = delete;
    ~UnreadBytes();

    // The stream's next read is of `all` bytes to `start`, of which the array had the first `kept` before.
    void expect(void *start, std::size_t kept, std::size_t all) noexcept {
        start_ = static_cast<char *>(start);
        kept_ = kept;
        all_ = all;
    }

private:
    const std::istream &stream_;
    char *start_ = nullptr;
    std::size_t kept_ = 0;
    std::size_t all_ = 0;
};

} // namespace sealjet::detail
