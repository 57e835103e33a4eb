//! The steps of whoever holds a key: expanding seeds, making keys, encrypting and decrypting.
//!
//! Throughout, N is the degree, `q_i` is prime `i` of the chain, and Q is the product of a level's primes. The error
//! factor f is t for BGV and 1 otherwise.

use zeroize::Zeroize;

use super::packed::PackedEntry;
use super::{Backend, Shape};
use crate::error::Result;
use crate::math::chain::Form;
pub use crate::math::decryption::Decoding;

/// A stream is a sequence of buffers of this many bytes. Buffer `k` depends only on the seed and `k`.
pub const BUFFER_BYTES: usize = 4096;

/// The bytes of a stream that one coefficient of [`Noise::Binomial`] takes.
pub const BINOMIAL_BYTES: usize = 6;

/// The function that makes buffer `k` of a stream. The seed's words and `k` enter as little-endian 64-bit words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generator {
    /// BLAKE2Xb, with the seed as its key, `k` as its message and 4096 bytes of output.
    ///
    /// In terms of BLAKE2b's compression (RFC 7693), where a state starts as the IV xor the parameter words:
    /// - The root has the parameters `[0x0101_4040, 4096 << 32]`. It compresses the seed, padded with zeros, with a
    ///   byte count of 128, and then `k`, padded likewise, as the last block with a byte count of 136.
    /// - Bytes `64 * j` onwards, for `j` below 64, have the parameters `[64 | 64 << 32, j | 4096 << 32, 64 << 8]`. They
    ///   are the state after compressing the root's eight words, padded, as the last block with a byte count of 64.
    Blake2xb,
    /// The first 4096 bytes of SHAKE256 (FIPS 202) of the seed followed by `k`.
    Shake256,
}

/// What determines one of SEAL's random streams. It is wiped when dropped.
#[derive(Clone)]
pub struct Seed {
    pub generator: Generator,
    pub words: [u64; 8],
}

impl Drop for Seed {
    fn drop(&mut self) {
        self.words.zeroize();
    }
}

/// A secret polynomial of N small signed coefficients.
///
/// Every magnitude is below every prime. SEAL leaves larger ones unreduced, so such a call is for its own code.
#[derive(Clone, Copy)]
pub enum Noise<'a> {
    /// The coefficients themselves.
    Drawn(&'a [i8]),
    /// SEAL's centred binomial distribution, from -21 to 21. Coefficient `j` takes the six bytes of the stream from
    /// `offset + 6 * j` on, as a little-endian integer: it is the number of ones in bits 0 to 20, minus the number in
    /// bits 24 to 44. The offset is any number of bytes.
    Binomial { seed: &'a Seed, offset: u64 },
}

/// One polynomial for [`Client::expand`] to write.
pub struct Expansion<'a, Words: ?Sized> {
    pub seed: &'a Seed,
    pub target: &'a mut Words,
    /// Which polynomial of the target is written. The others keep their words.
    pub poly: usize,
}

/// One encryption of zero for [`Client::encrypt_symmetric`] to write.
pub struct Encryption<'a, Words: ?Sized> {
    /// The public seed of the uniform polynomial.
    pub seed: &'a Seed,
    pub noise: Noise<'a>,
    /// Makes this an entry of a key-switching key.
    pub entry: Option<KeyEntry>,
    /// Gets two polynomials, and is not read.
    pub target: &'a mut Words,
}

/// Entry number `limb` of the key that switches from `from` to the secret key.
///
/// The chain's last prime times limb `limb` of `from` is added to that limb of the first polynomial, and nothing to its
/// other limbs. An entry is always in NTT form.
pub struct KeyEntry {
    pub limb: usize,
    pub from: SwitchedKey,
}

/// The secret polynomial that a key-switching key removes from a ciphertext, in NTT form.
#[derive(Clone, Copy)]
pub enum SwitchedKey {
    /// The secret key to this power, which is at least 1, word by word. Relinearization keys have 2 and up.
    Power(u32),
    /// The secret key with `x^element` substituted for `x`, for an odd element below 2N. With `r` for the reversal of
    /// log N bits, word `j` of a limb is the secret's word `r((2 * r(j) + 1) * element / 2 mod N)`, rounding down.
    Galois(u32),
    /// Any reduced polynomial over the whole chain. The step's array of the secret key has it as a second polynomial.
    Given,
}

/// The form of a symmetric encryption, and what its seed stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymmetricForm {
    /// NTT form. The expanded seed is the second polynomial, whether or not the seed is going to be saved.
    Ntt,
    /// Coefficient form. The expanded seed is the NTT form of the second polynomial.
    Coefficient,
    /// The expanded seed is the coefficient form of the second polynomial, so the seed can be saved in its place. Only
    /// the first polynomial ends in coefficient form. SEAL leaves the second in NTT form behind the seed, where a
    /// program that uses its C API can read it.
    SeededCoefficient,
}

/// The arithmetic on secrets, with the layouts and canonical words of [`Backend`].
///
/// `secret` is the secret key s: one polynomial in NTT form over the whole chain, of which a level uses the leading
/// limbs. No branch or address depends on it, on noise, on a noise's seed or on anything computed from them. Every step
/// wipes the working memory that held such values by itself, with or without [`Backend::wiping`].
///
/// Where `Words` is a slice, a target is long enough for its result, and any words after that are left as they are. On
/// a device a step replaces its target, and [`Client::expand`] needs only the polynomials before `poly` in the old one.
pub trait Client: Backend {
    /// Writes SEAL's uniform polynomial of `limbs` limbs for each public seed.
    ///
    /// Read the stream as little-endian 64-bit words. Position `j` of limb `i` takes word `i * N + j`. A word is
    /// rejected if it is at least [`crate::math::modulus::Modulus::uniform_limit`] of `q_i`. The words from `limbs * N`
    /// on are spares: in order of limb and then of position, each rejected place consumes spares until it has one that
    /// is below its own limit. The result is each accepted word modulo `q_i`.
    fn expand(&self, limbs: usize, expansions: &mut [Expansion<Self::Words>]) -> Result<()>;

    /// Writes each entry, cut to its first `limbs` limbs and the special prime's.
    fn unpack(&self, limbs: usize, entries: &[PackedEntry], targets: &mut [&mut Self::Words]) -> Result<()>;

    /// Writes `(-(a * s + f * e), a)` at `limbs` limbs for each encryption, plus the term of its [`KeyEntry`].
    ///
    /// `e` is its noise, and `a` comes from its seed, expanded at `limbs` limbs, in the way that `form` says. Both
    /// polynomials are always written: putting a seed in place of the second is the caller's job.
    fn encrypt_symmetric(
        &self,
        limbs: usize,
        secret: &Self::Words,
        form: SymmetricForm,
        encryptions: &mut [Encryption<Self::Words>],
    ) -> Result<()>;

    /// Writes a public-key encryption of zero: two polynomials of `limbs` limbs, in the chain's form.
    ///
    /// `key` is two polynomials in NTT form over the whole chain. Polynomial `j` is `key[j] * ternary + f * errors[j]`.
    /// If the chain has more than `limbs` primes, that is computed with one limb more, and then divided as by
    /// [`Backend::divide_by_last_prime`].
    fn encrypt_public(
        &self,
        limbs: usize,
        key: &Self::Words,
        ternary: &[i8],
        errors: [Noise; 2],
        target: &mut Self::Words,
    ) -> Result<()>;

    /// Writes the phase `c_0 + c_1 * s + c_2 * s^2 + ..` of a ciphertext of two or more polynomials, which is all of a
    /// CKKS decryption. The ciphertext and the result, one polynomial, are both in `form`.
    fn phase(
        &self,
        shape: Shape,
        ciphertext: &Self::Words,
        form: Form,
        secret: &Self::Words,
        target: &mut Self::Words,
    ) -> Result<()>;

    /// Writes the N coefficients modulo t that `decoding` makes of the phase's coefficients. The ciphertext is in
    /// `form`. Dropping the leading zeros is the caller's job.
    fn decrypt(
        &self,
        shape: Shape,
        ciphertext: &Self::Words,
        form: Form,
        secret: &Self::Words,
        decoding: Decoding,
        target: &mut Self::Words,
    ) -> Result<()>;

    /// The number of bits in the infinity norm of the noise, or 0 if that is zero. The ciphertext is in `form`.
    ///
    /// The noise is the phase for BGV, and t times the phase for BFV, with each coefficient taken modulo Q between
    /// `-(Q - 1) / 2` and `(Q - 1) / 2`. SEAL's noise budget is `max(0, bits of Q - this - 1)`.
    fn noise_bits(&self, shape: Shape, ciphertext: &Self::Words, form: Form, secret: &Self::Words) -> Result<u32>;
}
