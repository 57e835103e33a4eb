// A short tour of the kernels, to run under compute-sanitizer.
#include "support/backends.h"
#include "support/calls.h"

namespace tests {
namespace {

BACKEND_SUITE(Sanitizer, arithmetic_of("cuda"));

TEST_P(Sanitizer, EveryComputationAtEveryDegree) {
    for (std::size_t degree = 1024; degree <= 131072; degree *= 2) {
        for (const auto scheme : fixtures::schemes) {
            Rig rig({scheme, degree, {40, 55, 45}});
            check_computations(rig, rig.top(), Fill::random, Start::on_host);
        }
    }
}

/// Enough for several warps to share a base conversion, and for each to take several turns.
TEST_P(Sanitizer, ManyLimbs) {
    Rig rig({scheme_type::bfv, 1024, std::vector<int>(19, 52)});
    check_computations(rig, rig.top(), Fill::random, Start::on_host);
}

/// The computations whose kernels do not depend on the degree.
TEST_P(Sanitizer, RareComputations) {
    for (const auto scheme : fixtures::schemes) {
        Rig rig({scheme, 1024, {40, 55, 45}});
        const auto &ev = rig.evaluator;
        Calls calls = {CALL(ev.multiply(s.a, s.product, s.out)), CALL(mod_reduce_to_next(rig, s.a, s.out))};
        if (rig.is(scheme_type::ckks)) {
            calls.push_back(CALL(rig.encoder().encode(0.5, Rig::scale, s.plain_out)));
            calls.push_back(CALL(ev.mod_switch_to_next(s.plain, s.plain_out)));
        } else {
            calls.push_back(CALL(ev.multiply_plain(s.a, Plaintext("5x^3"), s.out)));
        }
        calls.push_back({"transparent result", [&](State &s) { ev.sub(s.a, s.a, s.out); }, Expect::transparent});
        expect_same_as_stock(rig, make_state(rig, rig.top()), calls);
    }
}

} // namespace
} // namespace tests
