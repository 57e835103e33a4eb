//! A load whose words go from its input through the page-locked ring to a device, and not through their array.

use std::sync::Arc;

use super::bounds::Bounds;
use super::content::{Value, witnessed_parts};
use super::mirror::{self, HostMut, Origin};
use super::saved_results;
use crate::backend::gpu::Device;
use crate::error::Result;

/// Gives a new `target` the words that `bytes` hold. Returns false, and leaves it to be written, unless all are within
/// `bounds` and the device takes them.
pub fn load_to_device(
    target: &mut dyn HostMut,
    bounds: &Arc<Bounds>,
    device: &'static Device,
    bytes: &[u8],
) -> Result<bool> {
    let Ok(Some(array)) = bounds.upload(device, bytes) else { return Ok(false) };
    let len = target.len();
    for part in witnessed_parts(bounds, len).chain(saved_results::sampled_places(len).map(|place| place..place + 1)) {
        let from = &bytes[8 * part.start..8 * part.end];
        bytemuck::cast_slice_mut(&mut target.words_mut()[part]).copy_from_slice(from);
    }
    let (value, is_result) = (Value::loaded(bounds, array, target.words()), saved_results::contains(target.words()));
    mirror::store(target, value, len, Origin::Copy)?;
    target.mirror().set_rounded(is_result);
    Ok(true)
}
