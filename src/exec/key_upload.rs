//! Brings a switching key to a device: all its entries in one block, and without the halves that their seeds give.

use std::sync::Arc;

use crate::backend::gpu::{Device, Session, Tables};
use crate::context::Context;
use crate::error::Result;
use crate::stats::{STATS, Shortcut};
use crate::store::Content;

/// Uploads those of `entries` that `device` lacks. The caller is a dependent of each, and has checked their range.
pub fn upload_key<'a>(
    context: &Context,
    device: &'static Device,
    tables: &Tables,
    entries: impl Iterator<Item = &'a Arc<Content>>,
) -> Result<()> {
    let missing = Vec::from_iter(entries.filter_map(|entry| Some((entry, entry.words_to_upload(device)?))));
    if missing.is_empty() {
        return Ok(());
    }
    let sources = Vec::from_iter(missing.iter().map(|(_, (words, seed))| (&words[..], seed.as_deref())));
    let session = Session::for_uploads(tables)?;
    let mut arrays = session.upload_entries(context.chain.primes.len(), &sources)?;
    session.finish(&mut arrays)?;
    STATS.count_shortcut(Shortcut::ExpandedSeed, sources.iter().filter(|(_, seed)| seed.is_some()).count());
    missing.into_iter().zip(arrays).for_each(|((entry, _), array)| entry.keep_uploaded(array));
    Ok(())
}
