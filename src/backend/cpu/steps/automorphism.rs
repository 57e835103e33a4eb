//! The substitution of `x^element` for `x`, which moves words by their position alone.

use std::hint::select_unpredictable;

use super::linear::add_if_negative;
use crate::backend::cpu::CpuBackend;
use crate::backend::cpu::scratch::Scratch;
use crate::math::bit_reverse;
use crate::math::chain::Form;
use crate::math::modulus::Modulus;
use crate::system::memory;

pub enum Automorphism {
    /// For each value, the position that it comes from, in 32 bits.
    Ntt(Scratch),
    /// Coefficient `i` comes from the exponent `i * stride` modulo 2N.
    Coefficient { stride: usize },
}

impl Automorphism {
    /// For an odd element, in the chain's form.
    pub fn new(cpu: &CpuBackend, element: u32) -> Self {
        Self::in_form(cpu, element, cpu.chain.form)
    }

    pub fn in_form(cpu: &CpuBackend, element: u32, form: Form) -> Self {
        if form == Form::Coefficient {
            return Self::Coefficient { stride: quotient(cpu, 1, element) as usize };
        }
        let (degree, element) = (cpu.degree(), element as usize);
        let reversal = (cpu.tables.bit_reversal)
            .get_or_init(|| memory::collect((0..degree).map(|index| bit_reverse(index, cpu.chain.log_degree) as u32)));
        let mut places = Scratch::take(degree / 2);
        for (place, &reversed) in bytemuck::cast_slice_mut::<_, u32>(&mut places).iter_mut().zip(reversal) {
            *place = reversal[((2 * reversed as usize + 1).wrapping_mul(element) / 2) & (degree - 1)];
        }
        Self::Ntt(places)
    }

    /// For one in NTT form, the position that each value comes from.
    pub fn places(&self) -> &[u32] {
        match self {
            Self::Ntt(places) => bytemuck::cast_slice(places),
            Self::Coefficient { .. } => unreachable!("coefficients also change their signs"),
        }
    }

    pub fn apply(&self, cpu: &CpuBackend, limb: usize, source: &[u64], target: &mut [u64]) {
        let (degree, q) = (source.len(), cpu.chain.modulus(limb).value());
        assert!(degree.is_power_of_two());
        match self {
            Self::Ntt(_) => cpu.kernels(limb).permute(target, source, self.places()),
            Self::Coefficient { stride } => {
                for (index, word) in target.iter_mut().enumerate() {
                    let exponent = index.wrapping_mul(*stride);
                    let x = source[exponent & (degree - 1)];
                    *word = add_if_negative(select_unpredictable(exponent & degree == 0, x, x.wrapping_neg()), q);
                }
            }
        }
    }
}

/// The element that has the effect of `dividend` when it follows `divisor`.
pub fn quotient(cpu: &CpuBackend, dividend: u32, divisor: u32) -> u32 {
    let order = Modulus::new(2 * cpu.degree() as u64);
    order.mul(dividend.into(), order.inverse(divisor.into()).expect("a Galois element is odd")) as u32
}
