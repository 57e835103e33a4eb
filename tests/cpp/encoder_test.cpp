// CKKS encoding and decoding, where every rounding of SEAL's floating-point code must be repeated.
#include "support/backends.h"
#include "support/calls.h"

#include <cmath>
#include <limits>

namespace tests {
namespace {

BACKEND_SUITE(Encoder, every_route());

using Complex = std::complex<double>;

Parameters parameters() {
    return {scheme_type::ckks, 1024, {60, 30, 50, 40, 55, 60}};
}

std::vector<double> real_parts(const std::vector<Complex> &values) {
    std::vector<double> reals(values.size());
    std::transform(values.begin(), values.end(), reals.begin(), [](Complex value) { return value.real(); });
    return reals;
}

void decode_reals(const Rig &rig, State &s) {
    std::vector<double> reals;
    rig.encoder().decode(s.plain, reals);
    s.values.assign(reals.begin(), reals.end());
}

void check(Rig &rig, const Calls &calls) {
    expect_same_as_stock(rig, make_state(rig, rig.top()), calls, Start::on_host);
}

TEST_P(Encoder, VectorsAtEveryLevel) {
    Rig rig(parameters());
    auto &encoder = rig.encoder();
    for (const auto &level : rig.levels()) {
        const Calls calls = {
            CALL(encoder.encode(s.values, level, 0x1p40, s.plain_out)),
            CALL(encoder.encode(real_parts(s.values), level, 1e9 / 7, s.plain), decode_reals(rig, s)),
            CALL(encoder.encode(Complex(0.3, -2), level, 0x1p40, s.plain_out)),
            // Random words are huge values of either sign, so every word of the composed integer counts.
            CALL(encoder.decode(s.plain, s.values)),
            CALL(decode_reals(rig, s)),
        };
        expect_same_as_stock(rig, make_state(rig, level), calls, Start::on_host);
    }
    check(rig, {CALL(encoder.encode(s.values, rig.context.key_parms_id(), 0x1p40, s.plain_out))});
}

TEST_P(Encoder, ShortVectors) {
    Rig rig(parameters());
    for (const std::size_t length : {0, 1, 2, 77, 511}) {
        SCOPED_TRACE(testing::Message() << length << " values");
        const Calls calls = {
            CALL(s.values.resize(length), rig.encoder().encode(s.values, 0x1p40, s.plain),
                 rig.encoder().decode(s.plain, s.values)),
            CALL(s.values.resize(length), rig.encoder().encode(real_parts(s.values), 0x1p40, s.plain)),
        };
        check(rig, calls);
    }
}

/// SEAL reduces coefficients of one word, of two and of more in different ways.
TEST_P(Encoder, Magnitudes) {
    Rig rig(parameters());
    auto &encoder = rig.encoder();
    for (const int bits : {-10, 0, 3, 52, 53, 54, 62, 63, 64, 65, 67, 68, 100, 123, 126, 127, 128, 129, 133, 200}) {
        SCOPED_TRACE(testing::Message() << "scale 2^" << bits);
        const double scale = std::ldexp(1.0, bits);
        const Calls calls = {
            CALL(encoder.encode(s.values, scale, s.plain), encoder.decode(s.plain, s.values)),
            CALL(encoder.encode(Complex(-1, 0), scale, s.plain)),
            CALL(encoder.encode(1.0, scale, s.plain)),
            CALL(encoder.encode(-0.7, scale, s.plain)),
        };
        check(rig, expecting(bits < 124 ? Expect::accelerated : Expect::returns, calls));
    }
}

TEST_P(Encoder, TiesAndZeros) {
    Rig rig(parameters());
    auto &encoder = rig.encoder();
    const double tiny = std::numeric_limits<double>::denorm_min();
    for (const double value :
         {0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -2.5, std::nextafter(0.5, 0.0), -0.25, 0x1p52 - 0.5, tiny}) {
        SCOPED_TRACE(testing::Message() << std::hexfloat << value);
        // Equal slots give the constant polynomial exactly, so the tie reaches the rounding.
        const Calls calls = {
            CALL(encoder.encode(std::vector<double>(512, value), 1.0, s.plain), encoder.decode(s.plain, s.values)),
            CALL(encoder.encode(value, 1.0, s.plain)),
        };
        check(rig, calls);
    }
}

TEST_P(Encoder, Integers) {
    Rig rig(parameters());
    const auto prime = static_cast<std::int64_t>(rig.primes(rig.top())[1].value());
    const auto largest = std::numeric_limits<std::int64_t>::max();
    // For a value below -q SEAL reduces a wrapped sum, which is not the value's residue.
    for (const std::int64_t value :
         {std::int64_t{0}, std::int64_t{1}, std::int64_t{-1}, prime, -prime, -prime - 1, largest, -largest}) {
        SCOPED_TRACE(value);
        check(rig, {CALL(rig.encoder().encode(value, s.plain), rig.encoder().decode(s.plain, s.values))});
    }
}

TEST_P(Encoder, DecodingAroundTheSignChange) {
    Rig rig(parameters());
    for (const auto &level : rig.levels()) {
        for (const Fill fill : {Fill::largest, Fill::largest_transformed, Fill::halves, Fill::sparse, Fill::zero}) {
            SCOPED_TRACE(fill_name(fill));
            expect_same_as_stock(rig, make_state(rig, level, fill), {CALL(rig.encoder().decode(s.plain, s.values))},
                                 Start::on_host);
        }
        // Constant residues (q - 1) / 2 and (q + 1) / 2 compose to the largest positive and negative coefficients.
        for (const std::uint64_t above : {0, 1}) {
            State state = make_state(rig, level);
            const auto &primes = rig.primes(level);
            for (std::size_t limb = 0; limb < primes.size(); ++limb) {
                std::fill_n(state.plain.data(limb * 1024), 1024, primes[limb].value() / 2 + above);
            }
            expect_same_as_stock(rig, state, {CALL(rig.encoder().decode(s.plain, s.values))}, Start::on_host);
        }
    }
}

TEST_P(Encoder, NonFiniteValues) {
    Rig rig(parameters());
    auto &encoder = rig.encoder();
    const double infinity = std::numeric_limits<double>::infinity();
    const Calls calls = {
        CALL(s.values[3] = std::nan(""), encoder.encode(s.values, 0x1p40, s.plain)),
        CALL(s.values[3].imag(-infinity), encoder.encode(s.values, 0x1p40, s.plain)),
        CALL(encoder.encode(std::nan(""), 0x1p40, s.plain)),
        CALL(encoder.encode(infinity, 0x1p40, s.plain)),
        CALL(s.plain.scale() = 0x1p-1000, encoder.decode(s.plain, s.values)),
    };
    check(rig, expecting(Expect::nothing_more, calls));
}

/// Under a long modulus, the weights of a coefficient's upper words are infinite, but SEAL skips those that are zero.
TEST_P(Encoder, AModulusBeyondTheRangeOfDoubles) {
    Parameters long_modulus(scheme_type::ckks, 1024, std::vector<int>(21, 60));
    long_modulus.lower_levels = false;
    Rig rig(long_modulus);
    auto &encoder = rig.encoder();
    const Calls calls = {
        CALL(encoder.encode(s.values, 0x1p40, s.plain), encoder.decode(s.plain, s.values)),
        CALL(encoder.encode(s.values, 0x1p100, s.plain), encoder.decode(s.plain, s.values)),
        {"decode of random words", [&](State &s) { encoder.decode(s.plain, s.values); }, Expect::returns},
    };
    check(rig, calls);
}

TEST_P(Encoder, InvalidCalls) {
    Rig rig(parameters());
    auto &encoder = rig.encoder();
    const auto last = rig.context.last_parms_id();
    const Calls refused = {
        CALL(s.values.resize(513), encoder.encode(s.values, 0x1p40, s.plain)),
        CALL(encoder.encode(s.values, seal::parms_id_zero, 0x1p40, s.plain)),
        CALL(encoder.encode(s.values, 0.0, s.plain)),
        CALL(encoder.encode(s.values, last, 0x1p59, s.plain)),
        CALL(encoder.encode(s.values, 0x1p40, s.plain, seal::MemoryPoolHandle())),
        CALL(encoder.encode(1.0, -1.0, s.plain)),
        CALL(encoder.encode(0x1p18, last, 0x1p40, s.plain)),
        CALL(encoder.encode(std::int64_t{1} << 57, last, s.plain)),
        CALL(encoder.decode(Plaintext(), s.values)),
        CALL(s.plain.scale() = 0, encoder.decode(s.plain, s.values)),
        CALL(s.plain.scale() = 0x1p235, encoder.decode(s.plain, s.values)),
    };
    check(rig, expecting(Expect::throws, refused));
}

/// Whether the values fit is known only after the FFT, and the destination must survive if they do not.
TEST_P(Encoder, ValuesAtTheLimitOfTheModulus) {
    Rig rig(parameters());
    const auto last = rig.context.last_parms_id();
    const auto encode_constant = [&](double value, State &s) {
        rig.encoder().encode(std::vector<double>(512, value), last, 0x1p40, s.plain);
    };
    check(rig, {CALL(encode_constant(0x1p18, s)), CALL(encode_constant(-0x1p18, s)),
                // Large slots can still give small coefficients.
                CALL(rig.encoder().encode(std::vector{0x1p25}, last, 0x1p40, s.plain))});
    check(rig, expecting(Expect::throws, {CALL(encode_constant(0x1.001p18, s)), CALL(encode_constant(-0x1p30, s))}));
    // Here the rounding of SEAL's logarithm decides.
    check(rig, expecting(Expect::accelerated_unless_thrown, {CALL(encode_constant(std::nextafter(0x1p18, 1e9), s))}));
}

} // namespace
} // namespace tests
