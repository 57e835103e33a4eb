//! The parameters of one SEAL context.

use super::{modulus::Modulus, primes::NttPrime};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Bfv,
    Bgv,
    Ckks,
}

/// How the words of a limb stand for a polynomial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Coefficient,
    /// Word `i` is the value at the root to the power `2 * bit_reverse(i) + 1`.
    Ntt,
}

impl Form {
    pub fn of(is_ntt_form: bool) -> Self {
        if is_ntt_form { Self::Ntt } else { Self::Coefficient }
    }
}

/// A modulus chain. A level is a count of leading primes, called its limbs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chain {
    pub scheme: Scheme,
    /// The form in which ciphertexts are multiplied, key-switched and divided.
    pub form: Form,
    pub log_degree: u32,
    /// The primes of SEAL's key level. Where there are key-switching keys, the last is the special prime.
    pub primes: Vec<NttPrime>,
    /// t, which CKKS lacks. It is coprime to the primes, but may be composite or larger than any of them.
    pub plain_modulus: Option<Modulus>,
}

impl Chain {
    pub fn degree(&self) -> usize {
        1 << self.log_degree
    }

    pub fn modulus(&self, limb: usize) -> &Modulus {
        &self.primes[limb].modulus
    }

    /// The number of the special prime.
    pub fn special(&self) -> usize {
        self.primes.len() - 1
    }

    pub fn moduli(&self, limbs: usize) -> impl ExactSizeIterator<Item = &Modulus> + Clone {
        self.primes[..limbs].iter().map(|prime| &prime.modulus)
    }

    /// So many of a key switch's digits add up to less than 2^64.
    pub fn most_digit_terms(&self, limbs: usize) -> usize {
        self.moduli(limbs).map(|q| (u64::MAX / q.value()) as usize).min().unwrap_or(0)
    }

    /// t, for code that only BFV and BGV reach.
    pub fn plain(&self) -> &Modulus {
        self.plain_modulus.as_ref().expect("BFV and BGV have a plain modulus")
    }

    /// The constants for dividing by prime number `divisor`.
    pub fn division(&self, divisor: usize) -> Division {
        let prime = self.modulus(divisor).value();
        let invert = |modulus: &Modulus| modulus.inverse(prime).expect("the moduli of a chain are coprime");
        let remainder = match self.scheme {
            Scheme::Bfv | Scheme::Ckks => Remainder::Centred,
            Scheme::Bgv => Remainder::MultipleOfPlain { factor: self.plain().neg(invert(self.plain())) },
        };
        Division { remainder, inverses: self.moduli(divisor).map(invert).collect() }
    }

    /// The constants with which BFV scales a plaintext up to Q, the product of `limbs` primes.
    pub fn plain_scaling(&self, limbs: usize) -> PlainScaling {
        let t = self.plain();
        let remainder = t.product(self.moduli(limbs).map(Modulus::value));
        // floor(Q / t) = (Q - remainder) / t, and Q vanishes modulo each of its primes.
        let quotient = |q: &Modulus| q.neg(q.mul(remainder, q.inverse(t.value()).expect("t is coprime to the primes")));
        PlainScaling { remainder, quotients: self.moduli(limbs).map(quotient).collect() }
    }
}

/// Division of `x` by a prime P gives `(x - r) / P`, for an `r` that is congruent to `c = x mod P`.
pub struct Division {
    pub remainder: Remainder,
    /// 1 / P modulo each earlier prime.
    pub inverses: Vec<u64>,
}

#[derive(Clone, Copy, Debug)]
pub enum Remainder {
    /// `r = c` up to `P / 2` and `c - P` above, which rounds to nearest.
    Centred,
    /// `r = c + P * (c * factor mod t)`, a multiple of t, which keeps a BGV plaintext intact.
    MultipleOfPlain { factor: u64 },
}

/// A coefficient `m` becomes `m * floor(Q / t) + floor((m * remainder + ceil(t / 2)) / t)`.
pub struct PlainScaling {
    /// Q mod t.
    pub remainder: u64,
    /// floor(Q / t) modulo each prime.
    pub quotients: Vec<u64>,
}
