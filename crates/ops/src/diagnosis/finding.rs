//! A cause, how sure it is, what shows it, and how it is mended.

use arcane_common::text::shorten;
use serde::Serialize;

use super::facts::Member;
use crate::next::Next;

const MAX_QUOTE_CHARS: usize = 300;

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub(super) cause: String,
    pub(super) certainty: Certainty,
    pub(super) kind: Kind,
    pub(super) facts: Vec<String>,
    /// The lines that show it, from a log or a deploy.
    pub(super) log: Vec<String>,
    pub(super) fix: String,
    /// `call` in words.
    next: Option<String>,
    pub(super) call: Option<Next>,
    /// The container that it is about, and then those that fail as a result. A project's own has none.
    #[serde(skip)]
    pub(super) containers: Vec<String>,
    /// The container whose own fault this follows from, if that has one.
    #[serde(skip)]
    pub(super) behind: Option<String>,
    /// The variables that hold a wrong value, each after its container.
    #[serde(skip)]
    pub(super) blamed: Vec<(String, String)>,
}

/// Surest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Certainty {
    /// The facts leave no other reading.
    Certain,
    /// It is the usual reading, and one link could not be checked.
    Likely,
    /// It is wrong or suspect, and nothing ties it to the failure.
    Possible,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    // Deploys
    InvalidFiles,
    ImageUnavailable,
    PortTaken,
    NameTaken,
    MissingResource,
    DeployFailed,
    NotDeployed,
    // Peers
    PeerDown,
    UnknownHost,
    NoSharedNetwork,
    Localhost,
    WrongPort,
    LoopbackOnly,
    StaleAddress,
    Unreachable,
    LostNetwork,
    // Logins
    PasswordsDiffer,
    OldPassword,
    NoPassword,
    WrongAccount,
    LoginRefused,
    // Variables
    UnsetVariable,
    ChangedValue,
    ShadowedVariable,
    // Mounts
    FolderForFile,
    WrongMountPath,
    ReadOnly,
    Permission,
    LineEnds,
    NoSpace,
    DataInUse,
    DataVersion,
    BadConfig,
    // Programs
    CannotExecute,
    OutOfMemory,
    Limit,
    RestartPolicy,
    Stopped,
    HealthCheck,
}

impl Finding {
    pub(super) fn new(kind: Kind, certainty: Certainty, cause: impl Into<String>) -> Self {
        let cause: String = cause.into();
        Self {
            // Its first word can be a name, whose case must stay, or one of these.
            cause: match cause.strip_prefix("the ") {
                Some(rest) => format!("The {rest}"),
                None => cause,
            },
            certainty,
            kind,
            facts: Vec::new(),
            log: Vec::new(),
            fix: String::new(),
            next: None,
            call: None,
            containers: Vec::new(),
            behind: None,
            blamed: Vec::new(),
        }
    }

    /// Whether it explains what is wrong with this container.
    pub fn concerns(&self, container: &str) -> bool {
        !self.is_about_a_container() || self.containers.iter().any(|name| name == container)
    }

    pub fn is_about_a_container(&self) -> bool {
        !self.containers.is_empty()
    }

    pub(super) fn fact(self, fact: impl Into<String>) -> Self {
        self.facts([fact.into()])
    }

    pub(super) fn facts(mut self, facts: impl IntoIterator<Item = String>) -> Self {
        self.facts.extend(facts);
        self
    }

    pub(super) fn quoting<'l>(mut self, lines: impl IntoIterator<Item = &'l str>) -> Self {
        self.log.extend(lines.into_iter().map(Self::quote));
        self
    }

    pub(super) fn quote(line: &str) -> String {
        shorten(line, MAX_QUOTE_CHARS)
    }

    /// Whether it only describes a symptom that any surer finding about the container would explain.
    pub(super) fn is_a_last_resort(&self) -> bool {
        self.certainty > Certainty::Certain
            && matches!(
                self.kind,
                Kind::PeerDown | Kind::HealthCheck | Kind::RestartPolicy
            )
    }

    pub(super) fn fix(mut self, fix: impl Into<String>, call: impl Into<Option<Next>>) -> Self {
        (self.fix, self.call) = (fix.into(), call.into());
        self.next = self.call.as_ref().map(Next::to_string);
        self
    }

    pub(super) fn behind(mut self, container: &str) -> Self {
        self.behind = Some(container.to_owned());
        self
    }

    pub(super) fn blaming<'v>(
        mut self,
        member: &Member,
        variables: impl IntoIterator<Item = &'v str>,
    ) -> Self {
        self.blamed.extend(
            variables
                .into_iter()
                .map(|variable| (member.name().to_owned(), variable.to_owned())),
        );
        self
    }

    pub(super) fn move_to_host(&mut self, host: &str) {
        self.call = self.call.take().map(|call| call.on_host(host));
        self.next = self.call.as_ref().map(Next::to_string);
    }
}

impl Certainty {
    pub(super) fn certain_if(is_shown: bool) -> Self {
        if is_shown {
            Self::Certain
        } else {
            Self::Likely
        }
    }

    pub(super) fn likely_if(is_tied: bool) -> Self {
        if is_tied {
            Self::Likely
        } else {
            Self::Possible
        }
    }
}
