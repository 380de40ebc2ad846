//! An error about a file, joined with the mount that the file lies in and with the user who wants it.

use super::calls::{configure, on_container, on_project};
use crate::diagnosis::facts::{Facts, Member, Mounted};
use crate::diagnosis::finding::Certainty::{self, Certain, Likely};
use crate::diagnosis::finding::{Finding, Kind};
use crate::diagnosis::gather::{FILE_NAME, PATH};
use crate::logs::{Found, Phrase};
use crate::model::Mount;

static IS_FOLDER: Phrase = Phrase::new(r"is\sa\sdirectory | EISDIR | IsADirectory");
static READ_ONLY: Phrase = Phrase::new(r"read-?only\sfile\s?system | EROFS");
/// These do not say why a file could not be written.
static CANNOT_WRITE: Phrase = Phrase::new(
    r"unable\sto\sopen\sdatabase | read-?only\sdatabase | SQLITE_(?:CANTOPEN|READONLY) | not\swrit[e]?able",
);
static DENIED: Phrase = Phrase::new(
    r"permission\sdenied | EACCES | operation\snot\spermitted | EPERM | access\sto\sthe\spath | (?:wrong|invalid)\s(?:ownership|permissions)",
);
static OF_SQL_OR_SSH: Phrase = Phrase::new(
    r"denied\s(?:for|to)\s(?:table|schema|relation|database|sequence|create) | publickey",
);
static LOW_PORT: Phrase = Phrase::new(r"(?:bind|listen).*:(\d{2,3})\b");
static LOCKED: Phrase = Phrase::new(
    r"database\sis\slocked | lock\sfile.*exists | (?:unable\sto|can't|cannot|could\snot|failed\sto)\s(?:\w+\s){0,2}lock | another\s(?:\w+\s)?(?:process|instance|server)",
);
static NO_FILE: Phrase =
    Phrase::new(r"no\ssuch\sfile | ENOENT | not\sfound | does\snot\sexist | can(?:not|'t)\sopen");

/// Docker makes a folder of a bind mount's source that does not exist.
pub fn folder_for_file(facts: &Facts, member: &Member) -> Option<Finding> {
    let line = member.says(&IS_FOLDER);
    let is_named = |mount: &&Mount| {
        line.is_some_and(|line| paths_in(line).any(|path| path == mount.destination))
    };
    let is_seen = |mount: &&Mount| {
        let mounted = facts
            .path_in_project(member, mount)
            .and_then(|path| facts.files.get(path));
        member.is_failing()
            && matches!(mounted, Some(Mounted::Folder))
            && FILE_NAME.is_in(&mount.destination)
    };
    let binds = || {
        member
            .container
            .mounts
            .iter()
            .filter(|mount| mount.host_path.is_some())
    };
    let mount = binds().find(is_named).or_else(|| binds().find(is_seen))?;
    let source = facts.source_of(member, mount);
    let cause = format!(
        "{source} is a folder, and {} wants a file at {}. Docker makes a folder of a source that is missing.",
        member.name(),
        mount.destination
    );
    let remove = facts
        .path_in_project(member, mount)
        .zip(facts.project.as_ref())
        .map(|(path, project)| {
            on_project("project.delete_file", project)
                .with("path", path)
                .with("recursive", true)
        });
    let finding = Finding::new(
        Kind::FolderForFile,
        Certainty::certain_if(line.is_some()),
        cause,
    )
    .quoting(line);
    Some(finding.fix("Remove the folder, write the file, and deploy with forceRecreate. Or correct the mount's source.", remove))
}

pub fn read_only(facts: &Facts, member: &Member) -> Option<Finding> {
    let is_plain = member.says(&READ_ONLY).is_some();
    let line = member
        .says(&READ_ONLY)
        .or_else(|| member.says(&CANNOT_WRITE))?;
    let (mount, is_named) = mount_in(member, line, |mount| !mount.is_writable).unzip();
    let finding = match mount.filter(|mount| !mount.is_writable) {
        Some(mount) => {
            let cause = format!(
                "{} needs to write to {}, where {} is mounted read-only.",
                member.name(),
                mount.destination,
                facts.source_of(member, mount)
            );
            Finding::new(
                Kind::ReadOnly,
                Certainty::certain_if(is_plain && is_named == Some(true)),
                cause,
            )
            .fix("Take `ro` off the mount.", configure(facts, member))
        }
        None if mount.is_none() && facts.declared(member)?.read_only => {
            let cause = format!(
                "{} has `read_only: true`, and writes outside its mounts.",
                member.name()
            );
            Finding::new(Kind::ReadOnly, Certainty::certain_if(is_plain), cause).fix(
                "Mount a tmpfs or a volume where it writes.",
                configure(facts, member),
            )
        }
        None => {
            let source = facts.source_of(member, mount.filter(|_| is_plain)?);
            let cause = format!(
                "The file system that holds {source} is read-only on the host, as Linux makes one after a disk error."
            );
            Finding::new(Kind::ReadOnly, Likely, cause).fix(
                "Look at the host's kernel log, and at how it is mounted.",
                None,
            )
        }
    };
    Some(finding.quoting([line]))
}

/// No read shows who owns a folder, so that part is inferred.
pub fn permission(facts: &Facts, member: &Member) -> Option<Finding> {
    let line = member
        .says(&DENIED)
        .or_else(|| member.says(&CANNOT_WRITE))
        .filter(|line| !OF_SQL_OR_SSH.is_in(line))?;
    let (name, config) = (member.name(), &member.container.config);
    let user = config
        .variable("PUID")
        .or(Some(config.user.as_str()).filter(|user| !["", "0", "0:0", "root"].contains(user)));
    let user = user.filter(|user| user.chars().all(|c| c.is_ascii_digit()) || *user == config.user);
    let who = user.map_or(
        format!("{name} starts as root, and the user that its program becomes"),
        |user| format!("{name} runs as user {user}, who"),
    );
    let finding = |certainty, what: &str| {
        Finding::new(
            Kind::Permission,
            certainty,
            format!("{who} may not {what}."),
        )
        .quoting([line])
    };
    if line.contains("docker.sock") {
        return Some(finding(Certain, "use the Docker socket").fix(
            "Add the socket's group to `group_add`.",
            configure(facts, member),
        ));
    }
    if let Some(port) = LOW_PORT.pick(line) {
        return Some(finding(Likely, &format!("listen on port {port}")).fix(
            "Have it listen on a port above 1023.",
            configure(facts, member),
        ));
    }
    let Some((mount, is_named)) = mount_in(member, line, |mount| mount.is_writable) else {
        let path = paths_in(line).last().filter(|_| !config.user.is_empty())?;
        return Some(
            finding(Likely, &format!("use {path}, which is part of the image")).fix(
                "Run it as the image's own user, or mount a volume there.",
                configure(facts, member),
            ),
        );
    };
    let source = facts.source_of(member, mount);
    let certainty = if is_named {
        Certainty::certain_if(user.is_some())
    } else {
        Certainty::likely_if(user.is_some())
    };
    let finding = finding(
        certainty,
        &format!("use {source}, mounted at {}", mount.destination),
    );
    Some(
        finding
            .fact("its owner cannot be read; one that Docker made belongs to root")
            .fix(
                format!(
                    "Give {source} to that user with chown on the host, or set `user` to its owner."
                ),
                configure(facts, member),
            ),
    )
}

/// Two containers write to one store that only one may have open.
pub fn data_in_use(facts: &Facts, member: &Member) -> Option<Finding> {
    let line = member.says(&LOCKED)?;
    let mut stores = member.container.mounts.iter().filter(|mount| {
        mount.is_writable && mount.source.is_some() && !mount.destination.ends_with(".sock")
    });
    let (mount, other) = stores.find_map(|mount| {
        let is_the_same = |theirs: &Mount| {
            theirs.is_writable
                && theirs.volume == mount.volume
                && theirs.host_path == mount.host_path
        };
        let mut others = facts
            .neighbours
            .iter()
            .filter(|row| row.id != member.container.id && row.state.is_up());
        Some((
            mount,
            others.find(|row| row.mounts.iter().any(is_the_same))?,
        ))
    })?;
    let cause = format!(
        "{} finds its data locked, and {} writes to {} too.",
        member.name(),
        other.name(),
        facts.source_of(member, mount)
    );
    Some(
        Finding::new(Kind::DataInUse, Likely, cause)
            .quoting([line])
            .fix(
                "Stop one of them, or give each its own.",
                on_container("container.get", other.name()),
            ),
    )
}

/// The file that the program misses is mounted, at another path.
pub fn wrong_path(facts: &Facts, member: &Member) -> Option<Finding> {
    let line = member.says(&NO_FILE)?;
    let file_name = |path: &str| path.rsplit('/').next().map(str::to_owned);
    let (wanted, mount) = paths_in(line)
        .filter(|path| FILE_NAME.is_in(path) && member.mount_at(path).is_none())
        .find_map(|path| {
            let is_it = |mount: &&Mount| {
                [Some(&mount.destination), mount.host_path.as_ref()]
                    .into_iter()
                    .flatten()
                    .any(|other| file_name(other) == file_name(path))
            };
            Some((path, member.container.mounts.iter().find(is_it)?))
        })?;
    let cause = format!(
        "{} looks for {wanted}, and {} is mounted at {}.",
        member.name(),
        facts.source_of(member, mount),
        mount.destination
    );
    Some(
        Finding::new(Kind::WrongMountPath, Likely, cause)
            .quoting([line])
            .fix(format!("Mount it at {wanted}."), configure(facts, member)),
    )
}

pub(super) fn paths_in(line: &str) -> impl Iterator<Item = &str> {
    let is_absolute = |found: &Found| {
        found
            .around()
            .is_some_and(|(before, _)| !before.ends_with(|c: char| c.is_alphanumeric() || c == '.'))
    };
    PATH.find_all(line)
        .filter(is_absolute)
        .filter_map(|found| found.first_group())
}

/// The mount that a line is about, and whether the line names it. If it names no path at all, that is the
/// mount at the working folder, or else the only folder that `fits`.
pub(super) fn mount_in<'m>(
    member: &'m Member,
    line: &str,
    fits: fn(&Mount) -> bool,
) -> Option<(&'m Mount, bool)> {
    let named = paths_in(line)
        .filter_map(|path| member.mount_at(path))
        .last();
    // A shell puts the path of its script first.
    if named.is_some() || paths_in(line).any(|path| !line.starts_with(path)) {
        return named.map(|mount| (mount, true));
    }
    let is_store = |mount: &&Mount| {
        fits(mount)
            && !FILE_NAME.is_in(&mount.destination)
            && !mount.destination.starts_with("/etc/")
    };
    let stores: Vec<&Mount> = member.container.mounts.iter().filter(is_store).collect();
    let at_work = member
        .mount_at(&member.container.config.working_dir)
        .filter(is_store);
    at_work
        .or(stores.first().copied().filter(|_| stores.len() == 1))
        .map(|mount| (mount, false))
}
