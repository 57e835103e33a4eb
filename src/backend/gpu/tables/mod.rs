//! A chain's precomputed constants on a device. Each part is built when a step first needs it.

mod behz;
mod conversion;
mod decomposition;
mod halves;
mod matrix;
mod primes;
mod table;

use std::sync::Arc;

use bytemuck::Zeroable;
use once_cell::sync::OnceCell;

use self::behz::AuxiliaryBase;
pub use self::behz::BehzTable;
pub use self::conversion::ConversionTable;
use self::decomposition::{DecompositionTable, Layout};
use self::primes::PrimeTable;
pub use self::primes::TableOptions;
use self::table::{Table, packed_halves, shoup_pairs};
use super::device::{Device, ThreadStreams};
use super::driver::Address;
use super::joining::Joining;
use super::params::{BarrettModulus, Base, Divisor, DivisorLimb, Prime, Shoup};
use crate::error::Result;
use crate::math::chain::{Chain, Remainder};
use crate::math::conversion::Conversion;
use crate::math::primes::NttPrime;
use crate::math::slots::{Composition, SlotTables};
use crate::system::memory;

pub struct Tables {
    pub(super) chain: Arc<Chain>,
    pub device: &'static Device,
    pub options: TableOptions,
    pub(super) joining: Joining,
    primes: OnceCell<PrimeTable>,
    auxiliary: OnceCell<AuxiliaryBase>,
    layout: OnceCell<Option<Layout>>,
    decomposition: OnceCell<DecompositionTable>,
    /// By prime.
    divisors: Vec<OnceCell<(Table, Divisor)>>,
    /// By level.
    behz: Vec<OnceCell<BehzTable>>,
    plain_scalings: Vec<OnceCell<(Table, u64)>>,
    compositions: Vec<OnceCell<Table>>,
    slots: OnceCell<Table>,
    /// The plain modulus as a prime for transforms.
    plain_prime: OnceCell<PrimeTable>,
    conversion: OnceCell<ConversionTable>,
}

pub struct SlotTable {
    pub forward_roots: Address,
    pub inverse_roots: Address,
    pub positions: Address,
}

impl Tables {
    pub fn new(chain: Arc<Chain>, device: &'static Device, options: TableOptions) -> Self {
        fn cells<T>(chain: &Chain) -> Vec<OnceCell<T>> {
            (0..=chain.primes.len()).map(|_| OnceCell::new()).collect()
        }
        Self {
            divisors: cells(&chain),
            behz: cells(&chain),
            plain_scalings: cells(&chain),
            compositions: cells(&chain),
            joining: Joining::default(),
            primes: OnceCell::new(),
            auxiliary: OnceCell::new(),
            layout: OnceCell::new(),
            decomposition: OnceCell::new(),
            slots: OnceCell::new(),
            plain_prime: OnceCell::new(),
            conversion: OnceCell::new(),
            chain,
            device,
            options,
        }
    }

    pub fn degree(&self) -> usize {
        self.chain.degree()
    }

    /// Whether they would take at most about an eighth of the device's cap.
    pub fn has_room_for_full_twiddles(chain: &Chain, device: &Device) -> bool {
        24 * chain.primes.len() * chain.degree() <= device.memory_cap() / 8
    }

    fn prime(&self, streams: &ThreadStreams, number: usize) -> Result<Address> {
        let build = || PrimeTable::new(streams, &self.chain.primes, self.chain.log_degree, self.options);
        Ok(self.primes.get_or_try_init(build)?.address() + (number * size_of::<Prime>()) as u64)
    }

    /// The primes of a level.
    pub(super) fn base(&self, streams: &ThreadStreams, limbs: usize) -> Result<Base> {
        self.base_from(streams, 0, limbs)
    }

    pub(super) fn base_from(&self, streams: &ThreadStreams, first: usize, count: usize) -> Result<Base> {
        Ok(Base { own: self.prime(streams, first)?, extra: 0, own_count: count as u32, count: count as u32 })
    }

    pub(super) fn base_with_special(&self, streams: &ThreadStreams, limbs: usize) -> Result<Base> {
        Ok(Base {
            extra: self.prime(streams, self.chain.primes.len() - 1)?,
            count: limbs as u32 + 1,
            ..self.base(streams, limbs)?
        })
    }

    /// The plain modulus alone. All calls in one context pass the same `root`.
    pub(super) fn plain_base(&self, streams: &ThreadStreams, root: u64) -> Result<Base> {
        let prime = NttPrime { modulus: *self.chain.plain(), root };
        let build = || PrimeTable::new(streams, &[prime], self.chain.log_degree, self.options);
        Ok(Base { own: self.plain_prime.get_or_try_init(build)?.address(), extra: 0, own_count: 1, count: 1 })
    }

    pub(super) fn conversion(&self, streams: &ThreadStreams, conversion: &Conversion) -> Result<&ConversionTable> {
        self.conversion.get_or_try_init(|| ConversionTable::new(streams, &self.chain, conversion))
    }

    pub(super) fn divisor(&self, streams: &ThreadStreams, prime: usize) -> Result<Divisor> {
        let build = || {
            let division = self.chain.division(prime);
            let value = self.chain.modulus(prime).value();
            let (plain, plain_factor, half) = match division.remainder {
                Remainder::Centred => (BarrettModulus::zeroed(), 0, value / 2),
                Remainder::MultipleOfPlain { factor } => (self.chain.plain().into(), factor, 0),
            };
            let limbs = Vec::from_iter(self.chain.moduli(prime).zip(division.inverses).map(|(q, inverse)| {
                let [inverse, residue] =
                    [inverse, q.reduce(value)].map(|factor| Shoup { factor, companion: q.shoup(factor) });
                DivisorLimb { inverse, residue, offset: q.neg(q.reduce(half)), padding: 0 }
            }));
            let table = Table::upload(streams, bytemuck::cast_slice(&limbs))?;
            let divisor =
                Divisor { prime: self.prime(streams, prime)?, limbs: table.address, plain, plain_factor, half };
            Ok((table, divisor))
        };
        self.divisors[prime].get_or_try_init(build).map(|(_, divisor)| *divisor)
    }

    pub(super) fn behz(&self, streams: &ThreadStreams, limbs: usize) -> Result<&BehzTable> {
        self.behz[limbs].get_or_try_init(|| {
            let auxiliary =
                self.auxiliary.get_or_try_init(|| AuxiliaryBase::new(streams, &self.chain, self.options))?;
            BehzTable::new(streams, &self.chain, self.base(streams, limbs)?, auxiliary)
        })
    }

    /// `None` where keys cannot be prepared.
    pub(super) fn layout(&self) -> Option<&Layout> {
        self.layout.get_or_init(|| Layout::new(&self.chain)).as_ref()
    }

    pub(super) fn decomposition(&self, streams: &ThreadStreams) -> Result<(&DecompositionTable, &Layout)> {
        let layout = self.layout().expect("a key is prepared only where the costs offer that");
        let build = || DecompositionTable::new(streams, &self.chain, layout);
        Ok((self.decomposition.get_or_try_init(build)?, layout))
    }

    /// The address of the quotients, and the remainder.
    pub(super) fn plain_scaling(&self, streams: &ThreadStreams, limbs: usize) -> Result<(Address, u64)> {
        let build = || {
            let scaling = self.chain.plain_scaling(limbs);
            Ok((Table::upload(streams, &scaling.quotients)?, scaling.remainder))
        };
        self.plain_scalings[limbs].get_or_try_init(build).map(|(table, remainder)| (table.address, *remainder))
    }

    /// The addresses of the factors and of the long integers.
    pub(super) fn composition(&self, streams: &ThreadStreams, limbs: usize) -> Result<(Address, Address)> {
        let table = self.compositions[limbs].get_or_try_init(|| {
            let composition = Composition::new(self.chain.moduli(limbs));
            let factors = shoup_pairs(&composition.factors, self.chain.moduli(limbs));
            Table::upload(streams, &[factors, composition.product, composition.cofactors.concat()].concat())
        })?;
        Ok((table.address, table.at(2 * limbs)))
    }

    /// All calls in one context pass the same `slots`.
    pub(super) fn slots(&self, streams: &ThreadStreams, slots: &SlotTables) -> Result<SlotTable> {
        let table = self.slots.get_or_try_init(|| {
            let root_words =
                slots.forward_roots.iter().chain(&slots.inverse_roots).flatten().map(|part| part.to_bits());
            let mut words = memory::with_capacity(4 * slots.forward_roots.len() + slots.positions.len());
            words.extend(root_words.chain(packed_halves(&slots.positions)));
            Table::upload(streams, &words)
        })?;
        let degree = self.chain.degree();
        Ok(SlotTable {
            forward_roots: table.address,
            inverse_roots: table.at(2 * degree),
            positions: table.at(4 * degree),
        })
    }
}
