//! Forms that are derived from a content to save time: a ciphertext's transformed digits or its extension, and a key entry's
//! prepared form or its cut on the host. Any of them can be dropped at any time, so they are the first to go when memory is short.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::budget::{Account, Charge};
use super::host_cache;
use super::own_words::OwnWords;
use crate::backend::cpu::Simd;
use crate::backend::gpu::{Device, DeviceArray};
use crate::math::chain::Chain;

/// The forms on devices take no more than this, so that a card which has no cap keeps room for other programs.
const MOST_DEVICE_BYTES: usize = 8 << 30;

/// All forms on devices that exist or are being made.
static ON_DEVICES: Account = Account::new();
/// The holders that have been given a form. It is locked before any of them.
static FILLED: Mutex<Vec<Weak<Holder>>> = Mutex::new(Vec::new());
/// Counts the payments into accounts, so that a form can be told to have been idle while another earned its set-up.
static CLOCK: AtomicU64 = AtomicU64::new(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An entry of a key, prepared for key decomposition.
    PreparedEntry,
    /// The limbs of a compact entry that some level uses.
    Cut,
    /// The transformed digits of a ciphertext's rotation by `element`, or on a device of the ciphertext itself.
    Digits { element: u32 },
    /// What BFV's products on the CPU need of a factor with so many `limbs`.
    Extension { limbs: usize },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Host(Simd),
    Device(&'static Device),
}

/// The same words can be used in several contexts and under several settings, but a form suits only one.
#[derive(Clone, PartialEq)]
pub struct Maker {
    pub chain: Arc<Chain>,
    pub place: Place,
}

pub enum Words {
    Host(OwnWords),
    Device(DeviceArray),
}

/// A backend's words, as those of a derived form in its memory.
pub trait FormWords {
    /// The target for a step that writes a form of `len` words, or `None` if there is no memory for it.
    fn blank(len: usize) -> Option<Words>;
    fn len(&self) -> usize;
    fn of(words: &Words) -> &Self;
    fn of_mut(words: &mut Words) -> &mut Self;
}

pub struct Derived {
    pub kind: Kind,
    pub maker: Maker,
    pub words: Words,
    pub charge: Charge,
}

/// A content's room for one derived form in one memory, with the account that tells when making it will pay.
#[derive(Default)]
pub struct Holder(Mutex<State>);

#[derive(Default)]
struct State {
    form: Option<Arc<Derived>>,
    /// The nanoseconds that a form would have saved by now, and when they began to add up.
    forgone: u64,
    since: u64,
    last_use: u64,
    /// A thread is making the form, or a claim has been refused.
    is_taken: bool,
}

/// The right to make a holder's form. It keeps other threads from making the same one meanwhile.
pub struct Claim {
    holder: Option<Arc<Holder>>,
    since: u64,
}

impl Place {
    pub fn device(self) -> Option<&'static Device> {
        if let Self::Device(device) = self { Some(device) } else { None }
    }

    /// The device's id, or zero for the host.
    fn memory(self) -> usize {
        self.device().map_or(0, Device::id)
    }

    /// Sets `bytes` aside for forms, if that leaves the memory enough room.
    pub fn charge(self, bytes: usize) -> Option<Charge> {
        let Self::Device(device) = self else { return host_cache::charge_form(bytes) };
        (device.bytes_in_use() + bytes <= device.room() / 2)
            .then(|| ON_DEVICES.charge_within(bytes, MOST_DEVICE_BYTES))?
    }
}

impl FormWords for [u64] {
    fn blank(len: usize) -> Option<Words> {
        OwnWords::uncounted(len).ok().map(Words::Host)
    }

    fn len(&self) -> usize {
        self.len()
    }

    fn of(words: &Words) -> &Self {
        let Words::Host(words) = words else { unreachable!("the form's maker is the CPU") };
        words
    }

    fn of_mut(words: &mut Words) -> &mut Self {
        let Words::Host(words) = words else { unreachable!("the form's maker is the CPU") };
        words
    }
}

impl FormWords for DeviceArray {
    fn blank(_len: usize) -> Option<Words> {
        Some(Words::Device(Self::default()))
    }

    fn len(&self) -> usize {
        self.len()
    }

    fn of(words: &Words) -> &Self {
        let Words::Device(array) = words else { unreachable!("the form's maker is a device") };
        array
    }

    fn of_mut(words: &mut Words) -> &mut Self {
        let Words::Device(array) = words else { unreachable!("the form's maker is a device") };
        array
    }
}

impl Holder {
    pub fn form(&self, maker: &Maker) -> Option<Arc<Derived>> {
        let mut state = self.0.lock();
        let form = state.form.clone().filter(|form| form.maker == *maker)?;
        state.last_use = CLOCK.load(Relaxed);
        Some(form)
    }

    /// Returns a claim if the savings that were forgone before now have reached `price`, and else adds this `saving`.
    pub fn claim_or_forgo(self: &Arc<Self>, price: u64, saving: u64) -> Option<Claim> {
        let mut state = self.0.lock();
        if state.forgone == 0 {
            state.since = CLOCK.fetch_add(1, Relaxed) + 1;
        }
        if state.forgone < price || state.is_taken {
            state.forgone = state.forgone.saturating_add(saving);
            return None;
        }
        (state.forgone, state.is_taken) = (0, true);
        Some(Claim { holder: Some(Arc::clone(self)), since: state.since })
    }

    pub fn keep(self: &Arc<Self>, form: Derived) -> Arc<Derived> {
        let (form, mut filled) = (Arc::new(form), FILLED.lock());
        filled.retain(|holder| holder.strong_count() > 0 && !std::ptr::eq(holder.as_ptr(), &**self));
        filled.push(Arc::downgrade(self));
        let mut state = self.0.lock();
        (state.form, state.last_use) = (Some(Arc::clone(&form)), CLOCK.load(Relaxed));
        form
    }

    /// Drops a ciphertext's digits and their account. A call that is using them keeps them to its end.
    pub fn drop_digits(&self) {
        let mut state = self.0.lock();
        state.forgone = 0;
        state.form.take_if(|form| form.kind != Kind::PreparedEntry);
    }
}

impl Claim {
    /// As [`Place::charge`], if need be after dropping the forms that have been idle while this one earned its set-up.
    pub fn make_room(&self, place: Place, bytes: usize) -> Option<Charge> {
        place.charge(bytes).or_else(|| {
            drop_unused(self.since, |form| form.maker.place.memory() == place.memory());
            place.charge(bytes)
        })
    }

    /// The same for an extension, which drives out only other extensions.
    pub fn make_room_for_extension(&self, bytes: usize) -> Option<Charge> {
        host_cache::charge_extension(bytes).or_else(|| {
            drop_unused(self.since, |form| matches!(form.kind, Kind::Extension { .. }));
            host_cache::charge_extension(bytes)
        })
    }

    /// The words cannot have such a form, or it is not worth another try.
    pub fn refuse(mut self) {
        self.holder = None;
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Some(holder) = &self.holder {
            let mut state = holder.0.lock();
            (state.forgone, state.is_taken) = (0, false);
        }
    }
}

/// Drops the `chosen` forms that have not been used `since` then, and returns their bytes.
fn drop_unused(since: u64, chosen: impl Fn(&Derived) -> bool) -> usize {
    let mut dropped = Vec::new();
    let mut stays = |holder: Arc<Holder>| {
        let state = &mut *holder.0.lock();
        dropped.extend(state.form.take_if(|form| chosen(form) && state.last_use < since));
        state.form.is_some()
    };
    FILLED.lock().retain(|holder| holder.upgrade().is_some_and(&mut stays));
    dropped.iter().map(|form| form.charge.bytes()).sum()
}

/// Drops all forms on `device`, or for `None` on the host, and returns their bytes.
pub fn drop_all(device: Option<&Device>) -> usize {
    drop_unused(u64::MAX, |form| form.maker.place.memory() == device.map_or(0, Device::id))
}
