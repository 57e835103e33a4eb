//! Brings the operands of a batch to a device together, and without the halves that their seeds give.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::gpu::{Device, Placing, Session, Tables};
use crate::error::Result;
use crate::stats::{STATS, Shortcut};
use crate::store::{Content, Upload};

/// Uploads those of a key's whole `entries` that the device lacks, in one block.
///
/// The caller is a dependent of each, and has checked their range.
pub fn upload_key<'a>(tables: &Tables, entries: impl Iterator<Item = &'a Arc<Content>>) -> Result<()> {
    let missing = entries.filter_map(|entry| Some((entry, entry.to_upload(tables.device)?)));
    upload(tables, Placing::Together, missing.collect())
}

/// Uploads those of some distinct `operands` that the device lacks, each to a block of its own. Some may be left for
/// [`Content::on_device`].
pub fn upload_operands<'a>(
    device: &'static Device,
    tables: &Tables,
    operands: impl Iterator<Item = &'a Arc<Content>>,
) -> Result<()> {
    // Threads may share a database, which would go up once for each. So all but one upload theirs one by one, under each
    // content's own lock. They are enough to fill the bus.
    static TURN: Mutex<()> = Mutex::new(());
    let mut turn = None;
    let mut is_taken = |upload: &Upload| upload.seed.is_some() || turn.get_or_insert_with(|| TURN.try_lock()).is_some();
    let missing = operands.filter_map(|operand| Some((operand, operand.to_upload(device).filter(&mut is_taken)?)));
    let mut missing = Vec::from_iter(missing);
    if matches!(missing[..], [(_, Upload { seed: None, .. })]) {
        return Ok(());
    }
    missing.sort_by_key(|(_, upload)| upload.words.len());
    while let Some((_, last)) = missing.last() {
        let first = missing.partition_point(|(_, upload)| upload.words.len() < last.words.len());
        upload(tables, Placing::Apart, missing.split_off(first))?;
    }
    Ok(())
}

/// All have one length.
fn upload(tables: &Tables, placing: Placing, missing: Vec<(&Arc<Content>, Upload)>) -> Result<()> {
    if missing.is_empty() {
        return Ok(());
    }
    let sources = Vec::from_iter(missing.iter().map(|(_, upload)| (&upload.words[..], upload.seed.as_deref())));
    let session = Session::for_uploads(tables)?;
    let mut arrays = session.upload_all(&sources, placing)?;
    session.finish(&mut arrays)?;
    STATS.count_shortcut(Shortcut::ExpandedSeed, sources.iter().filter(|(_, seed)| seed.is_some()).count());
    missing.into_iter().zip(arrays).for_each(|((content, _), array)| content.keep_uploaded(array));
    Ok(())
}
