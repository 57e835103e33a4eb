//! Key switching. Each output prime is one task, from the digits' transforms to the final addition, so that its sums
//! never leave the second-level cache.

use std::sync::OnceLock;

use parking_lot::Mutex;

use super::automorphism::Automorphism;
use super::division::Divider;
use super::linear::{add_words, for_each_limb};
use crate::backend::cpu::CpuBackend;
use crate::backend::cpu::kernels::{Digit, Source};
use crate::backend::cpu::scratch::Scratch;
use crate::backend::{Shape, Sign};
use crate::math::chain::Form;

pub fn relinearize(cpu: &CpuBackend, limbs: usize, target: &mut [u64], key: &[&[u64]]) {
    let (degree, poly) = (cpu.degree(), Shape { polys: 1, limbs });
    let (kept, third) = target.split_at_mut(2 * poly.words(degree));
    let third = &third[..poly.words(degree)];
    let mut coefficients;
    let digits = match cpu.chain.form {
        Form::Coefficient => third,
        Form::Ntt => {
            coefficients = Scratch::take(third.len());
            for_each_limb(cpu, poly, &mut coefficients, cpu.transform_cost(), |limb, words| {
                cpu.kernels(limb).inverse(words, Some(&third[limb * degree..][..degree]), 1);
            });
            &coefficients
        }
    };
    Switch { cpu, digits, key: &key[..limbs] }.run(kept, Purpose::Relinearize { third });
}

pub fn apply_galois(cpu: &CpuBackend, limbs: usize, target: &mut [u64], element: u32, key: &[&[u64]]) {
    let (degree, automorphism) = (cpu.degree(), Automorphism::new(cpu, element));
    let target = &mut target[..2 * limbs * degree];
    let mut digits = Scratch::take(limbs * degree);
    let tasks = target[limbs * degree..].chunks_exact_mut(degree).zip(digits.chunks_exact_mut(degree));
    cpu.workers.for_each(tasks.enumerate(), cpu.transform_cost(), |(limb, (second, digit))| {
        automorphism.apply(cpu.chain.modulus(limb), second, digit);
        if cpu.chain.form == Form::Ntt {
            second.copy_from_slice(digit);
            cpu.kernels(limb).inverse(digit, None, 1);
        }
    });
    Switch { cpu, digits: &digits, key: &key[..limbs] }.run(target, Purpose::Galois(&automorphism));
}

#[derive(Clone, Copy)]
enum Purpose<'a> {
    Relinearize {
        third: &'a [u64],
    },
    /// In NTT form, the second polynomial has been substituted already. The first has not.
    Galois(&'a Automorphism),
}

struct Switch<'a> {
    cpu: &'a CpuBackend,
    /// The polynomial that is switched, in coefficient form.
    digits: &'a [u64],
    key: &'a [&'a [u64]],
}

impl Switch<'_> {
    fn run(&self, target: &mut [u64], purpose: Purpose) {
        let (cpu, degree, limbs) = (self.cpu, self.cpu.degree(), self.key.len());
        let special = cpu.chain.primes.len() - 1;
        let divider = Divider::new(cpu, special);

        // The special prime is the first task. The others need its outcome only at their end, and wait for it there.
        let (room, storage) = (Mutex::new(Some(Scratch::take(2 * divider.remainder_len()))), OnceLock::new());
        let find_remainders = || {
            let mut scratch = Scratch::take(3 * degree);
            let (sums, _) = self.sums(special, None, &mut scratch);
            // If an allocation is refused, the next task tries again, so the room is taken only at the end.
            let mut room = room.lock();
            let storage = room.as_mut().expect("the remainders are found once");
            for (sum, remainder) in sums.into_iter().zip(storage.chunks_exact_mut(divider.remainder_len())) {
                divider.find_remainder(sum, Form::Ntt, remainder);
            }
            room.take().expect("the remainders are found once")
        };
        let remainders = || storage.get_or_init(find_remainders).split_at(divider.remainder_len());

        let (first, second) = target.split_at_mut(limbs * degree);
        let outputs = first.chunks_exact_mut(degree).zip(second.chunks_exact_mut(degree)).enumerate();
        let tasks: Vec<_> = [None].into_iter().chain(outputs.map(Some)).collect();
        cpu.workers.for_each(tasks, (limbs + 2) * cpu.transform_cost(), |task| {
            let Some((limb, (first, second))) = task else {
                remainders();
                return;
            };
            let transformed = (cpu.chain.form == Form::Ntt).then(|| match purpose {
                Purpose::Relinearize { third } => &third[limb * degree..][..degree],
                Purpose::Galois(_) => second,
            });
            let mut scratch = Scratch::take(3 * degree);
            let ([sum0, sum1], work) = self.sums(limb, transformed, &mut scratch);
            if cpu.chain.form == Form::Coefficient {
                cpu.kernels(limb).inverse(sum0, None, 1);
                cpu.kernels(limb).inverse(sum1, None, 1);
            }
            let (q, (remainder0, remainder1)) = (cpu.chain.modulus(limb), remainders());
            divider.divide(limb, sum0, None, remainder0, work);
            match purpose {
                Purpose::Relinearize { .. } => {
                    add_words(cpu.simd, q, first, sum0, Sign::Plus);
                    divider.divide(limb, sum1, None, remainder1, work);
                    add_words(cpu.simd, q, second, sum1, Sign::Plus);
                }
                Purpose::Galois(automorphism) => {
                    work.copy_from_slice(first);
                    automorphism.apply(q, work, first);
                    add_words(cpu.simd, q, first, sum0, Sign::Plus);
                    divider.divide(limb, second, Some(sum1), remainder1, work);
                }
            }
        });
    }

    /// The digits times the key modulo one prime, in NTT form, and the N words of `scratch` that are left.
    ///
    /// `transformed` is the transform of that prime's own digit, where the caller has it.
    fn sums<'s>(
        &self,
        prime: usize,
        transformed: Option<&[u64]>,
        scratch: &'s mut [u64],
    ) -> ([&'s mut [u64]; 2], &'s mut [u64]) {
        let (chain, degree) = (&self.cpu.chain, self.cpu.degree());
        let digit = |(limb, words): (usize, _)| {
            let (words, form) = match transformed {
                Some(transformed) if limb == prime => (transformed, Form::Ntt),
                _ => (words, Form::Coefficient),
            };
            let keys = [prime, chain.primes.len() + prime].map(|index| &self.key[limb][index * degree..][..degree]);
            Digit { source: Source { words, bound: chain.modulus(limb).value(), offset: 0 }, form, keys }
        };
        let digits: Vec<Digit> = self.digits.chunks_exact(degree).enumerate().map(digit).collect();
        let (sum0, rest) = scratch.split_at_mut(degree);
        let (sum1, work) = rest.split_at_mut(degree);
        self.cpu.kernels(prime).inner_product([sum0, sum1], &digits, work);
        ([sum0, sum1], work)
    }
}
