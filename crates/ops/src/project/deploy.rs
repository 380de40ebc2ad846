//! `project.up` and `project.redeploy`: deploy, then watch, so that "done" means more than "started".

use std::time::Duration;

use arcane_common::{Error, Fault, Result, Untrusted};
use arcane_engine::{Planner, Request, Workflow, Writer};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::watch::{Seen, Watch};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    project_id: String,
    verify_seconds: u64,
}

pub struct Deploy {
    request: Request,
    args: Args,
}

#[derive(Serialize)]
#[serde(tag = "status", rename = "deployed", rename_all = "camelCase")]
pub struct Deployed {
    pub verified: Verified,
    #[serde(flatten)]
    pub seen: Option<Seen>,
    activity_id: Option<String>,
}

/// In words, what the watch saw or why there was none.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Verified {
    Said(String),
    Prevented(Untrusted),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Accepted {
    activity_id: Option<String>,
}

impl Deploy {
    /// A plain `project.up` as a step of another workflow.
    pub async fn after_change(
        cx: &Planner,
        project_id: &str,
        drop_anonymous_volumes: bool,
    ) -> Result<Self> {
        let args = json!({"projectId": project_id, "dropAnonymousVolumes": drop_anonymous_volumes});
        let request = cx.request("project.up", args).await?;
        Self::of(cx, request.decode()?, request).await
    }

    /// The same with no watch, and no pull of an image that the host has.
    pub async fn unwatched(
        cx: &Planner,
        project_id: &str,
        drop_anonymous_volumes: bool,
    ) -> Result<Self> {
        let args = json!({"projectId": project_id, "dropAnonymousVolumes": drop_anonymous_volumes, "verifySeconds": 0});
        let request = cx.request("project.up", args).await?;
        let request = if request.takes("pullPolicy") {
            request.with("pullPolicy", "missing")
        } else {
            request
        };
        Self::of(cx, request.decode()?, request).await
    }

    async fn of(cx: &Planner, args: Args, request: Request) -> Result<Self> {
        let request = cx.add(request).await?;
        if args.verify_seconds > 0 {
            cx.add_note(format!("Watch the services for {} s", args.verify_seconds));
        }
        Ok(Self { request, args })
    }
}

impl Workflow for Deploy {
    type Args = Args;
    type Output = Deployed;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        Self::of(cx, args, cx.own_request()).await
    }

    async fn apply(self, cx: &Writer) -> Result<Deployed> {
        let (watch, duration) = (
            Watch::of(&self.args.project_id),
            Duration::from_secs(self.args.verify_seconds),
        );
        let reply = match cx.write(&self.request).await {
            // Arcane's message may name a container that died while it waited, but never says why.
            Err(error) if error.fault() == Fault::Failed && !duration.is_zero() => {
                let failures = watch
                    .run(cx)
                    .await
                    .map(|verdict| verdict.failures)
                    .unwrap_or_default();
                return Err(error.details(json!({"failed": failures})));
            }
            reply => reply?,
        };
        if duration.is_zero() {
            let activity_id = reply
                .decode::<Accepted>()
                .ok()
                .and_then(|accepted| accepted.activity_id);
            return Ok(Deployed {
                verified: Verified::Said("no".to_owned()),
                seen: None,
                activity_id,
            });
        }
        let (verified, seen) = match (Watch { duration, ..watch }).run(cx).await {
            Ok(verdict) if verdict.failures.is_empty() => {
                (Verified::Said(verdict.seen.sentence()), Some(verdict.seen))
            }
            Ok(verdict) => {
                return Err(Error::new(Fault::Failed, "The project was deployed, but a service does not work.")
                    .details(json!({"deployed": true, "failed": verdict.failures}))
                    .hint("Mend it with `project.edit` or `project.set_env`. `container.diagnose` tells more."));
            }
            Err(error) if error.is_unavailable() => {
                (Verified::Prevented(error.cause().after("no: ")), None)
            }
            Err(error) => {
                return Err(error
                    .context("The deploy went through, but the services could not be watched.")
                    .details(json!({"deployed": true})));
            }
        };
        Ok(Deployed {
            verified,
            seen,
            activity_id: None,
        })
    }
}
