// An invalid call throws SEAL's exception and leaves its operands as SEAL does, which is not always untouched.
#include "support/backends.h"
#include "support/calls.h"

#include <cmath>

namespace tests {
namespace {

using fixtures::schemes;

BACKEND_SUITE(InvalidCall, every_route());

Parameters parameters(scheme_type scheme) {
    return {scheme, 1024, {50, 40, 40, 55}};
}

void expect_refused(Rig &rig, const Calls &calls) {
    expect_same_as_stock(rig, make_state(rig, rig.top()), expecting(Expect::throws, calls));
}

TEST_P(InvalidCall, BrokenMetadataInEveryOperation) {
    for (const auto scheme : schemes) {
        Rig rig(parameters(scheme));
        const auto &ev = rig.evaluator;
        const Calls damages = {
            CALL(s.a.release()),
            CALL(s.a.parms_id()[0] ^= 1),
            CALL(s.a.parms_id() = rig.context.last_parms_id()),
            CALL(s.a = rig.make_public_key(1).data()),
#if SEAL_IS_AT_LEAST(4, 0)
            CALL(s.a.scale() = 0),
            CALL(s.a.correction_factor() = 0),
            CALL(s.a.correction_factor() = fixtures::batching_modulus),
#endif
        };
        const Calls refused = {
            CALL(ev.negate_inplace(s.a)),
            CALL(ev.add_inplace(s.a, s.b)),
            CALL(ev.add(s.b, s.a, s.out)),
            CALL(ev.sub_inplace(s.b, s.a)),
            CALL(ev.multiply_inplace(s.a, s.b)),
            CALL(ev.multiply_inplace(s.b, s.a)),
            CALL(ev.square_inplace(s.a)),
            CALL(rig.conjugate(s.a, s.out)),
            CALL(ev.mod_switch_to_next(s.a, s.b)),
            CALL(mod_reduce_to_next(rig, s.a, s.a)),
            CALL(ev.rescale_to_next(s.a, s.b)),
            CALL(ev.add_plain_inplace(s.a, s.plain)),
            CALL(ev.sub_plain_inplace(s.a, s.plain)),
            CALL(ev.multiply_plain_inplace(s.a, s.plain)),
            CALL(transform(rig, s.a)),
        };
        const Calls uses = expecting(Expect::throws, refused);
        for (const Call &damage : damages) {
            SCOPED_TRACE(damage.name);
            State state = make_state(rig, rig.top());
            damage.run(state);
            expect_same_as_stock(rig, state, uses);
        }
    }
}

/// The metadata is open to the program, so a backend must read it anew on each call.
TEST_P(InvalidCall, MetadataBrokenBetweenCalls) {
    for (const auto scheme : schemes) {
        Rig rig(parameters(scheme));
        const auto &ev = rig.evaluator;
        const Calls refused = {
            CALL(ev.square_inplace(s.a), s.a.parms_id()[3] ^= 1, ev.relinearize_inplace(s.a, rig.relin_keys())),
#if SEAL_IS_AT_LEAST(4, 0)
            CALL(ev.square_inplace(s.a), s.a.scale() = 0, ev.relinearize_inplace(s.a, rig.relin_keys())),
            CALL(ev.add_inplace(s.a, s.b), s.b.correction_factor() = 0, ev.add_inplace(s.a, s.b)),
#endif
        };
        expect_refused(rig, refused);
    }
}

TEST_P(InvalidCall, MismatchedOperands) {
    for (const auto scheme : schemes) {
        Rig rig(parameters(scheme));
        const auto &ev = rig.evaluator;
        const Plaintext lower = rig.ntt_plaintext(rig.context.last_parms_id());
        const Plaintext too_long = rig.coefficient_plaintext(rig.parameters.degree + 1);
        const Calls refused = {
            CALL(ev.mod_switch_to_next_inplace(s.b), ev.add(s.a, s.b, s.out)),
            CALL(ev.mod_switch_to_next_inplace(s.a), ev.sub_inplace(s.a, s.b)),
            CALL(ev.mod_switch_to_next_inplace(s.b), ev.multiply(s.a, s.b, s.out)),
            CALL(transform(rig, s.b), ev.add_inplace(s.a, s.b)),
            CALL(transform(rig, s.b), ev.sub_inplace(s.a, s.b)),
            CALL(s.b.scale() *= 2, ev.add_inplace(s.a, s.b)),
            CALL(s.b.scale() *= 2, ev.sub_inplace(s.a, s.b)),
            CALL(ev.add_plain_inplace(s.a, lower)),
            CALL(ev.sub_plain_inplace(s.a, lower)),
            // BFV has transformed its operand by the time that it notices.
            CALL(ev.multiply_plain_inplace(s.a, lower)),
            CALL(ev.add_plain_inplace(s.a, too_long)),
            CALL(ev.multiply_plain_inplace(s.a, too_long)),
            CALL(rig.encryptor().encrypt(too_long, s.b)),
        };
        expect_refused(rig, refused);
    }
}

TEST_P(InvalidCall, WrongForm) {
    for (const auto scheme : schemes) {
        Rig rig(parameters(scheme));
        const auto &ev = rig.evaluator;
        const Plaintext transformed = rig.ntt_plaintext(rig.top());
        const Plaintext wrong = rig.is(scheme_type::ckks) ? Plaintext(4) : transformed;
        const Calls refused = {
            CALL(transform(rig, s.a), ev.multiply_inplace(s.a, s.b)),
            CALL(transform(rig, s.b), ev.multiply_inplace(s.a, s.b)),
            CALL(transform(rig, s.a), ev.square_inplace(s.a)),
            CALL(transform(rig, s.product), ev.relinearize_inplace(s.product, rig.relin_keys())),
            // SEAL permutes the operand before the key switch refuses it.
            CALL(transform(rig, s.a), rig.conjugate(s.a, s.a)),
            CALL(transform(rig, s.a), ev.mod_switch_to_next(s.a, s.b)),
            CALL(transform(rig, s.a), ev.add_plain_inplace(s.a, s.plain)),
            CALL(s.a.is_ntt_form() = true, ev.transform_to_ntt_inplace(s.a)),
            CALL(s.a.is_ntt_form() = false, ev.transform_from_ntt_inplace(s.a)),
            CALL(ev.sub_plain_inplace(s.a, wrong)),
            CALL(rig.encryptor().encrypt(wrong, s.b)),
            CALL(ev.transform_to_ntt(transformed, rig.top(), s.plain_out)),
            CALL(ev.mod_switch_to_next(Plaintext(), s.plain_out)),
        };
        expect_refused(rig, refused);
    }
}

TEST_P(InvalidCall, SizesAndLevelsOutOfRange) {
    for (const auto scheme : schemes) {
        Rig rig(parameters(scheme));
        const auto &ev = rig.evaluator;
        const auto last = rig.context.last_parms_id();
        const Ciphertext nine = rig.ciphertext(rig.top(), 9);
        const Plaintext lowest = rig.ntt_plaintext(last);
        const Calls refused = {
            CALL(ev.multiply(nine, nine, s.out)),
            CALL(ev.square(nine, s.out)),
            CALL(ev.relinearize(nine, rig.relin_keys(), s.out)),
            CALL(rig.conjugate(s.product, s.out)),
            CALL(ev.mod_switch_to_inplace(s.a, last), ev.mod_switch_to_next(s.a, s.b)),
            CALL(ev.mod_switch_to_inplace(s.a, last), ev.rescale_to_next(s.a, s.b)),
            CALL(ev.mod_switch_to_inplace(s.a, last), mod_reduce_to_next(rig, s.a, s.a)),
            CALL(ev.mod_switch_to_inplace(s.a, last), ev.mod_switch_to_inplace(s.a, rig.top())),
            CALL(ev.mod_switch_to_next(lowest, s.plain_out)),
            CALL(ev.transform_to_ntt_inplace(s.plain, seal::parms_id_zero)),
            CALL(rig.encryptor().encrypt_zero(seal::parms_id_zero, s.a)),
            CALL(ev.add_many({}, s.a)),
            CALL(ev.multiply_many({}, rig.relin_keys(), s.a)),
            CALL(ev.exponentiate_inplace(s.a, 0, rig.relin_keys())),
        };
        expect_refused(rig, refused);
    }
}

TEST_P(InvalidCall, WrongKeys) {
    for (const auto scheme : schemes) {
        Rig rig(parameters(scheme));
        const Rig other({scheme, 1024, {50, 40, 40, 56}});
        const auto &ev = rig.evaluator;
        seal::RelinKeys broken_relin = rig.relin_keys();
        broken_relin.data()[0].back().data().is_ntt_form() = false;
        seal::GaloisKeys broken_galois = rig.rotation_key();
        broken_galois.data()[1].back().data().resize(3);
        const Calls refused = {
            CALL(ev.relinearize_inplace(s.product, seal::RelinKeys())),
            CALL(ev.relinearize_inplace(s.product, other.relin_keys())),
            CALL(ev.relinearize_inplace(s.product, broken_relin)),
            CALL(rig.rotate(s.a, 1, other.rotation_key(), s.out)),
            CALL(rig.rotate(s.a, 1, broken_galois, s.out)),
            CALL(rig.rotate(s.a, 2, rig.rotation_key(), s.out)),
            // One step succeeds, and then the key for four is missing.
            CALL(rig.rotate(s.a, 5, rig.rotation_key(), s.out)),
            CALL(rig.rotate(s.a, 512, rig.rotation_key(), s.out)),
            CALL(ev.apply_galois_inplace(s.a, 2, rig.rotation_key())),
            CALL(ev.apply_galois_inplace(s.a, 2048 + 3, rig.rotation_key())),
        };
        expect_refused(rig, refused);
    }
}

TEST_P(InvalidCall, UninitializedPool) {
    for (const auto scheme : schemes) {
        Rig rig(parameters(scheme));
        const auto &ev = rig.evaluator;
        const seal::MemoryPoolHandle none;
        const Calls refused = {
            CALL(ev.multiply_inplace(s.a, s.b, none)),
            CALL(ev.relinearize_inplace(s.product, rig.relin_keys(), none)),
            CALL(ev.apply_galois_inplace(s.a, Rig::rotation_element, rig.rotation_key(), none)),
            CALL(ev.mod_switch_to_next_inplace(s.a, none)),
            CALL(ev.multiply_plain_inplace(s.a, s.plain, none)),
        };
        expect_refused(rig, refused);
        const Calls encryption = {CALL(rig.encryptor().encrypt(s.plain, s.a, none))};
#ifdef SEALY_FORK
        // The fork never looks at this argument.
        expect_same_as_stock(rig, make_state(rig, rig.top()), expecting(Expect::returns, encryption));
#else
        expect_refused(rig, encryption);
#endif
    }
}

/// SEAL finds these only after it has computed the product.
TEST_P(InvalidCall, ScaleOutOfBounds) {
    Rig rig(parameters(scheme_type::ckks));
    const auto &ev = rig.evaluator;
    const Calls refused = {
        CALL(s.a.scale() = s.b.scale() = 0x1p65, ev.multiply_inplace(s.a, s.b)),
        CALL(s.a.scale() = 0x1p65, ev.square_inplace(s.a)),
        CALL(s.product.scale() = 0x1p65, ev.square_inplace(s.product)),
        CALL(s.a.scale() = 0x1p125, ev.multiply_plain_inplace(s.a, s.plain)),
        CALL(s.a.scale() = -1, ev.multiply_inplace(s.a, s.b)),
        CALL(s.a.scale() = 0x1p90, ev.mod_switch_to_next(s.a, s.b)),
        CALL(s.plain.scale() = 0x1p90, ev.mod_switch_to_next_inplace(s.plain)),
        CALL(s.plain.scale() *= 2, ev.add_plain_inplace(s.a, s.plain)),
    };
    expect_refused(rig, refused);
    // Just inside the bounds.
    const Calls calls = {
        CALL(s.a.scale() = 0x1p65, s.b.scale() = 0x1.fp64, ev.multiply_inplace(s.a, s.b)),
        CALL(s.a.scale() = 0x1.fp89, ev.mod_switch_to_next(s.a, s.b)),
        CALL(s.b.scale() = std::nextafter(s.a.scale(), 0.0), ev.add_inplace(s.a, s.b)),
    };
    expect_same_as_stock(rig, make_state(rig, rig.top()), calls);
}

TEST_P(InvalidCall, OperationsThatTheParametersLack) {
    Rig ckks(parameters(scheme_type::ckks));
    const Calls refused_by_ckks = {
        CALL(ckks.evaluator.rotate_rows_inplace(s.a, 1, ckks.rotation_key())),
        CALL(ckks.evaluator.exponentiate_inplace(s.a, 2, ckks.relin_keys())),
    };
    expect_refused(ckks, refused_by_ckks);

    Rig no_batching({fixtures::bgv_or_bfv, 1024, {50, 40, 55}, 1024});
    const auto &ev = no_batching.evaluator;
    const Calls refused_by_no_batching = {
        CALL(ev.rescale_to_next_inplace(s.a)),
        CALL(ev.rotate_vector_inplace(s.a, 1, no_batching.rotation_key())),
        CALL(ev.rotate_rows_inplace(s.a, 1, no_batching.rotation_key())),
#if SEAL_IS_AT_LEAST(4, 0)
        // An even factor has no inverse modulo 1024.
        CALL(s.a.correction_factor() = 2, ev.add_inplace(s.a, s.b)),
#endif
    };
    expect_refused(no_batching, refused_by_no_batching);

    Rig one_prime({scheme_type::bfv, 1024, {50}});
    expect_refused(one_prime, {CALL(one_prime.evaluator.relinearize_inplace(s.product, one_prime.relin_keys()))});
}

TEST_P(InvalidCall, UnreducedPlaintexts) {
    // Before 4.0, encryption does not check the plaintext's words.
    constexpr Expect encryption = SEAL_IS_AT_LEAST(4, 0) ? Expect::throws : Expect::returns;
    Rig bfv(parameters(scheme_type::bfv));
    const Call bfv_encrypts = CALL(s.plain[1000] = fixtures::batching_modulus, bfv.encryptor().encrypt(s.plain, s.a));
    expect_same_as_stock(bfv, make_state(bfv, bfv.top()), expecting(encryption, {bfv_encrypts}));
    const Calls refused_by_bfv = {
        CALL(s.plain[1000] = fixtures::batching_modulus, bfv.evaluator.transform_to_ntt_inplace(s.plain, bfv.top())),
    };
    expect_refused(bfv, refused_by_bfv);

    Rig ckks(parameters(scheme_type::ckks));
    const std::size_t last_word = 3 * 1024 - 1;
    const std::uint64_t prime = ckks.primes(ckks.top()).back().value();
    const Call ckks_encrypts = CALL(s.plain[last_word] = prime, ckks.encryptor().encrypt(s.plain, s.a));
    expect_same_as_stock(ckks, make_state(ckks, ckks.top()), expecting(encryption, {ckks_encrypts}));
    const Calls refused_by_ckks = {
        CALL(s.plain[last_word] = prime, ckks.evaluator.mod_switch_to_next_inplace(s.plain)),
        CALL(s.plain[last_word] = prime, ckks.encoder().decode(s.plain, s.values)),
    };
    expect_refused(ckks, refused_by_ckks);
}

} // namespace
} // namespace tests
