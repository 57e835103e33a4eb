//! The shape of some recorded calls, with no words, addresses or scalars in it. Equal graphs compile to one program.

use smallvec::SmallVec;

use super::op::Op;
use crate::backend::Shape;

/// A node's place in its graph. A program numbers its temporaries on from the last node.
pub type Id = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub op: Op,
    /// The shape of the first operand, or of the result if there is no operand.
    pub shape: Shape,
    /// The main operand, and then the inputs. A square has its operand twice.
    pub operands: SmallVec<[Id; 2]>,
    /// The place of the call's context among those of the graph.
    pub context: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Node {
    /// `None` for an input, whose words are stored already.
    pub call: Option<Call>,
    /// How often the node is an operand within the graph.
    pub uses: u32,
    /// Something outside the graph depends on the node too.
    pub is_shared: bool,
    /// The program has to store the node's words.
    pub is_wanted: bool,
}

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Graph {
    /// Operands come before their users.
    pub nodes: Vec<Node>,
    /// The serial number of each context that has a call here.
    pub contexts: SmallVec<[u64; 2]>,
}

impl Node {
    /// Whether nothing but its one user will ever need the node.
    pub fn is_private(&self) -> bool {
        self.uses == 1 && !self.is_shared && !self.is_wanted
    }
}
