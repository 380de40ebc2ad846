//! An exit, joined with the container's limits, its events and its restart policy.

use arcane_common::text::bytes;

use super::calls::{configure, on_container, set_key};
use crate::diagnosis::facts::{Facts, Member};
use crate::diagnosis::finding::Certainty::{self, Certain, Likely};
use crate::diagnosis::finding::{Finding, Kind};
use crate::diagnosis::trouble::{Restart, Trouble};
use crate::logs::Phrase;
use crate::model::{Status, age};
use crate::next::Next;

const KILLED: i64 = 137;
/// What Docker notes for a container that ran when the daemon or the host went down.
const CUT_OFF: i64 = 255;

static NO_MEMORY: Phrase =
    Phrase::new(r"out\sof\smemory | OutOfMemory | cannot\sallocate\smemory | MemoryError");
static KILLED_CHILD: Phrase =
    Phrase::new(r"(?:^|\s)Killed(?:\s|$) | (?:by|with)\ssignal\s9\b | SIGKILL");
static NO_PROCESS: Phrase = Phrase::new(
    r"can(?:'t|not)\sfork | fork.*temporarily\sunavailable | pthread_create | create\s(?:new\s)?(?:native\s|OS\s)?thread",
);
static NO_DESCRIPTOR: Phrase =
    Phrase::new(r"too\smany\sopen\sfiles | EMFILE | no\sfile\sdescriptors");
static CACHE_FULL: Phrase = Phrase::new(r"OOM\scommand\snot\sallowed");

pub fn stopped(facts: &Facts, member: &Member) -> Option<Finding> {
    if member.trouble != Some(Trouble::Stopped) || !facts.is_troubled(member) {
        return None;
    }
    let (name, state) = (member.name(), &member.container.state);
    if state.status == Status::Paused {
        return Some(
            Finding::new(Kind::Stopped, Certain, format!("{name} is paused."))
                .fix("Let it go on.", on_container("container.unpause", name)),
        );
    }
    let ended = state.finished_at?;
    let by = facts
        .history
        .asked_by(&member.container, ended)
        .map(|user| format!(" by {user}"))
        .unwrap_or_default();
    let ago = age(facts.now.as_second() - ended.as_second());
    let finding = Finding::new(
        Kind::Stopped,
        Certain,
        format!("{name} was stopped{by} {ago} ago, and no restart policy starts it after that."),
    );
    Some(finding.fix(
        "Start it, unless that was meant.",
        on_container("container.start", name),
    ))
}

/// No version of Arcane passes on Docker's own flag for this. Late 2.x has an event, and before that the exit code must do.
pub fn out_of_memory(facts: &Facts, member: &Member) -> Option<Finding> {
    let (container, name) = (&member.container, member.name());
    let (limit, ended) = (container.host_config.memory, container.state.finished_at);
    let has_died = member.trouble.is_some_and(Trouble::has_died);
    let is_reported =
        has_died && ended.is_some_and(|ended| facts.history.ran_out_of_memory(container, ended));
    let code = ended
        .and_then(|ended| facts.history.exit_code(container, ended))
        .unwrap_or(container.state.exit_code);
    let line = member
        .says(&NO_MEMORY)
        .or_else(|| member.says(&KILLED_CHILD).filter(|_| limit > 0));
    let is_killed = has_died && code == KILLED && limit > 0;
    // Between two kills it runs, and Docker has forgotten the exit code.
    let restart = Restart::of(
        container,
        member.log.as_deref().unwrap_or_default(),
        &facts.history,
        facts.now,
    );
    let ended_silently = limit > 0
        && matches!(restart, Some(Restart::Unexplained | Restart::AfterCrash))
        && code == 0
        && member.last_error().is_none();
    let (certainty, shown_by) = if is_reported {
        (Certain, Some("Docker has reported it"))
    } else if is_killed {
        (
            Likely,
            Some("it ended with exit 137, as the kernel's kill does, and no stop is on record"),
        )
    } else if line.is_some() {
        (Likely, None)
    } else if ended_silently {
        (
            Certainty::likely_if(has_died),
            Some("it was restarted with no word in its log and no restart on record"),
        )
    } else {
        return None;
    };
    let cause = match limit {
        0 => format!(
            "{name} has run out of memory. It has no limit, so the host's or its program's own is used up."
        ),
        _ => format!("{name} has outgrown its memory limit of {}.", bytes(limit)),
    };
    let raise = set_key(
        facts,
        member,
        "mem_limit",
        format!("{}m", (2 * limit) >> 20),
    )
    .filter(|_| limit > 0);
    let finding = Finding::new(Kind::OutOfMemory, certainty, cause)
        .facts(shown_by.map(str::to_owned))
        .quoting(line);
    Some(finding.fix(
        "Give it more, or find out why it needs so much.",
        raise.or(Some(Next::new("fleet.top").with("by", "memory"))),
    ))
}

pub fn limit(facts: &Facts, member: &Member) -> Option<Finding> {
    let name = member.name();
    let finding = |line: &str, cause: String, fix: &str| {
        Finding::new(Kind::Limit, Likely, cause)
            .quoting([line])
            .fix(fix, configure(facts, member))
    };
    let processes = member.says(&NO_PROCESS).zip(
        facts
            .declared(member)
            .map(|service| service.pids_limit)
            .filter(|limit| *limit > 0),
    );
    let processes = processes.map(|(line, limit)| {
        finding(
            line,
            format!("{name} has reached its limit of {limit} processes."),
            "Raise `pids_limit`.",
        )
    });
    processes
        .or_else(|| Some(finding(member.says(&NO_DESCRIPTOR)?, format!("{name} has reached its limit of open files."), "Raise `nofile` in `ulimits`.")))
        .or_else(|| {
            let cause = format!("The Redis that {name} writes to has reached its `maxmemory`, and may evict nothing.");
            Some(Finding::new(Kind::Limit, Certain, cause).quoting([member.says(&CACHE_FULL)?]).fix("Raise that, or set a `maxmemory-policy`.", None))
        })
}

pub fn restart_policy(facts: &Facts, member: &Member) -> Option<Finding> {
    let (name, container) = (member.name(), &member.container);
    let policy = &container.host_config.restart_policy;
    match (member.trouble?, container.state.exit_code) {
        (Trouble::CrashLoop, 0) => {
            let cause = format!(
                "{name} ends by itself with exit 0, and `restart: {policy}` starts it again each time."
            );
            let finding = Finding::new(
                Kind::RestartPolicy,
                Certainty::likely_if(member.last_error().is_none()),
                cause,
            );
            Some(finding.fix(
                "A job needs `restart: no`. A server must stay in the foreground.",
                configure(facts, member),
            ))
        }
        (Trouble::Failed, CUT_OFF)
            if !container.host_config.restarts() && member.last_error().is_none() =>
        {
            let cause = format!(
                "{name} ended with exit 255, as it does when Docker or the host restarts, and has no restart policy."
            );
            Some(Finding::new(Kind::RestartPolicy, Likely, cause).fix(
                "Give it one.",
                set_key(facts, member, "restart", "unless-stopped"),
            ))
        }
        _ => None,
    }
}
