//! What each method of key switching takes on one core, and the groups that make key decomposition quickest.

use crate::backend::cpu::arithmetic::NARROW_BITS;
use crate::backend::cpu::{CpuBackend, Simd};
use crate::backend::switching::{Offer, Offers};
use crate::math::chain::Form;
use crate::math::decomposition::{self, Group, at_level};

/// With more auxiliary primes than this, the digits' transforms outweigh all that larger groups save.
const MOST_AUXILIARY_PRIMES: usize = 12;

/// Times in nanoseconds. They have to rank the methods and tell when a set-up has paid, and no more.
#[derive(Clone, Copy, Debug)]
pub struct SwitchCosts {
    pub direct: u64,
    /// The direct method, when it also keeps its transforms.
    pub keeping: u64,
    pub hoisted: u64,
    pub decomposed: u64,
    /// Preparing one entry of a key.
    pub preparing: u64,
}

impl SwitchCosts {
    /// A prepared key is larger than the key itself, so it has to save a good part of a call's time.
    pub fn favours_decomposition(&self) -> bool {
        100 * self.decomposed <= 85 * self.direct
    }
}

/// Picoseconds for the arithmetic on one word modulo one prime.
struct Rates {
    /// A whole transform.
    transform: f64,
    /// A product that is reduced by itself, and one that joins a double-width sum.
    product: f64,
    term: f64,
}

/// Picoseconds to move one word.
struct Traffic {
    /// Reading it from memory.
    stream: f64,
    /// The same for a word of a prepared key. That is packed, which saves time where unpacking is quick.
    prepared: f64,
    /// Writing it to pages that are new.
    keeping: f64,
}

/// Here and in [`traffic`], AVX2 and scalar code are fitted to a Zen 3 core, and AVX-512 to an Ice Lake server's.
fn rates(cpu: &CpuBackend, bits: u32) -> Rates {
    let (butterfly, product, term) = match (cpu.simd, bits <= NARROW_BITS) {
        (Simd::Scalar, _) => (1250.0, 1550.0, 2000.0),
        (Simd::Avx2, true) => (400.0, 550.0, 250.0),
        (Simd::Avx2, false) => (720.0, 1300.0, 450.0),
        (Simd::Avx512, true) => (320.0, 600.0, 250.0),
        (Simd::Avx512, false) => (540.0, 1000.0, 450.0),
        (Simd::Avx512Ifma, true) => (250.0, 600.0, 150.0),
        (Simd::Avx512Ifma, false) => (430.0, 880.0, 200.0),
    };
    Rates { transform: butterfly * f64::from(cpu.chain.log_degree) / 2.0, product, term }
}

fn traffic(cpu: &CpuBackend) -> Traffic {
    match cpu.simd {
        Simd::Scalar | Simd::Avx2 => Traffic { stream: 750.0, prepared: 750.0, keeping: 1200.0 },
        Simd::Avx512 | Simd::Avx512Ifma => Traffic { stream: 780.0, prepared: 500.0, keeping: 2000.0 },
    }
}

fn rates_of(cpu: &CpuBackend, prime: usize) -> Rates {
    rates(cpu, cpu.chain.modulus(prime).bits())
}

/// From the time for each coefficient to that for all.
fn nanoseconds(cpu: &CpuBackend, picoseconds: f64) -> u64 {
    (picoseconds * cpu.degree() as f64 / 1e3) as u64
}

pub(super) fn groups(cpu: &CpuBackend) -> &[Group] {
    cpu.tables.groups.get_or_init(|| {
        // `Decomposition::new` checks that the auxiliary primes together fall short of their width by less than this.
        let (bits, top) = (f64::from(cpu.decomposition_bits()) - 0.002, cpu.chain.primes.len() - 1);
        let candidates = (1..=MOST_AUXILIARY_PRIMES).filter_map(|count| decomposition::groups(&cpu.chain, count, bits));
        candidates
            .min_by_key(|groups| decomposed_sums(cpu, groups, top) as u64)
            .expect("three primes serve any group of one")
    })
}

/// Picoseconds for each coefficient, from the digits in coefficient form to the sums in that form.
fn decomposed_sums(cpu: &CpuBackend, groups: &[Group], limbs: usize) -> f64 {
    let (groups, auxiliary) = (at_level(groups, limbs), rates(cpu, cpu.decomposition_bits()));
    let Traffic { stream, prepared, .. } = traffic(cpu);
    let spread = limbs * groups.iter().map(|group| group.auxiliary).max().unwrap_or(0);
    let group = |group: &Group| {
        let products = limbs as f64 * auxiliary.term.max(prepared);
        let back = group.primes.iter().map(|&prime| rates_of(cpu, prime).term).sum::<f64>();
        2.0 * (group.auxiliary as f64 * (products + auxiliary.transform + stream) + (group.auxiliary + 4) as f64 * back)
    };
    spread as f64 * (auxiliary.transform + stream) + groups.iter().map(group).sum::<f64>()
}

impl CpuBackend {
    /// How many of `count` key switches under one key should be one [`Self::sum_switches`], or 0 if that would not pay.
    pub fn terms_to_sum(&self, limbs: usize, rescales: bool, count: usize) -> usize {
        let (digits, stream, special) = (limbs as f64, traffic(self).stream, self.chain.primes.len() - 1);
        let remainders = |rates: Rates| (digits + 2.0) * rates.transform + 2.0 * digits * rates.product;
        let inverses = (0..limbs).map(|limb| rates_of(self, limb).transform).sum::<f64>();
        let (mut term, mut rescale) = (inverses + remainders(rates_of(self, special)) + 14.0 * digits * stream, 0.0);
        if rescales {
            term += remainders(rates_of(self, limbs - 1)) + 4.0 * digits * stream;
            rescale = 2.0 * inverses + 4.0 * digits * stream;
        }
        let (costs, terms) = (self.switch_costs(limbs), count.min(self.chain.most_digit_terms(limbs)));
        let alone =
            if costs.favours_decomposition() { costs.decomposed } else { costs.direct } + nanoseconds(self, rescale);

        // A term runs on one thread, and a whole key switch on up to one for each prime.
        let threads = self.workers.threads();
        let each = threads.min(limbs + 1);
        let together = terms.div_ceil(threads) as u64 * nanoseconds(self, term) + costs.direct / each as u64;
        let apart = terms as u64 * alone / threads.min(terms * each).max(1) as u64;
        if self.chain.form == Form::Ntt && together < apart { terms } else { 0 }
    }

    pub fn switch_offers(&self, limbs: usize) -> Offers {
        let costs = self.switch_costs(limbs);
        let (price, bytes) = (costs.keeping.saturating_sub(costs.hoisted), 8 * limbs * (limbs + 1) * self.degree());
        let prepared_key = || Offer { time: costs.decomposed, price: costs.preparing, bytes: 8 * self.prepared_len() };
        Offers {
            direct: costs.direct,
            digits: Some(Offer { time: costs.hoisted, price, bytes }),
            prepared_key: costs.favours_decomposition().then(prepared_key),
        }
    }

    pub fn switch_costs(&self, limbs: usize) -> SwitchCosts {
        let (special, digits) = (self.chain.primes.len() - 1, limbs as f64);
        let Traffic { stream, keeping, .. } = traffic(self);
        let over_level = |cost: &dyn Fn(Rates) -> f64| -> f64 {
            (0..limbs).chain([special]).map(|prime| cost(rates_of(self, prime))).sum()
        };
        let transforms = over_level(&|rates| rates.transform);
        // Every method transforms two polynomials at its end, and makes some passes over them.
        let ending = 2.0 * transforms + 8.0 * digits * stream;
        let direct = ending + digits * over_level(&|rates| rates.transform + 2.0 * rates.product);
        let hoisted = ending + digits * over_level(&|rates| 3.0 * rates.product.max(stream));
        let decomposed = ending + transforms + decomposed_sums(self, groups(self), limbs);

        let auxiliary = rates(self, self.decomposition_bits());
        let lift = |group: &Group| {
            let limb = auxiliary.transform + 2.0 * group.primes.len() as f64 * auxiliary.term + 8.0 * stream;
            group.auxiliary as f64 * limb
                + group.primes.iter().map(|&prime| rates_of(self, prime).transform).sum::<f64>()
        };
        let nanoseconds = |picoseconds| nanoseconds(self, picoseconds);
        SwitchCosts {
            direct: nanoseconds(direct),
            keeping: nanoseconds(direct + digits * (digits + 1.0) * keeping),
            hoisted: nanoseconds(hoisted),
            decomposed: nanoseconds(decomposed),
            preparing: nanoseconds(2.0 * groups(self).iter().map(lift).sum::<f64>()),
        }
    }
}
