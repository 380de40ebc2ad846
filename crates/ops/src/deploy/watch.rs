//! Watches a project's containers during and after a deploy. Arcane counts a crash loop as a success; we do not.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use arcane_common::{Error, Fault, Result};
use arcane_engine::Reader;
use futures_util::future::{join_all, try_join_all};
use serde::Serialize;
use tokio::time::Instant;

use super::Lineup;
use super::trouble::{Failed, Trouble};
use crate::logs::error_patterns;
use crate::model::{Container, ContainerRow, HealthStatus, Status};

pub const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// On a slow connection the time can be over after one look, which cannot show a restart.
const MIN_LOOKS: usize = 3;
/// How long a container may crash at its start: while others are starting too, and when it starts alone.
const WARM_UP_IN_COMPANY: Duration = Duration::from_secs(15);
const WARM_UP_ALONE: Duration = Duration::from_secs(2);
/// How long a health check may stay without a verdict, as it does during a migration.
const HEALTH_PATIENCE: Duration = Duration::from_secs(30 * 60);
/// How many looks in a row may fail: while Arcane or the host is away, and when Arcane denies them.
const MAX_MISSED: usize = 60;
const MAX_DENIED: usize = 2;
/// An error counts once the log has it this often, spread over at least half of the watch.
const MIN_REPEATS: usize = 3;

pub struct Watch<'w> {
    /// The project before the deploy.
    pub before: &'w Lineup,
    pub duration: Duration,
    /// The IDs of the containers that were running, and that nothing has stopped since.
    pub untouched: HashSet<&'w str>,
    /// The IDs of the containers that were not running, for as long as they have not been seen to start.
    pub(super) asleep: HashSet<String>,
    /// Services and containers, by name and by ID, whose state says nothing about this deploy.
    pub ignored: Vec<String>,
    /// Services for which even a clean exit is a failure.
    pub must_run: Vec<String>,
    /// The errors that each service logged before. Only where those are known is a new one a failure.
    pub usual_errors: BTreeMap<String, Vec<String>>,
    /// The project's containers at the last look.
    pub rows: Vec<ContainerRow>,
    tracks: Vec<Track>,
    last_look: Instant,
    /// When the deploy had ended, and the watch itself began.
    began: Option<Instant>,
}

/// One container, over all the looks at it.
struct Track {
    container: Container,
    is_new: bool,
    /// This deploy has started it.
    is_fresh: bool,
    first_seen: Instant,
    /// When it was first seen running or last seen crashing, and how many looks there have been since.
    steady_since: Instant,
    looks: usize,
    trouble: Option<Trouble>,
}

pub struct Verdict {
    pub seen: Seen,
    pub failures: Vec<Failed>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Seen {
    watched_seconds: u64,
    running: usize,
    /// Containers whose health check has no verdict yet.
    pub starting: Vec<String>,
    /// Errors that a log has repeated since the deploy.
    errors: Vec<String>,
    #[serde(skip)]
    fresh: usize,
    /// Of the services that were started, those that have no health check.
    #[serde(skip)]
    unchecked: Vec<String>,
}

impl<'w> Watch<'w> {
    /// A watch in which every container counts as just started.
    pub fn of(before: &'w Lineup, duration: Duration) -> Self {
        let (untouched, asleep, ignored, must_run, usual_errors, rows, tracks) = Default::default();
        Self {
            before,
            duration,
            untouched,
            asleep,
            ignored,
            must_run,
            usual_errors,
            rows,
            tracks,
            last_look: Instant::now(),
            began: None,
        }
    }

    /// Looks until a container fails, health checks prove them, or each has run for the whole time.
    pub async fn run(&mut self, cx: &Reader) -> Result<Verdict> {
        let began = *self.began.insert(Instant::now());
        self.tracks
            .iter_mut()
            .for_each(|track| track.start_over(began));
        loop {
            let time = self.look_patiently(cx).await?;
            if self.rows.is_empty() {
                return Err(Error::new(Fault::Failed, "The project has no container.")
                    .hint("Its services may all belong to profiles that are off."));
            }
            let is_over = match self.is_starting() {
                true => self.duration.is_zero() || time - began > HEALTH_PATIENCE,
                false => {
                    self.is_proven() || self.tracks.iter().all(|track| self.has_lasted(track, time))
                }
            };
            if is_over || self.has_failed() {
                return Ok(self.verdict(cx, time - began).await);
            }
            let watched = (time - began).as_secs();
            cx.progress(&format!(
                "Watching the services: {watched} of {} s",
                self.duration.as_secs()
            ));
            let pause = POLL_INTERVAL.min(self.duration / 2);
            cx.sleep(pause.saturating_sub(time.elapsed())).await?;
        }
    }

    /// Looks until each health check has a verdict, or a container fails.
    pub async fn await_health(&mut self, cx: &Reader) -> Result<()> {
        let began = Instant::now();
        while self.is_starting() && !self.has_failed() && began.elapsed() < HEALTH_PATIENCE {
            cx.progress("Waiting for a health check");
            cx.sleep(POLL_INTERVAL).await?;
            self.look_patiently(cx).await?;
        }
        Ok(())
    }

    /// Looks again for as long as the failure can pass, and gives the time at which the look began.
    pub async fn look_patiently(&mut self, cx: &Reader) -> Result<Instant> {
        let mut missed = 0;
        loop {
            let time = Instant::now();
            let Err(error) = self.look(cx).await else {
                return Ok(time);
            };
            missed += 1;
            let most = if error.is_unavailable() || error.fault() == Fault::Unreadable {
                MAX_DENIED
            } else {
                MAX_MISSED
            };
            if missed >= most
                || cx.interruption().is_some()
                || time.elapsed() > POLL_INTERVAL * 30 && missed > MAX_DENIED
            {
                return Err(error);
            }
            cx.sleep(POLL_INTERVAL).await?;
        }
    }

    pub async fn look(&mut self, cx: &Reader) -> Result<()> {
        let time = Instant::now();
        let mut rows = ContainerRow::all(cx).await?;
        rows.retain(|row| self.before.owns(row));
        self.asleep
            .retain(|id| rows.iter().all(|row| row.id != *id || !row.state.is_up()));
        let counts = |row: &&ContainerRow| !self.ignores(row) && !self.asleep.contains(&row.id);
        let is_touched = |row: &ContainerRow| !self.untouched.contains(row.id.as_str());
        // Where nothing was started, the list tells enough of those that are well.
        let is_any_touched = rows.iter().any(|row| is_touched(row) && !self.ignores(row));
        let is_of_interest = |row: &&ContainerRow| {
            is_any_touched || row.state != Status::Running || row.is_unhealthy()
        };
        let inspections: Vec<_> = rows
            .iter()
            .filter(counts)
            .filter(is_of_interest)
            .map(|row| self.inspect(cx, row))
            .collect();
        let containers: Vec<Container> = try_join_all(inspections)
            .await?
            .into_iter()
            .flatten()
            .collect();

        let mut gone = std::mem::take(&mut self.tracks);
        for container in containers {
            let earlier = gone
                .extract_if(.., |track| track.container.id == container.id)
                .next();
            let track = self.track(earlier, container, time);
            self.tracks.push(track);
        }
        gone.retain(|track| {
            rows.iter()
                .all(|row| row.labels.service != track.container.labels.service)
        });
        self.tracks.extend(gone.into_iter().map(|track| Track {
            trouble: Some(Trouble::Removed),
            ..track
        }));
        self.excuse_early_crashes(time);
        (self.rows, self.last_look) = (rows, time);
        Ok(())
    }

    /// Nothing if the container has gone. It takes no request if the list shows it as it was at the last look.
    async fn inspect(&self, cx: &Reader, row: &ContainerRow) -> Result<Option<Container>> {
        let mut known = self.tracks.iter().map(|track| &track.container);
        let unchanged = known.find(|known| {
            known.id == row.id
                && known.state.status == Status::Running
                && known.health_status() == row.health_status()
                && row.has_been_up_for(self.last_look.elapsed())
        });
        // The look that ends a watch takes nothing on trust.
        if let Some(unchanged) = unchanged.filter(|_| self.is_starting() || !self.is_near_its_end())
        {
            return Ok(Some(unchanged.clone()));
        }
        match Container::get(cx, &row.id).await {
            Err(error) if error.fault() == Fault::NotFound => Ok(None),
            container => container.map(Some),
        }
    }

    fn is_near_its_end(&self) -> bool {
        self.began
            .is_some_and(|began| began.elapsed() >= self.duration)
    }

    pub fn ignores(&self, container: &ContainerRow) -> bool {
        self.ignored
            .iter()
            .any(|name| [&container.id, &container.labels.service].contains(&name))
    }

    pub fn has_failed(&self) -> bool {
        self.tracks.iter().any(|track| track.trouble.is_some())
    }

    /// Whether a container keeps crashing that is new or, with `old_too`, any at all.
    pub fn has_crash_loop(&self, old_too: bool) -> bool {
        self.tracks.iter().any(|track| {
            (track.is_new || old_too) && track.trouble.is_some_and(Trouble::is_a_crash)
        })
    }

    pub fn is_starting(&self) -> bool {
        self.tracks.iter().any(Track::is_starting)
    }

    /// The containers that were failing at the last look.
    pub async fn failures(&self, cx: &Reader) -> Vec<Failed> {
        let troubled = self
            .tracks
            .iter()
            .filter_map(|track| Some((&track.container, track.trouble?)));
        Failed::explain(cx, troubled.collect()).await
    }

    fn track(&self, earlier: Option<Track>, container: Container, time: Instant) -> Track {
        let is_new = self
            .before
            .containers
            .iter()
            .all(|old| old.id != container.id);
        let state = &container.state;
        let earlier = earlier.filter(|track| track.container.state.status.is_up());
        let has_restarted = match &earlier {
            Some(track) => track.container.state.started_at != state.started_at,
            // A new container that has an end behind it has crashed before the first look.
            None => is_new && state.finished_at.is_some(),
        };
        let has_quit =
            state.status == Status::Exited && self.must_run.contains(&container.labels.service);
        let trouble = Trouble::of(&container)
            .or(has_quit.then_some(Trouble::Quit))
            .or((has_restarted && state.status.is_up()).then_some(Trouble::Restarted));
        let (first_seen, steady_since, looks) = earlier.map_or((time, time, 0), |track| {
            (track.first_seen, track.steady_since, track.looks)
        });
        let is_fresh = !self.untouched.contains(container.id.as_str());
        Track {
            container,
            is_new,
            is_fresh,
            first_seen,
            steady_since,
            looks: looks + 1,
            trouble,
        }
    }

    /// Many programs end until their database answers. Such a one must then run for the whole time.
    fn excuse_early_crashes(&mut self, time: Instant) {
        let fresh = self.tracks.iter().filter(|track| track.is_fresh).count();
        for track in &mut self.tracks {
            let has_company = fresh > usize::from(track.is_fresh);
            let warm_up = match (has_company, track.is_fresh) {
                (true, _) => WARM_UP_IN_COMPANY.min(self.duration * 3),
                (false, true) => WARM_UP_ALONE.min(self.duration / 2),
                (false, false) => Duration::ZERO,
            };
            if time - track.first_seen < warm_up
                && track
                    .trouble
                    .take_if(|trouble| trouble.is_a_crash())
                    .is_some()
            {
                (track.steady_since, track.looks) = (time, 0);
            }
        }
    }

    /// Whether each container that matters is healthy or has done its job. If some are new, only those matter.
    fn is_proven(&self) -> bool {
        let has_new = self.tracks.iter().any(|track| track.is_new);
        self.tracks.iter().all(|track| {
            match if has_new {
                track.is_new
            } else {
                track.is_fresh
            } {
                true => track.is_healthy() || track.container.state.status == Status::Exited,
                false => track.looks > 0,
            }
        })
    }

    fn has_lasted(&self, track: &Track, time: Instant) -> bool {
        self.duration.is_zero()
            || !track.container.state.status.is_up()
            || (track.looks >= MIN_LOOKS && time - track.steady_since >= self.duration)
    }

    async fn verdict(&mut self, cx: &Reader, watched: Duration) -> Verdict {
        let errors = match self.has_failed() || watched < POLL_INTERVAL * 2 {
            true => Vec::new(),
            false => self.read_logs(cx, watched).await,
        };
        let name = |track: &Track| track.container.name().to_owned();
        let fresh = || {
            self.tracks
                .iter()
                .filter(|track| track.is_fresh && track.container.state.status.is_up())
        };
        let mut unchecked: Vec<String> = fresh()
            .filter(|track| track.container.state.health.is_none())
            .map(|track| track.container.labels.service.clone())
            .collect();
        unchecked.sort();
        unchecked.dedup();
        let seen = Seen {
            watched_seconds: watched.as_secs(),
            running: self
                .rows
                .iter()
                .filter(|row| row.state == Status::Running)
                .count(),
            starting: self
                .tracks
                .iter()
                .filter(|track| track.is_starting())
                .map(name)
                .collect(),
            errors,
            fresh: self.tracks.iter().filter(|track| track.is_fresh).count(),
            unchecked,
        };
        Verdict {
            seen,
            failures: self.failures(cx).await,
        }
    }

    /// Gives the errors that a log keeps repeating. One that is new fails a container that no health check speaks for.
    async fn read_logs(&mut self, cx: &Reader, watched: Duration) -> Vec<String> {
        let mut fresh: Vec<&mut Track> = self
            .tracks
            .iter_mut()
            .filter(|track| track.is_fresh)
            .collect();
        let reads: Vec<_> = fresh
            .iter()
            .map(|track| error_patterns(cx, &track.container.id, track.container.state.started_at))
            .collect();
        let (logs, mut errors) = (join_all(reads).await, Vec::new());
        for (track, patterns) in fresh.iter_mut().zip(logs) {
            let usual = self.usual_errors.get(&track.container.labels.service);
            let repeated = patterns.unwrap_or_default().into_iter().find(|error| {
                error.count >= MIN_REPEATS
                    && error.last.duration_since(error.first).unsigned_abs() >= watched / 2
                    && usual.is_none_or(|usual| !usual.contains(&error.pattern))
            });
            match repeated {
                Some(_) if usual.is_some() && !track.is_healthy() => {
                    track.trouble = Some(Trouble::Errors)
                }
                Some(error) => errors.push(format!(
                    "{}: {} (×{})",
                    track.container.name(),
                    error.example,
                    error.count
                )),
                None => {}
            }
        }
        errors
    }
}

impl Track {
    fn is_healthy(&self) -> bool {
        self.looks > 0 && self.container.health_status() == Some(HealthStatus::Healthy)
    }

    fn is_starting(&self) -> bool {
        self.container.state.running
            && self.container.health_status() == Some(HealthStatus::Starting)
    }

    /// What ran while Arcane was still deploying is watched for the whole time afterwards.
    fn start_over(&mut self, time: Instant) {
        self.steady_since = time;
        self.looks = 0;
    }
}

impl Seen {
    pub fn has_errors(&self) -> bool {
        !self.errors.is_empty()
    }

    /// What was seen, and what that does not prove.
    pub fn sentence(&self) -> String {
        let Self {
            watched_seconds,
            running,
            ..
        } = self;
        if self.fresh == 0 {
            return format!("nothing was recreated: {running} running");
        }
        let mut sentence = format!("watched for {watched_seconds} s: {running} running, no crash");
        for (what, names) in [
            ("no health verdict yet for", &self.starting),
            ("no health check proves", &self.unchecked),
        ] {
            if !names.is_empty() {
                sentence += &format!("; {what} {}", names.join(", "));
            }
        }
        if !self.errors.is_empty() {
            sentence += "; BUT a log keeps repeating an error";
        }
        sentence
    }
}
