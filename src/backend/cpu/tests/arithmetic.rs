//! The contract of each arithmetic, at the ends of its ranges, which the data of a transform rarely reaches.

use super::{Inputs, PATTERNS, oracle};
use crate::backend::cpu::arithmetic::multipliers::{Ifma, Native, Wide, WideIfma};
use crate::backend::cpu::arithmetic::{Arithmetic, NARROW_BITS, Vector, float::Float, shoup::Shoup};
use crate::backend::cpu::simd::{Lanes, model::Model, scalar::Scalar};
use crate::math::primes::ntt_primes;

fn check<A: Arithmetic>(lanes: A::Lanes, least_bits: u32) {
    let word = |x: Vector<A>| {
        let mut stored = bytemuck::Zeroable::zeroed();
        lanes.store(&mut stored, x);
        bytemuck::cast_slice::<_, u64>(&[stored])[0]
    };
    for (bits, pattern) in (least_bits..=A::PRIME_BITS).flat_map(|bits| PATTERNS.map(|pattern| (bits, pattern))) {
        let modulus = ntt_primes(bits, if A::HAS_LONG_FACTORS { 11 } else { 6 }).next().unwrap().modulus;
        let (a, q, mut inputs) = (A::new(lanes, &modulus), modulus.value(), Inputs::new(pattern));
        let (lazy, any) = (inputs.words(200, u64::MAX >> (64 - A::LIMIT_BITS)), inputs.words(200, u64::MAX));
        for (((x, any), w), y) in lazy.into_iter().zip(any).zip(inputs.words(200, q)).zip(inputs.words(200, q)) {
            let (value, canonical) = (a.import(lanes.splat(x)), a.import(lanes.splat(y)));
            // `export_product` is right only below Pq, so these check the bound too.
            let product = |value, factor| word(a.export_product(a.mul(value, factor)));
            assert_eq!(product(value, a.constant(a.encode(w))), oracle::mul(x, w, q), "{x} * {w} mod {q}");
            assert_eq!(product(value, a.long_constant(a.encode_long(w))), oracle::mul(x, w, q), "{x} * {w} mod {q}");
            assert_eq!(product(canonical, a.prepare(lanes.splat(w))), oracle::mul(y, w, q), "{y} * {w} mod {q}");
            assert_eq!(product(canonical, a.prepare_value(value)), oracle::mul(y, x, q), "{y} * {x} mod {q}");
            if !A::IS_SIGNED {
                assert_eq!(u128::from(a.encode(w)[0]), (u128::from(w) << A::LIMIT_BITS) / u128::from(q), "{w} mod {q}");
            }
            assert_eq!(word(a.export(value)), x % q);
            if 4 * u128::from(A::PRODUCT) * u128::from(q) <= 1 << A::LIMIT_BITS {
                // A sum that went over the limit would lose its residue.
                let (growth, mut grown) = (2 * A::PRODUCT * q - 1, a.import(lanes.splat(x % (4 * A::PRODUCT * q))));
                for _ in 0..3 {
                    grown = a.add(a.make_room(grown, 2 * A::PRODUCT), a.import(lanes.splat(growth)));
                }
                assert_eq!(word(a.export(grown)), (x % q + q - 3) % q, "room for {x} mod {q}");
            }
            let (mut sums, radix) = ([lanes.splat(0)], modulus.pow(2, A::KEY_RADIX_BITS.into()));
            a.add_key_products(&mut sums, [lanes.splat(y); 4], &[a.prepare_digit(value)]);
            assert_eq!(
                oracle::mul(word(a.export_product(sums[0])), radix, q),
                oracle::mul(y, x, q),
                "key {y} * {x} mod {q}"
            );
            assert_eq!(word(a.export_product(a.import_any(lanes.splat(any)))), any % q);
            for (bits, accumulate) in
                [(A::COLUMN_BITS, A::accumulate as fn(_, _, _, _) -> _), (NARROW_BITS, A::accumulate_narrow)]
            {
                let (column, weight) = (any >> (64 - bits), lanes.splat(a.weight(w)));
                let magnitude = u128::from(column) * u128::from(a.weight_magnitude(w));
                let terms =
                    (A::SUM_MAGNITUDE / magnitude.max(1)).min((A::SUM_TERMS.min(1024) >> (w >> 60)) as u128) as u64;
                let sum = (0..terms).fold(a.empty_sum(), |sum, _| accumulate(a, sum, lanes.splat(column), weight));
                let expected = (oracle::mul(oracle::mul(column, w, q), terms, q) + y) % q;
                assert_eq!(word(a.export_product(a.reduce_sum(sum, canonical))), expected, "{column} * {w} mod {q}");
            }
        }
    }
}

#[test]
fn native() {
    check::<Shoup<Native>>(Scalar, 9);
}

#[test]
fn doubles_on_model_lanes() {
    check::<Float<Model>>(Model, 9);
}

#[test]
fn wide_on_model_lanes() {
    check::<Shoup<Wide<Model>>>(Model, NARROW_BITS + 1);
}

#[test]
fn wide_with_ifma_on_model_lanes() {
    check::<Shoup<WideIfma<Model>>>(Model, NARROW_BITS + 1);
}

#[test]
fn ifma_on_model_lanes() {
    check::<Shoup<Ifma<Model>>>(Model, 9);
}
