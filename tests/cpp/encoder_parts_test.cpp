// The FFT and the composition, as a fork's own encoding and decoding call them.
#include "fixtures/random.h"
#include "support/backends.h"
#include "support/differential.h"

#include <seal/util/rns.h>

#include <cstring>
#include <limits>

namespace tests {
namespace {

using Complex = std::complex<double>;

BACKEND_SUITE(EncoderParts, arithmetic_of("cpu"));

/// `change` gives a copy of `input` the bytes that SEAL's code does, and the shortcut is taken so many times.
template <typename T, typename Change>
void check(const std::vector<T> &input, const Change &change, const char *shortcut, std::uint64_t times) {
    std::vector<T> expected = input;
    std::vector<T> actual = input;
    (fixtures::stock_seal(), change(expected.data()));
    sealjet::reset_statistics();
    change(actual.data());
    EXPECT_EQ(std::memcmp(static_cast<const void *>(actual.data()), expected.data(), sizeof(T) * input.size()), 0);
    EXPECT_EQ(count_of(shortcut), times);
}

void check_composition(const std::vector<seal::Modulus> &moduli, std::size_t count, std::uint64_t times) {
    const auto pool = seal::MemoryManager::GetPool();
    const seal::util::RNSBase base(moduli, pool);
    fixtures::Random random(count);
    std::vector<std::uint64_t> words(moduli.size() * count);
    for (std::size_t place = 0; place < words.size(); place++) {
        // The first integers are 0 and the largest, and the others have residues that are not all reduced.
        const std::uint64_t q = moduli[place / count].value();
        const std::uint64_t any = random.below(random.below(2) == 0 ? q : ~std::uint64_t{0});
        words[place] = place % count == 0 ? 0 : place % count == 1 ? q - 1 : any;
    }
    check(words, [&](std::uint64_t *own) { base.compose_array(own, count, pool); }, "assisted_composition", times);
}

TEST_P(EncoderParts, CompositionTakesAnyWordsModuloOddPrimes) {
    for (const std::vector<int> &bits : {std::vector{60, 60}, {20, 20, 20}, {32, 32}, std::vector<int>(17, 60)}) {
        check_composition(seal::CoeffModulus::Create(1024, bits), 1024 + 77, 1);
    }
    check_composition({3, 5, 7}, 1024, 1);
    check_composition({3, 5, 7}, 512, 0);
    check_composition({2, 5}, 1024, 0);
    check_composition({9, 5}, 1024, 0);
    check_composition({5}, 1024, 0);
}

TEST_P(EncoderParts, TheFftHasSealsBitsOrIsLeftToSeal) {
#ifndef SEALJET_HOOKS_FFT
    GTEST_SKIP() << "this compiler may round the FFT in another way, so it has no hook";
#endif
    const seal::util::DWTHandler<Complex, Complex, double> fft{seal::util::Arithmetic<Complex, Complex, double>()};
    fixtures::Random random(1);
    const auto draw = [&] { return static_cast<double>(random.below(1ULL << 53)) / 0x1p50 - 4; };
    for (const int log_count : {9, 10, 13}) {
        std::vector<Complex> roots(std::size_t{1} << log_count);
        std::vector<Complex> points(roots.size());
        std::generate(roots.begin(), roots.end(), [&] { return std::polar(1.0, draw()); });
        std::generate(points.begin(), points.end(), [&] { return Complex(draw(), random.below(2) == 0 ? 0 : draw()); });
        const double scale = 0.3;
        for (const double first : {-0.0, std::numeric_limits<double>::infinity()}) {
            points[0] = first;
            const std::uint64_t times = log_count >= 10 && first == 0 ? 1 : 0;
            const auto forward = [&](Complex *own) { fft.transform_to_rev(own, log_count, roots.data()); };
            const auto inverse = [&](Complex *own) { fft.transform_from_rev(own, log_count, roots.data(), &scale); };
            const auto scaled = [&](Complex *own) { fft.transform_to_rev(own, log_count, roots.data(), &scale); };
            const auto unscaled = [&](Complex *own) { fft.transform_from_rev(own, log_count, roots.data()); };
            check(points, forward, "assisted_fft", times);
            check(points, inverse, "assisted_fft", times);
            check(points, scaled, "assisted_fft", 0);
            check(points, unscaled, "assisted_fft", 0);
        }
    }
}

} // namespace
} // namespace tests
