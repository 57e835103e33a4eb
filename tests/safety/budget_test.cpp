// With default settings a program's peak is at most 1.25 times stock's and 64 MiB, whatever its size.
#include "support/backends.h"
#include "support/differential.h"
#include "support/process.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <thread>

namespace tests {
namespace {

// The emulator's memory would count as the host's.
BACKEND_SUITE(Budget, std::vector{every_backend().front()});

/// A ciphertext takes 384 KiB.
struct Operands {
    Rig rig{{scheme_type::ckks, 8192, {50, 40, 40, 50}}};
    const seal::Evaluator &ev = rig.evaluator;
    const Plaintext weight = fixtures::unexposed(rig.plaintext(rig.top()));
    const std::string bytes = saved(rig.ciphertext(rig.top()));

    void load(Ciphertext &target) const {
        target.load(rig.context, reinterpret_cast<const seal::seal_byte *>(bytes.data()), bytes.size());
    }

    std::vector<Ciphertext> table(std::size_t rows) const {
        std::vector<Ciphertext> all(rows);
        std::for_each(all.begin(), all.end(), [&](Ciphertext &row) { load(row); });
        return all;
    }
};

/// It returns a digest of its results.
using Program = std::function<std::size_t(Operands &, std::size_t size)>;

std::size_t digest(const std::vector<Ciphertext> &results) {
    std::size_t all = 0;
    for (const Ciphertext &result : results) {
        all = 31 * all + std::hash<std::string>{}(saved(result));
    }
    return all;
}

struct Result {
    std::size_t digest = 0;
    std::size_t peak = 0;
    std::size_t at_end = 0;
    std::uint64_t accelerated_calls = 0;
};

/// Runs the program in a child, and counts the memory beyond what that starts with.
Result measure(const char *backend, const Program &program, std::size_t size) {
    std::array<int, 2> ends = {};
    Result result;
    EXPECT_EQ(pipe(ends.data()), 0);
    if (fork() == 0) {
        sealjet::configure("SEALJET_BACKEND", backend);
        sealjet::reset_statistics();
        const std::size_t before = Usage().resident;
        std::ofstream("/proc/self/clear_refs") << 5;
        Operands operands;
        result = {program(operands, size), 0, Usage().resident, sealjet::statistics().accelerated_calls};
        std::ifstream status("/proc/self/status");
        for (std::string word; status >> word && !(word == "VmHWM:" && status >> result.peak);) {
        }
        result.peak = 1024 * result.peak - before;
        result.at_end -= std::min(before, result.at_end);
        _exit(write(ends[1], &result, sizeof result) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    close(ends[1]);
    EXPECT_EQ(read(ends[0], &result, sizeof result), static_cast<ssize_t>(sizeof result));
    close(ends[0]);
    wait(nullptr);
    return result;
}

void compare_with_stock(std::size_t least_size, const Program &program) {
    const auto bound = [](std::size_t stocks) { return stocks + stocks / 4 + 64 * mebibyte; };
    for (const std::size_t size : {least_size, 10 * least_size}) {
        const Result stock = measure("off", program, size);
        const Result ours = measure("cpu", program, size);
        EXPECT_EQ(ours.digest, stock.digest) << size;
        EXPECT_GE(ours.accelerated_calls, size);
        EXPECT_LE(ours.peak, bound(stock.peak)) << size;
        EXPECT_LE(ours.at_end, bound(stock.at_end)) << size;
    }
}

/// In a fresh process, so that no earlier test has left memory in SEAL's pool for the children to use.
#define EXPECT_WITHIN_BUDGET(size, program) EXPECT_PASSES_IN_A_FRESH_PROCESS(compare_with_stock(size, program))

/// With `is_weighted`, each term is a product, which is always recorded.
Ciphertext running_sum(const Operands &o, std::size_t terms, bool is_weighted) {
    Ciphertext sum;
    Ciphertext next;
    for (std::size_t term = 0; term < terms; term++) {
        o.load(next);
        is_weighted ? o.ev.multiply_plain_inplace(next, o.weight) : void();
        term == 0 ? void(sum = next) : o.ev.add_inplace(sum, next);
    }
    return sum;
}

TEST_P(Budget, HoldsForARunningSumOfLoads) {
    const Program sums = [](Operands &o, std::size_t terms) {
        return digest({running_sum(o, terms, false), running_sum(o, terms, true)});
    };
    EXPECT_WITHIN_BUDGET(100, sums);
}

TEST_P(Budget, HoldsForACrowdWhoseOperandsGoBeforeTheyAreUsed) {
    const Program crowd = [](Operands &o, std::size_t terms) {
        std::vector<Ciphertext> sums(32);
        std::vector<std::thread> threads;
        const std::string weight_bytes = saved(o.weight);
        const auto add_up = [&](Ciphertext *sum) {
            // SEAL's shared pool spins, which takes long where threads outnumber cores.
            const auto pool = seal::MemoryPoolHandle::New();
            Ciphertext factor(pool);
            Ciphertext term(pool);
            Plaintext weight(pool);
            o.load(factor);
            for (std::size_t number = 0; number < terms; number++) {
                tests::load(weight, o.rig, weight_bytes);
                o.ev.multiply_plain(factor, weight, term);
                number == 0 ? void(*sum = term) : o.ev.add_inplace(*sum, term);
            }
        };
        std::transform(sums.begin(), sums.end(), std::back_inserter(threads),
                       [&](Ciphertext &sum) { return std::thread(add_up, &sum); });
        std::for_each(threads.begin(), threads.end(), [](std::thread &thread) { thread.join(); });
        return digest(sums);
    };
    EXPECT_WITHIN_BUDGET(10, crowd);
}

TEST_P(Budget, HoldsForTheSquaresOfManyDifferences) {
    const Program pairs = [](Operands &o, std::size_t count) {
        const std::vector<Ciphertext> points = {o.rig.ciphertext(o.rig.top()), o.rig.ciphertext(o.rig.top())};
        Ciphertext sum;
        Ciphertext square;
        for (std::size_t pair = 0; pair < count; pair++) {
            o.ev.sub(points[pair % 2], points[1 - pair % 2], square);
            o.ev.square_inplace(square);
            pair == 0 ? void(sum = square) : o.ev.add_inplace(sum, square);
        }
        return digest({sum});
    };
    EXPECT_WITHIN_BUDGET(140, pairs);
}

TEST_P(Budget, HoldsForCopiesAtTheLastLevel) {
    const Program copies = [](Operands &o, std::size_t count) {
        std::vector<Ciphertext> kept;
        Ciphertext next;
        while (kept.size() < count) {
            o.load(next);
            o.ev.mod_switch_to_inplace(next, o.rig.context.last_parms_id());
            kept.push_back(next);
        }
        return digest(kept);
    };
    EXPECT_WITHIN_BUDGET(100, copies);
}

TEST_P(Budget, HoldsForATableThatIsUpdatedInPlace) {
    const Program update = [](Operands &o, std::size_t rows) {
        std::vector<Ciphertext> table = o.table(rows);
        std::for_each(table.begin(), table.end(), [&](Ciphertext &row) { o.ev.multiply_plain_inplace(row, o.weight); });
        return digest(table);
    };
    EXPECT_WITHIN_BUDGET(100, update);
}

TEST_P(Budget, HoldsForASnapshotOfATableThatThenChanges) {
    const Program update = [](Operands &o, std::size_t rows) {
        std::vector<Ciphertext> table = o.table(rows);
        std::vector<Ciphertext> snapshot = o.table(rows);
        std::copy(table.begin(), table.end(), snapshot.begin());
        std::for_each(table.begin(), table.end(), [&](Ciphertext &row) { o.ev.multiply_plain_inplace(row, o.weight); });
        return digest(table) + digest(snapshot);
    };
    EXPECT_WITHIN_BUDGET(60, update);
}

TEST_P(Budget, HoldsAfterAPoolHasGone) {
    const Program job = [](Operands &o, std::size_t rows) {
        const auto pool = seal::MemoryPoolHandle::New();
        std::vector<Ciphertext> table;
        while (table.size() < rows) {
            o.load(table.emplace_back(pool));
        }
        std::for_each(table.begin(), table.end(), [&](Ciphertext &row) { o.ev.multiply_plain_inplace(row, o.weight); });
        return digest(table);
    };
    EXPECT_WITHIN_BUDGET(100, job);
}

void record_under_a_limit(std::size_t margin, bool is_ample) {
    const Limit limit(margin);
    const Operands o;
    const std::vector<Ciphertext> factors = o.table(3);
    Ciphertext sum = factors[0];
    sealjet::reset_statistics();
    for (const Ciphertext &factor : factors) {
        Ciphertext term;
        o.ev.multiply(factor, factors[0], term);
        term.scale() = sum.scale();
        o.ev.add_inplace(sum, term);
    }
    EXPECT_EQ(count_of("fused_call") > 0, is_ample);
    EXPECT_EQ(count_of("calls_near_memory_limit") == 0, is_ample);
    EXPECT_EQ(sealjet::statistics_json().find("ulimit") == std::string::npos, is_ample);
}

TEST_P(Budget, RecordingStopsOnlyNearALimitAndTheStatisticsSaySo) {
    EXPECT_PASSES_IN_A_FRESH_PROCESS(record_under_a_limit(std::size_t{1} << 40, true));
    EXPECT_PASSES_IN_A_FRESH_PROCESS(record_under_a_limit(256 * mebibyte, false));
}

} // namespace
} // namespace tests
