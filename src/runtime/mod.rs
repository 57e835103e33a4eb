//! The process's settings and devices.

pub mod gate;
pub mod machine;
mod report;
pub mod start;

use std::cell::Cell;
use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use once_cell::sync::Lazy;
use parking_lot::{Mutex, RwLock, RwLockWriteGuard};

use self::report::Origin;
use crate::backend::cpu::{Workers, bulk};
use crate::backend::gpu::{self, Device};
use crate::error::{Error, Result};
use crate::settings::{BackendChoice, DeviceChoice, NAMES, Policy, Report, Settings, simd_name};
use crate::stats::{STATS, Statistics};
use crate::store;
use crate::system::threads::{self, BlockedSignals};

/// A GPU that was too full to start is tried again after a pause, which doubles from the first to the second of these.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(64)];

/// The pause before each attempt at saving the device's words. A failure may pass, and a lock may be let go of.
const SPILL_PAUSES: [Duration; 4] =
    [Duration::ZERO, Duration::from_millis(1), Duration::from_millis(10), Duration::from_millis(100)];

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
    Ready(&'static Device),
    /// `auto` tried it, and goes on without.
    Unavailable,
    /// It had no room for a context. Calls run on the CPU until [`retry_gpu`] finds room.
    Full {
        retry_at: Instant,
        pause: Duration,
    },
}

impl Setup {
    /// A process has few different setups, so they last as long as it does, and a call passes only a reference around.
    pub fn intern(self) -> &'static Self {
        static ALL: Mutex<Vec<&Setup>> = Mutex::new(Vec::new());
        let mut all = ALL.lock();
        all.iter().copied().rfind(|&known| *known == self).unwrap_or_else(|| {
            all.push(Box::leak(Box::new(self)));
            all[all.len() - 1]
        })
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

/// Every device that was opened.
static DEVICES: Mutex<Vec<(DeviceChoice, &'static Device)>> = Mutex::new(Vec::new());

/// Runs after a device has been opened, for the bridge to hook `exit` and `fork`.
pub static ON_DEVICE_OPENED: once_cell::sync::OnceCell<fn()> = once_cell::sync::OnceCell::new();

fn open_device(policy: Policy) -> Result<&'static Device> {
    let choice = policy.chosen_device();
    let mut devices = DEVICES.lock();
    if let Some(&(_, device)) = devices.iter().find(|(candidate, _)| *candidate == choice) {
        return Ok(device);
    }
    // The driver's threads inherit the mask.
    let _blocked = BlockedSignals::new();
    let device = match choice {
        DeviceChoice::Cuda { ordinal } => open_cuda(ordinal)?,
        DeviceChoice::Emulated => gpu::open_emulator()?,
    };
    devices.push((choice, device));
    ON_DEVICE_OPENED.get().inspect(|hook| hook());
    Ok(device)
}

fn open_cuda(ordinal: u32) -> Result<&'static Device> {
    static WATCH: std::sync::Once = std::sync::Once::new();
    let device = gpu::open_cuda(ordinal);
    // A driver that refuses a context has started threads too.
    if device.is_ok() || threads::driver_has_threads() {
        WATCH.call_once(threads::exit_after_the_programs_threads);
    }
    device
}

/// Opens the device of `policy`. If it is full, it is left alone for `pause`.
fn open_unless_full(policy: Policy, pause: Duration) -> Result<DeviceState> {
    match open_device(policy) {
        Ok(device) => Ok(ready(device, policy)),
        Err(error) if error.is_full_device() => {
            STATS.note_device_unavailable(Some(error.to_string()));
            Ok(DeviceState::Full { retry_at: Instant::now() + pause, pause })
        }
        Err(error) => Err(error),
    }
}

fn open_devices() -> Vec<&'static Device> {
    DEVICES.lock().iter().map(|&(_, device)| device).collect()
}

/// Checks that the machine has what `policy` asks for by name, and starts it.
fn start_named(policy: Policy) -> Result<DeviceState> {
    if let Some(simd) = policy.simd.filter(|simd| !simd.is_supported()) {
        let what = format!("SEALJET_SIMD={}", simd_name(simd));
        return Err(Error::Unavailable { what, cause: "this processor lacks the instructions; use auto".into() });
    }
    let device = match policy.backend {
        BackendChoice::Cuda | BackendChoice::Emulated => return open_unless_full(policy, RETRY_PAUSES[0]),
        BackendChoice::Auto => DEVICES.lock().iter().find(|(key, _)| *key == policy.device).map(|entry| entry.1),
        BackendChoice::Cpu | BackendChoice::Off => None,
    };
    Ok(device.map_or(DeviceState::NotStarted, |device| ready(device, policy)))
}

fn ready(device: &'static Device, policy: Policy) -> DeviceState {
    device.set_memory_cap(policy.device_memory);
    if device.bytes_over_cap() > 0 {
        device.trim(0);
        // What cannot be evicted now is evicted by the next call that needs room.
        let _ = store::evict(device, device.bytes_over_cap());
        device.trim(0);
    }
    DeviceState::Ready(device)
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

/// The device of `cuda` or `emulated`, whichever backend the settings name.
pub fn named_device(backend: BackendChoice) -> Result<&'static Device> {
    let policy = Policy { backend, ..current().policy };
    open_device(policy).inspect(|device| device.set_memory_cap(policy.device_memory))
}

/// Makes `auto` go on without a GPU that has failed.
pub fn abandon_gpu(cause: &Error) {
    let mut state = change_state();
    if state.settings.policy.backend == BackendChoice::Auto {
        STATS.note_device_unavailable(Some(cause.to_string()));
        state.device = DeviceState::Unavailable;
    }
}

/// Saves on the host all words that only a device has. Any that cannot be saved in the end fail when they are next read.
pub fn spill_all() {
    if open_devices().into_iter().all(Device::is_closed) {
        return;
    }
    for pause in SPILL_PAUSES {
        std::thread::sleep(pause);
        if spread_transfers(store::spills().collect()) {
            return;
        }
    }
}

/// One thread spends most of a download on faulting pages in and copying, so several fill the bus better. Returns
/// whether all have succeeded.
fn spread_transfers(transfers: Vec<impl FnOnce() -> bool + Send>) -> bool {
    // In the workers' unit. It asks for a thread for every 32 MiB, which repays that thread's page-locked memory.
    let cost = STATS.device_bytes() as usize / 128 / transfers.len().max(1);
    let have_succeeded = AtomicBool::new(true);
    Workers::new(current().policy.threads).for_each(transfers, cost, |transfer| {
        have_succeeded.fetch_and(transfer(), Ordering::Relaxed);
    });
    have_succeeded.into_inner()
}

/// Stops all use of the devices, whose only copies must have been saved with [`spill_all`].
pub fn close_devices() {
    open_devices().into_iter().for_each(Device::close);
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
    Statistics { host_cache_bytes: store::host_cache::bytes() as u64, ..STATS.read(current().policy) }
}

/// Waits until the devices have finished all that is queued.
pub fn wait_for_devices() -> Result<()> {
    open_devices().into_iter().filter(|device| !device.is_closed()).try_for_each(Device::synchronize)
}
