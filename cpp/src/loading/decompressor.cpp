#include "loading/decompressor.h"

#include "adapter.h"

// Only this part of zstd's interface takes an allocator.
#define ZSTD_STATIC_LINKING_ONLY
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <new>
#include <stdexcept>

namespace sealjet::detail {

void refuse_compressed_data() {
    throw std::logic_error("stream decompression failed");
}

namespace {

void wipe_and_free(void * /*opaque*/, void *block) {
    if (block != nullptr) {
        explicit_bzero(block, malloc_usable_size(block));
        std::free(block);
    }
}

class Zlib final : public Decompressor {
public:
    explicit Zlib(bool wipes) {
        if (wipes) {
            state_.zalloc = [](void *, uInt items, uInt bytes) { return std::malloc(std::size_t{items} * bytes); };
            state_.zfree = wipe_and_free;
        }
        if (inflateInit(&state_) != Z_OK) {
            throw std::bad_alloc();
        }
    }

    ~Zlib() override { inflateEnd(&state_); }

    bool advance(Unused &input, Unused &output) override {
        const auto at_most = [](std::size_t size) {
            return static_cast<uInt>(std::min<std::size_t>(size, std::numeric_limits<uInt>::max()));
        };
        state_.next_in = reinterpret_cast<Bytef *>(input.next);
        state_.avail_in = at_most(input.size);
        state_.next_out = reinterpret_cast<Bytef *>(output.next);
        state_.avail_out = at_most(output.size);
        const int status = inflate(&state_, Z_NO_FLUSH);
        const std::size_t read = at_most(input.size) - state_.avail_in;
        const std::size_t written = at_most(output.size) - state_.avail_out;
        input = {input.next + read, input.size - read};
        output = {output.next + written, output.size - written};
        if (status == Z_MEM_ERROR) {
            throw std::bad_alloc();
        }
        if (status != Z_OK && status != Z_STREAM_END) {
            refuse_compressed_data();
        }
        return status == Z_STREAM_END;
    }

    void restart() override { inflateReset(&state_); }

private:
    bool is_small() const override { return true; }

    z_stream state_{};
};

class Zstd final : public Decompressor {
public:
    explicit Zstd(bool wipes)
        : state_(wipes ? ZSTD_createDCtx_advanced({allocate, wipe_and_free, nullptr}) : ZSTD_createDCtx()) {
        if (state_ == nullptr) {
            throw std::bad_alloc();
        }
        ZSTD_DCtx_setParameter(state_, ZSTD_d_windowLogMax, MOST_WINDOW_BITS);
    }

    ~Zstd() override { ZSTD_freeDCtx(state_); }

    // As in SEAL, any number of frames may follow one another.
    bool advance(Unused &input, Unused &output) override {
        ZSTD_inBuffer from{input.next, input.size, 0};
        ZSTD_outBuffer to{output.next, output.size, 0};
        const std::size_t status = ZSTD_decompressStream(state_, &to, &from);
        if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation) {
            throw std::bad_alloc();
        }
        if (ZSTD_isError(status) != 0) {
            refuse_compressed_data();
        }
        input = {input.next + from.pos, input.size - from.pos};
        output = {output.next + to.pos, output.size - to.pos};
        return from.size == 0 && to.pos == 0;
    }

    void restart() override { ZSTD_DCtx_reset(state_, ZSTD_reset_session_only); }

private:
    // A frame's first bytes say how large a window to allocate. SEAL's frames ask for 2 MiB, and level 19's for 8.
    static constexpr int MOST_WINDOW_BITS = 23;

    bool is_small() const override { return ZSTD_sizeof_DCtx(state_) <= 1 << 20; }

    static void *allocate(void * /*opaque*/, std::size_t bytes) { return std::malloc(bytes); }

    ZSTD_DCtx *state_;
};

} // namespace

std::unique_ptr<Decompressor> Decompressor::make(unsigned mode, bool wipes) {
    static std::array<Idle<Decompressor>, 2> idle;
    if (mode != 1 && mode != 2) {
        return nullptr;
    }
    Idle<Decompressor> *const home = wipes || !may_assist() ? nullptr : &idle.at(mode - 1);
    std::unique_ptr<Decompressor> decompressor = home == nullptr ? nullptr : home->take();
    if (decompressor != nullptr) {
        bridge::count_kept_codec();
        decompressor->restart();
    } else if (mode == 1) {
        decompressor = std::make_unique<Zlib>(wipes);
    } else {
        decompressor = std::make_unique<Zstd>(wipes);
    }
    decompressor->home_ = home;
    return decompressor;
}

void Decompressor::retire(std::unique_ptr<Decompressor> decompressor) noexcept {
    if (Idle<Decompressor> *const home = decompressor->home_; home != nullptr && decompressor->is_small()) {
        home->keep(std::move(decompressor));
    }
}

} // namespace sealjet::detail
