//! Lets the small key switches of different threads run as one batch.
//!
//! Such a key switch takes less time than its launches do, and the driver takes one thread's launches at a time. So one
//! thread has the turn to launch. Those that come meanwhile leave their requests, and the next to get the turn launches
//! all that are like its own. No thread ever waits for another to arrive.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::device::DeviceArray;
use super::launcher::MOST_LAUNCH_BOUND_WORDS;
use super::session::Session;
use super::steps::most_rotations;
use super::tables::Tables;
use crate::backend::Backend;
use crate::backend::sums::Sum;
use crate::backend::switching::{Method, Switch};
use crate::error::Result;
use crate::stats::{STATS, Shortcut};

/// A waiting thread lets others have its core after so many looks.
const LOOKS_PER_YIELD: usize = 256;

#[derive(Default)]
pub struct Joining {
    turn: Mutex<()>,
    waiting: Mutex<Vec<Arc<Request>>>,
}

struct Request {
    limbs: usize,
    rescales: bool,
    element: Option<u32>,
    key: Vec<DeviceArray>,
    source: DeviceArray,
    /// It is set before the turn is given up.
    result: Mutex<Option<DeviceArray>>,
}

impl Request {
    fn kind(&self) -> (usize, bool, bool) {
        (self.limbs, self.rescales, self.element.is_some())
    }

    fn has_key_of(&self, other: &Self) -> bool {
        self.element == other.element
            && self.key.iter().map(DeviceArray::address).eq(other.key.iter().map(DeviceArray::address))
    }
}

impl Joining {
    /// The turn, if no other thread is launching or waiting. The caller then has nothing to join.
    pub fn turn_alone(&self) -> Option<MutexGuard<'_, ()>> {
        self.turn.try_lock().filter(|_| self.waiting.lock().is_empty())
    }
}

impl Tables {
    /// `None` if a key switch with so many limbs fills the device well enough by itself.
    pub fn joining(&self, limbs: usize) -> Option<&Joining> {
        (limbs << self.chain.log_degree <= MOST_LAUNCH_BOUND_WORDS).then_some(&self.joining)
    }

    /// Switches one ciphertext in a batch with other threads'. `None` if there are none, or if their batch has failed.
    /// The caller, who does not have its streams, then switches it alone.
    pub fn join(&self, switch: Switch<DeviceArray>, source: &DeviceArray) -> Option<DeviceArray> {
        let (Switch { limbs, rescales, .. }, Joining { turn, waiting }) = (switch, &self.joining);
        let (element, key) = (switch.elements.first().copied(), switch.key[..limbs].iter().copied().cloned().collect());
        let own = Arc::new(Request { limbs, rescales, element, key, source: source.clone(), result: Mutex::new(None) });
        waiting.lock().push(Arc::clone(&own));
        let _turn = 'waiting: loop {
            for _ in 0..LOOKS_PER_YIELD {
                if let Some(result) = own.result.lock().take() {
                    return Some(result);
                }
                if let Some(turn) = (!turn.is_locked()).then(|| turn.try_lock()).flatten() {
                    break 'waiting turn;
                }
                std::hint::spin_loop();
            }
            std::thread::yield_now();
        };
        let mut waiting = waiting.lock();
        if let Some(place) = waiting.iter().position(|request| Arc::ptr_eq(request, &own)) {
            let mut batch = vec![waiting.remove(place)];
            let alike = waiting.extract_if(.., |request| request.kind() == own.kind());
            batch.extend(alike.take(most_rotations(limbs).saturating_sub(1)));
            drop(waiting);
            // Each thread meets the failure again by itself, and can then deal with it.
            if let Some(results) = (batch.len() > 1).then(|| self.switch_all(&batch).ok()).flatten() {
                STATS.count_shortcut(Shortcut::JoinedSwitch, batch.len());
                batch.iter().zip(results).for_each(|(request, result)| *request.result.lock() = Some(result));
            }
        }
        own.result.lock().take()
    }

    fn switch_all(&self, batch: &[Arc<Request>]) -> Result<Vec<DeviceArray>> {
        let first = &batch[0];
        let distinct = if batch.iter().all(|request| request.has_key_of(first)) { &batch[..1] } else { batch };
        let elements = Vec::from_iter(distinct.iter().filter_map(|request| request.element));
        let key = Vec::from_iter(distinct.iter().flat_map(|request| &request.key));
        let switch = Switch { limbs: first.limbs, elements: &elements, key: &key, rescales: first.rescales };
        let sources = Vec::from_iter((0..batch.len()).map(|place| Sum::of(place, switch.shape())));
        let (session, mut results) = (Session::new(self)?, DeviceArray::default());
        session.stack(&sources, |place| &batch[place].source, &mut results)?;
        session.switch_keys(switch, Method::Direct, &mut results)?;
        session.finish([&mut results])?;
        Ok(results.split(batch.len()))
    }
}
