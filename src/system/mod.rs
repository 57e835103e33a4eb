//! What sealjet asks of the operating system, in ways that leave the program's own use of it alone.
#![allow(unsafe_code)]

pub mod flag;
pub mod handlers;
pub mod limits;
pub mod memory;
mod reserve;
pub mod rounding;
pub mod sanitizer;
pub mod tenancy;
pub mod threads;
pub mod wiping;
pub mod written_pages;
