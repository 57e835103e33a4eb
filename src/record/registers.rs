//! The arrays whose values are on a tape. A call that overwrites one only points its register at another node.

use std::num::NonZeroU32;
use std::sync::Arc;

use slab::Slab;

use super::tape::NodeId;
use crate::store::{Home, Register, Value};
use crate::system::tenancy::SLOTS;

pub struct Registers {
    all: Slab<Entry>,
    /// The registers that are open, in no order.
    open: Vec<usize>,
    charged_bytes: usize,
}

pub enum Entry {
    Open {
        open: Open,
        /// The register's place in the list of open ones.
        place: usize,
    },
    /// The value has left the tape, and waits here until the array is next used.
    Closed(Value),
}

/// A register that holds a node.
pub struct Open {
    pub node: NodeId,
    /// The array's offer, which goes to the value when the register is closed.
    pub home: Home,
    /// The size of a result that cannot be stored in the array's own memory, or zero.
    pub charged_bytes: usize,
}

pub fn name(slot: usize, index: usize) -> Register {
    let number = u32::try_from(index * SLOTS + slot + 1).ok().and_then(NonZeroU32::new);
    Register(number.expect("a tape has fewer than 2^27 arrays"))
}

/// The slot of the register's tape, and its index there.
pub fn locate(register: Register) -> (usize, usize) {
    let number = register.0.get() as usize - 1;
    (number % SLOTS, number / SLOTS)
}

impl Registers {
    pub const fn new() -> Self {
        Self { all: Slab::new(), open: Vec::new(), charged_bytes: 0 }
    }

    pub fn charged_bytes(&self) -> usize {
        self.charged_bytes
    }

    pub fn add(&mut self, open: Open) -> usize {
        self.charged_bytes += open.charged_bytes;
        let index = self.all.insert(Entry::Open { open, place: self.open.len() });
        self.open.push(index);
        index
    }

    /// `None` if the register is closed.
    pub fn node(&self, index: usize) -> Option<NodeId> {
        if let Entry::Open { open, .. } = &self.all[index] { Some(open.node) } else { None }
    }

    /// Points an open register at `node`, and returns the node that it had.
    pub fn replace(&mut self, index: usize, node: NodeId) -> NodeId {
        let Entry::Open { open, .. } = &mut self.all[index] else { unreachable!("the register is open") };
        std::mem::replace(&mut open.node, node)
    }

    pub fn open(&self) -> &[usize] {
        &self.open
    }

    /// Gives an open register its `value`. The caller releases the node that the register had.
    pub fn close(&mut self, index: usize, value: Value) {
        let content = Arc::clone(&value);
        let entry = std::mem::replace(&mut self.all[index], Entry::Closed(value));
        self.unlist(&entry);
        let Entry::Open { open, .. } = entry else { unreachable!("the register is open") };
        content.offer_home(open.home);
    }

    /// The caller releases the node of a register that was open.
    pub fn remove(&mut self, index: usize) -> Entry {
        let entry = self.all.remove(index);
        self.unlist(&entry);
        entry
    }

    /// Takes a register off the list of open ones, if it is on that.
    fn unlist(&mut self, entry: &Entry) {
        let &Entry::Open { ref open, place } = entry else { return };
        self.open.swap_remove(place);
        if let Some(Entry::Open { place: moved, .. }) = self.open.get(place).map(|&index| &mut self.all[index]) {
            *moved = place;
        }
        self.charged_bytes -= open.charged_bytes;
    }
}
