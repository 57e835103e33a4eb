// Conformance: every computation, in every kind of arithmetic, across the parameters that SEAL allows.
#include "support/backends.h"
#include "support/calls.h"

#include <algorithm>

namespace tests {
namespace {

using fixtures::schemes;

BACKEND_SUITE(Conformance, every_arithmetic());

TEST_P(Conformance, EveryLevel) {
    for (const auto scheme : schemes) {
        Rig rig({scheme, 2048, {60, 30, 50, 40, 51, 55}});
        for (const auto &level : rig.levels()) {
            check_computations(rig, level, Fill::random, Start::on_device);
        }
    }
}

TEST_P(Conformance, EveryPrimeWidth) {
    for (int bits = 20; bits <= 60; ++bits) {
        for (const auto scheme : schemes) {
            const Parameters parameters(scheme, 1024, {bits, bits, bits});
            Rig rig(parameters);
            check_computations(rig, rig.top(), Fill::random, Start::on_host);
            Rig extreme(parameters, Fill::largest);
            check_computations(extreme, extreme.top(), Fill::largest, Start::on_device);
        }
    }
}

/// SEAL picks primes just under a power of two. Those just over one have the worst quotient estimates.
TEST_P(Conformance, SmallestPrimesOfAWidth) {
    constexpr std::size_t degree = 1024;
    for (const int bits : {21, 31, 32, 33, 50, 51, 52, 53, 60}) {
        for (const auto scheme : schemes) {
            Parameters parameters(scheme, degree, {bits, bits, bits});
            std::uint64_t candidate = (std::uint64_t{1} << (bits - 1)) + 1;
            for (auto &prime : parameters.primes) {
                do {
                    prime = candidate += 2 * degree;
                } while (!prime.is_prime());
            }
            Rig rig(parameters);
            check_computations(rig, rig.top(), Fill::random, Start::on_host);
        }
    }
}

/// A digit or a remainder may be far larger or smaller than the prime that it is reduced by.
TEST_P(Conformance, MixedPrimeWidths) {
    const std::vector<std::vector<int>> widths = {
        {20, 60, 20, 60}, {60, 20, 60, 20}, {60, 60, 60, 20}, {20, 20, 20, 60},
        {50, 51, 50, 51}, {51, 50, 51, 50}, {60, 40, 40, 60}, {25, 32, 33, 47, 52, 58, 36},
    };
    for (const auto &bits : widths) {
        for (const auto scheme : schemes) {
            Rig rig({scheme, 1024, bits});
            check_computations(rig, rig.top(), Fill::random, Start::on_device);
            check_computations(rig, rig.top(), Fill::largest_transformed, Start::on_host);
        }
    }
}

TEST_P(Conformance, ExtremeOperandsAndKeys) {
    for (const auto scheme : schemes) {
        for (const Fill key_fill : {Fill::random, Fill::largest, Fill::halves}) {
            SCOPED_TRACE(fill_name(key_fill) + " keys");
            Rig rig({scheme, 1024, {60, 50, 30, 50, 60}}, key_fill);
            for (const Fill fill : {Fill::largest, Fill::largest_transformed, Fill::halves, Fill::sparse, Fill::zero}) {
                check_computations(rig, rig.top(), fill, Start::on_host);
            }
        }
    }
}

/// Lazy reductions grow with the number of stages, so the widest primes of each arithmetic get extreme words too.
TEST_P(Conformance, EveryDegree) {
    for (std::size_t degree = 1024; degree <= 131072; degree *= 2) {
        for (const auto scheme : schemes) {
            Rig rig({scheme, degree, {60, 50, 59}});
            check_computations(rig, rig.top(), Fill::random, Start::on_host);
        }
        Rig rig({scheme_type::ckks, degree, {50, 60, 50}}, Fill::largest);
        check_computations(rig, rig.top(), Fill::largest, Start::on_device);
    }
}

TEST_P(Conformance, SmallDegrees) {
    for (std::size_t degree = 2; degree < 1024; degree *= 2) {
        if (degree == 4 && !fixtures::is_release_at_least(3, 6, 5)) {
            continue; // It is SEAL's own there, as release_test.cpp shows.
        }
        for (const auto scheme : schemes) {
            Rig rig({scheme, degree, {60, 30, 50, 55}});
            check_computations(rig, rig.top(), Fill::random, Start::on_host);
            check_computations(rig, rig.top(), Fill::largest, Start::on_host);
        }
    }
}

TEST_P(Conformance, OneOrTwoPrimes) {
    for (const auto scheme : schemes) {
        for (const std::vector<int> &bits : {std::vector{27}, {60}, {40, 41}}) {
            Rig rig({scheme, 1024, bits});
            check_computations(rig, rig.top(), Fill::random, Start::on_host);
        }
    }
}

/// Sums over the limbs come closest to overflow with the most and the widest primes.
TEST_P(Conformance, LongSumsOverLimbs) {
    for (const int bits : {50, 60}) {
        for (const auto scheme : {scheme_type::bfv, scheme_type::ckks}) {
            Parameters parameters(scheme, 1024, std::vector<int>(bits == 60 ? 64 : 34, bits));
            parameters.lower_levels = false;
            // In NTT form the digits are then all q - 1, like the key.
            Rig rig(parameters, Fill::largest);
            const Fill fill = scheme == scheme_type::bfv ? Fill::largest_transformed : Fill::largest;
            check_computations(rig, rig.top(), fill, Start::on_host);
        }
    }
}

/// A GPU converts limbs in fours, and deals those to up to four warps. Each count leaves another remainder.
TEST_P(Conformance, BfvProductsAtEveryCountOfLimbs) {
    Rig rig({scheme_type::bfv, 1024, std::vector<int>(19, 52)});
    for (const auto &level : rig.levels()) {
        expect_same_as_stock(rig, make_state(rig, level), {CALL(rig.evaluator.multiply(s.a, s.b, s.out))});
    }
}

TEST_P(Conformance, PlainModuli) {
    constexpr std::uint64_t one = 1;
    // Even, composite, above one prime (no fast plain lift), above all primes, and the largest that SEAL allows.
    const std::vector<std::uint64_t> moduli = {
        2, 3, 256, 65535, 65537, one << 32, 1000000000039, one << 59, (one << 60) - 1};
    for (const std::uint64_t plain_modulus : moduli) {
        for (const auto scheme : fixtures::integer_schemes) {
            Rig rig({scheme, 1024, {36, 55, 30, 50}, plain_modulus});
            check_computations(rig, rig.top(), Fill::random, Start::on_device);
            check_computations(rig, rig.levels().back(), Fill::halves, Start::on_host);
            check_computations(rig, rig.top(), Fill::largest, Start::on_host);
        }
    }
}

TEST_P(Conformance, BarrettReductionThatNeedsTwoCorrections) {
    Parameters parameters(scheme_type::ckks, 1024, {31});
    parameters.primes = {seal::Modulus(0x7fe01001)};
    Rig rig(parameters);
    Ciphertext operand = rig.ciphertext(rig.top());
    std::fill_n(operand.data(), operand.dyn_array().size(), 0x6e63593a);

    Ciphertext product;
    rig.evaluator.multiply(operand, operand, product);
    Ciphertext square;
    rig.evaluator.square(operand, square);

    expect_accelerated();
    for (const Ciphertext *result : {&product, &square}) {
        EXPECT_EQ(std::count(result->data(0), result->data(1), 364272609), 1024);
    }
}

} // namespace
} // namespace tests
