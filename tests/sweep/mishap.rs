//! The ways in which one step fails. A step is a request to Arcane, or a command to a helper container.

use arcane_demo::Fate;
use arcane_harness::{Act, Ending, Gate, Request};

use crate::support::answers::problem;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mishap {
    /// The connection breaks before Arcane has the request.
    Reset,
    ServerError,
    Forbidden,
    /// Arcane never gets the request, and no answer comes.
    Stall,
    /// Arcane does the work, and no answer comes.
    LostAnswer,
    /// Arcane does the work, and then the connection breaks.
    LateReset,
    /// The server is killed, and the step is not done. The kill at the next step is the one after it.
    Killed,
    /// The helper's terminal breaks before the command runs.
    BrokenTerminal,
    /// The command runs, and then the terminal breaks.
    LateBrokenTerminal,
    FullDisk,
}

/// Requests and commands are counted apart, from zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Request(usize),
    Command(usize),
}

pub type Strike = (Step, Mishap);

impl Mishap {
    /// For a read, a late reset is the same as an early one.
    pub fn for_request(request: &Request) -> impl Iterator<Item = Self> {
        [
            Self::Reset,
            Self::ServerError,
            Self::Forbidden,
            Self::Stall,
            Self::LostAnswer,
        ]
        .into_iter()
        .chain(is_write(request).then_some(Self::LateReset))
    }

    /// For a command that only reads, a late break is the same as an early one.
    pub fn for_command(command: &str) -> impl Iterator<Item = Self> {
        [Self::BrokenTerminal, Self::FullDisk]
            .into_iter()
            .chain(changes_files(command).then_some(Self::LateBrokenTerminal))
    }

    pub fn fate(self) -> Fate {
        match self {
            Self::Killed => Fate::Hangs,
            Self::BrokenTerminal => Fate::BreaksTerminal,
            Self::LateBrokenTerminal => Fate::RunsAndBreaksTerminal,
            Self::FullDisk => Fate::Fails,
            _ => unreachable!("{self:?} does not happen to a command"),
        }
    }

    /// The gate is opened once Arcane has done the work.
    pub fn act(self, gate: &Gate) -> Act {
        let end = |ending| Act::Raw(Vec::new(), ending);
        match self {
            Self::Reset => end(Ending::Reset),
            Self::ServerError => problem(500, "database is locked"),
            Self::Forbidden => problem(403, "permission denied"),
            Self::Stall | Self::Killed => end(Ending::Stall),
            Self::LostAnswer => Act::ForwardUnheard(Box::new(end(Ending::Stall))),
            Self::LateReset => Act::ForwardUnheard(Box::new(gate.before(end(Ending::Reset)))),
            _ => unreachable!("{self:?} does not happen to a request"),
        }
    }

    pub fn reaches_arcane(self) -> bool {
        matches!(self, Self::LostAnswer | Self::LateReset)
    }

    pub fn is_answered(self) -> bool {
        matches!(self, Self::ServerError | Self::Forbidden)
    }

    /// Only a cancellation ends the wait.
    pub fn hangs(self) -> bool {
        matches!(self, Self::Stall | Self::LostAnswer)
    }
}

/// A terminal is opened with a GET.
pub fn is_write(request: &Request) -> bool {
    request.method != "GET" || request.path().ends_with("/terminal")
}

pub fn changes_files(command: &str) -> bool {
    let reads = [
        "look", "names", "find", "show", "stream", "space", "measure", "entries",
    ];
    !reads.iter().any(|verb| command.starts_with(verb))
}
