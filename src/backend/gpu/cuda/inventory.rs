//! What the driver says of itself and its GPUs.

use std::ffi::{CStr, c_int};

use cudarc::driver::sys::CUdevice_attribute as Attribute;

use super::{fit, library};
use crate::backend::gpu::driver::{GpuFacts, Inventory};
use crate::error::Result;

/// The error says why there is no usable driver. A GPU that does not answer is left out.
pub fn inventory() -> std::result::Result<Inventory, String> {
    library::load()?;
    let (mut version, mut count) = (0, 0);
    call!(cuDriverGetVersion(&mut version)).map_err(|error| error.to_string())?;
    let started = call!(cuInit(0)).and_then(|()| call!(cuDeviceGetCount(&mut count)));
    let gpus = (0..started.map_or(0, |()| count)).filter_map(|ordinal| facts(ordinal).ok()).collect();
    Ok(Inventory { cuda_version: [version / 1000, version % 1000 / 10], kernels: fit::describe_kernels(), gpus })
}

pub(super) fn facts(ordinal: c_int) -> Result<GpuFacts> {
    let (mut device, mut name, mut bytes, mut capability) = (0, [0u8; 256], 0, [0; 2]);
    call!(cuDeviceGet(&mut device, ordinal))?;
    call!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int - 1, device))?;
    call!(cuDeviceTotalMem_v2(&mut bytes, device))?;
    call!(cuDeviceGetAttribute(&mut capability[0], Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device))?;
    call!(cuDeviceGetAttribute(&mut capability[1], Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device))?;
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
    Ok(GpuFacts { ordinal, name, bytes, capability })
}
