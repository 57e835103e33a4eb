#include "soak.h"

#include "fixtures/scoped_setting.h"
#include "support/calls.h"

#include <gtest/gtest.h>
#include <malloc.h>
#include <seal/util/numth.h>
#include <unistd.h>

#include <fstream>
#include <future>
#include <iostream>

namespace tests {

namespace {

constexpr std::size_t degree = 1024;
constexpr std::size_t calls_per_batch = 20;
/// Pools, queues and pinned memory grow to their working sizes in these.
constexpr std::size_t warm_up_rounds = 36;

std::size_t resident_bytes() {
    std::size_t mapped = 0;
    std::size_t resident = 0;
    std::ifstream("/proc/self/statm") >> mapped >> resident;
    return resident * static_cast<std::size_t>(getpagesize());
}

struct Usage {
    std::size_t heap = heap_bytes();
    std::size_t resident = resident_bytes();
    sealjet::Statistics counts = sealjet::statistics();
};

/// Mostly cheap calls, which exercise the bookkeeping as much as dear ones do.
Ciphertext batch(const Rig &rig, const State &operands) {
    const auto &evaluator = rig.evaluator;
    Ciphertext sum = operands.a;
    for (int step = 0; step < 4; ++step) {
        Ciphertext term;
        evaluator.sub(sum, operands.b, term);
        evaluator.add_plain_inplace(term, operands.plain);
        evaluator.add_inplace(sum, term);
        evaluator.negate_inplace(sum);
    }
    evaluator.multiply_plain_inplace(sum, operands.plain);
    evaluator.square_inplace(sum);
    evaluator.relinearize_inplace(sum, rig.relin_keys());
    evaluator.rescale_to_next_inplace(sum);
    return sum;
}

void use_a_new_context(scheme_type scheme, const std::vector<seal::Modulus> &primes, std::size_t first) {
    Parameters parameters(scheme, degree, {40});
    parameters.primes = {primes.at(first), primes.at(first + 1), primes.at(first + 2)};
    Rig rig(parameters);
    const State operands = make_state(rig, rig.top());
    for (const Call &call : computations(rig, rig.top())) {
        State state = operands;
        call.run(state);
    }
}

} // namespace

std::size_t heap_bytes() {
    const auto heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

void expect_flat_memory(const SoakPlan &plan) {
    const auto primes = seal::util::get_primes(2 * degree, 45, plan.rounds + 2);
    Rig lasting({scheme_type::ckks, degree, {50, 40, 50}});
    const State operands = make_state(lasting, lasting.top());
    const std::string expected = (fixtures::stock_seal(), saved(batch(lasting, operands)));
    sealjet::reset_statistics();

    const auto run = [&](std::size_t first, std::size_t end) {
        for (std::size_t round = first; round < end; ++round) {
            // A server's threads come and go as well.
            std::async(std::launch::async, use_a_new_context, fixtures::schemes[round % 3], std::cref(primes), round)
                .get();
            Ciphertext result;
            for (std::size_t calls = 0; calls < plan.calls_per_round; calls += calls_per_batch) {
                result = batch(lasting, operands);
            }
            EXPECT_TRUE(saved(result) == expected || !plan.checks_results) << "round " << round;
        }
        return Usage();
    };
    const Usage warm = run(0, warm_up_rounds);
    const Usage last = run(warm_up_rounds, plan.rounds);

    expect_accelerated();
    EXPECT_GT(last.counts.accelerated_calls, plan.rounds * plan.calls_per_round);
    EXPECT_LE(last.heap, warm.heap + plan.heap_slack);
    EXPECT_LE(last.resident, warm.resident + (8 << 20));
    EXPECT_LE(last.counts.device_bytes, warm.counts.device_bytes);
    EXPECT_EQ(last.counts.table_bytes, warm.counts.table_bytes);
    std::cout << last.counts.accelerated_calls << " calls and " << plan.rounds << " contexts: heap " << warm.heap
              << " to " << last.heap << " bytes, device " << warm.counts.device_bytes << " to "
              << last.counts.device_bytes << '\n';
}

} // namespace tests
