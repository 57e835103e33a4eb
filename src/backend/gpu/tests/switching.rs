//! Each method of key switching against the CPU's direct one, at sizes where the costs would never choose it.

use std::sync::Arc;

use super::{DEVICES, FULL_TABLES, chain, random_words, read};
use crate::backend::cpu::{CpuBackend, Simd};
use crate::backend::gpu::{DeviceArray, Session, Shared, Switch, Tables};
use crate::backend::{Backend, Combination, Operand, Shape, Sign};
use crate::math::chain::{Chain, Form, Scheme};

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

    fn stack(&self, switch: Switch, count: usize) -> Vec<u64> {
        random_words(&self.chain, Shape { polys: count * switch.shape().polys, ..switch.shape() }, 99)
    }

    /// The result for each ciphertext of `stack`.
    fn expected(&self, switch: Switch, stack: &[u64]) -> Vec<Vec<u64>> {
        let (cpu, degree, limbs) = (self.cpu(), self.chain.degree(), switch.limbs);
        let switched = |(number, source): (usize, &[u64])| {
            let (mut words, number) = (source.to_vec(), if switch.has_several_keys() { number } else { 0 });
            let key = Vec::from_iter(self.key.iter().cycle().skip(number).take(limbs).map(Vec::as_slice));
            match switch.elements.get(number) {
                Some(&element) => cpu.apply_galois(limbs, &mut words, element, &key).unwrap(),
                None => cpu.relinearize(limbs, &mut words, &key).unwrap(),
            }
            if switch.rescales {
                cpu.divide_by_last_prime(Shape { polys: 2, limbs }, None, &mut words).unwrap();
            }
            words.truncate(2 * (limbs - usize::from(switch.rescales)) * degree);
            words
        };
        stack.chunks(switch.shape().words(degree)).enumerate().map(switched).collect()
    }

    fn check(&self, switch: Switch, stack: &[u64], shared: &Shared) {
        let source = upload(&self.tables, stack);
        let session = self.session();
        let actual = read(&session, &mut session.switch_key(switch, &source, shared).unwrap());
        let Switch { limbs, elements, rescales, .. } = switch;
        let copies = if matches!(shared, Shared::Digits(_)) { elements.len() } else { 1 };
        let name = format!("{:?}, {limbs} limbs, elements {elements:?}, rescales: {rescales}", self.chain.scheme);
        assert!(actual == self.expected(switch, &stack.repeat(copies)).concat(), "{name}");
    }
}

#[test]
fn hoisted_rotations_equal_direct_ones_and_a_zero_coefficient_is_refused() {
    for case in cases(10, &[60, 36, 50, 60]) {
        for (limbs, elements) in [(1, &[3][..]), (3, &[2047]), (3, &[3, 5, 1025, 2047])] {
            let switch = Switch { limbs, elements, key: &case.keys(elements.len(), limbs), rescales: false };
            let mut source = case.stack(switch, 1);
            let digits = |source: &[u64]| {
                let source = upload(&case.tables, source);
                case.session().transform_digits(limbs, &source).unwrap()
            };
            case.check(switch, &source, &Shared::Digits(digits(&source).unwrap()));

            source[2 * limbs * case.chain.degree() - 1] = 0;
            if case.chain.form == Form::Ntt {
                case.cpu().transform(switch.shape(), &mut source, Form::Ntt).unwrap();
            }
            assert!(digits(&source).is_none());
        }
    }
}

#[test]
fn a_batch_may_have_a_key_for_each_rotation() {
    for case in cases(10, &[60, 36, 50, 60]) {
        let switch = Switch { limbs: 3, elements: &[3, 2047, 5], key: &case.keys(3, 3), rescales: false };
        case.check(switch, &case.stack(switch, 3), &Shared::Nothing);
    }
}

#[test]
fn prepared_keys_serve_every_level_and_batches() {
    for widths in [&[60; 8][..], &[60, 30, 40, 40, 50, 55, 36, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40, 60]] {
        for case in cases(10, widths) {
            let key = Vec::from_iter(&case.resident_key);
            let shared = Shared::PreparedKey(case.session().prepare_entries(&key).unwrap());
            for (limbs, elements, count) in [(key.len(), &[][..], 1), (key.len() / 2 + 1, &[3], 2), (1, &[], 1)] {
                let switch = Switch { limbs, elements, key: &key, rescales: false };
                case.check(switch, &case.stack(switch, count), &shared);
            }
        }
    }
}

#[test]
fn a_merged_division_equals_two() {
    for (log_degree, widths) in [(10, [60, 50, 40, 60]), (11, [30, 60, 55, 36])] {
        for case in cases(log_degree, &widths).filter(|case| case.chain.form == Form::Ntt) {
            let key = Vec::from_iter(&case.resident_key);
            for (limbs, elements, count) in [(3, &[][..], 2), (3, &[5], 1), (2, &[], 1)] {
                let switch = Switch { limbs, elements, key: &key, rescales: true };
                case.check(switch, &case.stack(switch, count), &Shared::Nothing);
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
            let (source, expected) = (upload(&case.tables, &stack), case.expected(switch, &stack));
            let session = case.session();
            let (mut sum, first_limbs) = session.sum_switches(switch, &source, true).unwrap();

            let shape = Shape { polys: 2, limbs: limbs - usize::from(rescales) };
            let (mut total, how) = (expected[0].clone(), Combination { sign: Sign::Plus, factors: [1, 1] });
            for term in &expected[1..] {
                case.cpu().combine(shape, &mut total, Operand { words: Some(&term[..]), polys: 2 }, how).unwrap();
            }
            assert!(read(&session, &mut sum) == total, "{:?}, {terms} terms", case.chain.scheme);
            let leading = expected.iter().flat_map(|term| term.iter().step_by(shape.limbs * degree));
            assert!(read(&session, &mut first_limbs.unwrap()).iter().step_by(degree).eq(leading));
        }
    }
}
