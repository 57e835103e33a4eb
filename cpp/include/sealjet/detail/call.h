// The hooks of SEAL's operations. Not for use by programs.
#pragma once

#include <sealjet/detail/client.h>
#include <sealjet/detail/encoder.h>
#include <sealjet/detail/operations.h>
#include <sealjet/detail/scope.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace seal {
class BatchEncoder;
class Decryptor;
class GaloisKeys;
class KeyGenerator;
class Modulus;
class PublicKey;
class RelinKeys;
class SecretKey;
class UniformRandomGeneratorInfo;
struct SEALVersion;
namespace util {
class NTTTables;
} // namespace util
} // namespace seal

namespace sealjet {
namespace detail {

class Tape;

// The adapter's way to the private members of seal::util::NTTTables.
struct TablesAccess;

// Each SEALContext has a serial number, which only its copies share.
struct ContextAccess;
std::uintptr_t next_serial() noexcept;

// The keys of an Encryptor, and which encryption is asked of it.
struct Encryption {
    const seal::PublicKey &public_key;
    const seal::SecretKey &secret_key;
    bool is_asymmetric;
    bool saves_seed;
};

// Spans one of SEAL's functions.
class Call : Scope {
public:
    // In `changed_schemes`, this bit says that the changed code may store a pointer for later.
    static constexpr unsigned KEEPS_POINTERS = 1U << 7;

    // Bit s of `changed_schemes` says that for seal::scheme_type s, the function depends on code that the tree changed.
    Call(const seal::SEALContext &context, Operation operation, unsigned changed_schemes,
         Caller caller = current_caller) noexcept
        : Scope(at_least(Caller::declined)), context_(context), operation_(operation), caller_(caller),
          changed_schemes_(changed_schemes) {}

    ~Call() {
        if (is_declined_ || tape_ != nullptr) {
            end();
        }
    }

    // Returns whether sealjet has written `result`. If not, nothing has changed, and SEAL's code goes on to compute the
    // result or to throw. `ours` calls one of the methods below, and `seals` runs SEAL's function on another result.
    template <typename Result, typename Ours, typename Seals>
    bool run(Result &result, const Ours &ours, const Seals &seals) {
        const Route route = choose_route();
        if (route != Route::seal) {
            is_declined_ =
                !(route == Route::backend ? ours() : verify<Result>(result, std::cref(ours), std::cref(seals)));
        }
        if (is_declined_) {
            leave_to_seal(result);
        }
        return route != Route::seal && !is_declined_;
    }

    using Ciphertext = seal::Ciphertext;
    using Plaintext = seal::Plaintext;
    using Pool = seal::MemoryPoolHandle;

    bool negate(Ciphertext &target) const;
    bool add(Ciphertext &target, const Ciphertext &other) const;
    bool multiply(Ciphertext &target, const Ciphertext &other, const Pool &pool) const;
    bool relinearize(Ciphertext &target, const seal::RelinKeys &keys, std::size_t size, const Pool &pool) const;
    bool apply_galois(Ciphertext &target, std::uint32_t element, const seal::GaloisKeys &keys, const Pool &pool) const;
    bool divide_by_last_prime(const Ciphertext &source, Ciphertext &target, const Pool &pool) const;
    bool drop_last_prime(const Ciphertext &source, Ciphertext &target, const Pool &pool) const;
    bool transform(Ciphertext &target, bool to_ntt_form) const;

    // False for a sum that SEAL's code is done with before a backend has looked at the operands.
    bool is_worth_taking(const Ciphertext &target, const Plaintext &addend) const;
    bool add_plain(Ciphertext &target, const Plaintext &plain, bool has_pool) const;
    bool multiply_plain(Ciphertext &target, const Plaintext &plain, bool is_ntt_form) const;
    bool transform(Plaintext &target, const ParmsId &parms_id, const Pool &pool) const;
    bool drop_last_prime(Plaintext &target) const;

    // A default argument is instantiated where the call is, so `compiled` leads to the program's own copy of the code.
    template <typename T>
    bool encode(const seal::CKKSEncoder &encoder, const T *values, std::size_t count, const ParmsId &parms_id,
                double scale, Plaintext &target, const Pool &pool,
                Encode<T> *compiled = EncoderAccess::encode<T>) const;
    template <typename T>
    bool decode(const seal::CKKSEncoder &encoder, const Plaintext &plain, T *values, const Pool &pool,
                Decode<T> *compiled = EncoderAccess::decode<T>) const;
    bool encode(double value, const ParmsId &parms_id, double scale, Plaintext &target, const Pool &pool) const;
    bool encode(std::int64_t value, const ParmsId &parms_id, Plaintext &target) const;

    // T is std::uint64_t or std::int64_t, and Values a vector or a span of those.
    template <typename T>
    bool encode(const seal::BatchEncoder &encoder, const T *values, std::size_t count, Plaintext &target) const;
    template <typename Values>
    bool decode(const seal::BatchEncoder &encoder, const Plaintext &plain, Values &values, const Pool &pool) const;

    bool make_key(const seal::KeyGenerator &generator, bool saves_seed, seal::PublicKey &key) const;
    // `old_key` is the secret from which the key switches, in limbs of `degree` words.
    bool make_key(const seal::KeyGenerator &generator, const std::uint64_t *old_key, std::size_t degree,
                  bool saves_seed, std::vector<seal::PublicKey> &key) const;
    bool make_keys(const seal::KeyGenerator &generator, std::size_t count, bool saves_seed,
                   seal::RelinKeys &keys) const;
    bool make_keys(const seal::KeyGenerator &generator, const std::vector<std::uint32_t> &elements, bool saves_seed,
                   seal::GaloisKeys &keys) const;

    bool encrypt(const Encryption &how, const Plaintext &plain, Ciphertext &target, const Pool &pool) const;
    bool encrypt(const Encryption &how, const ParmsId &parms_id, Ciphertext &target, const Pool &pool) const;
    bool expand_seed(Ciphertext &target, const seal::UniformRandomGeneratorInfo &seed,
                     const seal::SEALVersion &version) const;

    bool decrypt(const seal::Decryptor &decryptor, const Ciphertext &encrypted, Plaintext &target) const;
    bool measure_noise(const seal::Decryptor &decryptor, const Ciphertext &encrypted, int &budget) const;

    const seal::SEALContext &context() const noexcept { return context_; }
    Operation operation() const noexcept { return operation_; }

private:
    enum class Route : unsigned char { seal, backend, both };

    Route choose_route();
    void end() noexcept;

    // A CKKS decryption gives the secret key away whoever computes it, so its array is marked here too.
    void leave_to_seal(Plaintext &result) const;
    template <typename Result>
    void leave_to_seal(Result & /*result*/) const {}

    template <typename Result>
    bool verify(Result &result, const std::function<bool()> &ours, const std::function<void(Result &)> &seals);

    const seal::SEALContext &context_;
    Operation operation_;
    Caller caller_;
    unsigned changed_schemes_;
    bool is_declined_ = false;
    Tape *tape_ = nullptr;
};

// Throws for a setting that is refused, or a named backend that cannot start.
void check_environment();

// True if SEAL's is_metadata_valid_for is. False leaves the answer to its code.
bool has_valid_metadata(const seal::Ciphertext &object, const seal::SEALContext &context, bool allows_key_level);
bool has_valid_metadata(const seal::Plaintext &object, const seal::SEALContext &context, bool allows_key_level);

// For one of SEAL's four NTT functions. The result is canonical, so a lazy one is taken only where the program cannot
// see it.
bool transform_on_host(std::uint64_t *words, const seal::util::NTTTables &tables, bool is_inverse, bool is_lazy);

// For building a context. Its levels, and other contexts, share one set of NTT tables for each prime.
bool share_tables(seal::util::NTTTables &tables, int log_degree, const seal::Modulus &prime);
bool decide_primality(const seal::Modulus &modulus, std::size_t rounds, bool &is_prime);
bool find_minimal_root(std::uint64_t order, const seal::Modulus &prime, std::uint64_t &root);

} // namespace detail
} // namespace sealjet
