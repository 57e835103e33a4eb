//! Launching the kernels of `sums.cu`, which describes their list of work.

use smallvec::SmallVec;

use crate::backend::gpu::device::DeviceArray;
use crate::backend::gpu::driver::Address;
use crate::backend::gpu::kernels::{ADD_PAIRS, LONG_SUMS, MULTIPLY_PAIRS, SHORT_SUMS};
use crate::backend::gpu::params::{
    LongSums, NEGATIVE_TERM, Operands, Output, Pair, Polys, RUN_UNIT, SHORT_LIST, SUM_WORDS, ShortSums, SumBase,
    TERM_WORDS,
};
use crate::backend::gpu::session::Session;
use crate::backend::sums::{Factor, Sum, Term};
use crate::backend::{Shape, Sign};
use crate::error::Result;

/// A sum of so many words takes longer than a launch does, so it leaves a mixed batch if it has a kernel of its own.
const LEAST_LONE_WORDS: usize = 1 << 19;

/// A sum that the kernels of `pairs.cu` take: a copy, a sum or a difference of two arrays, or a product of two polynomials
/// by two.
struct Simple<Id> {
    is_product: bool,
    first: Factor<Id>,
    second: Option<Factor<Id>>,
    sign: Sign,
}

impl<Id: Copy> Simple<Id> {
    fn of(sum: &Sum<Id>) -> Option<Self> {
        let addend = |term: &Term<Id>| term.factors[0].filter(|_| term.factors[1].is_none() && term.weights.is_none());
        match &sum.terms[..] {
            [term @ Term { factors: [Some(first), second], .. }] if term.is_unscaled() => {
                let fits =
                    second.is_none_or(|second| [first.shape.polys, second.shape.polys, sum.shape.polys] == [2, 2, 3]);
                fits.then_some(Self { is_product: second.is_some(), first: *first, second: *second, sign: Sign::Plus })
            }
            [plus @ Term { sign: Sign::Plus, .. }, other] | [other, plus @ Term { sign: Sign::Plus, .. }] => {
                Some(Self { is_product: false, first: addend(plus)?, second: Some(addend(other)?), sign: other.sign })
            }
            _ => None,
        }
    }

    /// `None` unless one kernel takes all the `sums`.
    fn all(sums: &[&Sum<Id>]) -> Option<SmallVec<[Self; 1]>> {
        let is_product = Self::of(sums[0])?.is_product;
        let like_first =
            |sum: &&Sum<Id>| Self::of(sum).filter(|own| own.is_product == is_product && sum.shape == sums[0].shape);
        sums.iter().map(like_first).collect()
    }
}

impl Session<'_> {
    /// Computes sums with equally many limbs, each into an array of its own.
    pub(super) fn separate_sums<'a, Id: Copy>(
        &self,
        sums: &[Sum<Id>],
        array: impl Fn(Id) -> &'a DeviceArray,
    ) -> Result<Vec<DeviceArray>> {
        if let [sum] = sums {
            return Ok(vec![self.stacked_sums(&[sum], &array)?]);
        }
        let (mut results, mut groups) = (Vec::with_capacity(sums.len()), [const { (Vec::new(), Vec::new()) }; 3]);
        for sum in sums {
            let is_long = sum.shape.words(self.chain.degree()) >= LEAST_LONE_WORDS;
            let group = Simple::of(sum).filter(|_| is_long).map_or(0, |simple| 1 + usize::from(simple.is_product));
            let result = self.arrays().scratch(sum.shape)?;
            groups[group].0.push(sum);
            groups[group].1.push(result.polys.words);
            results.push(result.array);
        }
        for (sums, targets) in groups.into_iter().filter(|(sums, _)| !sums.is_empty()) {
            self.launch_sums(&sums, targets.into_iter(), 0, &array)?;
        }
        Ok(results)
    }

    /// Computes sums of one shape into one array, one after another, as the steps on batches take them.
    pub(super) fn stacked_sums<'a, Id: Copy>(
        &self,
        sums: &[&Sum<Id>],
        array: impl Fn(Id) -> &'a DeviceArray,
    ) -> Result<DeviceArray> {
        let shape = sums[0].shape;
        let result = self.result(Shape { polys: sums.len() * shape.polys, ..shape })?;
        assert!(sums.len() == 1 || result.witness == 0, "a batch makes no report");
        let targets = (0..sums.len()).map(|number| result.polys.starting_at(number * shape.polys, 0).words);
        self.launch_sums(sums, targets, result.witness, array)?;
        Ok(result.array)
    }

    fn launch_simple<'a, Id: Copy>(
        &self,
        (sums, shape): (&[Simple<Id>], Shape),
        targets: impl Iterator<Item = Address>,
        witness: Address,
        array: impl Fn(Id) -> &'a DeviceArray,
    ) -> Result<()> {
        let polys = |factor: Factor<Id>| self.arrays().polys(array(factor.array), factor.shape);
        let mut pairs = SmallVec::<[_; 1]>::with_capacity(sums.len());
        for (sum, target) in sums.iter().zip(targets) {
            let mut operands = Operands::one(polys(sum.first)?, sum.first.shape.polys);
            if let Some(second) = sum.second {
                (operands.second, operands.second_count) = (polys(second)?, second.shape.polys as u32);
            }
            pairs.push((Pair { operands, target }, sum.sign));
        }
        let target = Polys { words: 0, stride: shape.limbs as u32, log_degree: self.chain.log_degree };
        let (kernel, layers) = if sums[0].is_product { (MULTIPLY_PAIRS, 1) } else { (ADD_PAIRS, shape.polys) };
        self.launch_pairs(kernel, (Output { target, base: self.base(shape.limbs)?, witness }, layers), &pairs)
    }

    fn launch_sums<'a, Id: Copy>(
        &self,
        sums: &[&Sum<Id>],
        targets: impl Iterator<Item = Address>,
        witness: Address,
        array: impl Fn(Id) -> &'a DeviceArray,
    ) -> Result<()> {
        if let Some(simple) = Simple::all(sums) {
            return self.launch_simple((&simple, sums[0].shape), targets, witness, array);
        }
        let (limbs, polys) = (sums[0].shape.limbs, sums.iter().map(|sum| sum.shape.polys).sum::<usize>());
        let limb_bytes = 8 * self.chain.degree() as u64;
        let mut list = Vec::with_capacity(SHORT_LIST as usize);
        list.resize(polys * SUM_WORDS as usize, 0);
        let (mut header, mut flags) = (0, Vec::new());
        for (sum, target) in sums.iter().zip(targets) {
            flags.clear();
            for term in &sum.terms {
                let place = term.weights.as_ref().map_or(0, |_| list.len() as u64);
                list.extend(term.weights.iter().flat_map(|weights| &weights[..limbs]));
                assert!(
                    term.factors.iter().flatten().all(|factor| factor.shape.limbs >= limbs),
                    "a factor has the limbs of its sum"
                );
                let [first, second] = term.factors;
                first.map(|factor| self.arrays().polys(array(factor.array), factor.shape)).transpose()?;
                let second =
                    second.map(|factor| self.arrays().factor(array(factor.array), factor.shape)).transpose()?;
                let sign = if term.sign == Sign::Minus { NEGATIVE_TERM } else { 0 };
                flags.push(place + u64::from(sign + RUN_UNIT * second.map_or(0, |(_, log_run)| log_run)));
            }
            for poly in 0..sum.shape.polys {
                let first = list.len();
                for (term, &flags) in sum.terms.iter().zip(&flags) {
                    for product in term.products(poly) {
                        let address = |(id, limb): (Id, usize)| array(id).address() + limb as u64 * limb_bytes;
                        let [first, second] = product.map(|factor| factor.map_or(0, address));
                        list.extend([first, second, flags]);
                    }
                }
                list[header] = target + (poly * limbs) as u64 * limb_bytes;
                list[header + 1] = first as u64 | (((list.len() - first) / TERM_WORDS as usize) as u64) << 32;
                header += SUM_WORDS as usize;
            }
        }

        assert!(list.len() < RUN_UNIT as usize, "a place in the list leaves room for a term's flags");
        let base = SumBase { primes: self.base(limbs)?.own, witness, log_degree: self.chain.log_degree.into() };
        let grid = [polys as u32, self.launcher().rows(), limbs as u32];
        if list.len() <= SHORT_LIST as usize {
            let mut params = ShortSums { base, list: [0; _] };
            params.list[..list.len()].copy_from_slice(&list);
            return self.launcher().launch(SHORT_SUMS, grid, params);
        }
        let list = self.streams.upload(&list)?;
        self.launcher().launch(LONG_SUMS, grid, LongSums { base, list: self.streams.address(&list)? })
    }
}
