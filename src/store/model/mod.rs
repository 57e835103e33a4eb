//! This layer's own source, compiled once more over loom, which tries the orders in which threads can meet in it.
//!
//! The device is the emulator. Loom does not see its locks, and need not: no step of this layer runs under one.
#![allow(clippy::duplicate_mod)]

mod array;
#[allow(dead_code)]
#[path = "../compact.rs"]
mod compact;
#[allow(dead_code, unused_imports)]
#[path = "../content/mod.rs"]
mod content;
#[allow(dead_code, unused_imports)]
#[path = "../mirror/mod.rs"]
mod mirror;
#[allow(dead_code)]
#[path = "../questions.rs"]
mod questions;
#[allow(dead_code)]
#[path = "../registers.rs"]
mod registers;
#[allow(dead_code)]
#[path = "../registry.rs"]
mod registry;
#[allow(dead_code)]
#[path = "../room.rs"]
mod room;
mod sync;

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use strum::VariantArray;

use self::array::Array;
use self::bounds::Bounds;
use self::content::{Content, Demand, Producer, Value};
use self::mirror::{Host, Origin};
use self::sync::Mutex;
use super::{bounds, budget, derived, doubt, host_cache, own_words};
use crate::backend::gpu::emulator::Emulator;
use crate::backend::gpu::{Device, DeviceArray};
use crate::error::Result;
use crate::ir::Witness;
use crate::settings::Pointers::Stable;

/// Two polynomials.
const WORDS: [u64; 8] = [1, 2, 3, 4, 5, 6, 7, 8];

/// Where the words of the shared array are when the threads start.
#[derive(Clone, Copy, Debug, VariantArray)]
enum Start {
    Host,
    Both,
    /// The shared array's own memory is the home to which an eviction saves them.
    Device,
    Evicted,
    /// A job makes them from an array on the host, which has lent it its words. The shared array is their home.
    InFlight,
    /// They are in memory of the content's own, though the shared array has room for them.
    Away,
}

/// What a thread does: to the shared array, to a copy of it that is the thread's own, or to the whole device.
#[derive(Clone, Copy, Debug, PartialEq, VariantArray)]
enum Action {
    Read,
    TakePointer,
    Copy,
    UseOnDevice,
    UseOnHost,
    AskIfTransparent,
    OverwriteOwn,
    /// Overwrites the array from which the shared one is still to be computed.
    OverwriteOperand,
    Evict,
    SpillForFork,
    /// Runs the job, as an executor does.
    RunJob,
    SendHome,
}

/// A job whose result is its operand. As with `exec::Job`, the thread that gets its lock first runs it.
struct Identity(Mutex<Option<Value>>);

impl Producer for Identity {
    fn finish(self: Arc<Self>, content: &Arc<Content>, _demand: Demand) -> Result<()> {
        let mut claim = self.0.lock();
        if let Some(operand) = claim.take() {
            let mut words = content.place(WORDS.len())?;
            words.copy_from_slice(&operand.on_host()?);
            content.store_on_host(words);
        }
        Ok(())
    }
}

struct World {
    device: &'static Device,
    bounds: Arc<Bounds>,
    shared: Array,
    operand: Cell<Option<Array>>,
    result: Weak<Content>,
}

impl World {
    fn new(device: &'static Device, start: Start) -> Self {
        // This also makes the global lists, before the threads could order themselves by making them.
        assert_eq!(registry::evict(device, usize::MAX), Ok(0));
        content::send_home();
        let bounds = Arc::new(Bounds { moduli: vec![9], run: 4, first_prime: 9 });
        let mut world =
            Self { device, bounds, shared: Array::default(), operand: Cell::new(None), result: Weak::new() };
        if let Start::Host | Start::Both = start {
            world.shared = world.overwritten(Array::default(), WORDS);
        } else if let Start::InFlight | Start::Away = start {
            let operand = world.overwritten(Array::default(), WORDS);
            let job =
                Identity(Mutex::new(Some(mirror::operand(&operand, &world.bounds, None).unwrap().unwrap().value)));
            let value = Value::in_flight(Arc::new(job), (&world.bounds, WORDS.len()), Witness::unknown(2));
            world.result = Arc::downgrade(&value);
            if let Start::Away = start {
                value.finish(Demand::Use).unwrap();
            }
            mirror::store(&mut world.shared, value, WORDS.len(), Origin::Call).unwrap();
            world.operand.set(Some(operand));
        } else {
            let result = world.bounds.upload(device, &WORDS).unwrap().unwrap();
            mirror::store_result(&mut world.shared, result, &world.bounds, Stable).unwrap();
        }
        match start {
            Start::Both => drop(world.on_device()),
            Start::Evicted => assert_eq!(registry::evict(device, 1), Ok(size_of_val(&WORDS))),
            Start::Host | Start::Device | Start::InFlight | Start::Away => {}
        }
        world
    }

    fn overwritten(&self, mut array: Array, words: [u64; 8]) -> Array {
        let write = |room: &mut [u64]| {
            room.copy_from_slice(&words);
            Ok(())
        };
        mirror::write_on_host(&mut array, (words.len(), Some(&self.bounds)), false, Stable, write).unwrap();
        array
    }

    fn copy(&self) -> Array {
        let mut copy = Array::default();
        match mirror::may_share(&self.shared, &copy, Stable).then(|| mirror::share(&self.shared)).flatten() {
            Some(operand) => mirror::store(&mut copy, operand.value, WORDS.len(), Origin::Copy).unwrap(),
            None => mirror::copy_words(&self.shared, &mut copy, Stable).unwrap(),
        }
        copy
    }

    fn on_device(&self) -> DeviceArray {
        mirror::on_device(&self.shared, &self.bounds, self.device, Stable).unwrap().unwrap()
    }

    /// Returns an array that has to keep the shared words, if the action makes one.
    fn act(&self, action: Action, own: Option<Array>) -> Option<Array> {
        match action {
            Action::Read => assert_eq!(self.shared.read(), WORDS),
            Action::TakePointer => {
                mirror::access(&self.shared, false, true, Stable).unwrap();
                assert_eq!(self.shared.words(), WORDS);
            }
            Action::Copy => return Some(self.copy()),
            Action::UseOnDevice => {
                let mut words = [0; 8];
                self.on_device().download(&mut words).unwrap();
                assert_eq!(words, WORDS);
            }
            Action::UseOnHost => {
                assert_eq!(mirror::is_within_on_host(&self.shared, &self.bounds, Stable), Ok(true));
                assert_eq!(self.shared.words(), WORDS);
            }
            Action::AskIfTransparent => assert_ne!(self.shared.mirror().is_transparent(4).unwrap(), Some(true)),
            Action::OverwriteOwn => assert_eq!(self.overwritten(own?, [0; 8]).read(), [0; 8]),
            Action::OverwriteOperand => drop(self.overwritten(self.operand.take()?, [0; 8])),
            Action::Evict => drop(registry::evict(self.device, usize::MAX).unwrap()),
            Action::SpillForFork => registry::spills().for_each(|spill| _ = spill()),
            Action::RunJob => self.result.upgrade()?.finish(Demand::Use).unwrap(),
            Action::SendHome => content::send_home(),
        }
        None
    }
}

fn run_once(device: &'static Device, start: Start, actions: &[Action]) {
    // If loom finds a fault, a destructor that took a lock would turn its panic into an abort.
    let world = ManuallyDrop::new(Rc::new(World::new(device, start)));
    let owns: Vec<_> = actions.iter().map(|&action| (action == Action::OverwriteOwn).then(|| world.copy())).collect();
    let spawn = |(&action, own)| {
        let world = Rc::clone(&world);
        loom::thread::spawn(move || world.act(action, own))
    };
    let threads: Vec<_> = actions.iter().zip(owns).map(spawn).collect();
    let copies: Vec<_> = threads.into_iter().filter_map(|thread| thread.join().unwrap()).collect();

    // Whatever order they took, no array depends on words that an eviction would now lose, and no buffer is left over.
    registry::evict(device, usize::MAX).unwrap();
    copies.iter().chain([&world.shared]).for_each(|array| assert_eq!(array.read(), WORDS));
    drop((copies, ManuallyDrop::into_inner(world)));
    device.set_memory_cap(Some(0));
    device.trim(0);
    assert_eq!(device.bytes_over_cap(), 0);
    device.set_memory_cap(None);
}

/// Runs each action on a thread of its own, in every order that has at most `preemptions` forced switches.
fn explore(device: &'static Device, start: Start, actions: Vec<Action>, preemptions: Option<usize>) {
    println!("{actions:?} from {start:?}");
    let mut model = loom::model::Builder::new();
    model.preemption_bound = preemptions;
    let device = std::panic::AssertUnwindSafe(device);
    model.check(move || run_once(*device, start, &actions));
}

fn for_each_pair(check: impl Fn(&'static Device, Start, Action, Action)) {
    let (device, _) = Emulator::with_faults();
    for &start in Start::VARIANTS {
        for (index, &first) in Action::VARIANTS.iter().enumerate() {
            let applies = |action| match action {
                Action::OverwriteOperand | Action::RunJob => matches!(start, Start::InFlight),
                Action::SendHome => matches!(start, Start::Away),
                _ => true,
            };
            let seconds = Action::VARIANTS[index..].iter().filter(|&&second| applies(first) && applies(second));
            seconds.for_each(|&second| check(device, start, first, second));
        }
    }
}

#[test]
fn any_two_actions_keep_the_words_in_every_order() {
    for_each_pair(|device, start, first, second| explore(device, start, vec![first, second], None));
}

#[test]
fn any_two_actions_keep_the_words_beside_an_eviction() {
    for_each_pair(|device, start, first, second| explore(device, start, vec![first, second, Action::Evict], Some(2)));
}

#[test]
#[should_panic = "Causality violation"]
fn a_flag_that_is_stored_without_release_is_caught() {
    sync::FORGETS_RELEASE.set(true);
    explore(Emulator::with_faults().0, Start::Device, vec![Action::Read; 2], None);
}
