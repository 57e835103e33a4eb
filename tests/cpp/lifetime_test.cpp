// Results that outlive their context, the process's fork, or main.
#include "support/backends.h"
#include "support/differential.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <iostream>
#include <memory>
#include <thread>

namespace tests {
namespace {

/// A result that only the backend has, with what stock SEAL saves for it and for its rotation.
struct Pending {
    Pending() {
        const Ciphertext operand = rig.ciphertext(rig.top());
        {
            const auto stock = fixtures::stock_seal();
            const Ciphertext once = rotated(operand);
            expected = {saved(once), saved(rotated(once))};
        }
        sealjet::reset_statistics();
        result = rotated(operand);
        expect_accelerated();
    }

    Ciphertext rotated(const Ciphertext &operand) const {
        Ciphertext destination;
        rig.rotate(operand, 1, rig.rotation_key(), destination);
        return destination;
    }

    bool can_be_used() const { return saved(rotated(result)) == expected[1] && saved(result) == expected[0]; }

    Rig rig{{scheme_type::ckks, 8192, {50, 40, 40, 60}}};
    std::array<std::string, 2> expected;
    Ciphertext result;
};

/// In a fresh process it is constructed before the device starts, and so destroyed after sealjet has left it.
struct LastObject {
    ~LastObject() {
        try {
            if (pending != nullptr) {
                std::cerr << (pending->can_be_used() ? "right" : "wrong") << " after main\n";
            }
        } catch (...) {
            std::abort();
        }
    }

    std::unique_ptr<Pending> pending;
};

/// The first call constructs it.
LastObject &last_object() {
    // SEAL's memory manager has to outlast it.
    (void)seal::MemoryManager::GetPool();
    static LastObject object;
    return object;
}

class Lifetime : public BackendTest {
public:
    static void SetUpTestSuite() { last_object(); }
};

INSTANTIATE_TEST_SUITE_P(, Lifetime, testing::ValuesIn(every_backend()), testing::PrintToStringParamName());

TEST_P(Lifetime, AResultOutlivesItsContext) {
    auto pending = std::make_unique<Pending>();
    const Ciphertext result = pending->result;
    const std::string expected = pending->expected[0];
    pending.reset();
    // Another context reuses the first one's memory.
    EXPECT_TRUE(Pending().can_be_used());
    EXPECT_TRUE(saved(result) == expected);
}

TEST_P(Lifetime, ParentAndChildBothGoOnAfterAFork) {
    const Pending pending;
    // The fork may find this thread anywhere in sealjet. Its pool is its own, since SEAL's locks do not survive a fork.
    std::atomic<bool> is_over{false};
    std::thread busy([&, copy = Ciphertext(pending.result, seal::MemoryPoolHandle::New())]() mutable {
        while (!is_over) {
            pending.rig.evaluator.negate_inplace(copy);
        }
    });
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(pending.can_be_used() && sealjet::statistics().backend == "cpu" ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    is_over = true;
    busy.join();
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
    EXPECT_TRUE(pending.can_be_used());
    EXPECT_EQ(sealjet::statistics().backend, GetParam().backend);
}

[[noreturn]] void exit_with_a_result() {
    last_object().pending = std::make_unique<Pending>();
    std::exit(EXIT_SUCCESS);
}

TEST_P(Lifetime, AStaticObjectComputesAfterMain) {
    testing::GTEST_FLAG(death_test_style) = "threadsafe";
    EXPECT_EXIT(exit_with_a_result(), testing::ExitedWithCode(EXIT_SUCCESS), "right after main");
}

} // namespace
} // namespace tests
