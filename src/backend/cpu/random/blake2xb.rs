//! The BLAKE2Xb stream, as [`crate::backend::client::Generator::Blake2xb`] defines it, with one BLAKE2b compression
//! (RFC 7693) in each lane.
//!
//! The lanes first find the roots of neighbouring buffers, and then neighbouring leaves of one buffer.

use bytemuck::Zeroable;

use super::window::Window;
use crate::backend::client::BUFFER_BYTES;
use crate::backend::cpu::simd::{HashLanes, enter};

const LEAF_BYTES: usize = 64;

const IV: [u64; 8] = [
    0x6a09_e667_f3bc_c908,
    0xbb67_ae85_84ca_a73b,
    0x3c6e_f372_fe94_f82b,
    0xa54f_f53a_5f1d_36f1,
    0x510e_527f_ade6_82d1,
    0x9b05_688c_2b3e_6c1f,
    0x1f83_d9ab_fb41_bd6b,
    0x5be0_cd19_137e_2179,
];

/// The order in which each round reads the message: sixteen word numbers, from the top digit down.
const SCHEDULES: [u64; 10] = [
    0x0123_4567_89ab_cdef,
    0xea48_9fd6_1c02_b753,
    0xb8c0_52fd_ae36_7194,
    0x7931_dcbe_265a_40f8,
    0x9057_24af_e1bc_683d,
    0x2c6a_0b83_4d75_fe19,
    0xc51f_ed4a_0763_928b,
    0xdb7e_c139_50f4_862a,
    0x6fe9_b308_c2d7_14a5,
    0xa284_7615_fb9e_3cd0,
];

/// The length of the whole output, in its place in the second parameter word. The leaf's number goes below it.
const OUTPUT_LENGTH: u64 = (BUFFER_BYTES as u64) << 32;
/// A digest and a key of 64 bytes, with a fan-out and a depth of 1.
const ROOT_PARAMETERS: [u64; 3] = [0x0101_4040, OUTPUT_LENGTH, 0];
/// A digest, a leaf length and an inner length of 64 bytes.
const LEAF_PARAMETERS: [u64; 3] = [64 | 64 << 32, OUTPUT_LENGTH, 64 << 8];

const LANE_NUMBERS: [u64; 8] = [0, 1, 2, 3, 4, 5, 6, 7];

/// Leaves its state on the stack, for the caller to wipe.
#[inline(never)]
pub fn fill<L: HashLanes>(l: L, seed: &[u64; 8], mut window: Window) {
    enter!(l, {
        let lane_numbers = l.load(&bytemuck::cast_slice(&LANE_NUMBERS)[0]);
        let keyed = compress::<L, false>(l, initial_state(l, ROOT_PARAMETERS), splat_each(l, *seed), 128, false);
        let (buffers, group_bytes) = (window.units(BUFFER_BYTES), L::WIDTH * LEAF_BYTES);
        let (groups, groups_in_buffer) = (window.units(group_bytes), (BUFFER_BYTES / group_bytes) as u64);

        for first in buffers.clone().step_by(L::WIDTH) {
            let mut counters = [l.splat(0); 8];
            counters[0] = l.add(l.splat(first), lane_numbers);
            let roots = blocks(l, compress::<L, false>(l, keyed, counters, 136, true));

            for (buffer, &root) in (first..buffers.end).zip(bytemuck::cast_slice(&roots).as_chunks().0) {
                let (root, own) = (splat_each(l, root), buffer * groups_in_buffer);
                for group in groups.start.max(own)..groups.end.min(own + groups_in_buffer) {
                    let mut state = initial_state(l, LEAF_PARAMETERS);
                    state[1] = l.xor(state[1], l.add(l.splat((group - own) * L::WIDTH as u64), lane_numbers));
                    let leaves = blocks(l, compress::<L, true>(l, state, root, 64, true));
                    window.write(group * group_bytes as u64, bytemuck::cast_slice(&leaves));
                }
            }
        }
    })
}

#[inline(always)]
fn splat_each<L: HashLanes>(l: L, words: [u64; 8]) -> [L::Vector; 8] {
    let mut vectors = [l.splat(0); 8];
    for i in 0..8 {
        vectors[i] = l.splat(words[i]);
    }
    vectors
}

#[inline(always)]
fn initial_state<L: HashLanes>(l: L, parameters: [u64; 3]) -> [L::Vector; 8] {
    let mut words = IV;
    for i in 0..3 {
        words[i] ^= parameters[i];
    }
    splat_each(l, words)
}

/// The eight words of each lane's state, lane after lane.
#[inline(always)]
fn blocks<L: HashLanes>(l: L, state: [L::Vector; 8]) -> [L::Stored; 8] {
    let (vectors, mut stored) = (l.transpose(state), [L::Stored::zeroed(); 8]);
    for i in 0..8 {
        l.store(&mut stored[i], vectors[i]);
    }
    stored
}

/// Compresses a block whose upper eight words are zero, as all of this stream's are. `count` is the bytes so far.
///
/// `UNROLLED` makes the schedules constants, so that the additions of those zeros vanish, for twelve times the code.
#[inline(always)]
fn compress<L: HashLanes, const UNROLLED: bool>(
    l: L,
    mut state: [L::Vector; 8],
    block: [L::Vector; 8],
    count: u64,
    is_last: bool,
) -> [L::Vector; 8] {
    let (mut v, mut message) = ([l.splat(0); 16], [l.splat(0); 16]);
    for i in 0..8 {
        (v[i], v[i + 8], message[i]) = (state[i], l.splat(IV[i]), block[i]);
    }
    v[12] = l.splat(IV[4] ^ count);
    v[14] = l.splat(if is_last { !IV[6] } else { IV[6] });
    if UNROLLED {
        macro_rules! rounds {
            ($($number:literal)*) => { $(round(l, &mut v, &message, SCHEDULES[$number]);)* };
        }
        rounds!(0 1 2 3 4 5 6 7 8 9 0 1);
    } else {
        for number in 0..12 {
            round(l, &mut v, &message, SCHEDULES[number % 10]);
        }
    }
    for i in 0..8 {
        state[i] = l.xor(state[i], l.xor(v[i], v[i + 8]));
    }
    state
}

/// Mixes the columns of the 4 by 4 matrix `v`, and then its diagonals.
#[inline(always)]
fn round<L: HashLanes>(l: L, v: &mut [L::Vector; 16], message: &[L::Vector; 16], schedule: u64) {
    half_mix::<L, 0, 0>(l, v, message, schedule);
    half_mix::<L, 0, 1>(l, v, message, schedule);
    half_mix::<L, 1, 0>(l, v, message, schedule);
    half_mix::<L, 1, 1>(l, v, message, schedule);
}

/// One half of the RFC's function G, on all four columns or, with a `SLANT` of 1, all four diagonals.
#[inline(always)]
fn half_mix<L: HashLanes, const SLANT: usize, const HALF: usize>(
    l: L,
    v: &mut [L::Vector; 16],
    message: &[L::Vector; 16],
    schedule: u64,
) {
    let [first_turn, second_turn] = [[32, 24], [16, 63]][HALF];
    macro_rules! mix {
        ($($a:literal)*) => {$({
            let (b, c, d) = (4 + ($a + SLANT) % 4, 8 + ($a + 2 * SLANT) % 4, 12 + ($a + 3 * SLANT) % 4);
            let word = message[(schedule >> (60 - 4 * (8 * SLANT + 2 * $a + HALF))) as usize & 15];
            v[$a] = l.add(l.add(v[$a], word), v[b]);
            v[d] = l.rotate_right(l.xor(v[d], v[$a]), first_turn);
            v[c] = l.add(v[c], v[d]);
            v[b] = l.rotate_right(l.xor(v[b], v[c]), second_turn);
        })*};
    }
    mix!(0 1 2 3);
}
