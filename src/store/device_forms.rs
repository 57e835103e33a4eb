//! Forms that are derived from a content to make key switches on a device quicker: a ciphertext's transformed digits, and
//! a key entry's prepared form. They are the first to go when the device is short of memory.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::backend::gpu::{Device, DeviceArray};
use crate::math::chain::Chain;

/// All forms together take no more than this, so that a card which has no cap keeps room for other programs.
const MOST_BYTES: usize = 8 << 30;

/// The holders that have been given a form. It is locked before any of them.
static FILLED: Mutex<Vec<Weak<DeviceHolder>>> = Mutex::new(Vec::new());

/// A content's room for one form, with the account that tells when making it will pay.
#[derive(Default)]
pub struct DeviceHolder(Mutex<State>);

#[derive(Default)]
struct State {
    /// The same words can be used in several contexts, but a form suits only one chain.
    form: Option<(Arc<Chain>, DeviceArray)>,
    /// The nanoseconds that a form would have saved by now.
    forgone: u64,
    /// The words cannot have one.
    is_refused: bool,
}

impl DeviceHolder {
    pub fn form(&self, chain: &Arc<Chain>, device: &Device) -> Option<DeviceArray> {
        let state = self.0.lock();
        let (maker, array) = state.form.as_ref()?;
        (maker == chain && std::ptr::eq(array.device(), device)).then(|| array.clone())
    }

    /// Whether the savings that were forgone before now have reached `price`. If not, this `saving` is added to them.
    pub fn is_due(&self, price: u64, saving: u64) -> bool {
        let mut state = self.0.lock();
        let is_due = state.forgone >= price && !state.is_refused;
        state.forgone = if is_due { 0 } else { state.forgone.saturating_add(saving) };
        is_due
    }

    pub fn keep(self: &Arc<Self>, chain: &Arc<Chain>, form: DeviceArray) {
        let mut filled = FILLED.lock();
        filled.retain(|holder| holder.upgrade().is_some_and(|holder| holder.bytes() > 0));
        if self.0.lock().form.replace((Arc::clone(chain), form)).is_none() {
            filled.push(Arc::downgrade(self));
        }
    }

    pub fn refuse(&self) {
        self.0.lock().is_refused = true;
    }

    /// Drops the form and the account. A call that is using the form keeps it to its end.
    pub fn clear(&self) {
        *self.0.lock() = State::default();
    }

    fn bytes(&self) -> usize {
        self.0.lock().form.as_ref().map_or(0, |(_, array)| 8 * array.len())
    }
}

/// Whether so many more `bytes` of forms would leave half of the device's room free.
pub fn has_room(device: &Device, bytes: usize) -> bool {
    let held = FILLED.lock().iter().filter_map(Weak::upgrade).map(|holder| holder.bytes()).sum::<usize>();
    held + bytes <= MOST_BYTES && device.bytes_in_use() + bytes <= device.room() / 2
}

/// Drops all forms on `device`, and returns their bytes.
pub fn drop_all(device: &Device) -> usize {
    let is_there = |(_, array): &mut (_, DeviceArray)| std::ptr::eq(array.device(), device);
    let holders = Vec::from_iter(FILLED.lock().iter().filter_map(Weak::upgrade));
    holders.iter().filter_map(|holder| holder.0.lock().form.take_if(is_there)).map(|(_, array)| 8 * array.len()).sum()
}
