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
        let (degree, element) = (cpu.degree(), element as usize);
        if form == Form::Coefficient {
            let inverse = Modulus::new(2 * degree as u64).inverse(element as u64).expect("a Galois element is odd");
            return Self::Coefficient { stride: inverse as usize };
        }
        let reversal = (cpu.tables.bit_reversal)
            .get_or_init(|| memory::collect((0..degree).map(|index| bit_reverse(index, cpu.chain.log_degree) as u32)));
        let mut origins = Scratch::take(degree / 2);
        for (origin, &reversed) in bytemuck::cast_slice_mut::<_, u32>(&mut origins).iter_mut().zip(reversal) {
            *origin = reversal[((2 * reversed as usize + 1).wrapping_mul(element) / 2) & (degree - 1)];
        }
        Self::Ntt(origins)
    }

    pub fn apply(&self, q: &Modulus, source: &[u64], target: &mut [u64]) {
        let (degree, q) = (source.len(), q.value());
        assert!(degree.is_power_of_two());
        match self {
            Self::Ntt(origins) => {
                for (word, &origin) in target.iter_mut().zip(bytemuck::cast_slice::<_, u32>(origins)) {
                    *word = source[origin as usize & (degree - 1)];
                }
            }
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
