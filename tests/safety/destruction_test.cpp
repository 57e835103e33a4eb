// Contexts, keys and results die in every order.
#include "support/backends.h"
#include "support/differential.h"

#include <algorithm>
#include <optional>

namespace tests {
namespace {

BACKEND_SUITE(Destruction, every_backend());

Parameters small_parameters() {
    return {scheme_type::ckks, 1024, {40, 55}};
}

Ciphertext rotated(const Rig &rig, const Ciphertext &operand, const seal::GaloisKeys &keys) {
    Ciphertext result;
    rig.rotate(operand, 1, keys, result);
    return result;
}

TEST_P(Destruction, InAnyOrderLeavesTheOthersWhole) {
    Rig reference(small_parameters());
    const Ciphertext operand = reference.ciphertext(reference.top());
    std::string expected;
    {
        const auto stock = fixtures::stock_seal();
        expected =
            saved(rotated(reference, rotated(reference, operand, reference.rotation_key()), reference.rotation_key()));
    }
    const std::uint64_t other_tables = sealjet::statistics().table_bytes;

    std::array order{0, 1, 2, 3};
    do {
        // The two contexts have the same primes, and each computes on the other's objects.
        std::optional<Rig> first(small_parameters());
        std::optional<Rig> second(small_parameters());
        std::optional<seal::GaloisKeys> keys(first->rotation_key());
        std::optional<Ciphertext> result(rotated(*second, rotated(*first, operand, *keys), *keys));
        const Ciphertext last = *result;
        const std::array<std::function<void()>, 4> ends = {[&] { first.reset(); }, [&] { second.reset(); },
                                                           [&] { keys.reset(); }, [&] { result.reset(); }};
        for (const int next : order) {
            ends.at(next)();
            if (const auto &survivor = first ? first : second) {
                Ciphertext copy = last;
                survivor->evaluator.transform_from_ntt_inplace(copy);
                survivor->evaluator.transform_to_ntt_inplace(copy);
                EXPECT_TRUE(saved(copy) == expected);
            }
        }
        EXPECT_EQ(sealjet::statistics().table_bytes, other_tables);
        EXPECT_TRUE(saved(last) == expected);
    } while (std::next_permutation(order.begin(), order.end()));
    expect_accelerated();
}

BACKEND_SUITE(Tables, device_backends());

TEST_P(Tables, GoWithTheLastCopyOfTheirContext) {
    const std::uint64_t other_tables = sealjet::statistics().table_bytes;
    std::optional<Rig> rig(small_parameters());
    const Ciphertext result = rotated(*rig, rig->ciphertext(rig->top()), rig->rotation_key());
    const std::uint64_t all_tables = sealjet::statistics().table_bytes;
    EXPECT_GT(all_tables, other_tables);

    std::optional<seal::Evaluator> last_holder(rig->context);
    rig.reset();
    EXPECT_EQ(sealjet::statistics().table_bytes, all_tables);
    last_holder.reset();
    EXPECT_EQ(sealjet::statistics().table_bytes, other_tables);
}

TEST_P(Tables, TurnToTheMemoryModeUnderACap) {
    const auto table_bytes = [](const char *twiddles, const char *cap) {
        const fixtures::ScopedSetting mode("SEALJET_TWIDDLES", twiddles);
        const fixtures::ScopedSetting capped("SEALJET_DEVICE_MEMORY", cap);
        Rig rig({scheme_type::ckks, 4096, {40, 55}});
        Ciphertext operand = rig.ciphertext(rig.top());
        rig.evaluator.transform_from_ntt_inplace(operand);
        return sealjet::statistics().table_bytes;
    };
    EXPECT_LT(table_bytes("memory", "auto"), table_bytes("performance", "auto"));
    EXPECT_EQ(table_bytes("auto", "auto"), table_bytes("performance", "auto"));
    EXPECT_EQ(table_bytes("auto", "1M"), table_bytes("memory", "auto"));
    expect_accelerated();
}

} // namespace
} // namespace tests
