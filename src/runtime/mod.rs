//! The process's settings and devices.

pub mod devices;
pub mod gate;
pub mod machine;
mod report;
pub mod start;

use std::cell::Cell;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use once_cell::sync::Lazy;
use parking_lot::{RwLock, RwLockWriteGuard};

use self::report::Origin;
use crate::backend::cpu::bulk;
use crate::backend::gpu::Device;
use crate::error::{Error, Result};
use crate::interner::Interner;
use crate::settings::{BackendChoice, NAMES, Policy, Report, Settings, simd_name};
use crate::stats::{STATS, Statistics};
use crate::store;

/// A GPU that was too full to start is tried again after a pause, which doubles from the first to the second of these.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(64)];

/// The settings that a call runs under, with the state of the device that they name.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Setup {
    pub policy: Policy,
    pub device: DeviceState,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum DeviceState {
    #[default]
    NotStarted,
    /// `auto` is opening it, and computes on the CPU meanwhile.
    Starting,
    /// There is at least one.
    Ready(&'static [&'static Device]),
    /// `auto` tried it, and goes on without.
    Unavailable,
    /// It had no room for a context. Calls run on the CPU until [`retry_gpu`] finds room.
    Full { retry_at: Instant, pause: Duration },
}

impl Setup {
    pub fn intern(self) -> &'static Self {
        static ALL: Interner<Setup> = Interner::new();
        ALL.intern(self)
    }

    /// Those that have been started, whether or not they are still usable.
    #[inline]
    pub fn devices(&self) -> &'static [&'static Device] {
        if let DeviceState::Ready(devices) = self.device { devices } else { &[] }
    }
}

struct State {
    settings: Settings,
    device: DeviceState,
    report_origin: Origin,
    /// Environment variables with values that were refused, until `configure` replaces them.
    refused: Vec<(&'static str, Error)>,
}

static STATE: Lazy<RwLock<State>> = Lazy::new(|| {
    let mut settings = Settings::default();
    let read = |name: &'static str| {
        let value = std::env::var_os(name)?;
        settings.set(name, &value.to_string_lossy()).err().map(|error| (name, error))
    };
    let refused = NAMES.into_iter().filter_map(read).collect();
    publish(&settings);
    RwLock::new(State { settings, device: DeviceState::NotStarted, report_origin: Origin::here(), refused })
});

pub fn has_read_environment() -> bool {
    Lazy::get(&STATE).is_some()
}

/// Hands on the settings that apply outside any call.
fn publish(settings: &Settings) {
    bulk::set_threads(settings.policy.threads);
    store::host_cache::set_cap(settings.host_cache);
    if store::host_cache::is_over_cap() {
        store::derived::drop_all(None);
    }
}

/// Counts the changes of [`STATE`], so that a thread can tell without a lock whether its copy is still right.
static VERSION: AtomicU64 = AtomicU64::new(0);

thread_local!(static SEEN: Cell<Option<(u64, &'static Setup)>> = const { Cell::new(None) });

fn change_state() -> RwLockWriteGuard<'static, State> {
    let state = STATE.write();
    VERSION.fetch_add(1, Ordering::Relaxed);
    state
}

/// Opens the devices of `policy`. If all are full, they are left alone for `pause`.
fn open_unless_full(policy: Policy, pause: Duration) -> Result<DeviceState> {
    match devices::open(policy) {
        Ok(devices) => Ok(ready(devices, policy)),
        Err(error) if error.is_full_device() => {
            STATS.note_device_unavailable(Some(error.to_string()));
            Ok(DeviceState::Full { retry_at: Instant::now() + pause, pause })
        }
        Err(error) => Err(error),
    }
}

/// Checks that the machine has what `policy` asks for by name, and starts it.
fn start_named(policy: Policy) -> Result<DeviceState> {
    if let Some(simd) = policy.simd.filter(|simd| !simd.is_supported()) {
        let what = format!("SEALJET_SIMD={}", simd_name(simd));
        return Err(Error::Unavailable { what, cause: "this processor lacks the instructions; use auto".into() });
    }
    let devices = match policy.backend {
        BackendChoice::Cuda | BackendChoice::Emulated => return open_unless_full(policy, RETRY_PAUSES[0]),
        BackendChoice::Auto => devices::if_open(policy),
        BackendChoice::Cpu | BackendChoice::Off => None,
    };
    Ok(devices.map_or(DeviceState::NotStarted, |devices| ready(devices, policy)))
}

fn ready(devices: Vec<&'static Device>, policy: Policy) -> DeviceState {
    static LISTS: Interner<Vec<&Device>> = Interner::new();
    for device in &devices {
        device.set_memory_cap(policy.device_memory);
        if device.bytes_over_cap() > 0 {
            device.trim(0);
            // What cannot be evicted now is evicted by the next call that needs room.
            let _ = store::evict(device, device.bytes_over_cap());
            device.trim(0);
        }
    }
    DeviceState::Ready(LISTS.intern(devices))
}

/// Reports refused environment variables, and starts a backend that is named there. Each new context calls this.
pub fn check_environment() -> Result<()> {
    let _gate = gate::enter();
    let mut state = change_state();
    if let Some((_, error)) = state.refused.first() {
        return Err(error.clone());
    }
    if let DeviceState::NotStarted = state.device {
        state.device = start_named(state.settings.policy)?;
    }
    Ok(())
}

#[inline]
pub fn current() -> &'static Setup {
    match SEEN.get() {
        Some((version, setup)) if version == VERSION.load(Ordering::Relaxed) && !gate::is_abandoned() => setup,
        _ => read_setup(),
    }
}

#[cold]
fn read_setup() -> &'static Setup {
    if gate::is_abandoned() {
        // SEAL's own code takes none of our locks.
        static OFF: Lazy<Setup> = Lazy::new(|| Setup {
            policy: Policy { backend: BackendChoice::Off, ..Policy::default() },
            ..Setup::default()
        });
        return &OFF;
    }
    let (_gate, state) = (gate::enter(), STATE.read());
    let setup = Setup { policy: state.settings.policy, device: state.device }.intern();
    SEEN.set(Some((VERSION.load(Ordering::Relaxed), setup)));
    setup
}

/// The state for a call that finds `device`, after another try at starting a GPU that was full, if one is due.
#[inline]
pub fn retry_gpu(device: DeviceState) -> DeviceState {
    match device {
        DeviceState::Full { retry_at, .. } if retry_at <= Instant::now() => retry_if_due(&mut change_state()),
        _ => device,
    }
}

fn retry_if_due(state: &mut State) -> DeviceState {
    if let DeviceState::Full { retry_at, pause } = state.device
        && retry_at <= Instant::now()
    {
        state.device = try_gpu(state.settings.policy, RETRY_PAUSES[1].min(2 * pause));
    }
    state.device
}

fn try_gpu(policy: Policy, pause: Duration) -> DeviceState {
    STATS.note_device_unavailable(None);
    open_unless_full(policy, pause).unwrap_or_else(|error| {
        STATS.note_device_unavailable(Some(error.to_string()));
        DeviceState::Unavailable
    })
}

/// The devices of `cuda` or `emulated`, whichever backend the settings name.
pub fn named_devices(backend: BackendChoice) -> Result<Vec<&'static Device>> {
    let policy = Policy { backend, ..current().policy };
    devices::open(policy)
        .inspect(|devices| devices.iter().for_each(|device| device.set_memory_cap(policy.device_memory)))
}

/// Makes `auto` go on without a GPU that has failed.
pub fn abandon_gpu(cause: &Error) {
    let mut state = change_state();
    if state.settings.policy.backend == BackendChoice::Auto {
        STATS.note_device_unavailable(Some(cause.to_string()));
        state.device = DeviceState::Unavailable;
    }
}

/// Writes what `SEALJET_STATS` asks for.
pub fn report() {
    // A call that `exit` has interrupted may hold the lock for good.
    let state = if gate::is_abandoned() { STATE.try_read_for(Duration::from_secs(1)) } else { Some(STATE.read()) };
    let Some((report, origin)) = state.map(|state| (state.settings.report.clone(), state.report_origin.clone())) else {
        return;
    };
    // Nothing is left to tell of a failure to write to the standard error.
    let _ = match report {
        Report::None => Ok(()),
        Report::Table => write!(std::io::stderr(), "{}", statistics()),
        Report::Json(pattern) => origin.file(&pattern, std::process::id()).map_or(Ok(()), |file| {
            report::write_atomically(&file, &statistics().to_json()).or_else(|error| {
                writeln!(std::io::stderr(), "sealjet: cannot write SEALJET_STATS={}: {error}", file.display())
            })
        }),
    };
}

/// On failure, the old value stays.
pub fn configure(name: &str, value: &str) -> Result<()> {
    let _gate = gate::enter();
    let mut state = change_state();
    let mut settings = state.settings.clone();
    settings.set(name, value)?;
    state.device = start_named(settings.policy)?;
    if settings.report != state.settings.report {
        state.report_origin = Origin::here();
    }
    publish(&settings);
    state.settings = settings;
    state.refused.retain(|(refused, _)| *refused != name);
    Ok(())
}

pub fn setting(name: &str) -> Result<String> {
    let _gate = gate::enter();
    STATE.read().settings.get(name)
}

pub fn statistics() -> Statistics {
    let _gate = gate::enter();
    let setup = current();
    let counts = STATS.read(setup.policy, devices::statistics(setup.devices()));
    Statistics { host_cache_bytes: store::host_cache::bytes() as u64, ..counts }
}
