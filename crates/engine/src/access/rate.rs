//! The limit on calls a second, as a token bucket.

use std::sync::Mutex;
use std::time::Instant;

use arcane_common::lock;
use arcane_common::{Error, Fault, Result};

const BURST: f64 = 200.0;

#[derive(Debug)]
pub(crate) struct Bucket {
    per_second: u32,
    /// The tokens that were left, and when.
    level: Mutex<(f64, Instant)>,
}

impl Bucket {
    pub fn new(per_second: u32) -> Self {
        Self {
            per_second,
            level: Mutex::new((BURST, Instant::now())),
        }
    }

    pub fn take(&self) -> Result<()> {
        if self.per_second == 0 {
            return Ok(());
        }
        let mut level = lock(&self.level);
        let now = Instant::now();
        let tokens =
            (level.0 + (now - level.1).as_secs_f64() * f64::from(self.per_second)).min(BURST);
        if tokens < 1.0 {
            let cause = format!(
                "Over the limit of {} calls a second (ARCANE_MCP_RATE_LIMIT).",
                self.per_second
            );
            return Err(Error::new(Fault::RateLimited, cause)
                .hint("Nothing was sent. Wait a moment and try again."));
        }
        *level = (tokens - 1.0, now);
        Ok(())
    }
}
