//! What the operator decides, apart from the credential.

use std::path::PathBuf;
use std::time::Duration;

use arcane_catalog::Policy;
use arcane_client::Connection;

#[derive(Debug, Clone)]
pub struct Config {
    pub connection: Connection,
    pub policy: Policy,
    /// The host of a call that names none.
    pub default_environment: String,
    /// The deadline of one whole action.
    pub action_timeout: Duration,
    /// How long a tool call runs before it answers `status: "running"`.
    pub wait: Duration,
    /// The most characters in either form of a tool result.
    pub max_result_chars: usize,
    /// Calls a second for one credential; 0 is no limit.
    pub rate_limit: u32,
    /// The only folder that uploads read and downloads write.
    pub files_dir: Option<PathBuf>,
    pub audit_log: bool,
}
