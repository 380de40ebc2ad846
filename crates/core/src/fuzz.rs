//! Drives the seeded random tests.

use std::time::{Duration, Instant};

/// Runs `case` a few thousand times, or for `FUZZ_SECONDS` if that is set.
pub fn run(mut case: impl FnMut(&mut fastrand::Rng)) {
    let seconds = std::env::var("FUZZ_SECONDS").map_or(0, |text| text.parse().unwrap());
    let end = Instant::now() + Duration::from_secs(seconds);
    let mut random = fastrand::Rng::with_seed(7);
    (0..).take_while(|round: &u64| *round < 5_000 || Instant::now() < end).for_each(|_| case(&mut random));
}
