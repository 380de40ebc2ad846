//! How one container is doing, apart from why.

use jiff::{SignedDuration, Timestamp};

use super::history::History;
use crate::logs::{Line, Phrase, errors, ongoing_errors, pattern};
use crate::model::{Container, HealthStatus, Status, age, exit_meaning, seconds_since};

/// A restart longer ago than this is not worth a mention.
pub(super) const RECENT: SignedDuration = SignedDuration::from_mins(15);
/// A program's first lines can be stamped a little before Docker notes its start.
pub(super) const SLACK: SignedDuration = SignedDuration::from_secs(1);
const LAST_WORDS: SignedDuration = SignedDuration::from_secs(3);
const STARTS_OF_A_LOOP: usize = 3;
/// What `docker stop` leaves: a clean end, SIGINT, SIGKILL after the time ran out, or SIGTERM.
pub const CODES_OF_A_STOP: [i64; 4] = [0, 130, 137, 143];

static TOLD_TO_STOP: Phrase =
    Phrase::new(r"SIG(?:TERM|INT|QUIT) | signal\s(?:15|term) | shut(?:ting)?\s?down | graceful");
static STARTING: Phrase =
    Phrase::new(r"\b(?:start|ready|listening|boot|initiali[sz]|launch|version)");

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    /// Docker is waiting to restart it.
    CrashLoop,
    NeverStarted,
    Failed,
    /// It runs again after a crash.
    Crashed,
    Unhealthy,
    /// It runs, and keeps logging errors.
    Erring,
    /// Someone has stopped or paused it, which matters only if its project goes on without it.
    Stopped,
}

/// Why a container that runs has ended a short while ago. Arcane gives no restart count and no last exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Restart {
    AfterCrash,
    ByHand,
    Unexplained,
}

impl Trouble {
    pub fn of(
        container: &Container,
        log: &[Line],
        history: &History,
        now: Timestamp,
    ) -> Option<Self> {
        let state = &container.state;
        match state.status {
            Status::Restarting => Some(Self::CrashLoop),
            Status::Created => Some(Self::NeverStarted),
            Status::Paused => Some(Self::Stopped),
            Status::Exited if was_stopped(container, history) => Some(Self::Stopped),
            // A job that has done its work.
            Status::Exited if state.exit_code == 0 => None,
            Status::Exited | Status::Dead => Some(Self::Failed),
            Status::Removing | Status::Unknown => None,
            Status::Running
                if Restart::of(container, log, history, now) == Some(Restart::AfterCrash) =>
            {
                Some(Self::Crashed)
            }
            Status::Running if container.health_status() == Some(HealthStatus::Unhealthy) => {
                Some(Self::Unhealthy)
            }
            Status::Running => (!ongoing_errors(of_last_run(container, log), now).is_empty())
                .then_some(Self::Erring),
        }
    }

    /// Whether its program has ended by itself.
    pub fn has_died(self) -> bool {
        matches!(self, Self::CrashLoop | Self::Failed | Self::Crashed)
    }
}

impl Restart {
    pub fn of(
        container: &Container,
        log: &[Line],
        history: &History,
        now: Timestamp,
    ) -> Option<Self> {
        container.seconds_since_restart()?;
        let (ended, started) = (container.state.finished_at?, container.state.started_at?);
        if now.duration_since(started) > RECENT {
            return None;
        }
        let last_run = split_at_restart(log, ended).0;
        let last_words = || {
            last_run
                .iter()
                .filter(|line| ended.duration_since(line.time) <= LAST_WORDS)
        };
        let is_by_hand = !container.host_config.restarts()
            || history.asked_by(container, started).is_some()
            || last_words().any(|line| TOLD_TO_STOP.is_in(&line.text));
        let has_crashed = || {
            history.exit_code(container, ended).is_some()
                || history.ran_out_of_memory(container, ended)
                || errors(last_words())
                    .iter()
                    .any(|error| !error.is_overcome_in(last_run))
                || keeps_starting(log, ended, now)
        };
        Some(match is_by_hand {
            true => Self::ByHand,
            false if has_crashed() => Self::AfterCrash,
            false => Self::Unexplained,
        })
    }
}

pub fn state_in_words(container: &Container) -> String {
    let state = &container.state;
    let ago = |time: Option<_>| age(time.map_or(0, seconds_since));
    let exit = format!(
        "exit {} ({})",
        state.exit_code,
        exit_meaning(state.exit_code)
    );
    let restart = container
        .seconds_since_restart()
        .filter(|seconds| *seconds < RECENT.as_secs());
    match (state.status, restart) {
        (Status::Running, Some(seconds)) => format!("running, restarted {} ago", age(seconds)),
        (Status::Running, None) => format!("running for {}", ago(state.started_at)),
        (Status::Restarting, _) => format!("crash loop: Docker is restarting it after {exit}"),
        (Status::Exited, _) => format!("ended {} ago with {exit}", ago(state.finished_at)),
        (Status::Created, _) => "created, never started".to_owned(),
        (other, _) => other.to_string(),
    }
}

/// The lines since the container was last started.
pub(super) fn of_last_run<'l>(container: &Container, log: &'l [Line]) -> &'l [Line] {
    let is_earlier = |line: &Line| {
        container
            .state
            .started_at
            .is_some_and(|start| start.duration_since(line.time) > SLACK)
    };
    &log[log.partition_point(is_earlier)..]
}

/// The lines before a restart and those after it. A last line can be stamped just after Docker notes the end, and
/// Docker waits twice as long as this before it starts a container again.
pub(super) fn split_at_restart(log: &[Line], ended: Timestamp) -> (&[Line], &[Line]) {
    log.split_at(log.partition_point(|line| line.time.duration_since(ended).as_millis() < 50))
}

/// Docker would have restarted one that is meant to stay, unless it was told to stop it.
fn was_stopped(container: &Container, history: &History) -> bool {
    let state = &container.state;
    let was_asked = state
        .finished_at
        .is_some_and(|ended| history.asked_by(container, ended).is_some());
    CODES_OF_A_STOP.contains(&state.exit_code)
        && (was_asked || state.exit_code == 143 || container.host_config.is_meant_to_stay())
}

/// Whether the words with which this run began have begun others lately, each just once.
fn keeps_starting(log: &[Line], ended: Timestamp, now: Timestamp) -> bool {
    let (earlier, this_run) = split_at_restart(log, ended);
    let Some(greeting) = this_run.first().filter(|line| STARTING.is_in(&line.text)) else {
        return false;
    };
    let greeting = pattern(&greeting.text);
    let count = |lines: &[Line]| {
        let recent = lines
            .iter()
            .filter(|line| now.duration_since(line.time) <= RECENT);
        recent
            .filter(|line| pattern(&line.text) == greeting)
            .count()
    };
    count(this_run) == 1 && 1 + count(earlier) >= STARTS_OF_A_LOOP
}
