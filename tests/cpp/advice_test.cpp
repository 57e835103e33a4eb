// The advice at the end of the statistics.
#include "support/backends.h"
#include "support/differential.h"

#include <cfenv>

namespace tests {
namespace {

BACKEND_SUITE(Advice, every_backend());

std::string advice() {
    const std::string json = sealjet::statistics_json();
    return json.substr(json.find(R"("advice")"));
}

TEST_P(Advice, NamesHeldPointersOnlyWhereTheyCostTransfers) {
    Rig rig({scheme_type::ckks, 1024, {40, 40, 40}});
    Ciphertext operand = rig.ciphertext(rig.top());
    rig.evaluator.negate_inplace(operand);
    EXPECT_EQ(advice().find("SEALJET_POINTERS"), std::string::npos);
    ASSERT_NE(operand.data(), nullptr);
    rig.evaluator.negate_inplace(operand);
    EXPECT_EQ(advice().find("SEALJET_POINTERS=transient") != std::string::npos, GetParam().on_device());
}

__attribute__((noinline)) void clear_a_word(Ciphertext &operand) {
    *operand.data() = 0;
}

TEST_P(Advice, NamesTheFunctionThatTookThePointersAndTimesEachOperation) {
    const fixtures::ScopedSetting report("SEALJET_STATS", "1");
    Rig rig({scheme_type::ckks, 1024, {40, 40, 40}});
    const Ciphertext fresh = fixtures::unexposed(rig.ciphertext(rig.top()));
    sealjet::reset_statistics();
    for (int round = 0; round < 200; round++) {
        Ciphertext operand = fresh;
        clear_a_word(operand);
        rig.evaluator.negate_inplace(operand);
    }
    const bool is_named = advice().find("::clear_a_word took") != std::string::npos;
    EXPECT_EQ(is_named, GetParam().on_device()) << advice();
    EXPECT_GT(count_of("microseconds"), 0U);
}

TEST_P(Advice, CountsNoTransferForACopyOfAResultThatTheCpuComputes) {
    Rig rig({scheme_type::ckks, 1024, {40, 40, 40}});
    Ciphertext held = rig.ciphertext(rig.top());
    Ciphertext result;
    rig.evaluator.negate(rig.ciphertext(rig.top()), result);
    ASSERT_NE(held.data(), nullptr);
    held = result;
    EXPECT_EQ(advice().find("SEALJET_POINTERS") != std::string::npos, GetParam().on_device());
}

TEST_P(Advice, NamesDeclinedCallsAndTheirRemedy) {
    Rig rig({scheme_type::ckks, 1024, {40, 40, 40}});
    Ciphertext operand = rig.ciphertext(rig.top());
    std::fesetround(FE_UPWARD);
    rig.evaluator.negate_inplace(operand);
    rig.evaluator.add_inplace(operand, operand);
    std::fesetround(FE_TONEAREST);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "ms in 2 calls of add, negate, which went to SEAL's own code", advice());
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "round to nearest", advice());
    sealjet::reset_statistics();
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "[]", advice());
}

} // namespace
} // namespace tests
