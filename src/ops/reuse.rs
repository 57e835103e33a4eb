//! The encodings that a program makes again and again, whose results a device keeps while it has room.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use parking_lot::Mutex;

use crate::backend::SlotValues;
use crate::backend::cpu::is_zero;
use crate::residency::Content;
use crate::system::memory;

/// The most bytes of messages that a context keeps on the host, and of their encodings on a device.
const MOST_MESSAGE_BYTES: usize = 256 << 20;
const MOST_ENCODED_BYTES: usize = 4 << 30;
/// When so many different messages have been seen, all are forgotten, so that a program's next phase finds room.
const MOST_FINGERPRINTS: usize = 1 << 14;

/// The values of a recorded encoding.
#[derive(Debug)]
pub struct Message {
    parts: Vec<f64>,
    is_complex: bool,
    pub scale: f64,
    pub is_zero: bool,
}

fn parts_of(values: SlotValues<'_>) -> (&[f64], bool) {
    match values {
        SlotValues::Real(values) => (values, false),
        SlotValues::Complex(values) => (values.as_flattened(), true),
    }
}

impl Message {
    pub fn new(values: SlotValues, scale: f64, is_zero: bool) -> Self {
        let (parts, is_complex) = parts_of(values);
        Self { parts: memory::collect(parts.iter().copied()), is_complex, scale, is_zero }
    }

    pub fn values(&self) -> SlotValues<'_> {
        if self.is_complex { SlotValues::Complex(self.parts.as_chunks().0) } else { SlotValues::Real(&self.parts) }
    }

    /// The time does not show where two messages differ.
    fn is(&self, values: SlotValues, scale: f64) -> bool {
        let (parts, is_complex) = parts_of(values);
        let differences = || parts.iter().zip(&self.parts).fold(0, |any, (a, b)| any | (a.to_bits() ^ b.to_bits()));
        (parts.len(), is_complex, scale) == (self.parts.len(), self.is_complex, self.scale) && is_zero(differences())
    }
}

/// A fingerprint only finds a candidate. The whole message is compared, so a collision costs time and nothing else.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint(u64);

#[derive(Clone)]
struct Kept {
    message: Arc<Message>,
    content: Arc<Content>,
}

#[derive(Default)]
struct Table {
    /// A message is kept only when it comes a second time, since most never do.
    seen: HashMap<Fingerprint, Option<Kept>>,
    message_bytes: usize,
    encoded_bytes: usize,
}

#[derive(Default)]
pub struct Encodings {
    hasher: RandomState,
    table: Mutex<Table>,
}

pub enum Lookup {
    /// The device may have evicted its words since.
    Kept(Arc<Content>),
    WorthKeeping,
    Unknown,
}

impl Encodings {
    pub fn fingerprint(&self, values: SlotValues, scale: f64, limbs: usize) -> Fingerprint {
        Fingerprint(self.hasher.hash_one((bytemuck::cast_slice::<_, u8>(parts_of(values).0), scale.to_bits(), limbs)))
    }

    pub fn look_up(&self, fingerprint: Fingerprint, values: SlotValues, scale: f64) -> Lookup {
        let mut table = self.table.lock();
        match table.seen.get(&fingerprint).cloned() {
            Some(Some(kept)) => {
                drop(table);
                if kept.message.is(values, scale) { Lookup::Kept(kept.content) } else { Lookup::Unknown }
            }
            Some(None) if table.message_bytes < MOST_MESSAGE_BYTES && table.encoded_bytes < MOST_ENCODED_BYTES => {
                Lookup::WorthKeeping
            }
            Some(None) => Lookup::Unknown,
            None => {
                let _forgotten = (table.seen.len() == MOST_FINGERPRINTS).then(|| std::mem::take(&mut *table));
                table.seen.insert(fingerprint, None);
                Lookup::Unknown
            }
        }
    }

    /// `content` is the encoding, of `len` words.
    pub fn keep(&self, fingerprint: Fingerprint, message: Arc<Message>, content: Arc<Content>, len: usize) {
        let (mut table, message_bytes) = (self.table.lock(), size_of_val(&*message.parts));
        if table.seen.insert(fingerprint, Some(Kept { message, content })).flatten().is_none() {
            table.message_bytes += message_bytes;
            table.encoded_bytes += 8 * len;
        }
    }

    pub fn clear(&self) {
        drop(std::mem::take(&mut *self.table.lock()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_kept_the_second_time_and_a_colliding_one_is_not_taken_for_it() {
        let (encodings, values) = (Encodings::default(), SlotValues::Real(&[1.0, 0.0]));
        let fingerprint = encodings.fingerprint(values, 2.0, 3);
        assert!(matches!(encodings.look_up(fingerprint, values, 2.0), Lookup::Unknown));
        assert!(matches!(encodings.look_up(fingerprint, values, 2.0), Lookup::WorthKeeping));
        encodings.keep(fingerprint, Arc::new(Message::new(values, 2.0, false)), Arc::default(), 8);
        assert!(matches!(encodings.look_up(fingerprint, values, 2.0), Lookup::Kept(_)));
        let others = [SlotValues::Real(&[1.0, -0.0]), SlotValues::Real(&[1.0]), SlotValues::Complex(&[[1.0, 0.0]])];
        for (other, scale) in others.map(|other| (other, 2.0)).into_iter().chain([(values, 4.0)]) {
            assert!(matches!(encodings.look_up(fingerprint, other, scale), Lookup::Unknown));
        }
    }
}
