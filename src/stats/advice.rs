//! Where a program lost time, and the setting or change that would save it.

use std::time::Duration;

use super::outcome::{OUTCOMES, Outcome};
use super::report::{Statistics, mebibytes};
use crate::settings::{Pointers, Policy};

/// Shorter waits are not worth the user's attention.
const LEAST_WAIT: Duration = Duration::from_millis(1);
/// Hardly any call fits under a smaller cap, so its unit was probably forgotten.
const LEAST_USEFUL_CAP: usize = 64 << 10;

/// Each reason for declining that the user can do something about, with its cause and its remedy.
const REMEDIES: [(Outcome, &str); 5] = [
    (
        Outcome::UnusualFloats,
        "the program's compiler flags or rounding mode change SEAL's floating-point results. Set \
         SEALJET_ENCODING=portable or compile with -ffp-contract=off -fno-tree-vectorize, and round to nearest",
    ),
    (Outcome::ChangedCode, "they depend on code that this SEAL tree has changed. Move such changes to new functions"),
    (Outcome::UnreducedCoefficients, "an operand had a word at or above its modulus. Reduce the words that you write"),
    (
        Outcome::UnsupportedSize,
        "their parameters are beyond the backend. Use SEALJET_BACKEND=auto, and at most 64 primes",
    ),
    (Outcome::ValuesOutOfRange, "their values were not finite, or scaled to 2^126 or more. Use a smaller scale"),
];

#[derive(Default)]
pub struct Losses {
    pub waiting: Duration,
    pub without_gpu: Duration,
    pub coherence: Duration,
    /// In the order of [`Outcome`].
    pub declined: [Duration; OUTCOMES.len()],
}

/// The largest loss comes first.
pub fn advise(counts: &Statistics, losses: &Losses, policy: Policy) -> Vec<String> {
    let mut advice = Vec::new();
    for (reason, remedy) in REMEDIES {
        let calls_of = |name: &String| counts.operations[name].declined.get(OUTCOMES[reason as usize]).copied();
        let names =
            Vec::from_iter(counts.operations.keys().filter(|name| calls_of(name).is_some()).map(String::as_str));
        let (calls, names) = (counts.operations.keys().filter_map(calls_of).sum::<u64>(), names.join(", "));
        let text = format!("went to SEAL's own code in {calls} calls of {names}, because {remedy}.");
        advice.extend((calls > 0).then_some((losses.declined[reason as usize], text)));
    }
    if counts.coherence_bytes > 0 {
        let remedy = match policy.pointers {
            Pointers::Stable => {
                "Read through a copy, or set SEALJET_POINTERS=transient if no pointer is used after a later SEAL call"
            }
            Pointers::Transient => "Let pointers and calls take turns on an object less often",
        };
        let text = format!(
            "went to moving {:.1} MiB for pointers that the program took with data(). {remedy}.",
            mebibytes(counts.coherence_bytes)
        );
        advice.push((losses.coherence, text));
    }
    if losses.waiting >= LEAST_WAIT && policy.checks_at_once {
        let text = "went to waiting for results, to check that they are not transparent. With \
                    SEALJET_TRANSPARENCY=late, the default, few calls wait, and independent calls run in batches.";
        advice.push((losses.waiting, text.into()));
    }
    if let Some(cause) = &counts.device_unavailable {
        advice.push((losses.without_gpu, format!("went to calls on the CPU, because there is no GPU: {cause}")));
    }
    advice.sort_by_key(|(time, _)| std::cmp::Reverse(*time));

    let tiny_cap = policy.device_memory.filter(|&cap| cap < LEAST_USEFUL_CAP).map(|cap| {
        format!("SEALJET_DEVICE_MEMORY is {cap} bytes, which keeps calls off the GPU. Add a unit, as in {cap}G.")
    });
    let tight_memory = (counts.calls_near_memory_limit > 0).then(|| {
        let calls = counts.calls_near_memory_limit;
        format!("{calls} calls were not recorded, because less than 1 GiB was left under a limit such as `ulimit -v`. Raise it.")
    });
    let timed = advice.into_iter().map(|(time, text)| format!("{:.1} ms {text}", 1e3 * time.as_secs_f64()));
    tiny_cap.into_iter().chain(tight_memory).chain(timed).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_comes_only_for_a_loss_and_the_largest_first() {
        let (mut counts, mut losses, mut policy) = (Statistics::default(), Losses::default(), Policy::default());
        losses.waiting = Duration::from_micros(900);
        assert_eq!(advise(&counts, &losses, policy), [""; 0]);

        (losses.waiting, losses.without_gpu) = (Duration::from_millis(2), Duration::from_millis(30));
        (counts.device_unavailable, policy.device_memory) = (Some("no driver".into()), Some(8));
        // By default there is no setting left that would save the waiting.
        assert_eq!(advise(&counts, &losses, policy).len(), 2);
        policy.checks_at_once = true;
        let advice = advise(&counts, &losses, policy);
        assert!(advice[0].starts_with("SEALJET_DEVICE_MEMORY is 8 bytes"), "{advice:?}");
        assert_eq!(advice[1], "30.0 ms went to calls on the CPU, because there is no GPU: no driver");
        assert!(advice[2].starts_with("2.0 ms went to waiting"), "{advice:?}");
    }
}
