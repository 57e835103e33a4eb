//! A finished plan, which checks its operands and hands them to its engine.

use std::fmt;

use super::buffer::{Buffer, Storage};
use super::engine::{Engine, Step};
use super::error::{PlanError, Result};
use super::layout::Layout;
use super::options::Backend;
use crate::runtime::gate;
use crate::system::memory;

/// The tables and the choice of kernels for one size. Any number of threads may execute it at once.
pub struct Plan {
    pub(super) layout: Layout,
    /// The layout of a base conversion's result, if the plan has target moduli.
    pub(super) target: Option<Layout>,
    pub(super) engine: Engine,
}

impl Plan {
    /// The length of every operand.
    pub fn words(&self) -> usize {
        self.layout.words
    }

    /// Where the plan computes. It is never [`Backend::Auto`].
    pub fn backend(&self) -> Backend {
        self.engine.backend()
    }

    /// Turns coefficients into values, in SEAL's order: word `i` is the value at the smallest primitive 2N-th root of
    /// unity, to the power `2 * bit_reverse(i) + 1`.
    ///
    /// ```
    /// // The root is 2, so x has the values 2^1, 2^5, 2^3 and 2^7.
    /// let mut words = [0, 1, 0, 0];
    /// sealjet::plan::Plan::builder(4, &[17]).build()?.forward(&mut words)?;
    /// assert_eq!(words, [2, 15, 8, 9]);
    /// # Ok::<(), sealjet::plan::PlanError>(())
    /// ```
    ///
    /// # Errors
    /// For a wrong length or a word that is not reduced, and if memory runs out or the device fails. Bad input is left unchanged.
    pub fn forward(&self, words: &mut [u64]) -> Result<()> {
        self.on_slice(Step::Forward, words)
    }

    /// Undoes [`Self::forward`], the division by N included.
    ///
    /// # Errors
    /// As for [`Self::forward`].
    pub fn inverse(&self, words: &mut [u64]) -> Result<()> {
        self.on_slice(Step::Inverse, words)
    }

    /// Multiplies each polynomial of `target` by the same one of `other`, modulo `x^N + 1`. All are coefficients.
    ///
    /// # Errors
    /// As for [`Self::forward`].
    pub fn multiply(&self, target: &mut [u64], other: &[u64]) -> Result<()> {
        self.on_slice(Step::Multiply(other), target)
    }

    /// Fast base conversion to the [target moduli](crate::plan::Builder::target_moduli).
    ///
    /// With Q the product of the plan's moduli, a coefficient x becomes `sum(y_i * Q / q_i)`, where `y_i` is
    /// `x * (Q / q_i)^-1` modulo `q_i`. That is `x + k * Q`, for some k below the number of moduli.
    ///
    /// ```
    /// let plan = sealjet::plan::Plan::builder(2, &[5, 13]).target_moduli(&[257]).build()?;
    /// let mut converted = [0; 2];
    /// plan.convert(&[18 % 5, 1, 18 % 13, 1], &mut converted)?;
    /// assert_eq!(converted, [18, 1 + 65]);
    /// # Ok::<(), sealjet::plan::PlanError>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Self::forward`], and if the plan has no target moduli.
    pub fn convert(&self, source: &[u64], target: &mut [u64]) -> Result<()> {
        call(|| {
            self.target_layout()?.check_length(target)?;
            if self.engine.device().is_some() {
                return self.convert_buffer(&self.upload(source)?)?.download(target);
            }
            self.layout.check(source)?;
            Ok(self.engine.run_on_host(Step::Convert(source), target)?)
        })
    }

    /// Copies an operand to where the plan computes.
    ///
    /// # Errors
    /// As for [`Self::forward`].
    pub fn upload(&self, words: &[u64]) -> Result<Buffer> {
        call(|| {
            let storage = match self.engine.device() {
                None => self.layout.check(words).map(|()| Storage::Host(memory::collect(words.iter().copied())))?,
                Some(device) => {
                    self.layout.check_length(words)?;
                    let array = self.engine.upload(device, words, &self.layout.bounds)?;
                    Storage::Device(array.ok_or_else(|| self.layout.unreduced(words))?)
                }
            };
            Ok(Buffer { layout: self.layout.clone(), storage })
        })
    }

    /// [`Self::forward`] in place. On a GPU it returns once the work is queued.
    ///
    /// # Errors
    /// For a buffer with other sizes, moduli or another device than the plan's, and if the device fails.
    pub fn forward_buffer(&self, buffer: &mut Buffer) -> Result<()> {
        self.on_buffer(Step::Forward, buffer)
    }

    /// [`Self::inverse`] in place.
    ///
    /// # Errors
    /// As for [`Self::forward_buffer`].
    pub fn inverse_buffer(&self, buffer: &mut Buffer) -> Result<()> {
        self.on_buffer(Step::Inverse, buffer)
    }

    /// [`Self::multiply`] in place.
    ///
    /// # Errors
    /// As for [`Self::forward_buffer`].
    pub fn multiply_buffer(&self, target: &mut Buffer, other: &Buffer) -> Result<()> {
        self.on_buffer(Step::Multiply(other), target)
    }

    /// [`Self::convert`], into a buffer that suits a plan for the target moduli.
    ///
    /// # Errors
    /// As for [`Self::forward_buffer`], and if the plan has no target moduli.
    pub fn convert_buffer(&self, source: &Buffer) -> Result<Buffer> {
        call(|| {
            let layout = self.target_layout()?.clone();
            let storage = match self.engine.device() {
                None => {
                    let mut words = memory::zeroed(layout.words);
                    self.engine.run_on_host(Step::Convert(source.on_host(&self.layout)?), &mut words)?;
                    Storage::Host(words)
                }
                Some(device) => {
                    let mut array = Default::default();
                    self.engine.run_on_device(Step::Convert(source.on_device(&self.layout, device)?), &mut array)?;
                    Storage::Device(array)
                }
            };
            Ok(Buffer { layout, storage })
        })
    }

    fn target_layout(&self) -> Result<&Layout> {
        self.target.as_ref().ok_or(PlanError::NoTargetModuli)
    }

    fn on_slice(&self, step: Step<&[u64]>, words: &mut [u64]) -> Result<()> {
        call(|| {
            if self.engine.device().is_none() {
                self.layout.check(words)?;
                let step = step.try_map(|other| self.layout.check(other).map(|()| other))?;
                return Ok(self.engine.run_on_host(step, words)?);
            }
            let (mut buffer, mut kept) = (self.upload(words)?, None);
            self.on_buffer(step.try_map(|other| Ok(&*kept.insert(self.upload(other)?)))?, &mut buffer)?;
            buffer.download(words)
        })
    }

    fn on_buffer(&self, step: Step<&Buffer>, buffer: &mut Buffer) -> Result<()> {
        call(|| {
            let (layout, engine) = (&self.layout, &self.engine);
            Ok(match engine.device() {
                None => engine.run_on_host(step.try_map(|other| other.on_host(layout))?, buffer.on_host_mut(layout)?),
                Some(device) => engine.run_on_device(
                    step.try_map(|other| other.on_device(layout, device))?,
                    buffer.on_device_mut(layout, device)?,
                ),
            }?)
        })
    }
}

/// Runs the body of a public function.
pub(super) fn call<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    if gate::is_abandoned() {
        return Err(crate::Error::Interrupted.into());
    }
    let _gate = gate::enter();
    memory::catching(body)
}

/// Names the kernels that the plan chose, as in `cuda, performance twiddles, FP64, fused`.
impl fmt::Display for Plan {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.engine.fmt(formatter)
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Plan({self}; {:?})", self.layout)
    }
}
