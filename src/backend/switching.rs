//! Key switches in a form that both backends take, with the methods that they have for them.

use super::Shape;

/// The key switches of a batch of ciphertexts.
///
/// A relinearization switches the third of three polynomials, and adds the outcome to the others. A rotation substitutes
/// `x^element` for `x` in two, switches the second, and adds the first to the outcome. To switch a polynomial, each of its
/// limbs, as coefficients in `[0, q)`, multiplies its entry of the key modulo the level's primes and the special prime,
/// and the sum is divided by the special prime.
pub struct Switch<'a, Words: ?Sized> {
    /// At most [`super::MOST_KEY_DIGITS`].
    pub limbs: usize,
    /// Empty for relinearizations. Rotations have an element for each key.
    pub elements: &'a [u32],
    /// An entry for each limb, of one key for all or of one for each. An entry is two polynomials in NTT form. It has
    /// the special prime's limb last, and may be *cut*: without some of the limbs between the level's and that. All
    /// entries of one key are cut alike.
    pub key: &'a [&'a Words],
    /// Each result is divided by its last prime too. That is for chains in NTT form.
    pub rescales: bool,
}

/// The ways to the sums of the digits times the key. All give the same words.
pub enum Method<'a, Words: ?Sized> {
    /// Transforms each digit modulo each prime.
    Direct,
    /// Also writes those transforms to this array, for later rotations of the same ciphertext.
    KeepingDigits(&'a mut Words),
    /// Permutes the transforms that were kept, which are those of the ciphertext's rotation by `element`.
    Hoisted { digits: &'a Words, element: u32 },
    /// Takes the key's entries in the form that [`super::Backend::prepare_entries`] writes.
    Decomposed(&'a [&'a Words]),
}

/// Something that can be set up for later key switches. Times are in nanoseconds.
#[derive(Clone, Copy)]
pub struct Offer {
    /// The time of a key switch with it, and what making it adds to that.
    pub time: u64,
    pub price: u64,
    pub bytes: usize,
}

/// A backend's estimates for a batch of key switches.
#[derive(Clone, Copy, Default)]
pub struct Offers {
    pub direct: u64,
    pub digits: Option<Offer>,
    /// The price and the bytes are for one entry.
    pub prepared_key: Option<Offer>,
}

impl<Words: ?Sized> Clone for Switch<'_, Words> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Words: ?Sized> Copy for Switch<'_, Words> {}

impl<Words: ?Sized> Switch<'_, Words> {
    /// The shape of one ciphertext before the switch.
    pub fn shape(self) -> Shape {
        Shape { polys: if self.elements.is_empty() { 3 } else { 2 }, limbs: self.limbs }
    }

    pub fn keys(self) -> usize {
        self.key.len() / self.limbs
    }

    pub fn has_several_keys(self) -> bool {
        self.keys() > 1
    }
}

impl<Words: ?Sized> Method<'_, Words> {
    /// Whether the whole batch rotates one ciphertext, which the target then has only once.
    pub fn shares_digits(&self) -> bool {
        matches!(self, Self::KeepingDigits(_) | Self::Hoisted { .. })
    }
}
