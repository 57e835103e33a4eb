//! Which of the program's functions take pointers into SEAL's arrays, from a sample of their stacks.

use std::backtrace::Backtrace;
use std::collections::BTreeMap;

use cpp_demangle::{DemangleOptions, Symbol};
use parking_lot::Mutex;

const MOST_STACKS: usize = 64;
const MOST_NAMES: usize = 3;
/// The frames between a function of the program's and the taking of its pointer are in these namespaces.
const LIBRARIES: [&str; 3] = ["sealjet::", "seal::", "std::"];

/// Nobody waits for it, since a sample may as well be missed.
static SAMPLE: Mutex<Sample> = Mutex::new(Sample::EMPTY);

/// Every `stride`th of the pointers that have been `taken`. The stride doubles whenever the sample is full.
struct Sample {
    stacks: Vec<Backtrace>,
    taken: usize,
    stride: usize,
}

impl Sample {
    const EMPTY: Self = Self { stacks: Vec::new(), taken: 0, stride: 1 };
}

/// The calling thread is taking a pointer.
pub fn note() {
    let Some(mut sample) = SAMPLE.try_lock() else { return };
    sample.taken += 1;
    if sample.taken.is_multiple_of(sample.stride) {
        sample.stacks.push(Backtrace::force_capture());
    }
    if sample.stacks.len() == MOST_STACKS {
        sample.stacks = std::mem::take(&mut sample.stacks).into_iter().step_by(2).collect();
        // An odd stride does not keep meeting the same one of two functions that take turns.
        sample.stride = 2 * sample.stride + 1;
    }
}

pub fn reset() {
    SAMPLE.try_lock().iter_mut().for_each(|sample| **sample = Sample::EMPTY);
}

/// The functions that have taken most, as far as the program has symbols.
pub fn names() -> Vec<String> {
    let mut counts = BTreeMap::<String, usize>::new();
    for sample in SAMPLE.try_lock().iter() {
        sample.stacks.iter().filter_map(taker).for_each(|name| *counts.entry(name).or_default() += 1);
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    counts.into_iter().take(MOST_NAMES).map(|(name, _)| name).collect()
}

fn taker(stack: &Backtrace) -> Option<String> {
    let options = DemangleOptions::new().no_params().no_return_type();
    let demangled = |name: &str| Symbol::new(name).ok()?.demangle(&options).ok();
    let text = stack.to_string();
    // A frame's line is its number, a colon and its name. The lines between give places in the source.
    let frames =
        text.lines().filter_map(|line| line.split_once(": ").filter(|(at, _)| at.trim().parse::<u32>().is_ok()));
    frames
        .map(|(_, name)| demangled(name).unwrap_or_else(|| name.into()))
        .skip_while(|name| !name.starts_with("sealjet::detail::"))
        .find(|name| !LIBRARIES.iter().any(|namespace| name.starts_with(namespace)))
        .filter(|name| name != "<unknown>")
        // A lambda's name has all the parameters of the function around it.
        .and_then(|name| name.replace("(anonymous namespace)::", "").split('(').next().map(String::from))
}
