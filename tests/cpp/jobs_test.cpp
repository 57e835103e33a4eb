// What becomes of recorded calls once they leave their tape: who runs them, how often, and what is compiled.
#include "support/backends.h"
#include "support/calls.h"
#include "support/process.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <thread>

namespace tests {
namespace {

BACKEND_SUITE(Jobs, every_backend());
BACKEND_SUITE(Pace, std::vector{every_backend().front()});

/// More calls than any tape takes.
constexpr std::size_t many_terms = 2100;

struct Table {
    Rig rig{{scheme_type::ckks, 1024, {50, 55}}};
    State s = fixtures::unexposed(make_state(rig, rig.top()));

    /// Records a sum of products, and leaves it unread.
    Ciphertext row(std::size_t terms, const Plaintext &weight) const {
        Ciphertext sum;
        Ciphertext term;
        rig.evaluator.multiply_plain(s.b, weight, sum);
        for (std::size_t number = 1; number < terms; number++) {
            rig.evaluator.multiply_plain(s.a, weight, term);
            rig.evaluator.add_inplace(sum, term);
        }
        return sum;
    }

    std::string stocks_row(std::size_t terms) const { return fixtures::stock_seal(), saved(row(terms, s.plain)); }
};

TEST_P(Jobs, ThreadsThatNeedOneValueComputeItOnce) {
    Rig rig({scheme_type::ckks, 1024, {50, 40, 55}});
    const State s = fixtures::unexposed(make_state(rig, rig.top()));
    constexpr std::size_t crowd = 8;
    const auto share_powers = [&] {
        std::vector<Ciphertext> powers(4);
        for (std::size_t index = 0; index < powers.size(); index++) {
            rig.evaluator.multiply(index == 0 ? s.a : powers[index - 1], s.b, powers[index]);
            rig.evaluator.relinearize_inplace(powers[index], rig.relin_keys());
            powers[index].scale() = s.a.scale();
        }
        const auto add_up = [&] {
            Ciphertext sum;
            rig.evaluator.add_many(powers, sum);
            return saved(sum);
        };
        std::vector<std::future<std::string>> sums(crowd);
        std::generate(sums.begin(), sums.end(), [&] { return std::async(std::launch::async, add_up); });
        std::string all;
        for (auto &sum : sums) {
            all += sum.get();
        }
        return all;
    };
    const std::string expected = (fixtures::stock_seal(), share_powers());
    sealjet::reset_statistics();
    EXPECT_TRUE(share_powers() == expected);
    EXPECT_EQ(count_of("fused_source"), 4U) << "each product is formed in one relinearization";
    EXPECT_EQ(count_of("flushes"), 1 + crowd);
    expect_accelerated();
}

TEST_P(Jobs, AShapeThatRepeatsIsCompiledOnceAndTakesNewData) {
    const Table table;
    const auto weighted_row = [&](double weight) {
        Plaintext constant;
        table.rig.encoder().encode(weight, Rig::scale, constant);
        const Ciphertext sum = table.row(5, constant);
        constant.release();
        return saved(sum);
    };
    for (int round = 0; round < 3; round++) {
        const std::string expected = (fixtures::stock_seal(), weighted_row(round + 0.5));
        sealjet::reset_statistics();
        EXPECT_TRUE(weighted_row(round + 0.5) == expected);
        EXPECT_EQ(count_of("scalar"), 5U);
        EXPECT_EQ(count_of("cached_program"), round == 0 ? 0U : 1U);
    }
}

TEST_P(Jobs, TheRowsOfALongScanShareTheirPrograms) {
    const Table table;
    sealjet::reset_statistics();
    std::vector<Ciphertext> rows(60);
    std::generate(rows.begin(), rows.end(), [&] { return table.row(101, table.s.plain); });
    EXPECT_TRUE(saved(rows.front()) == saved(rows.back()));
    EXPECT_GE(count_of("flushes"), 5U);
    EXPECT_GE(count_of("cached_program") + 3, count_of("flushes"));
}

TEST_P(Jobs, AConstantStaysAScalarAfterAFlushAndOnAnotherThread) {
    const Table table;
    Plaintext constant;
    const auto use_elsewhere = [&] {
        table.rig.encoder().encode(2.5, Rig::scale, constant);
        sealjet::reset_statistics();
        return std::async(std::launch::async, [&] { return saved(table.row(3, constant)); }).get();
    };
    const std::string expected = (fixtures::stock_seal(), use_elsewhere());
    EXPECT_TRUE(use_elsewhere() == expected);
    EXPECT_EQ(count_of("scalar"), 3U);
    EXPECT_EQ(count_of("flushes"), 1U) << "the constant's own words are never written";
}

TEST_P(Jobs, AnEncodingThatIsLoweredAgainAndAgainIsNotEncodedEachTime) {
    Rig rig({scheme_type::ckks, 1024, {50, 40, 55}});
    const Call lower = CALL({
        rig.encoder().encode(s.values, Rig::scale, s.plain);
        for (int round = 0; round < 5; round++) {
            rig.evaluator.mod_switch_to_next(s.plain, s.plain_out);
        }
        std::async(std::launch::async, [&] { rig.evaluator.mod_switch_to_next(s.plain, s.plain_out); }).get();
    });
    expect_same_as_stock(rig, make_state(rig, rig.top()), {lower}, Start::on_host);
    EXPECT_EQ(count_of("short_encoding"), 1U);
}

/// Whether `work` leads an executor to run a job. The thread that needs a job first runs it, so this leaves it some
/// time.
template <typename Work>
bool reaches_an_executor(const Work &work) {
    sealjet::reset_statistics();
    for (int attempt = 0; attempt < 8 && count_of("background_run") == 0; attempt++) {
        work([&] { std::this_thread::sleep_for(std::chrono::milliseconds(10 << attempt)); });
    }
    return count_of("background_run") > 0;
}

void run_in_the_background() {
    sealjet::configure("SEALJET_THREADS", "2");
    Table table;
    const std::string expected = table.stocks_row(many_terms);
    EXPECT_TRUE(reaches_an_executor([&](const auto &pause) {
        const Ciphertext sum = table.row(many_terms, table.s.plain);
        pause();
        EXPECT_TRUE(saved(sum) == expected);
    }));

    sealjet::configure("SEALJET_THREADS", "1");
    sealjet::reset_statistics();
    table.row(many_terms, table.s.plain);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    EXPECT_GT(count_of("flushes"), 0U);
    EXPECT_EQ(count_of("background_run"), 0U);

    // The job may be reading the operands just as they are written.
    sealjet::configure("SEALJET_THREADS", "2");
    const Ciphertext sum = table.row(many_terms, table.s.plain);
    table.s.a[0] = table.s.b[0] = table.s.plain[0] = 1;
    EXPECT_TRUE(saved(sum) == expected);
}

TEST_P(Jobs, AnExecutorRunsAFullTapeUnlessThereIsToBeOneThread) {
    EXPECT_PASSES_IN_A_FRESH_PROCESS(run_in_the_background());
}

void fork_and_exit_beside_an_executor() {
    sealjet::configure("SEALJET_THREADS", "2");
    static const Table table;
    static const std::string expected = table.stocks_row(many_terms);
    static Ciphertext sum = table.row(many_terms, table.s.plain);
    const pid_t child = fork();
    if (child == 0) {
        const std::uint64_t flushes = count_of("flushes");
        const bool is_ready = saved(sum) == expected && count_of("flushes") == flushes;
        _exit(is_ready && saved(table.row(many_terms, table.s.plain)) == expected ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);

    (void)std::atexit([] { saved(sum) == expected ? void() : _exit(EXIT_FAILURE); });
    sum = table.row(many_terms, table.s.plain);
}

TEST_P(Jobs, AreFinishedBeforeAForkAndOutlastExit) {
    EXPECT_PASSES_IN_A_FRESH_PROCESS(fork_and_exit_beside_an_executor());
}

TEST_P(Pace, SmallCallsThatAreEachReadRunAtOnceUntilThatChanges) {
    Table table;
    const auto read_each = [&] {
        std::string all;
        for (int round = 0; round < 200; round++) {
            table.rig.evaluator.multiply_plain(table.s.a, table.s.plain, table.s.out);
            all += saved(table.s.out);
        }
        return all + saved(table.row(300, table.s.plain));
    };
    const std::string expected = (fixtures::stock_seal(), read_each());
    sealjet::reset_statistics();
    EXPECT_TRUE(read_each() == expected);
    EXPECT_LE(count_of("flushes"), 8U);
    EXPECT_GE(count_of("fused_call"), 500U);
    expect_accelerated();
}

TEST_P(Pace, SumsInPlaceAndAddedConstantsNeedNoFlush) {
    Rig rig({scheme_type::bfv, 4096, {50, 40, 55}});
    const Plaintext one("1");
    const Call alternating = CALL({
        rig.evaluator.add(s.a, s.b, s.out);
        for (int round = 0; round < 50; round++) {
            rig.evaluator.add_plain_inplace(s.out, one);
            rig.evaluator.add_inplace(s.out, s.b);
        }
    });
    expect_same_as_stock(rig, make_state(rig, rig.top()), {alternating}, Start::on_host);
    EXPECT_LE(count_of("flushes"), 1U);
}

} // namespace
} // namespace tests
