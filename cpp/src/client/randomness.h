// The randomness of encryptions. The program's factory and generators are called here, on the calling thread and in
// SEAL's order, before any of it crosses the bridge.
#pragma once

#include "call/level.h"

#include <seal/randomgen.h>

#include <cstdint>

namespace sealjet::detail {

bridge::Stream stream_of(const seal::UniformRandomGeneratorInfo &info);

// The stream of a generator that is one of SEAL's two, that has given no byte yet, and that nothing else refers to.
// Such a generator need not be run: its seed says what it would give.
bridge::Stream private_stream(const Generator &generator);

// Whether the backends can encrypt at `level`. This has to be settled first, since a call that has used the program's
// generator can no longer be left to SEAL. If they cannot, it counts the call.
bool can_encrypt(const Call &call, const Level &level);

// All that it holds is wiped with it.
class Randomness {
public:
    explicit Randomness(const seal::EncryptionParameters &parms, std::size_t encryptions = 1)
        : parms_(parms), draws_(seal::util::allocate<bridge::Draw>(encryptions, pool_)) {}

    // Each takes one generator from the factory. Values for which the result has no stream are added to drawn().
    const bridge::Stream &draw_asymmetric();
    void draw_symmetric();

    // One for each symmetric encryption.
    rust::Slice<const bridge::Draw> draws() const { return {draws_.get(), count_}; }
    rust::Slice<const std::int8_t> drawn() const {
        return drawn_.empty() ? rust::Slice<const std::int8_t>()
                              : rust::Slice<const std::int8_t>(drawn_.cbegin(), drawn_.size());
    }

    // Replaces the second polynomial with its seed, which SEAL then saves in its place.
    void put_seed(std::size_t draw, seal::Ciphertext &ciphertext) const;

private:
    void draw_small(bool is_ternary, const Generator &generator);

    const seal::EncryptionParameters &parms_;
    seal::MemoryPoolHandle pool_ = wiping_pool();
    seal::util::Pointer<bridge::Draw> draws_;
    std::size_t count_ = 0;
    seal::DynArray<std::int8_t> drawn_{pool_};
};

// Whether a ciphertext at `level` has room for a seed. SEAL silently saves none otherwise.
bool has_room_for_seed(const Level &level);

} // namespace sealjet::detail
