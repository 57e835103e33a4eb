//! This layer's own source, compiled once more over loom, which tries the orders in which threads can meet in it.
//!
//! The device is the emulator. Loom does not see its locks, and need not: no step of this layer runs under one.
#![allow(clippy::duplicate_mod)]

mod array;
#[allow(dead_code)]
#[path = "../content.rs"]
mod content;
#[allow(dead_code)]
#[path = "../mirror.rs"]
mod mirror;
#[allow(dead_code)]
#[path = "../questions.rs"]
mod questions;
#[allow(dead_code)]
#[path = "../registry.rs"]
mod registry;
mod sync;

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::Arc;

use self::array::Array;
use self::bounds::Bounds;
use self::content::{Content, Recipe, Value};
use self::doubt::Doubt;
use self::host_words::OwnWords;
use self::mirror::{Host, Storing};
use self::witness::Witness;
use super::{bounds, derived, device_forms, doubt, host_words, witness};
use crate::backend::gpu::emulator::Emulator;
use crate::backend::gpu::{Device, DeviceArray};
use crate::error::Result;
use crate::settings::Pointers::Stable;

/// Two polynomials.
const WORDS: [u64; 8] = [1, 2, 3, 4, 5, 6, 7, 8];

/// Where the words of the shared array are when the threads start.
#[derive(Clone, Copy, Debug)]
enum Start {
    Host,
    Both,
    /// The shared array's own memory is the home to which an eviction saves them.
    Device,
    Evicted,
    /// A recorded call makes them from an array on the host, which has lent it its words.
    Pending,
}

/// What a thread does: to the shared array, to a copy of it that is the thread's own, or to the whole device.
#[derive(Clone, Copy, Debug, PartialEq)]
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
}

const STARTS: [Start; 5] = [Start::Host, Start::Both, Start::Device, Start::Evicted, Start::Pending];
const ACTIONS: [Action; 10] = {
    use Action::*;
    [
        Read,
        TakePointer,
        Copy,
        UseOnDevice,
        UseOnHost,
        AskIfTransparent,
        OverwriteOwn,
        OverwriteOperand,
        Evict,
        SpillForFork,
    ]
};

/// A recorded call whose result is its operand.
struct Identity(Value);

impl Recipe for Identity {
    fn finish(&self, content: &Arc<Content>, _is_read: bool) -> Result<()> {
        let mut words = OwnWords::take(WORDS.len())?;
        words.copy_from_slice(&self.0.on_host()?);
        content.store_on_host(words);
        Ok(())
    }
}

struct World {
    device: &'static Device,
    bounds: Arc<Bounds>,
    shared: Array,
    operand: Cell<Option<Array>>,
}

impl World {
    fn new(device: &'static Device, start: Start) -> Self {
        // This also makes the registry, before the threads could order themselves by making it.
        assert_eq!(registry::evict(device, usize::MAX), Ok(0));
        let bounds = Arc::new(Bounds { moduli: vec![9], run: 4, first_prime: 9 });
        let mut world = Self { device, bounds, shared: Array::default(), operand: Cell::new(None) };
        if let Start::Host | Start::Both = start {
            world.shared = world.overwritten(Array::default(), WORDS);
        } else if let Start::Pending = start {
            let operand = world.overwritten(Array::default(), WORDS);
            let recipe = Identity(mirror::operand(&operand, &world.bounds, None).unwrap().unwrap().value);
            let value = Value::pending(Arc::new(recipe), &world.bounds, Witness::unknown(2), Doubt::None);
            mirror::store(&mut world.shared, value, WORDS.len(), Storing::default()).unwrap();
            world.operand.set(Some(operand));
        } else {
            let result = world.bounds.upload(device, &WORDS).unwrap().unwrap();
            mirror::store_result(&mut world.shared, result, &world.bounds, Stable).unwrap();
        }
        match start {
            Start::Both => drop(world.on_device()),
            Start::Evicted => assert_eq!(registry::evict(device, 1), Ok(size_of_val(&WORDS))),
            Start::Host | Start::Device | Start::Pending => {}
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
        mirror::copy(&self.shared, &mut copy, Stable).unwrap();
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
    for start in STARTS {
        for (index, &first) in ACTIONS.iter().enumerate() {
            let applies = |action| action != Action::OverwriteOperand || matches!(start, Start::Pending);
            let seconds = ACTIONS[index..].iter().filter(|&&second| applies(first) && applies(second));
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
