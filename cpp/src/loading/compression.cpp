// SEAL sets up a new compressor and clears 256 KiB for each save, which takes longer than compressing a small object.
// This keeps both. The bytes are SEAL's as long as all output fits that buffer, since the library is then called once.
#include "adapter.h"
#include "loading/idle.h"

#include <sealjet/detail/saving.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>

namespace sealjet::detail {
namespace {

class Compressor {
public:
    static constexpr std::size_t OUTPUT_BYTES = 256 << 10;

    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init,modernize-use-equals-default): clearing is the cost.
    Compressor() {}
    Compressor(const Compressor &) = delete;
    Compressor &operator=(const Compressor &) = delete;

    ~Compressor() {
        ZSTD_freeCCtx(zstd_);
        deflateEnd(&zlib_);
    }

    // These return the length of the output, or zero on failure.

    std::size_t with_zstd(const void *input, std::size_t size) {
        zstd_ = zstd_ == nullptr ? ZSTD_createCCtx() : zstd_;
        ZSTD_inBuffer from{input, size, 0};
        ZSTD_outBuffer to{output_.data(), output_.size(), 0};
        return zstd_ != nullptr && ZSTD_compressStream2(zstd_, &to, &from, ZSTD_e_end) == 0 ? to.pos : 0;
    }

    std::size_t with_zlib(void *input, std::size_t size) {
        if ((zlib_.state == nullptr ? deflateInit(&zlib_, Z_DEFAULT_COMPRESSION) : deflateReset(&zlib_)) != Z_OK) {
            return 0;
        }
        zlib_.next_in = static_cast<Bytef *>(input);
        zlib_.avail_in = static_cast<uInt>(size);
        zlib_.next_out = reinterpret_cast<Bytef *>(output_.data());
        zlib_.avail_out = OUTPUT_BYTES;
        return deflate(&zlib_, Z_FINISH) == Z_STREAM_END ? zlib_.total_out : 0;
    }

    const seal::seal_byte *output() const { return output_.data(); }

private:
    ZSTD_CCtx *zstd_ = nullptr;
    z_stream zlib_{};
    std::array<seal::seal_byte, OUTPUT_BYTES> output_;
};

Idle<Compressor> idle_compressors;

} // namespace

bool compress_small(seal::DynArray<seal::seal_byte> &bytes, unsigned mode, const seal::MemoryPoolHandle &pool) {
    // SEAL asks for a wiping pool when it saves a secret key, and a kept compressor remembers its last input.
    if (!pool || wipes_its_memory(pool) || ZSTD_compressBound(bytes.size()) > Compressor::OUTPUT_BYTES ||
        !may_assist()) {
        return false;
    }
    std::unique_ptr<Compressor> compressor = idle_compressors.take();
    if (compressor != nullptr) {
        bridge::count_kept_codec();
    } else if (compressor.reset(new (std::nothrow) Compressor); compressor == nullptr) {
        return false;
    }
    const std::size_t size = mode == 1 ? compressor->with_zlib(bytes.begin(), bytes.size())
                                       : compressor->with_zstd(bytes.cbegin(), bytes.size());
    if (size == 0) {
        return false;
    }
    bytes.resize(size, false);
    std::copy_n(compressor->output(), size, bytes.begin());
    idle_compressors.keep(std::move(compressor));
    return true;
}

} // namespace sealjet::detail
