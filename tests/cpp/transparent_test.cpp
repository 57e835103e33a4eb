// SEAL throws if a result is zero beyond its first polynomial. That must stay exact when the result is on a device.
#include "support/backends.h"
#include "support/calls.h"

namespace tests {
namespace {

BACKEND_SUITE(Transparent, every_route());

constexpr std::size_t degree = 2048;
constexpr std::size_t limbs = 2;
constexpr std::size_t poly_words = degree * limbs;

Parameters parameters(scheme_type scheme) {
    return {scheme, degree, {60, 40, 55}};
}

/// A random first polynomial, and zeros in the others.
Ciphertext transparent(Rig &rig, std::size_t size) {
    Ciphertext result = rig.ciphertext(rig.top(), size);
    std::fill_n(result.data(1), (size - 1) * poly_words, 0);
    return result;
}

TEST_P(Transparent, OperandsThatCancel) {
    for (const auto scheme : fixtures::schemes) {
        Rig rig(parameters(scheme));
        const auto &ev = rig.evaluator;
        const Plaintext zero = rig.plaintext(rig.top(), Fill::zero);
        const Calls refused = {
            CALL(ev.sub_inplace(s.a, s.a)),
            CALL(ev.sub(s.product, s.product, s.out)),
            CALL(ev.negate(s.a, s.b), ev.add(s.a, s.b, s.out)),
            CALL(ev.add_plain(s.a, s.plain, s.b), ev.sub(s.a, s.b, s.out)),
            CALL(ev.multiply(s.a, s.b, s.out), ev.multiply_inplace(s.b, s.a), ev.sub_inplace(s.out, s.b)),
            CALL(rig.conjugate(s.a, s.b), rig.conjugate(s.a, s.out), ev.sub_inplace(s.out, s.b)),
            CALL(ev.multiply_plain(s.a, zero, s.out)),
        };
        expect_same_as_stock(rig, make_state(rig, rig.top()), expecting(Expect::transparent, refused));
    }
}

TEST_P(Transparent, OperandsThatAreTransparent) {
    for (const auto scheme : fixtures::schemes) {
        Rig rig(parameters(scheme));
        const auto &ev = rig.evaluator;
        State state = make_state(rig, rig.top());
        state.a = transparent(rig, 2);
        state.product = transparent(rig, 3);
        const Calls refused = {
            CALL(ev.negate(s.a, s.out)),
            CALL(ev.add(s.a, s.product, s.out)),
            CALL(ev.square(s.a, s.out)),
            CALL(ev.multiply(s.a, s.product, s.out)),
            CALL(ev.relinearize(s.product, rig.relin_keys(), s.out)),
            CALL(rig.conjugate(s.a, s.out)),
            CALL(ev.mod_switch_to_next(s.a, s.out)),
            CALL(ev.add_plain(s.a, s.plain, s.out)),
            CALL(ev.multiply_plain(s.a, s.plain, s.out)),
            CALL(transform(rig, s.a)),
        };
        Calls calls = expecting(Expect::transparent, refused);
        append(calls, {CALL(ev.add(s.a, s.b, s.out)), CALL(ev.multiply(s.a, s.b, s.out))});
        expect_same_as_stock(rig, state, calls);
    }
}

TEST_P(Transparent, OneWordMakesAResultSound) {
    for (const auto scheme : fixtures::schemes) {
        Rig rig(parameters(scheme));
        const auto &ev = rig.evaluator;
        for (const std::size_t word :
             {poly_words, poly_words + 1234, 2 * poly_words - 1, 2 * poly_words + degree, 3 * poly_words - 1}) {
            SCOPED_TRACE(testing::Message() << "word " << word);
            State state = make_state(rig, rig.top());
            state.a = transparent(rig, 3);
            state.a[word] = 1;
            WITH_BGV(state.product.correction_factor() = 1);
            // Dropping the last limb takes the word with it, if it is there.
            const bool in_last_limb = word / degree % limbs == limbs - 1;
            Calls calls = {
                CALL(ev.negate(s.a, s.out)),
                CALL(ev.add(s.a, s.product, s.out), ev.sub_inplace(s.out, s.product)),
                CALL(transform(rig, s.a), transform(rig, s.a)),
            };
            if (SEAL_IS_AT_LEAST(4, 1) || rig.is(scheme_type::ckks)) {
                append(calls, expecting(in_last_limb ? Expect::transparent : Expect::accelerated,
                                        {CALL(mod_reduce_to_next(rig, s.a, s.out))}));
            }
            expect_same_as_stock(rig, state, calls);
        }
    }
}

TEST_P(Transparent, AResultStaysUsableAfterTheException) {
    for (const auto scheme : fixtures::schemes) {
        Rig rig(parameters(scheme));
        const auto &ev = rig.evaluator;
        const Calls calls = {
            CALL(s.see(exception_from([&] { ev.sub_inplace(s.a, s.a); })), s.seen.push_back(s.a.is_transparent()),
                 ev.add_inplace(s.a, s.b), s.seen.push_back(s.a.is_transparent())),
            CALL(ev.negate_inplace(s.a), s.seen.push_back(s.a.is_transparent()),
                 std::fill_n(s.a.data(1), poly_words, 0), s.see(exception_from([&] { ev.negate_inplace(s.a); }))),
        };
        expect_same_as_stock(rig, make_state(rig, rig.top()), calls);
    }
}

} // namespace
} // namespace tests
