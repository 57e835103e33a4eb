//! A thread's use of its own tape during one call.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use parking_lot::MutexGuard;
use smallvec::SmallVec;

use super::registers::{self, Open};
use super::tape::{self, NodeId, Tape};
use crate::error::Result;
use crate::store::{self, HostMut, Mirror, Origin, Register};
use crate::system::tenancy::slot_of_this_thread;

/// Holds the tape's lock. A node that it has pinned stays on the tape even while [`Writer::unlocked`] lets go of that,
/// though a flush may turn the node's call into a stored value.
pub struct Writer {
    tape: MutexGuard<'static, Tape>,
    pins: SmallVec<[NodeId; 8]>,
}

/// How a node becomes an array's value.
#[derive(Clone, Copy)]
pub struct Assignment {
    pub len: usize,
    pub origin: Origin,
    /// The call has seen to the value's transparency.
    pub is_vouched_for: bool,
    /// As [`Mirror::is_rounded`].
    pub is_rounded: bool,
    pub is_for_device: bool,
}

impl Writer {
    #[inline]
    pub fn new() -> Self {
        Self { tape: tape::lock(slot_of_this_thread()), pins: SmallVec::new() }
    }

    /// For work that locks a mirror or runs a job, which the holder of a tape's lock must not.
    pub fn unlocked<T>(&mut self, work: impl FnOnce() -> T) -> T {
        MutexGuard::unlocked(&mut self.tape, work)
    }

    #[inline]
    pub fn pin(&mut self, node: NodeId) -> NodeId {
        self.tape.hold(node);
        self.keep(node)
    }

    /// Makes a pin of a hold that the caller has.
    #[inline]
    pub fn keep(&mut self, node: NodeId) -> NodeId {
        self.pins.push(node);
        node
    }

    /// Ends all pins but the latest, so that they do not make their nodes look shared.
    pub fn unpin_operands(&mut self) {
        let latest = self.pins.pop();
        self.unpin_all();
        self.pins.extend(latest);
    }

    #[inline]
    fn unpin_all(&mut self) {
        self.pins.iter().for_each(|&node| self.tape.release(node));
        self.pins.clear();
    }

    /// The array's register with its index, if that is open on this tape.
    #[inline]
    fn open_register(&self, mirror: &Mirror) -> Option<(Register, usize, NodeId)> {
        let register = mirror.register()?;
        let (slot, index) = registers::locate(register);
        (slot == self.slot).then(|| Some((register, index, self.registers.node(index)?)))?
    }

    /// The node that the array's register holds, if that is open on this tape.
    pub fn node_in_register(&self, mirror: &Mirror) -> Option<NodeId> {
        self.open_register(mirror).map(|(.., node)| node)
    }

    /// The node that is an array's value, if the tape has one. This takes no lock, and writes nothing that is shared.
    #[inline]
    pub fn node_of(&self, mirror: &Mirror) -> Option<NodeId> {
        if mirror.register().is_some() { self.node_in_register(mirror) } else { self.find(mirror.content_id()) }
    }

    /// Makes a pinned node the value of a `target` that does not stay held. On failure, `target` is unchanged.
    #[inline]
    pub fn assign(&mut self, target: &mut impl HostMut, node: NodeId, how: Assignment) -> Result<()> {
        let register = match self.open_register(target.mirror()).filter(|_| how.len <= target.capacity()) {
            Some((register, index, _)) => {
                if how.len != target.len() {
                    target.resize(how.len, false)?;
                }
                self.hold(node);
                let earlier = self.registers.replace(index, node);
                self.release(earlier);
                register
            }
            None => self.add_register(target, node, how)?,
        };
        target.mirror().note_result(register, how.is_vouched_for, how.is_rounded);
        Ok(())
    }

    #[inline(never)]
    fn add_register(&mut self, target: &mut dyn HostMut, node: NodeId, how: Assignment) -> Result<Register> {
        let (home, is_let) = self.unlocked(|| store::await_register(target, how.len, how.origin))?;
        let charged_bytes = if is_let || how.is_for_device { 8 * how.len } else { 0 };
        let open = Open { node: self.hold(node), home, charged_bytes };
        Ok(registers::name(self.slot, self.registers.add(open)))
    }

    /// The content of a node that has been claimed.
    pub fn content(&self, node: NodeId) -> Arc<store::Content> {
        Arc::clone(self[node].value.as_ref().expect("the node has been claimed"))
    }
}

impl Deref for Writer {
    type Target = Tape;

    fn deref(&self) -> &Tape {
        &self.tape
    }
}

impl DerefMut for Writer {
    fn deref_mut(&mut self) -> &mut Tape {
        &mut self.tape
    }
}

impl Drop for Writer {
    #[inline]
    fn drop(&mut self) {
        self.unpin_all();
    }
}
