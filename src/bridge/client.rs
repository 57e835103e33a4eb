//! From the adapter's arguments to the requests of whoever holds a key.

use super::ffi::{self, Array, Batching, KeyEntry, Site, Stream, StreamKind};
use crate::backend::client::{Generator, Seed, SwitchedKey};
use crate::backend::cpu::{BatchLayout, BatchSlots, BatchValues};
use crate::client::{self, Draw, Entry, Randomness};
use crate::error::Result;
use crate::math::chain::Form;

pub use crate::math::rounds_to_nearest;

impl Stream {
    pub(super) fn seed(&self) -> Seed {
        let generator = if self.kind == StreamKind::Shake256 { Generator::Shake256 } else { Generator::Blake2xb };
        Seed { generator, words: self.seed }
    }

    /// The stream, or the values that were `drawn` for want of one.
    fn randomness<'a>(&self, drawn: impl FnOnce() -> &'a [i8]) -> Randomness<'a> {
        if self.kind == StreamKind::None { Randomness::Drawn(drawn()) } else { Randomness::Stream(self.seed()) }
    }
}

impl ffi::Draw {
    fn with<'a>(&self, drawn: &'a [i8], degree: usize) -> Draw<'a> {
        Draw { public_seed: self.uniform.seed(), noise: self.noise.randomness(|| &drawn[self.drawn_at..][..degree]) }
    }
}

pub fn encrypt(site: Site, target: Array, key_and_plain: &[Array], stream: &Stream, drawn: &[i8]) -> Result<bool> {
    site.run(Some(target), key_and_plain, |request| request.encrypt(&stream.randomness(|| drawn)))
}

pub fn encrypt_symmetric(
    site: Site,
    target: Array,
    plain: &[Array],
    secret: &[u64],
    draw: &ffi::Draw,
    drawn: &[i8],
    is_seeded: bool,
) -> Result<bool> {
    let degree = site.context().chain.degree();
    site.run(Some(target), plain, |request| request.encrypt_symmetric(secret, &draw.with(drawn, degree), is_seeded))
}

pub fn make_keys(
    site: Site,
    secret: &[u64],
    old_key: &[u64],
    entries: &[KeyEntry],
    draws: &[ffi::Draw],
    drawn: &[i8],
    saves_seed: bool,
) -> Result<bool> {
    site.counted(|setup, _| {
        let mut targets = Vec::from_iter(entries.iter().map(|entry| entry.target));
        let entries = Vec::from_iter(entries.iter().zip(draws).map(|(entry, draw)| {
            let from = match (entry.power, entry.galois_element) {
                (0, 0) => (!old_key.is_empty()).then_some(SwitchedKey::Given),
                (0, element) => Some(SwitchedKey::Galois(element)),
                (power, _) => Some(SwitchedKey::Power(power)),
            };
            Entry {
                draw: draw.with(drawn, site.context().chain.degree()),
                switches: from.map(|from| (entry.limb, from)),
            }
        }));
        client::make_keys((site.context(), setup), (secret, old_key), &entries, &mut targets, saves_seed)
    })
}

pub fn expand_seed(site: Site, target: Array, stream: &Stream, is_ntt_form: bool) -> Result<bool> {
    // This leaves only what the public seed gives. Kept loads are in wiping pools, and must not turn wiping on.
    let target = Array { is_wiped: false, ..target };
    site.run(Some(target), &[], |request| request.expand_seed(&stream.seed(), Form::of(is_ntt_form)))
}

pub fn decrypt(
    site: Site,
    target: Array,
    encrypted: Array,
    secret: &[u64],
    gamma: u64,
    correction: u64,
) -> Result<bool> {
    site.run(Some(target), &[encrypted], |request| request.decrypt(secret, gamma, correction))
}

pub fn measure_noise(site: Site, encrypted: Array, secret: &[u64], bits: &mut u32) -> Result<bool> {
    site.run(None, &[encrypted], |request| request.measure_noise(secret, bits))
}

impl<'a> Batching<'a> {
    fn layout(&self) -> BatchLayout<'a> {
        BatchLayout { root: self.root, positions: self.positions, slots: self.slots }
    }
}

pub fn encode_batch(site: Site, target: Array, batching: Batching, words: &[u64]) -> Result<bool> {
    let values = if batching.is_signed {
        BatchValues::Signed(bytemuck::cast_slice(words))
    } else {
        BatchValues::Unsigned(words)
    };
    site.run(Some(target), &[], |request| request.encode_batch(batching.layout(), values))
}

pub fn decode_batch(site: Site, plain: Array, batching: Batching, words: &mut [u64]) -> Result<bool> {
    let slots = if batching.is_signed {
        BatchSlots::Signed(bytemuck::cast_slice_mut(words))
    } else {
        BatchSlots::Unsigned(words)
    };
    site.run(None, &[plain], |request| request.decode_batch(batching.layout(), slots))
}
