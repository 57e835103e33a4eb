//! What sealjet keeps for one SEAL context, or for one plan.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use once_cell::sync::OnceCell;
use parking_lot::RwLock;

use crate::backend::cpu::{CpuBackend, Simd};
use crate::backend::gpu::{Device, TableOptions, Tables};
use crate::error::Result;
use crate::ir::Moduli;
use crate::math::chain::Chain;
use crate::math::first_root::FirstRoot;
use crate::math::modulus::Modulus;
use crate::math::primes::NttPrime;
use crate::math::slots::SlotTables;
use crate::settings::Policy;
use crate::store::{self, Bounds, Host};

pub struct Context {
    /// No other context of the process has this number, so programs are cached under it.
    pub serial: u64,
    pub chain: Arc<Chain>,
    /// SEAL was built to throw on transparent results.
    pub checks_transparency: bool,
    pub first_root: FirstRoot,
    /// The bounds of a plaintext modulo t, and then those of each number of limbs.
    bounds: Vec<Arc<Bounds>>,
    cpu: Cache<(Simd, Option<NonZeroUsize>), CpuBackend>,
    tables: Cache<TableOptions, Tables>,
    slot_tables: OnceCell<SlotTables>,
    /// By the logarithm of the factor by which their degree is smaller.
    subrings: Vec<OnceCell<Option<Arc<Context>>>>,
    has_met_full_device: AtomicBool,
}

/// For each device, or for `None` the CPU, a value that is built anew when the settings that it depends on change.
struct Cache<Key, Value>(RwLock<Vec<(usize, Key, Arc<Value>)>>);

impl<Key: PartialEq, Value> Cache<Key, Value> {
    fn get(&self, device: Option<&Device>, key: Key, build: impl FnOnce() -> Value) -> Arc<Value> {
        let owner = device.map_or(0, Device::id);
        let find = |entries: &[(usize, Key, Arc<Value>)]| {
            entries.iter().find(|entry| entry.0 == owner && entry.1 == key).map(|entry| Arc::clone(&entry.2))
        };
        if let Some(value) = find(&self.0.read()) {
            return value;
        }
        let mut entries = self.0.write();
        find(&entries).unwrap_or_else(|| {
            let value = Arc::new(build());
            entries.retain(|entry| entry.0 != owner);
            entries.push((owner, key, Arc::clone(&value)));
            value
        })
    }
}

impl Context {
    pub fn new(chain: Chain, checks_transparency: bool) -> Self {
        static CONTEXTS: AtomicU64 = AtomicU64::new(0);
        let plain = chain.plain_modulus.iter().map(Modulus::value).collect();
        let levels = (1..=chain.primes.len()).map(|limbs| chain.moduli(limbs).map(Modulus::value).collect());
        let (run, first_prime) = (chain.degree(), chain.modulus(0).value());
        let bounds = std::iter::once(plain).chain(levels).map(|moduli| Bounds { moduli, run, first_prime }.intern());
        Self {
            serial: CONTEXTS.fetch_add(1, Ordering::Relaxed),
            bounds: bounds.collect(),
            first_root: FirstRoot::new(&chain),
            subrings: vec![OnceCell::new(); chain.log_degree as usize],
            chain: Arc::new(chain),
            checks_transparency,
            cpu: Cache(RwLock::default()),
            tables: Cache(RwLock::default()),
            slot_tables: OnceCell::new(),
            has_met_full_device: AtomicBool::new(false),
        }
    }

    pub fn bounds(&self, moduli: Moduli) -> &Arc<Bounds> {
        match moduli {
            Moduli::Plain => &self.bounds[0],
            Moduli::Level(limbs) => &self.bounds[limbs],
        }
    }

    /// Whether every word of `array` is below its modulus, with `limbs` primes or for `None` with t.
    pub fn is_reduced(&self, array: &dyn Host, limbs: Option<usize>, policy: Policy) -> Result<bool> {
        store::is_within(array, self.bounds(limbs.map_or(Moduli::Plain, Moduli::Level)), policy.pointers)
    }

    /// Keeps the tables of the context's first CKKS encoder, and returns whether this encoder's are the same.
    pub fn adopt_slot_tables(&self, tables: SlotTables) -> bool {
        self.slot_tables.try_insert(tables).map_or_else(|(kept, tables)| *kept == tables, |_| true)
    }

    pub fn slot_tables(&self) -> &SlotTables {
        self.slot_tables.get().expect("an encoder hands over its tables before its first call")
    }

    /// The context of the polynomials in `x^(2^log_run)`, in which one period of a message is encoded. `None` if the
    /// encoder's order of slots does not allow that.
    pub fn subring(&self, log_run: u32) -> Option<&Arc<Self>> {
        let build = || {
            let prime = |prime: &NttPrime| NttPrime { root: prime.modulus.pow(prime.root, 1 << log_run), ..*prime };
            let (log_degree, primes) = (self.chain.log_degree - log_run, self.chain.primes.iter().map(prime).collect());
            let subring = Self::new(Chain { log_degree, primes, ..*self.chain }, self.checks_transparency);
            subring.adopt_slot_tables(self.slot_tables().of_period(log_run)?);
            Some(Arc::new(subring))
        };
        self.subrings[log_run as usize].get_or_init(build).as_ref()
    }

    pub fn cpu(&self, policy: Policy) -> Arc<CpuBackend> {
        let simd = policy.simd.unwrap_or_else(Simd::best);
        self.cpu.get(None, (simd, policy.threads), || CpuBackend::new(Arc::clone(&self.chain), simd, policy.threads))
    }

    pub fn tables(&self, device: &'static Device, policy: Policy) -> Arc<Tables> {
        let has_room = || {
            !self.has_met_full_device.load(Ordering::Relaxed) && Tables::has_room_for_full_twiddles(&self.chain, device)
        };
        let options = TableOptions {
            full_twiddles: policy.full_twiddles.unwrap_or_else(has_room),
            floating: policy.floating.unwrap_or(device.properties().has_fast_fp64),
        };
        self.tables.get(Some(device), options, || Tables::new(Arc::clone(&self.chain), device, options))
    }

    /// Turns `auto` twiddles to the memory mode. Returns true only the first time, when a retry with the smaller
    /// tables may fit.
    pub fn note_full_device(&self) -> bool {
        !self.has_met_full_device.swap(true, Ordering::Relaxed)
    }
}
