//! The size of the noise's infinity norm, with no multiword arithmetic for any coefficient but the largest.
//!
//! An integer below Q has mixed-radix digits `d_i < q_i`, where digit `i` has the weight `q_0 * .. * q_(i-1)`. Garner's
//! algorithm finds each digit as a linear form in one residue and the digits before it, and integers compare like their
//! digits. The primes are odd, so `H = (Q - 1) / 2` has the digits `(q_i - 1) / 2`, and these are also its residues.
//!
//! For a centred coefficient `x`, the integer `H + x` lies in `[0, Q)`. Replacing each of its digits with
//! `q_i - 1 - d_i` gives `H - x`, and doing that only where `x` is negative gives `H + |x|`.
//!
//! A tile holds the digits of some coefficients: all the lowest digits, then all the next, and so on.

use super::behz::{columns, tile_len};
use super::deal;
use super::decrypt::{Phase, Residues};
use crate::backend::cpu::kernels::{LinearForm, Row};
use crate::backend::cpu::scratch::Scratch;
use crate::backend::cpu::simd::vectorize;
use crate::backend::cpu::{CpuBackend, Simd};
use crate::math::chain::Scheme;
use crate::math::modulus::Modulus;

pub fn bits(phase: &Phase) -> u32 {
    let (cpu, limbs) = (phase.cpu, phase.shape.limbs);
    let primes = Vec::from_iter(cpu.chain.moduli(limbs).map(Modulus::value));
    let rows = Vec::from_iter((0..limbs).map(|limb| digit_row(cpu, limb)));
    let Residues { words, stride } = phase.scaled_coefficients(&vec![1; limbs]);

    let len = tile_len(limbs, cpu.degree());
    let tiles = cpu.degree() / len;
    let mut winners = Scratch::take(limbs * tiles);
    let tasks = deal(winners.iter_mut(), tiles).into_iter().enumerate();
    cpu.workers.for_client().for_each(tasks, limbs * (limbs + 8) * len, |(index, winner)| {
        let mut tile = Scratch::take(limbs * len);
        for (limb, row) in rows.iter().enumerate() {
            let residues = &words[limb * stride + index * len..][..len];
            let (earlier, rest) = tile.split_at_mut(limb * len);
            rest[..len].copy_from_slice(residues);
            // The first row reads no column, but the kernel needs one to step through.
            cpu.kernels(limb).dot(&mut rest[..len], if limb == 0 { residues } else { earlier }, row);
        }
        reflect_negatives(cpu.simd, &primes, &mut tile);
        move_largest_to_front(cpu.simd, &mut tile, len);
        winner.into_iter().zip(tile.iter().step_by(len)).for_each(|(kept, &digit)| *kept = digit);
    });
    move_largest_to_front(cpu.simd, &mut winners, tiles);
    bit_count(&magnitude(&primes, winners.iter().step_by(tiles)))
}

/// The form that gives digit number `limb` of `H + x`, from that residue of the phase and the earlier digits.
fn digit_row(cpu: &CpuBackend, limb: usize) -> Row {
    let (chain, q) = (&cpu.chain, cpu.chain.modulus(limb));
    let earlier = || chain.moduli(limb).map(Modulus::value);
    let inverse = q.inverse(q.product(earlier())).expect("the primes are distinct");
    let mut weights = vec![q.neg(inverse)];
    earlier().for_each(|prime| weights.push(q.mul(weights[weights.len() - 1], prime)));
    let own = q.mul(inverse, if chain.scheme == Scheme::Bfv { chain.plain().value() } else { 1 });
    let form = LinearForm { constant: q.mul(q.value() / 2, inverse), own, columns: columns(earlier(), &weights) };
    cpu.kernels(limb).row(&form)
}

/// Turns each `H + x` of a tile into `H + |x|`.
fn reflect_negatives(simd: Simd, primes: &[u64], tile: &mut [u64]) {
    let len = tile.len() / primes.len();
    let mut borrows = Scratch::take(len);
    let borrows = &mut *borrows;
    vectorize!(simd, {
        borrows.fill(0);
        for (digits, q) in tile.chunks_exact(len).zip(primes) {
            borrows.iter_mut().zip(digits).for_each(|(borrow, &digit)| *borrow = borrow_out(digit, q / 2, *borrow));
        }
        for (digits, q) in tile.chunks_exact_mut(len).zip(primes) {
            for (digit, &is_negative) in digits.iter_mut().zip(&*borrows) {
                *digit ^= (*digit ^ (q - 1).wrapping_sub(*digit)) & is_negative;
            }
        }
    })
}

/// Leaves the largest of a tile's `len` integers, a power of two of them, in its first position.
fn move_largest_to_front(simd: Simd, tile: &mut [u64], len: usize) {
    let mut borrows = Scratch::take(len / 2);
    let borrows = &mut *borrows;
    vectorize!(simd, {
        // In each round, every integer of the first half of those that are left meets one of the second half.
        for half in (0..len.ilog2()).rev().map(|round| 1 << round) {
            let borrows = &mut borrows[..half];
            borrows.fill(0);
            for digits in tile.chunks_exact(len) {
                for ((borrow, &left), &right) in borrows.iter_mut().zip(digits).zip(&digits[half..]) {
                    *borrow = borrow_out(left, right, *borrow);
                }
            }
            for digits in tile.chunks_exact_mut(len) {
                let (lefts, rights) = digits.split_at_mut(half);
                for ((left, &right), &is_smaller) in lefts.iter_mut().zip(&*rights).zip(&*borrows) {
                    *left ^= (*left ^ right) & is_smaller;
                }
            }
        }
    })
}

/// One step of a long subtraction `a - b`, for digits below 2^62. A borrow is a word of all ones, and no borrow is 0.
#[inline(always)]
fn borrow_out(a: u64, b: u64, borrow: u64) -> u64 {
    (a.wrapping_sub(b).wrapping_add(borrow) as i64 >> 63) as u64
}

/// `|x|` as a multiword integer, lowest word first, from the digits of `H + |x|`.
fn magnitude<'a>(primes: &[u64], digits: impl DoubleEndedIterator<Item = &'a u64> + ExactSizeIterator) -> Scratch {
    let mut words = Scratch::take(primes.len());
    words.fill(0);
    for (&digit, &q) in digits.zip(primes).rev() {
        let mut carry = i128::from(digit).wrapping_sub((q / 2).into());
        for word in words.iter_mut() {
            carry = carry.wrapping_add(i128::from(*word).wrapping_mul(q.into()));
            (*word, carry) = (carry as u64, carry >> 64);
        }
    }
    words
}

/// Sets every bit below the highest one, and counts them all, which takes the same time for any integer.
fn bit_count(words: &[u64]) -> u32 {
    let (mut count, mut above) = (0u32, 0);
    for &word in words.iter().rev() {
        let smeared = (0..6).fold(word | above, |bits: u64, step| bits | bits >> (1 << step));
        (count, above) = (count.wrapping_add(smeared.count_ones()), (smeared & 1).wrapping_neg());
    }
    count
}
