//! Every file that Compose reads for a project: its own, those that `COMPOSE_FILE` picks, and all that they
//! include or extend. Arcane gives the text of the first few, and names only some of the rest.

use std::collections::HashSet;
use std::mem;

use arcane_common::{Error, Fault, Result};
use arcane_engine::Reader;
use arcane_secrets::{Declared, FileKind, Secret, interpolated};

use super::root::{Root, relative};
use crate::model::ProjectFiles;

const MAX_FILES: usize = 200;
const OVERRIDE_NAMES: [&str; 4] = [
    "compose.override.yml",
    "compose.override.yaml",
    "docker-compose.override.yml",
    "docker-compose.override.yaml",
];

pub struct Sources {
    /// Each comes after those that override it, so the included ones are last.
    files: Vec<Source>,
    /// The paths and texts of the files of variables, in the same order.
    variables: Vec<(String, Secret)>,
}

struct Source {
    place: Place,
    text: Secret,
    /// Nothing if it does not parse.
    declared: Option<Declared>,
}

#[derive(Clone, Default)]
struct Place {
    /// This and `folder` start in the project's folder.
    path: String,
    /// Where the paths in the file start.
    folder: String,
    /// This Arcane is known to merge all of the file into the project.
    is_merged: bool,
}

/// A path that a Compose file gives, followed from that file's folder.
pub struct Named {
    path: String,
    /// It holds a variable, which may be set where we cannot see it.
    is_unsure: bool,
}

impl Sources {
    /// Fails if a file that may exist cannot be read, since that one could declare anything.
    pub async fn read(cx: &Reader, project_id: &str, project: &ProjectFiles) -> Result<Self> {
        Self::after(cx, project_id, project, &[]).await
    }

    /// The same as it would be once the files at these paths had these texts.
    pub async fn after(
        cx: &Reader,
        project_id: &str,
        project: &ProjectFiles,
        unsaved: &[(String, Secret)],
    ) -> Result<Self> {
        let (mut sources, root) = (Self::own(project)?, Root::of_project(project_id));
        for (path, text) in unsaved {
            if path == ".env" {
                sources.variables = vec![(path.clone(), text.clone())];
            } else if ["composeContent", "overrideContent"]
                .iter()
                .any(|member| project.path_of(member) == path)
            {
                let place = Place {
                    path: path.clone(),
                    is_merged: true,
                    ..Place::default()
                };
                sources.files.retain(|file| file.place.path != *path);
                sources.files.insert(0, Source::new(place, text.clone()));
            }
        }
        let mut reader = FileReader {
            cx,
            root: &root,
            project,
            unsaved,
            seen: sources.files().map(|(path, ..)| path.to_owned()).collect(),
        };
        for path in sources.list_in("COMPOSE_ENV_FILES", ",") {
            if let Some(file) = reader.read(&sources.named("", &path)).await? {
                sources.variables.insert(0, file);
            }
        }
        for (path, is_merged) in sources.further_top_files(cx, &root, project).await? {
            if let Some((path, text)) = reader.read(&sources.named("", &path)).await? {
                let place = Place {
                    path,
                    is_merged,
                    ..Place::default()
                };
                sources.files.insert(0, Source::new(place, text));
            }
        }

        // The list grows as its files load others.
        let mut next = 0;
        while let Some(source) = sources.files.get_mut(next) {
            source.refuse_if_it_hides_loads()?;
            let loads = source.declared.as_mut().map(|it| mem::take(&mut it.loads));
            let parent = source.place.clone();
            for load in loads.unwrap_or_default() {
                let mut named = sources.named(&parent.folder, &load.path);
                // An include need not have a file of variables.
                named.is_unsure &= load.folder.is_some();
                match (reader.read(&named).await?, load.folder) {
                    (None, _) => {}
                    (Some(file), None) => sources.variables.push(file),
                    (Some((path, text)), Some(folder)) => {
                        let place = Place {
                            path,
                            folder: sources.named(&parent.folder, &folder).path,
                            is_merged: parent.is_merged && load.is_whole,
                        };
                        sources.files.push(Source::new(place, text));
                    }
                }
            }
            next += 1;
        }
        // Arcane knows its global variables, and so can name an include that we would look for elsewhere.
        for include in project.include_files.iter().filter(|_| unsaved.is_empty()) {
            let named = sources.named("", &include.relative_path);
            if let Some((path, _)) = reader.read(&named).await? {
                return Err(unreadable(format!(
                    "A variable that is set outside the project makes it include {path}."
                )));
            }
        }
        Ok(sources)
    }

    /// Only the files that come with the project, which takes no request.
    pub fn own(project: &ProjectFiles) -> Result<Self> {
        let own = project.own();
        own.get("composeContent")
            .ok_or_else(|| unreadable("Arcane gives no Compose file for it."))?;
        let source = |member| {
            let place = Place {
                path: project.path_of(member).to_owned(),
                is_merged: true,
                ..Place::default()
            };
            Some(Source::new(place, own.get(member)?.clone()))
        };
        Ok(Self {
            files: ["overrideContent", "composeContent"]
                .into_iter()
                .filter_map(source)
                .collect(),
            variables: vec![(".env".to_owned(), own.dotenv())],
        })
    }

    /// The path, the kind and the text of every file, each after those that override it.
    pub fn files(&self) -> impl Iterator<Item = (&str, FileKind, &Secret)> {
        let (files, variables) = (self.files.iter(), self.variables.iter());
        files
            .map(|file| (file.place.path.as_str(), FileKind::Compose, &file.text))
            .chain(variables.map(|(path, text)| (path.as_str(), FileKind::Dotenv, text)))
    }

    /// The text of each Compose file, after the folder in which its paths start.
    pub fn compose_files(&self) -> impl Iterator<Item = (&str, &Secret)> {
        self.files
            .iter()
            .map(|file| (file.place.folder.as_str(), &file.text))
    }

    /// The variables that fill the files in, as one `.env` text.
    pub fn dotenv(&self) -> Secret {
        let texts = self.variables.iter().rev();
        let lines =
            texts.map(|(_, text)| format!("{}\n", text.expose().trim_start_matches('\u{feff}')));
        Secret::new(lines.collect())
    }

    /// The key and the name of each volume that has a name of its own. Of two with one key, the later holds.
    pub fn volume_names(&self) -> Vec<(&str, String)> {
        let dotenv = self.dotenv();
        let merged = self.files.iter().rev().filter(|file| file.place.is_merged);
        merged
            .flat_map(|file| file.declared.iter().flat_map(|declared| &declared.volumes))
            .map(|(key, name)| (key.as_str(), interpolated(name, dotenv.expose())))
            .collect()
    }

    /// What may be a file that holds one secret. Nothing if a Compose file does not parse.
    pub fn secret_files(&self) -> Option<Vec<Named>> {
        let is_parsed = self.files.iter().all(|file| file.declared.is_some());
        is_parsed.then(|| self.named_in(|declared| &declared.secrets))
    }

    /// What may be a file of variables, for a container or for Compose itself.
    pub fn env_files(&self) -> Vec<Named> {
        let mut named = self.named_in(|declared| &declared.env_files);
        named.extend(self.variables.iter().map(|(path, _)| self.named("", path)));
        named
    }

    pub fn has_compose_file(&self, path: &str) -> bool {
        self.files.iter().any(|file| file.place.path == path)
    }

    /// The files beside the project's own that are loaded first, each with whether Arcane is known to load it.
    async fn further_top_files(
        &self,
        cx: &Reader,
        root: &Root,
        project: &ProjectFiles,
    ) -> Result<Vec<(String, bool)>> {
        let reported = project.compose_files.iter();
        let mut files: Vec<_> = reported.map(|path| (path.clone(), true)).collect();
        let separator = interpolated("${COMPOSE_PATH_SEPARATOR:-:}", self.dotenv().expose());
        let picked = self.list_in("COMPOSE_FILE", &separator);
        files.extend(picked.into_iter().map(|path| (path, false)));
        // Early versions neither load nor report an override, which Compose run by hand does load.
        if self.files.len() == 1 && !root.is_workspace(cx).await? {
            let listed = root.list(cx, "").await?.items;
            let overrides = listed.iter().map(|entry| entry.path());
            let overrides = overrides.filter(|path| OVERRIDE_NAMES.contains(path));
            files.extend(overrides.map(|path| (path.to_owned(), false)));
        }
        Ok(files)
    }

    fn list_in(&self, variable: &str, separator: &str) -> Vec<String> {
        let list = interpolated(&format!("${variable}"), self.dotenv().expose());
        let items = list.split(separator).map(str::trim);
        items
            .filter(|item| !item.is_empty())
            .map(str::to_owned)
            .collect()
    }

    fn named_in(&self, list: fn(&Declared) -> &[String]) -> Vec<Named> {
        let of_file = |file: &Source| {
            let references = file.declared.iter().flat_map(list);
            Vec::from_iter(references.map(|path| self.named(&file.place.folder, path)))
        };
        self.files.iter().flat_map(of_file).collect()
    }

    fn named(&self, folder: &str, reference: &str) -> Named {
        let is_unsure = reference.contains('$');
        let path = match is_unsure {
            true => joined(folder, &interpolated(reference, self.dotenv().expose())),
            false => joined(folder, reference),
        };
        Named { path, is_unsure }
    }
}

impl Source {
    fn new(place: Place, text: Secret) -> Self {
        let declared = Declared::read(text.expose()).ok();
        Self {
            place,
            text,
            declared,
        }
    }

    fn refuse_if_it_hides_loads(&self) -> Result<()> {
        let mentions = |word| self.text.expose().contains(word);
        if self.declared.is_none() && (mentions("include") || mentions("extends")) {
            let path = &self.place.path;
            return Err(unreadable(format!(
                "{path} does not parse, and may load other files."
            )));
        }
        Ok(())
    }
}

impl Named {
    /// Whether it can mean the project's file at `path`. An absolute one is the host's, and is judged by its end.
    pub fn can_be(&self, path: &str) -> bool {
        let ends_in = |whole: &str, end: &str| {
            let front = whole.strip_suffix(end);
            front.is_some_and(|front| front.is_empty() || front.ends_with('/'))
        };
        let file_name = self.path.rsplit('/').next().unwrap_or_default();
        ends_in(&self.path, path) || (self.is_unsure && ends_in(path, file_name))
    }

    /// The path from the project's folder, unless it lies outside.
    pub fn inside(&self, project: &ProjectFiles) -> Option<String> {
        let own_folder = format!("{}/", project.path.trim_end_matches('/'));
        let path = self.path.strip_prefix(&own_folder).unwrap_or(&self.path);
        let is_elsewhere = path.starts_with(['/', '~']) || path.contains(':');
        relative(path).ok().filter(|_| !is_elsewhere)
    }
}

struct FileReader<'r> {
    cx: &'r Reader,
    root: &'r Root,
    project: &'r ProjectFiles,
    unsaved: &'r [(String, Secret)],
    seen: HashSet<String>,
}

impl FileReader<'_> {
    /// The path and the text. Nothing for a file that has been read, or is missing and so declares nothing.
    async fn read(&mut self, named: &Named) -> Result<Option<(String, Secret)>> {
        let path = (named.inside(self.project))
            .ok_or_else(|| unreadable("It loads a file from outside its folder."))?;
        if !self.seen.insert(path.clone()) {
            return Ok(None);
        }
        if self.seen.len() > MAX_FILES {
            return Err(unreadable(format!(
                "It loads more than the limit of {MAX_FILES} files."
            )));
        }
        if let Some(unsaved) = self.unsaved.iter().find(|(changed, _)| *changed == path) {
            return Ok(Some(unsaved.clone()));
        }
        match self.root.text(self.cx, &path).await {
            Err(error) if error.fault() != Fault::NotFound => Err(error),
            Err(_) if named.is_unsure => Err(unreadable(
                "It loads a file by a variable that is set outside the project.",
            )),
            text => Ok(text.ok().map(|text| (path, text))),
        }
    }
}

/// `path` as seen from `folder`, with `.` and `..` worked out as far as they can be.
fn joined(folder: &str, path: &str) -> String {
    let whole = match path.starts_with(['/', '~']) || folder.is_empty() {
        true => path.to_owned(),
        false => format!("{folder}/{path}"),
    };
    let mut segments = Vec::new();
    for segment in whole.split('/') {
        match segment {
            "" | "." => {}
            ".." if segments.last().is_some_and(|last| *last != "..") => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    let start = if whole.starts_with('/') { "/" } else { "" };
    format!("{start}{}", segments.join("/"))
}

fn unreadable(cause: impl Into<String>) -> Error {
    Error::new(Fault::Unreadable, cause.into())
}
