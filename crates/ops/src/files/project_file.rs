//! A project's file. Its Compose file, override and `.env` have routes of their own, apart from the rest.

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Content, Planner, Reader};
use arcane_secrets::{Declared, FileKind, Secret};
use serde_json::json;

use super::root::{Root, relative};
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
        let is_included = project
            .include_files
            .iter()
            .any(|file| names(&file.relative_path, &path));
        // The project's own files are masked by their names, so for them no include is worth a request.
        let texts = match own {
            Some(_) => project.own_compose_texts(),
            None => compose_texts(cx, project_id, &project).await.ok(),
        };
        let declared = texts.and_then(declarations);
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
        // While the Compose file is broken, any file of no known kind may be one of its secrets.
        let is_secret = is_listed(|declared| &declared.secrets)
            || (declared.is_none() && kind == FileKind::Other);
        let is_loaded = own.is_some() || is_included || is_env_file;
        Ok(Self {
            project_id: project_id.to_owned(),
            path,
            kind,
            is_secret,
            own,
            is_loaded,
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
            None => self.root().text(cx, &self.path).await,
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
                true,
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

/// Whether `reference`, as a Compose file or Arcane writes it, can mean the file at `path`.
fn names(reference: &str, path: &str) -> bool {
    reference
        .strip_suffix(path)
        .is_some_and(|front| front.is_empty() || front.ends_with('/'))
}

/// A project's Compose files, each overriding those before it. The includes are read one by one.
pub async fn compose_texts(
    cx: &Reader,
    project_id: &str,
    project: &ProjectFiles,
) -> Result<Vec<Secret>> {
    let unreadable = |cause| Error::new(Fault::Unreadable, cause);
    let own = project
        .own_compose_texts()
        .ok_or_else(|| unreadable("Arcane gives no Compose file for it."))?;
    let (root, mut texts) = (Root::of_project(project_id), Vec::new());
    for include in &project.include_files {
        let path = relative(&include.relative_path)
            .ok()
            .filter(|_| !include.relative_path.starts_with('/'))
            .ok_or_else(|| unreadable("It includes a file from outside its folder."))?;
        match root.text(cx, &path).await {
            // A file that is missing declares nothing.
            Err(error) if error.fault() == Fault::NotFound => {}
            text => texts.push(text?),
        }
    }
    texts.extend(own);
    Ok(texts)
}

/// What the Compose files declare. Nothing if one of them does not parse.
fn declarations(texts: Vec<Secret>) -> Option<Vec<Declared>> {
    texts
        .iter()
        .map(|text| Declared::read(text.expose()).ok())
        .collect()
}
