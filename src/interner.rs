//! Values of which a process has few different ones. They last as long as it does, so calls pass only a reference around.

use parking_lot::Mutex;

pub struct Interner<T: 'static>(Mutex<Vec<&'static T>>);

impl<T: PartialEq> Interner<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// Equal values give the same address.
    pub fn intern(&self, value: T) -> &'static T {
        let mut all = self.0.lock();
        all.iter().copied().rfind(|&known| *known == value).unwrap_or_else(|| {
            all.push(Box::leak(Box::new(value)));
            all[all.len() - 1]
        })
    }
}
