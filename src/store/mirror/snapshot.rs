//! Lets calls be recorded on an array that the program holds a pointer into, as long as they only read it.
//!
//! They read a copy of its words instead. The array keeps that *snapshot*, with all that devices have made of it, and
//! each later call compares the two. So a write is noticed however it was made. Where the kernel can tell that pages
//! have not been written, those are not compared.

use super::*;
use crate::backend::cpu::are_equal;

/// A comparison of fewer words takes less time than recording a call does.
const LEAST_WORDS: usize = 1024;

impl Mirror {
    /// Whether a call may be recorded on this held array of `len` words. Not the first since the program took a pointer:
    /// that is often the only one, and would not repay a snapshot.
    pub fn is_worth_a_snapshot(&self, len: usize) -> bool {
        if len < LEAST_WORDS {
            return false;
        }
        if self.has(SNAPSHOT) {
            return true;
        }
        // The accessors drop this content, which stands for nothing else, when they give out a pointer to write through.
        let mut locked = self.lock();
        let is_first_use = locked.track();
        // No tape may take the content for the array's words.
        self.content_id.store(0, Ordering::Relaxed);
        !is_first_use && host_cache::charge_copy(8 * len).is_some()
    }
}

/// The present words of a held array as a value, within `bounds` if it has any yet. If the array `keeps` it, later calls
/// share that value until the words change. The present call may have `compared` a snapshot with its array already.
fn snapshot(array: &dyn Host, bounds: Option<&Arc<Bounds>>, keeps: bool, compared: Option<&Value>) -> Result<Value> {
    let mirror = array.mirror();
    let earlier = mirror.lock().links.content.as_ref().filter(|_| mirror.has(SNAPSHOT)).map(Content::hold);
    let is_usable = |earlier: &Value| bounds.is_none_or(|bounds| earlier.may_be_within(bounds));
    let is_current =
        |earlier: &Value| compared.is_some_and(|it| Arc::ptr_eq(it, earlier)) || is_unchanged(array, earlier);
    if let Some(earlier) = earlier.filter(|earlier| is_usable(earlier) && is_current(earlier)) {
        STATS.count_shortcut(Shortcut::UnchangedOperand, 1);
        return Ok(earlier);
    }
    let charge = keeps.then(|| host_cache::charge_copy(8 * array.len())).flatten();
    let (is_kept, value) = (charge.is_some(), Value::copy_of(array.words(), charge)?);
    if mirror.is_rounded() {
        value.set_shadow(Shadow::LOST);
    }
    let mut locked = mirror.lock();
    if is_kept {
        locked.link(Link::Snapshot(value.hold()));
    } else if mirror.has(SNAPSHOT) {
        locked.link(Link::Untracked);
    }
    Ok(value)
}

pub(super) fn is_unchanged(array: &dyn Host, snapshot: &Value) -> bool {
    let (words, mut watch) = (array.words(), snapshot.watch());
    let Some(copy) = snapshot.on_host().ok().filter(|copy| copy.len() == words.len()) else { return false };
    let are_same = |first: usize, end: usize| {
        bulk::all(&words[first..end], |offset, piece| are_equal(piece, &copy[first + offset..][..piece.len()]))
    };
    // Another thread may have replaced the snapshot by now, and protected the pages again for the new one.
    let is_latest = || array.mirror().lock().links.content.as_ref().is_some_and(|own| Arc::ptr_eq(own, snapshot));
    if let Some(unwritten) = watch.unwritten(words).filter(|_| is_latest()) {
        STATS.count_shortcut(Shortcut::UnwrittenPages, 1);
        return are_same(0, unwritten.start) && are_same(unwritten.end, words.len());
    }
    let is_unchanged = are_same(0, words.len());
    if is_unchanged {
        watch.note_equal(words);
        snapshot.set_watch(watch);
    }
    is_unchanged
}

/// As [`operand`], for a held array.
pub fn held_operand(
    array: &dyn Host,
    bounds: &Arc<Bounds>,
    keeps: bool,
    compared: Option<&Value>,
) -> Result<Option<Operand>> {
    let value = snapshot(array, Some(bounds), keeps, compared)?;
    Ok(match value.admit(bounds, (None, true), || None)? {
        Admission::Within(operand) => Some(operand),
        Admission::Unreduced => None,
        // Another thread has just used the snapshot in another layout.
        Admission::OtherBounds => return held_operand(array, bounds, false, None),
    })
}

/// As [`share`], for a held array.
pub fn share_held(source: &dyn Host) -> Option<Operand> {
    let value = snapshot(source, None, true, None).ok()?;
    value.share(source.len(), None::<fn() -> _>)
}
