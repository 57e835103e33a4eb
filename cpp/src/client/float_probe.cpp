#include "client/float_probe.h"

#include <seal/ckks.h>

#include <algorithm>
#include <atomic>
#include <complex>
#include <functional>
#include <random>
#include <utility>
#include <vector>

namespace sealjet::detail {
namespace {

// So many coefficients are compared at least. A difference in rounding shows in one in thirty or more.
constexpr std::size_t LEAST_COEFFICIENTS = 2048;
// Test plaintexts are decoded at one scale, and encoded again at exactly an eighth of it. One coefficient in eight then
// lands on a tie, whose rounding shows the FFT's error however small the modulus is. Neither scale is a power of two,
// so products with them round.
constexpr double ENCODING_SCALE = 0.1;
constexpr double DECODING_SCALE = 8 * ENCODING_SCALE;

// Keeps the test from ending up in the portable copy, should another thread change the setting meanwhile.
__thread bool is_probing = false;

class Verdicts : public Slot::Value {
public:
    explicit Verdicts(const seal::SEALContext & /*context*/) {}

    ~Verdicts() override {
        for (const Entry *entry = first_.load(); entry != nullptr;) {
            delete std::exchange(entry, entry->next);
        }
    }

    // A list that only grows needs no lock, which the child of a fork might find taken.
    template <typename Probe>
    bool of(const void *code, const Probe &probe) {
        for (const Entry *entry = first_.load(); entry != nullptr; entry = entry->next) {
            if (entry->code == code) {
                return entry->verdict;
            }
        }
        auto *entry = new Entry{code, probe(), first_.load()};
        while (!first_.compare_exchange_weak(entry->next, entry)) {
        }
        return entry->verdict;
    }

private:
    struct Entry {
        const void *code;
        bool verdict;
        const Entry *next;
    };

    std::atomic<const Entry *> first_{nullptr};
};

// Coefficients of about `limbs` words, in NTT form. Those of a whole level may be beyond the range of doubles.
void fill(seal::Plaintext &plain, const seal::SEALContext::ContextData &level, std::size_t limbs,
          std::mt19937_64 &random) {
    const std::vector<seal::Modulus> &primes = level.parms().coeff_modulus();
    const std::size_t degree = level.parms().poly_modulus_degree();
    std::vector<std::uint64_t> words(limbs);
    for (std::size_t index = 0; index < degree; index++) {
        std::generate(words.begin(), words.end(), std::ref(random));
        const bool is_negative = random() % 2 != 0;
        for (std::size_t limb = 0; limb < primes.size(); limb++) {
            const std::uint64_t residue = seal::util::modulo_uint(words.data(), limbs, primes[limb]);
            plain[limb * degree + index] = is_negative ? seal::util::negate_uint_mod(residue, primes[limb]) : residue;
        }
    }
    for (std::size_t limb = 0; limb < primes.size(); limb++) {
        seal::util::ntt_negacyclic_harvey(plain.data(limb * degree), level.small_ntt_tables()[limb]);
    }
}

// Passes test plaintexts of about `limbs` limbs to `agrees`: enough random ones, and zero, whose slots have signs.
template <typename Agrees>
bool probe(const seal::SEALContext &context, std::size_t limbs, const Agrees &agrees) {
    struct Probing : Scope {
        Probing() noexcept : Scope(Caller::reference) { is_probing = true; }
        ~Probing() { is_probing = false; }
    } const probing;

    auto level = context.last_context_data();
    while (level->parms().coeff_modulus().size() < limbs && level != context.first_context_data()) {
        level = level->prev_context_data();
    }
    const std::vector<seal::Modulus> &primes = level->parms().coeff_modulus();
    const std::size_t degree = level->parms().poly_modulus_degree();
    seal::Plaintext plain(primes.size() * degree, seal::MemoryPoolHandle::New());
    plain.parms_id() = level->parms_id();
    plain.scale() = DECODING_SCALE;

    bool is_usual = agrees(plain);
    std::mt19937_64 random(1); // NOLINT(bugprone-random-generator-seed): the verdict should not vary from run to run.
    for (std::size_t seen = 0; is_usual && seen < LEAST_COEFFICIENTS; seen += degree) {
        fill(plain, *level, limbs, random);
        is_usual = agrees(plain);
    }
    return is_usual;
}

template <typename Code, typename Agrees>
bool verdict(const seal::SEALContext &context, Code *code, std::size_t limbs, const Agrees &agrees) {
    if (bridge::mode().encodes_portably) {
        return true;
    }
    auto &verdicts = Slot::of<Verdicts>(*context.key_context_data(), context);
    return verdicts.of(reinterpret_cast<const void *>(code), [&] {
        try {
            return probe(context, limbs, agrees);
        } catch (const std::logic_error &) {
            // The modulus is too small for the test values.
            return false;
        }
    });
}

template <typename T>
std::vector<T> decoded(Decode<T> *decode, const seal::CKKSEncoder &encoder, const seal::Plaintext &plain) {
    std::vector<T> values(encoder.slot_count());
    decode(encoder, plain, values.data(), plain.pool());
    return values;
}

} // namespace

bool wants_portable_code() {
    const bridge::Mode mode = bridge::mode();
    return mode.encodes_portably && !mode.is_off && !is_probing;
}

template <typename T>
bool rounds_as_usual(const seal::SEALContext &context, const seal::CKKSEncoder &encoder, Encode<T> *compiled) {
    return verdict(context, compiled, 1, [&](const seal::Plaintext &plain) {
        if (plain.is_zero()) {
            return true;
        }
        const std::vector<T> values = decoded<T>(decode_portably<T>, encoder, plain);
        const auto encoded = [&](Encode<T> *encode) {
            seal::Plaintext result(plain.pool());
            encode(encoder, values.data(), values.size(), plain.parms_id(), ENCODING_SCALE, result, plain.pool());
            return result;
        };
        return encoded(compiled) == encoded(encode_portably<T>);
    });
}

template <typename T>
bool rounds_as_usual(const seal::SEALContext &context, const seal::CKKSEncoder &encoder, Decode<T> *compiled) {
    // With three limbs, the sum over a coefficient's words has products that can be fused and terms that can be
    // swapped.
    return verdict(context, compiled, 3, [&](const seal::Plaintext &plain) {
        const std::vector<T> usual = decoded<T>(decode_portably<T>, encoder, plain);
        return have_same_bits(decoded<T>(compiled, encoder, plain).data(), usual.data(), usual.size() * sizeof(T));
    });
}

template bool rounds_as_usual(const seal::SEALContext &, const seal::CKKSEncoder &, Encode<double> *);
template bool rounds_as_usual(const seal::SEALContext &, const seal::CKKSEncoder &, Encode<std::complex<double>> *);
template bool rounds_as_usual(const seal::SEALContext &, const seal::CKKSEncoder &, Decode<double> *);
template bool rounds_as_usual(const seal::SEALContext &, const seal::CKKSEncoder &, Decode<std::complex<double>> *);

} // namespace sealjet::detail
