// A program with CUDA code of its own, in the GPU's primary context.
#include "real_driver.h"
#include "support/backends.h"
#include "support/differential.h"

#include <sealjet/plan.h>

namespace tests {
namespace {

BACKEND_SUITE(GuestContext, std::vector{device_backends().back()});

constexpr const char *increment = R"(
    .version 7.0
    .target sm_75
    .address_size 64
    .visible .entry increment(.param .u64 word) {
        .reg .u64 %address;
        ld.param.u64 %address, [word];
        red.add.u64 [%address], 1;
        ret;
    })";

/// Runs a kernel on the word at `address`, and then does what cudaDeviceReset does.
void increment_and_reset(std::uint64_t address) {
    const int device = std::stoi(sealjet::setting("SEALJET_DEVICE"));
    void *context = nullptr;
    void *module = nullptr;
    void *kernel = nullptr;
    void *argument = &address;
    ASSERT_EQ(call_driver("cuDevicePrimaryCtxRetain", &context, device), 0);
    ASSERT_EQ(call_driver("cuCtxPushCurrent_v2", context), 0);
    ASSERT_EQ(call_driver("cuModuleLoadData", &module, increment), 0);
    ASSERT_EQ(call_driver("cuModuleGetFunction", &kernel, module, "increment"), 0);
    ASSERT_EQ(call_driver("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, &argument, nullptr), 0);
    ASSERT_EQ(call_driver("cuCtxSynchronize"), 0);
    ASSERT_EQ(call_driver("cuCtxPopCurrent_v2", &context), 0);
    ASSERT_EQ(call_driver("cuDevicePrimaryCtxReset_v2", device), 0);
}

TEST_P(GuestContext, ItsKernelsReachAPlansBufferAndItsResetLosesNothing) {
    Rig rig({scheme_type::ckks, 4096, {50, 50, 50}});
    const Ciphertext operand = rig.ciphertext(rig.top());
    Ciphertext result;
    rig.evaluator.negate(operand, result);

    const std::uint64_t prime = rig.primes(rig.top())[0].value();
    std::vector<std::uint64_t> words(4096);
    sealjet_plan_options options{};
    options.backend = SEALJET_BACKEND_CUDA;
    sealjet_plan *plan = nullptr;
    sealjet_buffer *buffer = nullptr;
    ASSERT_EQ(sealjet_plan_create(&plan, words.size(), &prime, 1, 1, &options), SEALJET_OK);
    ASSERT_EQ(sealjet_upload(plan, words.data(), words.size(), &buffer), SEALJET_OK);
    for (std::uint64_t round = 1; round <= 2; round++) {
        sealjet::synchronize();
        increment_and_reset(sealjet_device_address(buffer));
        ASSERT_EQ(sealjet_download(buffer, words.data(), words.size()), SEALJET_OK);
        EXPECT_EQ(words[0], round);
    }
    sealjet_buffer_destroy(buffer);
    sealjet_plan_destroy(plan);

    rig.evaluator.negate_inplace(result);
    EXPECT_TRUE(saved(result) == saved(operand));
    EXPECT_EQ(sealjet::statistics().device_calls, 2U);
}

} // namespace
} // namespace tests
