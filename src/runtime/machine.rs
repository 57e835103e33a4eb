//! What this machine has and what sealjet makes of it, for `sealjet doctor`.

use super::{current, named_devices};
use crate::backend::cpu::Simd;
use crate::backend::gpu;
use crate::error::Error;
use crate::settings::{BackendChoice, simd_name};
use crate::stats::{STATS, describe_change};
use crate::system::threads::BlockedSignals;

/// Labels and their texts. This starts the GPU, since nothing else shows that it works.
pub fn describe() -> Vec<(String, String)> {
    let mut rows = Vec::from_iter(STATS.changed_code.get().into_iter().flatten().map(describe_change));
    // The driver's threads inherit the mask.
    let _blocked = BlockedSignals::new();
    match gpu::inventory() {
        Err(cause) => rows.extend([("driver".into(), format!("none usable: {cause}")), ("GPUs".into(), "none".into())]),
        Ok(inventory) => {
            let [major, minor] = inventory.cuda_version;
            rows.push(("driver".into(), format!("CUDA {major}.{minor}")));
            rows.push(("kernels".into(), inventory.kernels));
            rows.extend(inventory.gpus.is_empty().then(|| ("GPUs".into(), "none".into())));
            rows.extend(inventory.gpus.iter().map(|gpu| {
                let ([major, minor], size) = (gpu.capability, gpu.bytes as f64 / f64::from(1 << 30));
                (
                    format!("GPU {}", gpu.ordinal),
                    format!("{}, compute capability {major}.{minor}, {size:.1} GiB", gpu.name),
                )
            }));
        }
    }

    let (policy, best) = (current().policy, simd_name(Simd::best()));
    let simd = policy
        .simd
        .map_or(best.into(), |simd| format!("{}, by SEALJET_SIMD; the best here is {best}", simd_name(simd)));
    let choice = match named_devices(BackendChoice::Cuda) {
        Ok(devices) => {
            let names = Vec::from_iter(super::devices::statistics(&devices).into_iter().map(|device| device.name));
            let working = match &names[..] {
                [name] => format!("GPU {name} works"),
                _ => format!("GPUs {} work", names.join(", ")),
            };
            format!("cuda, because {working}; cpu until a program's work repays the start")
        }
        Err(Error::Unavailable { cause, .. }) => format!("cpu, because {cause}"),
        Err(error) => format!("cpu, because of this: {error}"),
    };
    rows.extend([("SIMD".into(), simd), ("auto".into(), choice)]);
    if policy.backend != BackendChoice::Auto {
        rows.push(("backend".into(), format!("{}, by SEALJET_BACKEND", policy.backend.name())));
    }
    rows
}
