//! Whom a request is served for.

use arcane_engine::Session;
use rmcp::ErrorData;
use serde_json::json;

use super::protocol::{Outcome, status_code};
use super::surface::Surface;

/// One principal's access to Arcane, and the tools that it is offered.
#[derive(Clone)]
pub struct Tenant {
    pub session: Session,
    pub surface: Surface,
}

impl Tenant {
    /// Counts a request that runs no action against the rate limit.
    pub(super) fn admit(&self) -> Outcome<()> {
        self.session.admit().map_err(|error| {
            ErrorData::new(
                status_code(429),
                error.to_string(),
                Some(json!({"status": 429})),
            )
        })
    }
}
