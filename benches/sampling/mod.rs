//! How long the Rust benchmarks measure each case.

use std::time::Duration;

use criterion::Criterion;

/// About half a second for a quick case. Criterion's default of eight is too long for the number of cases.
pub fn brief(samples: usize) -> Criterion {
    Criterion::default()
        .sample_size(samples)
        .nresamples(5000)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(400))
}
