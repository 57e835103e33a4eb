//! The backend's steps, as kernel launches.

mod batches;
mod client;
mod decomposition;
mod decrypt;
mod division;
mod encrypt;
mod key_switch;
mod pointwise;
mod products;
mod random;
mod rotations;
mod slots;
mod sums;
mod switch_sum;
mod transform;

use bytemuck::Zeroable;

pub use self::client::Placing;
use self::key_switch::Switch;
pub use self::key_switch::most_rotations;
pub(super) use self::random::padded;
pub(super) use self::rotations::digits_shape;
use super::device::DeviceArray;
use super::kernels::{ADD_SCALED_PLAIN, COMBINE, FILL, LIFT};
use super::params::{AddScaledPlain, Combine, Fill, LiftPlain, MOST_ENTRIES, MOST_LIMBS, Operands, Output, Plain};
use super::session::Session;
use crate::backend::sums::Sum;
use crate::backend::switching::Method;
use crate::backend::{Backend, Combination, Lift, Operand, Shape, Sign, SlotValues};
use crate::error::Result;
use crate::math::chain::Form;
use crate::math::slots::{Complex, SlotTables};
use crate::stats::STATS;

/// The most steps in a batch whose kernels list the operands in their parameter.
pub const MOST_LISTED_STEPS: usize = MOST_ENTRIES;

impl Session<'_> {
    /// As `Backend::lift`, with `lift.polys` polynomials from each of the `sources`.
    pub fn lift_each(&self, limbs: usize, sources: &[&DeviceArray], lift: Lift) -> Result<DeviceArray> {
        let mut starts = Vec::new();
        for source in sources {
            assert!(source.len() >= lift.polys * lift.len, "a plaintext is shorter than its length");
            let address = self.arrays().address(source)?;
            starts.extend((0..lift.polys).map(|poly| address + 8 * (poly * lift.len) as u64));
        }
        let (shape, plain) =
            (Shape { polys: starts.len(), limbs }, Plain { modulus: (&lift.modulus).into(), len: lift.len as u64 });
        let (sources, factor, is_centred) = (padded(starts), lift.factor, lift.is_centred.into());
        self.pointwise_into_form(LIFT, shape, lift.form, |output| LiftPlain {
            output,
            plain,
            sources,
            factor,
            is_centred,
            padding: 0,
        })
    }
}

impl Backend for Session<'_> {
    type Words = DeviceArray;
    type Buffer = DeviceArray;

    fn temporary(&self, _len: usize) -> Result<DeviceArray> {
        Ok(DeviceArray::default())
    }

    fn import(&self, words: &[u64]) -> Result<DeviceArray> {
        STATS.count_upload(8 * words.len());
        let is_secret = self.secrets.are_handled();
        Ok(if is_secret { self.streams.upload_secret(words) } else { self.streams.upload(words) }?.into())
    }

    /// The wiping has run when this returns. A step that wipes by itself only queues it.
    fn wiping<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let outcome = self.keeping_secrets(work);
        let waited = self.streams.synchronize();
        outcome.and_then(|value| waited.map(|()| value))
    }

    fn negate(&self, shape: Shape, target: &mut DeviceArray) -> Result<()> {
        let how = Combination { sign: Sign::Minus, factors: [1, 1] };
        let operands = Operands {
            second: self.arrays().polys(target, shape)?,
            second_count: shape.polys as u32,
            ..Operands::zeroed()
        };
        let result = self.result(shape)?;
        *target = self.pointwise(COMBINE, shape, result, |output| combination(output, operands, how))?;
        Ok(())
    }

    fn combine(
        &self,
        shape: Shape,
        target: &mut DeviceArray,
        other: Operand<DeviceArray>,
        how: Combination,
    ) -> Result<()> {
        let operands = self.arrays().operands(shape, target, &other)?;
        let shape = Shape { polys: shape.polys.max(other.polys), ..shape };
        *target = self.pointwise(COMBINE, shape, self.result(shape)?, |output| combination(output, operands, how))?;
        Ok(())
    }

    fn multiply_pointwise(&self, shape: Shape, target: &mut DeviceArray, other: Operand<DeviceArray>) -> Result<()> {
        let operands = self.arrays().operands(shape, target, &other)?;
        *target = self.tensor_product(shape.limbs, operands)?;
        Ok(())
    }

    fn multiply_polynomials(&self, shape: Shape, target: &mut DeviceArray, other: Operand<DeviceArray>) -> Result<()> {
        *target = self.polynomial_product(shape, target, other)?;
        Ok(())
    }

    fn multiply_behz(&self, shape: Shape, target: &mut DeviceArray, other: Operand<DeviceArray>) -> Result<()> {
        *target = self.behz_product(shape, target, other)?;
        Ok(())
    }

    fn multiply_monomial(
        &self,
        shape: Shape,
        target: &mut DeviceArray,
        coefficient: i64,
        exponent: usize,
    ) -> Result<()> {
        let start = (exponent as u32).wrapping_neg();
        *target = self.permute(shape, target, self.result(shape)?, coefficient, 1, start)?;
        Ok(())
    }

    fn transform(&self, shape: Shape, target: &mut DeviceArray, form: Form) -> Result<()> {
        let (source, base) = (self.arrays().polys(target, shape)?, self.base(shape.limbs)?);
        let result = self.result(shape)?;
        self.transform_into(form, source, result.polys, base, shape.polys, result.witness)?;
        *target = result.array;
        Ok(())
    }

    fn interpolate(&self, polys: usize, root: u64, target: &mut DeviceArray) -> Result<()> {
        let shape = Shape { polys, limbs: 1 };
        let (source, base) = (self.arrays().polys(target, shape)?, self.tables.plain_base(&self.streams, root)?);
        let result = self.result(shape)?;
        self.transform_into(Form::Coefficient, source, result.polys, base, polys, result.witness)?;
        *target = result.array;
        Ok(())
    }

    fn lift(&self, limbs: usize, source: Option<&DeviceArray>, lift: Lift, target: &mut DeviceArray) -> Result<()> {
        *target = self.lift_each(limbs, &[source.unwrap_or(target)], lift)?;
        Ok(())
    }

    fn add_scaled_plain(
        &self,
        shape: Shape,
        target: &mut DeviceArray,
        plain: &DeviceArray,
        len: usize,
        sign: Sign,
    ) -> Result<()> {
        assert!(plain.len() >= len, "a plaintext is shorter than its length");
        let source = self.arrays().polys(target, shape)?;
        let (words, plain) =
            (self.arrays().address(plain)?, Plain { modulus: self.chain.plain().into(), len: len as u64 });
        let (quotients, remainder) = self.tables.plain_scaling(&self.streams, shape.limbs)?;
        let subtracts = (sign == Sign::Minus).into();
        let params =
            |output| AddScaledPlain { output, source, words, plain, quotients, remainder, subtracts, padding: 0 };
        *target = self.pointwise(ADD_SCALED_PLAIN, shape, self.result(shape)?, params)?;
        Ok(())
    }

    fn keep_limbs(
        &self,
        shape: Shape,
        source: Option<&DeviceArray>,
        limbs: usize,
        target: &mut DeviceArray,
    ) -> Result<()> {
        let source = source.unwrap_or(target);
        let operands = Operands::one(self.arrays().polys(source, shape)?, shape.polys);
        let (shape, how) = (Shape { limbs, ..shape }, Combination { sign: Sign::Plus, factors: [1, 1] });
        let result = self.result(shape)?;
        *target = self.pointwise(COMBINE, shape, result, |output| combination(output, operands, how))?;
        Ok(())
    }

    fn divide_by_last_prime(&self, shape: Shape, source: Option<&DeviceArray>, target: &mut DeviceArray) -> Result<()> {
        *target = self.divide(shape, source.unwrap_or(target))?;
        Ok(())
    }

    fn sums<'a, Id: Copy + Sync>(
        &self,
        sums: &[Sum<Id>],
        array: impl Fn(Id) -> &'a DeviceArray + Sync,
        targets: &mut [&mut DeviceArray],
    ) -> Result<()> {
        targets.iter_mut().zip(self.separate_sums(sums, array)?).for_each(|(target, sum)| **target = sum);
        Ok(())
    }

    fn stack<'a, Id: Copy + Sync>(
        &self,
        sums: &[Sum<Id>],
        array: impl Fn(Id) -> &'a DeviceArray + Sync,
        target: &mut DeviceArray,
    ) -> Result<()> {
        *target = match sums[0].as_array().filter(|_| sums.len() == 1) {
            Some(id) => array(id).clone(),
            None => self.unreported(|| self.stacked_sums(&Vec::from_iter(sums), array))?,
        };
        Ok(())
    }

    fn switch_keys(
        &self,
        switch: Switch,
        method: Method<DeviceArray>,
        target: &mut DeviceArray,
    ) -> Result<Option<u32>> {
        let kept_element;
        (*target, kept_element) = self.switch_stack(switch, method, target)?;
        Ok(kept_element)
    }

    fn sum_switches<'a, Id: Copy + Sync>(
        &self,
        switch: Switch,
        terms: &[Sum<Id>],
        array: impl Fn(Id) -> &'a DeviceArray + Sync,
        wants_words: bool,
        target: &mut DeviceArray,
    ) -> Result<Vec<[u64; 2]>> {
        self.stack(terms, array, target)?;
        let words;
        (*target, words) = self.sum_stack(switch, target, wants_words)?;
        Ok(words)
    }

    fn prepare_entries(&self, entries: &[&DeviceArray], targets: &mut [&mut DeviceArray]) -> Result<()> {
        targets.iter_mut().zip(self.prepared(entries)?).for_each(|(target, form)| **target = form);
        Ok(())
    }

    fn fill(&self, residues: &[u64], target: &mut DeviceArray) -> Result<()> {
        let shape = Shape { polys: 1, limbs: residues.len() };
        let residues = std::array::from_fn::<_, MOST_LIMBS, _>(|limb| residues.get(limb).copied().unwrap_or(0));
        *target = self.pointwise(FILL, shape, self.result(shape)?, |output| Fill { output, residues })?;
        Ok(())
    }

    fn encode(
        &self,
        limbs: usize,
        values: SlotValues,
        scale: f64,
        slots: &SlotTables,
        target: &mut DeviceArray,
    ) -> Result<()> {
        *target = self.encode_each(limbs, &[values], scale, slots)?;
        Ok(())
    }

    fn decode(&self, limbs: usize, plain: &DeviceArray, scale: f64, slots: &SlotTables) -> Result<Vec<Complex>> {
        self.decode_slots(limbs, plain, scale, slots)
    }
}

fn combination(output: Output, operands: Operands, how: Combination) -> Combine {
    assert!(how.factors.iter().all(|&factor| factor < 1 << 63), "factors are below the plain modulus");
    Combine { output, operands, factors: how.factors, subtracts: (how.sign == Sign::Minus).into(), padding: 0 }
}
