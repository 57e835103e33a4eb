//! A failure at each call of the driver in turn ends in the right words or in an error, never in wrong words.

use super::*;
use crate::backend::client::Noise;
use crate::backend::gpu::emulator::{Emulator, Fault};
use crate::backend::{Combination, Sign, SlotValues};
use crate::client::ClientOp;
use crate::error::Error;
use crate::ir::{Data, Instruction, Message};
use crate::math::slots::SlotTables;
use crate::stats::STATS;

const LIMBS: usize = 2;

/// A call, the polynomials of its target, and how many of the key's entries are its inputs.
type Step = (fn(Request<Array>) -> Result<Outcome>, usize, usize);

const ARITHMETIC: &[Step] = &[
    (|call| call.run(Op::ApplyGalois { element: 3 }), 2, LIMBS),
    (
        |call| {
            let is_bfv = call.context.chain.scheme == Scheme::Bfv;
            call.run(if is_bfv {
                Op::MultiplyBehz { factor_polys: 2 }
            } else {
                Op::MultiplyPointwise { factor_polys: 2 }
            })
        },
        2,
        0,
    ),
    (|call| call.run(Op::Relinearize), 3, LIMBS),
    (|call| call.run(Op::DivideByLastPrime), 2, 0),
];

const ENCRYPTION: &[Step] = &[
    (
        |call| {
            call.run_now(ClientOp::Encrypt { len: None, ternary: &[-1; 1024], errors: [Noise::Drawn(&[3; 1024]); 2] })
        },
        2,
        1,
    ),
    (|call| call.run(Op::Negate), 2, 0),
];

const ENCODING: &[Step] = &[
    (
        |call| {
            call.context.adopt_slot_tables(SlotTables::with_generator(3, 10));
            let message = Message::new(SlotValues::Real(&[1.5, -2.0]), 1e9, (call.context.chain.degree(), 3.5), false);
            call.run(Instruction { op: Op::Encode, data: Data::Message(message.into()) })
        },
        1,
        0,
    ),
    (|call| call.run(Op::Transform { form: Form::Coefficient }), 1, 0),
];

/// Steps on one target, each retried once after an error.
struct Program {
    steps: &'static [Step],
    chain: Chain,
    target: Array,
    key: Vec<Array>,
    errors: Vec<Error>,
    outcomes: Vec<Outcome>,
}

impl Program {
    fn new((scheme, form, is_pinned, steps): (Scheme, Form, bool, &'static [Step])) -> Self {
        let chain = chain(scheme, form, 10, &[40, 55, 50]);
        let target = Array::new(random_words(&chain, Shape { polys: 2, limbs: LIMBS }, 1));
        store::access(&target, true, is_pinned, Pointers::Stable).unwrap();
        Self { steps, key: random_key(&chain, 2), chain, target, errors: Vec::new(), outcomes: Vec::new() }
    }

    fn run(&mut self, rig: &Rig) -> Result<Vec<u64>> {
        for &(op, polys, entries) in self.steps {
            let mut attempt = || rig.serve(Shape { polys, limbs: LIMBS }, &mut self.target, &self.key[..entries], op);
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
    at_each_fault_of(Emulator::with_faults, backend, loses_device, check);
}

type FaultyDevice = (&'static Device, std::sync::Arc<parking_lot::Mutex<Option<Fault>>>);

fn at_each_fault_of(
    open: fn() -> FaultyDevice,
    backend: BackendChoice,
    loses_device: bool,
    check: impl Fn(&Program, Result<bool>),
) {
    crate::exec::cost::IGNORES_COSTS.set(true);
    for recipe in [
        (Scheme::Bfv, Form::Coefficient, true, ARITHMETIC),
        (Scheme::Ckks, Form::Ntt, false, ARITHMETIC),
        (Scheme::Bgv, Form::Ntt, false, ENCRYPTION),
        (Scheme::Ckks, Form::Ntt, false, ENCODING),
    ] {
        let mut reference = Program::new(recipe);
        let expected = reference.run(&Rig::on_cpu(&reference.chain)).unwrap();
        for after in 0.. {
            let (device, fault) = open();
            let mut program = Program::new(recipe);
            let mut rig = Rig::on(device, &program.chain);
            rig.setup.policy.backend = backend;
            *fault.lock() = Some(Fault { after, loses_device });
            rig.setup.policy.threads = 1.try_into().ok();
            let result = program.run(&rig).map(|words| words == expected);
            if fault.lock().is_some_and(|fault| fault.after > 0) {
                assert!(result == Ok(true) && after > 10, "the driver had only {after} calls");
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
    for call in "allocate_page_locked create_stream copy zero launch record wait_for_event wait_for_stream".split(' ') {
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

#[test]
fn a_driver_that_runs_out_of_memory_fails_no_call() {
    for stays_full in [false, true] {
        let calls_on_cpu = std::cell::Cell::new(0);
        at_each_fault_of(Emulator::starving, BackendChoice::Emulated, stays_full, |program, result| {
            assert_eq!((result, &program.errors[..]), (Ok(true), &[][..]));
            calls_on_cpu.update(|calls| calls + usize::from(program.outcomes.contains(&Outcome::Cpu)));
        });
        assert_eq!(calls_on_cpu.get() > 0, stays_full);
    }
}

#[test]
fn a_full_device_still_gives_up_a_result_and_its_transparency() {
    let (chain, shape) = (chain(Scheme::Ckks, Form::Ntt, 10, &[40, 55]), Shape { polys: 2, limbs: 2 });
    let (device, fault) = Emulator::starving();
    let mut zeros = Array::new(vec![0; shape.words(1024)]);
    assert_eq!(Rig::on(device, &chain).run(Op::Negate, shape, &mut zeros, &[]), Ok(Outcome::Emulated));
    assert_eq!(zeros.mirror.finish(), Ok(4096));
    *fault.lock() = Some(Fault { after: 0, loses_device: true });
    // A new thread has neither streams nor page-locked memory.
    let read = move || (zeros.mirror.is_transparent(2048), zeros.read());
    assert_eq!(std::thread::spawn(read).join().unwrap(), (Ok(Some(true)), Ok(vec![0; 4096])));
}

#[test]
fn a_fault_during_an_eviction_loses_no_words() {
    let (chain, shape) = (chain(Scheme::Ckks, Form::Ntt, 10, &[40, 55]), Shape { polys: 2, limbs: 2 });
    let words: Vec<_> = (0..5).map(|seed| random_words(&chain, shape, seed)).collect();
    for after in 0.. {
        let (device, fault) = Emulator::with_faults();
        let mut rig = Rig::on(device, &chain);
        // Room for the tables and three of the five arrays.
        rig.setup.policy.device_memory = Some(120 << 10);
        device.set_memory_cap(rig.setup.policy.device_memory);
        let mut arrays: Vec<_> = words.iter().cloned().map(Array::new).collect();
        *fault.lock() = Some(Fault { after, loses_device: false });
        let mut outcomes = Vec::new();
        for index in (0..5).cycle().take(10) {
            let mut negate = || rig.run(Op::Negate, shape, &mut arrays[index], &[]);
            outcomes.push(negate().or_else(|_| negate()).unwrap());
        }
        let has_struck = fault.lock().take().is_none();
        assert!(arrays.iter().map(|array| array.read().unwrap()).eq(words.iter().cloned()), "after {after} calls");
        if !has_struck {
            assert_eq!(outcomes, [Outcome::Emulated; 10]);
            break;
        }
    }
}

/// A sum of rotations with several keys, a key switch with its rescale, and a sum of weighted rotations of one source.
fn shared_switches(rig: &Rig) -> Result<Vec<u64>> {
    let (chain, shape) = (&rig.context.chain, Shape { polys: 2, limbs: LIMBS });
    let keys = [1, 2, 3].map(|seed| random_key(chain, seed));
    let rotate = |target: &mut Array, number: usize| {
        rig.run(Op::ApplyGalois { element: 2 * number as u32 + 3 }, shape, target, &keys[number])
    };
    let add = Op::Add { addend_polys: 2, how: Combination { sign: Sign::Plus, factors: [1, 1] } };
    let source = [Array::new(random_words(chain, shape, 0))];
    let mut sum = Array::new(random_words(chain, shape, 1));
    rotate(&mut sum, 0)?;
    for number in 1..keys.len() {
        let mut term = Array::new(random_words(chain, shape, 2 + number as u64));
        rotate(&mut term, number)?;
        rig.run(add, shape, &mut sum, &[term])?;
    }
    let mut layer = Array::default();
    for number in 0..keys.len() {
        let (mut term, plain) = (Array::default(), random_words(chain, Shape { polys: 1, ..shape }, 9 + number as u64));
        crate::record::copy(&source[0], &mut term, Pointers::Stable)?;
        rotate(&mut term, number)?;
        rig.run(Op::MultiplyPointwise { factor_polys: 1 }, shape, &mut term, &[Array::new(plain)])?;
        if number == 0 {
            crate::record::copy(&term, &mut layer, Pointers::Stable)?;
        } else {
            rig.run(add, shape, &mut layer, &[term])?;
        }
    }
    rig.run(Op::MultiplyPointwise { factor_polys: 2 }, shape, &mut sum, &[layer])?;
    rig.run(Op::Relinearize, Shape { polys: 3, ..shape }, &mut sum, &keys[0])?;
    rig.run(Op::DivideByLastPrime, shape, &mut sum, &[])?;
    // A download that meets the fault has to be repeated.
    sum.read().or_else(|_| sum.read())
}

#[test]
fn the_cpu_takes_over_key_switches_that_were_merged_for_a_device() {
    crate::exec::cost::IGNORES_COSTS.set(true);
    let chain = chain(Scheme::Ckks, Form::Ntt, 10, &[40, 55, 50]);
    let expected = shared_switches(&Rig::on_cpu(&chain));
    for after in 0.. {
        let (device, fault) = Emulator::with_faults();
        let mut rig = Rig::on(device, &chain);
        rig.setup.policy.backend = BackendChoice::Auto;
        *fault.lock() = Some(Fault { after, loses_device: false });
        assert!(shared_switches(&rig) == expected, "after {after} calls of the driver");
        if fault.lock().is_some_and(|fault| fault.after > 0) {
            break;
        }
    }
    let shortcuts = STATS.read(Policy::default(), Vec::new()).shortcuts;
    for name in ["summed_remainder", "merged_division", "fused_rotation"] {
        assert!(shortcuts.contains_key(name), "{name} is not among {shortcuts:?}");
    }
}
