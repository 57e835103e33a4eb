//! The values of an encoding, which outlive its call if that is recorded.

use std::sync::OnceLock;

use crate::backend::SlotValues;
use crate::backend::cpu::{are_equal, is_zero, wipe};
use crate::math::doubles::nearest_integer;
use crate::math::modulus::Modulus;
use crate::system::{memory, wiping};

/// Sums run in so many lanes, since one would wait for each addition in turn.
const LANES: usize = 8;
/// Arbitrary weights of a lane, of the groups before the next, of imaginary parts, and of the stand-in's second part.
const LANE_WEIGHTS: [f64; LANES] = [1.0, -0.871, 0.613, 0.937, -0.541, 0.769, -0.683, -0.977];
const DECAY: f64 = 0.999_713;
const IMAGINARY_WEIGHT: f64 = 0.739;
const SECOND_WEIGHT: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Debug)]
pub struct Message {
    parts: Vec<f64>,
    is_complex: bool,
    pub scale: f64,
    /// The scaled mean, which is the encoding's constant coefficient, and a scaled linear function that is zero for a
    /// constant. Both are zero if the encoding may be.
    sketch: [f64; 2],
    /// No coefficient's magnitude reaches this. It is zero if the encoding may be.
    bound: f64,
    /// The values were decoded from a CKKS decryption, so their encoding is that decryption again.
    pub is_secret: bool,
    period: OnceLock<usize>,
}

impl Message {
    /// `magnitude` is the sum of the magnitudes of the values' parts.
    pub fn new(values: SlotValues, scale: f64, (degree, magnitude): (usize, f64), is_secret: bool) -> Self {
        let (parts, is_complex) = (values.parts(), matches!(values, SlotValues::Complex(_)));
        // By Parseval's identity, some coefficient then exceeds a half.
        let is_large = scale * magnitude > degree as f64 * (degree as f64).sqrt() / 2.0;
        // The compiler would otherwise turn the mask back into a branch.
        let kept_bits = std::hint::black_box(u64::from(is_large).wrapping_neg());
        let sketch = sketch(values, degree / 2).map(|part| f64::from_bits((scale * part).to_bits() & kept_bits));
        let bound = f64::from_bits((3.0 * scale * magnitude / degree as f64).to_bits() & kept_bits);
        Self {
            parts: memory::collect(parts.iter().copied()),
            is_complex,
            scale,
            sketch,
            bound,
            is_secret,
            period: OnceLock::new(),
        }
    }

    /// Whether some coefficient is sure not to be zero modulo the product of the `primes`.
    pub fn is_surely_nonzero<'a>(&self, primes: impl Iterator<Item = &'a Modulus>) -> bool {
        let modulus = primes.map(|prime| prime.value() as f64).product::<f64>();
        !is_zero(self.bound.to_bits() & u64::from(self.bound < modulus).wrapping_neg())
    }

    /// The fewest slots, from `least` on, after which the values repeat through all the `slots`. Each is a power of two.
    pub fn period(&self, slots: usize, least: usize) -> usize {
        let (words, width) = (bytemuck::cast_slice::<_, u64>(&self.parts), 1 + usize::from(self.is_complex));
        let has_equal_halves = |len: usize| are_equal(&words[..len * width / 2], &words[len * width / 2..len * width]);
        // The scale has to stay exact when it is divided by the number of periods.
        let may_repeat = words.len() == slots * width && self.scale >= 1.0;
        let halve = |&len: &usize| (may_repeat && len > least && has_equal_halves(len)).then_some(len / 2);
        *self.period.get_or_init(|| std::iter::successors(Some(slots), halve).last().unwrap_or(slots))
    }

    /// One of so many equal `periods`, as a message for a degree that is smaller by that factor. Its encoding has one word
    /// for each run of equal words in this one's.
    ///
    /// Equal slots lie side by side among the FFT's points. So its first stages only double one point of each run, which
    /// is exact, and leave zeros in the others. The remaining stages are those of the smaller degree. The coefficients
    /// are then a polynomial in `x^periods`, whose transform has the runs.
    pub fn first_of(&self, periods: usize) -> Self {
        let parts = self.parts[..self.parts.len() / periods].iter().map(|part| part * periods as f64);
        Self { parts: memory::collect(parts), scale: self.scale / periods as f64, period: OnceLock::new(), ..*self }
    }

    /// Whether one set of launches can encode both.
    pub fn is_encoded_like(&self, other: &Self) -> bool {
        (self.parts.len(), self.is_complex, self.scale) == (other.parts.len(), other.is_complex, other.scale)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.parts[..])
    }

    pub fn values(&self) -> SlotValues<'_> {
        if self.is_complex { SlotValues::Complex(self.parts.as_chunks().0) } else { SlotValues::Real(&self.parts) }
    }

    /// A word for the encoding's shadow, which is had without the FFT. It rounds as two coefficients would, so a
    /// constant gets its own word, and `v` and `c - v` add up to `c`. It is zero if the encoding may be.
    pub fn stand_in(&self, q: &Modulus) -> u64 {
        let [mean, rest] = self.sketch.map(|part| q.reduce_signed(nearest_integer(part)));
        q.add(mean, q.mul(rest, SECOND_WEIGHT))
    }
}

fn sketch(values: SlotValues, slots: usize) -> [f64; 2] {
    // Differences from the first value are exactly zero for a constant.
    let first = values.parts().first().copied().unwrap_or(0.0);
    let ([sum, mix], imaginary_mix) = match values {
        SlotValues::Real(values) => (sums(values, slots, |&real| real - first), 0.0),
        SlotValues::Complex(values) => {
            (sums(values, slots, |[re, _]| re - first), sums(values, slots, |[_, im]| *im)[1])
        }
    };
    [first + sum / slots as f64, (mix + IMAGINARY_WEIGHT * imaginary_mix) / slots as f64]
}

/// The plain and a weighted sum of `part` over all `slots`, of which those past the `values` are zero.
fn sums<Value: Copy + Default>(values: &[Value], slots: usize, part: impl Fn(&Value) -> f64) -> [f64; 2] {
    let (mut plain, mut weighted) = ([0.0; LANES], [0.0; LANES]);
    let mut add = |parts: [f64; LANES]| {
        plain = std::array::from_fn(|lane| plain[lane] + parts[lane]);
        weighted = std::array::from_fn(|lane| weighted[lane] * DECAY + parts[lane]);
    };
    let groups = values.as_chunks::<LANES>().0;
    groups.iter().for_each(|group| add(std::array::from_fn(|lane| part(&group[lane]))));
    let padded = |slot: usize| if slot < slots { part(&values.get(slot).copied().unwrap_or_default()) } else { 0.0 };
    (LANES * groups.len()..slots)
        .step_by(LANES)
        .for_each(|start| add(std::array::from_fn(|lane| padded(start + lane))));
    [plain.iter().sum(), weighted.iter().zip(LANE_WEIGHTS).map(|(sum, weight)| sum * weight).sum()]
}

impl Drop for Message {
    fn drop(&mut self) {
        if self.is_secret || wiping::is_on() {
            wipe(bytemuck::cast_slice_mut(&mut self.parts));
            wipe(bytemuck::cast_slice_mut(&mut self.sketch));
            wipe(bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.bound)));
        }
    }
}
