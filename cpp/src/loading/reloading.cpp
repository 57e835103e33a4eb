// Loading the same compressed bytes again. The result of a load depends on the bytes and the context alone, so the
// target can be a copy of a kept object. It then shares that object's value, and whatever a device has of it.
#include "adapter.h"
#include "loading/load_access.h"
#include "loading/saved_bytes.h"

#include <seal/kswitchkeys.h>
#include <seal/plaintext.h>
#include <seal/publickey.h>
#include <seal/util/streambuf.h>
#include <sealjet/detail/reloading.h>
#include <sealjet/detail/slot.h>

#include <algorithm>
#include <limits>
#include <memory>
#include <mutex>
#include <string_view>

namespace sealjet::detail {

using seal::MemoryPoolHandle;

namespace {

using Header = seal::Serialization::SEALHeader;

// A fingerprint covers so many bytes at the start, which reach into a plaintext's words. Shorter loads are never kept.
constexpr std::size_t SAMPLE_BYTES = 512;
// Sets of keys start with long lists of empty places, so from this size on the end is sampled too.
constexpr std::size_t LEAST_BYTES_SAMPLED_TWICE = 256 << 10;

std::size_t bytes_of(const seal::Plaintext &plain) {
    return plain.dyn_array().size() * sizeof(std::uint64_t);
}

std::size_t bytes_of(const seal::PublicKey &key) {
    return key.data().dyn_array().size() * sizeof(std::uint64_t);
}

std::size_t bytes_of(const seal::KSwitchKeys &keys) {
    std::size_t bytes = 0;
    for (const std::vector<seal::PublicKey> &key : keys.data()) {
        bytes += sizeof(std::vector<seal::PublicKey>);
        for (const seal::PublicKey &entry : key) {
            bytes += bytes_of(entry);
        }
    }
    return bytes;
}

// Calls `use(offset, bytes, count)` on each piece of `size` bytes. Returns false if the source has fewer.
template <typename Source, typename Use>
bool for_each_piece(Source &source, std::size_t size, const Use &use) {
    for (std::size_t offset = 0; offset < size; offset += MOST_VIEWED_BYTES) {
        const std::size_t count = std::min(MOST_VIEWED_BYTES, size - offset);
        const char *const bytes = source.view(offset, count);
        if (bytes == nullptr) {
            return false;
        }
        use(offset, bytes, count);
    }
    return true;
}

// The time does not show where the bytes differ.
template <typename Source>
bool continues_with(Source &source, std::string_view expected) {
    unsigned char differences = 0;
    const auto compare = [&](std::size_t offset, const char *bytes, std::size_t count) {
        unsigned char found = 0;
        for (std::size_t index = 0; index < count; index++) {
            found |= static_cast<unsigned char>(bytes[index] ^ expected[offset + index]);
        }
        differences |= found;
    };
    return for_each_piece(source, expected.size(), compare) && differences == 0;
}

// All of its memory is in pools of its own, which wipe and free it when it goes.
template <typename Object>
class Kept : public bridge::KeptLoad {
public:
    // Null if SEAL refuses the bytes.
    template <typename Source>
    static std::shared_ptr<Kept> load(const seal::SEALContext &context, Source &source, std::size_t size) {
        auto kept = std::make_shared<Kept>();
        return kept->take_bytes(source, size) && kept->load_object(context) ? kept : nullptr;
    }

    template <typename Source>
    bool is_result_of(Source &source, std::size_t size) const {
        return size == bytes_.size() && continues_with(source, {bytes_.cbegin(), bytes_.size()});
    }

    std::size_t bytes() const { return bytes_.size() + bytes_of(object_); }

    // SEAL too loads into a new object from the target's pool, which leaves the same capacity and no old pointer.
    void copy_to(Object &target) const {
        auto copy = LoadAccess::make<Object>(target.pool());
        copy = object_;
        target = std::move(copy);
    }

private:
    template <typename Source>
    bool take_bytes(Source &source, std::size_t size) {
        seal::DynArray<char> taken(MemoryPoolHandle::New(true));
        taken.resize(size, false);
        const bool is_whole =
            for_each_piece(source, size, [&](std::size_t offset, const char *bytes, std::size_t count) {
                std::copy_n(bytes, count, taken.begin() + offset);
            });
        bytes_ = std::move(taken);
        return is_whole;
    }

    // It reads the kept bytes, since another process could change a file between two reads.
    bool load_object(const seal::SEALContext &context) {
        // Its exceptions are dropped, so it must not count as the program's next call, which may be owed one.
        const SealScope scope;
        seal::util::ArrayGetBuffer buffer(bytes_.cbegin(), static_cast<std::streamsize>(bytes_.size()));
        std::istream stream(&buffer);
        if constexpr (std::is_same_v<Object, seal::PublicKey>) {
            object_.load(context, stream);
        } else {
            object_.unsafe_load(context, stream);
        }
        return stream.tellg() == static_cast<std::streamoff>(bytes_.size());
    }

    seal::DynArray<char> bytes_{MemoryPoolHandle::New(true)};
    Object object_ = LoadAccess::make<Object>(MemoryPoolHandle::New(true));
};

// A context has one for each type, since the same bytes may be a valid load of two.
template <typename Object>
class History : public Slot::Value {
public:
    struct Finding {
        std::shared_ptr<Kept<Object>> kept;
        bool is_worth_keeping = false;
    };

    Finding note(std::uint64_t fingerprint, std::size_t size) {
        std::shared_ptr<bridge::KeptLoad> kept;
        const std::unique_lock lock(mutex_, std::try_to_lock);
        const bool is_worth_keeping = lock && history_->note(fingerprint, size, kept);
        return {std::static_pointer_cast<Kept<Object>>(kept), is_worth_keeping};
    }

    // With null, it notes that the load could not be kept.
    void keep(std::uint64_t fingerprint, const std::shared_ptr<Kept<Object>> &kept) {
        if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) {
            history_->keep(fingerprint, kept, kept == nullptr ? 0 : kept->bytes());
        }
    }

private:
    // Nobody waits for it, since a fork may have left it locked.
    std::mutex mutex_;
    rust::Box<bridge::LoadHistory> history_ = bridge::new_load_history();
};

struct Sample {
    // Zero if the bytes cannot be kept.
    std::size_t size = 0;
    // It only finds a candidate. All bytes are compared, so a collision costs time and nothing else.
    std::uint64_t fingerprint = 0;
};

template <typename Source>
Sample sample(Source &source) {
    const auto hash = [](const char *bytes) { return std::hash<std::string_view>()({bytes, SAMPLE_BYTES}); };
    const char *const start = source.view(0, SAMPLE_BYTES);
    Header header;
    if (start == nullptr) {
        return {};
    }
    std::memcpy(static_cast<void *>(&header), start, sizeof header);
    // Comparing bytes that are not compressed takes as long as loading them.
    if (!seal::Serialization::IsValidHeader(header) || header.compr_mode == seal::compr_mode_type::none ||
        header.size < SAMPLE_BYTES || header.size >> 32 != 0) {
        return {};
    }
    const Sample first = {static_cast<std::size_t>(header.size), hash(start)};
    if (first.size < LEAST_BYTES_SAMPLED_TWICE) {
        return first;
    }
    const char *const end = source.view(first.size - SAMPLE_BYTES, SAMPLE_BYTES);
    return end == nullptr ? Sample{} : Sample{first.size, first.fingerprint + hash(end)};
}

template <typename Object, typename Source>
std::size_t reload_from(Object &target, const seal::SEALContext &context, Source &source) try {
    const auto [size, fingerprint] = sample(source);
    if (size == 0) {
        return 0;
    }
    auto &history = Slot::of<History<Object>>(*context.key_context_data());
    auto [kept, is_worth_keeping] = history.note(fingerprint, size);
    if (kept != nullptr && kept->is_result_of(source, size)) {
        kept->copy_to(target);
        bridge::count_reused_load();
        return size;
    }
    if (kept == nullptr && !is_worth_keeping) {
        return 0;
    }
    // Loads that share a fingerprint, and those that fail, are left to SEAL for a while.
    history.keep(fingerprint, nullptr);
    kept = kept == nullptr ? Kept<Object>::load(context, source, size) : nullptr;
    if (kept == nullptr) {
        return 0;
    }
    kept->copy_to(target);
    history.keep(fingerprint, kept);
    return size;
} catch (const std::exception &) {
    // SEAL's code now meets the same fault, and reports it in its own way.
    return 0;
}

template <typename Object>
bool may_reuse(const Object &target, const seal::SEALContext &context) {
    return current_caller == Caller::program && target.pool() && context.parameters_set() && may_assist() &&
           bridge::mode().reuses;
}

} // namespace

template <typename Object>
std::streamoff reload(Object &target, const seal::SEALContext &context, const void *bytes, std::size_t size) {
    if (bytes == nullptr || size > std::numeric_limits<std::streamsize>::max() || !may_reuse(target, context)) {
        return 0;
    }
    BytesInMemory source(bytes, size);
    return static_cast<std::streamoff>(reload_from(target, context, source));
}

template <typename Object>
std::streamoff reload(Object &target, const seal::SEALContext &context, std::istream &stream) {
    if (!BytesInStream::can_look_into(stream) || !may_reuse(target, context)) {
        return 0;
    }
    BytesInStream source(*stream.rdbuf());
    const std::size_t size = reload_from(target, context, source);
    source.consume(size);
    return static_cast<std::streamoff>(size);
}

template std::streamoff reload(seal::Plaintext &, const seal::SEALContext &, const void *, std::size_t);
template std::streamoff reload(seal::Plaintext &, const seal::SEALContext &, std::istream &);
template std::streamoff reload(seal::KSwitchKeys &, const seal::SEALContext &, const void *, std::size_t);
template std::streamoff reload(seal::KSwitchKeys &, const seal::SEALContext &, std::istream &);
template std::streamoff reload(seal::PublicKey &, const seal::SEALContext &, const void *, std::size_t);
template std::streamoff reload(seal::PublicKey &, const seal::SEALContext &, std::istream &);

} // namespace sealjet::detail
