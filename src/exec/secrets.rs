//! How secrets reach a backend and leave it, with nothing left behind.

use crate::backend::Backend;
use crate::backend::client::Client;
use crate::backend::cpu::CpuBackend;
use crate::backend::gpu::{DeviceArray, Session};
use crate::error::Result;

pub trait Secrets: Client {
    /// Runs `work` on secret host words, and then wipes all the memory that held them or anything made from them.
    fn with_secret<T>(&self, words: &[u64], work: impl FnOnce(&Self::Words) -> Result<T>) -> Result<T>;

    /// Inside [`Self::with_secret`], fills `words` with a secret result, which `step` writes to the target that it gets.
    fn write_secret(&self, words: &mut [u64], step: impl FnOnce(&mut Self::Words) -> Result<()>) -> Result<()>;
}

impl Secrets for CpuBackend {
    fn with_secret<T>(&self, words: &[u64], work: impl FnOnce(&[u64]) -> Result<T>) -> Result<T> {
        self.wiping(|| work(words))
    }

    fn write_secret(&self, words: &mut [u64], step: impl FnOnce(&mut [u64]) -> Result<()>) -> Result<()> {
        step(words)
    }
}

/// A secret is uploaded for each call. So none is on the device between calls, for eviction, `fork` or `exit` to meet.
impl Secrets for Session<'_> {
    fn with_secret<T>(&self, words: &[u64], work: impl FnOnce(&DeviceArray) -> Result<T>) -> Result<T> {
        self.wiping(|| work(&self.import(words)?))
    }

    fn write_secret(&self, words: &mut [u64], step: impl FnOnce(&mut DeviceArray) -> Result<()>) -> Result<()> {
        let mut result = DeviceArray::default();
        step(&mut result)?;
        self.download_secret(result, words)
    }
}
