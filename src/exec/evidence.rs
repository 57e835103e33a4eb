//! What a run leaves for its audit: the leading words of its values, so that the values themselves can go.

use super::frame::Frame;
use crate::backend::gpu::{DeviceArray, MOST_PENDING_WORDS, PendingWords};
use crate::ir::{Graph, Id, Leading};
use crate::store::Doubt;

/// Asking a device for words takes a launch, so it waits until their arrays have so many bytes.
const LEAST_ASKED_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Evidence {
    /// Values that only a device has, each with the length of its polynomials.
    unasked: Vec<(Id, DeviceArray, usize)>,
    unasked_bytes: usize,
    /// Words that are on their way, with the values that they belong to and how many each has.
    asked: Vec<(PendingWords, Vec<(Id, usize)>)>,
}

impl Evidence {
    /// Notes the leading words of values that no later step reads, and lets go of those that the audit can do without.
    /// It keeps the inputs, from which it can compute any value again, and the results that await its verdict.
    pub fn retire(&mut self, frame: &mut Frame, graph: &Graph, ids: &[Id]) {
        for &id in ids {
            let Some(value) = frame.values[id].take().filter(|_| id < graph.nodes.len()) else { continue };
            let mut witness = value.witness();
            if !witness.words.is_known() {
                match value.layout() {
                    (poly_len, Some(array)) => self.add(id, array, poly_len),
                    _ => witness = value.witness(),
                }
            }
            if witness.words.is_known() {
                frame.learn(id, witness.words);
            }
            if graph.signature(id).is_none() || matches!(value.doubt(), Doubt::Open(_)) {
                frame.values[id] = Some(value);
            }
        }
    }

    /// Has the leading words of `array` sent for the value `id`.
    pub fn add(&mut self, id: Id, array: DeviceArray, poly_len: usize) {
        let least_bytes = LEAST_ASKED_BYTES.min(array.device().room() / 64);
        self.unasked_bytes += 8 * array.len();
        self.unasked.push((id, array, poly_len));
        if self.unasked_bytes >= least_bytes || (self.unasked.len() + 1) * Leading::MOST_WORDS > MOST_PENDING_WORDS {
            self.ask();
        }
    }

    /// Has the device send the words that it has not been asked for. If it cannot, the audit computes their values again.
    pub fn ask(&mut self) {
        for alike in self.unasked.chunk_by(|a, b| std::ptr::eq(a.1.device(), b.1.device())) {
            let (mut places, mut owners) = (Vec::new(), Vec::new());
            for (id, array, poly_len) in alike {
                let before = places.len();
                places.extend(Leading::places(array.len(), *poly_len).map(|place| (array, place)));
                owners.push((*id, places.len() - before));
            }
            self.asked.extend(alike[0].1.device().ask_for_words(&places).map(|words| (words, owners)));
        }
        (self.unasked_bytes, _) = (0, self.unasked.clear());
    }

    /// Waits for the words, and gives them to the frame and to the values that it still has.
    pub fn collect(&mut self, frame: &Frame) {
        for (words, owners) in self.asked.drain(..) {
            let Ok(words) = words.wait() else { continue };
            let mut words = words.into_iter();
            for (id, count) in owners {
                let leading = Leading::of(words.by_ref().take(count));
                frame.learn(id, leading);
                frame.values[id].as_ref().inspect(|value| value.learn(|known| known.with_words(leading)));
            }
        }
    }
}
