//! Estimates of the time that each method of key switching takes on a device, in nanoseconds.
//!
//! The rates are fitted to an H100. Only their ratios matter, and those are taken to hold on other GPUs.

use super::params::{MOST_LIMBS, ROW};
use super::reductions::MOST_FLOATING_BITS;
use super::steps::{digits_shape, most_rotations};
use super::tables::Tables;
use crate::backend::switching::{Offer, Offers};
use crate::math::chain::Form;

/// Picoseconds for each word of a limb: to transform a digit modulo one prime and multiply it by the key, with integers
/// and with FP64.
const DIRECT: [f64; 2] = [15.5, 13.2];
/// To multiply a digit that is transformed already by the key.
const KEY: f64 = 6.0;
/// To transform a limb through device memory.
const TRANSFORM: f64 = 12.0;
/// To transform a digit in an auxiliary limb, to multiply it by one group's key, and to bring a limb of a sum back.
const AUXILIARY_DIGIT: f64 = 9.0;
const GROUP_PRODUCT: f64 = 5.6;
const RETURN: f64 = 16.8;
/// To read or write a limb.
const STREAM: f64 = 2.8;
/// To divide both polynomials by the special prime.
const DIVISION: f64 = 2.0 * (TRANSFORM + 3.0 * STREAM);

/// Nanoseconds: a launch between dependent kernels, and a wait for the device.
const LAUNCH: f64 = 3000.0;
const WAIT: f64 = 25000.0;

/// A sum's terms take at most so much memory.
const MOST_SUM_BYTES: usize = 1 << 30;

impl Tables {
    /// For a batch of `count` key switches. The division at the end is left out, since all methods have it. A prepared
    /// key is on offer only if it saves a tenth of the time.
    pub fn switch_offers(&self, limbs: usize, count: usize) -> Offers {
        let (l, batch, degree) = (limbs as f64, count as f64, self.chain.degree());
        let direct = self.time(batch * l * (TRANSFORM + (l + 1.0) * self.direct_rate(limbs)), 0.0);
        let digits = (limbs < MOST_LIMBS).then(|| Offer {
            time: self.time(l * (l + 1.0) * (STREAM + batch * KEY), 0.0),
            price: self.time(l * (l + 2.0) * TRANSFORM, 7.0 * LAUNCH + WAIT),
            bytes: 8 * digits_shape(limbs).words(degree),
        });
        let prepared_key = self.layout().map(|layout| {
            let (auxiliary, groups) = (layout.auxiliary as f64, layout.groups_at(limbs) as f64);
            let product = l * auxiliary * (AUXILIARY_DIGIT + groups * GROUP_PRODUCT);
            let back = 2.0 * groups * auxiliary * RETURN;
            // In NTT form the sums need a forward transform too. In coefficient form, their return includes the division.
            let (end, latency) =
                if self.chain.form == Form::Ntt { (4.0 * l * STREAM, 2.0 * LAUNCH) } else { (-l * DIVISION, 0.0) };
            let transforms = 2 * (self.chain.primes.len() + 2 * layout.groups.len() * layout.auxiliary);
            Offer {
                time: self.time(batch * (l * TRANSFORM + product + back + end), latency),
                price: self.time(transforms as f64 * TRANSFORM, 6.0 * LAUNCH),
                bytes: 8 * layout.entry_limbs() * degree,
            }
        });
        Offers { direct, digits, prepared_key: prepared_key.filter(|offer| 10 * offer.time < 9 * direct) }
    }

    /// How many of `count` key switches should be one sum, or 0 if that would not pay.
    pub fn terms_to_sum(&self, limbs: usize, rescales: bool, has_one_key: bool, count: usize) -> usize {
        // A term has its three polynomials, its digits before and after they are spread, and its two sums.
        let room = MOST_SUM_BYTES.min(self.device.room() / 8) / (8 * 8 * limbs * self.chain.degree());
        let most = room.min(self.chain.most_digit_terms(limbs));
        let most = if has_one_key { most } else { most.min(most_rotations(limbs)) };
        if most < 2 || count < 2 || self.chain.form != Form::Ntt {
            return 0;
        }
        let (l, terms, costs) = (limbs as f64, count.div_ceil(count.div_ceil(most)), self.switch_offers(limbs, 1));
        let outputs = if has_one_key { 2.0 + f64::from(rescales) } else { l + 1.0 };
        let term = self.time(l * (TRANSFORM + outputs * self.direct_rate(limbs) + 8.0 * STREAM), 0.0);
        let division = self.time(l * DIVISION, 0.0);
        let once = self.time(0.0, 10.0 * LAUNCH + WAIT) + division + if has_one_key { costs.direct } else { 0 };
        let alone = costs.prepared_key.map_or(costs.direct, |offer| offer.time) + division;
        if terms as u64 * term + once < terms as u64 * alone { terms } else { 0 }
    }

    /// How many of `count` rotations of one ciphertext should be fused with the products that they go into, or 0 for none.
    /// A block then takes all of them in turn, so the rows of one polynomial have to fill the device.
    pub fn products_to_fuse(&self, limbs: usize, count: usize) -> usize {
        let properties = self.device.properties();
        let fills_device =
            properties.is_emulated() || limbs * self.chain.degree() / ROW >= 4 * properties.multiprocessors;
        let room = MOST_SUM_BYTES.min(self.device.room() / 16) / (8 * 8 * limbs * self.chain.degree());
        let most = room.min(most_rotations(limbs));
        if most < 2 || count < 2 || self.chain.form != Form::Ntt || !fills_device {
            return 0;
        }
        count.div_ceil(count.div_ceil(most))
    }

    /// Nearly all primes of a chain are of one kind, so one in the middle stands for them.
    fn direct_rate(&self, limbs: usize) -> f64 {
        DIRECT[usize::from(self.options.floating && self.chain.modulus(limbs / 2).bits() <= MOST_FLOATING_BITS)]
    }

    /// The emulator has no `latency`, so small sizes take every method there.
    fn time(&self, picoseconds_per_word: f64, latency: f64) -> u64 {
        let latency = if self.device.properties().is_emulated() { 0.0 } else { latency };
        (picoseconds_per_word * self.chain.degree() as f64 / 1000.0 + latency) as u64
    }
}
