// The methods that the fork in the crate sealy adds. No hook knows them, so they get at words as a program would.
#ifdef SEALY_FORK

#include "support/backends.h"
#include "support/calls.h"

#include <seal/polyarray.h>

namespace tests {
namespace {

BACKEND_SUITE(Fork, every_backend());

Parameters parameters() {
    return {scheme_type::bfv, 1024, {50, 40, 40, 55}};
}

void see(State &state, const seal::PolynomialArray &polynomials) {
    ASSERT_GT(polynomials.export_size(), 0U);
    state.seen.insert(state.seen.end(), polynomials.get(), polynomials.get() + polynomials.export_size());
}

TEST_P(Fork, AddedMethodsReadTheBackendsResults) {
    Rig rig(parameters());
    const auto &ev = rig.evaluator;
    seal::Decryptor decryptor(rig.context, seal::KeyGenerator(rig.context).secret_key());
    const Calls calls = {
        CALL(rig.conjugate(s.a, s.a), decryptor.decrypt_and_extract_noise(s.a, s.plain_out, s.out)),
        CALL(ev.square_inplace(s.a), s.values = {decryptor.invariant_noise(s.a)}),
        CALL(ev.add_inplace(s.a, s.b), see(s, seal::PolynomialArray(rig.context, s.a, seal::MemoryManager::GetPool()))),
    };
    expect_same_as_stock(rig, make_state(rig, rig.top()), calls);
}

TEST_P(Fork, OnlyTheOperationsThatItChangedRunItsCode) {
    for (const scheme_type scheme : fixtures::schemes) {
        Rig rig({scheme, 1024, {50, 40, 40, 55}});
        const State state = make_state(rig, rig.top());
        for (const Call &call : computations(rig, rig.top())) {
            expect_same_as_stock(rig, state, {call}, Start::on_host);
            const auto names = [&](const char *part) { return call.name.find(part) != std::string::npos; };
            const bool is_changed = names("encrypt(") || (rig.is(scheme_type::bfv) && names("add_plain"));
            EXPECT_EQ(sealjet::statistics().declined_calls, is_changed ? 1U : 0U) << call.name;
        }
    }
}

/// The fork overloads the functions that hold the encryptor's hooks. A hook in the overload would leave these empty.
TEST_P(Fork, AnAddedOverloadKeepsItsOwnParameters) {
    Rig rig(parameters());
    for (const bool without_special_prime : {false, true}) {
        const Calls calls = {CALL({
            seal::PolynomialArray ternary;
            seal::PolynomialArray errors;
            rig.evaluator.negate_inplace(s.a);
            rig.encryptor().encrypt(s.plain, without_special_prime, s.a, ternary, errors, s.plain_out,
                                    seal::prng_seed_type{9});
            rig.evaluator.multiply(s.a, s.b, s.out);
            see(s, ternary);
            see(s, errors);
        })};
        expect_same_as_stock(rig, make_state(rig, rig.top()), calls);
    }
}

} // namespace
} // namespace tests

#endif
