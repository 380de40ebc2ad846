//! A write that fails for want of space, joined with what it was written to.

use super::calls::{configure, set_key};
use super::mounts::{mount_in, paths_in};
use crate::diagnosis::facts::{Facts, Member, lies_in};
use crate::diagnosis::finding::Certainty::{self, Certain, Likely};
use crate::diagnosis::finding::{Finding, Kind};
use crate::logs::Phrase;
use crate::next::Next;

pub static NO_SPACE: Phrase = Phrase::new(
    r"no\sspace\sleft | ENOSPC | quota\sexceeded | disk\s(?:is\s)?full | not\senough\s(?:disk\s)?space",
);
static SHARED_MEMORY: Phrase = Phrase::new(r"shared\smemory | /dev/shm");
static WATCHERS: Phrase = Phrase::new(r"inotify | watchers");
static SIZE: Phrase = Phrase::new(r"\bsize=(\w+)");

pub fn no_space(facts: &Facts, member: &Member) -> Option<Finding> {
    let (line, name) = (member.says(&NO_SPACE)?, member.name());
    let finding =
        |kind, certainty, cause: String| Finding::new(kind, certainty, cause).quoting([line]);
    if WATCHERS.is_in(line) {
        return Some(
            finding(
                Kind::Limit,
                Certain,
                format!("{name} has used up the host's file watches."),
            )
            .fix("Raise fs.inotify.max_user_watches on the host.", None),
        );
    }
    if SHARED_MEMORY.is_in(line) {
        let cause = format!(
            "The shared memory of {name} is full. Docker gives 64 MB unless it is told otherwise."
        );
        return Some(finding(Kind::NoSpace, Certain, cause).fix(
            "Raise `shm_size`.",
            set_key(facts, member, "shm_size", "256m"),
        ));
    }
    let disk = facts
        .disk
        .map(|disk| format!("the host's disk has {disk} in use"));
    let is_host_full = facts.disk.is_some_and(|disk| disk.is_nearly_full());
    if let Some((path, size)) = tmpfs_in(facts, member, line, is_host_full) {
        let size = size.map(|size| format!(" of {size}")).unwrap_or_default();
        let cause = format!("{name} has no space left in {path}, which is a tmpfs{size}.");
        let finding = finding(
            Kind::NoSpace,
            Certainty::certain_if(facts.disk.is_some() && !is_host_full),
            cause,
        );
        return Some(finding.facts(disk).fix(
            "Make it larger, or mount a volume there.",
            configure(facts, member),
        ));
    }
    let place = mount_in(member, line, |mount| mount.is_writable)
        .map(|(mount, _)| format!(" in {}", facts.source_of(member, mount)));
    let cause = format!("{name} has no space left{}.", place.unwrap_or_default());
    Some(match is_host_full {
        true => finding(
            Kind::NoSpace,
            Certain,
            format!("The host's disk is full, so {cause}"),
        )
        .facts(disk)
        .fix("Free some.", Next::new("system.reclaimable")),
        false => finding(Kind::NoSpace, Likely, cause).facts(disk).fix(
            "Look for a file system of its own, a quota, or no free inodes.",
            Next::new("system.reclaimable"),
        ),
    })
}

/// The path and the size of the tmpfs that the line is about.
fn tmpfs_in<'f>(
    facts: &'f Facts,
    member: &'f Member,
    line: &str,
    is_host_full: bool,
) -> Option<(&'f str, Option<&'f str>)> {
    let declared = facts.declared(member)?;
    let short = declared
        .tmpfs
        .iter()
        .map(|entry| (entry.split(':').next().unwrap_or(entry), SIZE.pick(entry)));
    let long = declared
        .volumes
        .iter()
        .filter(|volume| volume.kind == "tmpfs")
        .map(|volume| (volume.target.as_str(), None));
    let all: Vec<_> = short.chain(long).collect();
    let holding = |path: &str| {
        all.iter()
            .find(|(folder, _)| lies_in(path, folder))
            .copied()
    };
    match paths_in(line).last() {
        Some(path) => holding(path),
        None => holding(&member.container.config.working_dir).or(all
            .first()
            .copied()
            .filter(|_| all.len() == 1 && !is_host_full)),
    }
}
