// The hooks in SEAL's generators, samplers and validity checks. Not for use by programs.
//
// Each returns whether sealjet did the work. If not, nothing has changed, and SEAL's code goes on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace seal {
class Ciphertext;
class EncryptionParameters;
class Plaintext;
class SEALContext;
class UniformRandomGenerator;
} // namespace seal

namespace sealjet::detail {

// The adapter's way to the private members of generators, key generators, decryptors and batch encoders.
struct ClientAccess;

// Fills the buffer of one of SEAL's two generators, and advances its counter.
bool refill(const seal::UniformRandomGenerator &generator, std::uint64_t &counter, void *buffer, std::size_t bytes);

using Generator = std::shared_ptr<seal::UniformRandomGenerator>;

bool sample_ternary(const Generator &generator, const seal::EncryptionParameters &parms, std::uint64_t *words);
bool sample_binomial(const Generator &generator, const seal::EncryptionParameters &parms, std::uint64_t *words);

// True if every word is below its modulus, for an object whose metadata is valid. Words on a device stay there.
bool is_reduced(const seal::Ciphertext &ciphertext, const seal::SEALContext &context);
bool is_reduced(const seal::Plaintext &plain, const seal::SEALContext &context);

} // namespace sealjet::detail
