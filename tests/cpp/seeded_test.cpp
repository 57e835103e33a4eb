// A seeded load in NTT form leaves its second polynomial to whoever needs it first.
#include "support/backends.h"
#include "support/calls.h"

#include <future>

namespace tests {
namespace {

BACKEND_SUITE(Seeded, every_route());
BACKEND_SUITE(SeededOnDevice, device_backends());

/// The second prime rejects one word in 17.
Parameters parameters() {
    Parameters result(scheme_type::ckks, 2048, {50, 60, 55});
    for (std::uint64_t prime = (UINT64_MAX / 17 >> 12 << 12) + 4097;; prime += 4096) {
        if (seal::Modulus(prime).is_prime()) {
            result.primes[1] = prime;
            return result;
        }
    }
}

TEST_P(Seeded, EveryWayToItsWordsFindsThem) {
    Rig rig(parameters());
    const auto &ev = rig.evaluator;
    const std::string bytes = seeded(rig.ciphertext(rig.top()), 7);
    const auto read_elsewhere = [](const Ciphertext &value) {
        return std::async(std::launch::async, [&] { return saved(value); });
    };
    const Calls uses = {
        CALL(s.see(saved(s.a))),
        CALL(s.seen.push_back(s.a.data(1)[2047]), s.seen.push_back(s.a.is_transparent())),
        CALL(s.a.resize(3)),
        CALL(s.out = s.a, s.a.release()),
        CALL(s.out = s.a, s.a.data()[0] = 1),
        CALL(rig.conjugate(s.a, s.out)),
        CALL(rig.conjugate(s.a, s.out), s.a = s.b, s.see(saved(s.a))),
        CALL(ev.multiply(s.a, s.b, s.out), load(s.a, rig, bytes), ev.multiply_inplace(s.out, s.a)),
        CALL(ev.add_inplace(s.a, s.b)),
        CALL(s.seen.push_back(s.b[0]), ev.add_inplace(s.b, s.a)),
        CALL(ev.negate(s.a, s.out), sealjet::synchronize(), s.a.release()),
        CALL(auto other = read_elsewhere(s.a); rig.conjugate(s.a, s.out), sealjet::synchronize(), s.see(other.get())),
        CALL(load(s.b, rig, bytes), s.see(exception_from([&] { ev.sub(s.a, s.b, s.out); }))),
    };
    for (const Call &use : uses) {
        const Call call{use.name, [&](State &s) { load(s.a, rig, bytes), use.run(s); }, Expect::returns};
        expect_same_as_stock(rig, make_state(rig, rig.top()), {call}, Start::on_host);
        EXPECT_GE(count_of("unexpanded_load"), 1U) << use.name;
    }
}

TEST_P(SeededOnDevice, OnlyTheFirstPolynomialGoesUp) {
    Rig rig(parameters());
    std::vector<Ciphertext> inputs(5);
    const std::size_t poly_bytes = sizeof(std::uint64_t) * 2 * 2048;
    sealjet::reset_statistics();
    for (std::size_t i = 0; i < inputs.size(); i++) {
        load(inputs[i], rig, seeded(rig.ciphertext(rig.top()), i));
    }
    Ciphertext sum;
    rig.evaluator.add_many(inputs, sum);
    EXPECT_EQ(count_of("expanded_seed"), inputs.size());
    EXPECT_EQ(count_of("bytes_uploaded"), inputs.size() * poly_bytes);
    const std::string bytes = saved(sum);
    const auto stock = fixtures::stock_seal();
    rig.evaluator.add_many(inputs, sum);
    EXPECT_TRUE(saved(sum) == bytes);
}

} // namespace
} // namespace tests
