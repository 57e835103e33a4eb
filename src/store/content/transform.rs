//! A content's forward transform, which products in coefficient form need of their factors.
//!
//! It is shared for as long as some call needs it. Once it has had to be made a second time, the content keeps it.

use super::*;
use crate::store::budget::Account;
use crate::store::host_cache;

/// The host keeps transforms within the budget, so they get only a third of that.
const MOST_HOST_BYTES: usize = budget::BASE_BYTES / 3;

static ON_HOST: Account = Account::new();

#[derive(Default)]
pub(super) struct Link {
    content: Weak<Content>,
    /// How often products have had to make it.
    made: u8,
    kept: Option<Box<Kept>>,
}

/// By itself, it keeps only a device's replica, which eviction may simply drop. The host's words need a dependent.
struct Kept {
    _content: Arc<Content>,
    _on_host: Option<(Value, [Charge; 2])>,
}

impl Content {
    pub fn transform(&self) -> Option<Arc<Self>> {
        self.state.lock().transform.content.upgrade()
    }

    pub fn set_transform(&self, transform: &Arc<Self>) {
        self.state.lock().transform.content = Arc::downgrade(transform);
    }

    /// A product has not found the transform, and is going to make it.
    pub fn note_missed_transform(&self) {
        let link = &mut self.state.lock().transform;
        link.made = link.made.saturating_add(1);
    }

    /// `transform` has just been stored on `device`, or for `None` on the host. Returns whether the content keeps it.
    pub fn offer_transform(
        &self,
        transform: &Arc<Self>,
        (polys, len): (usize, usize),
        device: Option<&Device>,
    ) -> bool {
        let state = self.state.lock();
        let (is_wanted, witness) = (state.transform.made > 1, state.witness.of_transform(polys));
        drop(state);
        // A plaintext's transform is several times its size, and a program has too many of those for the host.
        let charges = || Some([ON_HOST.charge_within(8 * len, MOST_HOST_BYTES)?, host_cache::charge_copy(8 * len)?]);
        let on_host = (is_wanted && device.is_none() && polys > 1 && !memory::was_tight()).then(charges).flatten();
        if on_host.is_none() && !device.is_some_and(|device| is_wanted && device.bytes_in_use() < device.capacity() / 2)
        {
            return false;
        }
        transform.learn(|known| {
            if known.words.is_last_known() { Witness { shadow: witness.shadow, ..known } } else { witness }
        });
        let kept =
            Kept { _content: Arc::clone(transform), _on_host: on_host.map(|charges| (transform.hold(), charges)) };
        let mut state = self.state.lock();
        state.transform.content = Arc::downgrade(transform);
        let earlier = state.transform.kept.replace(Box::new(kept));
        // That one locks its content as it goes.
        drop((state, earlier));
        true
    }
}
