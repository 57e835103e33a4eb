//! A sum of key switches under one key, each perhaps followed by a rescale, with one product by the key.
//!
//! A term is `base + (S - d) / P`, where `S` is its digits times the key and `d` is the remainder of `S` by the special
//! prime P. A rescale makes that `(P * base + S - d - P * e) / (P * q)`, for the remainder `e` by the last prime q. The
//! remainders need one limb of `S` each, and every term has to round by itself. All the rest is linear, so it is done
//! once, on the sums of the bases, of the digits and of the remainders.

use parking_lot::Mutex;

use super::automorphism::Automorphism;
use super::division::Divider;
use super::key_switch::direct_digits;
use super::linear::{add_words, combine};
use super::{Limbs, deal, limb_of_each};
use crate::backend::cpu::CpuBackend;
use crate::backend::cpu::kernels::{Divisor, GRANULE, Source};
use crate::backend::cpu::scratch::Scratch;
use crate::backend::cpu::simd::vectorize;
use crate::backend::switching::Switch;
use crate::backend::{Combination, Operand, Shape, Sign};
use crate::math::chain::Form;
use crate::math::primes::NttPrime;

/// One limb of the sums over the terms.
struct Totals<'a> {
    /// Integers, which are not reduced.
    digit: &'a mut [u64],
    /// For each polynomial, in NTT form and in coefficient form. The limb that a rescale drops has neither.
    bases: Limbs<&'a mut [u64]>,
    remainders: Limbs<&'a mut [u64]>,
}

struct Summer<'a> {
    cpu: &'a CpuBackend,
    sum: Switch<'a, [u64]>,
    terms: usize,
    automorphism: Option<Automorphism>,
    special: usize,
    divider: Divider<'a>,
    rescaler: Option<Divider<'a>>,
}

/// `source(term, words)` writes the polynomials that a term switches.
type TermSource<'a> = &'a (dyn Fn(usize, &mut [u64]) + Sync);

/// As `Backend::sum_switches`, with the leading words.
///
/// Rotations with several keys are summed only for a device, and come here if that turns out not to take them. They run
/// one by one.
pub fn sum_switches(
    cpu: &CpuBackend,
    sum: Switch<[u64]>,
    terms: usize,
    source: TermSource,
    target: &mut [u64],
) -> Vec<[u64; 2]> {
    if !sum.has_several_keys() {
        return cpu.sum_under_one_key(sum, terms, source, target);
    }
    let alone = |term: usize, target: &mut [u64]| {
        let switch =
            Switch { elements: &sum.elements[term..=term], key: &sum.key[term * sum.limbs..][..sum.limbs], ..sum };
        cpu.sum_under_one_key(switch, 1, &|_, polys| source(term, polys), target)
    };
    let shape = Shape { polys: 2, limbs: sum.limbs - usize::from(sum.rescales) };
    let (mut words, mut addend) = (alone(0, target), Scratch::take(shape.words(cpu.degree())));
    for term in 1..terms {
        words.extend(alone(term, &mut addend));
        let how = Combination { sign: Sign::Plus, factors: [1, 1] };
        combine(cpu, shape, target, Operand { words: Some(&addend[..]), polys: 2 }, how);
    }
    words
}

impl CpuBackend {
    fn sum_under_one_key(
        &self,
        sum: Switch<[u64]>,
        terms: usize,
        source: TermSource,
        target: &mut [u64],
    ) -> Vec<[u64; 2]> {
        let (degree, limbs, special) = (self.degree(), sum.limbs, self.chain.primes.len() - 1);
        assert!(self.chain.form == Form::Ntt && terms <= self.chain.most_digit_terms(limbs));
        let (kept, mut words) = (limbs - usize::from(sum.rescales), vec![[0; 2]; terms]);
        let automorphism = sum.elements.first().map(|&element| Automorphism::new(self, element));
        let divider = Divider::new(self, special).in_form(Form::Coefficient);
        let rescaler = sum.rescales.then(|| Divider::new(self, kept));
        let summer = Summer { cpu: self, sum, terms, automorphism, special, divider, rescaler };

        let (target, mut memory) = (&mut target[..2 * kept * degree], Scratch::take((limbs + 2 * kept) * degree));
        target.fill(0);
        memory.fill(0);
        let (digits, remainders) = memory.split_at_mut(limbs * degree);
        let [mut bases, mut own_remainders] =
            [&mut *target, &mut *remainders].map(|polys| deal(polys.chunks_exact_mut(degree), kept).into_iter());
        let totals = Vec::from_iter(digits.chunks_exact_mut(degree).map(|digit| {
            let (bases, remainders) = (bases.next().unwrap_or_default(), own_remainders.next().unwrap_or_default());
            Mutex::new(Totals { digit, bases, remainders })
        }));
        self.workers.for_each_apart(
            words.iter_mut().enumerate(),
            2 * limbs * self.transform_cost(),
            |(term, words)| {
                *words = summer.add_term(&summer.operand(|polys| source(term, polys)), &totals);
            },
        );
        drop((totals, bases, own_remainders));

        let tasks = deal(target.chunks_exact_mut(degree), kept).into_iter().enumerate();
        self.workers.for_each(tasks, (limbs + 2) * self.transform_cost(), |(limb, bases)| {
            summer.finish(limb, digits, bases, limb_of_each(remainders, kept, degree, limb));
        });
        words
    }
}

impl Summer<'_> {
    /// A term as the three polynomials of a relinearization. A rotation is one of `s(c0)`, zero and `s(c1)`.
    fn operand(&self, source: impl FnOnce(&mut [u64])) -> Scratch {
        let (degree, limbs) = (self.cpu.degree(), self.sum.limbs);
        let mut polys = Scratch::take(3 * limbs * degree);
        source(&mut polys);
        if let Some(automorphism) = &self.automorphism {
            for (limb, polys) in deal(polys.chunks_exact_mut(degree), limbs).iter_mut().enumerate() {
                let [first, second, third] = &mut polys[..] else { unreachable!("there are three polynomials") };
                automorphism.apply(self.cpu, limb, second, third);
                second.copy_from_slice(first);
                automorphism.apply(self.cpu, limb, second, first);
                second.fill(0);
            }
        }
        polys
    }

    fn add_term(&self, polys: &[u64], totals: &[Mutex<Totals>]) -> [u64; 2] {
        let (cpu, degree, limbs) = (self.cpu, self.cpu.degree(), self.sum.limbs);
        let limb_of = |poly: usize, limb: usize| &polys[(poly * limbs + limb) * degree..][..degree];
        let mut digits = Scratch::take(limbs * degree);
        for (limb, digit) in digits.chunks_exact_mut(degree).enumerate() {
            cpu.kernels(limb).inverse(digit, Some(limb_of(2, limb)), 1);
        }

        let (len, mut sums) = (self.divider.remainder_len(), Scratch::take(3 * degree));
        let mut remainders = Scratch::take(4 * len);
        let (by_special, by_last) = remainders.split_at_mut(2 * len);
        for (sum, remainder) in self.sums(self.special, &digits, 1, &mut sums).zip(by_special.chunks_exact_mut(len)) {
            self.divider.find_remainder(sum, Form::Ntt, remainder);
        }
        if let Some(rescaler) = &self.rescaler {
            let last = limbs - 1;
            for (poly, sum) in self.sums(last, &digits, 1, &mut sums).enumerate() {
                self.add_base(last, sum, limb_of(poly, last));
                cpu.kernels(last).inverse(sum, None, 1);
                self.divider.divide(last, sum, None, &by_special[poly * len..], &mut []);
                rescaler.find_remainder(sum, Form::Coefficient, &mut by_last[poly * len..][..len]);
            }
        }

        let remainders = |poly: usize| [&by_special[poly * len..][..len], &by_last[poly * len..][..len]];
        for (limb, (totals, digit)) in totals.iter().zip(digits.chunks_exact(degree)).enumerate() {
            let totals = &mut *totals.lock();
            let pairs = totals.digit.iter_mut().zip(digit);
            vectorize!(cpu.simd, { pairs.for_each(|(total, &word)| *total = total.wrapping_add(word)) });
            for (poly, (base, total)) in totals.bases.iter_mut().zip(&mut totals.remainders).enumerate() {
                let [by_special, by_last] = remainders(poly);
                add_words(cpu.simd, cpu.chain.modulus(limb), base, limb_of(poly, limb), Sign::Plus);
                self.divider.add_remainder(limb, total, by_special, 1);
                if let Some(rescaler) = &self.rescaler {
                    rescaler.add_remainder(limb, total, by_last, self.special_modulo(limb));
                }
            }
        }
        self.first_words(&digits, [0, 1].map(|poly| (limb_of(poly, 0)[0], remainders(poly))))
    }

    /// The formulas at the top, for one word. Each polynomial comes as that word of its base, and its remainders.
    fn first_words(&self, digits: &[u64], polys: [(u64, [&[u64]; 2]); 2]) -> [u64; 2] {
        let (cpu, chain, q) = (self.cpu, &self.cpu.chain, self.cpu.chain.modulus(0));
        let digits = digits.chunks_exact(cpu.degree()).zip(chain.moduli(self.sum.limbs));
        let digits = Vec::from_iter(digits.map(|(words, prime)| first_value(cpu, words, prime.value())));
        let divide = |divider: &Divider, word, remainder| {
            let remainder = first_value(cpu, &divider.residues(0, remainder), q.value());
            q.mul(q.sub(word, remainder), divider.inverse(0))
        };
        [0, 1].map(|poly| {
            let (base, [by_special, by_last]) = polys[poly];
            let keys = self.sum.key.iter().map(|entry| entry[poly * entry.len() / 2]);
            let sum = digits.iter().zip(keys).fold(0, |sum, (&digit, key)| q.add(sum, q.mul(digit, key)));
            let switched = q.add(base, divide(&self.divider, sum, by_special));
            self.rescaler.as_ref().map_or(switched, |rescaler| divide(rescaler, switched, by_last))
        })
    }

    /// Turns one limb of the summed bases into that of the result.
    fn finish(&self, limb: usize, digits: &[u64], bases: Limbs<&mut [u64]>, remainders: Limbs<&[u64]>) {
        let (cpu, q) = (self.cpu, self.cpu.chain.modulus(limb));
        let inverse = q.product([&self.divider].into_iter().chain(&self.rescaler).map(|divider| divider.inverse(limb)));
        let (mut sums, mut work) = (Scratch::take(3 * cpu.degree()), Scratch::take(cpu.degree()));
        for ((sum, base), words) in self.sums(limb, digits, self.terms, &mut sums).zip(bases).zip(remainders) {
            self.add_base(limb, sum, base);
            let remainder = Source { words, bound: q.value(), offset: 0 };
            cpu.kernels(limb).divide(base, Some(sum), Divisor { remainder, inverse, form: Form::Ntt }, &mut work);
        }
    }

    /// Both polynomials of `S` modulo one prime, for digits that are the sums of so many `terms`. `room` has 3N words.
    fn sums<'s>(
        &self,
        prime: usize,
        digits: &[u64],
        terms: usize,
        room: &'s mut [u64],
    ) -> impl Iterator<Item = &'s mut [u64]> + use<'s> {
        let (first, rest) = room.split_at_mut(self.cpu.degree());
        let (second, work) = rest.split_at_mut(self.cpu.degree());
        let mut digits = direct_digits(self.cpu, prime, digits, self.sum.key);
        digits.iter_mut().for_each(|digit| digit.source.bound *= terms as u64);
        self.cpu.kernels(prime).inner_product([first, second], &digits, work, None);
        [first, second].into_iter()
    }

    /// Adds `P * base` to a limb of `S`.
    fn add_base(&self, limb: usize, sum: &mut [u64], base: &[u64]) {
        let base = Source { words: base, bound: self.cpu.chain.modulus(limb).value(), offset: 0 };
        self.cpu.kernels(limb).add_multiples(sum, base, self.special_modulo(limb));
    }

    fn special_modulo(&self, limb: usize) -> u64 {
        self.cpu.chain.modulus(limb).reduce(self.cpu.chain.modulus(self.special).value())
    }
}

/// The first word of a transform modulo the first prime, which is the polynomial's value at the root.
fn first_value(cpu: &CpuBackend, coefficients: &[u64], bound: u64) -> u64 {
    let (NttPrime { modulus: q, root }, kernels) = (&cpu.chain.primes[0], cpu.kernels(0));
    let mut memory = Scratch::take(coefficients.len());
    kernels.reduce(&mut memory, Source { words: coefficients, bound, offset: 0 }, 1);
    let mut words = &mut memory[..];
    // Reducing modulo `x^half - root^half` keeps the value.
    while words.len() > GRANULE {
        let (low, high) = words.split_at_mut(words.len() / 2);
        kernels.add_multiples(
            low,
            Source { words: high, bound: q.value(), offset: 0 },
            q.pow(*root, high.len() as u64),
        );
        words = low;
    }
    words.iter().rev().fold(0, |value, &word| q.add(q.mul(value, *root), word))
}
