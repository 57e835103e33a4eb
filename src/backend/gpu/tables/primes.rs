//! Each prime's constants and twiddles.

use super::table::Table;
use crate::backend::gpu::device::ThreadStreams;
use crate::backend::gpu::driver::Address;
use crate::backend::gpu::kernels::EXPAND_TWIDDLES;
use crate::backend::gpu::launcher::Launcher;
use crate::backend::gpu::params::{Prime, Shoup};
use crate::backend::gpu::reductions::{MOST_FLOATING_BITS, floating_reductions, integer_reductions, inverse_offset};
use crate::error::Result;
use crate::math::primes::NttPrime;
use crate::system::memory;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableOptions {
    /// Keep N twiddles for each prime, not about twice the square root of N.
    pub full_twiddles: bool,
    /// Use FP64 for the primes that allow it.
    pub floating: bool,
}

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

/// The low table has about the square root of N entries, which includes all that a column pass uses.
pub fn log_low_count(log_degree: u32) -> u32 {
    log_degree.div_ceil(2)
}

impl Entry<'_> {
    fn twiddle_words(&self) -> usize {
        if self.is_floating { 1 } else { 2 }
    }

    /// A constant in the form that this prime's arithmetic multiplies by: a double and an unused word, or a Shoup pair.
    fn factor(&self, value: u64) -> [u64; 2] {
        let q = self.prime.modulus.value();
        match self.is_floating {
            true => [(value as f64 - if value > q / 2 { q as f64 } else { 0.0 }).to_bits(), 0],
            false => [value, self.prime.modulus.shoup(value)],
        }
    }

    /// The low table, then the high one. Each has an even count of words.
    fn short_twiddles(&self) -> impl Iterator<Item = u64> {
        let (modulus, log_low) = (self.prime.modulus, log_low_count(self.log_degree));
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
        let reductions = if self.is_floating {
            floating_reductions(q, self.log_degree)
        } else {
            integer_reductions(q, self.log_degree)
        };
        let reduction_shift = q.ilog2().min(32);
        Prime {
            modulus: modulus.into(),
            offset: inverse_offset(q),
            three_q: 3 * q,
            padding: 0,
            scales: [inverse_degree, last_twiddle]
                .map(|value| self.factor(value))
                .map(|[factor, companion]| Shoup { factor, companion }),
            minus_inverse: modulus.inverse_modulo_word().wrapping_neg(),
            reciprocal: 1.0 / q as f64,
            low_twiddles,
            high_twiddles: low_twiddles + ((8 * self.twiddle_words()) << log_low_count(self.log_degree)) as u64,
            row_twiddles,
            log_low_count: log_low_count(self.log_degree),
            is_floating: self.is_floating.into(),
            reduction_factor: ((1u128 << (32 + reduction_shift)) / u128::from(q)) as u32,
            reduction_shift,
            forward_reductions: reductions.forward,
            inverse_reductions: reductions.inverse,
        }
    }
}

impl PrimeTable {
    pub fn new(streams: &ThreadStreams, primes: &[NttPrime], log_degree: u32, options: TableOptions) -> Result<Self> {
        let is_floating = |prime: &NttPrime| options.floating && prime.modulus.bits() <= MOST_FLOATING_BITS;
        let entries: Vec<_> =
            primes.iter().map(|prime| Entry { prime, log_degree, is_floating: is_floating(prime) }).collect();

        // A prime's low table has up to two words for each entry, and its high table one.
        let mut short_words = memory::with_capacity((3 * primes.len()) << log_low_count(log_degree));
        let (mut short_starts, row_words) = (Vec::new(), primes.len() << log_degree);
        for entry in &entries {
            short_starts.push(short_words.len());
            short_words.extend(entry.short_twiddles());
        }
        let short_twiddles = Table::upload(streams, &short_words)?;
        let rows = options
            .full_twiddles
            .then(|| Table::publish(streams, streams.allocate(row_words)?, row_words))
            .transpose()?;
        let constants = entries.iter().zip(short_starts).enumerate().map(|(number, (entry, start))| {
            entry.constants(short_twiddles.at(start), rows.as_ref().map_or(0, |rows| rows.at(number << log_degree)))
        });
        let table = Table::upload(streams, bytemuck::cast_slice(&constants.collect::<Vec<_>>()))?;

        if rows.is_some() {
            let launcher = Launcher { streams, log_degree };
            launcher.launch(EXPAND_TWIDDLES, [launcher.rows(), primes.len() as u32, 1], table.address)?;
            streams.synchronize()?;
        }
        Ok(Self { primes: table, _short_twiddles: short_twiddles, _row_twiddles: rows })
    }

    pub fn address(&self) -> Address {
        self.primes.address
    }
}
