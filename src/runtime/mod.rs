//! The process's settings and devices.

pub mod gate;
pub mod machine;

use std::io::Write;

use once_cell::sync::Lazy;
use parking_lot::{Mutex, RwLock};

use crate::backend::gpu::{self, Device};
use crate::error::{Error, Result};
use crate::residency;
use crate::settings::{BackendChoice, DeviceChoice, NAMES, Policy, Report, Settings, simd_name};
use crate::stats::{STATS, Statistics};

/// The settings that a call runs under, with the state of the device that they name.
#[derive(Clone, Copy, Default)]
pub struct Setup {
    pub policy: Policy,
    pub device: DeviceState,
}

#[derive(Clone, Copy, Default)]
pub enum DeviceState {
    #[default]
    NotStarted,
    Ready(&'static Device),
    /// `auto` tried it, and goes on without.
    Unavailable,
}

struct State {
    settings: Settings,
    device: DeviceState,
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
    RwLock::new(State { settings, device: DeviceState::NotStarted, refused })
});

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
    let device = match choice {
        DeviceChoice::Cuda { ordinal } => gpu::open_cuda(ordinal)?,
        DeviceChoice::Emulated => gpu::open_emulator()?,
    };
    devices.push((choice, device));
    ON_DEVICE_OPENED.get().inspect(|hook| hook());
    Ok(device)
}

fn open_devices() -> Vec<&'static Device> {
    DEVICES.lock().iter().map(|&(_, device)| device).collect()
}

/// Checks that the machine has what `policy` asks for by name, and starts it.
fn start(policy: Policy) -> Result<DeviceState> {
    if let Some(simd) = policy.simd.filter(|simd| !simd.is_supported()) {
        let what = format!("SEALJET_SIMD={}", simd_name(simd));
        return Err(Error::Unavailable { what, cause: "this processor lacks the instructions; use auto".into() });
    }
    let device = match policy.backend {
        BackendChoice::Cuda | BackendChoice::Emulated => Some(open_device(policy)?),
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
        let _ = residency::evict(device, device.bytes_over_cap());
        device.trim(0);
    }
    DeviceState::Ready(device)
}

/// Reports refused environment variables, and starts a backend that is named there. Each new context calls this.
pub fn check_environment() -> Result<()> {
    let _gate = gate::enter();
    let mut state = STATE.write();
    if let Some((_, error)) = state.refused.first() {
        return Err(error.clone());
    }
    if let DeviceState::NotStarted = state.device {
        state.device = start(state.settings.policy)?;
    }
    Ok(())
}

pub fn current() -> Setup {
    let state = STATE.read();
    Setup { policy: state.settings.policy, device: state.device }
}

/// Starts the GPU for `auto`, once its calls have shown that it would pay.
pub fn start_gpu() -> DeviceState {
    let mut state = STATE.write();
    let policy = state.settings.policy;
    if let (DeviceState::NotStarted, BackendChoice::Auto) = (state.device, policy.backend) {
        let device = open_device(policy);
        STATS.note_device_unavailable(device.as_ref().err().map(Error::to_string));
        state.device = device.map_or(DeviceState::Unavailable, |device| ready(device, policy));
    }
    state.device
}

/// The device of `cuda` or `emulated`, whichever backend the settings name.
pub fn named_device(backend: BackendChoice) -> Result<&'static Device> {
    let policy = Policy { backend, ..current().policy };
    open_device(policy).inspect(|device| device.set_memory_cap(policy.device_memory))
}

/// Makes `auto` go on without a GPU that has failed.
pub fn abandon_gpu(cause: &Error) {
    let mut state = STATE.write();
    if state.settings.policy.backend == BackendChoice::Auto {
        STATS.note_device_unavailable(Some(cause.to_string()));
        state.device = DeviceState::Unavailable;
    }
}

/// Stops all use of the devices, whose only copies must have been saved with [`residency::spill_all`].
pub fn close_devices() {
    open_devices().into_iter().for_each(Device::close);
}

/// Writes what `SEALJET_STATS` asks for.
pub fn report() {
    let report = STATE.read().settings.report.clone();
    // Nothing is left to tell of a failure to write to the standard error.
    let _ = match report {
        Report::None => Ok(()),
        Report::Table => write!(std::io::stderr(), "{}", statistics()),
        Report::Json(path) => std::fs::write(&path, statistics().to_json()).or_else(|error| {
            writeln!(std::io::stderr(), "sealjet: cannot write SEALJET_STATS={}: {error}", path.display())
        }),
    };
}

/// Overrides a setting for all threads, by the name and value of its environment variable.
///
/// ```
/// sealjet::configure("SEALJET_BACKEND", "cpu")?;
/// assert_eq!(sealjet::setting("SEALJET_BACKEND")?, "cpu");
/// assert!(sealjet::configure("SEALJET_BACKEND", "abacus").is_err());
/// # Ok::<(), sealjet::Error>(())
/// ```
///
/// # Errors
/// For an unknown name or value, or a backend or instruction set that this machine lacks. The old value then stays.
pub fn configure(name: &str, value: &str) -> Result<()> {
    let _gate = gate::enter();
    let mut state = STATE.write();
    let mut settings = state.settings.clone();
    settings.set(name, value)?;
    state.device = start(settings.policy)?;
    state.settings = settings;
    state.refused.retain(|(refused, _)| *refused != name);
    Ok(())
}

/// The current value of a setting, in a form that [`configure`] takes.
///
/// # Errors
/// For an unknown name.
pub fn setting(name: &str) -> Result<String> {
    let _gate = gate::enter();
    STATE.read().settings.get(name)
}

/// What has run where.
pub fn statistics() -> Statistics {
    let _gate = gate::enter();
    STATS.read(current().policy)
}

/// Sets the counts of [`statistics`] to zero.
pub fn reset_statistics() {
    STATS.reset();
}

/// Waits until the device has finished all queued work. Only timing needs this.
///
/// # Errors
/// If the device has failed.
pub fn synchronize() -> Result<()> {
    let _gate = gate::enter();
    open_devices().into_iter().filter(|device| !device.is_closed()).try_for_each(Device::synchronize)
}
