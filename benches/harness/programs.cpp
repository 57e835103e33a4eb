#include "programs.h"

#include <algorithm>

namespace bench {

namespace {

using fixtures::Rig;
using seal::Ciphertext;
using seal::Plaintext;
using seal::scheme_type;
using Ciphertexts = std::vector<Ciphertext>;

/// `count` operands that the program has never had a pointer into.
template <typename Make>
auto several(std::size_t count, const Make &make) {
    std::vector<decltype(make())> all(count);
    for (auto &operand : all) {
        const auto filled = make();
        operand = filled;
    }
    return all;
}

seal::GaloisKeys rotation_keys(const Rig &rig, const std::vector<int> &steps) {
    return rig.make_galois_keys(rig.context.key_context_data()->galois_tool()->get_elts_from_steps(steps), 1);
}

/// `multiply(index, product)` writes one of the terms.
template <typename Multiply>
Ciphertext sum_of(const Rig &rig, std::size_t terms, const Multiply &multiply) {
    Ciphertext sum;
    Ciphertext term;
    multiply(0, sum);
    for (std::size_t index = 1; index < terms; index++) {
        multiply(index, term);
        rig.evaluator.add_inplace(sum, term);
    }
    return sum;
}

Ciphertext total_of(const Rig &rig, const Ciphertexts &parts) {
    Ciphertext total;
    rig.evaluator.add_many(parts, total);
    return total;
}

/// Private retrieval: a square of plaintexts times a vector of ciphertexts.
Query database(Rig &rig, std::size_t side) {
    Ciphertexts selectors = several(side, [&] { return rig.ciphertext(rig.top()); });
    for (Ciphertext &selector : selectors) {
        selector.is_ntt_form() = true;
    }
    auto entries = several(side * side, [&] { return rig.ntt_plaintext(rig.top()); });
    return [&rig, side, selectors = std::move(selectors), entries = std::move(entries)] {
        Ciphertexts rows(side);
        for (std::size_t row = 0; row < side; row++) {
            rows[row] = sum_of(rig, side, [&](std::size_t column, Ciphertext &product) {
                rig.evaluator.multiply_plain(selectors[column], entries[row * side + column], product);
            });
            rig.evaluator.transform_from_ntt_inplace(rows[row]);
        }
        return total_of(rig, rows);
    };
}

/// Activations: `count` polynomials of twice that degree in one input, with scalar coefficients.
Query polynomials(Rig &rig, std::size_t count) {
    std::vector<double> coefficients(2 * count * count);
    std::generate(coefficients.begin(), coefficients.end(), [&] { return 2 + rig.random.real(); });
    return [&rig, count, coefficients, input = several(1, [&] { return rig.ciphertext(rig.top()); })] {
        const seal::Evaluator &ev = rig.evaluator;
        Ciphertexts powers = input;
        while (powers.size() < 2 * count) {
            const Ciphertext &higher = powers[powers.size() / 2];
            Ciphertext power;
            ev.mod_switch_to(powers[(powers.size() - 1) / 2], higher.parms_id(), power);
            ev.multiply_inplace(power, higher);
            ev.relinearize_inplace(power, rig.relin_keys());
            ev.rescale_to_next_inplace(power);
            power.scale() = Rig::scale;
            powers.push_back(std::move(power));
        }
        const seal::parms_id_type level = powers.back().parms_id();
        for (Ciphertext &power : powers) {
            ev.mod_switch_to_inplace(power, level);
        }
        Ciphertexts values(count);
        Plaintext coefficient;
        for (std::size_t number = 0; number < count; number++) {
            values[number] = sum_of(rig, powers.size(), [&](std::size_t power, Ciphertext &product) {
                rig.encoder().encode(coefficients[number * powers.size() + power], level, Rig::scale, coefficient);
                ev.multiply_plain(powers[power], coefficient, product);
            });
            ev.rescale_to_next_inplace(values[number]);
        }
        return total_of(rig, values);
    };
}

/// One small circuit on each of many ciphertexts: the squared distance to a point, over 16 slots.
Query records(Rig &rig, std::size_t count) {
    const std::vector<int> steps = {1, 2, 4, 8};
    return [&rig, steps, keys = rotation_keys(rig, steps), point = several(1, [&] { return rig.plaintext(rig.top()); }),
            inputs = several(count, [&] { return rig.ciphertext(rig.top()); })] {
        const seal::Evaluator &ev = rig.evaluator;
        Ciphertexts distances = inputs;
        Ciphertext shifted;
        for (Ciphertext &distance : distances) {
            ev.sub_plain_inplace(distance, point.front());
            ev.square_inplace(distance);
            ev.relinearize_inplace(distance, rig.relin_keys());
            ev.rescale_to_next_inplace(distance);
            for (const int step : steps) {
                ev.rotate_vector(distance, step, keys, shifted);
                ev.add_inplace(distance, shifted);
            }
        }
        return total_of(rig, distances);
    };
}

/// The inner product of two vectors of ciphertexts, which relinearizes each product.
Query products(Rig &rig, std::size_t count) {
    return [&rig, count, factors = several(2 * count, [&] { return rig.ciphertext(rig.top()); })] {
        return sum_of(rig, count, [&](std::size_t index, Ciphertext &product) {
            rig.evaluator.multiply(factors[index], factors[count + index], product);
            rig.evaluator.relinearize_inplace(product, rig.relin_keys());
        });
    };
}

/// A matrix by its diagonals, with 16 baby steps for each of `giants` giant steps, or fewer for a tiny matrix.
template <bool EncodesAsItGoes>
Query matvec(Rig &rig, std::size_t giants) {
    const std::size_t babies = std::min<std::size_t>(16, 2 * giants);
    std::vector<int> steps;
    for (std::size_t step = 1; step < babies * giants; step += step < babies ? 1 : babies) {
        steps.push_back(static_cast<int>(step));
    }
    auto diagonals = several(babies * giants, [&] {
        std::vector<double> diagonal(rig.parameters.degree / 2);
        std::generate(diagonal.begin(), diagonal.end(), [&] { return rig.random.real(); });
        return diagonal;
    });
    std::vector<Plaintext> encoded(EncodesAsItGoes ? 0 : diagonals.size());
    for (std::size_t index = 0; index < encoded.size(); index++) {
        rig.encoder().encode(diagonals[index], Rig::scale, encoded[index]);
    }
    return [&rig, babies, giants, keys = rotation_keys(rig, steps), diagonals = std::move(diagonals),
            encoded = std::move(encoded), input = several(1, [&] { return rig.ciphertext(rig.top()); })] {
        const seal::Evaluator &ev = rig.evaluator;
        Ciphertexts shifted(babies);
        for (std::size_t baby = 0; baby < babies; baby++) {
            ev.rotate_vector(input.front(), static_cast<int>(baby), keys, shifted[baby]);
        }
        Plaintext fresh;
        Ciphertext result = sum_of(rig, giants, [&](std::size_t giant, Ciphertext &block) {
            block = sum_of(rig, babies, [&](std::size_t baby, Ciphertext &product) {
                if (EncodesAsItGoes) {
                    rig.encoder().encode(diagonals[giant * babies + baby], Rig::scale, fresh);
                }
                ev.multiply_plain(shifted[baby], EncodesAsItGoes ? fresh : encoded[giant * babies + baby], product);
            });
            ev.rotate_vector_inplace(block, static_cast<int>(giant * babies), keys);
        });
        ev.rescale_to_next_inplace(result);
        return result;
    };
}

/// 40-bit primes between two of 60 bits.
fixtures::ParameterSet ckks_set(const std::string &name, std::size_t degree, std::size_t primes) {
    std::vector<int> bits(primes, 40);
    bits.front() = bits.back() = 60;
    return {name, degree, bits};
}

} // namespace

std::vector<Program> programs() {
    const auto n14 = ckks_set("n14c", 16384, 9);
    const auto n15 = ckks_set("n15c", 32768, 21);
    return {
        {"database", scheme_type::bfv, fixtures::benchmark_sets().front(), 128, database},
        {"polynomials", scheme_type::ckks, n15, 16, polynomials},
        {"records", scheme_type::ckks, ckks_set("n13c", 8192, 4), 512, records},
        {"products", scheme_type::ckks, fixtures::benchmark_sets().at(3), 32, products},
        {"matvec", scheme_type::ckks, n14, 16, matvec<false>},
        {"matvec_encoding", scheme_type::ckks, n14, 16, matvec<true>},
        {"matvec", scheme_type::ckks, n15, 8, matvec<false>},
        {"matvec_encoding", scheme_type::ckks, n15, 8, matvec<true>},
    };
}

} // namespace bench
