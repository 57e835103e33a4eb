#include "client/randomness.h"

#include "call/tape.h"
#include "client/client_access.h"
#include "client/samplers.h"

#include <algorithm>
#include <typeinfo>

namespace sealjet::detail {
namespace {

// The largest magnitude of SEAL's noise. It leaves a value unreduced if a prime is not above that.
constexpr std::uint64_t MOST_NOISE = 21;

template <typename Prng>
bool is_unused(const seal::UniformRandomGenerator &generator) {
    return typeid(generator) == typeid(Prng) && ClientAccess::is_unused(static_cast<const Prng &>(generator));
}

// The generator that SEAL makes from a public seed. It is None if a fork has its own.
bridge::StreamKind public_stream_kind() {
    static const bridge::StreamKind kind =
        private_stream(seal::UniformRandomGeneratorFactory::DefaultFactory()->create(seal::prng_seed_type{})).kind;
    return kind;
}

// Adds `count` elements. A wiping pool keeps each outgrown block until the end, so the capacity doubles.
std::int8_t *append(seal::DynArray<std::int8_t> &array, std::size_t count) {
    const std::size_t start = array.size();
    if (start + count > array.capacity()) {
        array.reserve(2 * start + count);
    }
    array.resize(start + count, false);
    return array.begin() + start;
}

std::size_t seed_bytes() {
    return static_cast<std::size_t>(seal::UniformRandomGeneratorInfo::SaveSize(seal::compr_mode_type::none));
}

} // namespace

bridge::Stream stream_of(const seal::UniformRandomGeneratorInfo &info) {
    switch (info.type()) {
    case seal::prng_type::blake2xb:
        return {bridge::StreamKind::Blake2xb, info.seed()};
    case seal::prng_type::shake256:
        return {bridge::StreamKind::Shake256, info.seed()};
    default:
        return {};
    }
}

bridge::Stream private_stream(const Generator &generator) {
    const ReleaseAsProgram *const release = std::get_deleter<ReleaseAsProgram>(generator);
    const bool is_private = generator.use_count() == 1 && (release == nullptr || release->generator.use_count() == 1) &&
                            (is_unused<seal::Blake2xbPRNG>(*generator) || is_unused<seal::Shake256PRNG>(*generator));
    return is_private || (current_tape != nullptr && current_tape->was_private(generator))
               ? stream_of(generator->info())
               : bridge::Stream{};
}

bool refill(const seal::UniformRandomGenerator &generator, std::uint64_t &counter, void *buffer, std::size_t bytes) {
    if (!may_assist()) {
        return false;
    }
    // A class derived from SEAL's may report another type, so the hook's own class decides.
    const bool is_shake = dynamic_cast<const seal::Shake256PRNG *>(&generator) != nullptr;
    const bridge::Stream stream = {is_shake ? bridge::StreamKind::Shake256 : bridge::StreamKind::Blake2xb,
                                   generator.seed()};
    across_bridge([&] { bridge::fill_stream(stream, counter * bytes, {static_cast<std::uint8_t *>(buffer), bytes}); });
    counter++;
    return true;
}

bool can_encrypt(const Call &call, const Level &level) {
    const std::vector<seal::Modulus> &primes = call.context().key_context_data()->parms().coeff_modulus();
    if (std::any_of(primes.begin(), primes.end(), [](const seal::Modulus &prime) { return prime <= MOST_NOISE; })) {
        return decline(call, bridge::Decline::UnsupportedSize);
    }
    if (public_stream_kind() == bridge::StreamKind::None) {
        return decline(call, bridge::Decline::ChangedCode);
    }
    return can_compute(call, level);
}

bool has_room_for_seed(const Level &level) {
    return sizeof(std::uint64_t) * (level.limbs() * level.degree() - 1) >= seed_bytes();
}

void Randomness::draw_small(bool is_ternary, const Generator &generator) {
    sample_small(is_ternary, generator, parms_, append(drawn_, parms_.poly_modulus_degree()));
}

const bridge::Stream &Randomness::draw_asymmetric() {
    const Generator generator = parms_.random_generator()->create();
    bridge::Stream &stream = draws_[count_++].noise;
    stream = has_own_sampler(true) && has_own_sampler(false) ? private_stream(generator) : bridge::Stream{};
    if (stream.kind == bridge::StreamKind::None) {
        for (const bool is_ternary : {true, false, false}) {
            draw_small(is_ternary, generator);
        }
    }
    return stream;
}

void Randomness::draw_symmetric() {
    const Generator generator = parms_.random_generator()->create();
    bridge::Draw &draw = draws_[count_++];
    draw = {{public_stream_kind(), {}},
            has_own_sampler(false) ? private_stream(generator) : bridge::Stream{},
            drawn_.size()};
    generator->generate(sizeof draw.uniform.seed, reinterpret_cast<seal::seal_byte *>(draw.uniform.seed.data()));
    if (draw.noise.kind == bridge::StreamKind::None) {
        draw_small(false, generator);
    }
}

void Randomness::put_seed(std::size_t draw, seal::Ciphertext &ciphertext) const {
    const bridge::Stream &stream = draws_[draw].uniform;
    const bool is_shake = stream.kind == bridge::StreamKind::Shake256;
    const seal::UniformRandomGeneratorInfo info(is_shake ? seal::prng_type::shake256 : seal::prng_type::blake2xb,
                                                stream.seed);
    fetch(ciphertext.dyn_array());
    // No residue is this large, so it marks the polynomial as a seed.
    *ciphertext.data(1) = ~std::uint64_t{0};
    info.save(reinterpret_cast<seal::seal_byte *>(ciphertext.data(1) + 1), seed_bytes(), seal::compr_mode_type::none);
}

} // namespace sealjet::detail
