//! Several rotations at once, and rotations of one ciphertext that share its transformed digits. The CPU's
//! `steps/hoisting.rs` derives those.

use super::key_switch::{Switch, Undivided};
use super::padded;
use crate::backend::Shape;
use crate::backend::gpu::arrays::Fresh;
use crate::backend::gpu::device::DeviceArray;
use crate::backend::gpu::kernels::{FILL, HOISTED_PRODUCT, SPREAD_DIGITS, SUBSTITUTE_EACH, SUM_ROTATED_PRODUCTS};
use crate::backend::gpu::params::{
    Fill, Galois, HoistedProduct, Keys, MOST_LIMBS, MOST_ROTATIONS, Operands, Output, PlainFactor, RotatedProducts,
    SpreadDigits, SubstituteEach,
};
use crate::backend::gpu::questions::census;
use crate::backend::gpu::session::Session;
use crate::backend::sums::Factor;
use crate::backend::switching::Method;
use crate::error::Result;
use crate::math::chain::Form;

/// The digits, and then the polynomial H of the mask, each modulo the level's primes and the special one.
pub(in crate::backend::gpu) fn digits_shape(limbs: usize) -> Shape {
    Shape { polys: limbs + 1, limbs: limbs + 1 }
}

impl Session<'_> {
    /// What all rotations of a ciphertext can share, or `None` if a digit has a zero coefficient. It waits to learn that.
    pub(super) fn transform_digits(&self, limbs: usize, source: &DeviceArray) -> Result<Option<DeviceArray>> {
        assert!(limbs < MOST_LIMBS, "the kernels have room for the special prime");
        let batch = self.batch(Switch { limbs, elements: &[1], key: &[], rescales: false }, source)?;
        let digits = self.digits(batch, false)?;
        let len = limbs * self.chain.degree();
        if (census(&self.streams, digits.spread.source.words, len)?.nonzero as usize) < len {
            return Ok(None);
        }

        let (mut kept, base) =
            (self.arrays().scratch(digits_shape(limbs))?, self.tables.base_with_special(&self.streams, limbs)?);
        let spread = SpreadDigits { target: kept.polys, base, end_limb: base.count, ..digits.spread };
        self.spread_digits(SPREAD_DIGITS, limbs, limbs + 1, spread)?;

        let (target, mut residues) = (kept.polys.starting_at(limbs, 0), [0; MOST_LIMBS]);
        let primes = self.chain.primes[..limbs].iter().chain(self.chain.primes.last());
        residues.iter_mut().zip(primes).for_each(|(half, prime)| *half = prime.modulus.value().div_ceil(2));
        let halves = Fill { output: Output { target, base, witness: 0 }, residues };
        self.launch_pointwise(FILL, Shape { polys: 1, limbs: limbs + 1 }, halves)?;
        self.forward_columns(Operands::one(target, 1), target, base)?;
        self.forward_rows(kept.polys, base, limbs + 1, 0)?;
        Self::hand_over(&mut kept.array);
        Ok(Some(kept.array))
    }

    pub(super) fn rotate_hoisted(
        &self,
        switch: Switch,
        source: &DeviceArray,
        digits: &DeviceArray,
    ) -> Result<Undivided> {
        let source = self.substituted(switch, source, true)?;
        let (batch, limbs, primes) = (self.batch(switch, &source)?, switch.limbs, self.chain.primes.len());
        assert!(batch.count == switch.elements.len(), "digits are those of one ciphertext");
        let sums = self.arrays().scratch(batch.pairs(limbs + 1))?;
        let base = self.tables.base_with_special(&self.streams, limbs)?;
        let product = HoistedProduct {
            digits: self.arrays().polys(digits, digits_shape(limbs))?,
            target: sums.polys,
            base,
            galois: self.substitutions(switch),
            keys: self.keys(switch)?,
        };
        self.launcher().launch(HOISTED_PRODUCT, [self.launcher().rows(), batch.count as u32, base.count], product)?;

        let (inverted, base) = match self.chain.form {
            Form::Ntt => (sums.polys.starting_at(0, limbs), self.tables.base_from(&self.streams, primes - 1, 1)?),
            Form::Coefficient => (sums.polys, base),
        };
        self.inverse_rows(inverted, inverted, base, 2 * batch.count, Galois::IDENTITY)?;
        Ok(Undivided { batch, sums, rescales: false, _source: source })
    }

    /// As `Backend::switch_keys` in NTT form, but `target` becomes the sum of each rotation times its plaintext. So only
    /// `leading_words` tells of the rotations themselves, with one word for each polynomial.
    pub fn sum_rotated_products(
        &self,
        (switch, method): (Switch, Method<DeviceArray>),
        factors: &[Factor<&DeviceArray>],
        [target, leading_words]: [&mut DeviceArray; 2],
    ) -> Result<Option<u32>> {
        let (Undivided { batch, sums, _source, .. }, kept_element) = self.undivided(switch, method, target)?;
        *leading_words = self.streams.allocate(2 * batch.count)?.into();
        let remainders = self.arrays().scratch(batch.pairs(batch.limbs))?;
        let remainders = Fresh { witness: self.arrays().address(leading_words)?, ..remainders };
        let rotations = self.switch_quotient(batch, sums.polys, false, &remainders)?;
        self.spread_remainders(sums.polys.starting_at(0, batch.limbs), rotations)?;

        let plain = |factor: &Factor<&DeviceArray>| {
            let (words, log_run) = self.arrays().factor(factor.array, factor.shape)?;
            Ok(PlainFactor { words, log_run: log_run.into() })
        };
        let (factors, result) =
            (factors.iter().map(plain).collect::<Result<Vec<_>>>()?, self.arrays().scratch(switch.shape())?);
        let params = RotatedProducts { rotations, target: result.polys, factors: padded(factors) };
        self.launcher().launch(SUM_ROTATED_PRODUCTS, [self.launcher().rows(), batch.limbs as u32, 1], params)?;
        *target = result.array;
        Ok(kept_element)
    }

    /// The other kernels can apply only one substitution, so with several keys this applies each to its ciphertext.
    /// Hoisted rotations have one source, and get only their first polynomials.
    pub(super) fn substituted(&self, switch: Switch, source: &DeviceArray, is_hoisted: bool) -> Result<DeviceArray> {
        if switch.elements.len() < 2 {
            return Ok(source.clone());
        }
        let shape = Shape { polys: 2 * switch.elements.len(), limbs: switch.limbs };
        let source = self.arrays().polys(source, if is_hoisted { switch.shape() } else { shape })?;
        let (galois, is_ntt_form) = (self.substitutions(switch), (self.chain.form == Form::Ntt).into());
        let params = |output| SubstituteEach { output, source, galois, is_hoisted: is_hoisted.into(), is_ntt_form };
        let grid = Shape { polys: shape.polys >> u32::from(is_hoisted), ..shape };
        self.pointwise(SUBSTITUTE_EACH, grid, self.arrays().scratch(shape)?, params)
    }

    pub(super) fn keys(&self, switch: Switch) -> Result<Keys> {
        let limbs = padded(switch.key.chunks(switch.limbs).map(|key| self.key_limbs(key)));
        Ok(Keys { limbs, entries: self.entries(switch.key, 2 * (switch.limbs + 1))? })
    }

    fn substitutions(&self, switch: Switch) -> [Galois; MOST_ROTATIONS as usize] {
        let mut all = [Galois::IDENTITY; _];
        for (galois, &element) in all[..switch.elements.len()].iter_mut().zip(switch.elements) {
            *galois = Galois::new(element, self.chain.log_degree);
        }
        all
    }
}
