//! What a caller wants of a rollout.

use std::time::Duration;

use arcane_common::Result;
use arcane_engine::{Reader, Request};

use crate::deploy::{Change, Idle, Lineup, Slot, Tags};
use crate::model::PullPolicy;
use crate::vault::format::Index;

pub struct Order {
    pub project_id: String,
    /// Arcane's deploy.
    pub request: Request,
    pub watch_time: Duration,
    /// Whose tags are pulled.
    pub pulls: Scope,
    /// Who goes to the image that its tag points at. The others keep the one that they run.
    pub moves: Scope,
    /// Who is started although it was stopped on purpose.
    pub wakes: Scope,
    /// It is rolled back even if the project has no data, and deploys nothing if no image is new.
    pub is_upgrade: bool,
    /// A pull that fails is no reason to stop.
    pub goes_on_without_pull: bool,
    /// An image that was rolled back is tried again.
    pub insists: bool,
    pub min_age: Duration,
    /// The mounts that the checkpoint goes without.
    pub skipped: Vec<String>,
    /// The containers that have an edited file mounted, by ID, each with its restart.
    pub restarts: Vec<(String, Request)>,
}

/// Some of a project's services.
#[derive(Clone)]
pub enum Scope {
    None,
    Named(Vec<String>),
    /// All but those that stay stopped.
    All,
}

impl Order {
    /// A deploy of edited files, which changes nothing else.
    pub fn new(project_id: &str, request: Request, watch_time: Duration) -> Self {
        Self {
            project_id: project_id.to_owned(),
            request,
            watch_time,
            pulls: Scope::None,
            moves: Scope::None,
            wakes: Scope::None,
            is_upgrade: false,
            goes_on_without_pull: false,
            insists: false,
            min_age: Duration::ZERO,
            skipped: Vec::new(),
            restarts: Vec::new(),
        }
    }

    /// The services that stay stopped.
    pub async fn idle(&self, cx: &Reader, lineup: &Lineup, index: &Index) -> Result<Idle> {
        if matches!(self.wakes, Scope::All) {
            return Ok(Idle::default());
        }
        let idle = Idle::read(cx, lineup, &index.stops.concat()).await?;
        Ok(idle.except(|service| self.wakes.has(service, &Idle::default())))
    }

    pub fn follows(&self, slot: &Slot, idle: &Idle) -> bool {
        self.moves.has(&slot.service, idle)
    }

    /// Arcane pulls for `pull_policy: always` whatever it is told, so we do that first and see what comes.
    pub fn is_pulled(&self, slot: &Slot, idle: &Idle) -> bool {
        slot.why_never_pulled().is_none()
            && (self.pulls.has(&slot.service, idle) || slot.policy == PullPolicy::Always)
    }

    /// What a deploy that builds will change besides. Those images do not exist yet.
    pub fn rebuilds(&self, slots: &[Slot], known: &[Change], tags: &Tags) -> Vec<Change> {
        let builds = self.request.args().get("build") == Some(&true.into());
        let is_rebuilt = |slot: &&Slot| {
            builds && slot.is_built && known.iter().all(|change| change.service != slot.service)
        };
        let change = |slot: &Slot| Some(slot.change_to(slot.ran.as_ref()?, None, tags));
        slots.iter().filter(is_rebuilt).filter_map(change).collect()
    }
}

impl Scope {
    /// The named services, or all if none is named.
    pub fn of(services: &[String]) -> Self {
        match services {
            [] => Self::All,
            named => Self::Named(named.to_vec()),
        }
    }

    pub fn has(&self, service: &String, idle: &Idle) -> bool {
        match self {
            Self::None => false,
            Self::Named(names) => names.contains(service),
            Self::All => !idle.stopped.contains(service),
        }
    }
}
