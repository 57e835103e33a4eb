// Threads that share an Evaluator, keys and operands, and hand each other results that may still be queued.
#include "support/backends.h"
#include "support/calls.h"

#include <future>

namespace tests {
namespace {

BACKEND_SUITE(Threads, every_backend());

constexpr std::size_t thread_count = 8;

/// The results of `work(0)` to `work(thread_count - 1)`, each run on a thread of its own.
template <typename Work>
std::vector<Ciphertext> on_threads(const Work &work) {
    std::vector<std::future<Ciphertext>> pending;
    pending.reserve(thread_count);
    for (std::size_t thread = 0; thread < thread_count; ++thread) {
        pending.push_back(std::async(std::launch::async, work, thread));
    }
    std::vector<Ciphertext> results;
    results.reserve(thread_count);
    for (auto &result : pending) {
        results.push_back(result.get());
    }
    return results;
}

/// All threads meet the keys and tables for the first time together.
void share_operands(const Rig &rig, State &s) {
    const State &shared = s;
    const auto results = on_threads([&](std::size_t thread) {
        const auto pool = seal::MemoryManager::GetPool(seal::mm_prof_opt::mm_force_thread_local);
        Ciphertext result;
        rig.evaluator.multiply(shared.a, thread % 2 == 0 ? shared.a : shared.b, result, pool);
        rig.evaluator.relinearize_inplace(result, rig.relin_keys(), pool);
        rig.evaluator.multiply_plain_inplace(result, shared.plain, pool);
        for (std::size_t step = 0; step < thread; ++step) {
            rig.rotate(result, 1, rig.rotation_key(), result);
        }
        return result;
    });
    for (const Ciphertext &result : results) {
        s.see(saved(result));
    }
}

/// As many ciphertexts as threads go round a ring, and each thread changes each one before passing it on.
void pass_round_a_ring(const Rig &rig, State &s) {
    constexpr std::size_t hops = 2 * thread_count;
    std::vector<std::array<std::promise<Ciphertext>, hops>> outboxes(thread_count);
    std::vector<std::array<std::future<Ciphertext>, hops>> inboxes(thread_count);
    for (std::size_t thread = 0; thread < thread_count; ++thread) {
        for (std::size_t hop = 0; hop < hops; ++hop) {
            inboxes[(thread + 1) % thread_count][hop] = outboxes[thread][hop].get_future();
        }
    }
    const State &shared = s;
    const auto results = on_threads([&](std::size_t thread) {
        // If this thread throws, its broken promises end the others' wait.
        auto outbox = std::move(outboxes[thread]);
        Ciphertext held = thread % 2 == 0 ? shared.a : shared.b;
        for (std::size_t hop = 0; hop < hops; ++hop) {
            if ((hop + thread) % 3 == 0) {
                rig.conjugate(held, held);
            } else {
                rig.evaluator.add_inplace(held, shared.b);
            }
            // The receiver gets a copy, which may share the words that this thread goes on to overwrite.
            outbox[hop].set_value(held);
            rig.evaluator.negate_inplace(held);
            rig.evaluator.sub_inplace(held, inboxes[thread][hop].get());
        }
        return held;
    });
    rig.evaluator.add_many(results, s.out);
}

/// Reading a const object is safe from many threads in SEAL, even though here the first read is a download.
void read_one_result(const Rig &rig, State &s) {
    rig.conjugate(s.a, s.out);
    const Ciphertext &shared = s.out;
    const auto copies = on_threads([&](std::size_t thread) {
        Ciphertext copy(rig.context);
        if (thread % 4 == 0) {
            load(copy, rig, saved(shared));
        } else if (thread % 4 == 1) {
            copy.resize(2);
            std::copy_n(shared.data(), shared.dyn_array().size(), copy.data());
        } else if (thread % 4 == 2) {
            copy = shared;
        } else {
            rig.evaluator.add(shared, shared, copy);
        }
        return copy;
    });
    for (const Ciphertext &copy : copies) {
        s.see(saved(copy));
    }
}

void check(void (*scenario)(const Rig &, State &)) {
    for (const auto scheme : fixtures::schemes) {
        Rig rig({scheme, 2048, {60, 40, 55}});
        expect_same_as_stock(rig, make_state(rig, rig.top()), {CALL(scenario(rig, s))});
    }
}

TEST_P(Threads, ShareKeysAndOperands) {
    check(share_operands);
}

TEST_P(Threads, HandResultsToEachOther) {
    check(pass_round_a_ring);
}

TEST_P(Threads, ReadOneResultTogether) {
    check(read_one_result);
}

} // namespace
} // namespace tests
