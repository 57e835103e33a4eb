//! From the adapter's arguments to an operation.

use smallvec::SmallVec;

use super::ffi::{Array, NoiseSampler, Parameters, Roots, Site};
use super::guarded;
use super::profiler::Range;
use crate::backend::{Combination, Shape, Sign, SlotValues};
use crate::error::{Error, Result};
use crate::math::chain::{Chain, Form, Scheme};
use crate::math::correction::balance;
use crate::math::modulus::Modulus;
use crate::math::primes::NttPrime;
use crate::math::slots::FftRoots;
use crate::ops::{self, Call, Context, NOISE_MODULUS, Noise, Op, encoding};
use crate::residency::{self, Host, HostMut};
use crate::runtime::{self, gate};
use crate::stats::{Outcome, STATS};

pub fn new_context(parameters: Parameters) -> Result<*mut Context> {
    guarded(|| {
        let scheme = match parameters.scheme {
            1 => Scheme::Bfv,
            2 => Scheme::Ckks,
            3 => Scheme::Bgv,
            other => return Err(Error::Internal(format!("scheme {other} is unknown"))),
        };
        let primes = parameters.primes.iter().zip(parameters.roots);
        let chain = Chain {
            scheme,
            form: form(parameters.is_ntt_form),
            log_degree: parameters.log_degree,
            primes: primes.map(|(&prime, &root)| NttPrime { modulus: Modulus::new(prime), root }).collect(),
            plain_modulus: (scheme != Scheme::Ckks).then(|| Modulus::new(parameters.plain_modulus)),
        };
        Ok(Box::into_raw(Box::new(Context::new(chain, parameters.checks_transparency))))
    })
}

/// # Safety
/// `context` came from [`new_context`] and is not used again.
pub unsafe fn destroy_context(context: *mut Context) {
    let _gate = gate::enter();
    // SAFETY: by the contract above.
    drop(unsafe { Box::from_raw(context) });
}

pub fn count_invalid(operation: &str) {
    STATS.count_call(operation, Outcome::InvalidInput);
}

pub fn count_unusual_floats(operation: &str) {
    STATS.count_call(operation, Outcome::UnusualFloats);
}

pub fn prefetch(site: Site, is_modulo_t: bool, arrays: &[Array]) -> Result<()> {
    guarded(|| {
        let _range = Range::open(runtime::current().policy, site.operation);
        ops::prefetch(
            site.context(),
            (!is_modulo_t).then_some(site.limbs),
            arrays.iter().map(|array| array as &dyn Host),
        )
    })
}

fn form(is_ntt_form: bool) -> Form {
    if is_ntt_form { Form::Ntt } else { Form::Coefficient }
}

fn sign(subtracts: bool) -> Sign {
    if subtracts { Sign::Minus } else { Sign::Plus }
}

impl<'a> From<Roots<'a>> for FftRoots<'a> {
    fn from(roots: Roots<'a>) -> Self {
        Self { forward: roots.forward.as_chunks().0, inverse: roots.inverse.as_chunks().0 }
    }
}

impl Site<'_> {
    fn context(&self) -> &Context {
        // SAFETY: the SEAL context that owns it outlives the call.
        unsafe { &*self.context }
    }

    fn chain(&self) -> &Chain {
        &self.context().chain
    }

    /// The polynomials of a second ciphertext, which is the target if `other` is empty.
    fn polys_of(&self, other: &[Array]) -> usize {
        other.first().map_or(self.polys, |other| other.len / (self.limbs * self.chain().degree()))
    }

    fn execute(&self, op: Op, mut target: Option<Array>, inputs: &[Array]) -> Result<Outcome> {
        let inputs: SmallVec<[&dyn Host; 32]> = inputs.iter().map(|input| input as &dyn Host).collect();
        let target = target.as_mut().map(|target| target as &mut dyn HostMut);
        let shape = Shape { polys: self.polys, limbs: self.limbs };
        let setup = runtime::current();
        let _range = Range::open(setup.policy, self.operation);
        Call { context: self.context(), setup, op, shape, target, inputs: &inputs }.execute()
    }

    fn counted(&self, body: impl FnOnce() -> Result<Outcome>) -> Result<bool> {
        guarded(|| body().inspect(|&outcome| STATS.count_call(self.operation, outcome)).map(Outcome::is_accelerated))
    }

    fn run(&self, op: Op, target: Array, inputs: &[Array]) -> Result<bool> {
        self.counted(|| self.execute(op, Some(target), inputs))
    }

    fn encode<'a>(&self, target: Array, op: impl FnOnce() -> Option<Op<'a>>) -> Result<bool> {
        self.counted(|| op().map_or(Ok(Outcome::ValuesOutOfRange), |op| self.execute(op, Some(target), &[])))
    }
}

pub fn negate(site: Site, target: Array) -> Result<bool> {
    site.run(Op::Negate, target, &[])
}

/// Leaves the result's correction factor in `corrections[0]`.
pub fn add(site: Site, target: Array, other: &[Array], subtracts: bool, corrections: &mut [u64; 2]) -> Result<bool> {
    site.counted(|| {
        let mut how = Combination { sign: sign(subtracts), factors: [1, 1] };
        if corrections[0] != corrections[1] {
            let Some(factors) = balance(*corrections, site.chain().plain()) else { return Ok(Outcome::InvalidInput) };
            (how.factors, corrections[0]) = (factors, site.chain().plain().mul(factors[0], corrections[0]));
        }
        site.execute(Op::Add { other_polys: site.polys_of(other), how }, Some(target), other)
    })
}

pub fn multiply(site: Site, target: Array, other: &[Array]) -> Result<bool> {
    site.run(Op::Multiply { other_polys: site.polys_of(other) }, target, other)
}

pub fn relinearize(site: Site, target: Array, key: &[Array]) -> Result<bool> {
    site.run(Op::Relinearize, target, key)
}

pub fn apply_galois(site: Site, target: Array, element: u32, key: &[Array]) -> Result<bool> {
    site.run(Op::ApplyGalois { element }, target, key)
}

pub fn remove_last_prime(site: Site, target: Array, source: &[Array], divides: bool) -> Result<bool> {
    site.run(if divides { Op::DivideByLastPrime } else { Op::DropLastPrime }, target, source)
}

pub fn transform(site: Site, target: Array, to_ntt_form: bool) -> Result<bool> {
    site.run(Op::Transform { form: form(to_ntt_form) }, target, &[])
}

pub fn transform_plain(site: Site, target: Array) -> Result<bool> {
    site.run(Op::TransformPlain { len: target.len }, target, &[])
}

pub fn add_plain(site: Site, target: Array, plain: Array, subtracts: bool, correction: u64) -> Result<bool> {
    site.run(Op::AddPlain { len: plain.len, sign: sign(subtracts), correction }, target, &[plain])
}

pub fn multiply_plain(site: Site, target: Array, plain: Array, is_ntt_form: bool) -> Result<bool> {
    if is_ntt_form {
        return site.run(Op::MultiplyNttPlain, target, &[plain]);
    }
    site.counted(|| {
        if !residency::is_within_on_host(&plain, site.context().plain_bounds(), runtime::current().policy.pointers)? {
            return Ok(Outcome::UnreducedCoefficients);
        }
        match ops::plain_product(site.chain(), site.limbs, plain.words()) {
            monomial @ Op::MultiplyMonomial { .. } => site.execute(monomial, Some(target), &[]),
            general => site.execute(general, Some(target), &[plain]),
        }
    })
}

pub fn encode(
    site: Site,
    target: Array,
    parts: &[f64],
    is_complex: bool,
    scale: f64,
    modulus_bits: u32,
    roots: Roots,
) -> Result<bool> {
    let values = if is_complex { SlotValues::Complex(parts.as_chunks().0) } else { SlotValues::Real(parts) };
    site.encode(target, || encoding::vector(site.context(), modulus_bits, values, scale, roots.into()))
}

pub fn encode_real(site: Site, target: Array, value: f64, scale: f64, modulus_bits: u32) -> Result<bool> {
    site.encode(target, || encoding::real(site.chain(), site.limbs, modulus_bits, value, scale))
}

pub fn encode_integer(site: Site, target: Array, value: i64, modulus_bits: u32) -> Result<bool> {
    site.encode(target, || encoding::integer(site.chain(), site.limbs, modulus_bits, value))
}

pub fn decode(site: Site, plain: Array, scale: f64, roots: Roots, parts: &mut [f64], is_complex: bool) -> Result<bool> {
    site.counted(|| decode_if_finite(site, plain, scale, roots.into(), parts, is_complex))
}

#[inline(never)] // The constant-time check excuses the decision by this name.
fn decode_if_finite(
    site: Site,
    plain: Array,
    scale: f64,
    roots: FftRoots,
    parts: &mut [f64],
    is_complex: bool,
) -> Result<Outcome> {
    let mut slots = Vec::new();
    let outcome = site.execute(Op::Decode { scale, roots, slots: &mut slots }, None, &[plain])?;
    // Infinities and NaNs take their signs and payloads from the C++ library's complex product.
    if !slots.as_flattened().iter().fold(true, |all, part| all & part.is_finite()) {
        return Ok(Outcome::ValuesOutOfRange);
    }
    let width = if is_complex { 2 } else { 1 };
    parts.chunks_exact_mut(width).zip(&slots).for_each(|(part, slot)| part.copy_from_slice(&slot[..width]));
    Ok(outcome)
}

pub fn encrypt(site: Site, target: Array, key_and_plain: &[Array], sampler: &NoiseSampler) -> Result<bool> {
    let sample = |words: &mut [u64]| Ok(sampler.sample(NOISE_MODULUS, words)?);
    let op = Op::Encrypt { len: key_and_plain.get(1).map(|plain| plain.len), noise: Noise::new(&sample) };
    site.run(op, target, key_and_plain)
}
