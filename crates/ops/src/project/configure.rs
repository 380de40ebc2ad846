//! `project.configure`: sets keys of a project's Compose files by their paths, masked ones included.

use arcane_common::{Error, Object, Result};
use arcane_engine::Planner;
use arcane_secrets::{Compose, KeyChange, Secret, configure};
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde_json::Value;

use super::draft::{Draft, Version};
use super::edit::{Editor, Remarks};
use super::unseen::refuse_new_exposure;
use crate::model::chosen_services;

#[derive(Deserialize)]
pub struct Configure {
    #[serde(default)]
    services: Vec<String>,
    #[serde(default)]
    set: Secret<Object>,
    #[serde(default)]
    unset: Vec<String>,
}

impl Editor for Configure {
    async fn change(self, _: &Planner, draft: &mut Draft) -> Result<Remarks> {
        let mut wanted: Vec<KeyChange> = Vec::new();
        flatten("", self.set.expose(), &mut wanted);
        wanted.extend(self.unset.iter().map(|path| (path.clone(), None)));
        if wanted.is_empty() {
            return Err(Error::bad_call("Nothing to change.").hint("Give `set`, `unset` or both."));
        }
        // A main file that cannot be read says why.
        let main = draft.main_path().to_owned();
        draft.change(&main, |text| Compose::read(text).map(|_| text.to_owned()))?;
        let composes = draft.composes(Version::Old);
        let services = self.chosen(&composes)?;

        let mut by_file: IndexMap<&str, Vec<KeyChange>> = IndexMap::new();
        for (path, value) in &wanted {
            let paths = match path.strip_prefix('/') {
                Some(from_the_top) => vec![from_the_top.to_owned()],
                None if path.starts_with("services.") => vec![path.clone()],
                None => services
                    .iter()
                    .map(|service| format!("services.{service}.{path}"))
                    .collect(),
            };
            let placed: Vec<(&str, String)> = paths
                .into_iter()
                .flat_map(|path| files_for(&composes, &main, path, value.is_some()))
                .collect();
            if placed.is_empty() {
                return Err(Error::bad_call(format!(
                    "{path} is not set, so it cannot be removed."
                ))
                .hint("See `project.compose`."));
            }
            placed.into_iter().for_each(|(file, path)| {
                by_file.entry(file).or_default().push((path, value.clone()))
            });
        }
        for (file, changes) in by_file {
            draft.change(file, |text| configure(text, &changes))?;
        }
        refuse_new_exposure(draft)?;
        Ok(Remarks::on(&main))
    }
}

impl Configure {
    fn chosen<'c>(&'c self, composes: &'c [(String, Compose)]) -> Result<Vec<&'c str>> {
        let all: IndexSet<&str> = composes
            .iter()
            .flat_map(|(_, compose)| compose.services())
            .collect();
        chosen_services(Vec::from_iter(all), &self.services)
    }
}

/// An object is merged into what is there, so each of its members is a change of its own.
fn flatten(prefix: &str, members: &Object, changes: &mut Vec<KeyChange>) {
    for (key, value) in members {
        match value {
            Value::Object(inner) if !inner.is_empty() => {
                flatten(&format!("{prefix}{key}."), inner, changes)
            }
            value => changes.push((format!("{prefix}{key}"), Some(value.clone()))),
        }
    }
}

/// A key is removed from every file that has it. It is set in the last of those, which overrides the others,
/// or else in the first that has its service.
fn files_for<'c>(
    composes: &'c [(String, Compose)],
    main: &'c str,
    path: String,
    is_set: bool,
) -> Vec<(&'c str, String)> {
    let with = |path: &str| {
        composes
            .iter()
            .filter(|(_, compose)| compose.has(path))
            .map(|(file, _)| file.as_str())
            .collect::<Vec<_>>()
    };
    let files = match (is_set, with(&path)) {
        (false, holders) => holders,
        (true, holders) => {
            let owner: Vec<&str> = path.splitn(3, '.').take(2).collect();
            vec![
                holders
                    .last()
                    .or(with(&owner.join(".")).first())
                    .copied()
                    .unwrap_or(main),
            ]
        }
    };
    files.into_iter().map(|file| (file, path.clone())).collect()
}
