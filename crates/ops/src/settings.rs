//! What the operator decides about checkpoints.

use std::time::Duration;

#[derive(Debug, Clone)]
pub struct Settings {
    pub helper_image: String,
    /// The largest mount that a checkpoint takes, in bytes.
    pub max_size: u64,
    /// How long automatic checkpoints stay. Zero turns them off.
    pub keep: Duration,
}

/// With checkpoints off.
impl Default for Settings {
    fn default() -> Self {
        Self {
            helper_image: String::new(),
            max_size: 0,
            keep: Duration::ZERO,
        }
    }
}
