//! The modules of the build script.

pub mod bindings;
pub mod emulator;
pub mod kernels;
mod mirror;
pub mod operations;
mod patch;
mod project;
pub mod seal;
mod seal_source;
mod usage;
mod workspace;

pub use patch::Patch;
pub use workspace::{Workspace, watch};
