//! What the engine promises of any workflow, tried on small ones that misbehave.

/// A registry in which `$id` is a workflow with this `plan` and this `apply`.
macro_rules! workflow {
    ($id:expr, |$planner:pat_param| $plan:expr, |$writer:pat_param| $apply:expr) => {{
        struct Tried;
        impl crate::Workflow for Tried {
            type Args = crate::tests::NoArgs;
            type Output = ();

            async fn plan($planner: &crate::Planner, _: Self::Args) -> arcane_common::Result<Self> {
                let planned: arcane_common::Result<()> = $plan;
                planned.map(|()| Self)
            }

            async fn apply(self, $writer: &crate::Writer) -> arcane_common::Result<()> {
                $apply
            }
        }
        crate::Registry::default().workflow::<Tried>(&[$id])
    }};
}

mod consent;
mod gate;
mod handles;
mod jobs;

use arcane_catalog::Policy;
use arcane_common::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::testing::{FakeArcane, Scripted};
use crate::{Planner, Reader, Registry, Request, Writer};

// Entries without a route, one of each effect. The tests put their own code behind them.
const READ: &str = "project.diagnose";
const WRITE: &str = "project.set_env";
const DESTRUCTIVE: &str = "project.upgrade";

const ID: &str = "11111111-1111-4111-8111-111111111111";

#[derive(Deserialize)]
struct NoArgs {}

/// An Arcane at which every request succeeds.
fn willing(registry: Registry) -> FakeArcane {
    FakeArcane::new(registry, Policy::default(), |_| Scripted::Value(json!({})))
}

fn args() -> Value {
    json!({"projectId": ID})
}

fn confirmed() -> Value {
    json!({"projectId": ID, "confirm": true})
}

/// A destructive request.
async fn delete(cx: &Reader, name: &str) -> Result<Request> {
    cx.request("volume.delete", json!({"volumeName": name}))
        .await
}

/// A write that loses nothing.
async fn restart(cx: &Reader) -> Result<Request> {
    cx.request("project.restart", args()).await
}

async fn add(cx: &Planner, request: Result<Request>) -> Result<()> {
    cx.add(request?).await.map(drop)
}

async fn write(cx: &Writer, request: Result<Request>) -> Result<()> {
    cx.write(&request?).await.map(drop)
}
