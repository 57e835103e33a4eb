//! Plans and their buffers, for `<sealjet/plan.h>`.

use super::ffi::{PlanReply, PlanRequest, PlanStatus};
use super::{catching_panics, process};
use crate::error::Error;
use crate::plan::{Backend, Buffer, Fusion, Plan, PlanError, Twiddles};
use crate::runtime::gate;

pub struct PlanHandle(Plan);
pub struct BufferHandle(Buffer);

fn status(error: &PlanError) -> PlanStatus {
    use PlanError::*;
    match error {
        Degree(_) => PlanStatus::BadDegree,
        ModulusCount(_) | ModulusTooWide(_) | NoRoot { .. } | RepeatedModulus(_) => PlanStatus::BadModuli,
        Batch(_) => PlanStatus::BadBatch,
        Length { .. } => PlanStatus::BadLength,
        Unreduced { .. } => PlanStatus::UnreducedWord,
        ForeignBuffer => PlanStatus::ForeignBuffer,
        NoTargetModuli | Backend(Error::Setting(_)) => PlanStatus::BadArgument,
        UnsupportedSize | Backend(Error::Unavailable { .. }) => PlanStatus::Unavailable,
        Backend(error) if error.is_full_device() => PlanStatus::OutOfDeviceMemory,
        Backend(_) => PlanStatus::Failed,
    }
}

fn reply_with_text(body: impl FnOnce() -> Result<String, PlanError>) -> PlanReply {
    match catching_panics(|| Ok(body())).unwrap_or_else(|panic| Err(panic.into())) {
        Ok(text) => PlanReply { status: PlanStatus::Ok, text },
        Err(error) => PlanReply { status: status(&error), text: error.to_string() },
    }
}

fn reply(body: impl FnOnce() -> Result<(), PlanError>) -> PlanReply {
    reply_with_text(|| body().map(|()| String::new()))
}

fn new_buffer(place: &mut *mut BufferHandle, make: impl FnOnce() -> Result<Buffer, PlanError>) -> PlanReply {
    reply(|| make().map(|buffer| *place = Box::into_raw(Box::new(BufferHandle(buffer)))))
}

/// `choices` are in the order of the header's constants.
fn option<T: Copy>(name: &str, number: i32, choices: &[T]) -> Result<T, Error> {
    let choice = usize::try_from(number).ok().and_then(|index| choices.get(index));
    choice.copied().ok_or_else(|| {
        Error::Setting(format!("option {name} cannot be {number}; use a SEALJET_{}_ constant", name.to_uppercase()))
    })
}

/// The reply's text describes the plan.
pub fn plan_create(request: PlanRequest, place: &mut *mut PlanHandle) -> PlanReply {
    process::install_hooks();
    reply_with_text(|| {
        let backends = [Backend::Auto, Backend::Cuda, Backend::Cpu, Backend::Emulated];
        let mut builder = Plan::builder(request.degree, request.moduli)
            .batch(request.batch)
            .backend(option("backend", request.backend, &backends)?)
            .twiddles(option("twiddles", request.twiddles, &[Twiddles::Auto, Twiddles::Performance, Twiddles::Memory])?)
            .fusion(option("fusion", request.fusion, &[Fusion::Auto, Fusion::Fused, Fusion::Unfused])?);
        if !request.target_moduli.is_empty() {
            builder = builder.target_moduli(request.target_moduli);
        }
        let plan = if request.measures { builder.measure() } else { builder }.build()?;
        let description = plan.to_string();
        *place = Box::into_raw(Box::new(PlanHandle(plan)));
        Ok(description)
    })
}

/// # Safety
/// `plan` came from [`plan_create`] and is not used again.
pub unsafe fn plan_destroy(plan: *mut PlanHandle) {
    // SAFETY: by the contract above.
    gate::destroy(unsafe { Box::from_raw(plan) });
}

/// # Safety
/// `buffer` came from a plan and is not used again.
pub unsafe fn buffer_destroy(buffer: *mut BufferHandle) {
    // SAFETY: by the contract above.
    gate::destroy(unsafe { Box::from_raw(buffer) });
}

impl PlanHandle {
    pub fn transform(&self, words: &mut [u64], is_inverse: bool) -> PlanReply {
        reply(|| if is_inverse { self.0.inverse(words) } else { self.0.forward(words) })
    }

    pub fn multiply(&self, target: &mut [u64], other: &[u64]) -> PlanReply {
        reply(|| self.0.multiply(target, other))
    }

    pub fn convert(&self, source: &[u64], target: &mut [u64]) -> PlanReply {
        reply(|| self.0.convert(source, target))
    }

    pub fn upload(&self, words: &[u64], place: &mut *mut BufferHandle) -> PlanReply {
        new_buffer(place, || self.0.upload(words))
    }

    pub fn transform_buffer(&self, buffer: &mut BufferHandle, is_inverse: bool) -> PlanReply {
        reply(|| if is_inverse { self.0.inverse_buffer(&mut buffer.0) } else { self.0.forward_buffer(&mut buffer.0) })
    }

    pub fn multiply_buffer(&self, target: &mut BufferHandle, other: &BufferHandle) -> PlanReply {
        reply(|| self.0.multiply_buffer(&mut target.0, &other.0))
    }

    pub fn convert_buffer(&self, source: &BufferHandle, place: &mut *mut BufferHandle) -> PlanReply {
        new_buffer(place, || self.0.convert_buffer(&source.0))
    }
}

impl BufferHandle {
    pub fn download(&self, words: &mut [u64]) -> PlanReply {
        reply(|| self.0.download(words))
    }

    pub fn device_address(&self) -> u64 {
        self.0.device_address().unwrap_or(0)
    }
}
