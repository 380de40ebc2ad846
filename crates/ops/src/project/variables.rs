//! `project.set_env`: each variable is set in the file that a service takes it from.

use std::collections::HashSet;

use arcane_common::{Error, Result};
use arcane_engine::{Planner, Reader};
use arcane_secrets::{Compose, FileKind, Secret, refers_to, set_env, variable_names};
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;

use super::draft::{DOTENV, Draft, Version};
use super::edit::{Editor, Remarks};
use super::unseen::{Unseen, refuse_exposure};

#[derive(Deserialize)]
pub struct SetEnv {
    #[serde(default)]
    set: IndexMap<String, Secret>,
    #[serde(default)]
    unset: Vec<String>,
    file: Option<String>,
    #[serde(flatten)]
    unseen: Unseen,
}

/// The names and values to set in one file, and the names to remove.
type Changes = (Vec<(String, String)>, Vec<String>);

impl Editor for SetEnv {
    async fn change(self, cx: &Planner, draft: &mut Draft) -> Result<Remarks> {
        let given = self
            .set
            .into_iter()
            .map(|(name, value)| (name, Some(value)));
        let values = self.unseen.values(cx).await?;
        let unseen = values
            .iter()
            .cloned()
            .map(|(name, value)| (name, Some(value)));
        let wanted: Vec<_> = given
            .chain(unseen)
            .chain(self.unset.into_iter().map(|name| (name, None)))
            .collect();
        if wanted.is_empty() {
            return Err(Error::bad_call("Nothing to change.")
                .hint("Give `set`, `unset`, `generate` or `copy`."));
        }
        let named = match &self.file {
            Some(path) => Some(file_of_variables(cx, draft, path).await?),
            None => None,
        };
        let (readers, mut by_file, mut unread) = (
            Readers::of(draft),
            IndexMap::<String, Changes>::new(),
            Vec::new(),
        );
        for (name, value) in wanted {
            let files = named.clone().map_or_else(
                || readers.files_for(&name, value.is_some()),
                |file| Ok(vec![file]),
            )?;
            if value.is_some() && !files.iter().any(|file| readers.reads(file, &name)) {
                unread.push(name.clone());
            }
            for file in files {
                let (set, unset) = by_file.entry(file).or_default();
                match &value {
                    Some(value) => set.push((name.clone(), value.expose().clone())),
                    None => unset.push(name.clone()),
                }
            }
        }
        for (path, (set, unset)) in &by_file {
            draft.change(path, |text| set_env(text, set, unset))?;
        }
        refuse_exposure(
            &values,
            &draft.exposed_variables(Version::New),
            draft.dotenv(Version::New),
        )?;
        Ok(Remarks {
            unread,
            ..Remarks::on(by_file.keys().next().map_or(DOTENV, String::as_str))
        })
    }
}

async fn file_of_variables(cx: &Reader, draft: &mut Draft, path: &str) -> Result<String> {
    let file = &draft.open(cx, path).await?.file;
    match file.kind {
        FileKind::Dotenv => Ok(file.path.clone()),
        _ => Err(
            Error::bad_call(format!("{} is no file of variables.", file.path))
                .hint("Give .env or an `env_file` of the project."),
        ),
    }
}

/// Who takes which variables from which file.
struct Readers<'d> {
    draft: &'d Draft,
    composes: Vec<(String, Compose)>,
    /// Every `env_file` that could be read, with the names that it sets.
    env_files: IndexMap<String, HashSet<&'d str>>,
    in_dotenv: HashSet<&'d str>,
}

impl<'d> Readers<'d> {
    fn of(draft: &'d Draft) -> Self {
        let composes = draft.composes(Version::Old);
        let services = composes.iter().flat_map(|(_, compose)| compose.services());
        let paths: IndexSet<String> = services
            .flat_map(|service| draft.env_files_in(&composes, service))
            .collect();
        let names = |path: String| {
            Some((
                path.clone(),
                variable_names(draft.text(&path, Version::Old)?),
            ))
        };
        Self {
            draft,
            env_files: paths.into_iter().filter_map(names).collect(),
            in_dotenv: variable_names(draft.dotenv(Version::Old)),
            composes,
        }
    }

    /// `.env` is left alone only if another file has the variable, and nothing would take it from `.env`.
    fn files_for(&self, name: &str, is_set: bool) -> Result<Vec<String>> {
        let holds =
            |(path, names): &(&String, &HashSet<&str>)| *path != DOTENV && names.contains(name);
        let mut files: Vec<String> = self
            .env_files
            .iter()
            .filter(holds)
            .map(|(path, _)| path.clone())
            .collect();
        if files.len() > 1 {
            return Err(
                Error::bad_call(format!("{name} is set in {}.", files.join(" and ")))
                    .hint("Say which to change in `file`."),
            );
        }
        if files.is_empty()
            || self.in_dotenv.contains(name)
            || (is_set && self.is_referred_to(name))
        {
            files.insert(0, DOTENV.to_owned());
        }
        Ok(files)
    }

    fn reads(&self, file: &str, name: &str) -> bool {
        // Where a Compose file has not been read, nobody can say that it does not.
        let extends = |(_, compose): &(String, Compose)| {
            compose
                .services()
                .any(|service| compose.has(&format!("services.{service}.extends.file")))
        };
        let is_unsure = self.composes.len() < self.draft.compose_paths().len()
            || self.composes.iter().any(extends);
        self.env_files.contains_key(file)
            || (file == DOTENV
                && (is_unsure || name.starts_with("COMPOSE_") || self.is_referred_to(name)))
    }

    fn is_referred_to(&self, name: &str) -> bool {
        // A name that stands alone in a service's `environment` takes its value from `.env`.
        let passes_it_on = |(_, compose): &(String, Compose)| {
            let written =
                |service| compose.text_at(&format!("services.{service}.environment.{name}"));
            compose
                .services()
                .filter_map(written)
                .any(|value| refers_to(&value, name))
        };
        self.draft
            .pages
            .iter()
            .any(|page| refers_to(page.old.expose(), name))
            || self.composes.iter().any(passes_it_on)
    }
}
