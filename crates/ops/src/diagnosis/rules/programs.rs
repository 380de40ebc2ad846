//! A program that cannot start, joined with its script, its configuration or its data.

use super::calls::{configure, edit_file, on_project};
use super::mounts::paths_in;
use crate::diagnosis::facts::{Facts, Member, Mounted};
use crate::diagnosis::finding::Certainty::{self, Certain, Likely, Possible};
use crate::diagnosis::finding::{Finding, Kind};
use crate::diagnosis::gather::FILE_NAME;
use crate::diagnosis::trouble::Trouble;
use crate::logs::Phrase;

static CARRIAGE_RETURN: Phrase = Phrase::new(r"\\r' | \^M");
static EXEC: Phrase = Phrase::new(
    r"^(?:exec\s(?<path>\S+):|standard_init_linux\S+\sexec\suser\sprocess\scaused:?)\s.?(?<why>no\ssuch\sfile|exec\sformat|permission\sdenied)",
);
static NO_COMMAND: Phrase = Phrase::new(r"([\w./-]+):\s(?:command\s)?not\sfound$");
static INTERPRETER: Phrase = Phrase::new(r"^\#!\s*(/[\w./-]+)");
static OTHER_VERSION: Phrase = Phrase::new(
    r"initialized\sby\sPostgreSQL\sversion | can't\shandle\sRDB\sformat | invalid\sfeatureCompatibilityVersion
    | (?:cannot|invalid\smysql\sserver)\s(?:up|down)grade | unsupported\sredo\slog\sformat | upgrade\safter\sa\scrash\sis\snot",
);
static BAD_SYNTAX: Phrase = Phrase::new(
    r"syntax | pars(?:e|ing) | unknown\s(?:directive|option|variable|field|key) | unexpected | invalid | not\sallowed\shere | not\sterminated | unmarshal | bad\sdirective | CONFIG\sFILE\sERROR",
);
static LINE_NUMBER: Phrase = Phrase::new(r"(?:\.[a-z]+:|\bline\s)(\d+)\b");

/// With Windows line ends, the name of the interpreter and the last word of each line end in a carriage return.
pub fn line_ends(facts: &Facts, member: &Member) -> Option<Finding> {
    let (told, exec) = (member.says(&CARRIAGE_RETURN), member.says(&EXEC));
    let seen = scripts(facts, member).find(|(_, _, text)| {
        text.lines()
            .next()
            .is_some_and(|first| text[first.len()..].starts_with("\r\n"))
    });
    let Some((path, inside, _)) = seen else {
        let finding = Finding::new(
            Kind::LineEnds,
            Likely,
            format!(
                "A script of {} has Windows line ends (CRLF).",
                member.name()
            ),
        );
        return Some(finding.quoting([told?]).fix(
            "Save it with LF line ends, and build the image again if it is in there.",
            None,
        ));
    };
    let line = member
        .complaints
        .iter()
        .find(|line| line.contains(&inside))
        .map(String::as_str)
        .or(told)
        .or(exec);
    let cause = format!(
        "{path}, which {} runs, has Windows line ends (CRLF).",
        member.name()
    );
    let write = facts
        .project
        .as_ref()
        .map(|project| on_project("project.write_file", project).with("path", path));
    Some(
        Finding::new(Kind::LineEnds, Certainty::certain_if(line.is_some()), cause)
            .quoting(line)
            .fix("Write it again with LF line ends, and restart.", write),
    )
}

pub fn cannot_execute(facts: &Facts, member: &Member) -> Option<Finding> {
    let name = member.name();
    let finding = |certainty, cause: String, fix: &str| {
        Finding::new(Kind::CannotExecute, certainty, cause).fix(fix, configure(facts, member))
    };
    let Some(line) = member.says(&EXEC) else {
        let line = member.says(&NO_COMMAND)?;
        let is_fatal =
            member.container.state.exit_code == 127 || member.trouble == Some(Trouble::Erring);
        let cause = format!(
            "The image of {name} has no program {}.",
            NO_COMMAND.pick(line)?
        );
        return Some(
            finding(
                if is_fatal { Certain } else { Possible },
                cause,
                "Correct the command, or use an image that has it.",
            )
            .quoting([line]),
        );
    };
    let found = EXEC.find(line)?;
    let program = found.group("path").unwrap_or("its entrypoint");
    let script = scripts(facts, member).next().map(|(_, _, text)| text);
    let finding = match (found.group("why")?.to_ascii_lowercase().as_str(), script) {
        ("permission denied", _) => finding(
            Certain,
            format!("{program} of {name} is not executable."),
            "Run chmod +x on it, or start it through sh.",
        ),
        ("exec format", Some(text)) if !text.starts_with("#!") => finding(
            Certain,
            format!(
                "{program} of {name} does not begin with #!, or has a byte-order mark before it."
            ),
            "Make #!/bin/sh its first bytes.",
        ),
        ("exec format", _) => finding(
            Likely,
            format!(
                "The image of {name} is built for another processor, or {program} is a script without #!."
            ),
            "Use an image for this host's platform.",
        ),
        (_, Some(text)) => finding(
            Likely,
            format!(
                "{program} asks for the interpreter {}, which the image of {name} lacks.",
                INTERPRETER.pick(text)?
            ),
            "Name one that it has, such as /bin/sh.",
        ),
        _ => finding(
            Likely,
            format!(
                "{program} of {name} exists, and its interpreter does not: it has Windows line ends (CRLF), or names a shell or C library that the image lacks."
            ),
            "Mend that file, and build the image again.",
        ),
    };
    Some(finding.quoting([line]))
}

/// A program that never began leaves no line, and only its exit code tells.
pub fn ended_at_once(facts: &Facts, member: &Member) -> Option<Finding> {
    member
        .trouble
        .filter(|trouble| trouble.has_died() && member.last_error().is_none())?;
    let mounted = scripts(facts, member)
        .next()
        .map(|(path, ..)| format!("{path}, which {} runs,", member.name()));
    let program = mounted.unwrap_or_else(|| format!("The program of {}", member.name()));
    let (what, fix) = match member.container.state.exit_code {
        126 => (
            "is not executable (exit 126)",
            "Run chmod +x on it, or start it through sh.",
        ),
        127 => (
            "is not found (exit 127)",
            "Correct the service's command or entrypoint.",
        ),
        132 => (
            "uses instructions, such as AVX, that this processor lacks (exit 132)",
            "Use an older release, or pass the host's CPU type to the virtual machine.",
        ),
        _ => return None,
    };
    Some(
        Finding::new(Kind::CannotExecute, Likely, format!("{program} {what}."))
            .fix(fix, configure(facts, member)),
    )
}

pub fn data_of_another_version(facts: &Facts, member: &Member) -> Option<Finding> {
    let line = member.says(&OTHER_VERSION)?;
    let store = member
        .container
        .mounts
        .iter()
        .filter(|mount| mount.is_writable)
        .min_by_key(|mount| !mount.destination.starts_with("/var/lib"));
    let place = store
        .map(|mount| format!(" in {}", facts.source_of(member, mount)))
        .unwrap_or_default();
    let cause = format!(
        "The data{place} was written by another major version than {} runs ({}).",
        member.name(),
        member.container.image
    );
    let fix = "Go back to the version that wrote it. To move on, dump the data there and load it into an empty volume.";
    Some(
        Finding::new(Kind::DataVersion, Certain, cause)
            .quoting([line])
            .fix(fix, configure(facts, member)),
    )
}

/// The program refuses a file that is mounted into it.
pub fn bad_config(facts: &Facts, member: &Member) -> Option<Finding> {
    member.trouble.filter(|trouble| trouble.has_died())?;
    let line = member.says(&BAD_SYNTAX)?;
    let is_bound = |path: &&str| {
        member
            .mount_at(path)
            .is_some_and(|mount| mount.host_path.is_some())
            && FILE_NAME.is_in(path)
    };
    let named = paths_in(line).find(is_bound);
    let in_command = || {
        paths_in(member.command.expose())
            .find(is_bound)
            .filter(|_| line.to_ascii_lowercase().contains("config"))
    };
    let inside = named.or_else(in_command)?;
    let mount = member.mount_at(inside)?;
    let below = inside.strip_prefix(&mount.destination)?;
    let number = member
        .says(&LINE_NUMBER)
        .and_then(|line| LINE_NUMBER.pick(line))
        .map(|number| format!(" at line {number}"));
    let cause = format!(
        "{} does not accept {}{below}{}.",
        member.name(),
        facts.source_of(member, mount),
        number.unwrap_or_default()
    );
    let edit = facts
        .path_in_project(member, mount)
        .and_then(|path| edit_file(facts, &format!("{path}{below}")));
    Some(
        Finding::new(
            Kind::BadConfig,
            Certainty::certain_if(named.is_some()),
            cause,
        )
        .quoting([line])
        .fix("Mend the file, and restart.", edit),
    )
}

/// The mounted scripts that a failing member runs: the path in the project, the path inside, and the real text.
fn scripts<'f>(
    facts: &'f Facts,
    member: &'f Member,
) -> impl Iterator<Item = (&'f str, String, &'f str)> {
    facts
        .mounted(member)
        .filter_map(move |(path, inside, mounted)| {
            let Mounted::Text(text) = mounted else {
                return None;
            };
            let file_name = inside.rsplit('/').next()?;
            let is_run = member.command.expose().contains(file_name)
                || member.complaints.iter().any(|line| line.contains(&inside));
            let is_script = text
                .expose()
                .trim_start_matches('\u{feff}')
                .starts_with("#!")
                || path.ends_with(".sh");
            (member.is_failing() && is_run && is_script).then_some((
                path,
                inside,
                text.expose().as_str(),
            ))
        })
}
