//! Drives the seeded random tests.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use fastrand::Rng;

/// Runs so many rounds, and then more until `FUZZ_SECONDS` have passed. Round `n` uses seed `n`,
/// counted from `FUZZ_SEED`, and a failure names its seed.
pub fn fuzz(rounds: u64, round: impl Fn(&mut Rng)) {
    let setting = |name| std::env::var(name).map_or(0, |text| text.parse().expect(name));
    let (first, end) = (
        setting("FUZZ_SEED"),
        Instant::now() + Duration::from_secs(setting("FUZZ_SECONDS")),
    );
    let seeds = (first..).take_while(|seed| seed - first < rounds || Instant::now() < end);
    let run = |seed: &u64| {
        let outcome = catch_unwind(AssertUnwindSafe(|| round(&mut Rng::with_seed(*seed))));
        assert!(outcome.is_ok(), "FUZZ_SEED={seed} fails");
    };
    eprintln!("{} rounds", seeds.inspect(run).count());
}
