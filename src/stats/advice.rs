//! Where a program lost time, and the setting or change that would save it.

use std::collections::BTreeSet;
use std::time::Duration;

use strum::EnumCount;

use super::counters::Coherence;
use super::outcome::{OUTCOMES, Outcome};
use super::report::{Statistics, mebibytes};
use crate::settings::Policy;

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

const POINTER_REMEDIES: [(Coherence, &str); Coherence::COUNT] = [
    (
        Coherence::Held,
        "Read through a copy, or set SEALJET_POINTERS=transient if no pointer is used after a later SEAL call",
    ),
    (Coherence::Turns, "Let pointers and calls take turns on an object less often"),
];

#[derive(Default)]
pub struct Losses {
    pub waiting: Duration,
    /// The time and the bytes, in the order of [`Coherence`].
    pub coherence: [(Duration, u64); Coherence::COUNT],
    pub pointer_takers: Vec<String>,
    /// In the order of [`Outcome`].
    pub declined: [Duration; OUTCOMES.len()],
}

/// Each figure is a cautious one for what its remedy would save, and the largest comes first.
pub fn advise(counts: &Statistics, losses: &Losses, policy: Policy) -> Vec<String> {
    let mut advice = Vec::new();
    for (reason, remedy) in REMEDIES {
        let calls_of = |name: &String| counts.operations[name].declined.get(OUTCOMES[reason as usize]).copied();
        let names =
            Vec::from_iter(counts.operations.keys().filter(|name| calls_of(name).is_some()).map(String::as_str));
        let (calls, names) = (counts.operations.keys().filter_map(calls_of).sum::<u64>(), names.join(", "));
        let text = format!("in {calls} calls of {names}, which went to SEAL's own code because {remedy}.");
        // Even on one core, the backends take less than half of SEAL's time.
        advice.extend((calls > 0).then_some((losses.declined[reason as usize] / 2, text)));
    }
    let taker = match losses.pointer_takers.join(", ") {
        names if names.is_empty() => "the program".into(),
        names => names,
    };
    for (why, remedy) in POINTER_REMEDIES {
        let (time, bytes) = losses.coherence[why as usize];
        let text =
            format!("in moving {:.1} MiB for pointers that {taker} took with data(). {remedy}.", mebibytes(bytes));
        advice.extend((bytes > 0).then_some((time, text)));
    }
    if losses.waiting >= LEAST_WAIT && policy.checks_at_once {
        let text = "in waiting for results, to check that they are not transparent. With \
                    SEALJET_TRANSPARENCY=late, the default, few calls wait, and independent calls run in batches.";
        advice.push((losses.waiting, text.into()));
    }
    advice.sort_by_key(|(time, _)| std::cmp::Reverse(*time));

    let tiny_cap = policy.device_memory.filter(|&cap| cap < LEAST_USEFUL_CAP).map(|cap| {
        format!("SEALJET_DEVICE_MEMORY is {cap} bytes, which keeps calls off the GPU. Add a unit, as in {cap}G.")
    });
    let tight_memory = (counts.calls_near_memory_limit > 0).then(|| {
        let calls = counts.calls_near_memory_limit;
        format!("{calls} calls were not recorded, because less than 1 GiB was left under a limit such as `ulimit -v`. Raise it.")
    });
    let no_gpu =
        counts.device_unavailable.iter().map(|cause| format!("Calls ran on the CPU, because there is no GPU: {cause}"));
    let timed = advice.into_iter().map(|(time, text)| format!("Save {:.1} ms {text}", 1e3 * time.as_secs_f64()));
    tiny_cap.into_iter().chain(tight_memory).chain(no_gpu).chain(more_gpus(counts)).chain(timed).collect()
}

fn more_gpus(counts: &Statistics) -> Option<String> {
    let used = BTreeSet::from_iter(counts.devices.iter().map(|device| &device.name)).len();
    let gpus = counts.devices.iter().map(|device| device.gpus_in_machine).max().filter(|&gpus| gpus > used)?;
    let cause = match counts.evicted_bytes {
        0 => counts
            .devices
            .iter()
            .all(|device| device.is_saturated)
            .then(|| "Each GPU in use was busy most of the time".into())?,
        bytes => format!("{:.1} MiB were evicted for want of device memory", mebibytes(bytes)),
    };
    Some(format!("{cause}, and this machine has {gpus} GPUs. Set SEALJET_DEVICE=all."))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::DeviceStatistics;

    #[test]
    fn more_gpus_are_advised_only_if_there_are_some_and_one_is_full_or_busy() {
        let advice = |gpus_in_machine, is_saturated, evicted_bytes| {
            let devices = vec![DeviceStatistics { gpus_in_machine, is_saturated, ..DeviceStatistics::default() }];
            more_gpus(&Statistics { devices, evicted_bytes, ..Statistics::default() })
        };
        assert_eq!([advice(1, true, 5), advice(2, false, 0)], [None, None]);
        assert!(advice(2, true, 0).unwrap().contains("busy most of the time, and this machine has 2 GPUs"));
        assert!(advice(8, false, 1 << 20).unwrap().starts_with("1.0 MiB were evicted"));
    }

    #[test]
    fn advice_comes_only_for_a_loss_and_the_largest_first() {
        let (mut counts, mut losses, mut policy) = (Statistics::default(), Losses::default(), Policy::default());
        losses.waiting = Duration::from_micros(900);
        assert_eq!(advise(&counts, &losses, policy), [""; 0]);

        losses.waiting = Duration::from_millis(2);
        (losses.coherence[Coherence::Held as usize], losses.pointer_takers) =
            ((Duration::from_millis(30), 1 << 20), vec!["f".into()]);
        (counts.device_unavailable, policy.device_memory) = (Some("no driver".into()), Some(8));
        // By default there is no setting left that would save the waiting.
        assert_eq!(advise(&counts, &losses, policy).len(), 3);
        policy.checks_at_once = true;
        let advice = advise(&counts, &losses, policy);
        assert!(advice[0].starts_with("SEALJET_DEVICE_MEMORY is 8 bytes"), "{advice:?}");
        assert_eq!(advice[1], "Calls ran on the CPU, because there is no GPU: no driver");
        assert!(advice[2].starts_with("Save 30.0 ms in moving 1.0 MiB for pointers that f took"), "{advice:?}");
        assert!(advice[3].starts_with("Save 2.0 ms in waiting"), "{advice:?}");
    }
}
