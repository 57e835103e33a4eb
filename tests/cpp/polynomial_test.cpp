// The functions of seal::util on one polynomial, which programs call directly.
#include "fixtures/random.h"
#include "support/backends.h"
#include "support/differential.h"

#include <seal/util/polyarithsmallmod.h>

namespace tests {
namespace {

namespace util = seal::util;
using Words = std::vector<std::uint64_t>;

BACKEND_SUITE(Polynomials, arithmetic_of("cpu"));

constexpr std::size_t degree = 512;

/// Where the operands and the result start, in an array of four polynomials.
struct Places {
    std::size_t first;
    std::size_t second;
    std::size_t result;
};

constexpr Places apart = {1, degree + 1, 2 * degree + 3};

struct Arguments {
    const std::uint64_t *x;
    const std::uint64_t *y;
    std::size_t count;
    const seal::Modulus &q;
    std::uint64_t *out;
};

struct Function {
    const char *name;
    void (*run)(const Arguments &);
};

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define FUNCTION(call)                                                                                                 \
    Function {                                                                                                         \
        #call, [](const Arguments &a) { util::call; }                                                                  \
    }

constexpr std::array sums = {
    FUNCTION(add_poly_coeffmod(a.x, a.y, a.count, a.q, a.out)),
    FUNCTION(sub_poly_coeffmod(a.x, a.y, a.count, a.q, a.out)),
    FUNCTION(add_poly_scalar_coeffmod(a.x, a.count, a.y[7], a.q, a.out)),
    FUNCTION(sub_poly_scalar_coeffmod(a.x, a.count, a.y[7], a.q, a.out)),
    FUNCTION(negate_poly_coeffmod(a.x, a.count, a.q, a.out)),
};
constexpr std::array products = {
    FUNCTION(dyadic_product_coeffmod(a.x, a.y, a.count, a.q, a.out)),
    FUNCTION(multiply_poly_scalar_coeffmod(a.x, a.count, a.y[7], a.q, a.out)),
};
constexpr Function reduction = FUNCTION(modulo_poly_coeffs(a.x, a.count, a.q, a.out));

/// Random words up to `most`, among which are both ends of the range.
Words words_up_to(std::uint64_t most) {
    fixtures::Random random(most);
    Words words(4 * degree);
    for (std::uint64_t &word : words) {
        word = std::array{std::uint64_t{0}, most, random.below(most), random.below(most)}[random.below(4)];
    }
    return words;
}

/// Compares with SEAL's code, and checks that sealjet's ran exactly if it should.
void check(const std::function<void(const Arguments &)> &run, const Words &words, const seal::Modulus &q, Places at,
           bool is_ours, std::size_t count = degree) {
    const auto outcome = [&] {
        Words all = words;
        run({&all[at.first], &all[at.second], count, q, &all[at.result]});
        return all;
    };
    const Words expected = (fixtures::stock_seal(), outcome());
    sealjet::reset_statistics();
    EXPECT_TRUE(outcome() == expected) << "modulo " << q.value() << ", result at " << at.result;
    const bool has_vectors = sealjet::setting("SEALJET_SIMD") != "scalar";
    EXPECT_EQ(sealjet::statistics().host_polynomials, is_ours && has_vectors ? 1U : 0U) << "modulo " << q.value();
}

TEST_P(Polynomials, AnyModulusAndAnyWordsInPlaceOrNot) {
    for (const int bits : {2, 7, 8, 20, 33, 50, 51, 52, 57, 61}) {
        const std::uint64_t least = std::uint64_t{1} << (bits - 1);
        for (const seal::Modulus q : {least, least + 1, 2 * least - 1}) {
            const Words reduced = words_up_to(q.value() - 1);
            for (const Words &words : {reduced, words_up_to(q.value()), words_up_to(~std::uint64_t{0})}) {
                for (const Places at : {apart, {0, degree, 0}, {0, degree, degree}, {0, 0, degree}, {0, 0, 0}}) {
                    for (const Function &function : sums) {
                        SCOPED_TRACE(function.name);
                        check(function.run, words, q, at, true);
                    }
                    for (const Function &function : products) {
                        SCOPED_TRACE(function.name);
                        check(function.run, words, q, at, words == reduced);
                    }
                    check(reduction.run, words, q, at, true);
                }
            }
        }
    }
}

TEST_P(Polynomials, ShiftsOfAnyDistance) {
    const seal::Modulus q(786433);
    for (const Words &words : {words_up_to(q.value() - 1), words_up_to(~std::uint64_t{0})}) {
        for (const std::size_t places : {std::size_t{0}, std::size_t{1}, degree - 1, degree, degree + 5, 2 * degree - 3,
                                         2 * degree, 7 * degree + 9, ~std::size_t{0}}) {
            SCOPED_TRACE(places);
            const auto shift = [&](const Arguments &a) {
                util::negacyclic_shift_poly_coeffmod(a.x, a.count, places, a.q, a.out);
            };
            check(shift, words, q, apart, true);
            check(shift, words, q, {0, 0, 0}, false);
            check(shift, words, q, apart, false, degree + 64);
        }
    }
}

TEST_P(Polynomials, OverlapsOddLengthsAndWrongCompanionsKeepSealsResult) {
    const seal::Modulus q(786433);
    const Words words = words_up_to(q.value() - 1);
    for (const Function &function : {sums[0], sums[1], products[0]}) {
        SCOPED_TRACE(function.name);
        for (const Places at : {Places{0, 2 * degree, 1}, {2 * degree, 1, 0}, {0, 2 * degree, degree - 1}}) {
            check(function.run, words, q, at, false);
        }
        check(function.run, words, q, apart, false, degree - 64);
    }
    check(sums[0].run, words, q, apart, true, degree + 1);
    check(products[0].run, words, q, apart, false, degree + 1);
    check(reduction.run, words, q, apart, false, degree + 1);
    const auto with_companion_of_another_modulus = [](const Arguments &a) {
        util::MultiplyUIntModOperand scalar{};
        scalar.set(12345, seal::Modulus(65537));
        util::multiply_poly_scalar_coeffmod(a.x, a.count, scalar, a.q, a.out);
    };
    check(with_companion_of_another_modulus, words, q, apart, false);
}

} // namespace
} // namespace tests
