// Every other test trusts this comparison to notice a difference.
#include "support/differential.h"

#include <gtest/gtest.h>

namespace tests {
namespace {

template <typename T>
std::string difference(const T &stock, const T &actual) {
    return fixtures::first_difference({fixtures::snapshot("x", stock)}, {fixtures::snapshot("x", actual)});
}

TEST(Snapshot, LocatesTheFirstWrongWord) {
    Rig rig({scheme_type::bfv, 16, {30, 30, 30, 30}});
    const Ciphertext stock = rig.ciphertext(rig.top(), 3, Fill::zero);
    Ciphertext actual = stock;
    EXPECT_EQ(difference(stock, actual), "");
    actual.data(1)[2 * 16 + 5] = 9;
    actual.data(2)[0] = 1;
    EXPECT_EQ(difference(stock, actual),
              "x: (poly 1, limb 2, index 5) is 9, but 0 in stock SEAL; 2 of 144 words differ");
}

TEST(Snapshot, NoticesEachPieceOfMetadata) {
    Rig rig({scheme_type::ckks, 16, {30, 30}});
    const Ciphertext stock = rig.ciphertext(rig.top());
    const std::vector<void (*)(Ciphertext &)> changes = {
        [](Ciphertext &c) { c.scale() = std::nextafter(c.scale(), 0.0); },
        [](Ciphertext &c) { c.is_ntt_form() = false; },
#if SEAL_IS_AT_LEAST(4, 0)
        [](Ciphertext &c) { c.correction_factor() = 2; },
#endif
        [](Ciphertext &c) { c.parms_id()[3] ^= 1; },
        [](Ciphertext &c) { c.reserve(3); },
        [](Ciphertext &c) { c.resize(0); },
    };
    for (const auto change : changes) {
        Ciphertext actual = stock;
        change(actual);
        EXPECT_NE(difference(stock, actual), "");
    }
}

TEST(Snapshot, ComparesPlaintextsAndDoublesByTheirBits) {
    EXPECT_NE(difference(Plaintext("1"), Plaintext("2")), "");
    EXPECT_NE(difference(Plaintext(1), Plaintext(2)), "");
    using Values = std::vector<std::complex<double>>;
    EXPECT_NE(difference(Values{{1, 0.0}}, Values{{1, -0.0}}), "");
    EXPECT_EQ(difference(Values{std::nan("")}, Values{std::nan("")}), "");
}

} // namespace
} // namespace tests
