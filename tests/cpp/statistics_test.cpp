// The counts, and the reports that SEALJET_STATS asks for.
#include "support/backends.h"
#include "support/differential.h"
#include "support/subprocess.h"

#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <iterator>

namespace tests {
namespace {

BACKEND_SUITE(Statistics, every_backend());

/// The text of a number or string in the outermost object, or an empty string. The reports have no braces in strings.
std::string field(const std::string &json, const std::string &name) {
    const std::string key = '"' + name + '"';
    int depth = 0;
    for (std::size_t i = 0; i < json.size(); ++i) {
        depth += static_cast<int>(json[i] == '{') - static_cast<int>(json[i] == '}');
        if (depth == 1 && json.compare(i, key.size(), key) == 0) {
            const std::size_t start = json.find_first_not_of(": \"", i + key.size());
            return json.substr(start, json.find_first_of("\",}\n", start) - start);
        }
    }
    return {};
}

void add_and_relinearize_beyond_the_backend(Rig &rig) {
    Ciphertext operand = rig.ciphertext(rig.top(), 4);
    rig.evaluator.add_inplace(operand, operand);
    rig.evaluator.relinearize_inplace(operand, rig.make_relin_keys(4, 1));
}

TEST_P(Statistics, CountEachCallOnce) {
    Rig rig({scheme_type::bfv, 1024, {40, 40, 40}});
    add_and_relinearize_beyond_the_backend(rig);
    const sealjet::Statistics counts = sealjet::statistics();
    EXPECT_EQ(counts.accelerated_calls, 1U);
    EXPECT_EQ(counts.device_calls, GetParam().on_device() ? 1U : 0U);
    EXPECT_EQ(counts.declined_calls, 1U);

    const std::string json = sealjet::statistics_json();
    EXPECT_EQ(field(json, "backend"), counts.backend);
    EXPECT_EQ(field(json, "accelerated_calls"), "1");
    EXPECT_EQ(field(json, "declined_calls"), "1");
    EXPECT_EQ(field(json, "table_bytes"), std::to_string(counts.table_bytes));
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "relinearize", json);

    sealjet::reset_statistics();
    const sealjet::Statistics cleared = sealjet::statistics();
    EXPECT_EQ(cleared.accelerated_calls + cleared.device_calls + cleared.declined_calls + cleared.host_transforms +
                  cleared.bytes_uploaded + cleared.bytes_downloaded,
              0U);
}

/// Otherwise every comparison with stock SEAL would compare sealjet with itself.
TEST(Off, NothingRunsInSealjet) {
    const auto stock = fixtures::stock_seal();
    sealjet::reset_statistics();
    Rig rig({scheme_type::bfv, 1024, {40, 40, 40}});
    add_and_relinearize_beyond_the_backend(rig);
    const sealjet::Statistics counts = sealjet::statistics();
    EXPECT_EQ(counts.backend, "off");
    EXPECT_EQ(counts.accelerated_calls + counts.declined_calls + counts.host_transforms + counts.host_polynomials +
                  counts.bytes_uploaded,
              0U);
}

TEST_P(Statistics, AreWrittenAsJsonAtExit) {
    const std::string path = testing::TempDir() + "sealjet_statistics_" + std::to_string(getpid()) + ".json";
    const ChildResult child = run_child({"SEALJET_BACKEND=" + GetParam().backend, "SEALJET_STATS=" + path});
    ASSERT_TRUE(child.succeeded) << child.output;
    std::ifstream file(path);
    const std::string json(std::istreambuf_iterator<char>(file), {});
    EXPECT_EQ(std::remove(path.c_str()), 0);

    SCOPED_TRACE(json);
    const std::size_t operand_bytes = GetParam().on_device() ? child_operand_bytes : 0;
    EXPECT_EQ(field(json, "backend"), GetParam().backend);
    EXPECT_EQ(field(json, "accelerated_calls"), "2");
    EXPECT_EQ(field(json, "declined_calls"), "1");
    EXPECT_EQ(field(json, "bytes_uploaded"), std::to_string(2 * operand_bytes));
    EXPECT_EQ(field(json, "bytes_downloaded"), std::to_string(operand_bytes));
    EXPECT_NE(field(json, "table_bytes"), "");
    EXPECT_EQ(std::stoull(field(json, "peak_device_bytes")) >= 2 * child_operand_bytes, GetParam().on_device());
}

TEST_P(Statistics, ArePrintedAtExitOnlyOnRequest) {
    const std::string backend = "SEALJET_BACKEND=" + GetParam().backend;
    const std::string own_line = "used " + GetParam().backend + '\n';
    EXPECT_EQ(run_child({backend}).output, own_line);

    std::string table = run_child({backend, "SEALJET_STATS=1"}).output;
    table.erase(table.find(own_line), own_line.size());
    EXPECT_PRED_FORMAT2(testing::IsSubstring, GetParam().backend, table);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "add", table);
}

} // namespace
} // namespace tests
