//! Every device that the process has opened, and what has to be done to them all.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use crate::backend::cpu::Workers;
use crate::backend::gpu::{self, Device};
use crate::error::Result;
use crate::settings::{BackendChoice, DeviceChoice, DeviceList, MOST_DEVICES, Policy};
use crate::stats::{DeviceStatistics, STATS};
use crate::store;
use crate::system::threads::{self, BlockedSignals};

/// The pause before each attempt at saving the devices' words. A failure may pass, and a lock may be let go of.
const SPILL_PAUSES: [Duration; 4] =
    [Duration::ZERO, Duration::from_millis(1), Duration::from_millis(10), Duration::from_millis(100)];

/// A choice, and how often its list has named it before.
type Key = (DeviceChoice, usize);

static OPENED: Mutex<Vec<(Key, &'static Device)>> = Mutex::new(Vec::new());

/// Runs after a device has been opened, for the bridge to hook `exit` and `fork`.
pub static ON_OPENED: OnceCell<fn()> = OnceCell::new();

/// For `all`, this starts the driver. The `emulated` backend has as many devices as the list.
fn keys(policy: Policy) -> Vec<Key> {
    let choices = match (policy.backend, policy.devices) {
        (BackendChoice::Emulated, DeviceList::All) => vec![DeviceChoice::Emulated],
        (BackendChoice::Emulated, DeviceList::Named(list)) => vec![DeviceChoice::Emulated; list.len()],
        (_, DeviceList::Named(list)) => list.to_vec(),
        (_, DeviceList::All) => {
            // If there is none, opening the first gives the cause.
            let count = gpu::inventory().map_or(0, |inventory| inventory.gpus.len()).clamp(1, MOST_DEVICES);
            (0..count as u32).map(|ordinal| DeviceChoice::Cuda { ordinal }).collect()
        }
    };
    let earlier = |place: usize| choices[..place].iter().filter(|&&choice| choice == choices[place]).count();
    (0..choices.len()).map(|place| (choices[place], earlier(place))).collect()
}

fn find(opened: &[(Key, &'static Device)], key: Key) -> Option<&'static Device> {
    opened.iter().find(|entry| entry.0 == key).map(|entry| entry.1)
}

/// The devices of `policy`. Those that are too full to start are left out, unless all are.
pub(super) fn open(policy: Policy) -> Result<Vec<&'static Device>> {
    // The driver's threads inherit the mask.
    let (mut opened, _blocked) = (OPENED.lock(), BlockedSignals::new());
    let (mut devices, mut refusal) = (Vec::new(), None);
    for key in keys(policy) {
        match find(&opened, key).map_or_else(|| open_one(key.0).inspect(|device| opened.push((key, device))), Ok) {
            Ok(device) => devices.push(device),
            Err(error) if error.is_full_device() => refusal = Some(error),
            Err(error) => return Err(error),
        }
    }
    refusal.filter(|_| devices.is_empty()).map_or(Ok(devices), Err)
}

fn open_one(choice: DeviceChoice) -> Result<&'static Device> {
    static WATCH: std::sync::Once = std::sync::Once::new();
    let device = match choice {
        DeviceChoice::Cuda { ordinal } => gpu::open_cuda(ordinal),
        DeviceChoice::Emulated => gpu::open_emulator(),
    };
    // A driver that refuses a context has started threads too.
    if choice != DeviceChoice::Emulated && (device.is_ok() || threads::driver_has_threads()) {
        WATCH.call_once(threads::exit_after_the_programs_threads);
    }
    device.inspect(|_| _ = ON_OPENED.get().inspect(|hook| hook()))
}

/// The devices of `policy`, if all have been opened before. This starts nothing.
pub(super) fn if_open(policy: Policy) -> Option<Vec<&'static Device>> {
    let opened = OPENED.lock();
    let has_driver =
        opened.iter().any(|((choice, _), device)| *choice != DeviceChoice::Emulated && !device.is_closed());
    (has_driver || policy.devices != DeviceList::All)
        .then(|| keys(policy).into_iter().map(|key| find(&opened, key)).collect())?
}

fn all() -> Vec<&'static Device> {
    OPENED.lock().iter().map(|&(_, device)| device).collect()
}

/// Saves on the host all words that only devices have. Any that cannot be saved in the end fail when they are next read.
pub fn spill_all() {
    if all().into_iter().all(Device::is_closed) {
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
    Workers::new(super::current().policy.threads).for_each(transfers, cost, |transfer| {
        have_succeeded.fetch_and(transfer(), Ordering::Relaxed);
    });
    have_succeeded.into_inner()
}

/// Stops all use of the devices, whose only copies must have been saved with [`spill_all`].
pub fn close_all() {
    all().into_iter().for_each(Device::close);
}

/// Waits until the devices have finished all that is queued. One of several that has failed is not waited for.
pub fn wait_for_all() -> Result<()> {
    let has_others = super::current().devices().iter().any(|device| device.is_usable());
    let is_awaited = |device: &&Device| if has_others { device.is_usable() } else { !device.is_closed() };
    all().into_iter().filter(is_awaited).try_for_each(Device::synchronize)
}

pub fn reset_loads() {
    all().into_iter().for_each(|device| device.load().reset());
}

pub(super) fn statistics(devices: &[&'static Device]) -> Vec<DeviceStatistics> {
    let describe = |device: &&Device| {
        let (properties, load) = (device.properties(), device.load());
        DeviceStatistics {
            name: properties.ordinal.map_or("emulated".into(), |ordinal| ordinal.to_string()),
            has_failed: device.is_distrusted(),
            steps: load.steps(),
            estimated_microseconds: load.work().as_micros() as u64,
            bytes_in_use: device.bytes_in_use() as u64,
            is_saturated: load.is_saturated(),
            gpus_in_machine: properties.gpus_in_machine,
        }
    };
    devices.iter().map(describe).collect()
}
