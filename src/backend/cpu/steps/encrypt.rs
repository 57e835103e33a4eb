//! Encryptions of zero. One task takes a limb of both polynomials from start to finish, so its words stay in the
//! second-level cache, and the page faults of a fresh target fall on the thread that runs it.

use std::sync::LazyLock;

use super::automorphism::Automorphism;
use super::division::Divider;
use super::limb_pairs;
use super::linear::{add_words, negate_words};
use super::small::{self, Errors};
use super::uniform::{self, Uniform};
use crate::backend::Sign;
use crate::backend::client::{Encryption, KeyEntry, Noise, SwitchedKey, SymmetricForm};
use crate::backend::cpu::CpuBackend;
use crate::backend::cpu::kernels::Addend;
use crate::backend::cpu::scratch::{Scratch, with_wiping};
use crate::math::chain::{Form, Scheme};

/// How many symmetric encryptions have their noise drawn at a time, which bounds the scratch memory.
const GROUP: usize = 64;

/// Where a task puts its limb of an encryption.
enum Place<'a> {
    Both([&'a mut [u64]; 2]),
    /// The second polynomial is left to its seed.
    Packed(&'a mut [u64]),
}

impl CpuBackend {
    /// As `Client::encrypt_symmetric` for entries of keys, but each target gets only the packed first polynomial.
    pub fn encrypt_packed(&self, secrets: &[u64], encryptions: &mut [Encryption<[u64]>]) {
        let how = (self.chain.primes.len(), SymmetricForm::Ntt);
        with_wiping(true, || {
            encrypt_into(self, how, secrets, encryptions, |target| {
                self.packed_limbs(target).map(Place::Packed).collect()
            });
        });
    }
}

pub fn symmetric(
    cpu: &CpuBackend,
    limbs: usize,
    secrets: &[u64],
    form: SymmetricForm,
    encryptions: &mut [Encryption<[u64]>],
) {
    let has_entries = encryptions.iter().any(|encryption| encryption.entry.is_some());
    assert!(form == SymmetricForm::Ntt || !has_entries, "a key's entry is in NTT form");
    encrypt_into(cpu, (limbs, form), secrets, encryptions, |target| {
        limb_pairs(target, limbs, cpu.degree()).map(|(_, pair)| Place::Both(pair)).collect()
    });
}

/// `places` cuts a target into its limbs.
fn encrypt_into(
    cpu: &CpuBackend,
    (limbs, form): (usize, SymmetricForm),
    secrets: &[u64],
    encryptions: &mut [Encryption<[u64]>],
    places: impl Fn(&mut [u64]) -> Vec<Place>,
) {
    let degree = cpu.degree();
    for group in encryptions.chunks_mut(GROUP) {
        let errors = Errors::draw(cpu, group.iter().map(|encryption| encryption.noise));
        let uniforms = Vec::from_iter(group.iter().map(|encryption| Uniform::new(encryption.seed, limbs)));
        let tasks = group.iter_mut().enumerate().flat_map(|(index, Encryption { entry, target, .. })| {
            let entry = entry.as_ref();
            places(target).into_iter().enumerate().map(move |(limb, place)| (index, limb, place, entry))
        });
        let write = |index: usize, limb: usize, [first, second]: [&mut [u64]; 2], entry: Option<&KeyEntry>| {
            // This comes first because later limbs may wait for it, and so nothing before it may panic.
            uniforms[index].write_limb(cpu, limb, second);
            let (q, kernels, secret) =
                (cpu.chain.modulus(limb), cpu.kernels(limb), &secrets[limb * degree..][..degree]);
            if form == SymmetricForm::Ntt {
                errors.write_limb(index, limb, first);
                kernels.forward(first, None);
                kernels.multiply_add(first, Some(second), secret, Addend::Target);
                negate_words(cpu.simd, q, first);
            } else {
                if form == SymmetricForm::SeededCoefficient {
                    kernels.forward(second, None);
                }
                kernels.multiply_add(first, Some(second), secret, Addend::Zero);
                if form == SymmetricForm::Coefficient {
                    kernels.inverse(second, None, 1);
                }
                kernels.inverse(first, None, 1);
                errors.add_and_negate(index, limb, first);
            }
            if let Some(entry) = entry.filter(|entry| entry.limb == limb) {
                add_words(cpu.simd, q, first, &entry_term(cpu, limb, secrets, &entry.from), Sign::Plus);
            }
        };
        let products = uniform::limb_cost(cpu) + cpu.transform_cost();
        cpu.workers.for_client().for_each(Vec::from_iter(tasks), products, |(index, limb, place, entry)| match place {
            Place::Both(pair) => write(index, limb, pair, entry),
            Place::Packed(packed) => {
                let mut scratch = uniforms[index].unblocking(limb, || Scratch::take(2 * degree));
                write(index, limb, scratch.split_at_mut(degree).into(), entry);
                cpu.pack_limb(limb, &scratch[..degree], packed);
            }
        });
    }
}

/// One limb of the special prime times a switched key. `secrets` is the whole array of the secret key.
fn entry_term(cpu: &CpuBackend, limb: usize, secrets: &[u64], from: &SwitchedKey) -> Scratch {
    let (degree, q, kernels) = (cpu.degree(), cpu.chain.modulus(limb), cpu.kernels(limb));
    let secret = &secrets[limb * degree..][..degree];
    let mut term = Scratch::take(degree);
    match *from {
        SwitchedKey::Power(power) => {
            term.copy_from_slice(secret);
            (1..power).for_each(|_| kernels.multiply_add(&mut term, None, secret, Addend::Zero));
        }
        SwitchedKey::Galois(element) => {
            Automorphism::in_form(cpu, element, Form::Ntt).apply(cpu, limb, secret, &mut term)
        }
        SwitchedKey::Given => term.copy_from_slice(&secrets[(cpu.chain.primes.len() + limb) * degree..][..degree]),
    }
    kernels.scale(&mut term, None, q.reduce(cpu.chain.modulus(cpu.chain.primes.len() - 1).value()));
    term
}

pub fn public(cpu: &CpuBackend, limbs: usize, key: &[u64], ternary: &[i8], errors: [Noise; 2], target: &mut [u64]) {
    let encryption = Public { cpu, key, ternary, errors: Errors::draw(cpu, errors.into_iter()) };
    if limbs < cpu.chain.primes.len() {
        encryption.write_divided(limbs, target);
    } else {
        encryption.write(limbs, target);
    }
}

struct Public<'a> {
    cpu: &'a CpuBackend,
    key: &'a [u64],
    ternary: &'a [i8],
    errors: Errors<'a>,
}

impl Public<'_> {
    fn write(&self, limbs: usize, target: &mut [u64]) {
        let (cpu, form) = (self.cpu, self.cpu.chain.form);
        let tasks = limb_pairs(target, limbs, cpu.degree());
        cpu.workers.for_client().for_each(tasks, 3 * cpu.transform_cost(), |(limb, mut pair)| {
            self.multiply_key(limb, &mut pair, form);
            self.add_errors(limb, &mut pair, form);
        });
    }

    /// Encrypts with the prime after the level's as well, and divides by that.
    fn write_divided(&self, limbs: usize, target: &mut [u64]) {
        let (cpu, degree) = (self.cpu, self.cpu.degree());
        let divider = Divider::new(cpu, limbs);
        // BGV's errors are multiples of t, which are too large to join the remainder as integers.
        let absorbs_errors = cpu.chain.scheme != Scheme::Bgv;

        // The extra prime is the first task. The others need its outcome only at their end, and wait for it there.
        let mut storage = Scratch::take(2 * divider.remainder_len());
        let (storage, divider) = (&mut *storage, &divider);
        let remainders = LazyLock::new(move || {
            let mut scratch = Scratch::take(2 * degree);
            let mut pair: [&mut [u64]; 2] = scratch.split_at_mut(degree).into();
            self.multiply_key(limbs, &mut pair, Form::Coefficient);
            self.add_errors(limbs, &mut pair, Form::Coefficient);
            for (poly, remainder) in storage.chunks_exact_mut(divider.remainder_len()).enumerate() {
                divider.find_remainder(pair[poly], Form::Coefficient, remainder);
                if absorbs_errors {
                    divider.absorb(remainder, self.errors.values(poly));
                }
            }
            let storage: &[u64] = storage;
            <[&[u64]; 2]>::from(storage.split_at(divider.remainder_len()))
        });

        let tasks = Vec::from_iter([None].into_iter().chain(limb_pairs(target, limbs, degree).map(Some)));
        cpu.workers.for_client().for_each(tasks, 3 * cpu.transform_cost(), |task| {
            let Some((limb, mut pair)) = task else {
                LazyLock::force(&remainders);
                return;
            };
            self.multiply_key(limb, &mut pair, cpu.chain.form);
            let mut work = divider.work();
            for (poly, words) in pair.into_iter().enumerate() {
                if absorbs_errors {
                    divider.divide_absorbed(limb, words, remainders[poly], &mut work);
                } else {
                    divider.divide_sum(limb, words, &self.errors.limb(poly, limb), remainders[poly], &mut work);
                }
            }
        });
    }

    /// Writes one limb of the key's two polynomials times the ternary one, in `form`.
    fn multiply_key(&self, limb: usize, [first, second]: &mut [&mut [u64]; 2], form: Form) {
        let (cpu, degree, kernels) = (self.cpu, self.cpu.degree(), self.cpu.kernels(limb));
        let key = |poly: usize| &self.key[(poly * cpu.chain.primes.len() + limb) * degree..][..degree];
        small::residues(cpu, limb, self.ternary, second);
        kernels.forward_times_each([first, second], [key(0), key(1)]);
        if form == Form::Coefficient {
            kernels.inverse(first, None, 1);
            kernels.inverse(second, None, 1);
        }
    }

    fn add_errors(&self, limb: usize, pair: &mut [&mut [u64]; 2], form: Form) {
        for (poly, words) in pair.iter_mut().enumerate() {
            let mut error = self.errors.limb(poly, limb);
            if form == Form::Ntt {
                self.cpu.kernels(limb).forward(&mut error, None);
            }
            add_words(self.cpu.simd, self.cpu.chain.modulus(limb), words, &error, Sign::Plus);
        }
    }
}
