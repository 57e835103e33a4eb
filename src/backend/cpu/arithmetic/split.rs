//! Products by a constant modulo a wide prime that is 1 modulo 2^12, in ten instructions of IFMA instead of fifteen.
//!
//! Split a word as `x = x0 + 2^36 * x1`. Add multiples of q to `w` and to `2^36 * w mod q` until 2^12 divides both,
//! and call the sums `W0` and `W1`. Then `x0 * W0 + x1 * W1` is congruent to `x * w`, and its quotient `k` by q has only
//! 49 bits. With `q = 1 + 2^12 * h`, the remainder is `2^12 * (x0 * W0 / 2^12 + x1 * W1 / 2^12 - k * h) - k`. Modulo
//! 2^64, the bracket is needed only modulo 2^52, so each of its products is one instruction.
//!
//! With the integer `c = (2^36 * W0 - W1) / q`, the real quotient is `(x0 * c + x * W1 / q) / 2^36`: two high products.
//! Each loses less than 1 to its floor. The second loses less than 1 more to the rounding of its constant, and about
//! 2^-12 to the bits of `x` that it leaves out. So `k` is short by less than 4, as with the other wide products.

use crate::backend::cpu::simd::{IfmaLanes, WideLanes};

/// The bits of a word that IFMA does not see.
const SPARE_BITS: u32 = 12;
/// The width of `x0`.
const LOW_BITS: u32 = 36;

pub fn serves(q: u64) -> bool {
    q % (1 << SPARE_BITS) == 1
}

/// Takes a canonical `w`, and its companion `floor(w * 2^64 / q)`.
pub fn encode(q: u64, w: u64, companion: u64) -> [u64; 4] {
    // The companion holds the quotient of `2^36 * w`, and then the leading bits of its remainder over q.
    let (quotient, fraction) = (companion >> (64 - LOW_BITS), companion % (1 << (64 - LOW_BITS)));
    let [(low_multiple, low), (high_multiple, high)] =
        [w, (w << LOW_BITS).wrapping_sub(quotient.wrapping_mul(q))].map(|residue| {
            // This is never zero, which keeps `c` positive.
            let multiple = (1 << SPARE_BITS) - residue % (1 << SPARE_BITS);
            (multiple, ((u128::from(residue) + u128::from(multiple) * u128::from(q)) >> SPARE_BITS) as u64)
        });
    let c = (low_multiple << LOW_BITS) + quotient - high_multiple;
    // The bracket's first product takes all of `x` for `x0`, and its second makes up for that.
    [c, high_multiple << (64 - LOW_BITS) | fraction, low, high.wrapping_sub(low << LOW_BITS)]
}

/// Up to four of any words, each to one below 4q.
#[inline(always)]
pub fn mul_each<L: IfmaLanes + WideLanes>(l: L, q: u64, values: &mut [L::Vector], encoded: [[L::Vector; 4]; 4]) {
    let (mut quotients, len) = ([l.splat(0); 4], values.len());
    for i in 0..len {
        quotients[i] = l.add_high_product(quotients[i], l.shift_left(values[i], 52 - LOW_BITS), encoded[i][0]);
    }
    for i in 0..len {
        quotients[i] = l.add_high_product(quotients[i], l.shift_right(values[i], SPARE_BITS), encoded[i][1]);
    }
    for i in 0..len {
        let sum = l.add_low_product(l.splat(0), values[i], encoded[i][2]);
        values[i] = l.add_low_product(sum, l.shift_right(values[i], LOW_BITS), encoded[i][3]);
    }
    for i in 0..len {
        values[i] = l.add_low_product(values[i], quotients[i], l.splat((q >> SPARE_BITS).wrapping_neg()));
    }
    for i in 0..len {
        values[i] = l.sub(l.shift_left(values[i], SPARE_BITS), quotients[i]);
    }
}
