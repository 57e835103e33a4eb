//! Launching the kernels of `sums.cu`, which describes their list of work.

use crate::backend::gpu::device::DeviceArray;
use crate::backend::gpu::driver::Address;
use crate::backend::gpu::kernels::{LONG_SUMS, SHORT_SUMS};
use crate::backend::gpu::params::{
    LongSums, NEGATIVE_TERM, Operands, SHORT_LIST, SUM_WORDS, ShortSums, SumBase, TERM_WORDS,
};
use crate::backend::gpu::session::Session;
use crate::backend::sums::{Sum, Term};
use crate::backend::{Shape, Sign};
use crate::error::Result;

impl Session<'_> {
    /// Computes sums with equally many limbs in one launch, each into an array of its own.
    pub fn sums<'a, Id: Copy>(
        &self,
        sums: &[&Sum<Id>],
        array: impl Fn(Id) -> &'a DeviceArray,
    ) -> Result<Vec<DeviceArray>> {
        if let [sum] = sums {
            return Ok(vec![self.stacked_sums(&[sum], array)?]);
        }
        let results = sums.iter().map(|sum| self.arrays().scratch(sum.shape)).collect::<Result<Vec<_>>>()?;
        self.launch_sums(sums, results.iter().map(|result| result.polys.words), 0, array)?;
        Ok(results.into_iter().map(|result| result.array).collect())
    }

    /// Computes sums of one shape into one array, one after another, as the steps on batches take them.
    pub fn stacked_sums<'a, Id: Copy>(
        &self,
        sums: &[&Sum<Id>],
        array: impl Fn(Id) -> &'a DeviceArray,
    ) -> Result<DeviceArray> {
        let shape = sums[0].shape;
        // A lone product of two ciphertexts has a kernel that loads each word once, where this one would load it twice.
        if let [Sum { terms, .. }] = sums
            && let [term @ Term { factors: [Some(first), Some(second)], .. }] = &terms[..]
            && term.is_unscaled()
            && [first.shape.polys, second.shape.polys, shape.polys] == [2, 2, 3]
        {
            let [first, second] = [first, second].map(|factor| self.arrays().polys(array(factor.array), factor.shape));
            let operands = Operands { first: first?, second: second?, first_count: 2, second_count: 2 };
            return self.tensor_product(shape.limbs, operands);
        }
        let result = self.result(Shape { polys: sums.len() * shape.polys, ..shape })?;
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
