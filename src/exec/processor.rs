//! The CPU or a device, as the code that computes on either sees it.

use std::cell::Cell;
use std::sync::Arc;

use super::secrets::Secrets;
use crate::backend::Backend;
use crate::backend::batches::Batches;
use crate::backend::cpu::CpuBackend;
use crate::backend::gpu::{DeviceArray, LeadingWords, Session, Tables};
use crate::backend::switching::{Method, Offers, Switch};
use crate::context::Context;
use crate::error::Result;
use crate::store::derived::{self, FormWords, Maker, Place, Words};
use crate::system::memory;

/// A context's backend on one processor, whose memory has the operands already.
pub trait Processor {
    type Words: FormWords + ?Sized;
    type Backend: Secrets<Words = Self::Words> + Batches;

    fn context(&self) -> &Context;

    fn place(&self) -> Place;

    /// What the derived forms that it makes and uses are marked with.
    fn maker(&self) -> Maker {
        Maker { chain: Arc::clone(&self.context().chain), place: self.place() }
    }

    /// For a batch of `count` key switches.
    fn switch_offers(&self, limbs: usize, count: usize) -> Offers;

    /// Runs `steps` on `targets`, and makes those ready for other threads. The steps take no lock of the store.
    fn compute<T>(
        &self,
        targets: &mut [&mut Self::Words],
        steps: impl FnOnce(&Self::Backend, &mut [&mut Self::Words]) -> Result<T>,
    ) -> Result<T>;

    /// Runs a key switch that shares no work, of the one ciphertext that `stack` puts into the target.
    fn switch_one(
        &self,
        switch: Switch<Self::Words>,
        stack: impl FnOnce(&Self::Backend, &mut Self::Words) -> Result<()>,
        target: &mut Self::Words,
    ) -> Result<()> {
        switch_alone(self, switch, stack, target, ())
    }
}

/// Lets `steps` write `count` derived forms of `len` words. `None` if the host has no memory for them.
pub fn new_forms<P: Processor>(
    processor: &P,
    count: usize,
    len: usize,
    steps: impl FnOnce(&P::Backend, &mut [&mut P::Words]) -> Result<()>,
) -> Result<Option<Vec<Words>>> {
    let Some(mut forms) = (0..count).map(|_| P::Words::blank(len)).collect::<Option<Vec<_>>>() else { return Ok(None) };
    processor.compute(&mut Vec::from_iter(forms.iter_mut().map(P::Words::of_mut)), steps).map(|()| Some(forms))
}

/// `turn` is dropped once the launches are made, and before any wait for their report.
fn switch_alone<P: Processor + ?Sized, Turn>(
    processor: &P,
    switch: Switch<P::Words>,
    stack: impl FnOnce(&P::Backend, &mut P::Words) -> Result<()>,
    target: &mut P::Words,
    turn: Turn,
) -> Result<()> {
    processor.compute(&mut [target], |backend, targets| {
        stack(backend, targets[0])?;
        backend.switch_keys(switch, Method::Direct, targets[0]).map(|_| drop(turn))
    })
}

/// Steps work in place, so each target has room for the longer of its input and its result.
pub struct OnCpu<'a> {
    pub context: &'a Context,
    pub backend: &'a CpuBackend,
}

/// Steps replace each target with a fresh array, so an attempt that fails has changed no operand.
pub struct OnDevice<'a> {
    context: &'a Context,
    tables: &'a Tables,
    wants_report: bool,
    report: Cell<Option<LeadingWords>>,
}

impl Processor for OnCpu<'_> {
    type Words = [u64];
    type Backend = CpuBackend;

    fn context(&self) -> &Context {
        self.context
    }

    fn place(&self) -> Place {
        Place::Host(self.backend.simd())
    }

    /// Near a limit on memory nothing is on offer, and the forms that exist make way for the key switch itself.
    fn switch_offers(&self, limbs: usize, _count: usize) -> Offers {
        if memory::was_tight() {
            derived::drop_all(None);
            return Offers::default();
        }
        self.backend.switch_offers(limbs)
    }

    fn compute<T>(
        &self,
        targets: &mut [&mut [u64]],
        steps: impl FnOnce(&CpuBackend, &mut [&mut [u64]]) -> Result<T>,
    ) -> Result<T> {
        steps(self.backend, targets)
    }
}

impl<'a> OnDevice<'a> {
    /// With `wants_report`, computing a lone result waits for its leading words.
    pub fn new(context: &'a Context, tables: &'a Tables, wants_report: bool) -> Self {
        Self { context, tables, wants_report, report: Cell::new(None) }
    }

    pub fn into_report(self) -> Option<LeadingWords> {
        self.report.into_inner()
    }
}

impl<'a> Processor for OnDevice<'a> {
    type Words = DeviceArray;
    type Backend = Session<'a>;

    fn context(&self) -> &Context {
        self.context
    }

    fn place(&self) -> Place {
        Place::Device(self.tables.device)
    }

    fn switch_offers(&self, limbs: usize, count: usize) -> Offers {
        self.tables.switch_offers(limbs, count)
    }

    fn compute<T>(
        &self,
        targets: &mut [&mut DeviceArray],
        steps: impl FnOnce(&Session<'a>, &mut [&mut DeviceArray]) -> Result<T>,
    ) -> Result<T> {
        let session = Session::new(self.tables)?;
        session.ask_for_report(self.wants_report);
        let value = steps(&session, targets)?;
        self.report.set(session.finish(targets.iter_mut().map(|target| &mut **target))?);
        Ok(value)
    }

    fn switch_one(
        &self,
        switch: Switch<DeviceArray>,
        stack: impl FnOnce(&Session<'a>, &mut DeviceArray) -> Result<()>,
        target: &mut DeviceArray,
    ) -> Result<()> {
        let joining = self.tables.joining(switch.limbs);
        let turn = joining.and_then(|joining| joining.turn_alone());
        if joining.is_none() || turn.is_some() {
            return switch_alone(self, switch, stack, target, turn);
        }
        self.compute(&mut [target], |session, targets| stack(session, targets[0]))?;
        match self.tables.join(switch, target) {
            Some(result) => *target = result,
            None => switch_alone(self, switch, |_, _| Ok(()), target, ())?,
        }
        Ok(())
    }
}
