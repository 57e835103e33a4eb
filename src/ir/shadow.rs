//! The part of a witness that survives rounding, and predicts that a result is not transparent.
//!
//! Leave the rounding out of key switches, divisions, BFV products and encodings. Each polynomial of a result is then a
//! polynomial in the inputs and the keys. Its *shadow* is the part of highest degree in the keys, at the leading NTT words
//! of them all. Calls that give equal words by different routes give equal shadows, so a result that cancels has a
//! shadow of zero. Results that differ only by rounding have equal shadows too, which merely costs a wait.
//!
//! The first polynomial is not followed, so adding a plaintext changes nothing.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use bitflags::bitflags;

use super::op::{Data, Op};
use super::witness::Witness;
use crate::backend::cpu::{is_zero, mean};
use crate::backend::{Combination, Shape, Sign};
use crate::math::chain::{Form, Scheme};
use crate::math::first_root::FirstRoot;
use crate::math::modulus::Modulus;

/// The default is that of words which come from outside.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shadow {
    /// For the second and the third polynomial, or for a plaintext's only one. They count only with `ROUNDED`. Until
    /// then, the witness's own leading NTT words are the shadow.
    terms: [Term; 2],
    /// The numbers of up to two inputs that the value is made from, or zeros.
    inputs: [u32; 2],
    marks: Marks,
}

bitflags! {
    #[derive(Clone, Copy, Debug, Default)]
    struct Marks: u8 {
        const ROUNDED = 1;
        /// The value is an encryption, a constant, a product or rounded, or a sum of those. So it is no saved copy of a
        /// result.
        const MADE_HERE = 2;
        /// A factor is a CKKS encoding, whose word is a stand-in.
        const ENCODED_FACTOR = 4;
        /// A factor is a CKKS plaintext that came as words. It may equal an encoding, so the two cannot be compared.
        const FOREIGN_FACTOR = 8;
    }
}

/// A word of zero says nothing, and `degree` is then an upper bound.
#[derive(Clone, Copy, Debug, Default)]
struct Term {
    /// One more than the degree in the keys, or zero for a polynomial that is not there.
    degree: u64,
    word: u64,
}

/// A call as [`Shadow::of_call`] needs it. The second operand of a key switch is its key's first entry.
pub struct Operands<'a, Get> {
    pub scheme: Scheme,
    pub root: &'a FirstRoot,
    /// Of the first operand.
    pub shape: Shape,
    pub form: Form,
    pub witness: Get,
}

impl Term {
    const ABSENT: Self = Self { degree: 0, word: 0 };
    /// It outweighs every other term.
    const LOST: Self = Self { degree: u64::MAX, word: 0 };

    fn of_input(word: u64) -> Self {
        Self { degree: 1, word }
    }

    fn scaled(self, factor: u64, q: &Modulus) -> Self {
        Self { word: q.mul(self.word, factor), ..self }
    }

    fn plus(self, other: Self, q: &Modulus) -> Self {
        if self.degree != other.degree {
            return if self.degree > other.degree { self } else { other };
        }
        let are_known = (self.word != 0) & (other.word != 0);
        Self { word: std::hint::select_unpredictable(are_known, q.add(self.word, other.word), 0), ..self }
    }

    /// Both are there. Degrees double with each level of squarings, and so run out after about 64.
    fn times(self, other: Self, q: &Modulus) -> Self {
        let degree = self.degree.checked_add(other.degree);
        degree.map_or(Self::LOST, |degree| Self { degree: degree - 1, word: q.mul(self.word, other.word) })
    }
}

impl Shadow {
    /// That of rounded words whose making has not been followed. Nothing that is made from them can be predicted.
    pub const LOST: Self =
        Self { terms: [Term::LOST; 2], inputs: [0; 2], marks: Marks::ROUNDED.union(Marks::MADE_HERE) };
    /// That of a new encryption.
    pub const NEW: Self = Self { terms: [Term::ABSENT; 2], inputs: [0; 2], marks: Marks::MADE_HERE };

    #[inline]
    pub fn is_rounded(&self) -> bool {
        self.marks.contains(Marks::ROUNDED)
    }

    /// Whether the value's words would give another shadow, if they came back from outside.
    #[inline]
    pub fn differs_from_words(&self) -> bool {
        self.marks.intersects(Marks::ROUNDED | Marks::FOREIGN_FACTOR)
    }

    pub fn predicts_opaque(&self) -> bool {
        self.is_rounded()
            && !self.marks.contains(Marks::ENCODED_FACTOR | Marks::FOREIGN_FACTOR)
            && !is_zero(self.terms[0].word | self.terms[1].word)
    }

    /// An encryption's coefficients are uniform. An input whose constant one is tiny was made by hand, and rounding may
    /// leave nothing of it, so no call on it is predicted. `limb` is reduced modulo `prime`, and may be in either form.
    pub fn distrust_if_tiny(&mut self, limb: &[u64], prime: u64) {
        let reach = (prime >> 24) + 1;
        let is_wide = |word: u64| (word > reach) & (word < prime - reach);
        if !self.marks.contains(Marks::MADE_HERE) && is_zero(u64::from(is_wide(limb[0]) & is_wide(mean(limb, prime)))) {
            *self = Self::LOST;
        }
    }

    /// Numbers a value that has come from outside, unless it has a number.
    #[inline]
    pub fn number_input(&mut self) {
        static INPUTS: AtomicU32 = AtomicU32::new(1);
        if !self.marks.contains(Marks::MADE_HERE) && self.inputs[0] == 0 {
            self.inputs[0] = INPUTS.fetch_add(1, Relaxed);
        }
    }

    /// Whether this value may have been saved by another run that computed the `other`. No shadow would show that.
    pub fn may_be_copy_of(&self, other: &Self) -> bool {
        let is_its_source =
            self.inputs[0] != 0 && self.inputs.iter().all(|input| *input == 0 || other.inputs.contains(input));
        !self.marks.contains(Marks::MADE_HERE) && other.is_rounded() && !is_its_source
    }

    #[inline]
    fn joined(&self, other: &Self) -> Self {
        let [first, second] = if self.inputs[0] == 0 { other.inputs } else { self.inputs };
        let second = if second == 0 && other.inputs[0] != first { other.inputs[0] } else { second };
        Self { terms: self.terms, inputs: [first, second], marks: self.marks | other.marks }
    }

    #[inline]
    pub fn of_call<'a>(op: &Op, data: &Data, operands: &Operands<impl Fn(usize) -> &'a Witness>) -> Self {
        let shadow = |index| &(operands.witness)(index).shadow;
        let mut result = match *op {
            Op::Fill | Op::Encode => Self::NEW,
            Op::Interpolate { .. } => return *shadow(0),
            Op::Add { addend_polys: 1, .. } | Op::AddPlain { .. } => return *shadow(0),
            Op::Transform { .. } | Op::TransformPlain { .. } | Op::KeepLimbs { .. } => return *shadow(0),
            Op::Negate => *shadow(0),
            Op::Add { .. } => {
                let mut sum = shadow(0).joined(shadow(1));
                let is_made_here = (shadow(0).marks & shadow(1).marks).contains(Marks::MADE_HERE);
                sum.marks.set(Marks::MADE_HERE, is_made_here || sum.is_rounded());
                sum
            }
            Op::MultiplyPointwise { factor_polys: 1 } => {
                let is_foreign = operands.scheme == Scheme::Ckks && !shadow(1).marks.contains(Marks::MADE_HERE);
                let foreign = if is_foreign { Marks::FOREIGN_FACTOR } else { Marks::empty() };
                Self { marks: shadow(0).marks | shadow(1).marks | Marks::MADE_HERE | foreign, ..*shadow(0) }
            }
            _ => {
                let result = if op.second_polys().is_some() { shadow(0).joined(shadow(1)) } else { *shadow(0) };
                Self { marks: result.marks | Marks::MADE_HERE, ..result }
            }
        };
        if op.rounds() {
            result.marks |= if *op == Op::Encode { Marks::ROUNDED | Marks::ENCODED_FACTOR } else { Marks::ROUNDED };
        }
        if result.is_rounded() {
            result.terms = operands.result_terms(op, data);
        }
        result
    }
}

impl<'a, Get: Fn(usize) -> &'a Witness> Operands<'_, Get> {
    fn terms(&self, index: usize, polys: usize) -> [Term; 2] {
        let witness = (self.witness)(index);
        let word = |poly| Term::of_input(witness.in_ntt_form(self.form).word(poly));
        match polys {
            _ if witness.shadow.is_rounded() => witness.shadow.terms,
            1 | 2 => [word(polys - 1), Term::ABSENT],
            // The second polynomial of a product depends on the first ones of its factors.
            3 => [Term::of_input(0), word(2)],
            _ => [Term::LOST; 2],
        }
    }

    #[inline(never)]
    fn result_terms(&self, op: &Op, data: &Data) -> [Term; 2] {
        let (root, shape, q) = (self.root, self.shape, &self.root.q);
        if *op == Op::Encode {
            return [Term::of_input(data.message().stand_in(q)), Term::ABSENT];
        }
        let scaled =
            |terms: [Term; 2], factor| terms.map(|term| if factor == 1 { term } else { term.scaled(factor, q) });
        // A key's words are in NTT form, whatever the ciphertext's are.
        let switched = |term: Term| term.times(Term { degree: 2, word: (self.witness)(1).words.word(1) }, q);
        let own = self.terms(0, shape.polys);
        match *op {
            Op::Negate => scaled(own, q.value() - 1),
            Op::Add { addend_polys, how: Combination { sign, factors } } => {
                let signed = if sign == Sign::Plus { factors[1] } else { q.neg(q.reduce(factors[1])) };
                let (own, other) = (scaled(own, factors[0]), scaled(self.terms(1, addend_polys), signed));
                [own[0].plus(other[0], q), own[1].plus(other[1], q)]
            }
            Op::MultiplyPointwise { factor_polys: 1 } => own.map(|term| term.scaled(self.terms(1, 1)[0].word, q)),
            Op::MultiplyPointwise { factor_polys: 2 } | Op::MultiplyBehz { factor_polys: 2 } if shape.polys == 2 => {
                let top = own[0].times(self.terms(1, 2)[0], q);
                // BFV divides by the level's modulus. The rest of its factor, t / q0, is the same at every level.
                let factor = if op.rounds() { root.inverse_of_primes(1..shape.limbs) } else { 1 };
                scaled([Term { word: 0, ..top }, top], factor)
            }
            Op::MultiplyMonomial => {
                let (coefficient, exponent) = data.monomial();
                own.map(|term| term.scaled(root.value_of_monomial(coefficient, exponent), q))
            }
            Op::Relinearize => [own[0].plus(switched(own[1]), q), Term::ABSENT],
            Op::ApplyGalois { .. } => [switched(own[0]), Term::ABSENT],
            // Where the prime divides the words, this is exact. So it must not raise the degree.
            Op::DivideByLastPrime => scaled(own, root.inverse_of_primes(shape.limbs - 1..shape.limbs)),
            _ => [Term::LOST; 2],
        }
    }
}
