// The services that compute on integers.
#include "service.h"

#include <seal/util/polyarithsmallmod.h>

#include <algorithm>

namespace bench::services {

namespace {

constexpr seal::scheme_type bfv = seal::scheme_type::bfv;

/// Private retrieval from a square database. Each thread serves a client of its own, with that client's keys.
///
/// The query's expansion takes raw pointers into its ciphertexts. The scan reads copies of those, or with
/// `ScansHeldObjects` the very same objects.
template <bool ScansHeldObjects>
class Retrieval : public Service {
public:
    explicit Retrieval(const Setting &setting) : Service(setting, bfv, 4096, {36, 36, 37}) {
        for (std::size_t nodes = 1; nodes < side_; nodes *= 2) {
            elements_.push_back(static_cast<std::uint32_t>(degree / nodes + 1));
        }
    }

    Message greeting() override {
        Message keys;
        for (unsigned number = 0; number < setting.threads; number++) {
            keys.push_back(saved(client(number).keygen.create_galois_keys(elements_)));
        }
        return keys;
    }

    /// One ciphertext selects a column, and the next a row.
    Message request() override {
        Message queries;
        for (unsigned number = 0; number < setting.threads; number++) {
            client(number).encrypt_into(queries, 2);
        }
        return queries;
    }

    void prepare(const Message &greeting) override {
        for (const Bytes &key : greeting) {
            keys_.push_back(loaded<seal::GaloisKeys>(key));
        }
        const auto encoder = construct<seal::BatchEncoder>(context);
        database_.resize(side_ * side_);
        for (std::size_t entry = 0; entry < database_.size(); entry++) {
            database_[entry] = batch_encoded(encoder, entry);
            evaluator.transform_to_ntt_inplace(database_[entry], context.first_parms_id());
        }
    }

    Message serve(const Message &request) override {
        Message replies(setting.threads);
        for_each(replies.size(), [&](std::size_t number) {
            const auto selectors = [&](std::size_t query) {
                return expanded(request[2 * number + query], keys_[number]);
            };
            const std::vector<Plaintext> column = cut_into_digits(scan(selectors(0), database_));
            for (Ciphertext &digit : scan(selectors(1), column)) {
                replies[number] += reply(digit);
            }
        });
        return replies;
    }

private:
    /// Each round doubles the nodes. Half of the new ones are divided by a power of x, which the program does itself.
    Ciphertexts expanded(const Bytes &query, const seal::GaloisKeys &keys) const {
        Ciphertexts nodes{loaded<Ciphertext>(query)};
        for (const std::uint32_t element : elements_) {
            const std::size_t parents = nodes.size();
            nodes.resize(std::min(2 * parents, side_));
            for (std::size_t parent = 0; parent < parents; parent++) {
                Ciphertext substituted;
                Ciphertext odd_part;
                evaluator.apply_galois(nodes[parent], element, keys, substituted);
                evaluator.sub(nodes[parent], substituted, odd_part);
                evaluator.add_inplace(nodes[parent], substituted);
                if (parents + parent < side_) {
                    shift(odd_part, 2 * degree - parents, nodes[parents + parent]);
                }
            }
        }
        if constexpr (!ScansHeldObjects) {
            nodes = fixtures::unexposed(nodes);
        }
        for (Ciphertext &node : nodes) {
            evaluator.transform_to_ntt_inplace(node);
        }
        return nodes;
    }

    void shift(Ciphertext &source, std::size_t exponent, Ciphertext &target) const {
        const std::vector<seal::Modulus> &primes = context.first_context_data()->parms().coeff_modulus();
        target = source;
        for (std::size_t limb = 0; limb < 2 * primes.size(); limb++) {
            seal::util::negacyclic_shift_poly_coeffmod(source.data() + limb * degree, degree, exponent,
                                                       primes[limb % primes.size()], target.data() + limb * degree);
        }
    }

    /// `entries` has a run of plaintexts for each selector.
    Ciphertexts scan(const Ciphertexts &selectors, const std::vector<Plaintext> &entries) const {
        Ciphertexts selected(entries.size() / side_);
        Ciphertext term;
        for (std::size_t place = 0; place < selected.size(); place++) {
            for (std::size_t run = 0; run < side_; run++) {
                evaluator.multiply_plain(selectors[run], entries[run * selected.size() + place], term);
                accumulate(selected[place], term);
            }
        }
        for (Ciphertext &sum : selected) {
            evaluator.transform_from_ntt_inplace(sum);
        }
        return selected;
    }

    /// Each polynomial becomes two plaintexts, of its words' low and high bits.
    std::vector<Plaintext> cut_into_digits(Ciphertexts ciphertexts) const {
        constexpr std::size_t digit_bits = 18;
        std::vector<Plaintext> digits;
        for (Ciphertext &ciphertext : ciphertexts) {
            evaluator.mod_switch_to_inplace(ciphertext, context.last_parms_id());
            for (std::size_t digit = 0; digit < 4; digit++) {
                const std::uint64_t *words = ciphertext.data(digit / 2);
                std::transform(words, words + degree, digits.emplace_back(degree).data(), [&](std::uint64_t word) {
                    return (word >> digit % 2 * digit_bits) % (1U << digit_bits);
                });
            }
        }
        for (Plaintext &digit : digits) {
            evaluator.transform_to_ntt_inplace(digit, context.first_parms_id());
        }
        return digits;
    }

    const std::size_t side_ = sized(96, 3);
    std::vector<std::uint32_t> elements_;
    std::vector<seal::GaloisKeys> keys_;
    std::vector<Plaintext> database_;
};

/// Keyword look-up, in which a product of two selectors picks each row. Each request brings a new client's key.
class Keywords : public Service {
public:
    explicit Keywords(const Setting &setting) : Service(setting, bfv, 8192, {43, 43, 44, 44, 44}) {}

    Message request() override {
        Client &sender = new_client();
        Message message;
        sender.encrypt_into(message, selectors_);
        message.push_back(saved(sender.keygen.create_relin_keys()));
        return message;
    }

    void prepare(const Message & /*greeting*/) override {
        const auto encoder = construct<seal::BatchEncoder>(context);
        for (std::size_t row = 0; row < selectors_ * selectors_; row++) {
            evaluator.transform_to_ntt_inplace(rows_.emplace_back(batch_encoded(encoder, row)),
                                               context.first_parms_id());
        }
    }

    Message serve(const Message &request) override {
        const auto key = loaded<seal::RelinKeys>(request.back());
        Ciphertexts selectors(selectors_);
        for_each(selectors_, [&](std::size_t number) { selectors[number] = loaded<Ciphertext>(request[number]); });
        Ciphertexts sums(selectors_);
        for_each(selectors_, [&](std::size_t first) {
            Ciphertext term;
            for (std::size_t second = 0; second < selectors_; second++) {
                evaluator.multiply(selectors[first], selectors[second], term);
                evaluator.relinearize_inplace(term, key);
                evaluator.transform_to_ntt_inplace(term);
                evaluator.multiply_plain_inplace(term, rows_[first * selectors_ + second]);
                accumulate(sums[first], term);
            }
        });
        Ciphertext found;
        evaluator.add_many(sums, found);
        evaluator.transform_from_ntt_inplace(found);
        return {reply(found)};
    }

private:
    const std::size_t selectors_ = sized(32, 2);
    std::vector<Plaintext> rows_;
};

/// A convolution layer of two-party inference. The program writes its filters and masks through raw pointers.
class Convolution : public Service {
public:
    explicit Convolution(const Setting &setting) : Service(setting, bfv, 4096, {60, 49, 49}) {}

    Message request() override {
        Message channels;
        client().encrypt_into(channels, inputs_);
        return channels;
    }

    void prepare(const Message & /*greeting*/) override {
        filters_.reserve(inputs_ * outputs_);
        for (std::size_t filter = 0; filter < inputs_ * outputs_; filter++) {
            filters_.push_back(written_by_hand(filter));
        }
    }

    Message serve(const Message &request) override {
        first_mask_ += outputs_;
        Ciphertexts channels(inputs_);
        for_each(inputs_, [&](std::size_t input) { channels[input] = loaded<Ciphertext>(request[input]); });
        Message replies(outputs_);
        for_each(outputs_, [&](std::size_t output) {
            Ciphertext sum;
            Ciphertext term;
            for (std::size_t input = 0; input < inputs_; input++) {
                evaluator.multiply_plain(channels[input], filters_[output * inputs_ + input], term);
                accumulate(sum, term);
            }
            evaluator.mod_switch_to_inplace(sum, context.last_parms_id());
            evaluator.sub_plain_inplace(sum, written_by_hand(first_mask_ + output));
            // The client needs only some coefficients, and may not see the others.
            std::fill_n(sum.data(), degree / 2, 0);
            replies[output] = saved(sum, uncompressed);
        });
        return replies;
    }

private:
    Plaintext written_by_hand(std::size_t offset) const {
        Plaintext plain(degree);
        std::copy_n(integers(degree, offset).begin(), degree, plain.data());
        return plain;
    }

    const std::size_t inputs_ = sized(32, 2);
    const std::size_t outputs_ = sized(128, 3);
    std::vector<Plaintext> filters_;
    std::size_t first_mask_ = 0;
};

/// Set intersection. One thread makes the query's powers, and all evaluate polynomials that are kept in saved form.
class Intersection : public Service {
public:
    explicit Intersection(const Setting &setting) : Service(setting, bfv, 8192, {56, 56, 56, 50}) {}

    Message greeting() override { return {saved(client().keygen.create_relin_keys())}; }

    Message request() override {
        Message powers;
        client().encrypt_into(powers, sent_powers_);
        return powers;
    }

    void prepare(const Message &greeting) override {
        key_ = loaded<seal::RelinKeys>(greeting[0]);
        const auto encoder = construct<seal::BatchEncoder>(context);
        coefficients_.resize(polynomials_ * powers_);
        for_each(coefficients_.size(), [&](std::size_t number) {
            Plaintext coefficient = batch_encoded(encoder, number);
            evaluator.transform_to_ntt_inplace(coefficient, level_);
            coefficients_[number] = saved(coefficient, uncompressed);
        });
    }

    Message serve(const Message &request) override {
        const Ciphertexts powers = all_powers(request);
        Message replies(polynomials_);
        for_each(polynomials_, [&](std::size_t polynomial) {
            Ciphertext sum;
            Ciphertext term;
            Plaintext coefficient;
            for (std::size_t power = 0; power < powers_; power++) {
                const Bytes &bytes = coefficients_[polynomial * powers_ + power];
                coefficient.unsafe_load(context, reinterpret_cast<const seal::seal_byte *>(bytes.data()), bytes.size());
                evaluator.multiply_plain(powers[power], coefficient, term);
                accumulate(sum, term);
            }
            evaluator.transform_from_ntt_inplace(sum);
            replies[polynomial] = reply(sum);
        });
        return replies;
    }

private:
    Ciphertexts all_powers(const Message &sent) const {
        Ciphertexts powers(powers_);
        for (std::size_t power = 0; power < powers_; power++) {
            if (power < sent_powers_) {
                powers[power] = loaded<Ciphertext>(sent[power]);
            } else {
                evaluator.multiply(powers[power / sent_powers_], powers[power % sent_powers_], powers[power]);
                evaluator.relinearize_inplace(powers[power], key_);
            }
        }
        for (Ciphertext &power : powers) {
            evaluator.mod_switch_to_inplace(power, level_);
            evaluator.transform_to_ntt_inplace(power);
        }
        return powers;
    }

    const std::size_t sent_powers_ = sized(8, 2);
    const std::size_t powers_ = sent_powers_ * sent_powers_;
    const std::size_t polynomials_ = sized(32, 2);
    const seal::parms_id_type level_ = context.first_context_data()->next_context_data()->parms_id();
    seal::RelinKeys key_;
    Message coefficients_;
};

/// Rounds of a cipher under encryption. Each round has a new matrix, whose diagonals are encoded as they are needed.
class Transciphering : public Service {
public:
    explicit Transciphering(const Setting &setting)
        : Service(setting, bfv, 16384, {48, 48, 48, 49, 49, 49, 49, 49, 49}) {}

    Message greeting() override {
        std::vector<int> steps{1};
        for (std::size_t giant = 1; giant < giant_steps_; giant++) {
            steps.push_back(static_cast<int>(giant * baby_steps_));
        }
        return {saved(client().keygen.create_relin_keys()), saved(client().keygen.create_galois_keys(steps))};
    }

    Message request() override {
        Message state;
        client().encrypt_into(state, 1);
        return state;
    }

    void prepare(const Message &greeting) override {
        relin_keys_ = loaded<seal::RelinKeys>(greeting[0]);
        galois_keys_ = loaded<seal::GaloisKeys>(greeting[1]);
    }

    Message serve(const Message &request) override {
        auto state = loaded<Ciphertext>(request[0]);
        for (std::size_t round = 0; round < sized(4, 1); round++) {
            state = times_new_matrix(state);
            evaluator.square_inplace(state);
            evaluator.relinearize_inplace(state, relin_keys_);
        }
        return {reply(state)};
    }

private:
    Ciphertext times_new_matrix(const Ciphertext &state) {
        Ciphertexts rotations(baby_steps_, state);
        for (std::size_t baby = 1; baby < baby_steps_; baby++) {
            evaluator.rotate_rows(rotations[baby - 1], 1, galois_keys_, rotations[baby]);
        }
        Ciphertext product;
        for (std::size_t giant = 0; giant < giant_steps_; giant++) {
            Ciphertext sum;
            Ciphertext term;
            for (const Ciphertext &rotation : rotations) {
                evaluator.multiply_plain(rotation, batch_encoded(encoder_, diagonals_++), term);
                accumulate(sum, term);
            }
            evaluator.rotate_rows_inplace(sum, static_cast<int>(giant * baby_steps_), galois_keys_);
            accumulate(product, sum);
        }
        return product;
    }

    const std::size_t baby_steps_ = sized(16, 2);
    const std::size_t giant_steps_ = sized(8, 2);
    const seal::BatchEncoder encoder_ = construct<seal::BatchEncoder>(context);
    seal::RelinKeys relin_keys_;
    seal::GaloisKeys galois_keys_;
    std::size_t diagonals_ = 0;
};

} // namespace

std::vector<Listing> bfv_services() {
    return {
        {"retrieval", {1, 16}, make<Retrieval<false>>}, {"retrieval_held", {1, 16}, make<Retrieval<true>>},
        {"convolution", {1, 16}, make<Convolution>},    {"intersection", {1, 16}, make<Intersection>},
        {"transciphering", {1}, make<Transciphering>},  {"keywords", {1, 16}, make<Keywords>},
    };
}

} // namespace bench::services
