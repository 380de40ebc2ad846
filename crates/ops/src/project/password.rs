//! Replacing a database's password wherever a project's files hold it.

use arcane_common::{Error, Result};
use arcane_engine::Planner;
use arcane_secrets::{
    FileKind, Secret, configure, literal_value, refers_to, set_env, variable_names,
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::database::Login;
use super::draft::{Draft, Version};
use super::edit::{Edit, Remarks};
use crate::model::Runtime;

const OF_A_DATABASE: [&str; 7] = [
    "DB",
    "DATABASE",
    "POSTGRES",
    "PG",
    "SQL",
    "MARIA",
    "DATASOURCE",
];

/// The accounts that a variable gives its password to, and the edit that gives them a new one.
pub struct NewPassword {
    pub logins: Vec<Login>,
    pub old: Secret,
    pub edit: Edit,
}

impl NewPassword {
    pub async fn plan(
        cx: &Planner,
        project_id: &str,
        variable: &str,
        new: &Secret,
    ) -> Result<Self> {
        let (mut draft, mut logins, runtime) = tokio::try_join!(
            Draft::read(cx, project_id),
            Login::all(cx, project_id),
            Runtime::get(cx, project_id)
        )?;
        let old = present_value(&draft, &runtime, &logins, variable)?;
        let replaced = |name: &str, value: &str| {
            replaced(name == variable, name, value, old.expose(), new.expose())
        };

        let files = draft
            .pages
            .iter()
            .filter(|page| page.file.kind == FileKind::Dotenv);
        for path in files.map(|page| page.file.path.clone()).collect::<Vec<_>>() {
            draft.change(&path, |text| {
                // A value that refers to another variable follows that one.
                let is_literal = |name: &&str| {
                    arcane_secrets::dotenv_value(text, name)
                        .is_some_and(|written| !refers_to_any(written, text))
                };
                let names = variable_names(text).into_iter().filter(is_literal);
                let set: Vec<_> = names
                    .filter_map(|name| {
                        Some((
                            name.to_owned(),
                            replaced(name, &literal_value(text, name)?)?,
                        ))
                    })
                    .collect();
                set_env(text, &set, &[])
            })?;
        }
        // What has not followed is written in a Compose file, itself or as the default of a variable.
        for service in runtime.defined() {
            for name in service.config.environment.keys() {
                let (composes, path) = (
                    draft.composes(Version::New),
                    format!("services.{}.environment.{name}", service.name),
                );
                let value = draft
                    .variable(&composes, Version::New, &service.name, name)
                    .and_then(|now| replaced(name, &now.expose().replace("$$", "$")));
                if let Some((value, (file, _))) =
                    value.zip(composes.iter().rfind(|(_, compose)| compose.has(&path)))
                {
                    draft.change(file, |text| {
                        configure(text, &[(path, Some(json!(value.replace('$', "$$"))))])
                    })?;
                }
            }
        }
        logins.retain(|login| login.password == old);
        let composes = draft.composes(Version::New);
        let has_it = |login: &&Login| {
            draft
                .variable(&composes, Version::New, &login.service, login.variable)
                .is_some_and(|now| now != old)
        };
        if let Some(login) = logins.iter().find(|login| !has_it(login)) {
            return Err(Error::refused(format!(
                "{} of {} is not written in a file of the project that can be edited here.",
                login.variable, login.service
            )));
        }
        Ok(Self {
            logins,
            old,
            edit: Edit::plan(cx, draft, Remarks::default()).await?,
        })
    }
}

/// The value of the variable, which must be the password of one of the project's databases.
fn present_value(
    draft: &Draft,
    runtime: &Runtime,
    logins: &[Login],
    variable: &str,
) -> Result<Secret> {
    let in_files = draft
        .pages
        .iter()
        .filter(|page| page.file.kind == FileKind::Dotenv)
        .filter_map(|page| literal_value(page.old.expose(), variable));
    let of_services = runtime
        .defined()
        .filter_map(|service| service.config.environment.get(variable)?.clone());
    let mut values = in_files.map(Secret::new).chain(of_services);
    values.find(|value| !value.expose().is_empty() && logins.iter().any(|login| login.password == *value)).ok_or_else(|| {
        let known: Vec<String> = logins.iter().map(|login| format!("{} of {}", login.variable, login.service)).collect();
        Error::bad_call(format!("{variable} is not the password of a PostgreSQL, MariaDB or MySQL service of this project.")).hint(match &known[..] {
            [] => "None of its services is such a database with its password in a variable. One in a `_FILE` is not changed here.".to_owned(),
            known => format!("Name the variable behind {}.", known.join(" or ")),
        })
    })
}

/// The new value of a variable that holds the password: whole, or in a URL. A password can be a common word,
/// so a whole value counts only under a name that says what it is.
fn replaced(is_named: bool, name: &str, value: &str, old: &str, new: &str) -> Option<String> {
    let name = name.to_ascii_uppercase();
    let is_a_password = (name.contains("PASS") || name.contains("PWD"))
        && OF_A_DATABASE.iter().any(|word| name.contains(word));
    if value == old {
        return (is_named || is_a_password).then(|| new.to_owned());
    }
    let encoded = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
    let is_a_database_url = ["postgres", "mysql", "maria", "pgsql"]
        .iter()
        .any(|scheme| {
            value
                .split("://")
                .next()
                .is_some_and(|front| front.contains(scheme))
        });
    let written = [format!(":{old}@"), format!(":{}@", encoded(old))]
        .into_iter()
        .find(|written| value.contains(written));
    Some(value.replacen(
        &written.filter(|_| is_a_database_url)?,
        &format!(":{}@", encoded(new)),
        1,
    ))
}

fn refers_to_any(written: &str, dotenv: &str) -> bool {
    written.contains('$')
        && variable_names(dotenv)
            .into_iter()
            .any(|name| refers_to(written, name))
}
