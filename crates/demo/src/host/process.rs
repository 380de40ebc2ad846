//! A container's life since its start, worked out from the clock: nothing ticks in the background.

use jiff::{SignedDuration, Timestamp};

use super::shell::Run;

/// Docker restarts at once a program that ran this long, and otherwise waits.
const LONG_RUN: SignedDuration = SignedDuration::from_secs(10);
const RESTART_TIME: SignedDuration = SignedDuration::from_micros(1);
const BACK_OFF: SignedDuration = SignedDuration::from_secs(1);
/// The log of a crash loop reaches back this many runs, as if it were rotated.
const LOGGED_RUNS: i32 = 100;

#[derive(Clone)]
pub struct Process {
    pub run: Run,
    /// Whether the restart policy runs it again when it ends.
    pub repeats: bool,
    pub started: Timestamp,
    /// When it was stopped from outside, and the exit code that this gave.
    pub stopped: Option<(Timestamp, i32)>,
    pub paused: bool,
    /// When the container had ended before this start.
    pub ended_before: Option<Timestamp>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Phase {
    #[default]
    Created,
    Running,
    Paused,
    Restarting,
    Exited,
}

#[derive(Default)]
pub struct State {
    pub phase: Phase,
    pub exit_code: i32,
    pub started: Option<Timestamp>,
    pub finished: Option<Timestamp>,
}

#[derive(Clone)]
pub struct Line {
    pub at: Timestamp,
    pub stderr: bool,
    pub text: String,
}

impl Process {
    pub fn state(&self) -> State {
        let now = self.last_moment();
        let restarts = self.restarts();
        let started = self.start_of(restarts);
        let ended = started + self.run.duration;
        let (phase, exit_code, finished) = match (self.stopped, self.run.exit_code) {
            (Some((at, code)), _) => (Phase::Exited, code, Some(at)),
            _ if self.paused => (Phase::Paused, 0, None),
            (_, Some(code)) if ended <= now && self.repeats => {
                (Phase::Restarting, code, Some(ended))
            }
            (_, Some(code)) if ended <= now => (Phase::Exited, code, Some(ended)),
            _ => (
                Phase::Running,
                0,
                (restarts > 0)
                    .then(|| self.start_of(restarts - 1) + self.run.duration)
                    .or(self.ended_before),
            ),
        };
        State {
            phase,
            exit_code,
            started: Some(started),
            finished,
        }
    }

    pub fn log(&self) -> Vec<Line> {
        let (now, restarts) = (self.last_moment(), self.restarts());
        let mut log = Vec::new();
        for start in ((restarts - LOGGED_RUNS).max(0)..=restarts).map(|run| self.start_of(run)) {
            let printed = self
                .run
                .output
                .iter()
                .filter(|output| start + output.after <= now);
            let lines =
                printed.flat_map(|output| output.text.lines().map(move |text| (output, text)));
            // A nanosecond apart, so that sorting by time restores their order.
            log.extend(lines.zip(0..).map(|((output, text), index)| Line {
                at: start + output.after + SignedDuration::from_nanos(index),
                stderr: output.stderr,
                text: text.to_owned(),
            }));
        }
        log
    }

    fn last_moment(&self) -> Timestamp {
        self.stopped.map_or_else(Timestamp::now, |(at, _)| at)
    }

    fn restarts(&self) -> i32 {
        let age = self.last_moment().duration_since(self.started);
        if self.repeats {
            age.div_duration_f64(self.period()) as i32
        } else {
            0
        }
    }

    fn start_of(&self, run: i32) -> Timestamp {
        self.started + self.period() * run
    }

    fn period(&self) -> SignedDuration {
        self.run.duration
            + if self.run.duration < LONG_RUN {
                BACK_OFF
            } else {
                RESTART_TIME
            }
    }
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Phase::Created => "created",
            Phase::Running => "running",
            Phase::Paused => "paused",
            Phase::Restarting => "restarting",
            Phase::Exited => "exited",
        }
    }

    /// Docker's `running` flag, which also holds between two crashes.
    pub fn is_up(self) -> bool {
        !matches!(self, Phase::Created | Phase::Exited)
    }
}
