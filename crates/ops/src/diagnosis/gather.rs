//! Reads the facts: first what shows whether anything is wrong, then only what the trouble calls for.

use std::collections::BTreeSet;

use arcane_common::{Error, Result, Untrusted};
use arcane_engine::Reader;
use arcane_secrets::{FileKind, Secret, Written};
use futures_util::future::{join_all, try_join_all};
use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Serialize;

use super::address::Mention;
use super::facts::{Facts, FailedDeploy, Member, Mounted, Project};
use super::history::History;
use super::rules::NO_SPACE;
use crate::files::{Root, Sources};
use crate::logs::{self, Gap, Phrase};
use crate::model::{
    Container, ContainerRow, ImageRow, ProjectFiles, ProjectRow, Runtime, Status, Volume,
};
use crate::usage::HostUsage;

const MAX_CAUSE_CHARS: usize = 300;
const MAX_OUTSIDERS: usize = 3;
const MAX_FILES: usize = 12;

/// The name of a script or a configuration file, as opposed to a folder or a store of data.
pub(super) static FILE_NAME: Phrase = Phrase::new(
    r"(?:\.(?:conf|cnf|cfg|ini|ya?ml|toml|json|xml|env|properties|sh|bash|py|js|pl|rb|php|sql|lua|txt|html|pem|crt|key|template)
    | (?:^|/)(?:\w+file|entrypoint))$",
);
static IS_FOLDER: Phrase = Phrase::new(r"(?:is|to)\sa\s(?:directory|folder)");
pub(super) static PATH: Phrase = Phrase::new(r"(/[\w./-]*\w)");

/// The parts that could not be read, each with the cause. One that fails does not sink the rest.
#[derive(Default, Serialize)]
pub struct NotRead(IndexMap<String, Untrusted>);

impl Facts {
    pub async fn of_project(cx: &Reader, project_id: &str) -> Result<(Self, NotRead)> {
        let runtime = Runtime::get(cx, project_id).await?;
        let containers = runtime
            .deployed()
            .map(|service| Container::get(cx, &service.container_id));
        let mut containers = try_join_all(containers).await?;
        containers.retain(|container| !container.labels.is_one_off());
        Ok(Self::gather(
            cx,
            Some((project_id, runtime)),
            containers,
            NotRead::default(),
        )
        .await)
    }

    /// The cause mostly lies in another container, so those of its project are read too.
    pub async fn of_container(cx: &Reader, container: Container) -> (Self, NotRead) {
        let mut not_read = NotRead::default();
        let project = not_read
            .part("project", project_of(cx, &container).await)
            .flatten();
        let services = project.iter().flat_map(|(_, runtime)| runtime.deployed());
        let others = services.filter(|service| service.container_id != container.id);
        let others =
            join_all(others.map(|service| Container::get(cx, &service.container_id))).await;
        let others = others
            .into_iter()
            .filter_map(|other| not_read.part("project", other));
        let containers = [container].into_iter().chain(others).collect();
        match project {
            Some((id, runtime)) => {
                Self::gather(cx, Some((&id, runtime)), containers, not_read).await
            }
            None => Self::gather(cx, None, containers, not_read).await,
        }
    }

    async fn gather(
        cx: &Reader,
        project: Option<(&str, Runtime)>,
        containers: Vec<Container>,
        mut not_read: NotRead,
    ) -> (Self, NotRead) {
        let project_id = project.as_ref().map(|(id, _)| *id);
        let (logs, neighbours, events, activities, files) = tokio::join!(
            join_all(containers.iter().map(|container| log_of(cx, container))),
            ContainerRow::all(cx),
            History::events(cx),
            History::activities(cx),
            async { Some(files_of(cx, project_id?).await) },
        );
        let mut facts = Self {
            now: Timestamp::now(),
            neighbours: not_read.part("containers", neighbours).unwrap_or_default(),
            history: History {
                events: not_read.part("events", events).unwrap_or_default(),
                activities: not_read.part("activities", activities).unwrap_or_default(),
                projects: Vec::from_iter(
                    project
                        .as_ref()
                        .map(|(id, runtime)| ((*id).to_owned(), runtime.name.clone())),
                ),
            },
            ..Self::default()
        };
        let files = files.and_then(|files| not_read.part("files", files));
        facts.project = project.map(|(id, runtime)| facts.project(cx, id, runtime, files));
        for (container, log) in containers.into_iter().zip(logs) {
            facts.add(cx, container, log, &mut not_read);
        }
        facts.look_closer(cx, project_id, &mut not_read).await;
        (facts, not_read)
    }

    fn project(
        &self,
        cx: &Reader,
        id: &str,
        runtime: Runtime,
        files: Option<(Secret, Vec<Secret>)>,
    ) -> Project {
        // Without the files, a deploy's error could quote a secret that is not known.
        let failed = self.history.failed_deploy(id).map(|activity| FailedDeploy {
            time: activity.ended_at.unwrap_or(self.now),
            error: files
                .as_ref()
                .map(|_| cx.screen().line(&activity.error))
                .unwrap_or_default(),
        });
        let (dotenv, texts) = files.unwrap_or_default();
        let is_loaded = runtime
            .services
            .iter()
            .any(|service| service.config.is_known());
        let syntax_errors = texts
            .iter()
            .map(|text| ("A Compose file", FileKind::Compose, text));
        let load_error = (syntax_errors.chain([("The .env file", FileKind::Dotenv, &dotenv)]))
            .filter(|_| !is_loaded)
            .find_map(|(file, kind, text)| {
                Some(format!(
                    "{file} does not parse: {}",
                    kind.check(text.expose()).err()?
                ))
            });
        let services = runtime
            .services
            .into_iter()
            .filter(|service| service.config.is_known());
        Project {
            name: runtime.name,
            path: runtime.path,
            status: runtime.status,
            services: services
                .map(|service| (service.name, service.config))
                .collect(),
            written: texts
                .iter()
                .flat_map(|text| Written::in_compose(text.expose()))
                .collect(),
            dotenv,
            failed_deploy: failed,
            load_error,
            configuration_error: runtime.configuration_error,
        }
    }

    fn add(&mut self, cx: &Reader, container: Container, log: Result<Log>, not_read: &mut NotRead) {
        let part = if self.members.is_empty() {
            "log".to_owned()
        } else {
            format!("log of {}", container.name())
        };
        let log = not_read.part(&part, log).map(|(lines, gap)| {
            not_read
                .0
                .extend(gap.map(|gap| (part, Untrusted::new(gap.to_string()))));
            lines
        });
        let last_check = container
            .state
            .health
            .as_ref()
            .and_then(|health| health.log.last());
        // The secrets that scrub a log are those that scrub a health check.
        let health_output = last_check
            .filter(|_| log.is_some())
            .map(|run| cx.screen().line(&run.output.trimmed()));
        self.members.push(Member {
            health_output: health_output.unwrap_or_default(),
            ..Member::new(container, log, &self.history, self.now)
        });
    }

    async fn look_closer(&mut self, cx: &Reader, project_id: Option<&str>, not_read: &mut NotRead) {
        let has_failed_deploy = self
            .project
            .as_ref()
            .is_some_and(|project| project.failed_deploy.is_some());
        let is_all_well = self
            .members
            .iter()
            .all(|member| member.trouble.is_none() && member.complaints.is_empty());
        if is_all_well && !has_failed_deploy {
            return;
        }
        let lacks_space = self
            .members
            .iter()
            .any(|member| member.says(&NO_SPACE).is_some());
        let mounts = self
            .members
            .iter()
            .flat_map(|member| &member.container.mounts);
        let volumes: BTreeSet<&str> = mounts.filter_map(|mount| mount.volume.as_deref()).collect();
        let volumes = volumes.into_iter().filter(|_| self.has_refused_login());
        let (files, volumes, disk, images) = tokio::join!(
            join_all(
                self.paths_to_read()
                    .into_iter()
                    .map(|path| mounted(cx, project_id, path))
            ),
            join_all(volumes.map(|name| Volume::get(cx, name))),
            async { Some(HostUsage::measure(lacks_space.then_some(cx)?).await) },
            async { Some(ImageRow::all(has_failed_deploy.then_some(cx)?).await) },
        );
        self.files = files.into_iter().flatten().collect();
        self.volumes = volumes
            .into_iter()
            .flatten()
            .filter_map(|volume| Some((volume.name, volume.created_at?)))
            .collect();
        self.disk = disk
            .and_then(|usage| not_read.part("disk", usage))
            .map(|usage| usage.disk());
        let images = images.and_then(Result::ok).unwrap_or_default();
        self.tags = images
            .iter()
            .flat_map(ImageRow::tags)
            .map(str::to_owned)
            .collect();

        let look = async |id: String| {
            let container = Container::get(cx, &id).await?;
            let log = log_of(cx, &container).await;
            Ok((container, log))
        };
        for outsider in join_all(self.outsiders().into_iter().map(look)).await {
            if let Some((container, log)) = not_read.part("peers", outsider) {
                self.add(cx, container, log, not_read);
                self.members
                    .last_mut()
                    .into_iter()
                    .for_each(|member| member.is_outsider = true);
            }
        }
    }

    /// The mounted files of the project's folder, and those in a mounted folder that a complaint or a command names.
    fn paths_to_read(&self) -> Vec<String> {
        let mut members: Vec<&Member> = self.members.iter().collect();
        members.sort_by_key(|member| !member.is_failing());
        let mut paths = indexmap::IndexSet::new();
        for member in members {
            let texts = member.complaints.iter().chain([member.command.expose()]);
            let named = texts
                .flat_map(|text| PATH.find_all(text))
                .filter_map(|found| found.first_group());
            let mounted = member
                .container
                .mounts
                .iter()
                .map(|mount| mount.destination.as_str());
            for inside in named.chain(mounted) {
                let path = member.mount_at(inside).and_then(|mount| {
                    let below = inside.strip_prefix(&mount.destination)?;
                    Some(format!("{}{below}", self.path_in_project(member, mount)?))
                });
                paths.extend(path.filter(|path| FILE_NAME.is_in(inside) || FILE_NAME.is_in(path)));
            }
        }
        paths.into_iter().take(MAX_FILES).collect()
    }

    /// The IDs of other containers in its networks that a complaining member is set to talk to.
    fn outsiders(&self) -> Vec<String> {
        let is_named_by = |member: &Member, row: &ContainerRow| {
            let own_networks = || {
                self.row(member)
                    .into_iter()
                    .flat_map(ContainerRow::network_names)
            };
            !member.complaints.is_empty()
                && row
                    .network_names()
                    .any(|network| own_networks().any(|own| own == network))
                && Mention::find(self, member, &[row.name(), &row.labels.service], None).is_some()
        };
        let others = self
            .neighbours
            .iter()
            .filter(|row| self.member(&row.id).is_none());
        let named = others.filter(|row| self.members.iter().any(|member| is_named_by(member, row)));
        named
            .take(MAX_OUTSIDERS)
            .map(|row| row.id.clone())
            .collect()
    }
}

impl NotRead {
    pub fn part<T>(&mut self, name: &str, part: Result<T>) -> Option<T> {
        let note = |error: Error| {
            self.0
                .insert(name.to_owned(), error.cause().at_most(MAX_CAUSE_CHARS))
        };
        part.map_err(note).ok()
    }
}

/// The lines, and why they may not be all.
type Log = (Vec<logs::Line>, Option<Gap>);

async fn log_of(cx: &Reader, container: &Container) -> Result<Log> {
    // One that never ran has no log, and its socket would keep us waiting.
    if container.state.status == Status::Created {
        return Ok(Log::default());
    }
    logs::recent(cx, &container.id)
        .await
        .map(|(lines, ending)| (lines, ending.gap))
}

/// The ID and the services of the project that a container belongs to, if Arcane has it.
async fn project_of(cx: &Reader, container: &Container) -> Result<Option<(String, Runtime)>> {
    if container.labels.project.is_empty() {
        return Ok(None);
    }
    match ProjectRow::all(cx)
        .await?
        .into_iter()
        .find(|project| project.owns(&container.labels))
    {
        Some(project) => Runtime::get(cx, &project.id)
            .await
            .map(|runtime| Some((project.id, runtime))),
        None => Ok(None),
    }
}

/// The text of `.env`, and those of the Compose files, each overriding those before it.
async fn files_of(cx: &Reader, project_id: &str) -> Result<(Secret, Vec<Secret>)> {
    let files = ProjectFiles::get(cx, project_id).await?;
    let sources = Sources::read(cx, project_id, &files).await?;
    let compose = sources
        .files()
        .filter(|(_, kind, _)| *kind == FileKind::Compose);
    let mut texts: Vec<Secret> = compose.map(|(_, _, text)| text.clone()).collect();
    texts.reverse();
    Ok((files.own().dotenv(), texts))
}

/// Old servers list no folders, so only the refusal to read one as a file tells it.
async fn mounted(cx: &Reader, project_id: Option<&str>, path: String) -> Option<(String, Mounted)> {
    let mounted = match Root::of_project(project_id?).text_if_any(cx, &path).await {
        Ok(text) => Mounted::Text(text?),
        Err(error) if IS_FOLDER.is_in(error.quote().unscrubbed()) => Mounted::Folder,
        Err(_) => return None,
    };
    Some((path, mounted))
}
