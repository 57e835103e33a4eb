//! Whether the program wipes its own ciphertexts and plaintexts, so that sealjet has to wipe its copies too.
//!
//! The words of one call pass through blocks that all calls share. So from the first call on an array in one of SEAL's
//! wiping pools, every block is wiped when it is let go of, for the rest of the process.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static IS_ON: AtomicBool = AtomicBool::new(false);

pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

pub fn turn_on() {
    if !is_on() {
        IS_ON.store(true, Relaxed);
    }
}
