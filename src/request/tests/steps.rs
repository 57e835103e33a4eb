//! What SEAL 4.1's Evaluator never asks of the kernels.

use super::*;
use crate::backend::gpu::emulator::Emulator;

fn assert_matches_cpu(rig: &Rig, op: impl Fn() -> Op, shape: Shape, words: &[u64], inputs: &[Array]) {
    let (mut actual, mut expected) = (Array::new(words.to_vec()), Array::new(words.to_vec()));
    assert_eq!(rig.run(op(), shape, &mut actual, inputs), Ok(Outcome::Emulated));
    assert_eq!(Rig::on_cpu(&rig.context.chain).run(op(), shape, &mut expected, inputs), Ok(Outcome::Cpu));
    assert!(actual.read() == expected.read(), "{shape:?} of {:?}", rig.context.chain);
}

#[test]
fn transforms_take_primes_of_61_bits_with_either_table() {
    let (device, _) = Emulator::with_faults();
    for (log_degree, full_twiddles) in [(10, true), (13, false), (17, true)] {
        let chain = chain(Scheme::Ckks, Form::Ntt, log_degree, &[61]);
        let (mut rig, shape) = (Rig::on(device, &chain), Shape { polys: 1, limbs: 1 });
        rig.setup.policy.full_twiddles = Some(full_twiddles);
        for words in [random_words(&chain, shape, 1), vec![chain.modulus(0).value() - 1; chain.degree()]] {
            for form in [Form::Ntt, Form::Coefficient] {
                assert_matches_cpu(&rig, || Op::Transform { form }, shape, &words, &[]);
            }
        }
    }
}

#[test]
fn bgv_works_in_coefficient_form() {
    let chain = chain(Scheme::Bgv, Form::Coefficient, 11, &[60, 45, 50, 55]);
    let rig = Rig::on(Emulator::with_faults().0, &chain);
    let shape = |polys| Shape { polys, limbs: 3 };
    let words = |polys| random_words(&chain, shape(polys), polys as u64);
    for (polys, factor_polys) in [(2, 2), (3, 2)] {
        let other = [Array::new(random_words(&chain, shape(factor_polys), 9))];
        assert_matches_cpu(&rig, || Op::MultiplyPolynomials { factor_polys }, shape(polys), &words(polys), &other);
        assert_matches_cpu(&rig, || Op::MultiplyPolynomials { factor_polys: polys }, shape(polys), &words(polys), &[]);
    }
    assert_matches_cpu(&rig, || Op::Relinearize, shape(3), &words(3), &random_key(&chain, 4));
    assert_matches_cpu(&rig, || Op::DivideByLastPrime, shape(2), &words(2), &[]);
}
