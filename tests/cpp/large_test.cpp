// The benchmark sets, which only a real GPU gets through in time.
#include "support/backends.h"
#include "support/calls.h"

#include <algorithm>

namespace tests {
namespace {

/// Few calls, each of several steps, since one state of the largest set is a quarter of a gigabyte.
Calls benchmarked_calls(const Rig &rig) {
    const auto &ev = rig.evaluator;
    Calls calls = {
        CALL(ev.multiply(s.a, s.b, s.out), ev.relinearize_inplace(s.out, rig.relin_keys())),
        CALL(rig.rotate(s.a, 1, rig.rotation_key(), s.out), ev.add_inplace(s.a, s.b), transform(rig, s.b)),
        CALL(ev.multiply_plain_inplace(s.a, s.plain), ev.add_plain_inplace(s.b, s.plain),
             rig.encryptor().encrypt(s.plain, s.out)),
    };
    if (has_next_level(rig, rig.top())) {
        calls.push_back(CALL(ev.mod_switch_to_next_inplace(s.a), rig.rotate(s.a, 1, rig.rotation_key(), s.out)));
    }
    if (rig.is(scheme_type::ckks)) {
        calls.push_back(CALL(ev.rescale_to_next_inplace(s.a), rig.encoder().encode(s.values, 0x1p40, s.plain),
                             rig.encoder().decode(s.plain, s.values)));
    }
    return calls;
}

std::vector<Configuration> one_for_each_set() {
    std::vector<Configuration> configurations;
    for (const auto &set : fixtures::benchmark_sets()) {
        configurations.push_back({"cuda_" + set.name, "cuda", {}});
    }
    return configurations;
}

BACKEND_SUITE(Full, one_for_each_set());

TEST_P(Full, BenchmarkSet) {
    const auto sets = fixtures::benchmark_sets();
    const auto set = std::find_if(sets.begin(), sets.end(),
                                  [](const auto &other) { return "cuda_" + other.name == GetParam().name; });
    for (const auto scheme : fixtures::schemes) {
        Parameters parameters(scheme, set->degree, set->prime_bits);
        parameters.lower_levels = scheme == scheme_type::ckks || set->degree < 65536;
        Rig rig(parameters);
        State state = make_state(rig, rig.top());
        state.product.release();
        expect_same_as_stock(rig, state, benchmarked_calls(rig), Start::on_host);
    }
}

} // namespace
} // namespace tests
