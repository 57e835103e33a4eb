//! Key switching. Each output prime is one task, from the digits' transforms to the final addition, so that its sums
//! never leave the second-level cache.

use std::sync::OnceLock;

use parking_lot::Mutex;

use super::automorphism::Automorphism;
use super::decomposition::{self, Decomposition};
use super::division::Divider;
use super::hoisting::{Hoisted, has_no_zero};
use super::linear::{add_words, for_each_limb};
use crate::backend::cpu::CpuBackend;
use crate::backend::cpu::kernels::{Digit, Source};
use crate::backend::cpu::scratch::Scratch;
use crate::backend::switching::{Method, Switch};
use crate::backend::{Shape, Sign};
use crate::math::chain::Form;

impl CpuBackend {
    /// As `Backend::switch_keys`, without the rescale. Kept digits are `limbs * (limbs + 1)` transforms.
    pub(in crate::backend::cpu) fn switch_key(
        &self,
        switch: Switch<[u64]>,
        method: Method<[u64]>,
        target: &mut [u64],
    ) -> Option<u32> {
        assert!(!switch.has_several_keys(), "the CPU takes one ciphertext at a time");
        let (Switch { limbs, key, .. }, element) = (switch, switch.elements.first().copied());
        let (degree, is_ntt_form) = (self.degree(), self.chain.form == Form::Ntt);
        let (target, third) = target.split_at_mut(2 * limbs * degree);
        let automorphism = element.map(|element| Automorphism::new(self, element));
        let purpose = match &automorphism {
            Some(automorphism) => Purpose::Galois(automorphism),
            None => Purpose::Relinearize { third: &third[..limbs * degree] },
        };
        let coefficients;
        let digits = match (purpose, &method) {
            (_, Method::Hoisted { .. }) => &[],
            (Purpose::Relinearize { third }, _) if !is_ntt_form => third,
            _ => {
                coefficients = self.digits(limbs, &mut target[limbs * degree..], purpose);
                &coefficients[..]
            }
        };
        let (sums, kept) = match method {
            Method::Direct => (Sums::Direct { digits, key }, None),
            Method::KeepingDigits(kept) => (Sums::Direct { digits, key }, has_no_zero(self, digits).then_some(kept)),
            Method::Hoisted { digits: kept, element: kept_element } => {
                let element = element.expect("only a rotation is hoisted");
                (Sums::Hoisted { hoisted: Hoisted::new(self, limbs, kept, [kept_element, element]), key }, None)
            }
            Method::Decomposed(prepared) => {
                (Sums::Decomposed(Decomposition::of(self).sums(self, digits, &prepared[..limbs])), None)
            }
        };
        let kept_element = element.filter(|_| kept.is_some());
        Tasks { cpu: self, limbs, sums, purpose }.run(target, kept);
        kept_element
    }

    /// The polynomial that is switched, in coefficient form. In NTT form, a rotation also substitutes `second` itself.
    fn digits(&self, limbs: usize, second: &mut [u64], purpose: Purpose) -> Scratch {
        let (degree, mut digits) = (self.degree(), Scratch::take(limbs * self.degree()));
        match purpose {
            Purpose::Relinearize { third } => {
                for_each_limb(self, Shape { polys: 1, limbs }, &mut digits, self.transform_cost(), |limb, digit| {
                    self.kernels(limb).inverse(digit, Some(&third[limb * degree..][..degree]), 1);
                });
            }
            Purpose::Galois(automorphism) => {
                let tasks = second.chunks_exact_mut(degree).zip(digits.chunks_exact_mut(degree));
                self.workers.for_each(tasks.enumerate(), self.transform_cost(), |(limb, (second, digit))| {
                    automorphism.apply(self, limb, second, digit);
                    if self.chain.form == Form::Ntt {
                        second.copy_from_slice(digit);
                        self.kernels(limb).inverse(digit, None, 1);
                    }
                });
            }
        }
        digits
    }
}

#[derive(Clone, Copy)]
enum Purpose<'a> {
    Relinearize { third: &'a [u64] },
    Galois(&'a Automorphism),
}

/// Where a task gets its prime's two sums of the digits times the key.
enum Sums<'a> {
    Direct { digits: &'a [u64], key: &'a [&'a [u64]] },
    Hoisted { hoisted: Hoisted<'a>, key: &'a [&'a [u64]] },
    Decomposed(decomposition::Sums<'a>),
}

/// What the tasks of one key switch share.
struct Tasks<'a> {
    cpu: &'a CpuBackend,
    limbs: usize,
    sums: Sums<'a>,
    purpose: Purpose<'a>,
}

impl Tasks<'_> {
    fn run(&self, target: &mut [u64], kept: Option<&mut [u64]>) {
        let (cpu, degree, limbs) = (self.cpu, self.cpu.degree(), self.limbs);
        let special = cpu.chain.primes.len() - 1;
        let sums_form = if matches!(self.sums, Sums::Decomposed(_)) { Form::Coefficient } else { Form::Ntt };
        let division_form = if sums_form == cpu.chain.form { sums_form } else { Form::Coefficient };
        let divider = Divider::new(cpu, special).in_form(division_form);
        let mut kept = kept.into_iter().flat_map(|kept| kept.chunks_exact_mut(limbs * degree).take(limbs + 1));

        // The special prime is the first task. The others need its outcome only at their end, and wait for it there.
        let (room, storage) =
            (Mutex::new((Some(Scratch::take(2 * divider.remainder_len())), kept.next())), OnceLock::new());
        let find_remainders = || {
            let (mut scratch, (room, kept)) = (Scratch::take(3 * degree), &mut *room.lock());
            let (sums, _) = self.sums(special, None, &mut scratch, kept.as_deref_mut());
            // If an allocation is refused, the next task tries again, so the room is taken only at the end.
            let storage = room.as_mut().expect("the remainders are found once");
            for (sum, remainder) in sums.into_iter().zip(storage.chunks_exact_mut(divider.remainder_len())) {
                divider.find_remainder(sum, sums_form, remainder);
            }
            room.take().expect("the remainders are found once")
        };
        let remainders = || storage.get_or_init(find_remainders).split_at(divider.remainder_len());

        let (first, second) = target.split_at_mut(limbs * degree);
        let outputs = first.chunks_exact_mut(degree).zip(second.chunks_exact_mut(degree)).enumerate();
        let tasks: Vec<_> = [None].into_iter().chain(outputs.map(|output| Some((output, kept.next())))).collect();
        let transforms = if sums_form == Form::Ntt { limbs + 2 } else { 2 };
        cpu.workers.for_each(tasks, transforms * cpu.transform_cost(), |task| {
            let Some(((limb, (first, second)), kept)) = task else {
                remainders();
                return;
            };
            let transformed = (cpu.chain.form == Form::Ntt).then(|| match self.purpose {
                Purpose::Relinearize { third } => &third[limb * degree..][..degree],
                Purpose::Galois(_) => second,
            });
            let (mut scratch, kernels) = (Scratch::take(3 * degree), cpu.kernels(limb));
            let ([sum0, sum1], work) = self.sums(limb, transformed, &mut scratch, kept);
            if sums_form != division_form {
                kernels.inverse(sum0, None, 1);
                kernels.inverse(sum1, None, 1);
            }
            let (q, (remainder0, remainder1)) = (cpu.chain.modulus(limb), remainders());
            let divide = |quotient: &mut [u64], dividend: Option<&[u64]>, remainder, work: &mut [u64]| {
                divider.divide(limb, quotient, dividend, remainder, work);
                if division_form != cpu.chain.form {
                    kernels.forward(quotient, None);
                }
            };
            divide(sum0, None, remainder0, work);
            match self.purpose {
                Purpose::Relinearize { .. } => {
                    add_words(cpu.simd, q, first, sum0, Sign::Plus);
                    divide(sum1, None, remainder1, work);
                    add_words(cpu.simd, q, second, sum1, Sign::Plus);
                }
                Purpose::Galois(automorphism) => {
                    work.copy_from_slice(first);
                    automorphism.apply(cpu, limb, work, first);
                    add_words(cpu.simd, q, first, sum0, Sign::Plus);
                    divide(second, Some(sum1), remainder1, work);
                }
            }
        });
    }

    /// The digits times the key modulo one prime, and the N words of `scratch` that are left.
    ///
    /// `transformed` is the transform of that prime's own digit, where the caller has it.
    fn sums<'s>(
        &self,
        prime: usize,
        transformed: Option<&[u64]>,
        scratch: &'s mut [u64],
        kept: Option<&mut [u64]>,
    ) -> ([&'s mut [u64]; 2], &'s mut [u64]) {
        let (degree, kernels) = (self.cpu.degree(), self.cpu.kernels(prime));
        let (sum0, rest) = scratch.split_at_mut(degree);
        let (sum1, work) = rest.split_at_mut(degree);
        match &self.sums {
            Sums::Direct { digits, key } => {
                let mut digits = direct_digits(self.cpu, prime, digits, key);
                if let Some(transformed) = transformed {
                    (digits[prime].source.words, digits[prime].form) = (transformed, Form::Ntt);
                }
                kernels.inner_product([sum0, sum1], &digits, work, kept);
            }
            Sums::Hoisted { hoisted, key } => hoisted.sum(prime, [sum0, sum1], key),
            Sums::Decomposed(sums) => {
                sum0.copy_from_slice(sums.limb(prime, 0));
                sum1.copy_from_slice(sums.limb(prime, 1));
            }
        }
        ([sum0, sum1], work)
    }
}

/// The inner product modulo `prime`, for `digits` in coefficient form.
pub(super) fn direct_digits<'a>(
    cpu: &CpuBackend,
    prime: usize,
    digits: &'a [u64],
    key: &[&'a [u64]],
) -> Vec<Digit<'a>> {
    let digit = |(limb, words)| {
        let source = Source { words, bound: cpu.chain.modulus(limb).value(), offset: 0 };
        Digit { source, form: Form::Coefficient, keys: key_limbs(cpu, key[limb], prime) }
    };
    digits.chunks_exact(cpu.degree()).enumerate().map(digit).collect()
}

/// One prime's limb of both polynomials of an entry.
pub(super) fn key_limbs<'a>(cpu: &CpuBackend, entry: &'a [u64], prime: usize) -> [&'a [u64]; 2] {
    let limbs = entry.len() / 2 / cpu.degree();
    let place = prime.min(limbs - 1);
    [place, limbs + place].map(|limb| &entry[limb * cpu.degree()..][..cpu.degree()])
}
