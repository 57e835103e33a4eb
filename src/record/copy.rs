//! Copying an array. Where it can, a copy only shares its source's value.

use super::pace;
use super::writer::{Assignment, Writer};
use crate::error::Result;
use crate::settings::Pointers;
use crate::stats::{STATS, Shortcut};
use crate::store::{self, Host, HostMut, Operand, Origin};
use crate::system::memory;

pub fn copy(source: &impl Host, target: &mut impl HostMut, pointers: Pointers) -> Result<()> {
    let is_shared = if source.mirror().is_held(pointers) {
        // Unless recorded calls are working on the target, the copy is likely to be read on the host.
        target.mirror().is_stale() && takes_snapshot(source) && share(source, target, || store::share_held(source))?
    } else {
        let is_quicker_now = pace::copies_at_once(source.len()) && !source.mirror().is_stale();
        !is_quicker_now && store::may_share(source, target, pointers) && share(source, target, || store::share(source))?
    };
    if is_shared {
        STATS.count_shortcut(Shortcut::SharedCopy, 1);
        return Ok(());
    }
    store::copy_words(source, target, pointers)
}

/// Whether recorded calls may read a held array by way of a snapshot.
pub fn takes_snapshot(array: &impl Host) -> bool {
    may_be_copied(array) && !array.mirror().is_secret() && array.mirror().is_worth_a_snapshot(array.len())
}

/// No copy may outlive what the program wipes, and near a limit on memory there may be no room for one.
pub fn may_be_copied(array: &impl Host) -> bool {
    !array.is_wiped() && !memory::was_tight()
}

/// Returns false if the words have to be copied. `value` gives the source's value, unless the tape has that.
///
/// An array that recorded calls are working on stays on the tape, since it is likely to be the next one's target.
#[inline]
fn share(source: &impl Host, target: &mut impl HostMut, value: impl FnOnce() -> Option<Operand>) -> Result<bool> {
    let (mut tape, len) = (Writer::new(), source.len());
    let node = match tape.node_of(source.mirror()) {
        Some(node) => tape.pin(node),
        None => {
            let is_on_tape = tape.node_in_register(target.mirror()).is_some();
            let Some(operand) = tape.unlocked(value) else { return Ok(false) };
            if !is_on_tape || operand.residues.is_some() {
                drop(tape);
                return store::store_copy(target, source, operand.value).map(|()| true);
            }
            let node = tape.add_stored(operand, 0);
            tape.keep(node)
        }
    };
    let is_rounded = source.mirror().is_rounded();
    let how = Assignment { len, origin: Origin::Copy, is_vouched_for: false, is_rounded, is_for_device: false };
    tape.assign(target, node, how).map(|()| true)
}
