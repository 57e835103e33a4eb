//! Launching the kernels of `sums.cu`, which describes their list of work.

use smallvec::SmallVec;

use super::combination;
use crate::backend::gpu::device::DeviceArray;
use crate::backend::gpu::driver::Address;
use crate::backend::gpu::kernels::{COMBINE, LONG_SUMS, SHORT_SUMS};
use crate::backend::gpu::params::{
    LongSums, NEGATIVE_TERM, Operands, Output, SHORT_LIST, SUM_WORDS, ShortSums, SumBase, TERM_WORDS,
};
use crate::backend::gpu::session::Session;
use crate::backend::sums::{Factor, Sum, Term};
use crate::backend::{Combination, Shape, Sign};
use crate::error::Result;

/// A sum of so many words takes longer than a launch does, so it leaves its batch if it has a kernel of its own.
const LEAST_LONE_WORDS: usize = 1 << 19;

/// The commonest short sums. Their own kernels are a fifth quicker than those that follow a list.
enum Simple<Id> {
    Combination([Factor<Id>; 2], Sign),
    /// Of two polynomials by two, each of whose words it loads once.
    Product([Factor<Id>; 2]),
}

impl<Id: Copy> Simple<Id> {
    fn of(sum: &Sum<Id>) -> Option<Self> {
        let addend = |term: &Term<Id>| term.factors[0].filter(|_| term.factors[1].is_none() && term.weights.is_none());
        match &sum.terms[..] {
            [term @ Term { factors: [Some(first), Some(second)], .. }] if term.is_unscaled() => {
                ([first.shape.polys, second.shape.polys, sum.shape.polys] == [2, 2, 3])
                    .then_some(Self::Product([*first, *second]))
            }
            [plus @ Term { sign: Sign::Plus, .. }, other] | [other, plus @ Term { sign: Sign::Plus, .. }] => {
                Some(Self::Combination([addend(plus)?, addend(other)?], other.sign))
            }
            _ => None,
        }
    }
}

impl Session<'_> {
    /// Computes sums with equally many limbs, each into an array of its own. All but the long, simple ones take one launch.
    pub(super) fn separate_sums<'a, Id: Copy>(
        &self,
        sums: &[Sum<Id>],
        array: impl Fn(Id) -> &'a DeviceArray,
    ) -> Result<Vec<DeviceArray>> {
        let (mut results, mut together, mut targets) = (Vec::with_capacity(sums.len()), Vec::new(), Vec::new());
        for sum in sums {
            let is_long = sum.shape.words(self.chain.degree()) >= LEAST_LONE_WORDS;
            if sums.len() == 1 || (is_long && Simple::of(sum).is_some()) {
                results.push(self.stacked_sums(&[sum], &array)?);
            } else {
                let result = self.arrays().scratch(sum.shape)?;
                together.push(sum);
                targets.push(result.polys.words);
                results.push(result.array);
            }
        }
        if !together.is_empty() {
            self.launch_sums(&together, targets.into_iter(), 0, array)?;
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
        let operands = |factors: [Factor<Id>; 2]| {
            let [first, second] = factors.map(|factor| self.arrays().polys(array(factor.array), factor.shape));
            let [first_count, second_count] = factors.map(|factor| factor.shape.polys as u32);
            first.and_then(|first| Ok(Operands { first, second: second?, first_count, second_count }))
        };
        let result = self.result(Shape { polys: sums.len() * shape.polys, ..shape })?;
        let is_lone = sums.len() == 1 || shape.words(self.chain.degree()) >= LEAST_LONE_WORDS;
        if is_lone && let Some(simple) = sums.iter().map(|sum| Simple::of(sum)).collect::<Option<SmallVec<[_; 1]>>>() {
            assert!(sums.len() == 1 || result.witness == 0, "a batch makes no report");
            for (number, simple) in simple.into_iter().enumerate() {
                let target = result.polys.starting_at(number * shape.polys, 0);
                let output = Output { target, base: self.base(shape.limbs)?, witness: result.witness };
                match simple {
                    Simple::Product(factors) => self.tensor(operands(factors)?, output)?,
                    Simple::Combination(addends, sign) => {
                        let how = Combination { sign, factors: [1, 1] };
                        self.launch_pointwise(COMBINE, shape, combination(output, operands(addends)?, how))?;
                    }
                }
            }
            return Ok(result.array);
        }
        let targets = (0..sums.len()).map(|number| result.polys.starting_at(number * shape.polys, 0).words);
        self.launch_sums(sums, targets, result.witness, array)?;
        Ok(result.array)
    }

    fn launch_sums<'a, Id: Copy>(
        &self,
        sums: &[&Sum<Id>],
        targets: impl Iterator<Item = Address>,
        witness: Address,
        array: impl Fn(Id) -> &'a DeviceArray,
    ) -> Result<()> {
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
                flags.push(place + u64::from(if term.sign == Sign::Minus { NEGATIVE_TERM } else { 0 }));
                for factor in term.factors.iter().flatten() {
                    assert!(factor.shape.limbs >= limbs, "a factor has the limbs of its sum");
                    self.arrays().polys(array(factor.array), factor.shape)?;
                }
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
