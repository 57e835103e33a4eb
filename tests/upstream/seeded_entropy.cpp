// Gives each of SEAL's unit tests the same random numbers in every run. Some of them fail by chance on SEAL's own code:
// at N = 8, one encryption in 3^8 has a zero mask, and so a transparent result.
#include <seal/randomgen.h>

#include <gtest/gtest.h>
#include <mutex>
#include <random>

namespace {

class SeededEntropy : public testing::EmptyTestEventListener {
public:
    static SeededEntropy &get() {
        static auto *const entropy = new SeededEntropy;
        return *entropy;
    }

    void restart() {
        const std::lock_guard lock(mutex_);
        generator_ = {};
    }

    unsigned draw() {
        const std::lock_guard lock(mutex_);
        return static_cast<unsigned>(generator_());
    }

private:
    void OnTestStart(const testing::TestInfo & /*test*/) override { restart(); }

    std::mutex mutex_;
    std::mt19937 generator_;
};

const bool is_listening = (testing::UnitTest::GetInstance()->listeners().Append(&SeededEntropy::get()), true);

TEST(SeededEntropy, IsWhatSealDrawsFrom) {
    const std::uint64_t first = seal::random_uint64();
    EXPECT_NE(seal::random_uint64(), first);
    SeededEntropy::get().restart();
    EXPECT_EQ(seal::random_uint64(), first);
}

} // namespace

// SEAL draws through this function of libstdc++, and a program's own definition takes the place of the library's.
unsigned std::random_device::_M_getval() {
    return SeededEntropy::get().draw();
}
