// Reads a compressed object on demand, so that memory follows what its loader asks for, whatever the input holds.
#include "loading/inflation.h"

#include "loading/decompressor.h"

#include <sealjet/detail/bad_input.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

namespace sealjet::detail {

namespace {

class Inflater final : public std::streambuf {
public:
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the buffers are written before they are read.
    Inflater(std::istream &source, std::uint64_t size, std::unique_ptr<Decompressor> decompressor, bool wipes)
        : source_(source), outer_(of(source)), size_(size), decompressor_(std::move(decompressor)), wipes_(wipes) {}

    Inflater(const Inflater &) = delete;
    Inflater &operator=(const Inflater &) = delete;

    ~Inflater() override {
        Decompressor::retire(std::move(decompressor_));
        if (wipes_) {
            explicit_bzero(compressed_.data(), compressed_.size());
            explicit_bzero(ahead_.data(), ahead_.size());
        }
    }

    // The program's own buffers may lack RTTI, so a stream carries a pointer to its inflater.
    void introduce_to(std::istream &stream) { stream.pword(stream_slot()) = static_cast<std::streambuf *>(this); }

    static const Inflater *of(std::istream &stream) {
        return stream.pword(stream_slot()) == stream.rdbuf() ? static_cast<const Inflater *>(stream.rdbuf()) : nullptr;
    }

    std::uint64_t input_bytes() const { return outer_ == nullptr ? taken_ : outer_->input_bytes(); }

    // Leaves the source after the object, or throws what has gone wrong with the compressed data. What the loader has
    // not asked for is inflated for the sake of the checksum, but only as much as the input makes plausible.
    void finish() {
        if (fault_) {
            std::rethrow_exception(fault_);
        }
        const std::uint64_t asked = inflated_;
        while (!has_ended_ && inflated_ - asked <= 16 * taken_ + SLACK_BYTES) {
            inflate_to(ahead_.data(), ahead_.size());
        }
        skip_input();
    }

protected:
    int_type underflow() override {
        look_ahead();
        return available() == 0 ? traits_type::eof() : traits_type::to_int_type(*gptr());
    }

    std::streamsize xsgetn(char *target, std::streamsize count) override {
        const auto wanted = static_cast<std::size_t>(count);
        std::size_t done = std::min(wanted, available());
        std::copy_n(gptr(), done, target);
        gbump(static_cast<int>(done));
        if (done < wanted) {
            setg(nullptr, nullptr, nullptr);
            done += inflate_to(target + done, wanted - done);
        }
        look_ahead();
        return static_cast<std::streamsize>(done);
    }

    pos_type seekoff(off_type offset, std::ios::seekdir from, std::ios::openmode which) override {
        const auto base = static_cast<off_type>(from == std::ios::cur ? position() : 0);
        return from == std::ios::end ? pos_type(-1) : seekpos(base + offset, which);
    }

    pos_type seekpos(pos_type place, std::ios::openmode /*which*/) override {
        if (place < 0) {
            return -1;
        }
        const auto wanted = static_cast<std::uint64_t>(place);
        if (wanted < position()) {
            restart();
        }
        while (position() < wanted && underflow() != traits_type::eof()) {
            gbump(static_cast<int>(std::min<std::uint64_t>(wanted - position(), available())));
        }
        return position() == wanted ? place : pos_type(-1);
    }

private:
    static constexpr std::uint64_t SLACK_BYTES = 256 << 10;

    static int stream_slot() {
        static const int slot = std::ios::xalloc();
        return slot;
    }

    std::size_t available() const { return static_cast<std::size_t>(egptr() - gptr()); }
    std::uint64_t position() const { return inflated_ - available(); }

    // With this, the read of an object's last bytes meets the checksum, so a failure comes before the target changes.
    void look_ahead() {
        const std::size_t kept = available();
        if (!has_ended_ && kept < ahead_.size() / 2) {
            std::copy_n(gptr(), kept, ahead_.data());
            const std::size_t added = inflate_to(ahead_.data() + kept, ahead_.size() - kept);
            setg(ahead_.data(), ahead_.data(), ahead_.data() + kept + added);
        }
    }

    // Returns `count`, or less at the end. The streams and loaders above turn an exception into others, so it is kept.
    // NOLINTNEXTLINE(readability-non-const-parameter): the decompressor writes through it.
    std::size_t inflate_to(char *target, std::size_t count) try {
        Unused output{target, count};
        while (output.size > 0 && !has_ended_) {
            if (input_.size == 0) {
                take_input();
            }
            const std::size_t room = output.size;
            has_ended_ = decompressor_->advance(input_, output);
            inflated_ += room - output.size;
        }
        if (has_ended_) {
            skip_input();
        }
        return count - output.size;
    } catch (const std::exception &) {
        has_ended_ = true;
        fault_ = std::current_exception();
        throw;
    }

    void take_input() {
        // Within another compressed object, input costs its sender next to nothing, so it has to yield something.
        if (outer_ != nullptr && taken_ > 2 * inflated_ + SLACK_BYTES) {
            refuse_compressed_data();
        }
        const auto count = static_cast<std::size_t>(std::min<std::uint64_t>(compressed_.size(), size_ - taken_));
        if (count > 0) {
            source_.read(compressed_.data(), static_cast<std::streamsize>(count));
        }
        taken_ += count;
        input_ = {compressed_.data(), count};
    }

    void skip_input() {
        while (taken_ < size_) {
            take_input();
        }
    }

    void restart() {
        source_.seekg(-static_cast<std::streamoff>(taken_), std::ios::cur);
        decompressor_->restart();
        setg(nullptr, nullptr, nullptr);
        input_ = {};
        taken_ = inflated_ = 0;
        has_ended_ = false;
    }

    // It throws when a read fails.
    std::istream &source_;
    const Inflater *outer_;
    // The number of compressed bytes, and how many of them have been read.
    std::uint64_t size_;
    std::uint64_t taken_ = 0;
    std::uint64_t inflated_ = 0;
    std::unique_ptr<Decompressor> decompressor_;
    bool wipes_;
    bool has_ended_ = false;
    std::exception_ptr fault_;
    Unused input_;
    std::array<char, 32 << 10> compressed_;
    std::array<char, 8 << 10> ahead_;
};

} // namespace

std::int64_t input_position(std::istream &stream) {
    const Inflater *const inflater = Inflater::of(stream);
    return inflater == nullptr ? std::int64_t{stream.tellg()} : static_cast<std::int64_t>(inflater->input_bytes());
}

bool read_inflated(std::istream &stream, unsigned mode, std::uint64_t size, bool wipes,
                   const std::function<void(std::istream &)> &read) {
    constexpr std::uint64_t header_bytes = 16;
    auto decompressor = Decompressor::make(mode, wipes);
    if (decompressor == nullptr) {
        return false;
    }
    if (size < header_bytes) {
        throw std::logic_error("loaded SEALHeader is invalid: its size is less than its own");
    }
    // A coroutine's stack may be too small for the buffers.
    const auto inflater = std::make_unique<Inflater>(stream, size - header_bytes, std::move(decompressor), wipes);
    std::istream inflated(inflater.get());
    inflated.exceptions(std::ios::badbit | std::ios::failbit);
    inflater->introduce_to(inflated);
    try {
        read(inflated);
    } catch (const std::exception &) {
        inflater->finish();
        if (inflated.eof()) {
            throw std::runtime_error("I/O error: compressed data ended unexpectedly");
        }
        throw;
    }
    inflater->finish();
    return true;
}

} // namespace sealjet::detail
