// A neural network runs on a batch of encrypted samples with CKKS.
//
//   ckks_inference [n13c|n14c|n15c]
//
// The network has as many layers as the parameters have room for: 2, 3 or 7. Each is dense, 64 by 64, and all but the
// last end in a cubic stand-in for tanh. The weights are random, and are encoded where they are used, as they must be
// when a model's plaintexts would not fit in memory.
#include "example.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <vector>

namespace {

constexpr std::size_t width = 64;
constexpr std::size_t baby_steps = 8;
constexpr std::size_t giant_steps = width / baby_steps;

// The activation is linear * x + cubic * x^3.
constexpr double linear = 0.95;
constexpr double cubic = -0.12;

constexpr double tolerance = 1e-3;

struct ParameterSet {
    const char *name;
    std::size_t degree;
    int outer_prime_bits;
    int scale_bits;
    std::size_t layers;
};

constexpr std::array<ParameterSet, 3> parameter_sets{{
    {"n13c", 8192, 45, 32, 2},
    {"n14c", 16384, 60, 40, 3},
    {"n15c", 32768, 60, 40, 7},
}};

using Features = std::array<double, width>;

struct Layer {
    std::array<Features, width> weights;
    Features bias;
};

/// Feature f of sample s is at f * samples + s, so that rotating by `samples` slots cycles every sample's features.
using Batch = std::vector<double>;

double uniform(std::mt19937_64 &random, double bound) {
    return (std::ldexp(static_cast<double>(random() >> 11), -52) - 1) * bound;
}

std::vector<Layer> random_network(std::size_t layers, std::mt19937_64 &random) {
    // This range keeps the variance of the features from one layer to the next.
    const double weight_bound = std::sqrt(3.0 / width);
    std::vector<Layer> network(layers);
    for (Layer &layer : network) {
        for (Features &row : layer.weights) {
            std::generate(row.begin(), row.end(), [&] { return uniform(random, weight_bound); });
        }
        std::generate(layer.bias.begin(), layer.bias.end(), [&] { return uniform(random, 0.2); });
    }
    return network;
}

Batch infer_in_the_clear(const std::vector<Layer> &network, Batch batch) {
    const std::size_t samples = batch.size() / width;
    for (const Layer &layer : network) {
        Batch next(batch.size());
        for (std::size_t slot = 0; slot < batch.size(); ++slot) {
            const std::size_t row = slot / samples;
            double x = layer.bias[row];
            for (std::size_t column = 0; column < width; ++column) {
                x += layer.weights[row][column] * batch[column * samples + slot % samples];
            }
            next[slot] = &layer == &network.back() ? x : linear * x + cubic * x * x * x;
        }
        batch = std::move(next);
    }
    return batch;
}

/// The server's side, which has no secret key.
class EncryptedNetwork {
public:
    EncryptedNetwork(const seal::SEALContext &context, const seal::RelinKeys &relin_keys,
                     const seal::GaloisKeys &galois_keys, double scale)
        : context_(context), evaluator_(context), encoder_(context), relin_keys_(relin_keys), galois_keys_(galois_keys),
          scale_(scale), samples_(encoder_.slot_count() / width), slots_(encoder_.slot_count()) {}

    /// The only two rotations that infer() needs.
    static std::vector<int> rotation_steps(std::size_t samples) {
        return {static_cast<int>(samples), static_cast<int>(baby_steps * samples)};
    }

    seal::Ciphertext infer(const std::vector<Layer> &network, seal::Ciphertext x) {
        for (const Layer &layer : network) {
            x = dense(layer, x);
            if (&layer != &network.back()) {
                activate(x);
            }
        }
        return x;
    }

private:
    /// W x is the sum over d of (diagonal d of W) * (x rotated by d). With d = 8 g + b, the rotations by b are shared,
    /// and those by 8 g are applied to partial sums as in Horner's rule: 14 rotations in place of 63.
    seal::Ciphertext dense(const Layer &layer, const seal::Ciphertext &x) {
        const std::vector<int> steps = rotation_steps(samples_);
        std::vector<seal::Ciphertext> rotated(baby_steps);
        rotated[0] = x;
        for (std::size_t baby = 1; baby < baby_steps; ++baby) {
            evaluator_.rotate_vector(rotated[baby - 1], steps[0], galois_keys_, rotated[baby]);
        }

        seal::Ciphertext sum = partial_sum(layer, rotated, giant_steps - 1);
        for (std::size_t giant = giant_steps - 1; giant-- > 0;) {
            evaluator_.rotate_vector_inplace(sum, steps[1], galois_keys_);
            evaluator_.add_inplace(sum, partial_sum(layer, rotated, giant));
        }
        evaluator_.rescale_to_next_inplace(sum);
        evaluator_.add_plain_inplace(sum, encode(layer.bias, sum, sum.scale()));
        return sum;
    }

    seal::Ciphertext partial_sum(const Layer &layer, const std::vector<seal::Ciphertext> &rotated, std::size_t giant) {
        // Rescaling then leaves the nominal scale, however far the previous layer drifted from it.
        const double weight_scale = scale_ * last_prime(rotated[0]) / rotated[0].scale();
        std::vector<seal::Ciphertext> terms(baby_steps);
        for (std::size_t baby = 0; baby < baby_steps; ++baby) {
            // The diagonal is rotated back by what the giant steps will rotate it forward.
            Features diagonal{};
            for (std::size_t i = 0; i < width; ++i) {
                diagonal[i] = layer.weights[(i + width - giant * baby_steps) % width][(i + baby) % width];
            }
            evaluator_.multiply_plain(rotated[baby], encode(diagonal, rotated[baby], weight_scale), terms[baby]);
        }
        seal::Ciphertext sum;
        evaluator_.add_many(terms, sum);
        return sum;
    }

    /// As (cubic * x) * (x^2 + linear / cubic), which takes two levels.
    void activate(seal::Ciphertext &x) {
        seal::Plaintext constant;
        seal::Ciphertext quadratic;
        evaluator_.square(x, quadratic);
        relinearize_and_rescale(quadratic);
        encoder_.encode(linear / cubic, quadratic.parms_id(), quadratic.scale(), constant);
        evaluator_.add_plain_inplace(quadratic, constant);

        encoder_.encode(cubic, x.parms_id(), last_prime(x), constant);
        evaluator_.multiply_plain_inplace(x, constant);
        evaluator_.rescale_to_next_inplace(x);

        evaluator_.multiply_inplace(x, quadratic);
        relinearize_and_rescale(x);
    }

    void relinearize_and_rescale(seal::Ciphertext &product) const {
        evaluator_.relinearize_inplace(product, relin_keys_);
        evaluator_.rescale_to_next_inplace(product);
    }

    /// The same features for every sample, at the level of `partner`.
    const seal::Plaintext &encode(const Features &features, const seal::Ciphertext &partner, double scale) {
        for (std::size_t feature = 0; feature < width; ++feature) {
            std::fill_n(&slots_[feature * samples_], samples_, features[feature]);
        }
        encoder_.encode(slots_, partner.parms_id(), scale, encoded_);
        return encoded_;
    }

    double last_prime(const seal::Ciphertext &x) const {
        return static_cast<double>(context_.get_context_data(x.parms_id())->parms().coeff_modulus().back().value());
    }

    const seal::SEALContext &context_;
    seal::Evaluator evaluator_;
    seal::CKKSEncoder encoder_;
    const seal::RelinKeys &relin_keys_;
    const seal::GaloisKeys &galois_keys_;
    double scale_;
    std::size_t samples_;
    Batch slots_;
    seal::Plaintext encoded_;
};

const ParameterSet &find_set(const std::string &name) {
    for (const ParameterSet &set : parameter_sets) {
        if (name == set.name) {
            return set;
        }
    }
    throw std::invalid_argument("there is no set '" + name + "'; choose n13c, n14c or n15c");
}

seal::EncryptionParameters encryption_parameters(const ParameterSet &set) {
    // One level for each dense layer and two for each activation, between the base prime and the special one.
    std::vector<int> prime_bits(3 * set.layers, set.scale_bits);
    prime_bits.front() = prime_bits.back() = set.outer_prime_bits;
    seal::EncryptionParameters parameters(seal::scheme_type::ckks);
    parameters.set_poly_modulus_degree(set.degree);
    parameters.set_coeff_modulus(seal::CoeffModulus::Create(set.degree, prime_bits));
    return parameters;
}

void check(const Batch &output, const Batch &expected) {
    for (std::size_t slot = 0; slot < expected.size(); ++slot) {
        if (!(std::abs(output[slot] - expected[slot]) <= tolerance)) {
            throw std::runtime_error("slot " + std::to_string(slot) + " holds " + std::to_string(output[slot]) +
                                     " in place of " + std::to_string(expected[slot]));
        }
    }
}

void run(const ParameterSet &set) {
    const std::size_t samples = set.degree / 2 / width;
    const double scale = std::ldexp(1.0, set.scale_bits);
    std::cout << "CKKS inference at " << set.name << ": " << set.layers << " layers of width " << width << " on "
              << samples << " encrypted samples\n";
    std::seed_seq seed{1};
    std::mt19937_64 random(seed);
    const std::vector<Layer> network = random_network(set.layers, random);

    const example::Stopwatch start_up;
    const seal::SEALContext context = example::repeatable_context(encryption_parameters(set));
    example::Keys keys(context);
    seal::GaloisKeys galois_keys;
    keys.generator.create_galois_keys(EncryptedNetwork::rotation_steps(samples), galois_keys);
    seal::CKKSEncoder encoder(context);
    EncryptedNetwork server(context, keys.relin, galois_keys, scale);
    start_up.print("start-up and key generation");

    example::Digest digest;
    for (const char *phase : {"first inference, with one-time set-up", "later inference"}) {
        Batch input(encoder.slot_count());
        std::generate(input.begin(), input.end(), [&] { return uniform(random, 1); });
        seal::Plaintext plain;
        encoder.encode(input, scale, plain);

        const example::Stopwatch inference;
        seal::Ciphertext encrypted;
        keys.encryptor.encrypt(plain, encrypted);
        const seal::Ciphertext result = server.infer(network, std::move(encrypted));
        keys.decryptor.decrypt(result, plain);
        Batch output;
        encoder.decode(plain, output);
        inference.print(phase);

        check(output, infer_in_the_clear(network, input));
        digest.add(result);
    }
    std::cout << "Every output is within " << tolerance << " of the unencrypted network's.\n";
    digest.print();
}

} // namespace

int main(int argc, char **argv) {
    return example::timed_exit_status([&] { run(find_set(argc > 1 ? argv[1] : "n14c")); });
}
