// Refuses the operands that pass SEAL's checks, and that its code would then read out of bounds or take on trust.
#include "release.h"

#include <seal/galoiskeys.h>
#include <seal/relinkeys.h>
#include <seal/valcheck.h>
#include <sealjet/detail/bad_input.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

namespace sealjet::detail {

namespace {

bool belongs_to(const seal::SEALContext &context, const seal::Ciphertext &operand) {
    return seal::is_metadata_valid_for(operand, context) && seal::is_buffer_valid(operand);
}

// A key switch reads one entry of the key for each prime of its operand.
void check_entries(const seal::SEALContext &context, const seal::Ciphertext &operand, const seal::KSwitchKeys &keys,
                   std::size_t slot, const char *name) {
    const std::size_t entries = keys.data()[slot].size();
    const std::size_t primes = operand.coeff_modulus_size();
    if (entries < primes && keys.parms_id() == context.key_parms_id() && belongs_to(context, operand)) {
        throw std::invalid_argument(std::string(name) + " is not valid for encryption parameters: a key has " +
                                    std::to_string(entries) + " of the " + std::to_string(primes) +
                                    " entries that encrypted needs");
    }
}

} // namespace

void check_before_transform(const seal::SEALContext &context, const seal::Ciphertext &loaded) {
    if (loaded.is_ntt_form() || loaded.size() == 0 || context.key_context_data()->parms().scheme() != BGV) {
        return;
    }
    const SealScope scope;
    const std::vector<seal::Modulus> &primes = context.get_context_data(loaded.parms_id())->parms().coeff_modulus();
    const std::size_t degree = loaded.poly_modulus_degree();
    for (std::size_t limb = 0; limb < loaded.size() * primes.size(); limb++) {
        const std::uint64_t *const words = loaded.data() + limb * degree;
        if (*std::max_element(words, words + degree) >= primes[limb % primes.size()].value()) {
            throw std::logic_error("ciphertext data is invalid: a coefficient is not reduced");
        }
    }
}

void check_relinearization(const seal::SEALContext &context, const seal::Ciphertext &operand,
                           const seal::RelinKeys &keys, std::size_t final_size) {
    // SEAL refuses these by itself.
    if (final_size < 2 || operand.size() > keys.size() + 2) {
        return;
    }
    for (std::size_t power = final_size; power < operand.size(); power++) {
        check_entries(context, operand, keys, seal::RelinKeys::get_index(power), "relin_keys");
    }
}

void check_rotation(const seal::SEALContext &context, const seal::Ciphertext &operand, const seal::GaloisKeys &keys,
                    std::uint32_t element) {
    if (operand.size() > 2 || element % 2 == 0 || !keys.has_key(element)) {
        return;
    }
    if (operand.size() == 0) {
        refuse_empty(context, operand);
    }
    check_entries(context, operand, keys, seal::GaloisKeys::get_index(element), "galois_keys");
}

void refuse_empty(const seal::SEALContext &context, const seal::Ciphertext &operand) {
    if (belongs_to(context, operand)) {
        throw std::invalid_argument("encrypted is empty");
    }
}

void check_exponents(const std::string &polynomial) {
    // No context has a use for such a polynomial, and its words would take over 8 MiB.
    constexpr unsigned long long least_refused = std::max(1 << 20, SEAL_POLY_MOD_DEGREE_MAX);
    for (auto caret = polynomial.find('^'); caret != std::string::npos; caret = polynomial.find('^', caret + 1)) {
        const char *const digits = polynomial.c_str() + caret + 1;
        if (*digits >= '0' && *digits <= '9' && std::strtoull(digits, nullptr, 10) >= least_refused) {
            throw std::invalid_argument("unable to parse hex_poly: an exponent is too large");
        }
    }
}

} // namespace sealjet::detail
