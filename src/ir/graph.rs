//! The shape of some recorded calls, with no words, addresses or scalars in it. Equal graphs compile to one program.
//!
//! A [`Graph`] is packed, so that making it and comparing it take a few instructions for each call. The rewrite rules
//! read its [`Node`]s instead.

use std::hash::{Hash, Hasher};

use bitflags::bitflags;
use bytemuck::{Pod, Zeroable};
use smallvec::SmallVec;

use super::op::Op;
use crate::backend::Shape;
use crate::operation::Operation;
use crate::stats::Outcome;

/// A node's place in its graph. A program numbers its temporaries on from the last node.
pub type Id = usize;

/// Stands for an operand that a call does not have, and for the signature of an input.
pub const NONE: u32 = u32::MAX;

/// All that calls can have in common, which is everything but their operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub op: Op,
    /// The shape of the first operand, or of the result if there is no operand.
    pub shape: Shape,
    /// How the statistics have counted the call, before it was known where it would run.
    pub counted: Option<(Operation, Outcome)>,
}

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
    #[repr(transparent)]
    pub struct Flags: u16 {
        /// Something outside the graph depends on the call too.
        const SHARED = 1;
        /// The program has to store the call's result.
        const WANTED = 2;
        /// SEAL's transparency check of the call's result has been put off.
        const NEEDS_CHECK = 4;
        /// The check of this node or of one before it has been put off.
        const AWAITS_CHECK = 8;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct PackedNode {
    /// A place among the graph's signatures.
    pub signature: u32,
    /// A square has its operand twice. The second of a key switch is a place among the graph's keys.
    pub operands: [u32; 2],
    /// How often the node is an operand within the graph, if it is a call.
    pub uses: u16,
    pub flags: Flags,
}

#[derive(Clone, Debug, Default, Eq)]
pub struct Graph {
    /// Operands come before their users.
    pub nodes: Vec<PackedNode>,
    /// Each with the place of its context.
    pub signatures: SmallVec<[(Signature, usize); 4]>,
    /// For each key switch, the number of its key's entries and then their nodes.
    pub keys: Vec<u32>,
    /// The serial number of each context that has a call here.
    pub contexts: SmallVec<[u64; 2]>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub op: Op,
    pub shape: Shape,
    /// The main operand, and then the inputs.
    pub operands: SmallVec<[Id; 2]>,
    pub context: usize,
}

/// A node as [`PackedNode`] and [`Flags`] describe it.
#[derive(Clone, Debug, Default)]
pub struct Node {
    /// `None` for an input, whose words are stored already.
    pub call: Option<Call>,
    pub uses: u32,
    pub is_shared: bool,
    pub is_wanted: bool,
}

impl PackedNode {
    pub const INPUT: Self = Self { signature: NONE, operands: [NONE; 2], uses: 0, flags: Flags::empty() };
}

impl Graph {
    pub fn is_input(&self, id: Id) -> bool {
        self.nodes.get(id).is_some_and(|node| node.signature == NONE)
    }

    /// With the place of its context. `None` for an input or a temporary.
    pub fn signature(&self, id: Id) -> Option<&(Signature, usize)> {
        self.signatures.get(self.nodes.get(id)?.signature as usize)
    }

    pub fn has(&self, id: Id, flags: Flags) -> bool {
        self.nodes[id].flags.contains(flags)
    }

    pub fn call(&self, id: Id) -> Option<Call> {
        let (&(Signature { op, shape, .. }, context), operands) = (self.signature(id)?, &self.nodes[id].operands);
        let key = || &self.keys[operands[1] as usize + 1..][..self.keys[operands[1] as usize] as usize];
        let inputs = if op.switches_keys() { key() } else { &operands[1..] };
        let operands = operands[..1].iter().chain(inputs).filter(|&&id| id != NONE).map(|&id| id as Id).collect();
        Some(Call { op, shape, operands, context })
    }

    pub fn unpack(&self) -> Vec<Node> {
        let node = |id: Id| Node {
            call: self.call(id),
            uses: self.nodes[id].uses.into(),
            is_shared: self.has(id, Flags::SHARED),
            is_wanted: self.has(id, Flags::WANTED),
        };
        (0..self.nodes.len()).map(node).collect()
    }

    fn parts(&self) -> impl Hash + Eq {
        (bytemuck::cast_slice::<_, u8>(&self.nodes), &self.signatures, &self.keys, &self.contexts)
    }
}

impl PartialEq for Graph {
    fn eq(&self, other: &Self) -> bool {
        self.parts() == other.parts()
    }
}

impl Hash for Graph {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.parts().hash(state);
    }
}

impl Node {
    /// Whether nothing but its one user will ever need the node.
    pub fn is_private(&self) -> bool {
        self.uses == 1 && !self.is_shared && !self.is_wanted
    }
}
