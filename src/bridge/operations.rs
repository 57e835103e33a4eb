//! From the adapter's arguments to a request.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::catching_panics;
use super::ffi::{Array, Decline, Details, Parameters, Site};
use super::profiler::Range;
use super::secrets::slot_values;
use crate::backend::Shape;
use crate::client::Values;
use crate::compile;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::math::chain::{Chain, Form, Scheme};
use crate::math::modulus::Modulus;
use crate::math::primes::NttPrime;
use crate::math::slots::SlotTables;
use crate::operation::Operation;
use crate::request::Request;
use crate::runtime::{self, Setup, gate};
use crate::stats::{Outcome, STATS};
use crate::store::Host;
use crate::system::{memory, wiping};
use crate::{exec, ir};

pub fn new_context(parameters: Parameters) -> Result<*mut Context> {
    catching_panics(|| {
        // A small call cannot afford to ask, and goes by the latest answer.
        memory::is_tight();
        let scheme = match parameters.scheme {
            1 => Scheme::Bfv,
            2 => Scheme::Ckks,
            3 => Scheme::Bgv,
            other => return Err(Error::Internal(format!("scheme {other} is unknown"))),
        };
        let primes = parameters.primes.iter().zip(parameters.roots);
        let chain = Chain {
            scheme,
            form: Form::of(parameters.is_ntt_form),
            log_degree: parameters.log_degree,
            primes: primes.map(|(&prime, &root)| NttPrime { modulus: Modulus::new(prime), root }).collect(),
            plain_modulus: (scheme != Scheme::Ckks).then(|| Modulus::new(parameters.plain_modulus)),
        };
        Ok(Arc::into_raw(Arc::new(Context::new(chain, parameters.checks_transparency))).cast_mut())
    })
}

/// # Safety
/// `context` came from [`new_context`] and is not used again.
pub unsafe fn destroy_context(context: *mut Context) {
    // SAFETY: by the contract above.
    let context = unsafe { Arc::from_raw(context) };
    let _gate = gate::enter();
    if !gate::is_abandoned() {
        compile::forget_context(context.serial);
    }
    gate::destroy(context);
}

pub fn operation_name(operation: u8) -> &'static str {
    Operation::ALL[usize::from(operation)].name()
}

pub fn count_declined(operation: u8, reason: Decline) {
    let outcome = match reason {
        Decline::UnusualFloats => Outcome::UnusualFloats,
        Decline::ChangedCode => Outcome::ChangedCode,
        Decline::UnreducedCoefficients => Outcome::UnreducedCoefficients,
        Decline::UnsupportedSize => Outcome::UnsupportedSize,
        _ => Outcome::InvalidInput,
    };
    STATS.count_call(Operation::ALL[usize::from(operation)], outcome);
}

pub fn end_declined_call() {
    STATS.end_declined_call();
}

fn note_wiping_pools<'a>(arrays: impl IntoIterator<Item = &'a Array>) {
    if arrays.into_iter().any(Array::is_wiped) {
        wiping::turn_on();
    }
}

pub fn prefetch(site: Site, is_modulo_t: bool, arrays: &[Array]) -> Result<()> {
    note_wiping_pools(arrays);
    catching_panics(|| {
        let _range = Range::open(&runtime::current().policy, || "prefetch");
        exec::prefetch(
            site.context(),
            (!is_modulo_t).then_some(site.limbs),
            arrays.iter().map(|array| array as &dyn Host),
        )
    })
}

impl Site {
    pub(super) fn context(&self) -> &Context {
        // SAFETY: the SEAL context that owns it outlives the call.
        unsafe { &*self.context }
    }

    /// Runs `work` inside the operation's profiler range, and counts its outcome.
    pub(super) fn counted(&self, work: impl FnOnce(&'static Setup, Operation) -> Result<Outcome>) -> Result<bool> {
        catching_panics(|| {
            let (operation, setup) = (Operation::ALL[usize::from(self.operation)], runtime::current());
            let _range = Range::open(&setup.policy, || operation.name());
            let outcome = STATS.timing(&setup.policy, Some(operation), || work(setup, operation))?;
            STATS.count_call(operation, outcome);
            Ok(outcome.is_accelerated())
        })
    }

    /// Hands a request to `serve`.
    pub(super) fn run(
        &self,
        mut target: Option<Array>,
        inputs: &[Array],
        serve: impl FnOnce(Request<Array>) -> Result<Outcome>,
    ) -> Result<bool> {
        note_wiping_pools(target.iter().chain(inputs));
        self.counted(|setup, operation| {
            let shape = Shape { polys: self.polys, limbs: self.limbs };
            // SAFETY: it came from `new_context`, and this handle does not give up the SEAL context's share of it.
            let context = ManuallyDrop::new(unsafe { Arc::from_raw(self.context) });
            let request = Request { context: &context, setup, operation, shape, target: target.as_mut(), inputs };
            request.recognise_decryptions();
            serve(request)
        })
    }
}

pub fn is_reduced(site: Site, array: Array, is_modulo_t: bool) -> Result<bool> {
    catching_panics(|| {
        site.context().is_reduced(&array, (!is_modulo_t).then_some(site.limbs), runtime::current().policy)
    })
}

/// After a sum, `details` has the result's correction factor in place of the target's.
pub fn evaluate(site: Site, target: Array, inputs: &[Array], details: &mut Details) -> Result<bool> {
    let Details { is_ntt_form, corrections, galois_element } = *details;
    let mut updated = ir::Details { is_ntt_form, corrections, galois_element };
    let is_done = site.run(Some(target), inputs, |request| request.evaluate(&mut updated));
    details.corrections = updated.corrections;
    is_done
}

/// Returns whether the backends can encode with these tables.
pub fn adopt_slot_tables(site: Site, forward: &[f64], inverse: &[f64], index_map: &[usize]) -> Result<bool> {
    catching_panics(|| {
        let tables = SlotTables::new(forward.as_chunks().0, inverse.as_chunks().0, index_map);
        Ok(tables.is_some_and(|tables| site.context().adopt_slot_tables(tables)))
    })
}

pub fn encode(site: Site, target: Array, parts: &[f64], is_complex: bool, scale: f64, bits: u32) -> Result<bool> {
    let slots = slot_values(parts, is_complex);
    site.run(Some(target), &[], |request| request.encode(Values::Vector { slots, scale }, bits))
}

pub fn encode_real(site: Site, target: Array, value: f64, scale: f64, bits: u32) -> Result<bool> {
    site.run(Some(target), &[], |request| request.encode(Values::Real { value, scale }, bits))
}

pub fn encode_integer(site: Site, target: Array, value: i64, bits: u32) -> Result<bool> {
    site.run(Some(target), &[], |request| request.encode(Values::Integer(value), bits))
}

pub fn decode(site: Site, plain: Array, scale: f64, parts: &mut [f64]) -> Result<bool> {
    site.run(None, &[plain], |request| request.decode(scale, parts))
}
