//! The programs that have been compiled lately, which all threads share.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use parking_lot::Mutex;

use super::program::Program;
use crate::ir::Graph;
use crate::math::chain::Chain;
use crate::stats::{STATS, Shortcut};

/// A generation of programs has at most so many nodes, which take some 80 bytes each.
const MOST_NODES: usize = 40_000;
/// A program takes about as much memory as so many further nodes.
const NODES_PER_PROGRAM: usize = 24;

static CACHE: Mutex<Option<Cache>> = Mutex::new(None);

/// Programs by the hash of their graph. One that goes unused while the newer generation fills up is dropped.
#[derive(Default)]
struct Cache {
    newer: HashMap<u64, Arc<Program>>,
    older: HashMap<u64, Arc<Program>>,
    newer_nodes: usize,
}

impl Cache {
    fn find(&mut self, hash: u64) -> Option<Arc<Program>> {
        self.newer.get(&hash).cloned().or_else(|| self.older.remove(&hash).inspect(|program| self.keep(hash, program)))
    }

    fn keep(&mut self, hash: u64, program: &Arc<Program>) {
        let nodes = weight(program);
        if self.newer_nodes + nodes > MOST_NODES {
            (self.older, self.newer_nodes) = (std::mem::take(&mut self.newer), 0);
        }
        self.newer.insert(hash, Arc::clone(program));
        self.newer_nodes += nodes;
    }

    fn forget(&mut self, context: u64) {
        for programs in [&mut self.newer, &mut self.older] {
            programs.retain(|_, program| !program.graph.contexts.contains(&context));
        }
        self.newer_nodes = self.newer.values().map(|program| weight(program)).sum();
    }
}

fn weight(program: &Program) -> usize {
    program.graph.nodes.len() + NODES_PER_PROGRAM
}

/// Drops the programs of the context with this serial number, which is going away.
pub fn forget_context(serial: u64) {
    CACHE.lock().iter_mut().for_each(|cache| cache.forget(serial));
}

/// The program of `graph`. If that has to be compiled, it takes the graph's nodes.
pub fn cached(graph: &mut Graph, chains: &[&Chain]) -> Arc<Program> {
    let hash = FixedState::default().hash_one(&*graph);
    let known = CACHE.lock().get_or_insert_default().find(hash);
    if let Some(program) = known.filter(|program| program.graph == *graph) {
        STATS.count_shortcut(Shortcut::CachedProgram, 1);
        return program;
    }
    let program = Arc::new(Program::new(std::mem::take(graph), chains));
    CACHE.lock().get_or_insert_default().keep(hash, &program);
    program
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::PackedNode;

    #[test]
    fn a_program_stays_while_it_is_used_and_the_others_go() {
        let graph = Graph { nodes: vec![PackedNode::INPUT; MOST_NODES / 10], ..Graph::default() };
        let (mut cache, program) = (Cache::default(), Arc::new(Program::new(graph, &[])));
        for hash in 0..100 {
            cache.keep(hash, &program);
            assert!(cache.find(0).is_some());
        }
        assert!(cache.find(1).is_none() && cache.newer.len() + cache.older.len() <= 20);
    }
}
