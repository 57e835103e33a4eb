// The private members that the hooks of key generation, decryption and batching read.
#pragma once

#include "call/level.h"

#include <seal/batchencoder.h>
#include <seal/decryptor.h>
#include <seal/keygenerator.h>
#include <seal/randomgen.h>

namespace sealjet::detail {

struct ClientAccess {
    template <typename Prng>
    static bool is_unused(const Prng &generator) {
        return generator.counter_ == 0;
    }

    // Null if the generator has no key.
    static const seal::SecretKey *secret_key(const seal::KeyGenerator &generator) {
        return generator.sk_generated_ ? &generator.secret_key_ : nullptr;
    }

    // A key generator and a decryptor keep the secret key's powers. The first stays in place while this lock is held.
    template <typename Owner>
    static auto lock_powers(const Owner &owner) {
        return owner.secret_key_array_locker_.acquire_read();
    }

    template <typename Owner>
    static const std::uint64_t *powers(const Owner &owner) {
        return owner.secret_key_array_.get();
    }

    static const std::size_t *slot_positions(const seal::BatchEncoder &encoder) {
        return encoder.matrix_reps_index_map_.get();
    }
};

} // namespace sealjet::detail
