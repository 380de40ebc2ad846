//! The bound on what all callers together can make the server hold.
//!
//! Each call and each legacy session takes a share of a budget, by an estimate of its cost, and gives it back
//! when it is dropped. Nobody may hold more than it leaves free, so a flood leaves room for the next caller.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::StatusCode;

use super::refusal::Refusal;
use crate::mcp::MESSAGE_LIMITS;

/// A call's job, its requests to Arcane, and its result in both forms.
pub const CALL_BYTES: usize = 128 << 10;
/// What rmcp keeps for an idle session.
pub const SESSION_BYTES: usize = 64 << 10;
/// A message is held as text, parsed, and in the request that is made of it.
pub const BYTES_FOR_EACH_BYTE: usize = 6;
const BYTES_FOR_EACH_VALUE: usize = 300;

/// One holder's way to the budgets. Each has half of the whole, so that idle sessions keep no call out.
#[derive(Clone)]
pub struct Memory {
    pub calls: Holding,
    pub sessions: Holding,
}

#[derive(Clone)]
pub struct Holding {
    limit: usize,
    by_all: Arc<AtomicUsize>,
    by_holder: Arc<AtomicUsize>,
}

pub struct Share {
    holding: Holding,
    bytes: usize,
}

impl Memory {
    pub fn new(limit: usize) -> Self {
        let half = || Holding {
            limit: limit / 2,
            by_all: Arc::default(),
            by_holder: Arc::default(),
        };
        Self {
            calls: half(),
            sessions: half(),
        }
    }

    /// The same budgets, for a holder that has taken nothing yet.
    pub fn for_another(&self) -> Self {
        let anew = |holding: &Holding| Holding {
            by_holder: Arc::default(),
            ..holding.clone()
        };
        Self {
            calls: anew(&self.calls),
            sessions: anew(&self.sessions),
        }
    }
}

impl Holding {
    pub fn take(&self, bytes: usize) -> Result<Share, Refusal> {
        let mut share = Share {
            holding: self.clone(),
            bytes: 0,
        };
        share.grow(bytes)?;
        Ok(share)
    }
}

impl Share {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// After a refusal the share is of no more use, and must be dropped.
    pub fn grow(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.bytes += bytes;
        let add = |held: &AtomicUsize| held.fetch_add(bytes, Ordering::Relaxed) + bytes;
        if add(&self.holding.by_all) + add(&self.holding.by_holder) <= self.holding.limit {
            return Ok(());
        }
        let problem = "The server has no more memory for this caller (ARCANE_MCP_HTTP_MAX_MEMORY). \
                       Let running calls end, or end a session.";
        Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, problem))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        for held in [&self.holding.by_all, &self.holding.by_holder] {
            held.fetch_sub(self.bytes, Ordering::Relaxed);
        }
    }
}

/// What a message's values cost beyond their text. Punctuation in strings counts too, up to the limit on values.
pub fn cost_of_values(message: &[u8]) -> usize {
    let values = message
        .iter()
        .filter(|byte| matches!(byte, b',' | b'[' | b'{'));
    values.count().min(MESSAGE_LIMITS.values) * BYTES_FOR_EACH_VALUE
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take_all(memory: &Memory) -> Vec<Share> {
        std::iter::from_fn(|| memory.calls.take(1).ok()).collect()
    }

    #[test]
    fn each_flood_gets_half_of_what_is_left_and_gives_it_back() {
        let memory = Memory::new(128);
        let floods = [(); 3].map(|()| take_all(&memory.for_another()));
        assert_eq!(floods.each_ref().map(Vec::len), [32, 16, 8]);
        assert!(memory.sessions.take(32).is_ok());
        drop(floods);
        assert_eq!(take_all(&memory).len(), 32);
    }
}
