// Servers in plain SEAL, which take requests as bytes and reply with bytes, and the clients that write those requests.
#pragma once

#include "fixtures/rig.h"
#include "team.h"

#include <functional>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

namespace bench::services {

using fixtures::construct;
using seal::Ciphertext;
using seal::Plaintext;
using Ciphertexts = std::vector<Ciphertext>;
using Bytes = std::string;
/// Saved objects that travel together.
using Message = std::vector<Bytes>;

inline constexpr seal::compr_mode_type uncompressed = seal::compr_mode_type::none;
inline constexpr double ckks_scale = 0x1p40;

template <typename Object>
Bytes saved(const Object &object, seal::compr_mode_type mode = seal::Serialization::compr_mode_default) {
    std::ostringstream stream;
    object.save(stream, mode);
    return stream.str();
}

/// `count` numbers that depend on `offset`, cut from one random table so that making them takes next to no time.
std::vector<std::uint64_t> integers(std::size_t count, std::size_t offset);
std::vector<double> reals(std::size_t count, std::size_t offset);

Plaintext batch_encoded(const seal::BatchEncoder &encoder, std::size_t offset);

class Client {
public:
    explicit Client(const seal::SEALContext &context);

    seal::KeyGenerator keygen;

    /// Appends seeded ciphertexts, each of a message that this client has not sent before.
    void encrypt_into(Message &message, std::size_t count,
                      seal::compr_mode_type mode = seal::Serialization::compr_mode_default);

private:
    const seal::SEALContext &context_;
    seal::Encryptor encryptor_;
    std::size_t sent_ = 0;
};

struct Setting {
    /// The server's own threads, or null if it has only the calling one.
    Team *team = nullptr;
    unsigned threads = 1;
    /// A user's own parameters. The service then also has far less data.
    std::optional<fixtures::ParameterSet> custom;
};

/// The clients' process calls `greeting` and `request`, and the server's calls `prepare` and `serve`.
class Service {
public:
    Service(const Setting &setting, seal::scheme_type scheme, std::size_t degree, const std::vector<int> &prime_bits);
    virtual ~Service() = default;

    /// The keys that clients send before their first request.
    virtual Message greeting() { return {}; }
    virtual Message request() = 0;
    virtual void prepare(const Message &greeting) = 0;
    virtual Message serve(const Message &request) = 0;

protected:
    const Setting setting;
    const seal::SEALContext context;
    const seal::Evaluator evaluator;
    const std::size_t degree;

    /// `full`, or `small` with a user's own parameters.
    std::size_t sized(std::size_t full, std::size_t small) const { return setting.custom ? small : full; }

    Client &client(std::size_t number = 0);
    Client &new_client() { return client(clients_.size()); }

    /// Shares the numbers below `count` among the server's threads.
    void for_each(std::size_t count, const std::function<void(std::size_t)> &work) const;

    template <typename Object>
    Object loaded(const Bytes &bytes) const {
        Object object;
        object.load(context, reinterpret_cast<const seal::seal_byte *>(bytes.data()), bytes.size());
        return object;
    }

    /// An empty sum counts as zero.
    void accumulate(Ciphertext &sum, const Ciphertext &term) const;
    /// Saves a result at the last level, where it is smallest.
    Bytes reply(Ciphertext &result) const;

private:
    std::vector<std::unique_ptr<Client>> clients_;
};

struct Listing {
    std::string name;
    /// The numbers of threads with which it is timed.
    std::vector<unsigned> threads;
    std::unique_ptr<Service> (*make)(const Setting &);
};

template <typename Kind>
std::unique_ptr<Service> make(const Setting &setting) {
    return std::make_unique<Kind>(setting);
}

std::vector<Listing> bfv_services();
std::vector<Listing> ckks_services();
std::vector<Listing> all_services();

} // namespace bench::services
