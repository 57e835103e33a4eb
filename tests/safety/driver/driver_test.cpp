// The cuda backend with a driver that is missing, refuses, fills up or fails. Each suite needs a process of its own.
#include "mock_cuda.h"
#include "soak.h"
#include "support/backends.h"
#include "support/differential.h"
#include "support/process.h"
#include "support/subprocess.h"

#include <dlfcn.h>
#include <sealjet/detail/machine.h>
#include <sys/wait.h>

#include <algorithm>
#include <future>
#include <thread>

namespace tests {
namespace {

using fixtures::ScopedSetting;

MockCuda &mock() {
    void *const library = dlopen("libcuda.so.1", RTLD_NOW);
    void *const controls = library != nullptr ? dlsym(library, "mock_cuda") : nullptr;
    if (controls == nullptr) {
        throw std::logic_error("the mock driver is not on LD_LIBRARY_PATH; run these tests through ctest");
    }
    return *reinterpret_cast<decltype(&mock_cuda)>(controls)();
}

void expect_mentions(const std::string &text, const std::string &cause, const std::string &remedy) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, cause, text);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, remedy, text);
}

void expect_auto_goes_to_the_cpu(const std::string &cause, const std::string &remedy) {
    // One such call is worth starting a GPU for.
    static Rig rig({scheme_type::bfv, 32768, std::vector<int>(3, 50)});
    static const Ciphertext operand = rig.ciphertext(rig.top(), 8);
    const auto square = [] {
        Ciphertext result;
        rig.evaluator.square(operand, result);
        return saved(result);
    };
    static const std::string expected = (fixtures::stock_seal(), square());

    const ScopedSetting backend("SEALJET_BACKEND", "auto");
    sealjet::reset_statistics();
    EXPECT_TRUE(square() == expected);
    EXPECT_EQ(sealjet::statistics().backend, "cpu");
    expect_mentions(sealjet::statistics_json(), cause, remedy);
}

/// What `sealjet doctor` prints of the machine.
std::string diagnosis() {
    std::string text;
    for (const auto &[label, finding] : sealjet::detail::describe_machine()) {
        text.append(label).append(": ").append(finding).append("\n");
    }
    return text;
}

void expect_no_gpu(const std::string &cause, const std::string &remedy) {
    expect_mentions(diagnosis(), cause, remedy);
    expect_auto_goes_to_the_cpu(cause, remedy);
    try {
        sealjet::configure("SEALJET_BACKEND", "cuda");
        ADD_FAILURE() << "the cuda backend started";
    } catch (const std::runtime_error &error) {
        expect_mentions(error.what(), cause, remedy);
    }
}

/// The same for a program that names the backend in its environment.
void expect_no_context(const std::string &cause, const std::string &remedy) {
    const ChildResult child = run_child({"SEALJET_BACKEND=CUDA"});
    EXPECT_FALSE(child.succeeded);
    expect_mentions(child.output, cause, remedy);
    EXPECT_EQ(std::count(child.output.begin(), child.output.end(), '\n'), 1) << child.output;
}

/// What sealjet holds for the driver's own needs, beside the memory that it counts.
constexpr std::size_t headroom = 32 << 20;

constexpr const char *install_a_driver = "install an NVIDIA driver";

TEST(AbsentDriver, IsNamed) {
    expect_no_gpu("there is no libcuda.so.1", install_a_driver);
    expect_no_context("there is no libcuda.so.1", install_a_driver);
}

TEST(IncompleteDriver, IsNamedWithTheSymbolThatItLacks) {
    expect_no_gpu("lacks cuLaunchKernelEx", install_a_driver);
    expect_no_context("lacks cuLaunchKernelEx", install_a_driver);
}

class RefusingDriver : public testing::Test {
    void SetUp() override { mock() = {}; }
    // A context takes hundreds of megabytes of the card.
    void TearDown() override { EXPECT_EQ(mock().retained_contexts, 0); }
};

TEST_F(RefusingDriver, TooOld) {
    mock().version = 11080;
    expect_no_gpu("the driver is for CUDA 11.8", install_a_driver);
}

TEST_F(RefusingDriver, TheToolkitsStub) {
    mock().version_status = Status::stub_library;
    expect_no_gpu("CUDA_ERROR_STUB_LIBRARY", install_a_driver);
}

TEST_F(RefusingDriver, NoDevice) {
    mock().init_status = Status::no_device;
    expect_no_gpu("CUDA_ERROR_NO_DEVICE", "check that nvidia-smi lists a GPU");
}

TEST_F(RefusingDriver, AStatusThatIsNewerThanTheBindings) {
    mock().init_status = Status::of_a_later_release;
    expect_no_gpu("cuInit: status 12345", "check that nvidia-smi lists a GPU");
}

TEST_F(RefusingDriver, UnsupportedArchitecture) {
    mock().module_status = Status::no_binary_for_gpu;
    mock().architecture = 95;
    expect_no_gpu("CUDA_ERROR_NO_BINARY_FOR_GPU", "SEALJET_CUDA_ARCHS=95");
}

TEST_F(RefusingDriver, GpuBeforeVolta) {
    mock().module_status = Status::no_binary_for_gpu;
    mock().architecture = 61;
    expect_no_gpu("Mock has compute capability 6.1", "needs a GPU of 7.0 or more");
}

TEST_F(RefusingDriver, AVoltaThatTheBuildLacks) {
    mock().module_status = Status::no_binary_for_gpu;
    mock().architecture = 71;
    expect_no_gpu("Mock has compute capability 7.1", "SEALJET_CUDA_ARCHS=71 SEALJET_CUDA_VERSION=12");
}

TEST_F(RefusingDriver, OlderThanTheKernels) {
    mock().version = 12020;
    // Keeps the GPU from starting, whichever release built the kernels.
    mock().init_status = Status::no_device;
    if (diagnosis().find("kernels: CUDA 13.") != std::string::npos) {
        expect_no_gpu("the driver is for CUDA 12.2, and the kernels were built with CUDA 13",
                      "SEALJET_CUDA_VERSION=12");
    } else {
        expect_no_gpu("CUDA_ERROR_NO_DEVICE", "check that nvidia-smi lists a GPU");
    }
}

TEST_F(RefusingDriver, BadOrdinal) {
    const ScopedSetting device("SEALJET_DEVICE", "1");
    expect_no_gpu("there is no GPU number 1 among 1", "correct SEALJET_DEVICE");
}

class OnTheMock : public testing::Test {
protected:
    MockCuda &driver = mock();
    ScopedSetting backend{"SEALJET_BACKEND", "cuda"};
};

using WrongBackend = OnTheMock;

/// The mock's kernels compute nothing.
TEST_F(WrongBackend, IsCaughtByVerify) {
    Rig rig({scheme_type::bfv, 1024, {50, 50, 50}});
    const Ciphertext operand = rig.ciphertext(rig.top());
    Ciphertext result;
    const auto negate = [&] { rig.evaluator.negate(operand, result); };
    EXPECT_EQ(exception_from(negate), "");
    const ScopedSetting verify("SEALJET_VERIFY", "1");
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "SEALJET_VERIFY: negate differs from SEAL's own code",
                        exception_from(negate));
}

class DeviceMemory : public OnTheMock {
protected:
    /// `count` results of 1 MiB each, which only the device has.
    std::vector<Ciphertext> results(std::size_t count) {
        std::vector<Ciphertext> all(count, Ciphertext(seal::MemoryPoolHandle::New()));
        for (Ciphertext &result : all) {
            rig.evaluator.transform_from_ntt(operand, result);
        }
        sealjet::synchronize();
        return all;
    }

    void TearDown() override {
        const ScopedSetting emptied("SEALJET_DEVICE_MEMORY", "1");
        driver.card_bytes = MockCuda().card_bytes;
    }

    Rig rig{{scheme_type::ckks, 32768, {50, 50, 50}}};
    const Ciphertext operand = rig.ciphertext(rig.top());
};

TEST_F(DeviceMemory, GrowsOnDemandAndIsGivenBack) {
    constexpr std::size_t mebibyte = 1 << 20;
    results(1);
    EXPECT_LT(driver.held_bytes - headroom, 16 * mebibyte);
    std::vector<std::vector<Ciphertext>> held(1500);
    std::generate(held.begin(), held.end(), [&] { return results(1); });
    EXPECT_GT(driver.held_bytes - headroom, 1500 * mebibyte);
    EXPECT_LT(driver.held_bytes - headroom, 1516 * mebibyte);
    held.clear();
    EXPECT_LT(driver.held_bytes - headroom, 1040 * mebibyte);
    EXPECT_EQ(sealjet::statistics().device_bytes, driver.held_bytes - headroom);

    // A batch's results share a block, which is rounded up by at most an eighth, and its scratch stays in the pool.
    sealjet::configure("SEALJET_DEVICE_MEMORY", "1");
    sealjet::configure("SEALJET_DEVICE_MEMORY", "auto");
    held.push_back(results(1500));
    EXPECT_LT(driver.held_bytes - headroom, (1500 * 9 / 8 + 128) * mebibyte);
}

TEST_F(DeviceMemory, AFullCardEvictsAndShrinksTheTwiddles) {
    driver.card_bytes = headroom + (16 << 20);
    results(1);
    const std::uint64_t full_tables = sealjet::statistics().table_bytes;
    sealjet::reset_statistics();
    const auto held = results(160);
    expect_accelerated();
    EXPECT_GT(sealjet::statistics().evicted_bytes, 9 * (driver.card_bytes - headroom));
    EXPECT_LT(sealjet::statistics().table_bytes, full_tables / 4);
}

/// The driver is asked about itself only as the GPU starts.
class UnderWindows : public testing::Test {
    void SetUp() override { mock().is_under_windows = true; }
};

TEST_F(UnderWindows, ACardThatNeverReportsItselfFullIsNotOverfilled) {
    mock().card_bytes = headroom + (16 << 20);
    const ScopedSetting backend("SEALJET_BACKEND", "cuda");
    Rig rig({scheme_type::ckks, 32768, {50, 50, 50}});
    const Ciphertext operand = rig.ciphertext(rig.top());
    std::vector<Ciphertext> results(40);
    for (Ciphertext &result : results) {
        rig.evaluator.transform_from_ntt(operand, result);
    }
    sealjet::synchronize();
    EXPECT_GT(sealjet::statistics().evicted_bytes, 0U);
    EXPECT_LE(mock().held_bytes, mock().card_bytes);
}

TEST_F(DeviceMemory, ACardThatOthersHaveFilledLeavesTheCallToTheCpu) {
    const std::string expected = (fixtures::stock_seal(), saved(results(1)[0]));
    driver.card_bytes = 0;
    EXPECT_TRUE(saved(results(1)[0]) == expected);
    EXPECT_EQ(sealjet::statistics().backend, "cpu");
}

/// The mock's kernels compute nothing, so a result is right only if the CPU has made it.
struct Negation {
    explicit Negation(std::size_t degree = 1024) : rig({scheme_type::ckks, degree, {50, 50}}) {}

    std::string backend() {
        sealjet::reset_statistics();
        Ciphertext result;
        rig.evaluator.negate(operand, result);
        const std::string used = sealjet::statistics().backend;
        const bool is_right = saved(result) == expected;
        EXPECT_EQ(is_right, used == "cpu");
        return used;
    }

    std::string of_stock_seal() const {
        Ciphertext result;
        (fixtures::stock_seal(), rig.evaluator.negate(operand, result));
        return saved(result);
    }

    Rig rig;
    Ciphertext operand = rig.ciphertext(rig.top());
    const std::string expected = of_stock_seal();
};

/// Each case needs a driver that has not yet made what it is to run out of memory for.
class StarvedDriver : public testing::TestWithParam<const char *> {
    void SetUp() override { testing::GTEST_FLAG(death_test_style) = "threadsafe"; }
};

INSTANTIATE_TEST_SUITE_P(, StarvedDriver,
                         testing::Values("cuCtxCreate_v3", "cuModuleLoadData", "cuModuleGetFunction", "cuStreamCreate",
                                         "cuEventCreate", "cuMemHostAlloc", "cuLaunchKernelEx"));

[[noreturn]] void starve_and_relent(const char *function) {
    mock().starved_function = function;
    mock().starved_calls = SIZE_MAX;
    sealjet::configure("SEALJET_BACKEND", "cuda");
    Negation negation;
    EXPECT_EQ(negation.backend(), "cpu");
    mock().starved_calls = 0;
    // A GPU that was too full to start is left alone for a while.
    for (int tries = 0; tries < 20 && negation.backend() != "cuda"; ++tries) {
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
    EXPECT_EQ(negation.backend(), "cuda");
    EXPECT_EQ(mock().retained_contexts, 1);
    std::exit(testing::Test::HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
}

TEST_P(StarvedDriver, LeavesCallsToTheCpuUntilItHasRoomAgain) {
    EXPECT_EXIT(starve_and_relent(GetParam()), testing::ExitedWithCode(EXIT_SUCCESS), "");
}

TEST(BusyGpu, LeavesCallsToTheCpuUntilItIsFree) {
    testing::GTEST_FLAG(death_test_style) = "threadsafe";
    const auto refuse_and_relent = [](bool is_exclusive, Status status) {
        mock().is_exclusive = is_exclusive;
        mock().starved_status = status;
        starve_and_relent(is_exclusive ? "cuDevicePrimaryCtxRetain" : "cuCtxCreate_v3");
    };
    EXPECT_EXIT(refuse_and_relent(true, Status::device_unavailable), testing::ExitedWithCode(EXIT_SUCCESS), "");
    EXPECT_EXIT(refuse_and_relent(false, Status::mps_max_clients_reached), testing::ExitedWithCode(EXIT_SUCCESS), "");
}

/// One such call makes `auto` start the GPU. Returns whether the result is right, which only the CPU's is.
bool square_a_large_ciphertext() {
    Rig rig({scheme_type::bfv, 32768, std::vector<int>(3, 50)});
    const Ciphertext operand = rig.ciphertext(rig.top(), 8);
    Ciphertext result;
    Ciphertext expected;
    (fixtures::stock_seal(), rig.evaluator.square(operand, expected));
    rig.evaluator.square(operand, result);
    return saved(result) == saved(expected);
}

void compute_while_the_driver_starts() {
    static std::promise<void> has_begun;
    static std::promise<void> may_finish;
    // This changes a setting, which would wait for the start.
    Negation negation(32768);
    mock().on_init = [] { has_begun.set_value(), may_finish.get_future().wait(); };
    EXPECT_TRUE(square_a_large_ciphertext());
    has_begun.get_future().wait();
    Ciphertext result;
    negation.rig.evaluator.negate(negation.operand, result);
    EXPECT_TRUE(saved(result) == negation.expected);
    may_finish.set_value();
    sealjet::prefetch(negation.rig.context, negation.operand);
    EXPECT_EQ(negation.backend(), "cuda");
}

TEST(SlowDriver, KeepsNoCallWaiting) {
    EXPECT_PASSES_IN_A_FRESH_PROCESS(compute_while_the_driver_starts());
}

void exit_while_the_driver_starts(bool is_on_main_thread) {
    static std::atomic<bool> has_begun;
    static std::atomic<bool> has_finished;
    (void)std::atexit([] { _exit(has_finished ? EXIT_SUCCESS : EXIT_FAILURE); });
    mock().on_init = [] {
        has_begun = true;
        std::this_thread::sleep_for(std::chrono::seconds(2));
        has_finished = true;
    };
    square_a_large_ciphertext();
    while (!has_begun) {
        std::this_thread::yield();
    }
    const auto leave = [] { std::exit(EXIT_FAILURE); };
    is_on_main_thread ? leave() : std::thread(leave).join();
}

TEST(SlowDriver, IsNotLeftHalfwayByExit) {
    testing::GTEST_FLAG(death_test_style) = "threadsafe";
    EXPECT_EXIT(exit_while_the_driver_starts(true), testing::ExitedWithCode(EXIT_SUCCESS), "");
    EXPECT_EXIT(exit_while_the_driver_starts(false), testing::ExitedWithCode(EXIT_SUCCESS), "");
}

using WorkingDriver = OnTheMock;

TEST_F(WorkingDriver, IsListedWithItsGpu) {
    expect_mentions(diagnosis(), "driver: CUDA 13.0\nkernels: CUDA ", "auto: cuda");
    expect_mentions(diagnosis(), "GPU 0: Mock", ", compute capability 9.0, 80.0 GiB\n");
}

TEST_F(WorkingDriver, GetsTheHeadroomWhenItRunsOutOfMemory) {
    Negation negation;
    EXPECT_EQ(negation.backend(), "cuda");
    Ciphertext copy = negation.operand;
    negation.rig.evaluator.negate_inplace(copy);
    driver.starved_function = "cuMemcpyAsync";
    driver.starved_calls = 1;
    saved(copy);
    EXPECT_EQ(driver.held_bytes, sealjet::statistics().device_bytes);
}

TEST_F(WorkingDriver, IsTriedAgainByAutoOnceItHasRoom) {
    const ScopedSetting automatic("SEALJET_BACKEND", "auto");
    // `auto` would keep a smaller call on the CPU, or one that has to upload its operand.
    Negation negation(32768);
    driver.starved_function = "cuLaunchKernelEx";
    for (const auto &[calls, used] : {std::pair{SIZE_MAX, "cpu"}, {0, "cuda"}}) {
        driver.starved_calls = calls;
        sealjet::prefetch(negation.rig.context, negation.operand);
        EXPECT_EQ(negation.backend(), used);
    }
}

TEST_F(WorkingDriver, IsLeftAloneByAShortProgram) {
    EXPECT_EQ(run_child({}).output, "used cpu\n");
}

TEST(SeveralGpus, AreAllUsedAndShownOrElseTheMissingOneIsNamed) {
    mock().gpus = 3;
    const ScopedSetting backend("SEALJET_BACKEND", "cuda");
    expect_mentions(exception_from([] { sealjet::configure("SEALJET_DEVICE", "0,3"); }),
                    "there is no GPU number 3 among 3", "correct SEALJET_DEVICE");
    const ScopedSetting all("SEALJET_DEVICE", "all");
    expect_mentions(diagnosis(), "GPU 2: Mock", "because GPUs 0, 1, 2 work");
    expect_mentions(sealjet::statistics_json(), R"("name": "0")", R"("name": "2")");

    // Two threads have different GPUs, so one of their results has to move for the sum.
    Negation negation;
    std::array<Ciphertext, 2> results;
    const auto compute = [&](Ciphertext *result) {
        negation.rig.evaluator.negate(negation.rig.ciphertext(negation.rig.top()), *result);
        sealjet::synchronize();
    };
    compute(results.data());
    std::async(std::launch::async, compute, &results[1]).get();
    negation.rig.evaluator.add_inplace(results[0], results[1]);
    sealjet::synchronize();
    EXPECT_EQ(mock().peer_copies, 1U);
}

using LostDevice = OnTheMock;

TEST_F(LostDevice, FailsLoudlyWhereItHadTheOnlyCopy) {
    Rig rig({scheme_type::bfv, 4096, {50, 50, 50}});
    const auto &evaluator = rig.evaluator;
    const seal::KeyGenerator generator(rig.context);
    seal::Decryptor decryptor(rig.context, generator.secret_key());
    Ciphertext kept = rig.ciphertext(rig.top());
    Ciphertext expected;
    (fixtures::stock_seal(), evaluator.square(kept, expected));
    Ciphertext lost = rig.ciphertext(rig.top());
    evaluator.add_inplace(lost, kept);
    sealjet::synchronize();
    driver.device_status = Status::launch_failed;

    const auto expect_failure = [](const std::function<void()> &use) {
        expect_mentions(exception_from(use), "runtime_error: sealjet: the device failed", "CUDA_ERROR_LAUNCH_FAILED");
    };
    // A call that waits fails itself, and leaves its operand as it was.
    const auto square_and_wait = [&](Ciphertext &operand) {
        const fixtures::ScopedSetting immediate("SEALJET_TRANSPARENCY", "immediate");
        evaluator.square_inplace(operand);
    };
    expect_failure([&] { square_and_wait(kept); });
    for (const char *name : {"cuda", "auto", "cpu", "off"}) {
        SCOPED_TRACE(name);
        sealjet::configure("SEALJET_BACKEND", name);
        Plaintext plain;
        expect_failure([&] { saved(lost); });
        expect_failure([&] { saved(Ciphertext(lost)); });
        expect_failure([&] { decryptor.decrypt(lost, plain); });
        expect_failure([&] { lost.resize(3); });
        EXPECT_DEATH((void)lost.data(), "the device failed(.|\n)*a result could not be read");
        if (std::string(name) != "off") {
            expect_failure([&] { square_and_wait(lost); });
            // By default calls are only recorded, so the failure comes when a result is read.
            Ciphertext result;
            expect_failure([&] { evaluator.square(lost, result), saved(result); });
            expect_failure([&] { evaluator.add(kept, lost, result), saved(result); });
        }
    }

    // What the host has goes on, and the lost object can be given a new value.
    sealjet::configure("SEALJET_BACKEND", "auto");
    evaluator.square(kept, lost);
    EXPECT_TRUE(saved(lost) == saved(expected));
    EXPECT_EQ(sealjet::statistics().backend, "cpu");
    expect_mentions(sealjet::statistics_json(), "the device failed", "CUDA_ERROR_LAUNCH_FAILED");
}

/// A result that only the device has.
struct Resident {
    Resident() {
        sealjet::configure("SEALJET_BACKEND", "cuda");
        rig.evaluator.negate(rig.ciphertext(rig.top()), result);
        sealjet::synchronize();
    }

    std::string failure_of_a_read() const {
        return exception_from([&] { saved(result); });
    }

    Rig rig{{scheme_type::ckks, 4096, {50, 50, 50}}};
    Ciphertext result;
};

void reset_the_primary_context(bool is_exclusive) {
    mock().is_exclusive = is_exclusive;
    const Resident resident;
    mock().context_id++;
    if (!is_exclusive) {
        EXPECT_EQ(resident.failure_of_a_read(), "");
        return;
    }
    const std::size_t handles = mock().handles;
    expect_mentions(resident.failure_of_a_read(), "the device failed", "has reset the GPU's context");
    sealjet::configure("SEALJET_BACKEND", "auto");
    EXPECT_EQ(Negation().backend(), "cpu");
    EXPECT_EQ(mock().handles, handles);
}

TEST(OnlyCopy, OutlivesAResetOfThePrimaryContext) {
    EXPECT_PASSES_IN_A_FRESH_PROCESS(reset_the_primary_context(false));
}

TEST(OnlyCopy, IsReportedAsLostByAResetOfAGpuWithOneContext) {
    EXPECT_PASSES_IN_A_FRESH_PROCESS(reset_the_primary_context(true));
}

void fork_while_copies_fail() {
    const Resident resident;
    mock().starved_function = "cuMemcpyAsync";
    mock().starved_status = Status::invalid_value;
    mock().starved_calls = 2;
    const pid_t child = fork();
    if (child == 0) {
        _exit(resident.failure_of_a_read().empty() ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_EQ(mock().starved_calls, 0U);
}

TEST(OnlyCopy, ReachesTheChildOfAForkThoughCopiesFailAtFirst) {
    EXPECT_PASSES_IN_A_FRESH_PROCESS(fork_while_copies_fail());
}

[[noreturn]] void exit_while_a_thread_is_stuck() {
    static const Resident *kept = nullptr;
    static std::promise<void> is_stuck;
    (void)std::atexit(
        [] { std::cerr << "the read gave [" << kept->failure_of_a_read() << "]\n", _exit(EXIT_SUCCESS); });
    kept = new Resident;
    std::thread([] {
        const Resident other;
        mock().on_endless_wait = [] { is_stuck.set_value(); };
        other.failure_of_a_read();
    }).detach();
    is_stuck.get_future().wait();
    std::exit(EXIT_FAILURE);
}

TEST(OnlyCopy, IsSavedAtExitThoughAnotherThreadNeverLeavesItsCall) {
    testing::GTEST_FLAG(death_test_style) = "threadsafe";
    EXPECT_EXIT(exit_while_a_thread_is_stuck(), testing::ExitedWithCode(EXIT_SUCCESS), "the read gave \\[\\]");
}

using DriverSoak = OnTheMock;

TEST_F(DriverSoak, MemoryAndHandlesStayFlat) {
    SoakPlan plan;
    plan.checks_results = false;
    expect_flat_memory(plan);
    EXPECT_EQ(sealjet::statistics().device_bytes, driver.held_bytes - headroom);
    // 32 threads, each with a few streams, events and page-locked blocks.
    EXPECT_LT(driver.handles, 32 * 16U);
}

} // namespace
} // namespace tests
