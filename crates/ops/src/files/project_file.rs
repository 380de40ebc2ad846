//! A project's file. Its Compose file, override and `.env` have routes of their own, apart from the rest.

use std::sync::OnceLock;

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Content, Planner, Reader};
use arcane_secrets::{FileKind, Secret};
use serde_json::json;

use super::root::{Root, relative};
use super::sources::{Named, Sources};
use super::store::Store;
use crate::model::ProjectFiles;

pub struct ProjectFile {
    pub project_id: String,
    pub path: String,
    pub kind: FileKind,
    /// The Compose file names it as a secret, so all of it is one.
    pub is_secret: bool,
    /// The member of `project.update` that holds it, and its text, if it came with the project.
    own: Option<(&'static str, Secret)>,
    /// Compose reads it, so it must parse.
    is_loaded: bool,
    /// The text of any other file, as it was first read.
    baseline: OnceLock<Secret>,
}

impl ProjectFile {
    /// An empty `path` means the Compose file.
    pub async fn find(cx: &Reader, project_id: &str, path: &str) -> Result<Self> {
        let project = ProjectFiles::get(cx, project_id).await?;
        let path = Some(relative(path)?)
            .filter(|path| !path.is_empty())
            .unwrap_or(project.compose_file_name().to_owned());
        let own = project
            .member_of(&path)
            .map(|member| (member, project.own().text(member)));
        // The project's own files are masked by their names, so for them no include is worth a request.
        let sources = match own {
            Some(_) => Sources::own(&project).ok(),
            None => Sources::read(cx, project_id, &project).await.ok(),
        };
        let is_among = |files: Vec<Named>| files.iter().any(|file| file.can_be(&path));
        let loaded_as = sources.as_ref().and_then(|sources| {
            let as_compose = sources.has_compose_file(&path).then_some(FileKind::Compose);
            as_compose.or(is_among(sources.env_files()).then_some(FileKind::Dotenv))
        });
        let kind = loaded_as.unwrap_or_else(|| FileKind::of(&path));
        // While a Compose file is broken or out of reach, any file of no known kind may be one of its secrets.
        let secret_files = sources.as_ref().and_then(Sources::secret_files);
        let is_secret = secret_files.map_or(kind == FileKind::Other, is_among);
        let mut includes = project.include_files.iter();
        let is_included = includes.any(|file| file.relative_path.trim_start_matches("./") == path);
        let is_loaded = own.is_some() || is_included || loaded_as.is_some();
        Ok(Self {
            project_id: project_id.to_owned(),
            path,
            kind,
            is_secret,
            own,
            is_loaded,
            baseline: OnceLock::new(),
        })
    }

    /// One of the files that come with the project.
    pub fn own(
        project_id: &str,
        project: &ProjectFiles,
        member: &'static str,
        kind: FileKind,
    ) -> Self {
        let (path, own) = (
            project.path_of(member).to_owned(),
            Some((member, project.own().text(member))),
        );
        Self {
            project_id: project_id.to_owned(),
            path,
            kind,
            is_secret: false,
            own,
            is_loaded: true,
            baseline: OnceLock::new(),
        }
    }

    /// Checks that Arcane has stored `sent`. It skips a `.env` that it cannot read, and puts a Git-synced value back.
    pub async fn read_back(&self, cx: &Reader, sent: &Secret) -> Result<()> {
        let stored = match &self.own {
            Some((member, _)) => ProjectFiles::get(cx, &self.project_id)
                .await
                .map(|files| files.own().text(member)),
            None => self.root().text(cx, &self.path).await,
        };
        let stored = stored.map_err(|error| {
            Error::new(
                Fault::OutcomeUnknown,
                format!(
                    "Arcane has accepted {}, but it could not be read back.",
                    self.path
                ),
            )
            .said(error.cause().unscrubbed())
        })?;
        if stored == *sent {
            return Ok(());
        }
        let is_as_before = self.own_text() == Some(&stored);
        let what = if is_as_before {
            "is as it was"
        } else {
            "is not as it was sent"
        };
        let missing = (!self.is_secret).then(|| cx.screen().diff(self.kind, &stored, sent));
        Err(Error::new(Fault::Failed, format!("Arcane reported success, but {} {what}.", self.path))
            .details(json!({"changed": !is_as_before, "notStored": missing}))
            .hint("Arcane skips a file that it may not read or write, and keeps the variables that come from Git."))
    }

    /// The real text, which is empty if there is no such file, and nothing if it is not text.
    pub async fn text_or_empty(&self, cx: &Reader) -> Result<Option<Secret>> {
        match self.own_text() {
            Some(text) => Ok(Some(text.clone())),
            None => match self.root().text_if_any(cx, &self.path).await {
                Err(error) if error.fault() == Fault::NotFound => Ok(Some(Secret::default())),
                text => text,
            },
        }
    }

    /// The real text.
    pub async fn text(&self, cx: &Reader) -> Result<Secret> {
        match self.own_text() {
            Some(text) => Ok(text.clone()),
            None => {
                let text = self.root().text(cx, &self.path).await?;
                self.baseline.get_or_init(|| text.clone());
                Ok(text)
            }
        }
    }

    /// The same, if the file came with the project.
    pub fn own_text(&self) -> Option<&Secret> {
        self.own.as_ref().map(|(_, text)| text)
    }

    /// Arcane would save a broken `.env` or include without complaint.
    pub fn check(&self, text: &Secret) -> Result<()> {
        let checked = if self.is_loaded {
            self.kind.check(text.expose())
        } else {
            Ok(())
        };
        checked.map_err(|error| {
            Error::bad_call(format!("The new {} does not parse: {error}.", self.path))
                .hint("Nothing was saved.")
        })
    }

    /// Plans to put `text` in the place of the file, which the caller has read and may replace.
    pub async fn plan_to_replace(&self, cx: &Planner, text: &Secret) -> Result<Store> {
        self.check(text)?;
        let Some((member, _)) = self.own else {
            let root = self.root();
            let found = root.look_up(cx, &self.path).await?;
            return Store::plan(
                cx,
                &root,
                &self.path,
                Content::Memory(text.expose().clone().into()),
                found,
                self.baseline.get(),
            )
            .await;
        };
        let request = cx
            .request(
                "project.update",
                json!({"projectId": self.project_id, member: text.expose()}),
            )
            .await?;
        // Only a rename makes an update slow.
        cx.add_harmless(request.quick())
            .await
            .map(Store::by_request)
    }

    fn root(&self) -> Root {
        Root::of_project(&self.project_id)
    }
}
