//! Sharing, wiping, threads and input that breaks the contract.

use std::sync::Arc;

use super::{Backends, Inputs, LEVELS, Pattern, ckks, with_plain};
use crate::backend::cpu::scratch::{OwnSpares, spares_are_blank};
use crate::backend::cpu::{CpuBackend, Simd, Transform, all_below};
use crate::backend::switching::{Method, Switch};
use crate::backend::{Backend, Operand, Shape};
use crate::math::chain::{Form, Scheme};

#[test]
fn all_below_finds_a_word_anywhere() {
    assert!(all_below(&[], 0));
    for bound in [1, 97, 1 << 60, 1 << 63, u64::MAX] {
        let mut words = [bound - 1; 70];
        words[3] = 0;
        assert!(all_below(&words, bound));
        for (position, word) in (0..words.len()).flat_map(|position| [(position, bound), (position, u64::MAX)]) {
            let mut words = words;
            words[position] = word;
            assert!(!all_below(&words, bound), "{word} at {position}");
        }
    }
}

#[test]
fn a_transform_is_shared_and_goes_with_its_last_user() {
    let chain = ckks(5, &[23]);
    let backend = CpuBackend::new(chain.clone(), Simd::best(), None);
    backend.transform(Shape { polys: 1, limbs: 1 }, &mut [0; 32], Form::Ntt).unwrap();
    let transform = Arc::downgrade(&Transform::shared(chain.primes[0], 5, Simd::best()));
    assert_eq!(transform.strong_count(), 1);
    drop(backend);
    assert_eq!(transform.strong_count(), 0);
}

#[test]
fn wiping_leaves_nothing_in_scratch_memory() {
    let (chain, shape) = (ckks(8, &[40, 60]), Shape { polys: 2, limbs: 2 });
    let (backend, secret) = (LEVELS[0].backend(&chain, 1), Inputs::new(Pattern::Random).polys(&chain, shape));
    let work = || {
        let mut copy = backend.import(&secret)?;
        backend.multiply_polynomials(shape, &mut copy, Operand { words: Some(&secret), polys: 1 })
    };
    // A new thread has no scratch memory from other tests.
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let _spares = OwnSpares::new();
            backend.wiping(work).unwrap();
            assert!(spares_are_blank());
            work().unwrap();
            assert!(!spares_are_blank());
        });
    });
}

#[test]
fn many_threads_share_one_backend() {
    let (chain, mut inputs) = (ckks(10, &[40, 50, 60, 45]), Inputs::new(Pattern::Random));
    let (input, key) =
        (inputs.polys(&chain, Shape { polys: 3, limbs: 3 }), inputs.polys(&chain, Shape { polys: 2, limbs: 4 }));
    let relinearize = |backend: &CpuBackend| {
        let mut words = input.clone();
        let switch = Switch { limbs: 3, elements: &[], key: &[&key[..]; 3], rescales: false };
        backend.switch_keys(switch, Method::Direct, &mut words).unwrap();
        words
    };
    let expected = relinearize(&LEVELS[0].backend(&chain, 1));
    let shared = super::Level::Real(Simd::best()).backend(&chain, 4);
    std::thread::scope(|scope| {
        for rounds in 1..=8 {
            let (shared, expected) = (&shared, &expected);
            scope.spawn(move || (0..4 * rounds).for_each(|_| assert!(relinearize(shared) == *expected)));
        }
    });
}

#[test]
fn unreduced_words_cause_no_panic() {
    let (shape, base) = (Shape { polys: 2, limbs: 2 }, ckks(8, &[40, 60, 50]));
    for (scheme, form) in [(Scheme::Bfv, Form::Coefficient), (Scheme::Bgv, Form::Ntt)] {
        let garbage = Inputs::new(Pattern::Edges).words(6 << 8, u64::MAX);
        let other = || Operand { words: Some(&garbage[..]), polys: 2 };
        Backends::new(with_plain(&base, scheme, form, 65_537)).check(&garbage, &[], |cpu, target| {
            cpu.negate(shape, target)?;
            target[..garbage.len()].copy_from_slice(&garbage);
            cpu.multiply_behz(shape, target, other())?;
            cpu.multiply_pointwise(shape, target, other())?;
            cpu.add_scaled_plain(shape, target, &garbage, 256, crate::backend::Sign::Plus)?;
            let switch = Switch { limbs: 2, elements: &[3], key: &[&garbage[..]; 2], rescales: false };
            cpu.switch_keys(switch, Method::Direct, target)?;
            cpu.divide_by_last_prime(shape, Some(&garbage), target)
        });
    }
}
