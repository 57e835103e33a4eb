//! The results of a batch share one block of device memory, which goes back to the pool with the last of them. Once most
//! have gone, this moves the rest to blocks of their own.

use std::sync::Weak;

use parking_lot::Mutex;

use crate::backend::gpu::{Device, DeviceArray, Session};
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

/// Results of one shape in one block.
pub struct Batch {
    pub device: &'static Device,
    pub context: Weak<Context>,
    pub shape: Shape,
    pub bytes: usize,
    pub results: Vec<Weak<Content>>,
}

impl Batch {
    fn is_mostly_gone(&self) -> bool {
        2 * self.results.iter().filter(|result| result.strong_count() > 0).count() < self.results.len()
    }

    fn move_survivors(&self, policy: Policy) -> Result<()> {
        let Some(context) = self.context.upgrade().filter(|_| self.device.is_usable()) else { return Ok(()) };
        for content in self.results.iter().filter_map(Weak::upgrade) {
            let Some(part) = content.replica_on(self.device).filter(DeviceArray::is_part) else { continue };
            let (tables, mut moved) = (context.tables(self.device, policy), DeviceArray::default());
            let session = Session::new(&tables)?;
            session.keep_limbs(self.shape, Some(&part), self.shape.limbs, &mut moved)?;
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
        sparse.extend(batches.all.extract_if(.., |batch| batch.is_mostly_gone()));
        (batches.old_bytes, batches.new_bytes) = (batches.all.iter().map(|batch| batch.bytes).sum(), 0);
    }
    batches.all.push(batch);
    drop(batches);
    // A result that cannot be moved stays where it is, and a device that has failed does so again for the next step.
    sparse.iter().for_each(|batch| _ = batch.move_survivors(policy));
}
