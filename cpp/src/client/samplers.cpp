#include "client/samplers.h"

#include <seal/randomgen.h>
#include <seal/util/rlwe.h>

#include <algorithm>
#include <array>
#include <random>
#include <utility>

namespace sealjet::detail {
namespace {

// Gives the words on both sides of each step of libstdc++'s mapping to {0, 1, 2}, after one that it rejects.
struct BoundaryEngine {
    using result_type = std::uint32_t;
    static constexpr std::array<result_type, 8> words{0,           1,           0x5555'5555, 0x5555'5556,
                                                      0xaaaa'aaaa, 0xaaaa'aaab, 0xffff'fffe, 0xffff'ffff};
    static constexpr result_type min() { return 0; }
    static constexpr result_type max() { return ~result_type{0}; }
    result_type operator()() { return words[used++ % words.size()]; }

    std::size_t used = 0;
};

// This file and SEAL are compiled with the same C++ library.
bool has_usual_distribution() {
    BoundaryEngine engine;
    std::uniform_int_distribution<std::uint64_t> distribution(0, 2);
    constexpr std::array<std::uint64_t, 7> usual{0, 0, 1, 1, 2, 2, 2};
    return std::all_of(usual.begin(), usual.end(),
                       [&](std::uint64_t value) { return distribution(engine) == value; }) &&
           engine.used == BoundaryEngine::words.size();
}

// As in SEAL, the number of draws that the ternary sampler rejects is no secret.
__attribute__((noinline)) std::size_t count_rejected(const std::uint32_t *draws, std::size_t count) {
    std::size_t rejected = 0;
    std::uint32_t any_rejected = 0;
    for (std::size_t draw = 0; draw < count; draw++) {
        any_rejected |= static_cast<std::uint32_t>(draws[draw] == 0);
    }
    if (any_rejected != 0) {
        rejected = static_cast<std::size_t>(std::count(draws, draws + count, 0U));
    }
    return rejected;
}

void sample_with_own(bool is_ternary, seal::UniformRandomGenerator &generator, std::size_t degree,
                     std::int8_t *values) {
    // The binomial sampler takes six bytes for each value, and the degree is even.
    seal::DynArray<std::uint32_t> draws(wiping_pool());
    for (std::size_t missing = is_ternary ? degree : 3 * degree / 2; missing != 0;) {
        const std::size_t start = draws.size();
        draws.resize(start + missing, false);
        generator.generate(sizeof(std::uint32_t) * missing, reinterpret_cast<seal::seal_byte *>(draws.begin() + start));
        missing = is_ternary ? count_rejected(draws.cbegin() + start, missing) : 0;
    }
    const rust::Slice<const std::uint8_t> bytes(reinterpret_cast<const std::uint8_t *>(draws.cbegin()),
                                                sizeof(std::uint32_t) * draws.size());
    across_bridge([&] { bridge::sample_small(is_ternary, bytes, {values, degree}); });
}

// SEAL's samplers draw the same values whatever the moduli. Modulo 2^32, a word's low byte is its signed value.
void sample_with_seals(bool is_ternary, const Generator &generator, seal::EncryptionParameters parms,
                       std::int8_t *values) {
    parms.set_coeff_modulus({seal::Modulus(std::uint64_t{1} << 32)});
    const seal::MemoryPoolHandle pool = wiping_pool();
    const auto words = seal::util::allocate_uint(parms.poly_modulus_degree(), pool);
    (is_ternary ? seal::util::sample_poly_ternary : seal::util::SEAL_NOISE_SAMPLER)(generator, parms, words.get());
    std::transform(words.get(), words.get() + parms.poly_modulus_degree(), values,
                   [](std::uint64_t word) { return static_cast<std::int8_t>(word); });
}

bool sample_residues(bool is_ternary, const Generator &generator, const seal::EncryptionParameters &parms,
                     std::uint64_t *words) {
    const std::size_t degree = parms.poly_modulus_degree();
    if (generator == nullptr || degree == 0 || degree % 2 != 0 || !may_assist()) {
        return false;
    }
    seal::DynArray<std::int8_t> values(degree, wiping_pool());
    sample_with_own(is_ternary, *generator, degree, values.begin());
    for (const seal::Modulus &prime : parms.coeff_modulus()) {
        bridge::write_residues({values.cbegin(), degree}, prime.value(),
                               {std::exchange(words, words + degree), degree});
    }
    return true;
}

} // namespace

bool has_own_sampler(bool is_ternary) {
#ifdef SEAL_USE_GAUSSIAN_NOISE
    constexpr bool is_binomial = false;
#else
    constexpr bool is_binomial = true;
#endif
    return is_ternary ? has_usual_distribution() : is_binomial;
}

void sample_small(bool is_ternary, const Generator &generator, const seal::EncryptionParameters &parms,
                  std::int8_t *values) {
    if (generator != nullptr && has_own_sampler(is_ternary)) {
        sample_with_own(is_ternary, *generator, parms.poly_modulus_degree(), values);
    } else {
        sample_with_seals(is_ternary, generator, parms, values);
    }
}

bool sample_ternary(const Generator &generator, const seal::EncryptionParameters &parms, std::uint64_t *words) {
    return has_usual_distribution() && sample_residues(true, generator, parms, words);
}

bool sample_binomial(const Generator &generator, const seal::EncryptionParameters &parms, std::uint64_t *words) {
    return sample_residues(false, generator, parms, words);
}

} // namespace sealjet::detail
