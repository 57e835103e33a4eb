//! What sealjet keeps for one SEAL context.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use once_cell::sync::OnceCell;
use parking_lot::RwLock;

use crate::backend::cpu::{CpuBackend, Simd};
use crate::backend::gpu::{Device, TableOptions, Tables};
use crate::error::Result;
use crate::math::chain::Chain;
use crate::math::modulus::Modulus;
use crate::math::slots::SlotTables;
use crate::residency::{self, Bounds, Host};
use crate::settings::Policy;

/// The moduli that an array's words are residues of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moduli {
    /// The first so many primes.
    Level(usize),
    Plain,
}

pub struct Context {
    pub chain: Arc<Chain>,
    /// SEAL was built to throw on transparent results.
    pub(super) checks_transparency: bool,
    /// The bounds of a plaintext modulo t, and then those of each number of limbs.
    bounds: Vec<Arc<Bounds>>,
    cpu: Cache<(Simd, Option<NonZeroUsize>), CpuBackend>,
    tables: Cache<(usize, TableOptions), Tables>,
    slot_tables: OnceCell<SlotTables>,
    has_met_full_device: AtomicBool,
}

/// A value that is built anew when the settings that it depends on change.
struct Cache<Key, Value>(RwLock<Option<(Key, Arc<Value>)>>);

impl<Key: PartialEq, Value> Cache<Key, Value> {
    fn get(&self, key: Key, build: impl FnOnce() -> Value) -> Arc<Value> {
        let find = |entry: &Option<(Key, Arc<Value>)>| {
            entry.as_ref().filter(|entry| entry.0 == key).map(|entry| Arc::clone(&entry.1))
        };
        if let Some(value) = find(&self.0.read()) {
            return value;
        }
        let mut entry = self.0.write();
        find(&entry).unwrap_or_else(|| Arc::clone(&entry.insert((key, Arc::new(build()))).1))
    }
}

impl Context {
    pub fn new(chain: Chain, checks_transparency: bool) -> Self {
        let plain = chain.plain_modulus.iter().map(Modulus::value).collect();
        let levels = (1..=chain.primes.len()).map(|limbs| chain.moduli(limbs).map(Modulus::value).collect());
        let (run, first_prime) = (chain.degree(), chain.modulus(0).value());
        let bounds = std::iter::once(plain).chain(levels).map(|moduli| Arc::new(Bounds { moduli, run, first_prime }));
        Self {
            bounds: bounds.collect(),
            chain: Arc::new(chain),
            checks_transparency,
            cpu: Cache(RwLock::new(None)),
            tables: Cache(RwLock::new(None)),
            slot_tables: OnceCell::new(),
            has_met_full_device: AtomicBool::new(false),
        }
    }

    pub(super) fn bounds(&self, moduli: Moduli) -> &Arc<Bounds> {
        match moduli {
            Moduli::Plain => &self.bounds[0],
            Moduli::Level(limbs) => &self.bounds[limbs],
        }
    }

    /// Whether every word of `array` is below its modulus, with `limbs` primes or for `None` with t.
    pub fn is_reduced(&self, array: &dyn Host, limbs: Option<usize>, policy: Policy) -> Result<bool> {
        residency::is_within(array, self.bounds(limbs.map_or(Moduli::Plain, Moduli::Level)), policy.pointers)
    }

    /// Keeps the tables of the context's first CKKS encoder, and returns whether this encoder's are the same.
    pub fn adopt_slot_tables(&self, tables: SlotTables) -> bool {
        self.slot_tables.try_insert(tables).map_or_else(|(kept, tables)| *kept == tables, |_| true)
    }

    pub(super) fn slot_tables(&self) -> &SlotTables {
        self.slot_tables.get().expect("an encoder hands over its tables before its first call")
    }

    pub(super) fn cpu(&self, policy: Policy) -> Arc<CpuBackend> {
        let simd = policy.simd.unwrap_or_else(Simd::best);
        self.cpu.get((simd, policy.threads), || CpuBackend::new(Arc::clone(&self.chain), simd, policy.threads))
    }

    pub(super) fn tables(&self, device: &'static Device, policy: Policy) -> Arc<Tables> {
        let has_room = || {
            !self.has_met_full_device.load(Ordering::Relaxed) && Tables::has_room_for_full_twiddles(&self.chain, device)
        };
        let options = TableOptions {
            full_twiddles: policy.full_twiddles.unwrap_or_else(has_room),
            floating: policy.floating.unwrap_or(device.properties().has_fast_fp64),
        };
        self.tables
            .get((std::ptr::from_ref(device).addr(), options), || Tables::new(Arc::clone(&self.chain), device, options))
    }

    /// Turns `auto` twiddles to the memory mode. Returns true only the first time, when a retry with the smaller
    /// tables may fit.
    pub(super) fn note_full_device(&self) -> bool {
        !self.has_met_full_device.swap(true, Ordering::Relaxed)
    }
}
