//! All that the rules know. Logs and errors here are scrubbed, and may be quoted. Variables, commands and
//! files are real: a rule may compare them, and must not repeat them.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use arcane_common::Untrusted;
use arcane_secrets::{Secret, Written};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::history::History;
use super::trouble::{RECENT, Trouble, of_last_run, split_at_restart};
use crate::logs::{Line, Phrase, errors, is_error, pattern};
use crate::model::{Container, ContainerRow, Mount, ServiceConfig, Status};
use crate::usage::Share;

/// What a program has said this long before its end is taken to be about that end.
const LAST_MOMENTS: SignedDuration = SignedDuration::from_secs(10);
const MAX_COMPLAINTS: usize = 30;

#[derive(Default)]
pub struct Facts {
    pub now: Timestamp,
    /// Nothing for a container that belongs to none of Arcane's projects.
    pub project: Option<Project>,
    pub members: Vec<Member>,
    /// Every container on the host, the members included. It is empty if it could not be read.
    pub neighbours: Vec<ContainerRow>,
    pub history: History,
    /// What bind mounts bring in from the project's folder, by the path from there.
    pub files: BTreeMap<String, Mounted>,
    /// When each volume of a database was made.
    pub volumes: BTreeMap<String, Timestamp>,
    /// Read only if something has run out of space.
    pub disk: Option<Share>,
    /// The images on the host. Read only if a deploy has failed.
    pub tags: Vec<String>,
}

#[derive(Default)]
pub struct Project {
    pub name: String,
    pub path: String,
    pub status: String,
    /// As the files define them now.
    pub services: BTreeMap<String, ServiceConfig>,
    pub dotenv: Secret,
    /// Each service's variables as its Compose files write them, a later one overriding.
    pub written: Vec<(String, Written)>,
    pub failed_deploy: Option<FailedDeploy>,
    /// Why Compose cannot load its files.
    pub load_error: Option<String>,
    /// The same in the words of newer servers.
    pub configuration_error: Option<Untrusted<Value>>,
}

pub struct FailedDeploy {
    pub time: Timestamp,
    pub error: String,
}

/// A container that has been looked at closely.
pub struct Member {
    pub container: Container,
    /// It is not of the project, and is here because one that is names it.
    pub is_outsider: bool,
    /// Oldest first. Nothing if it could not be read.
    pub log: Option<Vec<Line>>,
    /// Its entrypoint and its command, with spaces between the words.
    pub command: Secret,
    pub health_output: String,
    pub trouble: Option<Trouble>,
    /// The lines that may tell what is wrong now, newest first and each pattern once.
    pub complaints: Vec<String>,
}

pub enum Mounted {
    Folder,
    Text(Secret),
}

/// Where one of a container's settings is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Place<'f> {
    Variable(&'f str),
    File(&'f str),
    Command,
}

impl Facts {
    /// The containers that the diagnosis is about.
    pub fn own(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| !member.is_outsider)
    }

    /// Whether a member needs looking into. A project that was stopped whole has no such member.
    pub fn is_troubled(&self, member: &Member) -> bool {
        match member.trouble {
            Some(Trouble::Stopped) => self.own().any(|other| other.container.state.status.is_up()),
            trouble => trouble.is_some(),
        }
    }

    pub fn services_without_container(&self) -> impl Iterator<Item = (&String, &ServiceConfig)> {
        let services = self.project.iter().flat_map(|project| &project.services);
        services.filter(|(name, _)| self.own().all(|member| member.service() != *name))
    }

    pub(super) fn member(&self, id: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.container.id == id)
    }

    pub(super) fn row(&self, member: &Member) -> Option<&ContainerRow> {
        self.neighbour(&member.container.id)
    }

    pub(super) fn neighbour(&self, id_or_name: &str) -> Option<&ContainerRow> {
        self.neighbours
            .iter()
            .find(|row| row.id == id_or_name || row.name() == id_or_name)
    }

    /// The project, if the member is one of its own.
    pub(super) fn project_of(&self, member: &Member) -> Option<&Project> {
        self.project.as_ref().filter(|_| !member.is_outsider)
    }

    pub(super) fn declared(&self, member: &Member) -> Option<&ServiceConfig> {
        self.project_of(member)?.services.get(member.service())
    }

    /// The path of a bind mount from the project's folder, if it lies there. Where Arcane runs in a container,
    /// that folder has another path on the host, so the Compose file's own source is tried too.
    pub(super) fn path_in_project<'f>(
        &'f self,
        member: &'f Member,
        mount: &'f Mount,
    ) -> Option<&'f str> {
        let declared = self
            .declared(member)
            .into_iter()
            .flat_map(|service| &service.volumes);
        let declared = declared
            .filter(|volume| volume.target == mount.destination)
            .map(|volume| &volume.source);
        let folders = [
            Some(&self.project_of(member)?.path),
            member.container.labels.working_dir.as_ref(),
        ];
        [mount.host_path.as_ref()?]
            .into_iter()
            .chain(declared)
            .find_map(|source| {
                folders
                    .iter()
                    .flatten()
                    .find_map(|folder| source.strip_prefix(*folder)?.strip_prefix('/'))
            })
    }

    /// A mount's source as its owner would name it.
    pub(super) fn source_of(&self, member: &Member, mount: &Mount) -> String {
        match (self.path_in_project(member, mount), &mount.volume) {
            (Some(path), _) => format!("./{path}"),
            (None, Some(volume)) => format!("volume {volume}"),
            (None, None) => mount
                .host_path
                .clone()
                .unwrap_or_else(|| "a tmpfs".to_owned()),
        }
    }

    /// The files that a member has mounted, alone or with their folder: the path in the project, the path inside,
    /// and what is there.
    pub(super) fn mounted<'f>(
        &'f self,
        member: &'f Member,
    ) -> impl Iterator<Item = (&'f str, String, &'f Mounted)> {
        member.container.mounts.iter().flat_map(move |mount| {
            let root = self.path_in_project(member, mount);
            self.files.iter().filter_map(move |(path, mounted)| {
                let below = path
                    .strip_prefix(root?)
                    .filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
                Some((
                    path.as_str(),
                    format!("{}{below}", mount.destination),
                    mounted,
                ))
            })
        })
    }

    /// The real text of every setting of a member.
    pub(super) fn settings<'f>(
        &'f self,
        member: &'f Member,
    ) -> impl Iterator<Item = (Place<'f>, &'f str)> {
        let variables = member
            .container
            .config
            .variables()
            .map(|(name, value)| (Place::Variable(name), value));
        let files = self
            .mounted(member)
            .filter_map(|(path, _, mounted)| match mounted {
                Mounted::Text(text) => Some((Place::File(path), text.expose().as_str())),
                Mounted::Folder => None,
            });
        variables
            .chain(files)
            .chain([(Place::Command, member.command.expose().as_str())])
    }
}

impl Member {
    pub fn new(
        container: Container,
        log: Option<Vec<Line>>,
        history: &History,
        now: Timestamp,
    ) -> Self {
        let lines = log.as_deref().unwrap_or_default();
        let trouble = Trouble::of(&container, lines, history, now);
        let words = container
            .config
            .entrypoint
            .iter()
            .chain(&container.config.cmd);
        Self {
            complaints: complaints(&container, lines, trouble, now),
            command: Secret::new(
                Vec::from_iter(words.map(|word| word.expose().as_str())).join(" "),
            ),
            container,
            is_outsider: false,
            log,
            health_output: String::new(),
            trouble,
        }
    }

    pub fn name(&self) -> &str {
        self.container.name()
    }

    pub(super) fn service(&self) -> &str {
        &self.container.labels.service
    }

    pub(super) fn runs(&self) -> bool {
        self.container.state.status == Status::Running
    }

    /// Whether it fails by itself, as one that was merely stopped does not.
    pub(super) fn is_failing(&self) -> bool {
        self.trouble
            .is_some_and(|trouble| trouble != Trouble::Stopped)
    }

    /// The newest complaint that holds the phrase, if the member is failing.
    pub(super) fn says(&self, phrase: &Phrase) -> Option<&str> {
        let mut complaints = self.complaints.iter().filter(|_| self.is_failing());
        complaints
            .find(|line| phrase.is_in(line))
            .map(String::as_str)
    }

    pub(super) fn last_error(&self) -> Option<&str> {
        self.complaints
            .iter()
            .map(String::as_str)
            .find(|line| is_error(line))
    }

    pub(super) fn last_run(&self) -> &[Line] {
        of_last_run(&self.container, self.log.as_deref().unwrap_or_default())
    }

    /// The mount in which a path of the container lies.
    pub(super) fn mount_at(&self, path: &str) -> Option<&Mount> {
        let holders = self
            .container
            .mounts
            .iter()
            .filter(|mount| lies_in(path, &mount.destination));
        holders.max_by_key(|mount| mount.destination.len())
    }
}

impl<'f> Place<'f> {
    pub fn variable(self) -> Option<&'f str> {
        match self {
            Self::Variable(name) => Some(name),
            _ => None,
        }
    }

    pub fn in_words_of(self, member: &Member) -> String {
        match self {
            Self::Command => format!("the command of {}", member.name()),
            place => format!("{place} of {}", member.name()),
        }
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Variable(name) | Self::File(name) => name,
            Self::Command => "its command",
        })
    }
}

pub(super) fn lies_in(path: &str, folder: &str) -> bool {
    let rest = path.strip_prefix(folder.trim_end_matches('/'));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Of one that has died, all its last words. Of one that runs, the recent errors that it has not got over.
fn complaints(
    container: &Container,
    log: &[Line],
    trouble: Option<Trouble>,
    now: Timestamp,
) -> Vec<String> {
    if trouble.is_some_and(Trouble::has_died) {
        let run = match (trouble, container.state.finished_at) {
            (Some(Trouble::Crashed), Some(ended)) => split_at_restart(log, ended).0,
            _ => of_last_run(container, log),
        };
        let (end, mut seen) = (run.last().map_or(now, |line| line.time), HashSet::new());
        let last_words = run
            .iter()
            .rev()
            .take_while(|line| end.duration_since(line.time) <= LAST_MOMENTS);
        let distinct = last_words.filter(|line| seen.insert(pattern(&line.text)));
        return distinct
            .take(MAX_COMPLAINTS)
            .map(|line| line.text.clone())
            .collect();
    }
    let run = of_last_run(container, log);
    let mut groups = errors(
        run.iter()
            .filter(|_| container.state.status == Status::Running),
    );
    groups.retain(|group| now.duration_since(group.last) <= RECENT && !group.is_overcome_in(run));
    groups
        .into_iter()
        .rev()
        .take(MAX_COMPLAINTS)
        .map(|group| group.example)
        .collect()
}
