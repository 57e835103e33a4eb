// The hooks in SEAL's evaluator, encoder, encryptor and NTT. Not for use by programs.
#pragma once

#include <sealjet/detail/scope.h>

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace seal {
class Ciphertext;
class GaloisKeys;
class MemoryPoolHandle;
class Plaintext;
class PublicKey;
class RelinKeys;
class SEALContext;
namespace util {
class NTTTables;
} // namespace util
} // namespace seal

// SEAL's vector encoder is compiled with the program's flags. Where those let the compiler fuse or reorder
// floating-point operations, only that compilation gives the program's bits.
#if defined(__FP_FAST_FMA) || defined(__FMA__) || defined(__ARM_FEATURE_FMA) || defined(__FAST_MATH__)
#define SEALJET_HAS_STRICT_FLOATS false
#else
#define SEALJET_HAS_STRICT_FLOATS true
#endif

namespace sealjet {
namespace detail {

using ParmsId = std::array<std::uint64_t, 4>;

// The FFT roots of a CKKSEncoder.
struct Roots {
    const std::complex<double> *forward;
    const std::complex<double> *inverse;
    bool has_strict_floats;
};

// Spans one of SEAL's functions. Each method returns whether sealjet did the work. If not, nothing has changed, and
// SEAL's code goes on to compute the result or to throw.
class Call : Scope {
public:
    explicit Call(const seal::SEALContext &context) noexcept : Scope(Caller::declined), context_(context) {}

    using Ciphertext = seal::Ciphertext;
    using Plaintext = seal::Plaintext;
    using Pool = seal::MemoryPoolHandle;

    bool negate(Ciphertext &target) const;
    bool add(Ciphertext &target, const Ciphertext &other, bool subtracts) const;
    bool multiply(Ciphertext &target, const Ciphertext &other, const Pool &pool, const char *operation) const;
    bool relinearize(Ciphertext &target, const seal::RelinKeys &keys, std::size_t size, const Pool &pool) const;
    bool apply_galois(Ciphertext &target, std::uint32_t element, const seal::GaloisKeys &keys, const Pool &pool) const;
    bool divide_by_last_prime(const Ciphertext &source, Ciphertext &target, const Pool &pool) const;
    bool drop_last_prime(const Ciphertext &source, Ciphertext &target, const Pool &pool) const;
    bool transform(Ciphertext &target, bool to_ntt_form) const;

    bool add_plain(Ciphertext &target, const Plaintext &plain, bool subtracts, bool has_pool) const;
    bool multiply_plain(Ciphertext &target, const Plaintext &plain, bool is_ntt_form) const;
    bool transform(Plaintext &target, const ParmsId &parms_id, const Pool &pool) const;
    bool drop_last_prime(Plaintext &target) const;

    template <typename T>
    bool encode(const T *values, std::size_t count, const ParmsId &parms_id, double scale, Plaintext &target,
                const Pool &pool, Roots roots) const {
        return encode_parts(reinterpret_cast<const double *>(values), count, sizeof(T) > sizeof(double), parms_id,
                            scale, target, pool, roots);
    }

    template <typename T>
    bool decode(const Plaintext &plain, T *values, const Pool &pool, Roots roots) const {
        return decode_parts(plain, reinterpret_cast<double *>(values), sizeof(T) > sizeof(double), pool, roots);
    }

    bool encode(double value, const ParmsId &parms_id, double scale, Plaintext &target, const Pool &pool) const;
    bool encode(std::int64_t value, const ParmsId &parms_id, Plaintext &target) const;

    bool encrypt(const seal::PublicKey &key, const Plaintext &plain, Ciphertext &target, const Pool &pool) const;
    bool encrypt_zero(const seal::PublicKey &key, const ParmsId &parms_id, Ciphertext &target, const Pool &pool) const;

private:
    bool is_wanted() const;

    bool encode_parts(const double *parts, std::size_t count, bool is_complex, const ParmsId &parms_id, double scale,
                      Plaintext &target, const Pool &pool, Roots roots) const;
    bool decode_parts(const Plaintext &plain, double *parts, bool is_complex, const Pool &pool, Roots roots) const;

    const seal::SEALContext &context_;
};

// Throws for a setting that is refused, or a named backend that cannot start.
void check_environment();

// For one of SEAL's four NTT functions. The result is canonical, so a lazy one is taken only where the program cannot
// see it.
bool transform_on_host(std::uint64_t *words, const seal::util::NTTTables &tables, bool is_inverse, bool is_lazy);

} // namespace detail
} // namespace sealjet
