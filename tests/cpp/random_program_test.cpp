// Seeded random programs, which find the orders of calls, copies and raw accesses that nobody thought of.
#include "support/backends.h"
#include "support/random_program.h"

namespace tests {
namespace {

BACKEND_SUITE(RandomProgram, every_route());
BACKEND_SUITE(SpreadRandomProgram, several_devices());

constexpr std::uint64_t seeds = 8;
constexpr std::size_t steps = 250;

Parameters parameters(scheme_type scheme, std::uint64_t seed) {
    switch (seed % 3) {
    case 0:
        return {scheme, 1024, {60, 40, 40, 60}};
    case 1:
        return {scheme, 1024, {36, 50, 25, 51, 45}};
    default:
        // A batching prime above two of the others, so that there is no fast plain lift.
        return {scheme, 2048, {55, 30, 30, 50}, seal::PlainModulus::Batching(2048, 35).value()};
    }
}

void check_programs(scheme_type scheme, bool is_spread = false) {
    std::uint64_t bytes_between_devices = 0;
    std::uint64_t device_calls = 0;
    std::uint64_t cpu_calls = 0;
    std::uint64_t fused_calls = 0;
    for (std::uint64_t seed = 0; seed < seeds && !testing::Test::HasFailure(); ++seed) {
        Rig rig(parameters(scheme, seed));
        const bool stable = seed % 4 != 3;
        const fixtures::ScopedSetting pointers("SEALJET_POINTERS", stable ? "stable" : "transient");
        // The second run of each seed is quiet in four cases of eight.
        for (const bool observe_each_step : {true, false}) {
            ProgramOptions options{seed, steps, observe_each_step, stable};
            options.is_quiet = !observe_each_step && seed % 2 == 0;
            const fixtures::ScopedSetting transparency("SEALJET_TRANSPARENCY",
                                                       seed >= seeds / 4 ? "late" : "immediate");
            SCOPED_TRACE(testing::Message() << describe(rig.parameters) << ", seed " << seed << ", "
                                            << sealjet::setting("SEALJET_POINTERS") << " pointers");
            const ProgramTrace stock = [&] {
                const auto off = fixtures::stock_seal();
                return run_random_program(rig, options);
            }();
            EXPECT_GT(stock.exceptions, 0U);
            EXPECT_LT(stock.exceptions, steps / 2) << "the program does too little";

            sealjet::reset_statistics();
            const ProgramTrace actual = run_random_program(rig, options);
            const std::string difference = first_difference(stock.observations, actual.observations);
            ASSERT_TRUE(difference.empty()) << difference;
            EXPECT_EQ(actual.declined_steps, std::vector<std::string>());
            const sealjet::Statistics counts = sealjet::statistics();
            EXPECT_GT(counts.accelerated_calls, 0U);
            fused_calls += count_of("fused_call");
            bytes_between_devices += count_of("bytes_between_devices");
            device_calls += counts.device_calls;
            cpu_calls += counts.accelerated_calls - counts.device_calls;
        }
    }
    const std::string backend = sealjet::setting("SEALJET_BACKEND");
    EXPECT_GT(fused_calls, steps / 10);
    EXPECT_EQ(device_calls > 0, backend != "cpu");
    EXPECT_EQ(bytes_between_devices > 0, is_spread);
    EXPECT_TRUE(is_spread || (cpu_calls > 0) == (backend == "cpu" || backend == "auto"));
}

TEST_P(RandomProgram, Bfv) {
    check_programs(scheme_type::bfv);
}

#if SEAL_IS_AT_LEAST(4, 0)
TEST_P(RandomProgram, Bgv) {
    check_programs(scheme_type::bgv);
}
#endif

TEST_P(RandomProgram, Ckks) {
    check_programs(scheme_type::ckks);
}

/// Such small programs leave their first device only if that is filling up.
TEST_P(SpreadRandomProgram, EachScheme) {
    const fixtures::ScopedSetting cap("SEALJET_DEVICE_MEMORY", "3M");
    for (const auto scheme : fixtures::schemes) {
        check_programs(scheme, true);
    }
}

} // namespace
} // namespace tests
