//! The constants and twiddles of auxiliary limbs that have a 30-bit prime in each half of a word.

use super::primes::log_low_count;
use super::table::Table;
use crate::backend::gpu::device::ThreadStreams;
use crate::backend::gpu::driver::Address;
use crate::backend::gpu::params::{FRACTION_BITS, HalfPrimes};
use crate::error::Result;
use crate::math::primes::NttPrime;
use crate::system::memory;

pub struct HalvesTable {
    primes: Table,
    _twiddles: Table,
}

impl HalvesTable {
    pub fn new(streams: &ThreadStreams, limbs: &[[NttPrime; 2]], log_degree: u32) -> Result<Self> {
        let log_low_count = log_low_count(log_degree);
        let (low_count, high_count) = (1 << log_low_count, 1 << (log_degree - log_low_count));
        let limb_len = 2 * low_count + high_count;
        let mut words = memory::with_capacity(limbs.len() * limb_len);
        for primes in limbs {
            let twiddles = |index| primes.map(|prime| (prime.twiddle(index, log_degree), prime.modulus.value()));
            let joined = |[low, high]: [u64; 2]| low | high << 32;
            for both in (0..low_count).map(twiddles) {
                words.extend([both.map(|(w, _)| w), both.map(|(w, q)| (w << 32) / q)].map(joined));
            }
            words.extend((0..high_count).map(|high| joined(twiddles(high * low_count).map(|(w, q)| (w << 32) % q))));
        }
        let twiddles = Table::upload(streams, &words)?;
        let constants = limbs.iter().enumerate().map(|(limb, primes)| HalfPrimes {
            moduli: primes.map(|prime| prime.modulus.value() as u32),
            inverses: primes.map(|prime| prime.modulus.inverse_modulo_word() as u32),
            reciprocals: primes.map(|prime| ((1 << FRACTION_BITS) / prime.modulus.value()) as u32),
            low_twiddles: twiddles.at(limb * limb_len),
            high_twiddles: twiddles.at(limb * limb_len + 2 * low_count),
            log_low_count,
            padding: 0,
        });
        let primes = Table::upload(streams, bytemuck::cast_slice(&Vec::from_iter(constants)))?;
        Ok(Self { primes, _twiddles: twiddles })
    }

    pub fn address(&self) -> Address {
        self.primes.address
    }
}
