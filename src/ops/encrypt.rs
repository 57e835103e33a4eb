//! Public-key encryption of zero, from noise that SEAL's own samplers draw.

use std::borrow::{Borrow, BorrowMut};

use once_cell::unsync::OnceCell;
use zeroize::Zeroizing;

use super::plain::lifted;
use crate::backend::{Backend, Combination, Lift, Operand, Shape, Sign};
use crate::error::Result;
use crate::math::chain::{Chain, Form, Scheme};
use crate::math::modulus::Modulus;
use crate::system::memory;

/// The samplers write their small signed values modulo this.
pub const NOISE_MODULUS: u64 = 1 << 32;

/// Fills three polynomials: the ternary one, then the two errors.
pub type Sampler<'a> = &'a dyn Fn(&mut [u64]) -> Result<()>;

/// Drawn once the call can no longer be declined, and only once, so that the PRNG is used exactly as in SEAL.
pub struct Noise<'a> {
    sampler: Sampler<'a>,
    words: OnceCell<Zeroizing<Vec<u64>>>,
}

impl<'a> Noise<'a> {
    pub fn new(sampler: Sampler<'a>) -> Self {
        Self { sampler, words: OnceCell::new() }
    }

    /// The sampler runs the program's own code, so this comes before any lock is taken or word is written.
    pub(super) fn draw(&self, degree: usize) -> Result<&[u64]> {
        let words = self.words.get_or_try_init(|| {
            let mut words = Zeroizing::new(memory::zeroed(3 * degree));
            (self.sampler)(&mut words).map(|()| words)
        })?;
        Ok(words)
    }
}

/// Encrypts one level up where there is one, and divides the noise down.
pub fn encrypt_zero<B: Backend>(
    backend: &B,
    chain: &Chain,
    limbs: usize,
    key: &B::Words,
    noise: &Noise,
    target: &mut B::Words,
) -> Result<()> {
    let degree = chain.degree();
    let (ternary, errors) = noise.draw(degree)?.split_at(degree);
    let shape = Shape { polys: 2, limbs: chain.primes.len().min(limbs + 1) };
    let lift = |words: &[u64], form| {
        let modulus = Modulus::new(NOISE_MODULUS);
        let lift = Lift { polys: words.len() / degree, len: degree, modulus, factor: 1, is_centred: true, form };
        lifted(backend, chain, shape.limbs, backend.import(words)?.borrow(), lift)
    };
    backend.wiping(|| {
        let mut buffer = backend.temporary(shape.words(degree))?;
        let sum = buffer.borrow_mut();
        backend.keep_limbs(Shape { limbs: chain.primes.len(), ..shape }, Some(key), shape.limbs, sum)?;
        backend.multiply_pointwise(
            shape,
            sum,
            Operand { words: Some(lift(ternary, Form::Ntt)?.borrow()), polys: 1 },
        )?;
        if chain.form == Form::Coefficient {
            backend.transform(shape, sum, Form::Coefficient)?;
        }
        let error_factor = if chain.scheme == Scheme::Bgv { chain.plain().value() } else { 1 };
        let how = Combination { sign: Sign::Plus, factors: [1, error_factor] };
        backend.combine(shape, sum, Operand { words: Some(lift(errors, chain.form)?.borrow()), polys: 2 }, how)?;
        if shape.limbs > limbs {
            backend.divide_by_last_prime(shape, Some(sum), target)
        } else {
            backend.keep_limbs(shape, Some(sum), limbs, target)
        }
    })
}
