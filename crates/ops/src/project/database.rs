//! The passwords of PostgreSQL, MariaDB and MySQL. Their images read them from variables only while the data
//! folder is empty, so a later change of the variable reaches the clients and not the database.

use std::path::Path;

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Reader, Writer};
use arcane_secrets::Secret;

use super::draft::{Draft, Version};
use crate::container::Exec;
use crate::model::{Container, ContainerRow, Runtime, Volume, compose_name};

#[derive(Clone, Copy, PartialEq)]
enum Account {
    Postgres,
    MysqlUser,
    MysqlRoot,
}

const PASSWORDS: [(&str, Account); 5] = [
    ("POSTGRES_PASSWORD", Account::Postgres),
    ("MARIADB_PASSWORD", Account::MysqlUser),
    ("MYSQL_PASSWORD", Account::MysqlUser),
    ("MARIADB_ROOT_PASSWORD", Account::MysqlRoot),
    ("MYSQL_ROOT_PASSWORD", Account::MysqlRoot),
];

/// An account of a database server, and the variable that gave it its password.
pub struct Login {
    pub service: String,
    pub variable: &'static str,
    /// As the files have it.
    pub password: Secret,
    pub container: Option<Container>,
    account: Account,
}

impl Login {
    /// Applications take variables of these names too, so only a service that keeps a database's files counts.
    pub async fn all(cx: &Reader, project_id: &str) -> Result<Vec<Self>> {
        let (runtime, rows) =
            tokio::try_join!(Runtime::get(cx, project_id), ContainerRow::all(cx))?;
        let mut logins = Vec::new();
        for service in runtime.defined() {
            let row = rows
                .iter()
                .find(|row| row.id == service.container_id && !row.labels.is_one_off());
            let mounted = row
                .iter()
                .flat_map(|row| &row.mounts)
                .map(|mount| &mount.destination);
            let targets: Vec<&String> = mounted
                .chain(service.config.volumes.iter().map(|mount| &mount.target))
                .collect();
            let container = match row {
                Some(row)
                    if PASSWORDS.iter().any(|(variable, _)| {
                        service.config.environment.contains_key(*variable)
                    }) =>
                {
                    Some(Container::get(cx, &row.id).await?)
                }
                _ => None,
            };
            let setting = |name: &str| {
                container
                    .as_ref()
                    .and_then(|container| container.config.variable(name))
                    .or(service
                        .config
                        .environment
                        .get(name)
                        .and_then(|value| Some(value.as_ref()?.expose().as_str())))
            };
            for (variable, account) in PASSWORDS
                .into_iter()
                .filter(|(_, account)| account.keeps_its_files_in(&targets, setting))
            {
                let Some(Some(password)) = service.config.environment.get(variable) else {
                    continue;
                };
                logins.push(Self {
                    service: service.name.clone(),
                    variable,
                    password: password.clone(),
                    container: container.clone(),
                    account,
                });
            }
        }
        Ok(logins)
    }

    /// The password that its container was made with.
    pub fn deployed_password(&self) -> Option<Secret> {
        self.container
            .as_ref()?
            .config
            .variable(self.variable)
            .map(|value| Secret::new(value.to_owned()))
    }

    /// Has the running database take this password. It logs in with that one, or else with one of `others`.
    pub async fn set_password(
        &self,
        cx: &Writer,
        password: &Secret,
        others: &[&Secret],
    ) -> Result<()> {
        let container = self
            .container
            .as_ref()
            .filter(|container| container.state.running)
            .ok_or_else(|| {
                Error::refused(format!(
                    "The password of {} can be changed only while it runs.",
                    self.service
                ))
                .hint("See `project.start`.")
            })?;
        let deployed = self.deployed_password();
        let known = [password]
            .into_iter()
            .chain(others.iter().copied())
            .chain(&deployed);
        let script = self.account.script(
            password,
            &known
                .map(|password| in_shell(password.expose()))
                .collect::<Vec<_>>(),
        );
        match Exec::run(cx, &container.id, script).await? {
            (0, _) => Ok(()),
            (_, output) => Err(Error::new(
                Fault::Failed,
                format!(
                    "The database in {} did not take the password.",
                    self.service
                ),
            )
            .said(output.trimmed().unscrubbed())),
        }
    }
}

impl Account {
    /// Whether one of these mounts holds the folder of such a database, or lies in it.
    fn keeps_its_files_in<'s>(
        self,
        mounted_at: &[&String],
        setting: impl Fn(&str) -> Option<&'s str>,
    ) -> bool {
        let folders = match self {
            Self::Postgres => [
                setting("PGDATA").unwrap_or("/var/lib/postgresql"),
                "/bitnami/postgresql",
            ],
            _ => [
                setting("DATADIR").unwrap_or("/var/lib/mysql"),
                "/bitnami/mariadb",
            ],
        };
        let overlap = |folder: &&str| {
            mounted_at.iter().any(|target| {
                Path::new(folder).starts_with(target) || Path::new(target).starts_with(folder)
            })
        };
        folders.iter().any(overlap)
    }

    /// It sends the statement on standard input, and tries each of the `known` passwords to log in.
    fn script(self, password: &Secret, known: &[String]) -> String {
        let literal = format!("'{}'", password.expose().replace('\'', "''"));
        let (statement, login) = match self {
            Self::Postgres => (
                format!(
                    "SET standard_conforming_strings = on; SET log_statement = 'none'; ALTER USER CURRENT_USER PASSWORD {literal};"
                ),
                r#"PGPASSWORD=$known psql -X -q -w -v ON_ERROR_STOP=1 -U "${POSTGRES_USER:-postgres}" -d template1"#,
            ),
            // Only MariaDB runs what stands in `/*M! */`, and only MySQL what stands in `/*!50706 */`.
            Self::MysqlUser => (
                format!(
                    "SET sql_mode = 'NO_BACKSLASH_ESCAPES';\nSET PASSWORD = /*M! PASSWORD( */ {literal} /*M! ) */;"
                ),
                r#"MYSQL_PWD=$known "$client" --protocol=tcp -h 127.0.0.1 -u "${MARIADB_USER:-$MYSQL_USER}""#,
            ),
            Self::MysqlRoot => (
                format!(
                    "SET sql_mode = 'NO_BACKSLASH_ESCAPES';\nALTER USER IF EXISTS 'root'@'%' IDENTIFIED BY {literal}, 'root'@'localhost' IDENTIFIED BY {literal};"
                ),
                r#"MYSQL_PWD=$known "$client" -u root"#,
            ),
        };
        format!(
            "client=$(command -v mariadb || command -v mysql)\n\
             for known in {}; do said=$(printf '%s\\n' {} | {login} 2>&1) && exit 0; done\n\
             printf '%s\\n' \"$said\"; exit 1",
            known.join(" "),
            in_shell(&statement),
        )
    }
}

/// Has each database take the password that the files now give it, before a deploy gives that to its clients.
pub async fn follow_the_files(cx: &Writer, project_id: &str) -> Result<()> {
    for login in Login::all(cx, project_id).await? {
        if login
            .deployed_password()
            .is_some_and(|deployed| deployed != login.password)
        {
            login.set_password(cx, &login.password, &[]).await?;
        }
    }
    Ok(())
}

/// The application would fail at its next login, which can be long after the watch.
pub(super) async fn refuse_new_password(cx: &Reader, draft: &Draft) -> Result<()> {
    let (old, new) = (draft.composes(Version::Old), draft.composes(Version::New));
    let change_of = |service: &str, variable: &str| {
        let new = draft.variable(&new, Version::New, service, variable)?;
        (draft.variable(&old, Version::Old, service, variable)? != new).then_some(new)
    };
    let mut services = new.iter().flat_map(|(_, compose)| compose.services());
    if !services.any(|service| {
        PASSWORDS
            .iter()
            .any(|(variable, _)| change_of(service, variable).is_some())
    }) {
        return Ok(());
    }
    for login in Login::all(cx, &draft.project_id).await? {
        let is_new = change_of(&login.service, login.variable)
            .is_some_and(|new| Some(new) != login.deployed_password());
        if is_new && has_data(cx, &draft.project_id, &login).await? {
            return Err(Error::refused(format!(
                "Nothing was changed: this gives {} another {}, but its database has data and keeps the old one, so its clients could no longer log in.",
                login.service, login.variable
            ))
            .hint("`project.rotate_password {projectId, variable}` changes both. If the database has the new one already, pass `databaseHasIt`."));
        }
    }
    Ok(())
}

/// With no container to tell, a volume that exists or a bind mount may hold a database.
async fn has_data(cx: &Reader, project_id: &str, login: &Login) -> Result<bool> {
    if let Some(container) = &login.container {
        return Ok(container.state.started_at.is_some()
            && (container.state.running
                || container.state.exit_code == 0
                || !login.password.expose().is_empty()));
    }
    let (runtime, volumes) = tokio::try_join!(Runtime::get(cx, project_id), Volume::all(cx))?;
    let project = compose_name(&runtime.name);
    let mounts = runtime
        .defined()
        .filter(|service| service.name == login.service)
        .flat_map(|service| &service.config.volumes);
    let is_there = |key: &str| {
        volumes.iter().any(|volume| {
            volume.name == key
                || (volume.project() == Some(&project)
                    && volume.label("com.docker.compose.volume") == Some(key))
        })
    };
    let has_run = volumes
        .iter()
        .any(|volume| volume.project() == Some(&project));
    Ok(mounts
        .filter(|mount| !mount.read_only)
        .any(|mount| is_there(&mount.source) || (mount.kind == "bind" && has_run)))
}

/// One word for `sh`.
fn in_shell(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
