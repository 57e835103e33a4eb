#include "support/calls.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

namespace tests {

namespace {

Calls key_switches(const Rig &rig) {
    const auto &ev = rig.evaluator;
    return {
        CALL(ev.relinearize(s.product, rig.relin_keys(), s.out)),
        CALL(ev.apply_galois(s.a, Rig::rotation_element, rig.rotation_key(), s.out)),
    };
}

void encode_and_decode(const Rig &rig, State &s) {
    rig.encoder().encode(s.values, s.a.parms_id(), encoding_scale(rig, s.a.parms_id()), s.plain_out);
    rig.encoder().decode(s.plain_out, s.values);
}

} // namespace

Calls computations(const Rig &rig, const seal::parms_id_type &level) {
    const auto &ev = rig.evaluator;
    Calls calls = {
        CALL(ev.negate(s.a, s.out)),
        CALL(ev.add(s.a, s.b, s.out)),
        CALL(ev.sub(s.a, s.product, s.out)),
        CALL(ev.multiply(s.a, s.b, s.out)),
        CALL(ev.square(s.a, s.out)),
        CALL(ev.add_plain(s.a, s.plain, s.out), ev.sub_plain_inplace(s.b, s.plain)),
        CALL(ev.multiply_plain(s.a, s.plain, s.out)),
        CALL(s.a.is_ntt_form() = false, ev.transform_to_ntt(s.a, s.out)),
        CALL(s.a.is_ntt_form() = true, ev.transform_from_ntt(s.a, s.out)),
        CALL(rig.encryptor().encrypt(s.plain, s.out)),
    };
    if (rig.context.using_keyswitching()) {
        // A 128-bit sum of more products can wrap, so those are left to SEAL.
        append(calls,
               expecting(rig.primes(level).size() > 64 ? Expect::returns : Expect::accelerated, key_switches(rig)));
    }
    if (has_next_level(rig, level)) {
        calls.push_back(CALL(ev.mod_switch_to_next(s.a, s.out)));
    }
    if (rig.is(scheme_type::ckks)) {
        calls.push_back(CALL(encode_and_decode(rig, s)));
        if (has_next_level(rig, level)) {
            calls.push_back(CALL(ev.rescale_to_next(s.a, s.out)));
        }
    } else {
        calls.push_back(CALL(ev.transform_to_ntt(s.plain, s.a.parms_id(), s.plain_out)));
    }
    return calls;
}

void check_computations(Rig &rig, const seal::parms_id_type &level, Fill fill, Start start) {
    SCOPED_TRACE(fill_name(fill) + " operands");
    Calls calls = computations(rig, level);
    for (Call &call : calls) {
        if (fill != Fill::random) {
            call.expect = call.expect == Expect::returns ? Expect::nothing_more : Expect::accelerated_unless_thrown;
        }
    }
    expect_same_as_stock(rig, make_state(rig, level, fill), calls, start);
}

void transform(const Rig &rig, Ciphertext &operand) {
    if (operand.is_ntt_form()) {
        rig.evaluator.transform_from_ntt_inplace(operand);
    } else {
        rig.evaluator.transform_to_ntt_inplace(operand);
    }
}

void divide(const Rig &rig, Ciphertext &operand) {
    if (rig.is(scheme_type::ckks)) {
        rig.evaluator.rescale_to_next_inplace(operand);
    } else {
        rig.evaluator.mod_switch_to_next_inplace(operand);
    }
}

void mod_reduce_to_next(const Rig &rig, const Ciphertext &operand, Ciphertext &destination) {
#if SEAL_IS_AT_LEAST(4, 1)
    rig.evaluator.mod_reduce_to_next(operand, destination);
#else
    rig.evaluator.mod_switch_to_next(operand, destination);
#endif
}

void mod_reduce_to(const Rig &rig, const Ciphertext &operand, const seal::parms_id_type &level,
                   Ciphertext &destination) {
#if SEAL_IS_AT_LEAST(4, 1)
    rig.evaluator.mod_reduce_to(operand, level, destination);
#else
    rig.evaluator.mod_switch_to(operand, level, destination);
#endif
}

void multiply_by_transformed(const Rig &rig, Ciphertext &operand, const Plaintext &plain) {
    if (SEAL_IS_AT_LEAST(4, 1) || operand.is_ntt_form()) {
        rig.evaluator.multiply_plain_inplace(operand, plain);
    } else {
        transform(rig, operand);
        rig.evaluator.multiply_plain_inplace(operand, plain);
        transform(rig, operand);
    }
}

std::string seeded(Ciphertext ciphertext, std::uint64_t seed) {
    const seal::UniformRandomGeneratorInfo generator(seal::prng_type::blake2xb, {seed});
    const std::string bytes = saved(generator);
    *ciphertext.data(1) = UINT64_MAX;
    std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char *>(ciphertext.data(1) + 1));
    return saved(ciphertext);
}

bool has_next_level(const Rig &rig, const seal::parms_id_type &level) {
    return level != rig.context.last_parms_id();
}

double encoding_scale(const Rig &rig, const seal::parms_id_type &level) {
    return std::ldexp(1.0, std::min(40, rig.context.get_context_data(level)->total_coeff_modulus_bit_count() - 5));
}

} // namespace tests
