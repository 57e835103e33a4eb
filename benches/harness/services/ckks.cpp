// The services that compute on real numbers.
#include "service.h"

#include <numeric>

namespace bench::services {

namespace {

/// What the clients of both services send first.
class KeyedService : public Service {
public:
    KeyedService(const Setting &setting, std::size_t degree, const std::vector<int> &prime_bits,
                 seal::compr_mode_type key_mode)
        : Service(setting, seal::scheme_type::ckks, degree, prime_bits), key_mode_(key_mode) {}

    Message greeting() override {
        seal::KeyGenerator &keygen = client().keygen;
        return {saved(keygen.create_relin_keys(), key_mode_), saved(keygen.create_galois_keys(steps()), key_mode_)};
    }

    void prepare(const Message &greeting) override {
        relin_keys_ = loaded<seal::RelinKeys>(greeting[0]);
        galois_keys = loaded<seal::GaloisKeys>(greeting[1]);
    }

protected:
    /// The rotations that have keys.
    virtual std::vector<int> steps() const = 0;

    void square(Ciphertext &value) const {
        evaluator.square_inplace(value);
        evaluator.relinearize_inplace(value, relin_keys_);
        evaluator.rescale_to_next_inplace(value);
    }

    Message uncompressed_ciphertexts(std::size_t count) {
        Message message;
        client().encrypt_into(message, count, uncompressed);
        return message;
    }

    seal::CKKSEncoder encoder = construct<seal::CKKSEncoder>(context);
    seal::GaloisKeys galois_keys;

private:
    seal::compr_mode_type key_mode_;
    seal::RelinKeys relin_keys_;
};

/// The squared distance of each of many records from a point, in an ordinary loop.
class Scoring : public KeyedService {
public:
    explicit Scoring(const Setting &setting)
        : KeyedService(setting, 8192, {60, 40, 40, 60}, seal::Serialization::compr_mode_default) {}

    Message request() override { return uncompressed_ciphertexts(sized(256, 2)); }

    void prepare(const Message &greeting) override {
        KeyedService::prepare(greeting);
        encoder.encode(reals(degree / 2, 99), ckks_scale, point_);
    }

    Message serve(const Message &request) override {
        Ciphertexts scores(request.size());
        for_each(scores.size(), [&](std::size_t record) {
            Ciphertext &score = scores[record] = loaded<Ciphertext>(request[record]);
            evaluator.sub_plain_inplace(score, point_);
            square(score);
            Ciphertext rotated;
            for (const int step : steps()) {
                evaluator.rotate_vector(score, step, galois_keys, rotated);
                evaluator.add_inplace(score, rotated);
            }
        });
        Ciphertext total;
        evaluator.add_many(scores, total);
        return {reply(total)};
    }

private:
    std::vector<int> steps() const override { return {1, 2, 4, 8, 16, 32}; }

    Plaintext point_;
};

/// A deep network. Most of its many keys are used only near the last level, and it encodes its weights as it goes.
class Network : public KeyedService {
public:
    explicit Network(const Setting &setting) : KeyedService(setting, 32768, prime_bits(), uncompressed) {}

    Message request() override { return uncompressed_ciphertexts(1); }

    Message serve(const Message &request) override {
        auto value = loaded<Ciphertext>(request[0]);
        for (std::size_t layer = 0; layer < sized(4, 1); layer++) {
            value = weighted_rotations(value, 1, early_steps_);
            square(value);
            value.scale() = ckks_scale;
        }
        while (value.coeff_modulus_size() > 3) {
            evaluator.mod_switch_to_next_inplace(value);
        }
        while (value.coeff_modulus_size() > 1) {
            value = weighted_rotations(value, 1 + early_steps_, late_steps_);
        }
        return {reply(value)};
    }

private:
    static std::vector<int> prime_bits() {
        std::vector<int> bits(21, 40);
        bits.front() = bits.back() = 50;
        return bits;
    }

    std::vector<int> steps() const override {
        std::vector<int> all(early_steps_ + late_steps_);
        std::iota(all.begin(), all.end(), 1);
        return all;
    }

    /// Weights repeat, as a channel's do. They are encoded at the top level, and then lose the primes that `input` has.
    Ciphertext weighted_rotations(const Ciphertext &input, std::size_t first_step, std::size_t count) {
        constexpr std::size_t period = 256;
        Ciphertext sum;
        Ciphertext term;
        Plaintext weights;
        for (std::size_t step = first_step; step < first_step + count; step++) {
            const std::vector<double> channel = reals(period, channels_++);
            std::vector<double> slots(degree / 2);
            for (std::size_t slot = 0; slot < slots.size(); slot++) {
                slots[slot] = channel[slot % period] / static_cast<double>(count);
            }
            encoder.encode(slots, ckks_scale, weights);
            evaluator.mod_switch_to_inplace(weights, input.parms_id());
            evaluator.rotate_vector(input, static_cast<int>(step), galois_keys, term);
            evaluator.multiply_plain_inplace(term, weights);
            accumulate(sum, term);
        }
        evaluator.rescale_to_next_inplace(sum);
        sum.scale() = ckks_scale;
        return sum;
    }

    const std::size_t early_steps_ = sized(4, 2);
    const std::size_t late_steps_ = sized(20, 2);
    std::size_t channels_ = 0;
};

} // namespace

std::vector<Listing> ckks_services() {
    return {{"scoring", {1, 16}, make<Scoring>}, {"network", {1}, make<Network>}};
}

} // namespace bench::services
