//! Uploads operands ahead of the calls that need them.

use super::keys::CompactKey;
use super::spread;
use crate::backend::gpu;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::ir::Moduli;
use crate::runtime::{self, DeviceState};
use crate::settings::BackendChoice;
use crate::store::decryptions;
use crate::store::{self, Host};
use crate::system::tenancy::slot_of_this_thread;

/// Uploads `arrays` of `limbs` limbs, or for `None` of coefficients modulo t. Under `auto` this starts the GPU, since the
/// program evidently expects to use it.
///
/// It is only a hint: what does not fit, or would be uploaded again by its call anyway, is left where it is.
pub fn prefetch<'a>(context: &Context, limbs: Option<usize>, arrays: impl Iterator<Item = &'a dyn Host>) -> Result<()> {
    let setup = runtime::current();
    // A key has the special prime on top of the most limbs that the kernels take.
    if !gpu::supports(&context.chain, limbs.map_or(0, |limbs| limbs.min(context.chain.primes.len() - 1))) {
        return Ok(());
    }
    let is_auto = setup.policy.backend == BackendChoice::Auto;
    let state = match setup.device {
        DeviceState::NotStarted | DeviceState::Starting if is_auto => runtime::start::now(),
        state => runtime::retry_gpu(state),
    };
    let DeviceState::Ready(devices) = state else { return Ok(()) };
    let device = spread::for_new_words(devices, spread::station(devices, slot_of_this_thread));
    let bounds = context.bounds(limbs.map_or(Moduli::Plain, Moduli::Level));
    let mut lasting = arrays.inspect(|&array| decryptions::recognise(array)).filter(|array| {
        device.is_usable() && !array.mirror().is_held(setup.policy.pointers) && !array.mirror().is_secret()
    });
    let upload = |array: &dyn Host| {
        let value = array.mirror().stored_value(bounds);
        match CompactKey::of(value.as_deref().into_iter()) {
            Some(entry) => entry.on_device(&context.tables(device, setup.policy), context.chain.special()).map(drop),
            None => store::on_device(array, bounds, device, setup.policy.pointers).map(drop),
        }
    };
    match lasting.try_for_each(upload) {
        Err(error) if error.is_full_device() => Ok(()),
        // The next call finds that out too, and turns to the CPU.
        Err(Error::Device(_)) if is_auto => Ok(()),
        outcome => outcome,
    }
}
