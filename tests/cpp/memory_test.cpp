// Device memory under a cap, and over time.
#include "support/backends.h"
#include "support/differential.h"

#include <algorithm>
#include <set>

namespace tests {
namespace {

BACKEND_SUITE(Memory, device_backends());

constexpr std::uint64_t cap = 2 << 20;

/// A ciphertext takes 96 KiB and a key 384 KiB.
Parameters parameters() {
    return {scheme_type::ckks, 2048, {55, 40, 40, 60}};
}

/// Holds ten times the cap in results, and three times the cap in keys, and then uses them all again.
std::string large_working_set(const Rig &rig, const Ciphertext &seed, const seal::GaloisKeys &keys,
                              const std::vector<std::uint32_t> &elements) {
    std::vector<Ciphertext> results(10 * cap / (96 << 10) + 1, seed);
    for (std::size_t index = 1; index < results.size(); ++index) {
        rig.evaluator.add(results[index - 1], seed, results[index]);
    }
    Ciphertext sum = seed;
    for (std::size_t index = 0; index < results.size(); ++index) {
        if (index < 2 * elements.size()) {
            rig.evaluator.apply_galois_inplace(sum, elements[index % elements.size()], keys);
        }
        rig.evaluator.add_inplace(sum, results[index]);
    }
    return saved(sum) + saved(results[1]);
}

TEST_P(Memory, AWorkingSetOfTenTimesTheCapFinishesOnTheDevice) {
    Rig rig(parameters());
    std::vector<std::uint32_t> elements;
    for (std::uint32_t element = 3; elements.size() < 16; element += 2) {
        elements.push_back(element);
    }
    const seal::GaloisKeys keys = rig.make_galois_keys(elements, 1);
    const Ciphertext seed = rig.ciphertext(rig.top());
    const std::string expected = (fixtures::stock_seal(), large_working_set(rig, seed, keys, elements));

    // Emptying this device shows what the process's other devices hold.
    const fixtures::ScopedSetting capped("SEALJET_DEVICE_MEMORY", "1");
    const std::uint64_t elsewhere = sealjet::statistics().device_bytes;
    sealjet::configure("SEALJET_DEVICE_MEMORY", std::to_string(cap));
    sealjet::reset_statistics();
    EXPECT_TRUE(large_working_set(rig, seed, keys, elements) == expected);
    const sealjet::Statistics counts = sealjet::statistics();
    expect_accelerated();
    EXPECT_GT(counts.evicted_bytes, 9 * cap);
    EXPECT_LE(counts.peak_device_bytes, elsewhere + cap);
}

TEST_P(Memory, AScanThatDoesNotFitUploadsLittleMoreThanTheExcess) {
    Rig rig(parameters());
    const Ciphertext query = rig.ciphertext(rig.top());
    constexpr std::uint64_t entry_bytes = 48 << 10;
    constexpr std::uint64_t room = 15 << 20;
    std::vector<Plaintext> database(358);
    std::generate(database.begin(), database.end(), [&] { return rig.plaintext(rig.top()); });
    const auto scan = [&] {
        Ciphertext sum;
        Ciphertext term;
        for (const Plaintext &entry : database) {
            rig.evaluator.multiply_plain(query, entry, term);
            sum.size() == 0 ? void(sum = term) : rig.evaluator.add_inplace(sum, term);
        }
        return saved(sum);
    };
    const std::string expected = (fixtures::stock_seal(), scan());

    const fixtures::ScopedSetting capped("SEALJET_DEVICE_MEMORY", std::to_string(room));
    for (int pass = 0; pass < 5; pass++) {
        sealjet::reset_statistics();
        EXPECT_TRUE(scan() == expected);
    }
    // Tables and the calls' own memory take some of the room, and an eviction frees a 32nd of it at once.
    const std::uint64_t excess = database.size() * entry_bytes - room;
    EXPECT_GE(sealjet::statistics().bytes_uploaded, excess);
    EXPECT_LE(sealjet::statistics().bytes_uploaded, excess + room / 8);
}

/// Afterwards the statistics are those of the rotation under the cap.
void expect_stocks_rotation_under(const std::string &cap, Rig &rig) {
    const Ciphertext operand = rig.ciphertext(rig.top());
    const auto rotated = [&] {
        Ciphertext result;
        rig.rotate(operand, 1, rig.rotation_key(), result);
        return saved(result);
    };
    const std::string expected = (fixtures::stock_seal(), rotated());

    const fixtures::ScopedSetting capped("SEALJET_DEVICE_MEMORY", cap);
    sealjet::reset_statistics();
    EXPECT_TRUE(rotated() == expected) << cap;
}

TEST_P(Memory, ACallThatCannotFitRunsOnTheCpu) {
    Rig rig(parameters());
    expect_stocks_rotation_under("256K", rig);
    EXPECT_EQ(sealjet::statistics().backend, "cpu");
    EXPECT_EQ(sealjet::statistics().declined_calls, 0U);
}

TEST_P(Memory, ARotationEndsUnderEveryCap) {
    std::set<std::uint64_t> device_calls;
    for (std::size_t kib = 32; kib <= 512; kib += 16) {
        Rig rig({scheme_type::ckks, 1024, {50, 40, 50}});
        expect_stocks_rotation_under(std::to_string(kib) + "K", rig);
        device_calls.insert(sealjet::statistics().device_calls);
    }
    EXPECT_EQ(device_calls, (std::set<std::uint64_t>{0, 1})) << "the caps have to range from too small to enough";
}

TEST_P(Memory, OneResultOfEachBatchDoesNotKeepTheBatchsMemory) {
    Rig rig({scheme_type::bfv, 1024, {50, 50, 50}});
    const Ciphertext operand = fixtures::unexposed(rig.ciphertext(rig.top()));
    constexpr std::uint64_t result_bytes = 32 << 10;
    constexpr std::uint64_t room = 32 << 20;
    const auto keep_one_of_each = [&](std::size_t batches) {
        std::vector<Ciphertext> kept;
        while (kept.size() < batches) {
            std::vector<Ciphertext> batch(16, operand);
            std::for_each(batch.begin(), batch.end(),
                          [&](auto &value) { rig.evaluator.transform_to_ntt_inplace(value); });
            sealjet::synchronize();
            kept.push_back(batch[kept.size() % batch.size()]);
        }
        return kept;
    };
    const std::string expected = (fixtures::stock_seal(), saved(keep_one_of_each(1)[0]));

    const fixtures::ScopedSetting capped("SEALJET_DEVICE_MEMORY", std::to_string(room));
    sealjet::reset_statistics();
    const std::vector<Ciphertext> kept = keep_one_of_each(3 * room / 2 / (16 * result_bytes));
    EXPECT_GT(count_of("compacted_result"), 3 * kept.size() / 4);
    EXPECT_EQ(sealjet::statistics().evicted_bytes, 0U);
    EXPECT_TRUE(
        std::all_of(kept.begin(), kept.end(), [&](const Ciphertext &value) { return saved(value) == expected; }));
}

TEST_P(Memory, ContextsThatComeAndGoLeaveNothingBehind) {
    const auto use_a_context = [] {
        Rig rig({scheme_type::bfv, 1024, {40, 55}});
        Ciphertext operand = rig.ciphertext(rig.top());
        rig.evaluator.square_inplace(operand);
        return sealjet::statistics().table_bytes;
    };
    const std::uint64_t other_tables = sealjet::statistics().table_bytes;
    EXPECT_GT(use_a_context(), other_tables);
    const std::uint64_t held = sealjet::statistics().device_bytes;
    for (int context = 0; context < 50; ++context) {
        use_a_context();
    }
    EXPECT_EQ(sealjet::statistics().table_bytes, other_tables);
    EXPECT_LE(sealjet::statistics().device_bytes, held);
}

} // namespace
} // namespace tests
