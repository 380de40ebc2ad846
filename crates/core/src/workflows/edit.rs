//! `project.set_env` and `project.edit`: change a file's real text here, so that no secret passes
//! through the assistant and every other byte stays.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use arcane_secrets::{Declared, EditError, FileKind, Known};
use serde_json::{Value, json};
use tokio::sync::OwnedMutexGuard;

use crate::catalog::DROP_ANONYMOUS;
use crate::json::{Json, plain};
use crate::pipeline::{Step, lock};
use crate::procedures::{ProjectFile, guards};
use crate::{Error, Result};

pub(crate) async fn set_env(step: &Step) -> Result<Value> {
    let set = step.args.at("set").as_object().into_iter().flatten();
    let set: Vec<(String, String)> = set
        .map(|(name, value)| (name.clone(), plain(value)))
        .collect();
    let unset: Vec<String> = step
        .args
        .texts("unset")
        .into_iter()
        .map(str::to_owned)
        .collect();
    if set.is_empty() && unset.is_empty() {
        return Err(Error::bad_call("Nothing to change.").hint("Give `set`, `unset` or both."));
    }
    change(step, ".env", |_, text, _| {
        arcane_secrets::set_env(text, &set, &unset)
    })
    .await
}

pub(crate) async fn replace(step: &Step) -> Result<Value> {
    change(step, step.arg("file"), |kind, text, known| {
        kind.edit(text, step.arg("find"), step.arg("replace"), known)
    })
    .await
}

async fn change(
    step: &Step,
    path: &str,
    edit: impl Fn(FileKind, &str, &Known) -> Result<String, EditError>,
) -> Result<Value> {
    let project =
        json!({"projectId": step.arg("projectId"), DROP_ANONYMOUS: step.args.flag(DROP_ANONYMOUS)});
    let apply = step.args.flag("apply");
    if apply {
        // Whatever would stop the deploy must do so before the file changes.
        guards::check(&step.prepare("project.up", project.clone()).await?).await?;
    }

    let turn = turn_to_edit(step.arg("projectId")).await;
    let file = ProjectFile::find(step, path).await?;
    if file.is_secret {
        return Err(Error::refused(format!(
            "All of {} is a secret, so nothing in it can be found.",
            file.path
        ))
        .hint("`project.write_file` replaces it whole."));
    }
    let old = file.read(step).await?;
    let new = step.with_known(|known| edit(file.kind, &old, known));
    let new =
        new.map_err(|error| Error::refused(format!("{} was not changed: {error}", file.path)))?;
    if file.kind == FileKind::Compose && uncovers_a_file(&old, &new) {
        return Err(Error::refused(format!(
            "{} was not changed: a file that it names as a secret or `env_file` would lose its mask.",
            file.path
        ))
        .hint("`project.update` can replace the Compose file whole, after confirmation."));
    }
    let diff = step.with_known(|known| file.kind.diff(&old, &new, known));
    if new != old {
        // Arcane has no version check for these files, so this narrows the window as far as it can be.
        if ProjectFile::find(step, path).await?.read(step).await? != old {
            return Err(Error::refused(format!(
                "{} changed meanwhile, and was left as it is now.",
                file.path
            ))
            .hint("Try again."));
        }
        file.save(step, &new).await?;
    }

    drop(turn);

    let mut result =
        json!({"file": file.path, "diff": if new == old { "no change".to_owned() } else { diff }});
    if !apply {
        result["hint"] = "It takes effect with `project.up`, not with a restart.".into();
        return Ok(result);
    }
    match step.call("project.up", project).await {
        Ok(deployed) => result["applied"] = deployed["verified"].clone(),
        Err(error) => return Err(error.context("The change is saved.").details(result)),
    }
    Ok(result)
}

/// Whether a file would stop being masked because the Compose file no longer says what it is.
fn uncovers_a_file(old: &str, new: &str) -> bool {
    let (Ok(old), Ok(new)) = (Declared::read(old), Declared::read(new)) else {
        return false;
    };
    let is_file = |value: &&String| value.contains(['.', '/']);
    let by_its_name = |path: &&String| FileKind::of(path) == FileKind::Dotenv;
    old.secrets
        .iter()
        .filter(is_file)
        .any(|path| !new.secrets.contains(path))
        || old
            .env_files
            .iter()
            .filter(is_file)
            .any(|path| !by_its_name(&path) && !new.env_files.contains(path))
}

/// Edits of one project through this process take turns, so that parallel calls all succeed.
async fn turn_to_edit(project: &str) -> OwnedMutexGuard<()> {
    static QUEUES: Mutex<BTreeMap<String, Arc<tokio::sync::Mutex<()>>>> =
        Mutex::new(BTreeMap::new());
    let queue = {
        let mut queues = lock(&QUEUES);
        queues.retain(|_, queue| Arc::strong_count(queue) > 1);
        Arc::clone(queues.entry(project.to_owned()).or_default())
    };
    queue.lock_owned().await
}
