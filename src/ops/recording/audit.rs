//! SEAL's transparency checks for the values of one flush, made after it under `SEALJET_TRANSPARENCY=late`.
//!
//! Every call is checked, even one whose result was never stored. The host reads the leading words of the stored values
//! and follows them through the rest. Only a value whose words all come to zero is computed in full.

use std::sync::Arc;

use parking_lot::Mutex;

use super::flush::{Purpose, flush};
use super::follow::follow;
use super::graph::{Graph, Held};
use super::recipe::Recipe;
use crate::error::Result;
use crate::ops::op::Op;
use crate::ops::work::Work;
use crate::residency::{self, Audit, Doubt, Value, Witness};

/// The values in doubt, each after its operands. A recipe stays here after its value is stored.
pub struct PutOffChecks(Mutex<Vec<(Value, Arc<Recipe>)>>);

impl PutOffChecks {
    /// Takes on the graph's pending values that are in doubt, if there are any, once all earlier ones have a verdict.
    pub fn of(graph: &Graph) -> Result<Option<Arc<Self>>> {
        let held = || graph.held.iter().flatten();
        held().filter_map(|held| held.snapshot.doubt.audit()).try_for_each(|earlier| earlier.settle())?;
        let open = held().filter(|held| matches!(held.snapshot.doubt, Doubt::Open(_)));
        // Another thread's flush may have computed, checked and dropped a value since the graph was taken.
        let entry = |held: &Held| held.recipe.clone().and_then(|recipe| Some((held.content.hold_if_kept()?, recipe)));
        let entries = Vec::from_iter(open.filter_map(entry));
        if entries.is_empty() {
            return Ok(None);
        }
        let audit = Arc::new(Self(Mutex::new(entries)));
        let link = Arc::downgrade(&audit);
        audit.0.lock().iter().for_each(|(value, _)| value.replace_open_doubt(Doubt::Open(Some(link.clone()))));
        Ok(Some(audit))
    }
}

impl Audit for PutOffChecks {
    fn settle(&self) -> Result<()> {
        let mut entries = self.0.lock();
        let operands = |recipe: &Recipe| if recipe.op.is_pointwise() { recipe.operands.len() } else { 0 };
        let values =
            entries.iter().flat_map(|(value, recipe)| recipe.operands[..operands(recipe)].iter().chain([value]));
        residency::learn_leading_words(values.map(|value| &**value))?;
        // A transparent value stays so when it is divided. That settles a key switch that was merged with its rescale.
        for (value, recipe) in entries.iter().filter(|(_, recipe)| matches!(recipe.op, Op::DivideByLastPrime)) {
            if value.witness().is_opaque {
                recipe.operands[0].learn(|known| Witness { is_opaque: true, ..known });
            }
        }
        for (value, recipe) in entries.iter() {
            value.replace_open_doubt(verdict(value, recipe)?);
        }
        entries.clear();
        Ok(())
    }
}

fn verdict(value: &Value, recipe: &Recipe) -> Result<Doubt> {
    if !value.witness().words.is_known() {
        let (polys, q) = (recipe.op.result_shape(recipe.shape).polys, recipe.context.chain.modulus(0));
        let operands = Vec::from_iter(recipe.operands.iter().take(2).map(|operand| operand.witness()));
        let followed = follow(&recipe.op, polys, q, |index| &operands[index]);
        value.learn(|known| {
            if known.words.is_known() {
                known
            } else {
                Witness { is_opaque: known.is_opaque || followed.is_opaque, ..followed }
            }
        });
    }
    let inherited = recipe.operands.iter().map(|operand| operand.doubt());
    if let Some(finding) =
        inherited.into_iter().find(|doubt| matches!(doubt, Doubt::Transparent(_)) && doubt.is_inherited())
    {
        return Ok(finding);
    }
    if recipe.needs_check && !value.witness().is_opaque {
        flush(&[value], Purpose::Audit)?;
        if value.is_transparent()? {
            return Ok(Doubt::new_finding());
        }
    }
    Ok(Doubt::None)
}
