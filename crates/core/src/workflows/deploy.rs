//! `project.up` and `project.redeploy`: deploy, then watch, so that "done" means that it works.

use std::time::Duration;

use serde_json::{Value, json};

use super::verify::Watch;
use crate::json::Json;
use crate::pipeline::Step;
use crate::{Error, Fault, Result};

pub(crate) async fn run(step: &Step) -> Result<Value> {
    let seconds = step.args.number("verifySeconds").unsigned_abs();
    let watch = |duration| Watch {
        duration,
        health_patience: Duration::ZERO,
        ignored: &[],
        must_run: &[],
    };
    let deployed = match step.send().await {
        // Arcane's message names a container that died while it waited, but not why.
        Err(error) if seconds > 0 && blames_a_container(&error) => {
            let failures = watch(Duration::ZERO)
                .run(step)
                .await
                .map(|verdict| verdict.failures)
                .unwrap_or_default();
            return Err(error.details(json!({"failed": failures})));
        }
        deployed => deployed?,
    };
    if seconds == 0 {
        return Ok(
            json!({"status": "deployed", "verified": "no", "activityId": deployed["activityId"]}),
        );
    }
    if step.is_rehearsal() {
        step.plan(format!("Watch the services for {seconds} s"));
        return Ok(json!({}));
    }
    let verdict = match watch(Duration::from_secs(seconds)).run(step).await {
        Err(error) if error.is_denial() => {
            return Ok(
                json!({"status": "deployed", "verified": format!("no: {}", step.scrub(&error.cause()))}),
            );
        }
        verdict => verdict.map_err(|error| {
            error.context("The deploy went through, but the services could not be watched.")
        })?,
    };
    if verdict.failures.is_empty() {
        return Ok(json!({"status": "deployed", "verified": verdict.summary()}));
    }
    Err(Error::new(
        Fault::Failed,
        "The project was deployed, but a service does not work.",
    )
    .details(json!({"failed": verdict.failures}))
    .hint("Mend it with `project.edit` or `project.set_env`. `container.diagnose` tells more."))
}

/// Whether a deploy failed over a container that exited or stayed unhealthy.
pub(super) fn blames_a_container(error: &Error) -> bool {
    error.fault() == Fault::Failed
        && ["exited", "unhealthy", "restarting"]
            .iter()
            .any(|word| error.cause().contains(word))
}
