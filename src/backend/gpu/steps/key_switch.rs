//! Key switching. docs/internals/kernels.md has a table of its kernels.

use std::ops::Range;

use bytemuck::Zeroable;

use crate::backend::gpu::arrays::Fresh;
use crate::backend::gpu::device::DeviceArray;
use crate::backend::gpu::kernels::{
    DIVIDE_COLUMNS, KEY_PRODUCT_X2, KEY_PRODUCT_X4, KEYS_PRODUCT, SPREAD_BOTH_REMAINDERS, SPREAD_DIGITS,
};
use crate::backend::gpu::params::{
    Addend, Address, BothDivisors, Galois, KeyProduct, KeysProduct, MOST_KEY_ENTRIES, MOST_ROTATIONS, Polys, Quotient,
    SpreadBothRemainders, SpreadDigits,
};
use crate::backend::gpu::session::Session;
use crate::backend::sums::Sum;
use crate::backend::switching::{self, Method};
use crate::backend::{Backend, Shape};
use crate::error::Result;
use crate::math::chain::Form;

/// The most scratch memory for the spread digits of one group of output limbs, before a batch rounds it up.
/// Groups small enough to fit L2 are slower, since they leave most of the device idle in the inner product.
const MOST_DIGIT_BYTES: usize = 300 << 20;

pub(super) type Switch<'a> = switching::Switch<'a, DeviceArray>;

/// The ciphertexts that a key switch takes, as its kernels see them.
#[derive(Clone, Copy)]
pub(super) struct Batch {
    pub count: usize,
    pub limbs: usize,
    pub addend: Addend,
}

/// A batch's digits, as `spread_digits` reads them. `_memory` has them, unless the ciphertexts themselves do.
pub(super) struct Digits {
    pub spread: SpreadDigits,
    pub _memory: Option<Fresh>,
}

/// The digits of a batch times the key, as `key_product` leaves them.
pub(super) struct Undivided {
    pub batch: Batch,
    pub sums: Fresh,
    /// The sums are ready for a rescale to be merged into their division.
    pub rescales: bool,
    /// It has the batch's addends.
    pub _source: DeviceArray,
}

/// The part of the sums that a product by the key writes.
pub(super) enum Outputs {
    /// The special limb comes after the level's.
    Limbs(Range<usize>),
    /// That of the first limb, which is enough for the leading words.
    FirstRow,
}

/// How many rotations with keys of their own one batch can have.
pub fn most_rotations(limbs: usize) -> usize {
    (MOST_KEY_ENTRIES as usize / limbs).min(MOST_ROTATIONS as usize)
}

impl Batch {
    /// The last polynomial of each ciphertext.
    pub fn switched(self) -> Polys {
        let Addend { polys, count, .. } = self.addend;
        Polys { stride: (count + 1) * polys.stride, ..polys.starting_at(count as usize, 0) }
    }

    /// Two polynomials for each ciphertext.
    pub fn pairs(self, limbs: usize) -> Shape {
        Shape { polys: 2 * self.count, limbs }
    }
}

impl Session<'_> {
    /// As `Backend::switch_keys`. The digits that it keeps are those of the ciphertext itself, its rotation by 1.
    pub(super) fn switch_stack(
        &self,
        switch: Switch,
        method: Method<DeviceArray>,
        source: &DeviceArray,
    ) -> Result<(DeviceArray, Option<u32>)> {
        let (switched, is_rescaled, kept_element) = if let Method::Decomposed(entries) = method {
            (self.switch_decomposed(self.batch(switch, source)?, entries, switch.rescales)?, switch.rescales, None)
        } else {
            let (Undivided { batch, sums, rescales, _source }, kept_element) =
                self.undivided(switch, method, source)?;
            let result = self.result(batch.pairs(batch.limbs - usize::from(rescales)))?;
            self.divide_sums(batch, sums.polys, rescales, &result)?;
            (result.array, rescales, kept_element)
        };
        let shape = Shape { polys: switched.len() / (switch.limbs * self.chain.degree()), limbs: switch.limbs };
        Ok((if switch.rescales && !is_rescaled { self.divide(shape, &switched)? } else { switched }, kept_element))
    }

    /// Key switches up to their division, by any method but a prepared key, and the element of the digits that were kept.
    pub(super) fn undivided(
        &self,
        switch: Switch,
        method: Method<DeviceArray>,
        source: &DeviceArray,
    ) -> Result<(Undivided, Option<u32>)> {
        Ok(match method {
            Method::Direct => (self.switch_directly(switch, source)?, None),
            Method::KeepingDigits(kept) => match self.transform_digits(switch.limbs, source) {
                Ok(Some(digits)) => {
                    *kept = digits;
                    (self.rotate_hoisted(switch, source, kept)?, Some(1))
                }
                Err(error) if !error.is_full_device() => return Err(error),
                // Digits are not worth an eviction, so a full device goes without them.
                _ => {
                    let mut stack = DeviceArray::default();
                    self.stack(&vec![Sum::of((), switch.shape()); switch.elements.len()], |()| source, &mut stack)?;
                    (self.switch_directly(switch, &stack)?, None)
                }
            },
            Method::Hoisted { digits, .. } => (self.rotate_hoisted(switch, source, digits)?, None),
            Method::Decomposed(_) => unreachable!("a prepared key has a division of its own"),
        })
    }

    /// With several keys, `source` has been substituted already.
    pub(super) fn batch(&self, switch: Switch, source: &DeviceArray) -> Result<Batch> {
        let shape = switch.shape();
        let galois = match *switch.elements {
            [element] => Galois::new(element, self.chain.log_degree),
            _ => Galois::IDENTITY,
        };
        let polys = self.arrays().polys(source, shape)?;
        let addend = Addend { polys, galois, count: shape.polys as u32 - 1, padding: 0 };
        Ok(Batch { count: source.len() / shape.words(self.chain.degree()), limbs: shape.limbs, addend })
    }

    fn switch_directly(&self, switch: Switch, source: &DeviceArray) -> Result<Undivided> {
        let mut source = self.substituted(switch, source, false)?;
        let mut batch = self.batch(switch, &source)?;
        let (limbs, is_launch_bound) = (batch.limbs, self.launcher().is_launch_bound(batch.count * batch.limbs));
        // In coefficient form a substitution scatters its reads, so one kernel does it for all that follow.
        if self.chain.form == Form::Coefficient && switch.elements.len() == 1 && !is_launch_bound {
            let shape = batch.pairs(limbs);
            source = self.permute(shape, &source, self.arrays().scratch(shape)?, 1, batch.addend.galois.inverse, 0)?;
            batch.addend =
                Addend { polys: self.arrays().polys(&source, shape)?, galois: Galois::IDENTITY, ..batch.addend };
        }
        let sums = self.arrays().scratch(batch.pairs(limbs + 1))?;
        self.multiply_by_key(
            switch,
            batch,
            self.digits(batch, is_launch_bound)?.spread,
            Outputs::Limbs(0..limbs + 1),
            sums.polys,
        )?;
        Ok(Undivided { batch, sums, rescales: switch.rescales, _source: source })
    }

    /// With `leaves_columns`, `spread_digits` does the inverse column pass itself, which saves a launch.
    pub(super) fn digits(&self, batch: Batch, leaves_columns: bool) -> Result<Digits> {
        let (source, galois, base) = (batch.switched(), batch.addend.galois, self.base(batch.limbs)?);
        let spread = SpreadDigits { source, galois, terms: 1, ..SpreadDigits::zeroed() };
        if self.chain.form == Form::Coefficient {
            return Ok(Digits { spread, _memory: None });
        }
        let memory = self.arrays().scratch(Shape { polys: batch.count, limbs: batch.limbs })?;
        self.inverse_rows(source, memory.polys, base, batch.count, galois)?;
        if !leaves_columns {
            self.inverse_columns(memory.polys, base, batch.count, 0)?;
        }
        let (source, galois, needs_inverse) = (memory.polys, Galois::IDENTITY, leaves_columns.into());
        Ok(Digits { spread: SpreadDigits { source, galois, needs_inverse, ..spread }, _memory: Some(memory) })
    }

    /// The addresses of a key's entries, or of their prepared forms. Each has at least so many `limbs` in all.
    pub(super) fn entries<const ROOM: usize>(&self, entries: &[&DeviceArray], limbs: usize) -> Result<[Address; ROOM]> {
        let mut addresses = [0; ROOM];
        for (address, entry) in addresses[..entries.len()].iter_mut().zip(entries) {
            *address = self.arrays().polys(entry, Shape { polys: 1, limbs })?.words;
        }
        Ok(addresses)
    }

    /// The limbs in each polynomial of one key's entries.
    pub(super) fn key_limbs(&self, key: &[&DeviceArray]) -> u32 {
        assert!(key.iter().all(|entry| entry.len() == key[0].len()), "the entries of a key are cut alike");
        (key[0].len() / 2 / self.chain.degree()) as u32
    }

    pub(super) fn multiply_by_key(
        &self,
        switch: Switch,
        batch: Batch,
        digits: SpreadDigits,
        outputs: Outputs,
        sums: Polys,
    ) -> Result<()> {
        let (outputs, rows) = match outputs {
            Outputs::Limbs(limbs) => (limbs, self.launcher().rows()),
            Outputs::FirstRow => (0..1, 1),
        };
        let (Batch { count, limbs, addend }, primes) = (batch, self.chain.primes.len());
        let (base, is_ntt_form) = (self.tables.base_with_special(&self.streams, limbs)?, self.chain.form == Form::Ntt);
        let group = self.limbs_per_group(count * limbs, outputs.len());
        // Batches come in many sizes. With a block for each, the pool would keep giving memory back to the driver.
        let room = if count > 1 { (count * limbs * group).next_power_of_two() } else { limbs * group };
        let memory = self.arrays().scratch(Shape { polys: 1, limbs: room })?;
        let spread_digits = Polys { stride: group as u32, ..memory.polys };
        let spread = SpreadDigits { target: spread_digits, base, skips_own_limb: is_ntt_form.into(), ..digits };
        let special_modulo_last = || self.chain.modulus(limbs - 1).reduce(self.chain.modulus(primes - 1).value());
        let product = KeyProduct {
            digits: spread_digits,
            switched: if is_ntt_form { batch.switched() } else { Polys::zeroed() },
            target: sums,
            base,
            addend,
            special_modulo_last: if switch.rescales { special_modulo_last() } else { 0 },
            first_limb: 0,
            rows,
            padding: 0,
            key_limbs: self.key_limbs(&switch.key[..limbs]),
            keys: self.entries(&switch.key[..limbs], 2 * (limbs + 1))?,
        };
        // More teams shorten each block, which matters while there are too few to fill the device.
        let is_launch_bound = self.launcher().is_launch_bound(count * limbs.min(outputs.len()));
        let kernel = if is_launch_bound && limbs > 4 { KEY_PRODUCT_X4 } else { KEY_PRODUCT_X2 };
        for first in outputs.clone().step_by(group) {
            let (first_limb, len) = (first as u32, group.min(outputs.end - first));
            let spread = SpreadDigits { first_limb, end_limb: first_limb + len as u32, ..spread };
            self.spread_digits(SPREAD_DIGITS, count * limbs, len, spread)?;
            let grid = [self.launcher().rows(), count as u32, len as u32];
            let product = KeyProduct { first_limb, ..product };
            if switch.has_several_keys() {
                self.launcher().launch(KEYS_PRODUCT, grid, KeysProduct { product, keys: self.keys(switch)? })?;
            } else {
                self.launcher().launch(kernel, grid, product)?;
            }
        }
        Ok(())
    }

    /// Ends a key switch from the sums that `key_product` leaves. `result` may have just its first few limbs.
    pub(super) fn divide_sums(&self, batch: Batch, sums: Polys, rescales: bool, result: &Fresh) -> Result<()> {
        let (quotient, limbs) = (self.switch_quotient(batch, sums, rescales, result)?, result.polys.stride as usize);
        if self.chain.form == Form::Coefficient {
            return self.spread_divisor(DIVIDE_COLUMNS, batch.pairs(limbs), quotient);
        }
        if !rescales {
            return self.divide_in_ntt_form(sums.starting_at(0, batch.limbs), quotient);
        }
        let (target, primes, divisors) = (result.polys, quotient.primes, self.both_divisors(batch.limbs)?);
        let remainders = SpreadBothRemainders { source: sums, target, primes, divisors };
        self.spread_divisor(SPREAD_BOTH_REMAINDERS, batch.pairs(limbs), remainders)?;
        self.divide_rows(quotient)
    }

    pub(super) fn switch_quotient(
        &self,
        batch: Batch,
        sums: Polys,
        rescales: bool,
        result: &Fresh,
    ) -> Result<Quotient> {
        let quotient = self.quotient(sums, self.chain.primes.len() - 1, result, 2 * batch.count)?;
        let rescale_limbs = if rescales { self.both_divisors(batch.limbs)?.last.limbs } else { 0 };
        Ok(Quotient { addend: batch.addend, rescale_limbs, ..quotient })
    }

    pub(super) fn both_divisors(&self, limbs: usize) -> Result<BothDivisors> {
        let divisor = |prime| self.tables.divisor(&self.streams, prime);
        Ok(BothDivisors { special: divisor(self.chain.primes.len() - 1)?, last: divisor(limbs - 1)? })
    }

    /// How many of the `outputs` limbs have so many `digits` spread at a time, which bounds the scratch memory.
    fn limbs_per_group(&self, digits: usize, outputs: usize) -> usize {
        let budget = MOST_DIGIT_BYTES.min(self.tables.device.room() / 8);
        let most = (budget / (8 * digits * self.chain.degree())).max(1);
        outputs.div_ceil(outputs.div_ceil(most))
    }
}
