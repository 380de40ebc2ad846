//! A project's files with the changes that a call would make to them. Nothing here writes.

use std::collections::BTreeSet;

use arcane_common::{Error, Result};
use arcane_engine::Reader;
use arcane_secrets::{Compose, EditError, FileKind, Secret, interpolated, literal_value};
use futures_util::future::join_all;
use serde_json::json;

use crate::files::ProjectFile;
use crate::model::{OWN_FILES, OwnFiles, ProjectFiles};

pub const DOTENV: &str = ".env";

pub struct Draft {
    pub project_id: String,
    /// `.env` comes first, since Arcane checks a Compose file against it.
    pub pages: Vec<Page>,
    /// The paths of the Compose files, each overriding those before it.
    compose_paths: Vec<String>,
    /// The path of each of [`OWN_FILES`].
    own_paths: Vec<(&'static str, String)>,
}

/// One file.
pub struct Page {
    pub file: ProjectFile,
    pub old: Secret,
    pub new: Secret,
}

/// The files as they are, or as they would be.
#[derive(Clone, Copy)]
pub enum Version {
    Old,
    New,
}

impl Draft {
    /// Reads the Compose files and the files of variables. One that cannot be read is left out.
    pub async fn read(cx: &Reader, project_id: &str) -> Result<Self> {
        let project = ProjectFiles::get(cx, project_id).await?;
        let own_paths: Vec<_> = OWN_FILES
            .iter()
            .map(|(member, _)| (*member, project.path_of(member).to_owned()))
            .collect();
        let includes = project
            .include_files
            .iter()
            .map(|file| file.relative_path.clone());
        let overrides = project
            .own()
            .get("overrideContent")
            .map(|_| project.path_of("overrideContent").to_owned());
        let top_files = match &project.compose_files[..] {
            [] => [project.compose_file_name().to_owned()]
                .into_iter()
                .chain(overrides)
                .collect(),
            picked => Vec::from_iter(picked.iter().map(|path| {
                path.trim_start_matches(&format!("{}/", project.path))
                    .to_owned()
            })),
        };
        let compose_paths = includes.chain(top_files).collect();
        let mut draft = Self {
            project_id: project_id.to_owned(),
            pages: Vec::new(),
            compose_paths,
            own_paths,
        };
        draft.open(cx, DOTENV).await?;
        draft.add_readable(cx, draft.compose_paths.clone()).await;
        let composes = draft.composes(Version::Old);
        let services = composes.iter().flat_map(|(_, compose)| compose.services());
        let mut env_files: Vec<String> = services
            .flat_map(|service| draft.env_files_in(&composes, service))
            .collect();
        env_files.sort();
        env_files.dedup();
        draft.add_readable(cx, env_files).await;
        Ok(draft)
    }

    /// An empty `path` means the Compose file.
    pub async fn open(&mut self, cx: &Reader, path: &str) -> Result<&mut Page> {
        let page = Page::read(cx, &self.project_id, path).await?;
        let position = self
            .pages
            .iter()
            .position(|other| other.file.path == page.file.path)
            .unwrap_or_else(|| {
                self.pages.push(page);
                self.pages.len() - 1
            });
        Ok(&mut self.pages[position])
    }

    async fn add_readable(&mut self, cx: &Reader, mut paths: Vec<String>) {
        paths.retain(|path| self.text(path, Version::Old).is_none() && !path.starts_with('/'));
        let reads: Vec<_> = paths
            .iter()
            .map(|path| Page::read(cx, &self.project_id, path))
            .collect();
        let pages = join_all(reads).await;
        self.pages.extend(pages.into_iter().flatten());
    }

    /// Changes a file that has been read.
    pub fn change(
        &mut self,
        path: &str,
        change: impl FnOnce(&str) -> Result<String, EditError>,
    ) -> Result<()> {
        let page = self.pages.iter_mut().find(|page| page.file.path == path);
        let page = page.ok_or_else(|| {
            Error::refused(format!("{path} cannot be read, so it was not changed."))
        })?;
        page.change(|_, text| change(text.expose()).map(Secret::new))
    }

    pub fn text(&self, path: &str, version: Version) -> Option<&str> {
        let page = self.pages.iter().find(|page| page.file.path == path)?;
        Some(match version {
            Version::Old => page.old.expose(),
            Version::New => page.new.expose(),
        })
    }

    pub fn dotenv(&self, version: Version) -> &str {
        self.text(DOTENV, version).unwrap_or_default()
    }

    pub fn compose_paths(&self) -> &[String] {
        &self.compose_paths
    }

    pub fn main_path(&self) -> &str {
        &self.own_paths[0].1
    }

    /// Each Compose file that parses, with its path. A later one overrides an earlier one.
    pub fn composes(&self, version: Version) -> Vec<(String, Compose)> {
        let read =
            |path: &String| Some((path.clone(), Compose::read(self.text(path, version)?).ok()?));
        self.compose_paths.iter().filter_map(read).collect()
    }

    /// The variables that the Compose files use where results show their values.
    pub fn exposed_variables(&self, version: Version) -> BTreeSet<String> {
        let texts = self
            .compose_paths
            .iter()
            .filter_map(|path| self.text(path, version));
        texts
            .flat_map(|text| FileKind::Compose.exposed_variables(text))
            .collect()
    }

    /// The paths of a service's `env_file`s, from the project's folder.
    pub fn env_files_in(&self, composes: &[(String, Compose)], service: &str) -> Vec<String> {
        let of_one = |(path, compose): &(String, Compose)| {
            let folder = path
                .rsplit_once('/')
                .map(|(folder, _)| format!("{folder}/"))
                .unwrap_or_default();
            let resolve = |file: &str| {
                format!(
                    "{folder}{}",
                    interpolated(file, self.dotenv(Version::New)).trim_start_matches("./")
                )
            };
            compose
                .env_files(service)
                .into_iter()
                .map(resolve)
                .collect::<Vec<_>>()
        };
        composes.iter().flat_map(of_one).collect()
    }

    /// The value that the files give one of a service's variables.
    pub fn variable(
        &self,
        composes: &[(String, Compose)],
        version: Version,
        service: &str,
        name: &str,
    ) -> Option<Secret> {
        let path = format!("services.{service}.environment.{name}");
        let written = composes
            .iter()
            .rev()
            .find_map(|(_, compose)| compose.text_at(&path));
        let in_a_file = || {
            let files = self.env_files_in(composes, service);
            files
                .iter()
                .rev()
                .find_map(|file| literal_value(self.text(file, version)?, name))
        };
        written
            .map(|written| interpolated(&written, self.dotenv(version)))
            .or_else(in_a_file)
            .map(Secret::new)
    }

    /// The files that travel with the project.
    pub fn own_files(&self, version: Version) -> OwnFiles {
        let texts = self
            .own_paths
            .iter()
            .map(|(member, path)| ((*member).to_owned(), json!(self.text(path, version))));
        serde_json::from_value(texts.collect()).unwrap_or_default()
    }
}

impl Page {
    async fn read(cx: &Reader, project_id: &str, path: &str) -> Result<Self> {
        let file = ProjectFile::find(cx, project_id, path).await?;
        if file.is_secret {
            return Err(Error::refused(format!(
                "All of {} is a secret, so nothing in it can be found.",
                file.path
            ))
            .hint("`project.write_file` replaces it whole."));
        }
        let old = file.text(cx).await?;
        Ok(Self {
            new: old.clone(),
            old,
            file,
        })
    }

    pub fn change(
        &mut self,
        change: impl FnOnce(FileKind, &Secret) -> Result<Secret, EditError>,
    ) -> Result<()> {
        let path = &self.file.path;
        if let Some(line) = self
            .old
            .expose()
            .lines()
            .position(|line| line.contains(char::REPLACEMENT_CHARACTER))
        {
            let line = line + 1;
            return Err(Error::refused(format!("{path} was not changed: line {line} has bytes that are not UTF-8, which Arcane would destroy."))
                .hint("The file is probably Latin-1. Convert it on the host, for instance with iconv."));
        }
        self.new = change(self.file.kind, &self.new)
            .map_err(|error| Error::refused(format!("{path} was not changed: {error}")))?;
        Ok(())
    }

    pub fn is_changed(&self) -> bool {
        self.new != self.old
    }
}
