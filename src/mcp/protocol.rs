//! The types, limits and error codes that all parts of the MCP server share.

use arcane_common::JsonLimits;
use rmcp::model::ErrorCode;
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub type Context = RequestContext<RoleServer>;
pub type Outcome<T> = Result<T, ErrorData>;

/// What one message from a client may hold, on either transport.
pub const MESSAGE_LIMITS: JsonLimits = JsonLimits {
    values: 100_000,
    depth: 100,
};
/// How long a client may keep what changes only with the server's settings.
pub const STATIC_TTL_MS: u64 = 3_600_000;

/// The JSON-RPC code for an HTTP status.
pub fn status_code(status: u16) -> ErrorCode {
    ErrorCode(i32::from(status) * -100)
}

/// Makes one of rmcp's types from its JSON, which reads like the protocol's own documentation.
pub fn build<T: DeserializeOwned>(json: Value) -> Outcome<T> {
    serde_json::from_value(json).map_err(|error| ErrorData::internal_error(error.to_string(), None))
}
