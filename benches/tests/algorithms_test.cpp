// Every comparison algorithm against the naive result, on each backend.
#include "algorithms/algorithms.h"
#include "algorithms/kernels/reductions.cuh"
#include "algorithms/reference.h"
#include "fixtures/random.h"

#include <gtest/gtest.h>

#include <set>

namespace algorithms {

namespace {

using Names = std::set<std::string>;

class Algorithms : public testing::TestWithParam<Backend (*)()> {
protected:
    void SetUp() override {
        try {
            machine_ = backend_.open(0);
        } catch (const std::runtime_error &error) {
            GTEST_SKIP() << error.what();
        }
    }

    /// Gives the names of the algorithms that took the size.
    Names verify_all(Task task, const Size &size) {
        const Problem problem(task, size);
        Names names;
        for (const Algorithm &algorithm : backend_.algorithms) {
            if (algorithm.task == task && algorithm.takes(size)) {
                Program program(*machine_);
                algorithm.build(problem, program);
                if (size.log_degree % 6 == 0) {
                    // A timed run follows others.
                    program.run();
                }
                EXPECT_NO_THROW(verify(algorithm, problem, program))
                    << algorithm.name << ", N = " << size.degree() << ", " << size.modulus_bits << " bits, batch "
                    << size.batch;
                names.insert(algorithm.name);
            }
        }
        return names;
    }

    std::size_t table_bytes(const std::string &name, const Problem &problem) {
        Program program(*machine_);
        for (const Algorithm &algorithm : backend_.algorithms) {
            if (algorithm.name == name) {
                algorithm.build(problem, program);
            }
        }
        return program.table_bytes();
    }

private:
    Backend backend_ = GetParam()();
    std::unique_ptr<Machine> machine_;
};

TEST_P(Algorithms, ReductionsAreRightAtEveryWidthThatTheyTake) {
    for (unsigned bits = 16; bits <= 62; ++bits) {
        Names expected{"builtin", "barrett_classical", "barrett_one_correction", "shoup", "dhem_quisquater", "fp64"};
        expected.erase(bits > 50 ? "fp64" : "");
        expected.erase(bits > 60 ? "dhem_quisquater" : "");
        EXPECT_EQ(verify_all(Task::product_chain, {10, bits, 2}), expected);
    }
}

TEST_P(Algorithms, CyclicTransformsMatchTheNaiveOne) {
    const Names all{"dit", "dif", "flat", "pease", "pease_nc", "six_step", "stockham", "korn_lambiotte"};
    for (const unsigned bits : {30, 62}) {
        for (unsigned log_degree = 6; log_degree <= 14; ++log_degree) {
            // At 2^14 and 62 bits, two arrays exceed a block's shared memory.
            EXPECT_EQ(verify_all(Task::cyclic_transform, {log_degree, bits, 2}), all);
        }
    }
    EXPECT_EQ(verify_all(Task::cyclic_transform, {10, 60, 5}), all);
    EXPECT_EQ(verify_all(Task::cyclic_transform, {17, 31}), all);
}

TEST_P(Algorithms, ProductsMatchTheSchoolbook) {
    for (const unsigned bits : {30, 62}) {
        for (unsigned log_degree = 6; log_degree <= 17; ++log_degree) {
            const Size size{log_degree, bits, log_degree <= 12 ? 3U : 1U};
            EXPECT_EQ(verify_all(Task::negacyclic_product, size), (Names{"hadamard", "karatsuba"}));
        }
    }
}

TEST_P(Algorithms, KaratsubaNeedsHalfTheTwiddles) {
    const Problem problem(Task::negacyclic_product, {12, 62});
    EXPECT_EQ(table_bytes("hadamard", problem), 2 * 4096 * 8);
    EXPECT_EQ(table_bytes("karatsuba", problem), 4096 * 8);
}

class GpuAlgorithms : public Algorithms {};

TEST_P(GpuAlgorithms, NegacyclicTransformsMatchTheNaiveOne) {
    for (const Task task : {Task::negacyclic_transform, Task::negacyclic_inverse}) {
        Names names;
        for (unsigned log_degree = 6; log_degree <= 17; ++log_degree) {
            names.merge(verify_all(task, {log_degree, log_degree % 2 == 0 ? 62U : 30U, log_degree <= 13 ? 2U : 1U}));
        }
        // Batches that are wider than a tile, and the largest tile.
        names.merge(verify_all(task, {7, 62, 64}));
        names.merge(verify_all(task, {10, 30, 64}));
        names.merge(verify_all(task, {13, 62, 32}));
        EXPECT_EQ(names, (Names{"single_block", "multi_block", "throughput", "single_block_shoup", "multi_block_shoup",
                                "throughput_shoup"}));
    }
}

std::string backend_name(const testing::TestParamInfo<Backend (*)()> &info) {
    return info.param().name;
}

INSTANTIATE_TEST_SUITE_P(, Algorithms, testing::Values(cpu_backend, emulated_backend, cuda_backend), backend_name);
INSTANTIATE_TEST_SUITE_P(, GpuAlgorithms, testing::Values(emulated_backend, cuda_backend), backend_name);

template <class Reduction>
u64 product(u64 x, u64 w, u64 modulus) {
    const Reduction reduction(modulus);
    return static_cast<u64>(reduction.multiply(static_cast<typename Reduction::Word>(x), reduction.factor(w)));
}

TEST(Reductions, TakeTheProductThatNeedsTwoClassicalCorrections) {
    constexpr u64 q = 994705409;
    constexpr u64 x = 994674970;
    constexpr u64 w = 994705408;
    constexpr u64 remainder = 30439;
    EXPECT_EQ(product<BuiltinRemainder<u32>>(x, w, q), remainder);
    EXPECT_EQ(product<ClassicalBarrett<u32>>(x, w, q), remainder);
    EXPECT_EQ(product<DhemQuisquater<u64>>(x, w, q), remainder);
    EXPECT_EQ(product<OneCorrectionBarrett<u32>>(x, w, q), remainder);
    EXPECT_EQ(product<Shoup<u32>>(x, w, q), remainder);
    EXPECT_EQ(product<Fp64>(x, w, q), remainder);
    using ClassicalWithOneCorrection = Barrett<u32, 0, 1, 1>;
    EXPECT_EQ(product<ClassicalWithOneCorrection>(x, w, q), remainder + q);
}

/// The benchmark's primes lie just below a power of two, where a quotient's estimate is at its best.
template <class Reduction>
void check_arbitrary_moduli() {
    fixtures::Random random(1);
    const u64 least = u64{1} << (std::min(Reduction::max_bits, 62U) - 1);
    for (int trial = 0; trial < 20000; ++trial) {
        const u64 q = (least + random.below(least) % (trial % 2 == 0 ? least : 1000)) | 1;
        const u64 x = q - 1 - random.below(q / 1024);
        const u64 w = q - 1 - random.below(trial % 3 == 0 ? 2 : q);
        ASSERT_EQ(product<Reduction>(x, w, q), multiply_mod(x, w, q)) << x << " * " << w << " mod " << q;
    }
}

template <class Word>
void check_integer_reductions() {
    check_arbitrary_moduli<ClassicalBarrett<Word>>();
    check_arbitrary_moduli<DhemQuisquater<Word>>();
    check_arbitrary_moduli<OneCorrectionBarrett<Word>>();
    check_arbitrary_moduli<Shoup<Word>>();
}

TEST(Reductions, AreRightForAnyModulusOfTheirGreatestWidth) {
    check_integer_reductions<u32>();
    check_integer_reductions<u64>();
    check_arbitrary_moduli<Fp64>();
}

TEST(Reference, GivesResultsThatAreKnown) {
    // Modulo 17, 2 has order 8. (1 + 2X + 3X² + 4X³) X is -4 + X + 2X² + 3X³.
    EXPECT_EQ(cyclic_transform({1, 2, 3, 4}, 4, 17), (Words{10, 7, 15, 6}));
    EXPECT_EQ(negacyclic_transform({0, 1, 0, 0}, 2, 17), (Words{2, 15, 8, 9}));
    EXPECT_EQ(negacyclic_product({1, 2, 3, 4}, {0, 1, 0, 0}, 2, 17), (Words{13, 1, 2, 3}));
    EXPECT_EQ(largest_prime(61, 2), (u64{1} << 61) - 1);
    EXPECT_THROW(largest_prime(12, 2048), std::invalid_argument);
}

TEST(Reference, RecursesToTheNaiveResults) {
    const Problem problem(Task::negacyclic_product, {8, 62});
    const u64 q = problem.modulus;
    const u64 square = multiply_mod(problem.root, problem.root, q);
    EXPECT_EQ(cyclic_transform(problem.a(), square, q, 0), cyclic_transform(problem.a(), square, q));
    EXPECT_EQ(negacyclic_product(problem.a(), problem.b(), problem.root, q, 0), problem.answer(Layout::consecutive));
}

TEST(Verification, RefusesAnotherTasksResult) {
    const Backend backend = cpu_backend();
    const auto machine = backend.open(0);
    const Problem problem(Task::cyclic_transform, {10, 30});
    Program program(*machine);
    backend.algorithms.front().build(problem, program);
    EXPECT_THROW(verify(backend.algorithms.front(), problem, program), std::runtime_error);
}

} // namespace

} // namespace algorithms
