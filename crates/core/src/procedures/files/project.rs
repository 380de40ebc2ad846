//! A project's file. Its compose file, override and `.env` have routes of their own, apart from the rest.

use arcane_secrets::{Declared, FileKind, MASK};
use serde_json::{Value, json};

use crate::docker;
use crate::json::Json;
use crate::pipeline::Step;
use crate::{Error, Result};

/// The files that travel with a project, by their member in its create and update.
pub(crate) const OWN_FILES: [(&str, FileKind); 3] = [
    ("composeContent", FileKind::Compose),
    ("overrideContent", FileKind::Compose),
    ("envContent", FileKind::Dotenv),
];

#[derive(Debug)]
pub(crate) struct ProjectFile {
    pub path: String,
    pub kind: FileKind,
    /// The real text, if it came with the project.
    pub text: Option<String>,
    /// The member of `project.update` that holds it.
    member: Option<&'static str>,
    /// Compose reads it, so it must parse.
    is_loaded: bool,
    /// The compose file names it as a secret, so all of it is one.
    pub is_secret: bool,
}

impl ProjectFile {
    /// An empty `path` means the compose file. This also learns the project's secrets.
    pub async fn find(step: &Step, path: &str) -> Result<Self> {
        let reader = step
            .prepare(
                "project.compose",
                json!({"projectId": step.arg("projectId")}),
            )
            .await?;
        let project = step
            .raw()
            .call("project.compose", reader.args.into())
            .await?;
        step.with_known(|known| {
            arcane_secrets::mask_reply(reader.action.operation_id(), &mut project.clone(), known)
        });

        let compose_file = Some(project.text("composeFileName"))
            .filter(|name| !name.is_empty())
            .unwrap_or("compose.yaml");
        let path = Some(super::relative(path)?)
            .filter(|path| !path.is_empty())
            .unwrap_or(compose_file.to_owned());
        let own = [
            (compose_file, "composeContent"),
            (project.text("overrideFileName"), "overrideContent"),
            (".env", "envContent"),
        ];
        let member = own
            .into_iter()
            .find(|(name, _)| *name == path)
            .map(|(_, member)| member);
        let is_included = project
            .list("includeFiles")
            .iter()
            .any(|file| names(file.text("relativePath"), &path));
        let declared = declarations(&project);
        let is_listed = |list: fn(&Declared) -> &[String]| {
            declared
                .iter()
                .flatten()
                .flat_map(list)
                .any(|file| names(file, &path))
        };
        let is_env_file = is_listed(|declared| &declared.env_files);
        let kind = if is_env_file {
            FileKind::Dotenv
        } else {
            FileKind::of(&path)
        };
        // While the compose file is broken, any file of no known kind may be one of its secrets.
        let is_secret = is_listed(|declared| &declared.secrets)
            || (declared.is_none() && kind == FileKind::Other);
        Ok(Self {
            kind,
            text: member.map(|member| project.text(member).to_owned()),
            member,
            is_loaded: member.is_some() || is_included || is_env_file,
            is_secret,
            path,
        })
    }

    /// The real text, as it is now.
    pub async fn read(&self, step: &Step) -> Result<String> {
        if let Some(text) = &self.text {
            return Ok(text.clone());
        }
        let reply = step
            .raw()
            .call(
                "project.read_file",
                json!({"projectId": step.arg("projectId"), "path": self.path}),
            )
            .await?;
        Ok(reply.text("content").to_owned())
    }

    pub async fn save(&self, step: &Step, text: &str) -> Result<()> {
        let project = step.arg("projectId");
        let saved = match self.member {
            Some(member) => step.call("project.update", json!({"projectId": project, member: text})).await,
            None => {
                step.call(
                    "project.write_file",
                    json!({"projectId": project, "path": self.path, "content": text, "overwrite": true}),
                )
                .await
            }
        };
        saved.map(drop)
    }

    /// Arcane would save a broken `.env` or include without complaint.
    pub(super) fn check(&self, text: &str) -> Result<()> {
        let checked = if self.is_loaded {
            self.kind.check(text)
        } else {
            Ok(())
        };
        checked.map_err(|error| {
            Error::bad_call(format!("The new {} does not parse: {error}.", self.path))
                .hint("Nothing was saved.")
        })
    }

    pub(super) fn masked(&self, step: &Step, text: &str) -> String {
        if self.is_secret && !step.shows_secrets() {
            MASK.to_owned()
        } else {
            super::masked(step, self.kind, text)
        }
    }
}

/// Whether `reference`, as a compose file or Arcane writes it, can mean the file at `path`.
fn names(reference: &str, path: &str) -> bool {
    reference
        .strip_suffix(path)
        .is_some_and(|front| front.is_empty() || front.ends_with('/'))
}

/// What the compose file, its override and its includes declare. Nothing if one of them does not parse.
fn declarations(project: &Value) -> Option<Vec<Declared>> {
    docker::compose_texts(project)
        .map(|text| Declared::read(text).ok())
        .collect()
}
