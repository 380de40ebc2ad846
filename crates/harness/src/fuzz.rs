//! Runs property tests, with the same inputs on every run.

use std::ops::Range;

use proptest::collection::vec;
use proptest::sample::select;
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner, contextualize_config};

/// Runs `test` on so many inputs, and fails with the smallest input that it finds to panic.
/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` replace the count and the fixed seed.
#[track_caller]
pub fn fuzz<S: Strategy>(cases: u32, inputs: S, test: impl Fn(S::Value)) {
    let config = contextualize_config(Config {
        cases,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Config::default()
    });
    let seed = config.rng_seed;
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        test(input);
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}\nPROPTEST_RNG_SEED={seed}");
    }
}

/// Texts that are joined from `count` of the `pieces`.
pub fn text_of(
    pieces: &'static [&'static str],
    count: Range<usize>,
) -> impl Strategy<Value = String> + Clone {
    vec(select(pieces), count).prop_map(|chosen| chosen.concat())
}
