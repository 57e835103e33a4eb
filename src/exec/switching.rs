//! The choice of method for a key switch on the CPU.
//!
//! Hoisting and key decomposition both need a set-up, and nothing tells how many calls are to come. So each is set up
//! once the calls so far would have saved what it costs. A program that stops right then has lost no more than that.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use smallvec::SmallVec;

use crate::backend::cpu::{CpuBackend, SwitchCosts, SwitchMethod};
use crate::context::Context;
use crate::error::Result;
use crate::settings::Policy;
use crate::stats::{STATS, Shortcut};
use crate::store::derived::{self, Derived, Holder, Kind, Maker, Tick};
use crate::system::memory;

/// A ciphertext's digits are dropped after so many key switches of others, for each thread that is making one. That
/// outlasts the further steps of a rotation that has no key of its own.
const DIGITS_PATIENCE: u64 = 4;

static CLOCK: AtomicU64 = AtomicU64::new(0);
static SWITCHING_THREADS: AtomicU64 = AtomicU64::new(0);

/// A key switch, with the holders of those operands that have a content and are no secret.
pub struct KeySwitch {
    /// That of a rotation.
    pub element: Option<u32>,
    pub source: Option<Arc<Holder>>,
    /// One for each entry of the key, or none at all.
    pub entries: Vec<Arc<Holder>>,
    /// The rotations of the same source that are sure to follow.
    pub followers: usize,
}

/// What the choice depends on, beside the holders.
struct Situation<'a> {
    cpu: &'a CpuBackend,
    maker: Maker,
    limbs: usize,
    costs: SwitchCosts,
    now: Tick,
}

struct Switching;

impl Drop for Switching {
    fn drop(&mut self) {
        SWITCHING_THREADS.fetch_sub(1, Relaxed);
    }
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
            derived::drop_all();
            switch(SwitchMethod::Direct { key, kept: None });
            return Ok(());
        }
        let (threads, _switching) = (SWITCHING_THREADS.fetch_add(1, Relaxed) + 1, Switching);
        let now = CLOCK.fetch_add(1, Relaxed);
        let fresh_from = now.saturating_sub(DIGITS_PATIENCE * threads + 1);
        derived::drop_unused(|kind| kind != Kind::PreparedEntry, fresh_from);
        let maker = Maker { chain: Arc::clone(&context.chain), simd: cpu.simd() };
        let situation = Situation { cpu, maker, limbs, costs: cpu.switch_costs(limbs), now };

        let (costs, mut prepared) = (situation.costs, self.prepared_entries(&situation));
        let unshared = if is_complete(&prepared) { costs.decomposed } else { costs.direct };
        if let (Some(element), Some(source)) = (self.element, &self.source)
            && costs.hoisted < unshared
        {
            if let Some(digits) = source.form(&situation.maker, now)
                && let Kind::Digits { element: kept_element } = digits.kind
            {
                STATS.count_shortcut(Shortcut::HoistedRotation, 1);
                switch(SwitchMethod::Hoisted { key, kept: &digits.words, kept_element });
                return Ok(());
            }
            let saving = unshared - costs.hoisted;
            let price = (costs.keeping - unshared).saturating_sub(saving * self.followers as u64);
            if let Some(_claim) = source.claim_or_forgo(price, saving, [fresh_from, now])
                && let Some(mut digits) = situation.blank_digits(element)
            {
                if switch(SwitchMethod::Direct { key, kept: Some(&mut digits.words) }) {
                    source.keep(digits, CLOCK.load(Relaxed));
                }
                return Ok(());
            }
        }
        self.prepare_if_due(&situation, key, &mut prepared);
        if is_complete(&prepared) {
            STATS.count_shortcut(Shortcut::DecomposedKey, 1);
            let entries: SmallVec<[_; 32]> = prepared.iter().flatten().map(|entry| &entry.words[..]).collect();
            switch(SwitchMethod::Decomposed { prepared: &entries });
        } else {
            switch(SwitchMethod::Direct { key, kept: None });
        }
        Ok(())
    }

    /// What exists of the prepared key. The list is empty where that would be of no use.
    fn prepared_entries(&self, situation: &Situation) -> Vec<Option<Arc<Derived>>> {
        let Situation { ref maker, limbs, costs, now, .. } = *situation;
        let form = |holder: &Arc<Holder>| holder.form(maker, now).filter(|form| form.kind == Kind::PreparedEntry);
        self.entries.iter().take(if costs.favours_decomposition() { limbs } else { 0 }).map(form).collect()
    }

    /// A lower level needs fewer entries, so the account is that of the first one that is missing.
    fn prepare_if_due(
        &self,
        situation: &Situation,
        key: &[&[u64]],
        prepared: &mut [Option<Arc<Derived>>],
    ) -> Option<()> {
        let Situation { cpu, ref maker, costs, now, .. } = *situation;
        let missing = Vec::from_iter((0..prepared.len()).filter(|&entry| prepared[entry].is_none()));
        let (account, price) = (&self.entries[*missing.first()?], missing.len() as u64 * costs.preparing);
        let claim = account.claim_or_forgo(price, costs.direct - costs.decomposed, [0, now])?;
        let mut forms = Derived::blanks(Kind::PreparedEntry, maker, [missing.len(), cpu.prepared_len()], claim.since)?;
        let pairs = missing.iter().zip(&mut forms).map(|(&entry, form)| (key[entry], &mut form.words[..]));
        cpu.prepare_entries(pairs.collect());
        for (entry, form) in missing.into_iter().zip(forms) {
            prepared[entry] = Some(self.entries[entry].keep(form, now));
        }
        Some(())
    }
}

impl Situation<'_> {
    /// Digits save less than a prepared key has cost, so they take only room that is free.
    fn blank_digits(&self, element: u32) -> Option<Derived> {
        let len = self.limbs * (self.limbs + 1) * self.maker.chain.degree();
        Derived::blanks(Kind::Digits { element }, &self.maker, [1, len], 0)?.pop()
    }
}

fn is_complete(prepared: &[Option<Arc<Derived>>]) -> bool {
    !prepared.is_empty() && prepared.iter().all(Option::is_some)
}
