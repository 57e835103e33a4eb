//! The memory of one of SEAL's arrays, as a place in which a content keeps its words.
//!
//! An array that is up to date lends its room to its own content, so no operand is copied. A stale array has no use for
//! its room, and offers it as a home to the content that it is waiting for, so a result takes no memory beside stock's.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Weak};

use super::own_words::OwnWords;
use super::sync::Mutex;

/// An array's allocation. Its mirror ends every lease before anything else writes, moves or frees that.
pub trait Memory: Send + Sync {
    fn capacity(&self) -> usize;
    fn words(&self, len: usize) -> &[u64];
    /// Only for the memory of a stale array.
    fn words_mut(&mut self, len: usize) -> &mut [u64];
}

pub struct Room<Tenant>(Mutex<State<Tenant>>);

struct State<Tenant> {
    /// `None` while a lease has it.
    memory: Option<Box<dyn Memory>>,
    tenant: Weak<Tenant>,
    /// The number of the one offer that may still be taken up.
    offer: u64,
}

/// A stale array's offer of its room.
pub struct Home<Tenant> {
    room: Arc<Room<Tenant>>,
    offer: u64,
}

pub struct Lease<Tenant> {
    room: Arc<Room<Tenant>>,
    /// `None` only while the lease is dropped.
    memory: Option<Box<dyn Memory>>,
    len: usize,
}

/// A content's words on the host.
pub enum HostWords<Tenant> {
    Leased(Lease<Tenant>),
    Own(OwnWords),
}

impl<Tenant> Room<Tenant> {
    pub fn new(memory: Box<dyn Memory>) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State { memory: Some(memory), tenant: Weak::new(), offer: 0 })))
    }

    /// Withdraws any earlier offer. Also returns whether the room is let, so that the home is not free yet.
    pub fn offer(self: &Arc<Self>) -> (Home<Tenant>, bool) {
        let mut state = self.0.lock();
        state.offer += 1;
        (Home { room: Arc::clone(self), offer: state.offer }, state.memory.is_none())
    }

    /// Withdraws any offer, and returns the tenant if the room is let.
    pub fn withdraw(&self) -> Option<Weak<Tenant>> {
        let mut state = self.0.lock();
        state.offer += 1;
        state.memory.is_none().then(|| state.tenant.clone())
    }

    /// For an array that is up to date, whose room only its own content ever leases: lets its `len` words to that.
    pub fn lend(self: &Arc<Self>, tenant: &Arc<Tenant>, len: usize) -> HostWords<Tenant> {
        self.lease(&mut self.0.lock(), tenant, len).expect("an array empties its room before it is brought up to date")
    }

    fn lease(
        self: &Arc<Self>,
        state: &mut State<Tenant>,
        tenant: &Arc<Tenant>,
        len: usize,
    ) -> Option<HostWords<Tenant>> {
        let memory = Some(state.memory.take_if(|memory| memory.capacity() >= len)?);
        state.tenant = Arc::downgrade(tenant);
        Some(HostWords::Leased(Lease { room: Arc::clone(self), memory, len }))
    }
}

impl<Tenant> Home<Tenant> {
    pub fn is_on_offer(&self) -> bool {
        self.room.0.lock().offer == self.offer
    }

    /// Room for `len` unspecified words, if the home is on offer and free.
    pub fn take(&self, tenant: &Arc<Tenant>, len: usize) -> Option<HostWords<Tenant>> {
        let mut state = self.room.0.lock();
        (state.offer == self.offer).then(|| self.room.lease(&mut state, tenant, len))?
    }

    /// The room's present tenant, if only that keeps the home from being taken.
    pub fn occupant(&self) -> Option<Weak<Tenant>> {
        let state = self.room.0.lock();
        (state.offer == self.offer && state.memory.is_none()).then(|| state.tenant.clone())
    }

    pub fn room(&self) -> &Arc<Room<Tenant>> {
        &self.room
    }
}

impl<Tenant> Clone for Home<Tenant> {
    fn clone(&self) -> Self {
        Self { room: Arc::clone(&self.room), offer: self.offer }
    }
}

impl<Tenant> Drop for Lease<Tenant> {
    fn drop(&mut self) {
        let mut state = self.room.0.lock();
        (state.memory, state.tenant) = (self.memory.take(), Weak::new());
    }
}

impl<Tenant> HostWords<Tenant> {
    pub fn are_in(&self, room: &Arc<Room<Tenant>>) -> bool {
        matches!(self, Self::Leased(lease) if Arc::ptr_eq(&lease.room, room))
    }

    pub fn truncate(&mut self, len: usize) {
        match self {
            Self::Leased(lease) => lease.len = lease.len.min(len),
            Self::Own(words) => words.truncate(len),
        }
    }
}

impl<Tenant> Deref for HostWords<Tenant> {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        match self {
            Self::Leased(Lease { memory, len, .. }) => memory.as_ref().map_or(&[], |memory| memory.words(*len)),
            Self::Own(words) => words,
        }
    }
}

impl<Tenant> DerefMut for HostWords<Tenant> {
    fn deref_mut(&mut self) -> &mut [u64] {
        match self {
            Self::Leased(Lease { memory, len, .. }) => memory.as_mut().map_or(&mut [], |memory| memory.words_mut(*len)),
            Self::Own(words) => words,
        }
    }
}
