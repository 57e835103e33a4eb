// The calls outside the Evaluator that are timed: contexts, keys, encryption with the secret key, decryption, batching.
#pragma once

#include "fixtures/rig.h"
#include "timing.h"

#include <functional>
#include <string>
#include <vector>

namespace bench {

/// A real secret key, a message and its encryption. The context's fixed seed makes every call with them repeatable.
struct Client {
    explicit Client(const fixtures::Parameters &parameters);

    fixtures::Rig rig;
    seal::SecretKey secret_key;
    seal::Plaintext message;
    seal::Ciphertext encrypted;
};

/// One operation with its own tools and result.
struct Trial {
    /// Replaces the result of the call before.
    Call run;
    /// The latest result, as bytes to compare with stock SEAL's.
    std::function<std::string()> result;
};

struct ClientOperation {
    std::string name;
    /// Does all that is not timed. The trial refers to the client.
    Trial (*prepare)(const Client &);
    /// Whether SEALJET_SECRETS=device has to move it to the device.
    bool follows_secrets = false;
};

std::vector<ClientOperation> client_operations(seal::scheme_type scheme);

} // namespace bench
