#include "service.h"

#include <algorithm>
#include <atomic>
#include <random>

namespace bench::services {

namespace {

/// Gives each generator the next seed, so that every run sends the same bytes. That is insecure, and for timing only.
class CountingFactory : public seal::UniformRandomGeneratorFactory {
    std::shared_ptr<seal::UniformRandomGenerator> create_impl(seal::prng_seed_type /*seed*/) override {
        return std::make_shared<seal::Blake2xbPRNG>(seal::prng_seed_type{++generators_});
    }

    std::uint64_t generators_ = 0;
};

seal::SEALContext make_context(seal::scheme_type scheme, const fixtures::ParameterSet &set) {
    seal::EncryptionParameters parameters(scheme);
    parameters.set_poly_modulus_degree(set.degree);
    parameters.set_coeff_modulus(seal::CoeffModulus::Create(set.degree, set.prime_bits));
    parameters.set_plain_modulus(scheme == seal::scheme_type::ckks ? 0 : fixtures::batching_modulus);
    parameters.set_random_generator(std::make_shared<CountingFactory>());
    return {parameters, true, seal::sec_level_type::none};
}

template <typename Number, typename Convert>
std::vector<Number> window(std::size_t count, std::size_t offset, const Convert &convert) {
    static const std::vector<Number> table = [&] {
        std::mt19937_64 engine(7); // NOLINT(bugprone-random-generator-seed): every run has the same data.
        std::vector<Number> numbers(std::size_t{1} << 18);
        std::generate(numbers.begin(), numbers.end(), [&] { return convert(engine()); });
        return numbers;
    }();
    const Number *first = &table[offset % (table.size() - count)];
    return {first, first + count};
}

} // namespace

std::vector<std::uint64_t> integers(std::size_t count, std::size_t offset) {
    return window<std::uint64_t>(count, offset, [](std::uint64_t word) { return word % fixtures::batching_modulus; });
}

std::vector<double> reals(std::size_t count, std::size_t offset) {
    return window<double>(count, offset,
                          [](std::uint64_t word) { return static_cast<double>(word % 2001) / 1000 - 1; });
}

Plaintext batch_encoded(const seal::BatchEncoder &encoder, std::size_t offset) {
    Plaintext plain;
    encoder.encode(integers(encoder.slot_count(), offset), plain);
    return plain;
}

Client::Client(const seal::SEALContext &context)
    : keygen(construct<seal::KeyGenerator>(context)), context_(context),
      encryptor_(construct<seal::Encryptor>(context, keygen.secret_key())) {}

void Client::encrypt_into(Message &message, std::size_t count, seal::compr_mode_type mode) {
    const auto send = [&](const Plaintext &plain) {
        message.push_back(saved(encryptor_.encrypt_symmetric(plain), mode));
    };
    if (context_.key_context_data()->parms().scheme() == seal::scheme_type::ckks) {
        auto encoder = construct<seal::CKKSEncoder>(context_);
        for (Plaintext plain; count > 0; count--) {
            encoder.encode(reals(encoder.slot_count(), sent_++), ckks_scale, plain);
            send(plain);
        }
    } else {
        for (const auto encoder = construct<seal::BatchEncoder>(context_); count > 0; count--) {
            send(batch_encoded(encoder, sent_++));
        }
    }
}

Service::Service(const Setting &setting, seal::scheme_type scheme, std::size_t degree,
                 const std::vector<int> &prime_bits)
    : setting(setting),
      context(make_context(scheme, setting.custom.value_or(fixtures::ParameterSet{"", degree, prime_bits}))),
      evaluator(construct<seal::Evaluator>(context)),
      degree(context.key_context_data()->parms().poly_modulus_degree()) {}

Client &Service::client(std::size_t number) {
    while (clients_.size() <= number) {
        clients_.push_back(std::make_unique<Client>(context));
    }
    return *clients_[number];
}

void Service::for_each(std::size_t count, const std::function<void(std::size_t)> &work) const {
    std::atomic<std::size_t> next{0};
    const auto take_turns = [&](unsigned /*thread*/) {
        for (std::size_t number = next++; number < count; number = next++) {
            work(number);
        }
    };
    if (setting.team == nullptr) {
        take_turns(0);
    } else {
        setting.team->run(take_turns);
    }
}

void Service::accumulate(Ciphertext &sum, const Ciphertext &term) const {
    if (sum.size() == 0) {
        sum = term;
    } else {
        evaluator.add_inplace(sum, term);
    }
}

Bytes Service::reply(Ciphertext &result) const {
    evaluator.mod_switch_to_inplace(result, context.last_parms_id());
    return saved(result);
}

std::vector<Listing> all_services() {
    std::vector<Listing> all = bfv_services();
    for (Listing &listing : ckks_services()) {
        all.push_back(std::move(listing));
    }
    return all;
}

} // namespace bench::services
