// A client looks up a key in a server's table with BFV. The server learns neither the key nor the answer.
//
// The table has one record in each slot. The client encrypts each bit of its key, the server compares those with the
// bits of all its keys at once, and the sum over the slots of match * value is the answer, or 0 for an absent key.
#include "example.h"

#include <algorithm>
#include <vector>

namespace {

constexpr std::size_t degree = 16384;
constexpr std::uint64_t plain_modulus = 65537;
constexpr unsigned key_bits = 16;

using Slots = std::vector<std::uint64_t>;

struct Table {
    Slots keys;
    /// None is 0.
    Slots values;
};

/// An odd multiplier keeps the keys distinct.
std::uint64_t key_of(std::uint64_t record) {
    return record * 40503 % (1U << key_bits);
}

Table make_table() {
    Table table;
    for (std::uint64_t record = 0; record < degree; ++record) {
        table.keys.push_back(key_of(record));
        table.values.push_back(1 + record * record % (plain_modulus - 1));
    }
    return table;
}

std::uint64_t look_up_in_the_clear(const Table &table, std::uint64_t key) {
    const auto found = std::find(table.keys.begin(), table.keys.end(), key);
    return found == table.keys.end() ? 0 : table.values[static_cast<std::size_t>(found - table.keys.begin())];
}

/// The server's side, which has no secret key.
class EncryptedTable {
public:
    EncryptedTable(const seal::SEALContext &context, const Table &table, const seal::RelinKeys &relin_keys,
                   const seal::GaloisKeys &galois_keys)
        : context_(context), evaluator_(context), relin_keys_(relin_keys), galois_keys_(galois_keys), signs_(key_bits),
          complements_(key_bits) {
        const seal::BatchEncoder encoder(context);
        encoder.encode(table.values, values_);
        for (unsigned bit = 0; bit < key_bits; ++bit) {
            Slots signs;
            Slots complements;
            for (const std::uint64_t key : table.keys) {
                const bool set = (key >> bit & 1) != 0;
                signs.push_back(set ? 1 : plain_modulus - 1);
                complements.push_back(set ? 0 : 1);
            }
            encoder.encode(signs, signs_[bit]);
            encoder.encode(complements, complements_[bit]);
        }
    }

    seal::Ciphertext look_up(std::vector<seal::Ciphertext> query) const {
        // A query bit q equals a table bit k exactly where q * (2 k - 1) + (1 - k) is 1, and that is 0 elsewhere.
        for (unsigned bit = 0; bit < key_bits; ++bit) {
            evaluator_.multiply_plain_inplace(query[bit], signs_[bit]);
            evaluator_.add_plain_inplace(query[bit], complements_[bit]);
        }
        seal::Ciphertext answer;
        evaluator_.multiply_many(query, relin_keys_, answer);
        evaluator_.multiply_plain_inplace(answer, values_);

        // Rotations cost less with fewer primes, and two leave room for their noise.
        while (answer.coeff_modulus_size() > 2) {
            evaluator_.mod_switch_to_next_inplace(answer);
        }
        sum_slots(answer);
        evaluator_.mod_switch_to_inplace(answer, context_.last_parms_id());
        return answer;
    }

    /// The steps that sum_slots() needs keys for. Step 0 stands for the swap of the two rows.
    static std::vector<int> rotation_steps() {
        std::vector<int> steps{0};
        for (int step = 1; step < static_cast<int>(degree / 2); step *= 2) {
            steps.push_back(step);
        }
        return steps;
    }

private:
    void sum_slots(seal::Ciphertext &x) const {
        seal::Ciphertext rotated;
        for (const int step : rotation_steps()) {
            if (step == 0) {
                evaluator_.rotate_columns(x, galois_keys_, rotated);
            } else {
                evaluator_.rotate_rows(x, step, galois_keys_, rotated);
            }
            evaluator_.add_inplace(x, rotated);
        }
    }

    const seal::SEALContext &context_;
    seal::Evaluator evaluator_;
    const seal::RelinKeys &relin_keys_;
    const seal::GaloisKeys &galois_keys_;
    std::vector<seal::Plaintext> signs_;
    std::vector<seal::Plaintext> complements_;
    seal::Plaintext values_;
};

std::vector<seal::Ciphertext> encrypt_query(const seal::Encryptor &encryptor, std::uint64_t key) {
    std::vector<seal::Ciphertext> query(key_bits);
    for (unsigned bit = 0; bit < key_bits; ++bit) {
        // A constant polynomial has its value in every slot.
        encryptor.encrypt(seal::Plaintext(std::to_string(key >> bit & 1)), query[bit]);
    }
    return query;
}

void run() {
    std::cout << "BFV lookup of a " << key_bits << "-bit key among " << degree << " records\n";
    const Table table = make_table();

    const example::Stopwatch start_up;
    seal::EncryptionParameters parameters(seal::scheme_type::bfv);
    parameters.set_poly_modulus_degree(degree);
    parameters.set_coeff_modulus(seal::CoeffModulus::Create(degree, {50, 50, 50, 50, 50, 50}));
    parameters.set_plain_modulus(plain_modulus);
    const seal::SEALContext context = example::repeatable_context(parameters);
    example::Keys keys(context);
    seal::GaloisKeys galois_keys;
    keys.generator.create_galois_keys(EncryptedTable::rotation_steps(), galois_keys);
    const seal::BatchEncoder encoder(context);
    const EncryptedTable server(context, table, keys.relin, galois_keys);
    start_up.print("start-up and key generation");

    example::Digest digest;
    const auto look_up = [&](std::uint64_t key, const char *phase) {
        const example::Stopwatch lookup;
        const seal::Ciphertext answer = server.look_up(encrypt_query(keys.encryptor, key));
        seal::Plaintext plain;
        keys.decryptor.decrypt(answer, plain);
        Slots slots;
        encoder.decode(plain, slots);
        lookup.print(phase);

        if (slots != Slots(degree, look_up_in_the_clear(table, key))) {
            throw std::runtime_error("the answer for key " + std::to_string(key) + " is wrong");
        }
        digest.add(answer);
        return slots[0];
    };
    const std::uint64_t absent_key = key_of(degree);
    const std::uint64_t present_key = key_of(12345);
    const std::uint64_t nothing = look_up(absent_key, "first lookup, with one-time set-up");
    const std::uint64_t value = look_up(present_key, "later lookup");
    std::cout << "Key " << absent_key << " gave " << nothing << " and key " << present_key << " gave " << value
              << ", as in the table.\n";
    digest.print();
}

} // namespace

int main() {
    return example::timed_exit_status(run);
}
