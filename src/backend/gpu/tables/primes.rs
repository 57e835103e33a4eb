//! Each prime's constants and twiddles.

use super::{Table, TableOptions};
use crate::backend::gpu::device::Lane;
use crate::backend::gpu::driver::{Address, Launch};
use crate::backend::gpu::folds::{MOST_FLOATING_BITS, floating_folds, integer_folds, inverse_offset};
use crate::backend::gpu::kernels::EXPAND_TWIDDLES;
use crate::backend::gpu::params::{Prime, ROW};
use crate::error::Result;
use crate::math::primes::NttPrime;

pub struct PrimeTable {
    primes: Table,
    _short_twiddles: Table,
    _row_twiddles: Option<Table>,
}

/// One prime as the kernels see it.
struct Entry<'a> {
    prime: &'a NttPrime,
    log_degree: u32,
    is_floating: bool,
}

impl Entry<'_> {
    /// The low table has about the square root of N entries, which includes all that a column pass uses.
    fn log_low_count(&self) -> u32 {
        self.log_degree.div_ceil(2)
    }

    fn twiddle_words(&self) -> usize {
        if self.is_floating { 1 } else { 2 }
    }

    /// A double with a spare word, or a Shoup pair.
    fn factor(&self, value: u64) -> [u64; 2] {
        let q = self.prime.modulus.value();
        match self.is_floating {
            true => [(value as f64 - if value > q / 2 { q as f64 } else { 0.0 }).to_bits(), 0],
            false => [value, self.prime.modulus.shoup(value)],
        }
    }

    /// The low table, then the high one. Each has an even count of words.
    fn short_twiddles(&self) -> impl Iterator<Item = u64> {
        let (modulus, log_low) = (self.prime.modulus, self.log_low_count());
        let twiddle = |index: usize| self.prime.twiddle(index, self.log_degree);
        let low = move |index| self.factor(twiddle(index)).into_iter().take(self.twiddle_words());
        let high = move |index: usize| match twiddle(index << log_low) {
            value if self.is_floating => self.factor(value)[0],
            value => modulus.reduce_wide(u128::from(value) << 64),
        };
        (0..1 << log_low).flat_map(low).chain((0..1 << (self.log_degree - log_low)).map(high))
    }

    fn constants(&self, low_twiddles: Address, row_twiddles: Address) -> Prime {
        let modulus = &self.prime.modulus;
        let q = modulus.value();
        let inverse_degree = modulus.inverse(1 << self.log_degree).expect("the prime is odd");
        let last_twiddle = modulus.mul(inverse_degree, self.prime.twiddle(1, self.log_degree));
        let folds =
            if self.is_floating { floating_folds(q, self.log_degree) } else { integer_folds(q, self.log_degree) };
        let fold_shift = q.ilog2().min(32);
        Prime {
            modulus: modulus.into(),
            offset: inverse_offset(q),
            three_q: 3 * q,
            padding: 0,
            scales: [self.factor(inverse_degree), self.factor(last_twiddle)],
            minus_inverse: modulus.inverse_modulo_word().wrapping_neg(),
            reciprocal: 1.0 / q as f64,
            low_twiddles,
            high_twiddles: low_twiddles + ((8 * self.twiddle_words()) << self.log_low_count()) as u64,
            row_twiddles,
            log_low_count: self.log_low_count(),
            is_floating: self.is_floating.into(),
            fold_factor: ((1u128 << (32 + fold_shift)) / u128::from(q)) as u32,
            fold_shift,
            forward_folds: folds.forward,
            inverse_folds: folds.inverse,
        }
    }
}

impl PrimeTable {
    pub fn new(lane: &Lane, primes: &[NttPrime], log_degree: u32, options: TableOptions) -> Result<Self> {
        let is_floating = |prime: &NttPrime| options.floating && prime.modulus.bits() <= MOST_FLOATING_BITS;
        let entries: Vec<_> =
            primes.iter().map(|prime| Entry { prime, log_degree, is_floating: is_floating(prime) }).collect();

        let (mut short_words, mut short_starts, row_words) = (Vec::new(), Vec::new(), primes.len() << log_degree);
        for entry in &entries {
            short_starts.push(short_words.len());
            short_words.extend(entry.short_twiddles());
        }
        let short_twiddles = Table::upload(lane, &short_words)?;
        let rows =
            options.full_twiddles.then(|| Table::publish(lane, lane.allocate(row_words)?, row_words)).transpose()?;
        let constants = entries.iter().zip(short_starts).enumerate().map(|(number, (entry, start))| {
            entry.constants(short_twiddles.at(start), rows.as_ref().map_or(0, |rows| rows.at(number << log_degree)))
        });
        let table = Table::upload(lane, bytemuck::cast_slice(&constants.collect::<Vec<_>>()))?;

        if rows.is_some() {
            let grid = [(1 << log_degree) / ROW as u32, primes.len() as u32, 1];
            let launch = Launch {
                kernel: EXPAND_TWIDDLES.for_degree(log_degree),
                grid,
                block: [ROW as u32, 1],
                shared_bytes: 0,
            };
            lane.launch(launch, bytemuck::bytes_of(&table.address))?;
            lane.synchronize()?;
        }
        Ok(Self { primes: table, _short_twiddles: short_twiddles, _row_twiddles: rows })
    }

    pub fn address(&self) -> Address {
        self.primes.address
    }
}
