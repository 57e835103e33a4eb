//! What loads ask for. The adapter lets one thread at a time use the history of a context's loads.

use cxx::SharedPtr;

use super::catching_panics;
use super::ffi::{Array, KeptLoad, Site};
use crate::backend::cpu::bulk;
use crate::error::Result;
use crate::ir::Moduli;
use crate::math::chain::Scheme;
use crate::settings::BackendChoice;
use crate::stats::{STATS, Shortcut};
use crate::store::loads::{self, Finding};
use crate::store::{self, host_cache};
use crate::system::memory;
use crate::{record, runtime};

pub struct LoadHistory(loads::LoadHistory<SharedPtr<KeptLoad>>);

pub fn new_load_history() -> Box<LoadHistory> {
    Box::new(LoadHistory(loads::LoadHistory::new(host_cache::charge_copy)))
}

impl LoadHistory {
    /// Returns whether the load is worth keeping. If one with this fingerprint is kept already, it sets `kept` instead.
    pub fn note(&mut self, fingerprint: u64, size: usize, kept: &mut SharedPtr<KeptLoad>) -> Result<bool> {
        catching_panics(|| {
            if host_cache::is_over_cap() {
                self.0.drop_all();
            }
            Ok(match self.0.note(fingerprint, size) {
                Finding::Kept(found) => {
                    *kept = found;
                    false
                }
                finding => matches!(finding, Finding::WorthKeeping) && !memory::is_tight(),
            })
        })
    }

    /// A null pointer tells that the load could not be kept.
    pub fn keep(&mut self, fingerprint: u64, kept: SharedPtr<KeptLoad>, bytes: usize) -> Result<()> {
        catching_panics(|| {
            self.0.keep(fingerprint, (!kept.is_null()).then_some((kept, bytes)));
            Ok(())
        })
    }
}

pub fn count_reused_load() {
    STATS.count_shortcut(Shortcut::ReusedLoad, 1);
}

pub fn count_kept_codec() {
    STATS.count_shortcut(Shortcut::KeptCodec, 1);
}

/// Copies a long read from memory on several cores. Returns false, with nothing done, if one core would have to.
pub fn copy_input(from: &[u8], to: &mut [u8]) -> Result<bool> {
    catching_panics(|| {
        let is_shared = runtime::current().policy.backend != BackendChoice::Off && bulk::is_shared(from.len() / 8);
        STATS.count_shortcut(Shortcut::SharedRead, is_shared.into());
        Ok(is_shared.then(|| bulk::copy(to, from)).is_some())
    })
}

/// Gives a new `target` at the site's level, in NTT form, the words in `from`. Returns false if that is left to SEAL.
pub fn load_to_device(site: Site, mut target: Array, from: &[u8]) -> Result<bool> {
    catching_panics(|| {
        let (context, setup) = (site.context(), runtime::current());
        // A CKKS plaintext could be a decryption that is loaded only to be decoded.
        let may_be_secret = target.is_wiped || (site.polys == 1 && context.chain.scheme == Scheme::Ckks);
        let device = record::device_for_load((context, setup), target.len, site.limbs).filter(|_| !may_be_secret);
        let Some(device) = device else { return Ok(false) };
        let is_loaded = store::load_to_device(&mut target, context.bounds(Moduli::Level(site.limbs)), device, from)?;
        STATS.count_shortcut(Shortcut::DirectLoad, is_loaded.into());
        Ok(is_loaded)
    })
}
