//! One key switch on the CPU, by the method that `switching` chooses.

use std::sync::Arc;

use smallvec::SmallVec;

use super::switching::{KeySwitches, Method};
use crate::backend::cpu::SwitchMethod;
use crate::context::Context;
use crate::error::Result;
use crate::settings::Policy;
use crate::stats::{STATS, Shortcut};
use crate::store::OwnWords;
use crate::store::derived::{self, Holder, Kind, Maker, Place, Words};
use crate::system::memory;

/// The holders are as in [`KeySwitches`].
pub struct KeySwitch {
    /// The Galois element, or `None` for a relinearization.
    pub element: Option<u32>,
    pub source: Option<Arc<Holder>>,
    pub entries: Vec<Arc<Holder>>,
    pub followers: usize,
}

impl KeySwitch {
    /// As `Backend::apply_galois` or `Backend::relinearize`.
    pub fn run(
        &self,
        context: &Context,
        policy: Policy,
        limbs: usize,
        target: &mut [u64],
        key: &[&[u64]],
    ) -> Result<()> {
        let cpu = &*context.cpu(policy);
        let mut switch = |method| cpu.switch_key(limbs, target, self.element, method);
        if memory::was_tight() {
            derived::drop_all(None);
            switch(SwitchMethod::Direct { key, kept: None });
            return Ok(());
        }
        let switches = KeySwitches {
            maker: Maker { chain: Arc::clone(&context.chain), place: Place::Host(cpu.simd()) },
            offers: cpu.switch_offers(limbs),
            count: 1,
            source: self.source.as_ref(),
            followers: self.followers,
            entries: &self.entries[..limbs.min(self.entries.len())],
        };
        let prepare = |missing: &[usize]| {
            let mut forms =
                missing.iter().map(|_| OwnWords::uncounted(cpu.prepared_len())).collect::<Result<Vec<_>>>().ok()?;
            cpu.prepare_entries(
                missing.iter().zip(&mut forms).map(|(&entry, form)| (key[entry], &mut form[..])).collect(),
            );
            Some(forms.into_iter().map(Words::Host).collect())
        };
        match switches.choose(|missing| Ok(prepare(missing)))? {
            Method::Direct => _ = switch(SwitchMethod::Direct { key, kept: None }),
            Method::Hoisted(digits) => {
                let Kind::Digits { element: kept_element } = digits.kind else { unreachable!("hoisting takes digits") };
                STATS.count_shortcut(Shortcut::HoistedRotation, 1);
                switch(SwitchMethod::Hoisted { key, kept: digits.on_host(), kept_element });
            }
            // The digits are a by-product of the direct method.
            Method::KeepingDigits(claim, charge) => {
                let mut digits = OwnWords::uncounted(charge.bytes() / 8).ok();
                let can_be_hoisted = switch(SwitchMethod::Direct { key, kept: digits.as_deref_mut() });
                match digits.zip(self.element) {
                    Some((digits, element)) if can_be_hoisted => {
                        switches.keep_digits(element, Words::Host(digits), charge)
                    }
                    Some(_) => claim.refuse(),
                    None => {}
                }
            }
            Method::Decomposed(entries) => {
                STATS.count_shortcut(Shortcut::DecomposedKey, 1);
                let prepared: SmallVec<[_; 32]> = entries.iter().map(|entry| entry.on_host()).collect();
                switch(SwitchMethod::Decomposed { prepared: &prepared });
            }
        }
        Ok(())
    }
}
