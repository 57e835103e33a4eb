// A host or a card that has little memory left.
#include "real_driver.h"
#include "support/backends.h"
#include "support/differential.h"
#include "support/process.h"

#include <malloc.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <future>
#include <iostream>
#include <optional>
#include <thread>

namespace tests {
namespace {

using seal::MemoryPoolHandle;

BACKEND_SUITE(GuestMemory, std::vector{every_backend().front()});

/// Raises the limit step by step, so that each allocation in turn is the one that is refused.
void compute_under_rising_limits(bool has_warm_pool) {
    // Otherwise malloc keeps what is freed, and serves later calls from that whatever the limit.
    mallopt(M_MMAP_THRESHOLD, 64 << 10);
    mallopt(M_ARENA_MAX, 1);
    sealjet::configure("SEALJET_THREADS", "3");
    Rig rig({scheme_type::bfv, 8192, {50, 50, 50, 50}});
    const Ciphertext operand = rig.ciphertext(rig.top());
    const std::string operand_bytes = saved(operand);
    const auto compute = [&](Ciphertext &target, const MemoryPoolHandle &pool) {
        rig.evaluator.multiply_inplace(target, operand, pool);
        rig.evaluator.relinearize_inplace(target, rig.relin_keys(), pool);
    };
    Ciphertext expected = operand;
    (fixtures::stock_seal(), compute(expected, seal::MemoryManager::GetPool()));

    int throws = 0;
    sealjet::reset_statistics();
    for (std::size_t margin = 0; margin < 64 * mebibyte && sealjet::statistics().accelerated_calls < 8;
         margin += mebibyte / 4) {
        Ciphertext target = operand;
        target.reserve(3);
        // SEAL's thread-safe pools can stay locked after a bad_alloc.
        const auto pool = has_warm_pool ? seal::MemoryManager::GetPool()
                                        : MemoryPoolHandle(std::make_shared<seal::util::MemoryPoolST>());
        try {
            (Limit(margin), compute(target, pool));
            EXPECT_TRUE(saved(target) == saved(expected)) << margin;
        } catch (const std::bad_alloc &) {
            ++throws;
        }
        EXPECT_TRUE(saved(operand) == operand_bytes);
    }
    EXPECT_GE(sealjet::statistics().accelerated_calls, 8U);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "out_of_host_memory", sealjet::statistics_json());
    // Stock SEAL needs no new memory with a warm pool.
    EXPECT_EQ(throws == 0, has_warm_pool);
}

TEST_P(GuestMemory, ACallThatIsRefusedMemoryIsLeftToSeal) {
    EXPECT_PASSES_IN_A_FRESH_PROCESS(compute_under_rising_limits(true));
}

TEST_P(GuestMemory, ACallThatSealHasNoMemoryForEitherThrows) {
    EXPECT_PASSES_IN_A_FRESH_PROCESS(compute_under_rising_limits(false));
}

BACKEND_SUITE(LoweredLimit, every_backend());

/// Makes calls with no limit, and reads their results under one that leaves no room at all.
void read_under_a_new_limit() {
    mallopt(M_MMAP_THRESHOLD, 64 << 10);
    mallopt(M_ARENA_MAX, 1);
    Rig rig({scheme_type::ckks, 16384, {50, 50, 50, 50}});
    const Ciphertext operand = rig.ciphertext(rig.top());
    const auto compute = [&] {
        std::vector<Ciphertext> results(12);
        rig.evaluator.square(operand, results[0]);
        rig.evaluator.relinearize_inplace(results[0], rig.relin_keys());
        for (std::size_t index = 1; index < results.size(); index++) {
            rig.evaluator.add(results[index - 1], results[0], results[index]);
        }
        results[5] = operand;
        results[6] = results[5];
        return results;
    };
    const std::vector<Ciphertext> expected = (fixtures::stock_seal(), compute());
    sealjet::reset_statistics();
    std::vector<Ciphertext> results = compute();
    std::size_t right = 0;
    {
        const Limit limit(0);
        for (std::size_t index = results.size(); index-- > 0;) {
            const auto &words = expected[index].dyn_array();
            right += std::equal(words.cbegin(), words.cend(), results[index].data()) ? 1 : 0;
        }
    }
    EXPECT_EQ(right, results.size());
    EXPECT_EQ(sealjet::statistics().accelerated_calls, 13U);
}

TEST_P(LoweredLimit, KeepsNoResultFromBeingRead) {
    EXPECT_PASSES_IN_A_FRESH_PROCESS(read_under_a_new_limit());
}

void overwrite_an_operand_under_a_new_limit() {
    mallopt(M_MMAP_THRESHOLD, 64 << 10);
    Rig rig({scheme_type::ckks, 16384, {50, 50, 50, 50}});
    Ciphertext operand = rig.ciphertext(rig.top());
    Ciphertext result = rig.ciphertext(rig.top());
    Ciphertext expected;
    (fixtures::stock_seal(), rig.evaluator.multiply(result, operand, expected));
    rig.evaluator.multiply_inplace(result, operand);
    (Limit(0), *operand.data() = 0);
    EXPECT_TRUE(saved(result) == saved(expected));
}

TEST_P(LoweredLimit, KeepsAPendingResultItsOperand) {
    EXPECT_PASSES_IN_A_FRESH_PROCESS(overwrite_an_operand_under_a_new_limit());
}

void let_a_crowd_go_idle() {
    constexpr std::size_t crowd = 32;
    sealjet::configure("SEALJET_THREADS", "1");
    Rig rig({scheme_type::bfv, 16384, std::vector<int>(6, 50)});
    std::vector<Ciphertext> operands(crowd + 1, rig.ciphertext(rig.top(), 3));
    for (Ciphertext &operand : operands) {
        operand.resize(2);
    }
    rig.evaluator.square_inplace(operands.back());
    const Usage before;
    std::promise<void> end;
    std::vector<std::future<void>> calls;
    std::vector<std::thread> threads;
    const auto work = [ended = end.get_future().share(), &rig](Ciphertext *operand, std::promise<void> call) {
        rig.evaluator.square_inplace(*operand);
        call.set_value();
        ended.wait();
    };
    for (std::size_t thread = 0; thread < crowd; ++thread) {
        std::promise<void> call;
        calls.push_back(call.get_future());
        threads.emplace_back(work, &operands[thread], std::move(call));
    }
    for (const auto &call : calls) {
        call.wait();
    }
    // Each call has had 3 MiB of scratch memory.
    EXPECT_LT(Usage().resident, before.resident + 32 * mebibyte);
    end.set_value();
    for (std::thread &thread : threads) {
        thread.join();
    }
    expect_accelerated();
}

TEST_P(GuestMemory, IdleThreadsKeepNoScratch) {
    EXPECT_PASSES_IN_A_FRESH_PROCESS(let_a_crowd_go_idle());
}

BACKEND_SUITE(GuestCap, device_backends());

void hold_ten_times_the_cap() {
    constexpr std::size_t cap = 8 * mebibyte;
    sealjet::configure("SEALJET_DEVICE_MEMORY", std::to_string(cap));
    Rig rig({scheme_type::ckks, 4096, {50, 50, 50, 50, 50}});
    const Ciphertext seed = rig.ciphertext(rig.top());
    Ciphertext first;
    rig.evaluator.negate(seed, first);
    saved(first);

    const Usage before;
    std::vector<Ciphertext> results(10 * cap / (8 * seed.dyn_array().size()));
    for (Ciphertext &result : results) {
        rig.evaluator.add(seed, seed, result);
    }
    EXPECT_GT(sealjet::statistics().evicted_bytes, 8 * cap);
    const auto is_lean = [&] {
        const std::string expected = saved(results.front());
        const auto is_right = [&](const Ciphertext &result) { return saved(result) == expected; };
        return std::all_of(results.begin(), results.end(), is_right) &&
               Usage().resident < before.resident + 10 * cap * 5 / 4;
    };
    const pid_t child = fork();
    if (child == 0) {
        _exit(is_lean() ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_TRUE(is_lean()) << (Usage().resident - before.resident) / mebibyte << " MiB";
}

TEST_P(GuestCap, EvictedResultsTakeLittleMoreHostMemoryThanStocks) {
    EXPECT_PASSES_IN_A_FRESH_PROCESS(hold_ten_times_the_cap());
}

TEST_P(GuestCap, ATransparentResultIsRefusedUnderAnyCap) {
    Rig rig({scheme_type::bfv, 1024, {50, 50, 50}});
    const Ciphertext operand = rig.ciphertext(rig.top());
    const auto subtract = [&] {
        // The copy keeps the old words on the device, so that they leave the check no room.
        Ciphertext result;
        rig.evaluator.negate(operand, result);
        const Ciphertext copy = result;
        rig.evaluator.sub_inplace(result, result);
    };
    const std::string expected = (fixtures::stock_seal(), exception_from(subtract));
    for (int kibibytes = 64; kibibytes <= 160; kibibytes += 2) {
        const fixtures::ScopedSetting cap("SEALJET_DEVICE_MEMORY", std::to_string(kibibytes) + "K");
        EXPECT_EQ(exception_from(subtract), expected) << kibibytes;
    }
    EXPECT_GT(sealjet::statistics().device_calls, 0U);
}

/// Takes a card's memory with plain allocations, as another program would.
class Neighbour {
public:
    explicit Neighbour(std::size_t left) {
        void *context = nullptr;
        EXPECT_EQ(call_driver("cuDevicePrimaryCtxRetain", &context, std::stoi(sealjet::setting("SEALJET_DEVICE"))), 0);
        EXPECT_EQ(call_driver("cuCtxPushCurrent_v2", context), 0);
        for (std::size_t bytes = 1024 * mebibyte; bytes >= 2 * mebibyte; bytes /= 2) {
            void *block = nullptr;
            while (free_bytes() >= left + bytes && call_driver("cuMemAlloc_v2", &block, bytes) == 0) {
                blocks_.push_back(block);
            }
        }
        EXPECT_LT(free_bytes(), left + 16 * mebibyte);
    }
    Neighbour(const Neighbour &) = delete;
    Neighbour &operator=(const Neighbour &) = delete;
    ~Neighbour() {
        for (void *block : blocks_) {
            call_driver("cuMemFree_v2", block);
        }
        void *context = nullptr;
        call_driver("cuCtxPopCurrent_v2", &context);
    }

private:
    static std::size_t free_bytes() {
        std::size_t free = 0;
        std::size_t total = 0;
        call_driver("cuMemGetInfo_v2", &free, &total);
        return free;
    }

    std::vector<void *> blocks_;
};

BACKEND_SUITE(GuestCard, std::vector{device_backends().back()});

/// Piles up 400 MiB of results, and then needs kernels that nothing has loaded yet.
void compute_in_little_room() {
    Rig rig({scheme_type::bfv, 32768, {50, 50, 50}});
    const Ciphertext operand = rig.ciphertext(rig.top());
    const auto program = [&](const Ciphertext &input) {
        Ciphertext result;
        rig.evaluator.square(input, result);
        rig.evaluator.relinearize_inplace(result, rig.relin_keys());
        rig.rotate(Ciphertext(result), 1, rig.rotation_key(), result);
        rig.evaluator.mod_switch_to_next_inplace(result);
        return saved(result);
    };
    Ciphertext negated;
    const std::string expected = (fixtures::stock_seal(), rig.evaluator.negate(operand, negated), program(negated));
    std::vector<Ciphertext> pile(400);
    for (Ciphertext &result : pile) {
        rig.evaluator.negate(operand, result);
    }
    EXPECT_TRUE(program(pile.front()) == expected);
    // A new thread needs streams and page-locked memory.
    std::thread([&] { EXPECT_TRUE(saved(pile[398]) == saved(negated) && program(pile.back()) == expected); }).join();
    const auto counts = sealjet::statistics();
    std::cout << counts.device_calls << " of " << counts.accelerated_calls << " calls ran on the card\n";
}

TEST_P(GuestCard, ThatAnotherProcessHasFilledStillServes) {
    // The fresh process runs this test from its start, and must not fill the card itself.
    constexpr const char *mark = "CARD_IS_FILLED";
    std::optional<Neighbour> neighbour;
    if (std::getenv(mark) == nullptr) {
        neighbour.emplace(700 * mebibyte);
        setenv(mark, "1", 1);
    }
    const auto checks = [] {
        compute_in_little_room();
        EXPECT_GT(sealjet::statistics().device_calls, 0U);
    };
    EXPECT_PASSES_IN_A_FRESH_PROCESS(checks());
    unsetenv(mark);
}

TEST_P(GuestCard, ThatHasNothingLeftIsUsedAgainLater) {
    (Neighbour(0), compute_in_little_room());
    sealjet::reset_statistics();
    compute_in_little_room();
    expect_accelerated();
}

} // namespace
} // namespace tests
