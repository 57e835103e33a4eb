//! Stands in for SEAL's array, and tells loom of each access to its words.
#![allow(unsafe_code)]

use std::sync::Arc;

use loom::cell::UnsafeCell;

use super::mirror::{self, Host, HostMut, Mirror};
use super::room::Memory;
use crate::error::Result;
use crate::settings::Pointers;

#[derive(Default)]
pub struct Array {
    mirror: Mirror,
    words: Arc<Words>,
    len: usize,
}

#[derive(Default)]
struct Words(UnsafeCell<Vec<u64>>);

// SAFETY: loom panics unless every write is ordered with every other access.
unsafe impl Sync for Words {}

impl Words {
    fn read(&self) -> &[u64] {
        // SAFETY: as above.
        self.0.with(|words| unsafe { &*words })
    }
}

/// An array's words with their number.
struct Allocation(Arc<Words>, usize);

impl Memory for Allocation {
    fn capacity(&self) -> usize {
        self.1
    }

    fn words(&self, len: usize) -> &[u64] {
        &self.0.read()[..len]
    }

    fn words_mut(&mut self, len: usize) -> &mut [u64] {
        // SAFETY: loom panics unless every other access is ordered with this write.
        self.0.0.with_mut(|words| &mut (unsafe { &mut *words })[..len])
    }
}

impl Array {
    /// As the inline accessors of `cpp/include/sealjet/detail/mirror.h` do it: with no lock, unless a flag asks.
    pub fn read(&self) -> &[u64] {
        if self.mirror.is_stale() {
            mirror::access(self, false, false, Pointers::Stable).unwrap();
        }
        self.words()
    }
}

impl Host for Array {
    fn mirror(&self) -> &Mirror {
        &self.mirror
    }

    fn len(&self) -> usize {
        self.len
    }

    fn words(&self) -> &[u64] {
        self.words.read()
    }

    fn memory(&self) -> Box<dyn Memory> {
        Box::new(Allocation(Arc::clone(&self.words), self.len))
    }

    fn overwrite(&self, write: &mut dyn FnMut(&mut [u64]) -> Result<()>) -> Result<()> {
        write(Allocation(Arc::clone(&self.words), self.len).words_mut(self.len))
    }
}

impl HostMut for Array {
    fn capacity(&self) -> usize {
        self.len
    }

    fn words_mut(&mut self) -> &mut [u64] {
        // SAFETY: `&mut self` excludes every other access.
        self.words.0.with_mut(|words| unsafe { &mut *words })
    }

    fn resize(&mut self, len: usize, _keeps_words: bool) -> Result<()> {
        if len != self.len {
            // SAFETY: as above.
            self.words.0.with_mut(|words| unsafe { &mut *words }.resize(len, 0));
        }
        self.len = len;
        Ok(())
    }
}
