//! The operations on public words as plain data, and what the host can tell of their results without computing them.

mod follow;
mod graph;
mod message;
mod op;
mod shadow;
mod witness;

pub use self::follow::{can_follow, follow};
pub use self::graph::{Call, Flags, Graph, Id, NONE, Node, PackedNode, Signature};
pub use self::message::Message;
pub use self::op::{Data, Details, Instruction, Moduli, Op, cpu_cost};
pub use self::shadow::{Operands, Shadow};
pub use self::witness::{Leading, Witness};
