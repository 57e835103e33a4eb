// BatchEncoder.
#include "client/client_access.h"

#include <functional>
#include <type_traits>
#include <vector>

namespace sealjet::detail {
namespace {

// Lives in an encoder's slot. A fork may order the slots in any way, as long as each has a position of its own.
struct SlotOrder : Slot::Value {
    SlotOrder(const seal::BatchEncoder &encoder, std::size_t degree)
        : is_permutation(encoder.slot_count() == degree), slots(degree, static_cast<std::uint32_t>(degree)) {
        for (std::uint32_t slot = 0; is_permutation && slot < degree; slot++) {
            const std::size_t position = ClientAccess::slot_positions(encoder)[slot];
            is_permutation = position < degree && slots[position] == degree;
            slots[position % degree] = slot;
        }
    }

    bool is_permutation;
    // For each position, its slot.
    std::vector<std::uint32_t> slots;
};

// Lets `compute(site, tables)` cross the bridge, for values of type T.
template <typename T, typename Compute>
bool with_tables(const Call &call, const Level &level, const seal::BatchEncoder &encoder, const Compute &compute) {
    const auto &order = Slot::of<SlotOrder>(encoder, encoder, level.degree());
    if (!order.is_permutation) {
        return decline(call, bridge::Decline::ChangedCode);
    }
    const bridge::Batching tables = {level.data().plain_ntt_tables()->get_root(),
                                     {ClientAccess::slot_positions(encoder), level.degree()},
                                     {order.slots.data(), order.slots.size()},
                                     std::is_signed_v<T>};
    return can_compute(call, level) &&
           compute_at(call, level, 1, [&](bridge::Site site) { return compute(site, tables); });
}

// A span may point into the plaintext itself, and the result then depends on the order of SEAL's own loops.
bool overlaps(const seal::Plaintext &plain, const void *values, std::size_t count) {
    const bridge::Array array = view(plain);
    const auto *words = static_cast<const std::uint64_t *>(values);
    return std::less<>()(words, array.words + array.capacity) && std::less<>()(array.words, words + count);
}

template <typename T>
bool can_hold(const std::vector<T> & /*values*/, std::size_t /*count*/) {
    return true;
}

template <typename Span>
bool can_hold(const Span &values, std::size_t count) {
    return static_cast<std::size_t>(values.size()) == count;
}

} // namespace

template <typename T>
bool Call::encode(const seal::BatchEncoder &encoder, const T *values, std::size_t count, Plaintext &target) const {
    const Level level(context_, context_.first_parms_id());
    if (count > level.degree() || target.is_ntt_form() || !ArrayAccess::is_intact(target.dyn_array()) ||
        overlaps(target, values, count)) {
        return decline(*this);
    }
    using Slice = rust::Slice<const std::uint64_t>;
    const Slice words = count == 0 ? Slice() : Slice(reinterpret_cast<const std::uint64_t *>(values), count);
    if (!with_tables<T>(*this, level, encoder, [&](bridge::Site site, const bridge::Batching &tables) {
            return bridge::encode_batch(site, view(target), tables, words);
        })) {
        return false;
    }
    level.adopt_coefficients(target);
    return true;
}

template <typename Values>
bool Call::decode(const seal::BatchEncoder &encoder, const Plaintext &plain, Values &values, const Pool &pool) const {
    using T = typename Values::value_type;
    const Level level(context_, context_.first_parms_id());
    if (!pool || plain.is_ntt_form() || !level.accepts(plain) || !can_hold(values, level.degree()) ||
        overlaps(plain, values.data(), values.size()) || !level.is_reduced(plain)) {
        return decline(*this);
    }
    return with_tables<T>(*this, level, encoder, [&](bridge::Site site, const bridge::Batching &tables) {
        if constexpr (std::is_same_v<Values, std::vector<T>>) {
            values.resize(level.degree());
        }
        return bridge::decode_batch(site, view(plain), tables,
                                    {reinterpret_cast<std::uint64_t *>(values.data()), level.degree()});
    });
}

template bool Call::encode(const seal::BatchEncoder &, const std::uint64_t *, std::size_t, Plaintext &) const;
template bool Call::encode(const seal::BatchEncoder &, const std::int64_t *, std::size_t, Plaintext &) const;

#define SEALJET_DECODES(Values)                                                                                        \
    template bool Call::decode(const seal::BatchEncoder &, const Plaintext &, Values &, const Pool &) const
SEALJET_DECODES(std::vector<std::uint64_t>);
SEALJET_DECODES(std::vector<std::int64_t>);
#ifdef SEAL_USE_MSGSL
SEALJET_DECODES(gsl::span<std::uint64_t>);
SEALJET_DECODES(gsl::span<std::int64_t>);
#endif

} // namespace sealjet::detail
