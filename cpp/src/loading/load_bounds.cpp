// Bounds what a load allocates by the context and the input, whatever lengths and counts the input claims.
#include "loading/inflation.h"
#include "loading/load_access.h"
#include "release.h"

#include <sealjet/detail/bad_input.h>

#include <algorithm>
#include <limits>
#include <stdexcept>

namespace sealjet::detail {

namespace {

// Any load may allocate this much on trust.
constexpr std::size_t TRUSTED_BYTES = 1 << 20;

long &empty_mark(std::istream &stream) {
    static const int slot = std::ios::xalloc();
    return stream.iword(slot);
}

template <typename Value>
Value read_value(std::istream &stream) {
    Value value{};
    stream.read(reinterpret_cast<char *>(&value), sizeof value);
    return value;
}

// What a set of keys may allocate: a slot for every Galois element and one whole key, and beyond that a multiple of the
// bytes that have come in. True keys are random, so even seeded and compressed they take far more than that.
class KeyAllowance {
public:
    KeyAllowance(const seal::EncryptionParameters &parms, std::istream &stream)
        : stream_(stream), start_(input_position(stream)) {
        const std::size_t degree = parms.poly_modulus_degree();
        const std::size_t primes = parms.coeff_modulus().size();
        const std::size_t key_bytes = primes * 2 * primes * degree * sizeof(std::uint64_t);
        allowed_ = trusted_ = TRUSTED_BYTES + degree * sizeof(std::vector<seal::PublicKey>) + key_bytes;
    }

    void spend(std::size_t bytes) {
        spent_ += bytes;
        if (spent_ > allowed_ && CAN_MEASURE_INPUT) {
            allowed_ = trusted_ + BYTES_PER_INPUT_BYTE * static_cast<std::size_t>(input_position(stream_) - start_);
        }
        if (spent_ > allowed_ && CAN_MEASURE_INPUT) {
            throw std::logic_error("KSwitchKeys data is invalid: it has more keys than its size can account for");
        }
    }

    // Where the input cannot be measured, the context alone bounds a count.
    static void check_count(std::uint64_t count, std::size_t most) {
        if (count > most && !CAN_MEASURE_INPUT) {
            throw std::logic_error("KSwitchKeys data is invalid: it has more keys than its context can use");
        }
    }

private:
    // 4.3.3 inflates by itself, and also reads from streams that cannot tell their position.
    static constexpr bool CAN_MEASURE_INPUT = !is_seal_at_least(4, 3, 3);
    static constexpr std::size_t BYTES_PER_INPUT_BYTE = 64;

    std::istream &stream_;
    std::int64_t start_;
    std::size_t trusted_ = 0;
    std::size_t allowed_ = 0;
    std::size_t spent_ = 0;
};

} // namespace

void mark_as_empty(std::istream &stream) {
    empty_mark(stream) = 1;
}

bool take_empty_mark(std::istream &stream) {
    return std::exchange(empty_mark(stream), 0) != 0;
}

void require_input(std::istream &stream, std::size_t items, std::size_t item_bytes) {
    if (items <= TRUSTED_BYTES / item_bytes) {
        return;
    }
    std::streambuf &buffer = *stream.rdbuf();
    const std::streamoff here = buffer.pubseekoff(0, std::ios::cur, std::ios::in);
    // A stream that cannot seek has no way to tell.
    if (here < 0 || buffer.pubseekpos(here, std::ios::in) != here) {
        return;
    }
    const auto room = static_cast<std::size_t>(std::numeric_limits<std::streamoff>::max() - here);
    const bool has_last_byte =
        items <= room / item_bytes &&
        buffer.pubseekpos(here + static_cast<std::streamoff>(items * item_bytes) - 1, std::ios::in) >= 0 &&
        buffer.sgetc() != std::streambuf::traits_type::eof();
    if (!has_last_byte || buffer.pubseekpos(here, std::ios::in) != here) {
        stream.setstate(std::ios::eofbit | std::ios::failbit);
    }
}

void load_keys(seal::KSwitchKeys &target, const seal::SEALContext &context, std::istream &stream) {
    const seal::EncryptionParameters &parms = context.key_context_data()->parms();
    KeyAllowance allowance(parms, stream);
    const auto parms_id = read_value<seal::parms_id_type>(stream);
    const auto slots = read_value<std::uint64_t>(stream);
    KeyAllowance::check_count(slots, parms.poly_modulus_degree());
    std::vector<std::vector<seal::PublicKey>> keys;
    keys.reserve(std::min<std::uint64_t>(slots, parms.poly_modulus_degree()));
    while (keys.size() < slots) {
        allowance.spend(sizeof(std::vector<seal::PublicKey>));
        const auto entries = read_value<std::uint64_t>(stream);
        KeyAllowance::check_count(entries, parms.coeff_modulus().size());
        std::vector<seal::PublicKey> &key = keys.emplace_back();
        key.reserve(std::min<std::uint64_t>(entries, parms.coeff_modulus().size()));
        while (key.size() < entries) {
            seal::PublicKey &entry = key.emplace_back(LoadAccess::make<seal::PublicKey>(target.pool()));
            entry.unsafe_load(context, stream);
            allowance.spend(sizeof entry + entry.data().dyn_array().capacity() * sizeof(std::uint64_t));
        }
    }
    target.parms_id() = parms_id;
    target.data() = std::move(keys);
}

} // namespace sealjet::detail
