//! SEAL's questions about a content's words, above all its transparency check, with as little reading as settles them.

use std::sync::Arc;

use super::content::{Content, Demand};
use crate::backend::cpu::are_zero;
use crate::backend::gpu::Census;
use crate::error::Result;
use crate::ir::Leading;
use crate::stats::STATS;

/// Reads the leading words of those of `contents` that are finished and lack them, with one wait for each device.
pub fn learn_leading_words<'a>(contents: impl IntoIterator<Item = &'a Arc<Content>>) -> Result<()> {
    let unknown = contents.into_iter().filter(|content| !content.witness().words.is_known());
    let resident = Vec::from_iter(unknown.filter_map(|content| {
        let (poly_len, array) = content.layout();
        Some((content, array?, poly_len))
    }));
    for alike in resident.chunk_by(|a, b| std::ptr::eq(a.1.device(), b.1.device())) {
        let places = alike
            .iter()
            .flat_map(|(_, array, poly_len)| Leading::places(array.len(), *poly_len).map(move |place| (array, place)));
        let mut words = match alike[0].1.device().read_words(&Vec::from_iter(places)) {
            // Without the words, the check reads the whole value instead.
            Err(error) if error.is_full_device() => continue,
            words => words?.into_iter(),
        };
        for (content, array, poly_len) in alike {
            let leading = Leading::of(words.by_ref().take(Leading::places(array.len(), *poly_len).count()));
            content.learn(|witness| witness.with_words(leading));
        }
    }
    Ok(())
}

impl Content {
    /// `None` unless only a device has the words, and has room to count them. The caller is a dependent.
    pub(super) fn census(self: &Arc<Self>) -> Result<Option<Census>> {
        self.census_or(|| {
            self.finish(Demand::Use)?;
            match self.layout().1.map(|array| array.census()).transpose() {
                Err(error) if error.is_full_device() => Ok(None),
                census => census,
            }
        })
    }

    /// Whether all polynomials after the first are zero. The caller is a dependent.
    pub fn is_transparent(self: &Arc<Self>) -> Result<bool> {
        if !self.witness().is_opaque {
            self.finish(Demand::Check)?;
            learn_leading_words([self])?;
        }
        if self.witness().is_opaque {
            return Ok(false);
        }
        STATS.count_full_scan();
        match self.layout() {
            (poly_len, Some(array)) => Ok(array.len() <= poly_len || array.is_transparent(poly_len)?),
            (poly_len, None) => Ok(self.on_host()?.get(poly_len..).is_none_or(are_zero)),
        }
    }
}
