//! One line of the overview.

use arcane_common::Untrusted;
use serde::Serialize;

use crate::next::Next;

pub struct Problem {
    pub kind: Kind,
    pub words: Words,
    pub next: Option<Next>,
    pub project: Option<String>,
    /// Of an update, every project and container that it is for.
    pub users: Vec<String>,
}

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    HostDown,
    DiskFull,
    MemoryFull,
    Unfinished,
    CrashLoop,
    DeployFailed,
    NeverStarted,
    Unhealthy,
    Restarted,
    LostNetwork,
    Errors,
    Exited,
    PartlyRunning,
    Update,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Words {
    Own(String),
    Quoted(Untrusted),
}

impl Problem {
    pub fn new(kind: Kind, words: impl Into<Words>, next: impl Into<Option<Next>>) -> Self {
        Self {
            kind,
            words: words.into(),
            next: next.into(),
            project: None,
            users: Vec::new(),
        }
    }

    /// An empty name stands for no project.
    pub fn in_project(self, name: &str) -> Self {
        Self {
            project: (!name.is_empty()).then(|| name.to_owned()),
            ..self
        }
    }
}

impl From<String> for Words {
    fn from(words: String) -> Self {
        Self::Own(words)
    }
}
