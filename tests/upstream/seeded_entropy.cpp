// Gives each of SEAL's unit tests the same random numbers in every run. Some of them fail by chance on SEAL's own code:
// at N = 8, one encryption in 3^8 has a zero mask, and so a transparent result.
#include <seal/randomgen.h>

#include <gtest/gtest.h>
#include <mutex>
#include <random>

namespace {

class Entropy : public testing::EmptyTestEventListener {
public:
    /// GoogleTest owns it, and tells it of each test after the first draw.
    static Entropy &get() {
        static Entropy *const entropy = new Entropy;
        return *entropy;
    }

    void restart() {
        const std::lock_guard lock(mutex_);
        generator_.seed(seed_);
    }

    unsigned draw() {
        const std::lock_guard lock(mutex_);
        return static_cast<unsigned>(generator_());
    }

private:
    Entropy() { testing::UnitTest::GetInstance()->listeners().Append(this); }

    void OnTestStart(const testing::TestInfo & /*test*/) override { restart(); }

    std::mutex mutex_;
    unsigned seed_ = 1;
    std::mt19937 generator_{seed_};
};

TEST(SeededEntropy, IsWhatSealDrawsFrom) {
    Entropy::get().restart();
    const std::uint64_t first = seal::random_uint64();
    EXPECT_NE(seal::random_uint64(), first);
    Entropy::get().restart();
    EXPECT_EQ(seal::random_uint64(), first);
}

} // namespace

// SEAL draws through this function of libstdc++, and a program's own definition takes the place of the library's.
unsigned std::random_device::_M_getval() {
    return Entropy::get().draw();
}
