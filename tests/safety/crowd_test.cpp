// 32 threads on one Evaluator, with its keys and operands.
#include "support/backends.h"
#include "support/calls.h"

#include <future>
#include <map>

namespace tests {
namespace {

using fixtures::ScopedSetting;
using seal::MemoryPoolHandle;

/// Gives each thread a thread-safe pool of its own, in place of the global one.
///
/// A pool has spin locks, which starve a crowd under ThreadSanitizer, and which would order its threads and hide races.
class OwnPools : public seal::MMProf {
    MemoryPoolHandle get_pool(seal::mm_prof_opt_t /*option*/) override {
        thread_local const MemoryPoolHandle pool = MemoryPoolHandle::New();
        return pool;
    }
};

class Crowd : public BackendTest {
    const seal::MMProfGuard pools_{std::make_unique<OwnPools>()};
};

INSTANTIATE_TEST_SUITE_P(, Crowd, testing::ValuesIn(every_backend()), testing::PrintToStringParamName());

constexpr std::size_t crowd_size = 32;

/// Runs `work(0)` to `work(count - 1)` on threads that start together, and joins their results.
std::string together(std::size_t count, const std::function<std::string(std::size_t)> &work) {
    std::promise<void> signal;
    const std::shared_future<void> start = signal.get_future();
    std::vector<std::future<std::string>> pending;
    pending.reserve(count);
    for (std::size_t thread = 0; thread < count; ++thread) {
        pending.push_back(std::async(std::launch::async, [&, thread, start] {
            start.wait();
            return work(thread);
        }));
    }
    signal.set_value();
    std::string results;
    for (auto &result : pending) {
        results += result.get();
    }
    return results;
}

/// Reads a const object in one of the ways that a program can. Any of them may be the one that downloads it.
Ciphertext read(const Rig &rig, const Ciphertext &shared, std::size_t way, const MemoryPoolHandle &pool) {
    Ciphertext copy(rig.context, pool);
    if (way % 3 == 0) {
        load(copy, rig, saved(shared));
    } else if (way % 3 == 1) {
        copy = shared;
    } else {
        sealjet::prefetch(rig.context, shared);
        rig.evaluator.negate(shared, copy);
    }
    return copy;
}

/// Each thread computes on shared operands, and passes its result to the next: as an object, or as saved bytes.
class Workshop {
public:
    Workshop(const Rig &rig, const State &operands) : rig_(rig), shared_(operands) {
        // On a device, these two are then nowhere else.
        rig.evaluator.add(operands.a, operands.a, shared_.a);
        rig.evaluator.negate(operands.a, shared_.out);
        for (Mailbox &mailbox : mailboxes_) {
            mailbox.received = mailbox.sent.get_future();
        }
    }

    std::string run() {
        return together(crowd_size, [&](std::size_t thread) { return finish(thread, start(thread)); });
    }

    std::string run_in_turn() {
        std::vector<Ciphertext> started(crowd_size);
        for (std::size_t thread = 0; thread < crowd_size; ++thread) {
            started[thread] = start(thread);
        }
        std::string results;
        for (std::size_t thread = 0; thread < crowd_size; ++thread) {
            results += finish(thread, started[thread]);
        }
        return results;
    }

private:
    struct Parcel {
        Ciphertext object;
        std::string bytes;
    };

    struct Mailbox {
        std::promise<Parcel> sent;
        std::future<Parcel> received;
    };

    Ciphertext start(std::size_t thread) {
        // If this thread throws, the broken promise ends its neighbour's wait.
        auto outbox = std::move(mailboxes_[(thread + 1) % crowd_size].sent);
        const auto pool = thread % 4 < 2 ? MemoryPoolHandle::ThreadLocal() : seal::MemoryManager::GetPool();
        const State &shared = shared_;
        const auto &evaluator = rig_.evaluator;

        Ciphertext mine = read(rig_, shared.a, thread, pool);
        evaluator.multiply_inplace(mine, shared.b, pool);
        evaluator.relinearize_inplace(mine, rig_.relin_keys(), pool);
        // Memory of a thread-local pool must stay with its thread, and a copy is in another pool.
        outbox.set_value(thread % 2 == 0 ? Parcel{mine, {}} : Parcel{{}, saved(mine)});
        evaluator.apply_galois_inplace(mine, Rig::rotation_element, rig_.rotation_key(), pool);
        return mine;
    }

    std::string finish(std::size_t thread, Ciphertext mine) {
        const State &shared = shared_;
        State own = shared;
        calls_[thread % calls_.size()].run(own);
        const std::uint64_t word = thread % 4 == 3 ? shared.out[thread] : 0;

        Parcel parcel = mailboxes_[thread].received.get();
        if (!parcel.bytes.empty()) {
            load(parcel.object, rig_, parcel.bytes);
        }
        rig_.evaluator.add_inplace(mine, parcel.object);
        return saved(mine) + saved(own.out) + saved(own.plain_out) + std::to_string(word);
    }

    const Rig &rig_;
    const Calls calls_ = computations(rig_, rig_.top());
    State shared_;
    std::array<Mailbox, crowd_size> mailboxes_;
};

/// Runs the workshop with stock SEAL, and then inside `around`.
void expect_stock_results(scheme_type scheme, const std::function<void(const std::function<void()> &)> &around) {
    const auto run = [&](auto manner) {
        // A context of its own, so that all threads meet its tables and keys for the first time together.
        Rig rig({scheme, 1024, {60, 40, 50}});
        return (Workshop(rig, make_state(rig, rig.top())).*manner)();
    };
    // Stock SEAL is slow under a sanitizer.
    static std::map<scheme_type, std::string> known;
    std::string &expected = known[scheme];
    if (expected.empty()) {
        expected = (fixtures::stock_seal(), run(&Workshop::run_in_turn));
    }
    sealjet::reset_statistics();
    around([&] { EXPECT_TRUE(run(&Workshop::run) == expected) << fixtures::scheme_name(scheme); });
}

TEST_P(Crowd, SharesSavesLoadsAndHandsOn) {
    for (const auto scheme : fixtures::schemes) {
        expect_stock_results(scheme, [](const auto &run) { run(); });
        expect_accelerated();
    }
}

TEST_P(Crowd, WorksWhileTheSettingsChange) {
    const ScopedSetting twiddles("SEALJET_TWIDDLES", "auto");
    const ScopedSetting cap("SEALJET_DEVICE_MEMORY", "auto");
    expect_stock_results(scheme_type::bgv, [&](const auto &run) {
        auto crowd = std::async(std::launch::async, run);
        const auto pause = [&] { return crowd.wait_for(std::chrono::milliseconds(1)) == std::future_status::timeout; };
        for (std::size_t turn = 0; pause(); ++turn) {
            const bool is_disturbed = sealjet::statistics().accelerated_calls > crowd_size && turn % 2 == 0;
            const ScopedSetting backend("SEALJET_BACKEND",
                                        is_disturbed ? (turn % 4 == 0 ? "off" : "cpu") : GetParam().backend);
            sealjet::configure("SEALJET_TWIDDLES", turn % 3 == 0 ? "memory" : "performance");
            sealjet::configure("SEALJET_DEVICE_MEMORY", turn % 5 == 0 ? "1M" : "auto");
            pause();
        }
        crowd.get();
    });
    const sealjet::Statistics counts = sealjet::statistics();
    EXPECT_GT(GetParam().on_device() ? counts.device_calls : counts.accelerated_calls, 0U);
}

class CappedCrowd : public Crowd {};

INSTANTIATE_TEST_SUITE_P(, CappedCrowd, testing::ValuesIn(device_backends()), testing::PrintToStringParamName());

TEST_P(CappedCrowd, EvictsEachOthersOperands) {
    constexpr std::uint64_t cap = 1 << 20;
    for (const auto scheme : {scheme_type::bfv, scheme_type::ckks}) {
        // Emptying this device shows what the process's other devices hold.
        const ScopedSetting capped("SEALJET_DEVICE_MEMORY", "1");
        const std::uint64_t elsewhere = sealjet::statistics().device_bytes;
        sealjet::configure("SEALJET_DEVICE_MEMORY", std::to_string(cap));
        expect_stock_results(scheme, [](const auto &run) { run(); });

        // A call finds no room while the others' operands fill the device, so some may go to the CPU.
        const sealjet::Statistics counts = sealjet::statistics();
        EXPECT_EQ(counts.declined_calls, 0U);
        EXPECT_GT(counts.device_calls, 0U);
        EXPECT_GT(counts.evicted_bytes, 0U);
        EXPECT_LE(counts.peak_device_bytes, elsewhere + cap);
    }
}

class Helpers : public Crowd {};

INSTANTIATE_TEST_SUITE_P(, Helpers, testing::Values(every_backend().front()), testing::PrintToStringParamName());

TEST_P(Helpers, AreSharedByThreadsInLargeSteps) {
    const ScopedSetting threads("SEALJET_THREADS", "6");
    Rig rig({scheme_type::ckks, 8192, {60, 40, 40, 40, 50}});
    const Ciphertext operand = rig.ciphertext(rig.top());
    const auto rotate = [&](std::size_t /*thread*/) {
        Ciphertext result;
        rig.rotate(operand, 1, rig.rotation_key(), result);
        return saved(result);
    };
    const std::string one = (fixtures::stock_seal(), rotate(0));
    for (int round = 0; round < 2; ++round) {
        EXPECT_TRUE(together(3, rotate) == std::string(one).append(one).append(one));
    }
    expect_accelerated();
}

} // namespace
} // namespace tests
