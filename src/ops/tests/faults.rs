//! A failure at each call of the driver in turn ends in the right words or in an error, never in wrong words.

use super::*;
use crate::backend::gpu::emulator::{Emulator, Fault};
use crate::error::Error;

const LIMBS: usize = 2;

/// An operation, the polynomials of its target, and its inputs.
type Step<'a> = (fn() -> Op<'static>, usize, &'a [Array]);

/// A multiplication, a relinearization, a rotation and a division, each retried once after an error.
struct Program {
    chain: Chain,
    target: Array,
    key: Vec<Array>,
    errors: Vec<Error>,
    outcomes: Vec<Outcome>,
}

impl Program {
    fn new(scheme: Scheme, form: Form, is_pinned: bool) -> Self {
        let chain = chain(scheme, form, 10, &[40, 55, 50]);
        let target = Array::new(random_words(&chain, Shape { polys: 2, limbs: LIMBS }, 1));
        residency::access(&target, true, is_pinned, Pointers::Stable).unwrap();
        Self { key: random_key(&chain, 2), chain, target, errors: Vec::new(), outcomes: Vec::new() }
    }

    fn run(&mut self, rig: &Rig) -> Result<Vec<u64>> {
        let steps: [Step; 4] = [
            (|| Op::ApplyGalois { element: 3 }, 2, &self.key),
            (|| Op::Multiply { other_polys: 2 }, 2, &[]),
            (|| Op::Relinearize, 3, &self.key),
            (|| Op::DivideByLastPrime, 2, &[]),
        ];
        for (op, polys, inputs) in steps {
            let mut attempt = || rig.run(op(), Shape { polys, limbs: LIMBS }, &mut self.target, inputs);
            let outcome = attempt().or_else(|error| {
                self.errors.push(error);
                attempt()
            });
            self.outcomes.push(outcome?);
        }
        self.target.read().or_else(|error| {
            self.errors.push(error);
            self.target.read()
        })
    }
}

/// Calls `check` with the program and its result for every point of failure.
fn at_each_fault(backend: BackendChoice, loses_device: bool, check: impl Fn(&Program, Result<bool>)) {
    for (scheme, form, is_pinned) in [(Scheme::Bfv, Form::Coefficient, true), (Scheme::Ckks, Form::Ntt, false)] {
        let mut reference = Program::new(scheme, form, is_pinned);
        let expected = reference.run(&Rig::on_cpu(&reference.chain)).unwrap();
        for after in 0.. {
            let (device, fault) = Emulator::with_faults();
            let mut program = Program::new(scheme, form, is_pinned);
            let mut rig = Rig::on(device, &program.chain);
            rig.plan.policy.backend = backend;
            *fault.lock() = Some(Fault { after, loses_device });
            let result = program.run(&rig).map(|words| words == expected);
            if fault.lock().is_some_and(|fault| fault.after > 0) {
                assert!(result == Ok(true) && program.outcomes.contains(&Outcome::Emulated));
                break;
            }
            check(&program, result);
        }
    }
}

#[test]
fn a_call_that_fails_once_changes_nothing_and_can_be_repeated() {
    let messages = std::cell::RefCell::new(String::new());
    at_each_fault(BackendChoice::Emulated, false, |program, result| {
        assert_eq!(result, Ok(true));
        for message in program.errors.iter().map(Error::to_string) {
            assert!(message.contains("injected fault"), "{message}");
            messages.borrow_mut().push_str(&message);
        }
    });
    for call in ["allocate_pinned", "create_stream", "copy", "launch", "record", "wait_for_event", "wait_for_stream"] {
        assert!(messages.borrow().contains(&format!(" {call}:")), "{call} never failed");
    }
}

#[test]
fn a_lost_device_gives_the_right_words_or_an_error() {
    let losses = std::cell::Cell::new(0);
    at_each_fault(BackendChoice::Auto, true, |_, result| {
        assert!(matches!(result, Ok(true) | Err(Error::Device(_))), "{result:?}");
        losses.set(losses.get() + usize::from(result.is_err()));
    });
    assert!(losses.get() > 0, "a result that only the device had was never lost");
}

#[test]
fn auto_finishes_on_the_cpu_after_a_passing_fault() {
    let rescues = std::cell::Cell::new(0);
    at_each_fault(BackendChoice::Auto, false, |program, result| {
        assert_eq!(result, Ok(true));
        rescues
            .set(rescues.get() + usize::from(program.errors.is_empty() && program.outcomes.ends_with(&[Outcome::Cpu])));
    });
    assert!(rescues.get() > 100);
}
