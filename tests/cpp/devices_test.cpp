// One program on several devices: where its data and its work go.
#include "support/backends.h"
#include "support/calls.h"

#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <regex>

namespace tests {
namespace {

using fixtures::ScopedSetting;

BACKEND_SUITE(Devices, several_devices());

std::vector<std::uint64_t> of_each_device(const std::string &field) {
    const std::string json = sealjet::statistics_json();
    const std::regex pattern('"' + field + R"(": (\d+))");
    std::vector<std::uint64_t> counts;
    std::for_each(std::sregex_iterator(json.begin(), json.end(), pattern), {},
                  [&](const std::smatch &match) { counts.push_back(std::stoull(match[1])); });
    return counts;
}

/// Leaves nothing of earlier tests on the devices.
void empty_the_devices() {
    const ScopedSetting emptied("SEALJET_DEVICE_MEMORY", "1");
}

/// Fills seven eighths of every device. Its entries come from the host, or are transformed on the devices.
struct Table {
    static constexpr std::size_t cap = 8 << 20;
    static constexpr std::size_t entry_bytes = sizeof(std::uint64_t) * 2 * 1024;
    static constexpr std::size_t columns = 8;

    explicit Table(bool is_transformed_there) {
        empty_the_devices();
        entries.resize(of_each_device("steps").size() * cap * 7 / 8 / entry_bytes);
        for (Plaintext &entry : entries) {
            entry = fixtures::unexposed(rig.coefficient_plaintext(1024));
            const ScopedSetting backend("SEALJET_BACKEND",
                                        is_transformed_there ? sealjet::setting("SEALJET_BACKEND") : "off");
            rig.evaluator.transform_to_ntt_inplace(entry, rig.top());
        }
        for (Ciphertext &selector : query) {
            (fixtures::stock_seal(), rig.evaluator.transform_to_ntt(rig.ciphertext(rig.top()), selector));
        }
    }

    /// Rows of `width` entries are summed first.
    Ciphertext scan(std::size_t width) const {
        Ciphertext term;
        Ciphertext row;
        Ciphertext total;
        for (std::size_t index = 0; index < entries.size(); index++) {
            rig.evaluator.multiply_plain(query.at(index % columns), entries[index], term);
            index % width == 0 ? void(row = term) : rig.evaluator.add_inplace(row, term);
            if (index % width == width - 1) {
                rig.evaluator.transform_from_ntt_inplace(row);
                index < width ? void(total = row) : rig.evaluator.add_inplace(total, row);
            }
        }
        return total;
    }

    Rig rig{{scheme_type::bfv, 1024, {50, 50, 50}}};
    const ScopedSetting capped{"SEALJET_DEVICE_MEMORY", std::to_string(cap)};
    std::array<Ciphertext, columns> query;
    std::vector<Plaintext> entries;
};

TEST_P(Devices, ATableThatExceedsOneIsScannedWithNoEvictionAndNoUpload) {
    for (const bool is_transformed_there : {false, true}) {
        const Table table(is_transformed_there);
        const std::size_t width = is_transformed_there ? table.entries.size() : 32;
        const std::string first = saved(table.scan(width));
        sealjet::reset_statistics();
        const std::string second = saved(table.scan(width));
        EXPECT_EQ(count_of("evicted_bytes"), 0U) << sealjet::statistics_json();
        EXPECT_EQ(count_of("bytes_uploaded"), 0U);
        EXPECT_GT(count_of("bytes_between_devices"), 0U);
        EXPECT_LT(count_of("bytes_between_devices"), table.entries.size() * Table::entry_bytes / 2);
        expect_accelerated();
        for (const std::uint64_t bytes : of_each_device("bytes_in_use")) {
            EXPECT_GT(bytes, Table::cap * 3 / 4);
        }
        const std::string expected = (fixtures::stock_seal(), saved(table.scan(width)));
        EXPECT_TRUE(first == expected && second == expected);
    }
}

TEST_P(Devices, TheChildOfAForkHasTheResultsOfEach) {
    const Table table(true);
    const Ciphertext total = table.scan(Table::columns);
    const pid_t child = fork();
    if (child == 0) {
        _exit(saved(table.scan(Table::columns)) == saved(total) ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
}

TEST_P(Devices, ASumOverEntriesOnSeveralIsMadeInParts) {
    Rig rig({scheme_type::ckks, 1024, {50, 50, 50}});
    const Ciphertext factor = fixtures::unexposed(rig.ciphertext(rig.top()));
    std::vector<Plaintext> entries(64);
    std::generate(entries.begin(), entries.end(), [&] { return fixtures::unexposed(rig.plaintext(rig.top())); });
    // Each thread uploads to its own device, and the second has another than the first.
    const auto upload = [&](std::size_t first) {
        for (std::size_t index = first; index < entries.size(); index += 2) {
            sealjet::prefetch(rig.context, entries[index]);
        }
        sealjet::prefetch(rig.context, factor);
    };
    upload(0);
    std::async(std::launch::async, upload, 1).get();
    const auto sum = [&] {
        Ciphertext term;
        Ciphertext total;
        for (const Plaintext &entry : entries) {
            rig.evaluator.multiply_plain(factor, entry, term);
            total.size() == 0 ? void(total = term) : rig.evaluator.add_inplace(total, term);
        }
        term.release();
        return saved(total);
    };
    sealjet::reset_statistics();
    const std::string bytes = sum();
    EXPECT_EQ(count_of("bytes_uploaded"), 0U);
    EXPECT_EQ(count_of("bytes_between_devices"), sizeof(std::uint64_t) * factor.dyn_array().size());
    EXPECT_TRUE(bytes == (fixtures::stock_seal(), sum()));
}

TEST_P(Devices, SixteenClientsSpreadEvenlyThoughTheyShareAKeyAndAPlaintext) {
    constexpr std::size_t clients = 16;
    Rig rig({scheme_type::ckks, 1024, {50, 50, 50}});
    const seal::GaloisKeys key = rig.conjugation_key();
    const Plaintext weights = fixtures::unexposed(rig.plaintext(rig.top()));
    sealjet::prefetch(rig.context, key);
    sealjet::prefetch(rig.context, weights);
    const std::string request = saved(rig.ciphertext(rig.top()));
    const auto serve = [&] {
        Ciphertext value;
        std::istringstream stream(request);
        value.load(rig.context, stream);
        rig.evaluator.multiply_plain_inplace(value, weights);
        rig.evaluator.apply_galois_inplace(value, rig.conjugation_element(), key);
        return saved(value);
    };
    const std::string expected = (fixtures::stock_seal(), serve());
    sealjet::reset_statistics();
    // The clients take turns, so that no device has a backlog, and all stay until the last has been served.
    std::promise<void> is_over;
    const std::shared_future<void> end = is_over.get_future();
    std::vector<std::future<void>> threads;
    for (std::size_t client = 0; client < clients; client++) {
        const auto reply = std::make_shared<std::promise<bool>>();
        threads.push_back(std::async(std::launch::async, [&, reply] {
            reply->set_value(serve() == expected && serve() == expected);
            end.wait();
        }));
        EXPECT_TRUE(reply->get_future().get());
    }
    is_over.set_value();
    const std::vector<std::uint64_t> steps = of_each_device("steps");
    for (const std::uint64_t own : steps) {
        EXPECT_NEAR(own, 2.0 * clients / static_cast<double>(steps.size()), 2);
    }
}

TEST_P(Devices, AThreadsCallsRunAtItsStationWhoeverNeedsThem) {
    // A new thread inherits the station of one that has ended, so this takes a list that no other test has dealt out.
    const ScopedSetting unused_list("SEALJET_DEVICE", sealjet::setting("SEALJET_DEVICE") + ",0");
    Rig rig({scheme_type::ckks, 1024, {50, 50, 50}});
    const Ciphertext first = fixtures::unexposed(rig.ciphertext(rig.top()));
    const Ciphertext second = fixtures::unexposed(rig.ciphertext(rig.top()));
    std::array<Ciphertext, 2> results;
    rig.evaluator.negate(first, results[0]);
    std::async(std::launch::async, [&] { rig.evaluator.negate(second, results[1]); }).get();
    const std::vector<std::uint64_t> steps = of_each_device("steps");
    EXPECT_EQ(std::count(steps.begin(), steps.end(), 1U), 2) << sealjet::statistics_json();
}

TEST_P(Devices, ABatchTakesAFurtherOneOnlyIfItIsLong) {
    Rig rig({scheme_type::bfv, 8192, {50, 50, 50, 50}});
    std::vector<Ciphertext> values(24);
    std::generate(values.begin(), values.end(), [&] { return fixtures::unexposed(rig.ciphertext(rig.top())); });
    const auto devices_used = [&](std::size_t count) {
        std::vector<Ciphertext> results(count);
        sealjet::reset_statistics();
        for (std::size_t index = 0; index < count; index++) {
            rig.evaluator.square(values[index], results[index]);
        }
        const std::vector<std::uint64_t> steps = of_each_device("steps");
        Ciphertext expected;
        (fixtures::stock_seal(), rig.evaluator.square(values[count - 1], expected));
        EXPECT_TRUE(saved(results.back()) == saved(expected));
        return std::count_if(steps.begin(), steps.end(), [](std::uint64_t own) { return own > 0; });
    };
    // The backlog of earlier tests has to pass.
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    EXPECT_EQ(devices_used(4), 1);
    EXPECT_GT(devices_used(values.size()), 1);
}

} // namespace
} // namespace tests
