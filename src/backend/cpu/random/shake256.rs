//! The SHAKE256 stream, as [`crate::backend::client::Generator::Shake256`] defines it, with one buffer's Keccak sponge
//! (FIPS 202) in each lane. Word `x + 5 * y` of a state is in column `x` and row `y`.

use bytemuck::Zeroable;

use super::window::Window;
use crate::backend::client::BUFFER_BYTES;
use crate::backend::cpu::simd::{HashLanes, enter};

/// The words that each permutation gives.
const RATE: usize = 17;

/// The constants of the step iota, from the standard's shift register.
const ROUND_CONSTANTS: [u64; 24] = {
    let (mut constants, mut register, mut step) = ([0; 24], 1u64, 0);
    while step < 24 * 7 {
        constants[step / 7] |= (register & 1) << ((1 << (step % 7)) - 1);
        register = (register << 1) ^ ((register >> 7) * 0x171);
        step += 1;
    }
    constants
};

/// The steps rho and pi: for each word, the word that it comes from and how far that is rotated to the right.
const MOVES: [(usize, u32); 25] = {
    let (mut moves, mut x, mut y, mut step) = ([(0, 0); 25], 1, 0, 0);
    while step < 24 {
        let (origin, left) = (x + 5 * y, (step + 1) * (step + 2) / 2 % 64);
        (x, y) = (y, (2 * x + 3 * y) % 5);
        moves[x + 5 * y] = (origin, 64 - left);
        step += 1;
    }
    moves
};

/// Leaves its state on the stack, for the caller to wipe.
#[inline(never)]
pub fn fill<L: HashLanes>(l: L, seed: &[u64; 8], mut window: Window) {
    enter!(l, {
        let buffers = window.units(BUFFER_BYTES);
        for first in buffers.clone().step_by(L::WIDTH) {
            let counters: [u64; 8] = std::array::from_fn(|lane| first + lane as u64);
            let mut state = [l.splat(0); 25];
            for i in 0..8 {
                state[i] = l.splat(seed[i]);
            }
            // The counter ends the input. SHAKE's suffix and the padding's two ones fill the rest of the rate.
            state[8] = l.load(&bytemuck::cast_slice(&counters)[0]);
            (state[9], state[RATE - 1]) = (l.splat(0x1f), l.splat(1 << 63));

            let needed = (window.end() - first * BUFFER_BYTES as u64).min(BUFFER_BYTES as u64) as usize;
            for start in (0..needed).step_by(8 * RATE) {
                for constant in ROUND_CONSTANTS {
                    round(l, &mut state, constant);
                }
                let mut stored = [L::Stored::zeroed(); RATE];
                for i in 0..RATE {
                    l.store(&mut stored[i], state[i]);
                }
                let words: &[u64] = bytemuck::cast_slice(&stored);
                for (lane, buffer) in (first..buffers.end).take(L::WIDTH).enumerate() {
                    let block: [u64; RATE] = std::array::from_fn(|i| words[i * L::WIDTH + lane]);
                    let block = &bytemuck::bytes_of(&block)[..(BUFFER_BYTES - start).min(8 * RATE)];
                    window.write(buffer * BUFFER_BYTES as u64 + start as u64, block);
                }
            }
        }
    })
}

/// Repeats a block for each number below 5, so that every index and rotation in it is a constant.
macro_rules! for_five {
    ($index:ident, $body:block) => {
        for_five!($index, $body, 0 1 2 3 4)
    };
    ($index:ident, $body:block, $($number:literal)*) => {{
        $({
            let $index: usize = $number;
            $body
        })*
    }};
}

#[inline(always)]
fn round<L: HashLanes>(l: L, state: &mut [L::Vector; 25], constant: u64) {
    let (old, mut parities, mut theta) = (*state, [l.splat(0); 5], [l.splat(0); 5]);
    for_five!(x, {
        parities[x] = l.xor(l.xor(l.xor(l.xor(old[x], old[x + 5]), old[x + 10]), old[x + 15]), old[x + 20]);
    });
    for_five!(x, {
        theta[x] = l.xor(parities[(x + 4) % 5], l.rotate_right(parities[(x + 1) % 5], 63));
    });
    for_five!(y, {
        let mut row = [l.splat(0); 5];
        for_five!(x, {
            let (origin, turn) = MOVES[x + 5 * y];
            row[x] = l.rotate_right(l.xor(old[origin], theta[origin % 5]), turn);
        });
        for_five!(x, {
            state[x + 5 * y] = l.xor(row[x], l.and_not(row[(x + 1) % 5], row[(x + 2) % 5]));
        });
    });
    state[0] = l.xor(state[0], l.splat(constant));
}
