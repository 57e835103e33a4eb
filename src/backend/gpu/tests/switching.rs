//! Each method of key switching against the CPU's direct one, at sizes where the costs would never choose it.

use std::sync::Arc;

use super::{DEVICES, FULL_TABLES, chain, random_words, read};
use crate::backend::cpu::{CpuBackend, Simd};
use crate::backend::gpu::{DeviceArray, Session, Tables};
use crate::backend::sums::Sum;
use crate::backend::switching::{self, Method};
use crate::backend::{Backend, Combination, Operand, Shape, Sign};
use crate::math::chain::{Chain, Form, Scheme};

type Switch<'a> = switching::Switch<'a, DeviceArray>;

const SCHEMES: [(Scheme, Form); 3] =
    [(Scheme::Ckks, Form::Ntt), (Scheme::Bgv, Form::Ntt), (Scheme::Bfv, Form::Coefficient)];

struct Case {
    chain: Arc<Chain>,
    tables: Tables,
    key: Vec<Vec<u64>>,
    resident_key: Vec<DeviceArray>,
}

/// A case for each device and scheme.
fn cases(log_degree: u32, widths: &[u32]) -> impl Iterator<Item = Case> {
    DEVICES.iter().flat_map(|&device| SCHEMES.map(|scheme| (device, scheme))).map(move |(device, (scheme, form))| {
        let chain = chain(scheme, form, log_degree, widths, 65537);
        let entry = |number| random_words(&chain, Shape { polys: 2, limbs: widths.len() }, number as u64);
        let key = Vec::from_iter((1..widths.len()).map(entry));
        let tables = Tables::new(Arc::clone(&chain), device, FULL_TABLES);
        let resident_key = key.iter().map(|entry| upload(&tables, entry)).collect();
        Case { chain, tables, key, resident_key }
    })
}

fn upload(tables: &Tables, words: &[u64]) -> DeviceArray {
    let mut array = Session::new(tables).unwrap().import(words).unwrap();
    Session::hand_over(&mut array);
    array
}

impl Case {
    fn session(&self) -> Session<'_> {
        Session::new(&self.tables).unwrap()
    }

    fn cpu(&self) -> CpuBackend {
        CpuBackend::new(Arc::clone(&self.chain), Simd::best(), None)
    }

    /// So many keys, one after another. Each starts one entry later than the one before.
    fn keys(&self, count: usize, limbs: usize) -> Vec<&DeviceArray> {
        (0..count.max(1)).flat_map(|number| self.resident_key.iter().cycle().skip(number).take(limbs)).collect()
    }

    fn prepared_key(&self) -> Vec<DeviceArray> {
        let (mut prepared, session) = (vec![DeviceArray::default(); self.key.len()], self.session());
        session.prepare_entries(&Vec::from_iter(&self.resident_key), &mut Vec::from_iter(&mut prepared)).unwrap();
        session.finish(&mut prepared).unwrap();
        prepared
    }

    fn stack(&self, switch: Switch, count: usize) -> Vec<u64> {
        random_words(&self.chain, Shape { polys: count * switch.shape().polys, ..switch.shape() }, 99)
    }

    /// The result for each ciphertext of `stack`.
    fn expected(&self, switch: Switch, stack: &[u64]) -> Vec<Vec<u64>> {
        let (cpu, degree, limbs) = (self.cpu(), self.chain.degree(), switch.limbs);
        let switched = |(number, source): (usize, &[u64])| {
            let (mut words, number) = (source.to_vec(), if switch.has_several_keys() { number } else { 0 });
            let key = Vec::from_iter(self.key.iter().cycle().skip(number).take(limbs).map(Vec::as_slice));
            let elements = switch.elements.get(number..=number).unwrap_or_default();
            let alone = switching::Switch { limbs, elements, key: &key, rescales: switch.rescales };
            cpu.switch_keys(alone, Method::Direct, &mut words).unwrap();
            words.truncate(2 * (limbs - usize::from(switch.rescales)) * degree);
            words
        };
        stack.chunks(switch.shape().words(degree)).enumerate().map(switched).collect()
    }

    /// Returns the element of the digits, if it has kept any.
    fn check(&self, switch: Switch, stack: &[u64], method: Method<DeviceArray>) -> Option<u32> {
        let Switch { limbs, elements, rescales, .. } = switch;
        let copies = if method.shares_digits() { elements.len() } else { 1 };
        let (mut target, session) = (upload(&self.tables, stack), self.session());
        let kept_element = session.switch_keys(switch, method, &mut target).unwrap();
        let name = format!("{:?}, {limbs} limbs, elements {elements:?}, rescales: {rescales}", self.chain.scheme);
        assert!(read(&session, &mut target) == self.expected(switch, &stack.repeat(copies)).concat(), "{name}");
        kept_element
    }
}

#[test]
fn hoisted_rotations_equal_direct_ones_and_a_zero_coefficient_is_refused() {
    for case in cases(10, &[60, 36, 50, 60]) {
        for (limbs, elements) in [(1, &[3][..]), (3, &[2047]), (3, &[3, 5, 1025, 2047])] {
            let switch = Switch { limbs, elements, key: &case.keys(elements.len(), limbs), rescales: false };
            let (mut source, mut digits) = (case.stack(switch, 1), DeviceArray::default());
            assert_eq!(case.check(switch, &source, Method::KeepingDigits(&mut digits)), Some(1));
            case.check(switch, &source, Method::Hoisted { digits: &digits, element: 1 });

            source[2 * limbs * case.chain.degree() - 1] = 0;
            if case.chain.form == Form::Ntt {
                case.cpu().transform(switch.shape(), &mut source, Form::Ntt).unwrap();
            }
            assert_eq!(case.check(switch, &source, Method::KeepingDigits(&mut digits)), None);
        }
    }
}

#[test]
fn a_batch_may_have_a_key_for_each_rotation() {
    for case in cases(10, &[60, 36, 50, 60]) {
        let switch = Switch { limbs: 3, elements: &[3, 2047, 5], key: &case.keys(3, 3), rescales: false };
        case.check(switch, &case.stack(switch, 3), Method::Direct);
    }
}

#[test]
fn prepared_keys_serve_every_level_and_batches() {
    for widths in [&[60; 8][..], &[60, 30, 40, 40, 50, 55, 36, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40, 60]] {
        for case in cases(10, widths) {
            let (key, prepared) = (Vec::from_iter(&case.resident_key), case.prepared_key());
            for (limbs, elements, count) in [(key.len(), &[][..], 1), (key.len() / 2 + 1, &[3], 2), (1, &[], 1)] {
                let switch = Switch { limbs, elements, key: &key, rescales: false };
                case.check(switch, &case.stack(switch, count), Method::Decomposed(&Vec::from_iter(&prepared)));
            }
        }
    }
}

/// At the largest degree, the auxiliary primes lie furthest below 2^30, and a column pass has several rounds.
#[test]
fn prepared_keys_take_the_largest_digits_at_the_largest_degree() {
    for case in cases(17, &[60, 60, 60]).filter(|case| case.chain.form == Form::Coefficient) {
        let (key, prepared) = (Vec::from_iter(&case.resident_key), case.prepared_key());
        let switch = Switch { limbs: 2, elements: &[], key: &key, rescales: false };
        let largest = |index: usize| case.chain.modulus(index / case.chain.degree() % 2).value() - 1;
        let stack = Vec::from_iter((0..switch.shape().words(case.chain.degree())).map(largest));
        case.check(switch, &stack, Method::Decomposed(&Vec::from_iter(&prepared)));
    }
}

#[test]
fn a_merged_division_equals_two() {
    for (log_degree, widths) in [(10, [60, 50, 40, 60]), (11, [30, 60, 55, 36]), (13, [36, 40, 60, 60])] {
        for case in cases(log_degree, &widths).filter(|case| case.chain.form == Form::Ntt) {
            let (key, prepared) = (Vec::from_iter(&case.resident_key), case.prepared_key());
            for (limbs, elements, count) in [(3, &[][..], 2), (3, &[5], 2), (2, &[], 1)] {
                let switch = Switch { limbs, elements, key: &key, rescales: true };
                for method in [Method::Direct, Method::Decomposed(&Vec::from_iter(&prepared))] {
                    case.check(switch, &case.stack(switch, count), method);
                }
            }
        }
    }
}

#[test]
fn a_sum_of_switches_equals_its_terms_added_up() {
    for case in cases(10, &[60, 40, 50, 60]).filter(|case| case.chain.form == Form::Ntt) {
        let degree = case.chain.degree();
        for (limbs, elements, rescales, terms) in [
            (3, &[][..], false, 16),
            (3, &[3], true, 3),
            (2, &[], true, 2),
            (1, &[5], false, 2),
            (3, &[3, 5, 2047], false, 3),
            (3, &[5, 3], true, 2),
        ] {
            let switch = Switch { limbs, elements, key: &case.keys(elements.len(), limbs), rescales };
            let stack = case.stack(switch, terms);
            let sources = Vec::from_iter(stack.chunks(switch.shape().words(degree)));
            let arrays = Vec::from_iter(sources.iter().map(|source| upload(&case.tables, source)));
            let (sums, expected) =
                (Vec::from_iter((0..terms).map(|term| Sum::of(term, switch.shape()))), case.expected(switch, &stack));
            let (mut sum, session) = (DeviceArray::default(), case.session());
            let words = session.sum_switches(switch, &sums, |term| &arrays[term], true, &mut sum).unwrap();

            let shape = Shape { polys: 2, limbs: limbs - usize::from(rescales) };
            let (mut total, how) = (expected[0].clone(), Combination { sign: Sign::Plus, factors: [1, 1] });
            for term in &expected[1..] {
                case.cpu().combine(shape, &mut total, Operand { words: Some(&term[..]), polys: 2 }, how).unwrap();
            }
            assert!(read(&session, &mut sum) == total, "{:?}, {terms} terms", case.chain.scheme);
            let leading = expected.iter().flat_map(|term| term.iter().step_by(shape.limbs * degree));
            assert!(words.as_flattened().iter().eq(leading));

            // The CPU takes any sum that a device has turned down.
            let entries =
                (0..elements.len().max(1)).flat_map(|number| case.key.iter().cycle().skip(number).take(limbs));
            let switch =
                switching::Switch { limbs, elements, key: &Vec::from_iter(entries.map(Vec::as_slice)), rescales };
            let mut on_cpu = vec![0; total.len()];
            assert_eq!(case.cpu().sum_switches(switch, &sums, |term| sources[term], true, &mut on_cpu).unwrap(), words);
            assert!(on_cpu == total);
        }
    }
}
