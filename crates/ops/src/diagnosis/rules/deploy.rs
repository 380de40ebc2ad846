//! What keeps a whole project from starting: its files, its last deploy, or a deploy that was never made.

use arcane_catalog::names::split_tag;
use arcane_common::text::listed;

use super::calls::on_project;
use super::networks::{holder_of, port_clash};
use crate::diagnosis::facts::{Facts, FailedDeploy, Project};
use crate::diagnosis::finding::Certainty::{Certain, Likely};
use crate::diagnosis::finding::{Finding, Kind};
use crate::diagnosis::history::{deploy_still_matters, has_only_waited};
use crate::logs::Phrase;
use crate::model::age;
use crate::next::Next;

/// Each layer puts its own words before the error, and the cause comes last.
const QUOTED_END_CHARS: usize = 220;

static PORT: Phrase = Phrase::new(
    r":(\d+)(?:/\w+)?:?\s(?:failed:\sport\sis\salready\sallocated|(?:bind:\s)?address\salready\sin\suse)",
);
static IMAGE: Phrase = Phrase::new(
    r#"(?:pull\simage|manifest\sfor|access\sdenied\sfor|resolve\sreference|no\ssuch\simage:)\s"?([\w./:@-]*\w)"#,
);
static NAME: Phrase = Phrase::new(r#"container\sname\s\\?"/?([\w.-]+)\\?"\sis\salready\sin\suse"#);
static VARIABLE: Phrase = Phrase::new(r"required\svariable\s(\w+)\sis\smissing");
static EXTERNAL: Phrase = Phrase::new(
    r#"(?<kind>network|volume)\s\\?"?(?<name>[\w.-]+)\\?"?\s(?:declared\sas\sexternal|not\sfound)"#,
);

/// What a registry says, what that means, and what mends it.
static PULLS: [(Phrase, &str, &str); 5] = [
    (
        Phrase::new(
            r"no\smatching\smanifest|does\snot\s(?:match|provide)\sthe\sspecified\splatform",
        ),
        "is not built for this host's processor",
        "Use a tag that is.",
    ),
    (
        Phrase::new(r"toomanyrequests|rate\slimit"),
        "was not pulled, because the registry limits how often this host may ask",
        "Wait, or give Arcane a login for the registry.",
    ),
    (
        Phrase::new(r"denied|unauthorized|authentication\srequired|no\sbasic\sauth"),
        "needs a login for its registry, or its name is misspelt",
        "Check the name, and `registry.list`.",
    ),
    (
        Phrase::new(r"manifest\sunknown|not\sfound|no\ssuch\simage"),
        "does not exist, so the pull failed",
        "Name a tag that exists.",
    ),
    (
        Phrase::new(r"dial\stcp|no\ssuch\shost|timeout|x509|tls|HTTP\sresponse\sto\sHTTPS"),
        "was not pulled, because the host cannot reach its registry",
        "Check the registry's name, and the host's way to it.",
    ),
];
/// The same for what Docker or Compose says, with the object in the first group.
static REFUSALS: [(Phrase, Kind, &str, &str); 9] = [
    (
        Phrase::new(r#"exec:\s\\?"([^"\\]+)\\?":\s(?:executable\sfile\snot\sfound|stat\s)"#),
        Kind::CannotExecute,
        "The image has no program {}.",
        "Correct the service's command or entrypoint.",
    ),
    (
        Phrase::new(r#"exec:\s\\?"([^"\\]+)\\?":\s(?:permission\sdenied|is\sa\sdirectory)"#),
        Kind::CannotExecute,
        "{} is not an executable file.",
        "Make it one with chmod +x on the host, or start it through sh. If it is mounted and was missing, Docker has made a folder of it.",
    ),
    (
        Phrase::new(r#"mounting\s\\?"([^"\\]+)\\?".*not\sa\sdirectory"#),
        Kind::FolderForFile,
        "{} is a folder where a file is wanted, or the reverse. Docker makes a folder of a source that is missing.",
        "Remove the folder and put the file there.",
    ),
    (
        Phrase::new(r"bind\ssource\spath\sdoes\snot\sexist:\s(\S+)"),
        Kind::MissingResource,
        "The host has no {} to mount.",
        "Create it, or correct the mount.",
    ),
    (
        Phrase::new(r#"adding\scustom\sdevice\s\\?"([^"\\]+)"#),
        Kind::MissingResource,
        "The host has no device {}.",
        "Attach it, or take it out of `devices`.",
    ),
    (
        Phrase::new(r#"could\snot\sselect\sdevice\sdriver\s\\?"(\w*)"#),
        Kind::MissingResource,
        "Docker on this host has no {} driver for the GPU that is asked for.",
        "Install its container toolkit, or take the reservation out.",
    ),
    (
        Phrase::new(r"env\sfile\s(\S+)\snot\sfound"),
        Kind::InvalidFiles,
        "The env_file {} does not exist.",
        "Create it, or take it out of the Compose file.",
    ),
    (
        Phrase::new(r"unable\sto\sfind\suser\s([\w.-]+)"),
        Kind::CannotExecute,
        "The image has no user {}.",
        "Give `user` as a number.",
    ),
    (
        Phrase::new(r"(pool\soverlaps|address\spools?\b)"),
        Kind::MissingResource,
        "Docker has no free subnet for the project's network.",
        "Choose another subnet, or free one with `network.prune`.",
    ),
];

/// `known` are the findings about single containers, which the deploy may only have run into.
pub fn findings(facts: &Facts, known: &[Finding]) -> Vec<Finding> {
    let Some(project) = &facts.project else {
        return Vec::new();
    };
    let invalid = project.load_error.as_ref().map(|error| {
        Finding::new(Kind::InvalidFiles, Certain, format!("{error}.")).fix(
            "Mend the file, or take its last change back.",
            on_project("project.undo", project),
        )
    });
    let failed = || {
        let deploy = project
            .failed_deploy
            .as_ref()
            .filter(|deploy| still_matters(facts, deploy))?;
        let finding = failed_deploy(facts, project, &deploy.error);
        let is_told = known
            .iter()
            .any(|other| other.kind == finding.kind || has_only_waited(&deploy.error));
        let skipped = deploy
            .error
            .chars()
            .count()
            .saturating_sub(QUOTED_END_CHARS);
        let end: String = (skipped > 0)
            .then_some('…')
            .into_iter()
            .chain(deploy.error.chars().skip(skipped))
            .collect();
        let when = age(facts.now.as_second() - deploy.time.as_second());
        (!is_told).then(|| {
            finding
                .fact(format!("the last deploy failed {when} ago"))
                .quoting([end.as_str()])
        })
    };
    Vec::from_iter(
        invalid
            .or_else(failed)
            .or_else(|| never_deployed(facts, project, known)),
    )
}

fn still_matters(facts: &Facts, deploy: &FailedDeploy) -> bool {
    let is_whole = absent(facts).is_empty() && facts.own().all(|member| member.trouble.is_none());
    let has_started_since = facts
        .own()
        .any(|member| member.container.state.started_at > Some(deploy.time));
    deploy_still_matters(
        &deploy.error,
        facts.now.duration_since(deploy.time),
        is_whole,
        has_started_since,
    )
}

fn failed_deploy(facts: &Facts, project: &Project, error: &str) -> Finding {
    let (edit, up) = (
        on_project("project.edit", project),
        on_project("project.up", project),
    );
    if let Some(port) = PORT.pick(error).and_then(|port| port.parse().ok()) {
        let holder = holder_of(facts, port, "", "");
        if holder.is_none() && error.contains("allocated") && !facts.neighbours.is_empty() {
            return Finding::new(
                Kind::PortTaken,
                Likely,
                format!("Port {port} was taken at the last deploy, and no container holds it now."),
            )
            .fix("Deploy again.", up);
        }
        return port_clash(port, holder).fix("Publish another port, or stop its holder.", edit);
    }
    if let Some(image) = IMAGE.pick(error)
        && let Some((_, meaning, fix)) = PULLS.iter().find(|(phrase, ..)| phrase.is_in(error))
    {
        let alike = facts
            .tags
            .iter()
            .map(|tag| split_tag(tag))
            .filter(|(name, _)| *name == split_tag(image).0);
        let tags: Vec<&str> = alike.map(|(_, tag)| tag).collect();
        return Finding::new(
            Kind::ImageUnavailable,
            Certain,
            format!("The image {image} {meaning}."),
        )
        .facts((!tags.is_empty()).then(|| format!("the host has it as {}", listed(&tags, 5))))
        .fix(*fix, edit);
    }
    if let Some(name) = NAME.pick(error) {
        let owner = facts
            .neighbour(name)
            .map(|row| match row.labels.project.as_str() {
                "" => format!("that one is in no project ({})", row.status),
                project => format!("that one is of project {project} ({})", row.status),
            });
        return Finding::new(
            Kind::NameTaken,
            Certain,
            format!("Another container is already named {name}."),
        )
        .facts(owner)
        .fix(
            "Change `container_name`, or remove the other container.",
            edit,
        );
    }
    if let Some(name) = VARIABLE.pick(error) {
        return Finding::new(
            Kind::UnsetVariable,
            Certain,
            format!("The Compose file requires {name}, which .env does not set."),
        )
        .fix(
            format!("Set {name}."),
            on_project("project.set_env", project),
        );
    }
    if let Some((kind, name)) = EXTERNAL
        .find(error)
        .and_then(|found| found.group("kind").zip(found.group("name")))
    {
        let create = Next::new(if kind.eq_ignore_ascii_case("volume") {
            "volume.create"
        } else {
            "network.create"
        });
        return Finding::new(
            Kind::MissingResource,
            Certain,
            format!("The {kind} {name} does not exist on this host."),
        )
        .fix(
            "Create it, or correct its name, and deploy again.",
            create.with("name", name),
        );
    }
    let refusal = REFUSALS.iter().find_map(|(phrase, kind, cause, fix)| {
        Some(
            Finding::new(*kind, Certain, cause.replace("{}", phrase.pick(error)?))
                .fix(*fix, edit.clone()),
        )
    });
    refusal.unwrap_or_else(|| {
        Finding::new(Kind::DeployFailed, Certain, "The last deploy failed.")
            .fix("Mend what its error names, and deploy again.", up)
    })
}

/// A service that was added to the files of a project that runs.
fn never_deployed(facts: &Facts, project: &Project, known: &[Finding]) -> Option<Finding> {
    let absent = absent(facts);
    let is_told = project.failed_deploy.is_some()
        || known
            .iter()
            .any(|finding| finding.kind == Kind::NotDeployed);
    (!absent.is_empty() && !is_told && facts.own().any(|member| member.runs())).then(|| {
        Finding::new(
            Kind::NotDeployed,
            Likely,
            format!(
                "The files define {}, and no container exists for that.",
                listed(&absent, 5)
            ),
        )
        .fix("Deploy the project.", on_project("project.up", project))
    })
}

/// The services that should have a container and have none.
fn absent(facts: &Facts) -> Vec<&str> {
    let wanted = facts
        .services_without_container()
        .filter(|(_, service)| service.profiles.is_empty());
    wanted.map(|(name, _)| name.as_str()).collect()
}
