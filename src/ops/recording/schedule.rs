//! Orders steps into waves, in which none reads another's result, and groups a wave's steps into batches.

use std::hash::Hash;

use foldhash::HashMap;

use super::rewrite::{Id, Step};

#[derive(Default)]
pub struct Wave {
    pub steps: Vec<Step>,
    /// The values that no later wave needs.
    pub last_uses: Vec<Id>,
    /// The calls whose results later waves still read, but whose operands they do not. A recipe keeps those alive, so it
    /// stays until the last step that looks through its call, even if an earlier step has stored the result.
    pub finished_calls: Vec<Id>,
}

/// Each step runs as early as it can, which lines up the steps of independent, equal circuits. `values` counts all ids.
pub fn waves(steps: Vec<Step>, values: usize) -> Vec<Wave> {
    let (mut ready_at, mut last_read, mut last_run) = (vec![0; values], vec![None; values], vec![None; values]);
    let mut waves = Vec::<Wave>::new();
    for step in steps {
        let wave = step.reads().map(|id| ready_at[id]).max().unwrap_or(0);
        ready_at[step.result] = wave + 1;
        step.reads().for_each(|id| last_read[id] = last_read[id].max(Some(wave)));
        for &id in step.absorbed.iter().chain(&step.passed).chain([&step.result]) {
            last_run[id] = last_run[id].max(Some(wave));
        }
        waves.resize_with(waves.len().max(wave + 1), Wave::default);
        waves[wave].steps.push(step);
    }
    for (id, (last_read, last_run)) in last_read.into_iter().zip(last_run).enumerate() {
        last_read.max(last_run).inspect(|&wave| waves[wave].last_uses.push(id));
        last_run.filter(|_| last_run < last_read).inspect(|&wave| waves[wave].finished_calls.push(id));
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
