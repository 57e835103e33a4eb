//! Orders steps into waves, in which none reads another's result, and groups a wave's steps into batches.

use std::hash::Hash;

use foldhash::HashMap;

use super::step::Step;
use crate::ir::Id;

pub struct Schedule {
    pub waves: Vec<Wave>,
    /// How many nodes and temporaries there are.
    pub values: usize,
}

#[derive(Default)]
pub struct Wave {
    pub steps: Vec<Step>,
    /// The values that no later wave needs.
    pub last_uses: Vec<Id>,
}

impl Schedule {
    /// Each step runs as early as it can, which lines up the steps of independent, equal circuits.
    pub fn new(steps: Vec<Step>, values: usize) -> Self {
        let (mut ready_at, mut last_use) = (vec![0; values], vec![None; values]);
        let mut waves = Vec::<Wave>::new();
        for step in steps {
            let wave = step.reads().map(|id| ready_at[id]).max().unwrap_or(0);
            ready_at[step.result] = wave + 1;
            step.reads().chain([step.result]).for_each(|id| last_use[id] = last_use[id].max(Some(wave)));
            waves.resize_with(waves.len().max(wave + 1), Wave::default);
            waves[wave].steps.push(step);
        }
        for (id, last_use) in last_use.into_iter().enumerate() {
            last_use.inspect(|&wave| waves[wave].last_uses.push(id));
        }
        Self { waves, values }
    }

    /// For each value, whether the steps need it on their way to `root`.
    pub fn ancestors(&self, root: Id) -> Vec<bool> {
        let mut is_needed = vec![false; self.values];
        is_needed[root] = true;
        for step in self.waves.iter().rev().flat_map(|wave| &wave.steps) {
            if is_needed[step.result] {
                step.reads().for_each(|id| is_needed[id] = true);
            }
        }
        is_needed
    }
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
