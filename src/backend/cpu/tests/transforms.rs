use super::{Inputs, LEVELS, PATTERNS, Pattern, oracle, splitting};
use crate::backend::cpu::kernels::Source;
use crate::math::bit_reverse;
use crate::math::chain::Form;
use crate::math::primes::{NttPrime, ntt_primes};

fn check(prime: NttPrime, log_degree: u32, patterns: &[Pattern]) {
    let q = prime.modulus.value();
    let transforms = Vec::from_iter(LEVELS.iter().map(|level| (level, level.transform(prime, log_degree))));
    for &pattern in patterns {
        for (form, bound) in [(Form::Ntt, 4 * q), (Form::Coefficient, 2 * q)] {
            let input = Inputs::new(pattern).words(1 << log_degree, bound);
            let expected = oracle::transform_limb(prime, &input, form);
            for (level, transform) in &transforms {
                let mut words = input.clone();
                if form == Form::Ntt {
                    transform.forward(&mut words)
                } else {
                    transform.inverse(&mut words)
                }
                assert!(words == expected, "{level:?} to {form:?}, modulo {q}, N = 2^{log_degree}, {pattern:?}");
            }
        }
    }
}

#[test]
fn the_oracle_evaluates_at_odd_powers_in_bit_reversed_order() {
    let prime = ntt_primes(40, 5).next().unwrap();
    let (q, coefficients) = (prime.modulus.value(), Inputs::new(Pattern::Random).words(32, 1 << 39));
    let values = oracle::transform_limb(prime, &coefficients, Form::Ntt);
    for (i, &value) in values.iter().enumerate() {
        let point = oracle::pow(prime.root, 2 * bit_reverse(i, 5) as u64 + 1, q);
        assert_eq!(value, coefficients.iter().rfold(0, |sum, c| (oracle::mul(sum, point, q) + c) % q));
    }
    assert_eq!(oracle::transform_limb(prime, &values, Form::Coefficient), coefficients);
}

#[test]
fn every_width() {
    for bits in 16..=61 {
        for log_degree in [6, 7, 10, 11] {
            check(ntt_primes(bits, log_degree).next().unwrap(), log_degree, &PATTERNS);
        }
        if bits > 50 {
            [6, 7, 8]
                .into_iter()
                .for_each(|log_degree| check(splitting(log_degree, &[bits]).primes[0], log_degree, &PATTERNS));
        }
        let smallest = (1..).find_map(|step| NttPrime::new((1 << (bits - 1)) + (step << 9) + 1, 8));
        check(smallest.unwrap(), 8, &PATTERNS);
    }
}

#[test]
fn every_degree() {
    for log_degree in 1..=17 {
        // The widest primes that need no lazy reduction at some degree, one every two stages, and one every stage.
        for bits in [45, 46, 49, 50, 56, 57, 60, 61] {
            let patterns = if log_degree <= 13 { &PATTERNS[..] } else { &PATTERNS[bits as usize % 3..][..1] };
            check(ntt_primes(bits, log_degree).next().unwrap(), log_degree, patterns);
        }
        let smallest = (1..).find_map(|multiple| NttPrime::new((multiple << (log_degree + 1)) + 1, log_degree));
        check(smallest.unwrap(), log_degree, &[Pattern::Edges]);
    }
}

#[test]
fn words_of_every_width_enter_a_transform() {
    for (bits, log_degree) in [(20, 6), (30, 8), (46, 8), (48, 8), (49, 6), (50, 8), (51, 8), (58, 6), (60, 8)] {
        let prime = ntt_primes(bits, log_degree).next().unwrap();
        let offset = prime.modulus.value() - 1;
        let transforms = Vec::from_iter(LEVELS.iter().map(|level| (level, level.transform(prime, log_degree))));
        for (bound, pattern) in (44..=60).flat_map(|width| PATTERNS.map(|pattern| (1 << width, pattern))) {
            let words = Inputs::new(pattern).words(1 << log_degree, bound);
            let expected = oracle::transform_limb(prime, &Vec::from_iter(words.iter().map(|x| x + offset)), Form::Ntt);
            for (level, transform) in &transforms {
                let mut target = vec![0; words.len()];
                transform.kernels.forward(&mut target, Some(Source { words: &words, bound, offset }));
                assert!(target == expected, "{level:?}, {bits} bits, words below {bound}, {pattern:?}");
            }
        }
    }
}
