//! Orders steps into waves, in which none reads another's result, and groups a wave's steps into batches.

use std::hash::Hash;

use foldhash::HashMap;

use super::rewrite::{Id, Step};

#[derive(Default)]
pub struct Wave {
    pub steps: Vec<Step>,
    /// The values that no later wave needs.
    pub last_uses: Vec<Id>,
}

/// Each step runs as early as it can, which lines up the steps of independent, equal circuits. `values` counts all ids.
pub fn waves(steps: Vec<Step>, values: usize) -> Vec<Wave> {
    let (mut ready_at, mut last_use) = (vec![0; values], vec![None; values]);
    let mut waves = Vec::<Wave>::new();
    for step in steps {
        let wave = step.reads().map(|id| ready_at[id]).max().unwrap_or(0);
        ready_at[step.result] = wave + 1;
        for id in step.reads().chain([step.result]).chain(step.absorbed.iter().chain(&step.passed).copied()) {
            last_use[id] = last_use[id].max(Some(wave));
        }
        waves.resize_with(waves.len().max(wave + 1), Wave::default);
        waves[wave].steps.push(step);
    }
    for (id, wave) in last_use.into_iter().enumerate() {
        wave.inspect(|&wave| waves[wave].last_uses.push(id));
    }
    waves
}

/// Groups the steps that have equal keys. A step with no key is a batch by itself.
pub fn batches<'a, Key: Hash + Eq>(
    steps: impl IntoIterator<Item = &'a Step>,
    key: impl Fn(&'a Step) -> Option<Key>,
) -> Vec<Vec<&'a Step>> {
    let (mut batches, mut places) = (Vec::<Vec<_>>::new(), HashMap::default());
    for step in steps {
        let place = key(step).map_or(batches.len(), |key| *places.entry(key).or_insert(batches.len()));
        batches.resize_with(batches.len().max(place + 1), Vec::new);
        batches[place].push(step);
    }
    batches
}
