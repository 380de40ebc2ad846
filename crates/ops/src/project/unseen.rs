//! Values that the caller asks for without seeing them: new passwords, and copies of a project's variables.

use std::collections::BTreeSet;

use arcane_common::{Error, Fault, Result};
use arcane_engine::Reader;
use arcane_secrets::{FileKind, Known, MASK, Secret, interpolated, literal_value, set_env};
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;

use super::draft::{Draft, Version};
use crate::model::{ProjectRow, Runtime, compose_name};

/// Letters and digits need no quoting in a URL, a shell or SQL. This many of them hold 190 bits.
const PASSWORD_LENGTH: usize = 32;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Unseen {
    generate: Vec<String>,
    /// By the name to set, a project and a variable with a slash between them.
    copy: IndexMap<String, String>,
}

impl Unseen {
    pub async fn values(&self, cx: &Reader) -> Result<Vec<(String, Secret)>> {
        let mut values = Vec::new();
        for name in &self.generate {
            values.push((name.clone(), kept_unseen(name, new_password()?)?));
        }
        for (name, source) in &self.copy {
            let (from, value) = read_variable(cx, source).await?;
            values.push((
                name.clone(),
                if is_masked(from, &value) {
                    kept_unseen(name, value)?
                } else {
                    value
                },
            ));
        }
        Ok(values)
    }
}

/// Refuses `values` that an `exposed` variable would hold, whether it is their own or one that `dotenv` makes of it.
pub fn refuse_exposure(
    values: &[(String, Secret)],
    exposed: &BTreeSet<String>,
    dotenv: &str,
) -> Result<()> {
    let secrets = || values.iter().filter(|(name, value)| is_masked(name, value));
    refuse_any(
        exposed.iter().filter(|_| !values.is_empty()),
        dotenv,
        |_, shown| secrets().any(|(_, secret)| shown.expose().contains(secret.expose())),
    )
}

/// Refuses Compose files that newly use a masked variable where results show its value.
pub fn refuse_new_exposure(draft: &Draft) -> Result<()> {
    let [old, new] = [Version::Old, Version::New].map(|version| draft.exposed_variables(version));
    refuse_any(new.difference(&old), draft.dotenv(Version::New), is_masked)
}

fn refuse_any<'n>(
    mut names: impl Iterator<Item = &'n String>,
    dotenv: &str,
    is_secret: impl Fn(&str, &Secret) -> bool,
) -> Result<()> {
    let value_of = |name| Secret::new(interpolated(&format!("${{{name}}}"), dotenv));
    match names.find(|name| is_secret(name, &value_of(*name))) {
        None => Ok(()),
        Some(name) => Err(Error::refused(format!(
            "Refused: the Compose file would put the value of {name} where results show it, and that value is masked."
        ))
        .hint("Use a secret only in `environment`, a command or a label. Elsewhere, write the value itself.")),
    }
}

pub fn new_password() -> Result<Secret> {
    let mut password = String::new();
    while password.len() < PASSWORD_LENGTH {
        let mut bytes = [0; 4 * PASSWORD_LENGTH];
        getrandom::fill(&mut bytes).map_err(|error| {
            Error::new(
                Fault::Failed,
                format!("The system gives no random numbers: {error}."),
            )
        })?;
        password.extend(
            bytes
                .into_iter()
                .filter(u8::is_ascii_alphanumeric)
                .map(char::from),
        );
    }
    password.truncate(PASSWORD_LENGTH);
    Ok(Secret::new(password))
}

/// Under a name such as `DB_HOST`, a password could pass for a harmless value.
fn kept_unseen(name: &str, value: Secret) -> Result<Secret> {
    match is_masked(name, &value) {
        true => Ok(value),
        false => Err(Error::refused(format!(
            "Refused: results show the value of a variable called {name}, and this one is a secret."
        ))
        .hint("Use a name that says what it holds, such as DB_PASSWORD.")),
    }
}

/// A name that cannot be set counts as masked, and is refused where it is set.
fn is_masked(name: &str, value: &Secret) -> bool {
    let line = set_env("", &[(name.to_owned(), value.expose().clone())], &[]);
    line.ok().is_none_or(|line| {
        FileKind::Dotenv
            .mask(&line, &mut Known::default())
            .contains(MASK)
    })
}

/// The name and the value of `project/NAME`: from the project's files of variables, or else as its services get it.
async fn read_variable<'s>(cx: &Reader, source: &'s str) -> Result<(&'s str, Secret)> {
    let malformed =
        || Error::bad_call("A value of `copy` must read project/NAME, such as blog/DB_PASSWORD.");
    let (project, name) = source.rsplit_once('/').ok_or_else(malformed)?;
    let projects = ProjectRow::all(cx).await?;
    let found: Vec<&ProjectRow> = projects
        .iter()
        .filter(|row| row.id == project || compose_name(&row.name) == compose_name(project))
        .collect();
    let [row] = found[..] else {
        let cause = if found.is_empty() {
            "no project of this host has that name"
        } else {
            "two projects have that name"
        };
        return Err(Error::new(
            Fault::NotFound,
            format!("Nothing can be copied from {project:?}: {cause}."),
        )
        .hint("See `project.list`."));
    };
    let draft = Draft::read(cx, &row.id).await?;
    let mut values: IndexSet<String> = literal_value(draft.dotenv(Version::Old), name)
        .into_iter()
        .collect();
    if values.is_empty() {
        let services = Runtime::get(cx, &row.id).await?.services;
        let given = services
            .iter()
            .filter_map(|service| service.config.environment.get(name)?.as_ref());
        values.extend(given.map(|value| value.expose().clone()));
    }
    match (values.pop(), values.is_empty()) {
        (Some(value), true) if !value.is_empty() => Ok((name, Secret::new(value))),
        (Some(_), false) => Err(Error::refused(format!(
            "The services of {} have different values of {name}, so none was copied.",
            row.name
        ))),
        _ => Err(Error::new(
            Fault::NotFound,
            format!("{} has no value for {name}.", row.name),
        )
        .hint("See `project.compose`.")),
    }
}
