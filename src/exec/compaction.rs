//! The results of a batch share one block of device memory, which goes back to the pool with the last of them. Once most
//! have gone, this moves the rest to blocks of their own.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::backend::gpu::{Device, Session, SharedBlock};
use crate::backend::{Backend, Shape};
use crate::context::Context;
use crate::error::Result;
use crate::settings::Policy;
use crate::stats::{STATS, Shortcut};
use crate::store::Content;

/// The batches are looked through when the new ones have so many bytes, or a quarter as many as the others.
const LEAST_NEW_BYTES: usize = 32 << 20;

static BATCHES: Mutex<Batches> = Mutex::new(Batches { all: Vec::new(), old_bytes: 0, new_bytes: 0 });

struct Batches {
    all: Vec<Batch>,
    old_bytes: usize,
    new_bytes: usize,
}

/// The results of one batch that share blocks.
pub struct Batch {
    device: &'static Device,
    context: Weak<Context>,
    bytes: usize,
    parts: Vec<Part>,
}

pub struct Part {
    pub result: Weak<Content>,
    pub shape: Shape,
    pub block: SharedBlock,
}

impl Batch {
    pub fn new(device: &'static Device, context: &Arc<Context>, parts: Vec<Part>) -> Self {
        let bytes = parts.iter().map(|part| 8 * part.shape.words(context.chain.degree())).sum();
        Self { device, context: Arc::downgrade(context), bytes, parts }
    }

    /// Takes out the results that have gone, and returns those whose block has lost most of its others.
    fn take_survivors(&mut self) -> Self {
        self.parts.retain(|part| part.result.strong_count() > 0);
        let parts = self.parts.extract_if(.., |part| part.block.is_mostly_gone()).collect();
        Self { context: self.context.clone(), parts, ..*self }
    }

    fn move_survivors(&self, policy: Policy) -> Result<()> {
        let Some(context) = self.context.upgrade().filter(|_| self.device.is_usable()) else { return Ok(()) };
        for (content, shape) in self.parts.iter().filter_map(|part| Some((part.result.upgrade()?, part.shape))) {
            let Some(part) = content.replica_on(self.device).filter(|array| array.block().is_some()) else { continue };
            let (tables, mut moved) = (context.tables(self.device, policy), Default::default());
            let session = Session::new(&tables)?;
            session.keep_limbs(shape, Some(&part), shape.limbs, &mut moved)?;
            session.finish([&mut moved])?;
            content.store_on_device(moved);
            STATS.count_shortcut(Shortcut::CompactedResult, 1);
        }
        Ok(())
    }
}

/// Notes a batch that has just been stored, and now and then compacts the earlier ones.
pub fn note(batch: Batch, policy: Policy) {
    let (mut batches, mut sparse) = (BATCHES.lock(), Vec::new());
    batches.new_bytes += batch.bytes;
    if batches.new_bytes >= LEAST_NEW_BYTES.min(batch.device.room() / 8).max(batches.old_bytes / 4) {
        sparse
            .extend(batches.all.iter_mut().map(Batch::take_survivors).filter(|survivors| !survivors.parts.is_empty()));
        batches.all.retain(|batch| !batch.parts.is_empty());
        (batches.old_bytes, batches.new_bytes) = (batches.all.iter().map(|batch| batch.bytes).sum(), 0);
    }
    batches.all.push(batch);
    drop(batches);
    // A result that cannot be moved stays where it is, and a device that has failed does so again for the next step.
    sparse.iter().for_each(|batch| _ = batch.move_survivors(policy));
}
