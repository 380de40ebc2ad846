//! `project.set_env` and `project.edit`: change a file's real text here, so that no secret passes
//! through the assistant and every other byte stays.

use arcane_common::{Error, Result};
use arcane_engine::{Planner, Workflow, Writer};
use arcane_secrets::{Declared, EditError, FileKind, Secret};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::deploy::{Deploy, Verified};
use super::watch::Seen;
use crate::files::{ChangesFiles, ProjectFile, Stake, Store, loses_a_masked_value};

#[derive(Deserialize)]
pub struct SetEnvArgs {
    #[serde(default)]
    set: IndexMap<String, Secret>,
    #[serde(default)]
    unset: Vec<String>,
    #[serde(flatten)]
    target: Target,
}

#[derive(Deserialize)]
pub struct ReplaceArgs {
    #[serde(default)]
    file: String,
    find: String,
    replace: Secret,
    #[serde(flatten)]
    target: Target,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Target {
    project_id: String,
    #[serde(default)]
    apply: bool,
    #[serde(default)]
    drop_anonymous_volumes: bool,
}

pub struct SetEnv(Edit);
pub struct Replace(Edit);

struct Edit {
    file: ProjectFile,
    old: Secret,
    new: Secret,
    diff: String,
    /// Nothing if the text stays as it is.
    save: Option<Store>,
    deploy: Option<Deploy>,
}

#[derive(Serialize)]
pub struct Edited {
    file: String,
    diff: String,
    changed: bool,
    applied: Option<Verified>,
    #[serde(flatten)]
    seen: Option<Seen>,
    hint: Option<&'static str>,
}

impl Workflow for SetEnv {
    type Args = SetEnvArgs;
    type Output = Edited;

    async fn plan(cx: &Planner, args: SetEnvArgs) -> Result<Self> {
        if args.set.is_empty() && args.unset.is_empty() {
            return Err(Error::bad_call("Nothing to change.").hint("Give `set`, `unset` or both."));
        }
        let set: Vec<(String, String)> = args
            .set
            .into_iter()
            .map(|(name, value)| (name, value.expose().clone()))
            .collect();
        let change = |_, old: &Secret| {
            arcane_secrets::set_env(old.expose(), &set, &args.unset).map(Secret::new)
        };
        Edit::plan(cx, &args.target, ".env", change).await.map(Self)
    }

    async fn apply(self, cx: &Writer) -> Result<Edited> {
        self.0.apply(cx).await
    }
}

impl Workflow for Replace {
    type Args = ReplaceArgs;
    type Output = Edited;

    async fn plan(cx: &Planner, args: ReplaceArgs) -> Result<Self> {
        let change = |kind, old: &Secret| {
            cx.screen()
                .edit(kind, old, &args.find, args.replace.expose())
        };
        Edit::plan(cx, &args.target, &args.file, change)
            .await
            .map(Self)
    }

    async fn apply(self, cx: &Writer) -> Result<Edited> {
        self.0.apply(cx).await
    }
}

impl ChangesFiles for SetEnv {
    fn stake(&self) -> Option<Stake> {
        self.0.stake()
    }
}

impl ChangesFiles for Replace {
    fn stake(&self) -> Option<Stake> {
        self.0.stake()
    }
}

impl Edit {
    fn stake(&self) -> Option<Stake> {
        let stake = Stake::of_write(
            &self.file.path,
            loses_a_masked_value(self.file.kind, &self.old, &self.new),
        );
        self.save.as_ref().map(|_| Stake {
            deploys: self.deploy.is_some(),
            ..stake
        })
    }

    async fn plan(
        cx: &Planner,
        target: &Target,
        path: &str,
        change: impl Fn(FileKind, &Secret) -> Result<Secret, EditError>,
    ) -> Result<Self> {
        let file = ProjectFile::find(cx, &target.project_id, path).await?;
        let path = &file.path;
        if file.is_secret {
            return Err(Error::refused(format!(
                "All of {path} is a secret, so nothing in it can be found."
            ))
            .hint("`project.write_file` replaces it whole."));
        }
        let old = file.text(cx).await?;
        if old.expose().contains(char::REPLACEMENT_CHARACTER) {
            let line = old
                .expose()
                .lines()
                .take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER))
                .count()
                + 1;
            return Err(Error::refused(format!("{path} was not changed: line {line} has bytes that are not UTF-8, which Arcane would destroy."))
                .hint("The file is probably Latin-1. Convert it on the host, for instance with iconv."));
        }
        let new = change(file.kind, &old)
            .map_err(|error| Error::refused(format!("{path} was not changed: {error}")))?;
        if file.kind == FileKind::Compose && uncovers_a_file(&old, &new) {
            return Err(Error::refused(format!("{path} was not changed: a file that it names as a secret or `env_file` would lose its mask."))
                .hint("`project.update` can replace the Compose file whole, after confirmation."));
        }
        let (diff, save) = match new == old {
            true => ("no change".to_owned(), None),
            false => (
                cx.screen().diff(file.kind, &old, &new),
                Some(file.plan_to_replace(cx, &new).await?),
            ),
        };
        cx.show(json!({"diff": diff}));
        let deploy = match target.apply {
            true => Some(
                Deploy::after_change(cx, &target.project_id, target.drop_anonymous_volumes).await?,
            ),
            false => None,
        };
        Ok(Self {
            file,
            old,
            new,
            diff,
            save,
            deploy,
        })
    }

    async fn apply(self, cx: &Writer) -> Result<Edited> {
        let Self {
            file,
            old,
            new,
            diff,
            save,
            deploy,
        } = self;
        let mut edited = Edited {
            file: file.path.clone(),
            diff,
            changed: save.is_some(),
            applied: None,
            seen: None,
            hint: None,
        };
        if let Some(save) = save {
            // Arcane has no version check for these files, so this narrows the window as far as it can be.
            if ProjectFile::find(cx, &file.project_id, &file.path)
                .await?
                .text(cx)
                .await?
                != old
            {
                return Err(Error::refused(format!(
                    "{} changed meanwhile, and was left as it is now.",
                    file.path
                ))
                .hint("Try again."));
            }
            save.apply(cx).await?;
            file.read_back(cx, &new).await?;
        }
        let Some(deploy) = deploy else {
            return Ok(Edited {
                hint: Some("It takes effect with `project.up`, not with a restart."),
                ..edited
            });
        };
        match deploy.apply(cx).await {
            Ok(deployed) => {
                (edited.applied, edited.seen) = (Some(deployed.verified), deployed.seen)
            }
            Err(error) => return Err(error.context("The change is saved.").details(edited)),
        }
        Ok(edited)
    }
}

/// Whether a file would stop being masked because the Compose file no longer says what it is.
fn uncovers_a_file(old: &Secret, new: &Secret) -> bool {
    let (Ok(old), Ok(new)) = (Declared::read(old.expose()), Declared::read(new.expose())) else {
        return false;
    };
    let is_file = |value: &&String| value.contains(['.', '/']);
    let is_masked_by_name = |path: &String| FileKind::of(path) == FileKind::Dotenv;
    old.secrets
        .iter()
        .filter(is_file)
        .any(|path| !new.secrets.contains(path))
        || old
            .env_files
            .iter()
            .filter(is_file)
            .any(|path| !is_masked_by_name(path) && !new.env_files.contains(path))
}
