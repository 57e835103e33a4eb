//! Passes over many words that only copy or read them. One core reaches a fifth of the bus's speed, so they are spread.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use bytemuck::Pod;

use super::workers::Workers;

/// 256 KiB, which stay in a core's cache from one pass to the next.
const PIECE_WORDS: usize = 1 << 15;
/// The piece that repays a helper which is awake already.
const SMALL_PIECE_WORDS: usize = 1 << 12;
/// Fewer words are done before a helper has woken.
pub const LEAST_SPREAD_WORDS: usize = 4 * PIECE_WORDS;
/// So many cores fill the bus, and more only take longer to wake.
const MOST_THREADS: usize = 8;
/// A small ciphertext has about so many limbs, so its copies and its transforms are split alike.
const MOST_AWAKE_THREADS: usize = 4;

/// `SEALJET_THREADS`, or zero for `auto`. Words move in places that have no call's settings at hand, such as a destructor.
static THREADS: AtomicUsize = AtomicUsize::new(0);

pub fn set_threads(threads: Option<NonZeroUsize>) {
    THREADS.store(threads.map_or(0, usize::from), Relaxed);
}

fn workers() -> Workers {
    Workers::new(NonZeroUsize::new(THREADS.load(Relaxed))).for_client()
}

/// How many threads share a pass over `words` words.
pub fn threads_for(words: usize) -> usize {
    if words < LEAST_SPREAD_WORDS { 1 } else { workers().threads().min(MOST_THREADS).min(words / PIECE_WORDS) }
}

/// The threads for a pass over `words` words, and the words in each piece.
fn threads_and_piece(words: usize) -> (usize, usize) {
    if (2 * SMALL_PIECE_WORDS..LEAST_SPREAD_WORDS).contains(&words) && workers().has_helpers_awake() {
        return (workers().threads().min(MOST_AWAKE_THREADS).min(words / SMALL_PIECE_WORDS), SMALL_PIECE_WORDS);
    }
    (threads_for(words), PIECE_WORDS)
}

/// Whether several threads would share a pass over `words` words now.
pub fn is_shared(words: usize) -> bool {
    threads_and_piece(words).0 > 1
}

/// Whether `accepts` is true of every piece. After a refusal, the rest may be left out.
fn all_pieces<T: Send>(
    threads: usize,
    mut pieces: impl ExactSizeIterator<Item = T> + Send,
    accepts: impl Fn(T) -> bool + Sync,
) -> bool {
    if threads == 1 {
        return pieces.all(accepts);
    }
    let is_refused = AtomicBool::new(false);
    workers().for_each_part(threads, pieces, |piece| {
        if !is_refused.load(Relaxed) && !accepts(piece) {
            is_refused.store(true, Relaxed);
        }
    });
    !is_refused.into_inner()
}

/// Whether `accepts(offset, piece)` is true of every piece of `words`.
pub fn all(words: &[u64], accepts: impl Fn(usize, &[u64]) -> bool + Sync) -> bool {
    let (threads, len) = threads_and_piece(words.len());
    all_pieces(threads, words.chunks(len).enumerate(), |(index, piece)| accepts(index * len, piece))
}

/// Copies bytes at any alignment. Returns false if `accepts(offset, piece)` refuses a piece of the copy.
pub fn copy_if<T: Pod + Send>(to: &mut [T], from: &[u8], accepts: impl Fn(usize, &[T]) -> bool + Sync) -> bool {
    assert_eq!(size_of_val(to), from.len(), "a copy fills its target");
    let (threads, words) = threads_and_piece(from.len() / 8);
    let piece = 8 * words / size_of::<T>();
    all_pieces(threads, to.chunks_mut(piece).zip(from.chunks(8 * words)).enumerate(), |(index, (to, from))| {
        bytemuck::cast_slice_mut(to).copy_from_slice(from);
        accepts(index * piece, to)
    })
}

pub fn copy<T: Pod + Send>(to: &mut [T], from: &[T]) {
    copy_if(to, bytemuck::cast_slice(from), |_, _| true);
}

/// Fills `to` with the `sources`, one after another.
pub fn concatenate<'a>(mut to: &mut [u64], sources: impl Iterator<Item = &'a [u64]>) {
    let words = to.len();
    let pieces = sources.flat_map(|source| source.chunks(PIECE_WORDS));
    let pieces = Vec::from_iter(pieces.map(|from| (to.split_off_mut(..from.len()).expect("the sources fit"), from)));
    all_pieces(threads_for(words), pieces.into_iter(), |(to, from)| {
        to.copy_from_slice(from);
        true
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_is_seen_at_its_offset_and_copied() {
        for len in [0, 5, PIECE_WORDS + 1, 9 * PIECE_WORDS + 7] {
            let (from, mut to) = (Vec::from_iter(0..len as u64), vec![0; len]);
            assert!(copy_if(&mut to, bytemuck::cast_slice(&from), |offset, piece| piece[0] == offset as u64));
            assert!(to == from);
            assert_eq!(all(&from, |_, piece| !piece.contains(&(len as u64 - 1))), len == 0);
        }
    }
}
