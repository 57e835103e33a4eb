#include "client_operations.h"

#include <benchmark/benchmark.h>

#include <memory>
#include <optional>
#include <sstream>
#include <string_view>
#include <utility>

namespace bench {

namespace {

using Slots = std::vector<std::uint64_t>;

std::vector<std::uint32_t> one_rotation() {
    return {fixtures::Rig::rotation_element};
}

template <typename Item>
std::string_view bytes_of(const Item *items, std::size_t count) {
    return {reinterpret_cast<const char *>(items), count * sizeof(Item)};
}

template <typename Object>
std::string saved(const Object &object) {
    std::ostringstream stream;
    object.save(stream, seal::compr_mode_type::none);
    return stream.str();
}

/// The trial of a call that writes a SEAL object, which is compared by the bytes that it saves.
template <typename Object, typename Write>
Trial writing(Write write) {
    const auto object = std::make_shared<Object>();
    return {[object, write = std::move(write)] { write(*object); }, [=] { return saved(*object); }};
}

/// A context cannot be saved, so it is compared by each level's parms_id and a hash of each of its NTT tables.
std::string fingerprint(const seal::SEALContext &context) {
    const std::hash<std::string_view> hash;
    std::ostringstream text;
    for (auto level = context.key_context_data(); level; level = level->next_context_data()) {
        text << bytes_of(level->parms_id().data(), level->parms_id().size());
        for (std::size_t limb = 0; limb < level->parms().coeff_modulus().size(); ++limb) {
            const auto &tables = level->small_ntt_tables()[limb];
            text << hash(bytes_of(tables.get_from_root_powers(), tables.coeff_count())) << ' '
                 << hash(bytes_of(tables.get_from_inv_root_powers(), tables.coeff_count())) << ' ';
        }
    }
    return text.str();
}

Trial create_context(const Client &client) {
    fixtures::Parameters parameters = client.rig.parameters;
    parameters.lower_levels = true;
    const auto context = std::make_shared<std::optional<seal::SEALContext>>();
    return {[=] {
                // A context that is still alive could lend its tables to the new one.
                context->reset();
                context->emplace(fixtures::make_context(parameters));
            },
            [=] { return fingerprint(context->value()); }};
}

Trial create_galois_key(const Client &client) {
    const auto generator = std::make_shared<seal::KeyGenerator>(client.rig.context, client.secret_key);
    return writing<seal::GaloisKeys>([=](auto &keys) { generator->create_galois_keys(one_rotation(), keys); });
}

Trial load_seeded_key(const Client &client) {
    const std::string bytes = saved(fixtures::construct<seal::KeyGenerator>(client.rig.context, client.secret_key)
                                        .create_galois_keys(one_rotation()));
    return writing<seal::GaloisKeys>([bytes, &client](auto &keys) {
        keys.load(client.rig.context, reinterpret_cast<const seal::seal_byte *>(bytes.data()), bytes.size());
        // A load leaves each seed to whoever first needs its words.
        for (const seal::PublicKey &entry : keys.key(fixtures::Rig::rotation_element)) {
            static_cast<void>(entry.data().data());
        }
    });
}

Trial encrypt_symmetric(const Client &client) {
    const auto encryptor = std::make_shared<seal::Encryptor>(client.rig.context, client.secret_key);
    return writing<seal::Ciphertext>(
        [encryptor, message = client.message](auto &encrypted) { encryptor->encrypt_symmetric(message, encrypted); });
}

Trial decrypt(const Client &client) {
    const auto decryptor = std::make_shared<seal::Decryptor>(client.rig.context, client.secret_key);
    return writing<seal::Plaintext>([decryptor, encrypted = client.encrypted](auto &plain) {
        decryptor->decrypt(encrypted, plain);
        // A program decrypts in order to read, so the way to the host is part of the time.
        benchmark::DoNotOptimize(plain.data());
    });
}

Trial noise_budget(const Client &client) {
    const auto decryptor = std::make_shared<seal::Decryptor>(client.rig.context, client.secret_key);
    const auto bits = std::make_shared<int>();
    return {[decryptor, bits, encrypted = client.encrypted] { *bits = decryptor->invariant_noise_budget(encrypted); },
            [=] { return std::to_string(*bits); }};
}

Trial batch_encode(const Client &client) {
    const auto encoder = std::make_shared<seal::BatchEncoder>(client.rig.context);
    Slots slots;
    encoder->decode(client.message, slots);
    return writing<seal::Plaintext>([=](auto &plain) { encoder->encode(slots, plain); });
}

Trial batch_decode(const Client &client) {
    const auto encoder = std::make_shared<seal::BatchEncoder>(client.rig.context);
    const auto slots = std::make_shared<Slots>();
    return {[encoder, slots, message = client.message] { encoder->decode(message, *slots); },
            [=] { return std::string(bytes_of(slots->data(), slots->size())); }};
}

} // namespace

Client::Client(const fixtures::Parameters &parameters)
    : rig(parameters), secret_key(fixtures::construct<seal::KeyGenerator>(rig.context).secret_key()),
      message(rig.plaintext(rig.top())) {
    fixtures::construct<seal::Encryptor>(rig.context, secret_key).encrypt_symmetric(message, encrypted);
}

std::vector<ClientOperation> client_operations(seal::scheme_type scheme) {
    std::vector<ClientOperation> all{{"context", create_context},
                                     {"galois_key", create_galois_key, true},
                                     {"load_seeded_key", load_seeded_key},
                                     {"encrypt_symmetric", encrypt_symmetric, true},
                                     {"decrypt", decrypt, true}};
    if (scheme != seal::scheme_type::ckks) {
        all.insert(all.end(),
                   {{"noise_budget", noise_budget}, {"batch_encode", batch_encode}, {"batch_decode", batch_decode}});
    }
    return all;
}

} // namespace bench
