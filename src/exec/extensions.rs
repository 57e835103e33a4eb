//! BFV's products on the CPU, in which a factor that is used again and again keeps its extension.

use std::sync::Arc;

use super::frame::Frame;
use super::processor::{OnCpu, Processor};
use crate::backend::cpu::bulk;
use crate::backend::{Backend, Operand, Shape};
use crate::compile::Step;
use crate::error::Result;
use crate::ir::{Id, Op};
use crate::stats::{STATS, Shortcut};
use crate::store::derived::{Derived, FormWords, Holder, Kind};
use crate::system::memory;

/// A factor keeps its extension after so many products, since the fresh pages for it cost about what one product saves.
const EARNING_PRODUCTS: u64 = 2;
/// Below this size, extending a factor again is quicker than finding room to keep its extension.
const LEAST_WORDS: usize = 1 << 12;

/// The holders of a product's factors. Only one that has a content and is no secret has one.
pub struct Factors(pub [Option<Arc<Holder>>; 2]);

/// Whether `op`, on a first operand of this `shape`, is a product that could use extensions.
pub fn serve(op: Op, shape: Shape, degree: usize) -> bool {
    let is_product = op == Op::MultiplyBehz { factor_polys: 2 } && shape.polys == 2;
    is_product && shape.words(degree) >= LEAST_WORDS && !memory::was_tight()
}

/// Computes a step of a program for which [`serve`] holds. `array` gives the words of each value that it reads.
pub fn run<'a>(
    processor: &OnCpu,
    (step, frame): (&Step, &Frame),
    array: impl Fn(Id) -> &'a [u64] + Sync,
    target: &mut [u64],
) -> Result<()> {
    let ids = [step.source.as_array(), step.inputs.first().copied()];
    if ids[0].is_none() {
        processor.backend.stack(&[frame.sum(&step.source)], &array, target)?;
    }
    let factors = Factors(ids.map(|id| id.map(|id| frame.content(id).extension())));
    factors.multiply(processor, step.source.shape, ids.map(|id| id.map(&array)), target);
    Ok(())
}

impl Factors {
    /// A first factor of `None` is in the target already, and a second of `None` makes the product a square.
    pub fn multiply(&self, processor: &OnCpu, shape: Shape, [first, second]: [Option<&[u64]>; 2], target: &mut [u64]) {
        let words = [Some(first.unwrap_or(target)), second];
        let forms = [0, 1].map(|side| extension(processor, self.0[side].as_ref()?, shape.limbs, words[side]?));
        if let (None, Some(first)) = (&forms[0], first) {
            bulk::copy(&mut target[..first.len()], first);
        }
        let extensions = forms.each_ref().map(|form| form.as_ref().map(|form| <[u64]>::of(&form.words)));
        processor.backend.multiply_extended(shape, target, Operand { words: second, polys: 2 }, extensions);
    }
}

/// `None` unless the factor has earned one, and there is room for it.
fn extension(processor: &OnCpu, holder: &Arc<Holder>, limbs: usize, words: &[u64]) -> Option<Arc<Derived>> {
    let kind = Kind::Extension { limbs };
    let maker = processor.maker();
    if let Some(form) = holder.form(&maker).filter(|form| form.kind == kind) {
        STATS.count_shortcut(Shortcut::SharedFactor, 1);
        return Some(form);
    }
    let (claim, len) = (holder.claim_or_forgo(EARNING_PRODUCTS, 1)?, processor.backend.extension_len(limbs));
    let Some(charge) = claim.make_room_for_extension(8 * len) else {
        // The search for room visits every form, so a factor has only one try.
        claim.refuse();
        return None;
    };
    let mut extension = <[u64]>::blank(len)?;
    processor.backend.extend_factor(limbs, words, <[u64]>::of_mut(&mut extension));
    Some(holder.keep(Derived { kind, maker, words: extension, charge }))
}
