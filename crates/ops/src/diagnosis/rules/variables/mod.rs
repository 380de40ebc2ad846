//! A container joined with its files: variables that are unset, shadowed or changed on the way, and edits that
//! were never deployed. Only names are told.

mod flaws;

use arcane_common::text::listed;
use arcane_secrets::dotenv_value;
use flaws::{Flaw, Variables, similar};

use crate::diagnosis::facts::{Facts, Member};
use crate::diagnosis::finding::Certainty::{self, Likely};
use crate::diagnosis::finding::{Finding, Kind};
use crate::diagnosis::rules::calls::{configure, on_project, set_key};
use crate::logs::{Phrase, is_error};

static LACKS: Phrase = Phrase::new(
    r"missing | not\s(?:been\s)?(?:set|defined|specified|provided) | unset | required | empty | undefined | unbound | must\s | KeyError | specify",
);
static VARIABLE: Phrase = Phrase::new(r"\b((?-i:[A-Z][A-Z\d]*(?:_[A-Z\d]+)+))\b");
static ABOUT_SETTINGS: Phrase =
    Phrase::new(r"config | setting | variable | missing | invalid | required | empty | must\s");

/// The program names a variable that it lacks.
pub fn missing(facts: &Facts, member: &Member) -> Option<Finding> {
    let config = &member.container.config;
    let lines = member
        .complaints
        .iter()
        .filter(|line| member.is_failing() && LACKS.is_in(line));
    let named = lines.flat_map(|line| {
        VARIABLE
            .find_all(line)
            .filter_map(move |found| Some((line, found.first_group()?)))
    });
    let lacking = named.filter(|(_, name)| {
        !name.starts_with("ERR_") && config.variable(name).is_none_or(str::is_empty)
    });
    let (line, name) = lacking.min_by_key(|(_, name)| config.variable(name).is_none())?;
    let is_in_dotenv = facts
        .project_of(member)
        .is_some_and(|project| dotenv_value(project.dotenv.expose(), name).is_some());
    let is_empty = config.variable(name).is_some();
    let finding = |what: &str| {
        let certainty = match is_empty || is_in_dotenv {
            true => Certainty::certain_if(is_error(line)),
            false => {
                Certainty::likely_if(is_error(line) || member.complaints.first() == Some(line))
            }
        };
        Finding::new(
            Kind::UnsetVariable,
            certainty,
            format!("{} needs {name}, which {what}.", member.name()),
        )
        .quoting([line.as_str()])
        .blaming(member, [name])
    };
    if is_in_dotenv && !is_empty {
        let call = set_key(
            facts,
            member,
            &format!("environment.{name}"),
            format!("${{{name}}}"),
        );
        return Some(
            finding(".env sets and the Compose file does not pass on")
                .fix("Add it to the service's environment.", call),
        );
    }
    let alike = similar(name, config.variables().map(|(other, _)| other))
        .filter(|_| !is_empty)
        .map(|other| format!("it has {other}"));
    Some(
        finding(if is_empty {
            "is empty"
        } else {
            "it is not given"
        })
        .facts(alike)
        .fix(format!("Set {name}."), configure(facts, member)),
    )
}

/// Traces each wrong value of `findings` back to the files. With no finding, a flaw there may be the cause itself.
pub fn explain(facts: &Facts, member: &Member, findings: Vec<Finding>) -> Vec<Finding> {
    let mut findings: Vec<Finding> = findings
        .into_iter()
        .map(|finding| traced(facts, finding))
        .collect();
    let Some(variables) = Variables::of(facts, member).filter(|_| member.is_failing()) else {
        return findings;
    };
    let edits = variables.undeployed();
    let explained = findings
        .iter_mut()
        .find(|finding| finding.certainty <= Likely);
    if let Some(finding) = explained {
        let is_told = edits
            .iter()
            .all(|edit| finding.blamed.iter().any(|(_, name)| name == edit));
        finding.facts.extend((!is_told).then(|| {
            format!(
                "its files have edits that were never deployed ({})",
                listed(&edits, 5)
            )
        }));
        return findings;
    }
    let last_error = member.last_error();
    if !edits.is_empty() {
        let cause = format!(
            "The files have changed since {} was created, and a restart does not apply that. It still has the old {}.",
            member.name(),
            listed(&edits, 5)
        );
        let finding = Finding::new(Kind::NotDeployed, Likely, cause).quoting(last_error);
        findings.push(finding.fix(
            "Deploy the project, which recreates it.",
            on_project("project.up", variables.project),
        ));
        return findings;
    }
    let flaws: Vec<Flaw> = variables
        .declared
        .environment
        .keys()
        .filter_map(|name| variables.flaw(name))
        .collect();
    let is_alone = flaws.len() == 1 && last_error.is_none_or(|line| ABOUT_SETTINGS.is_in(line));
    findings.extend(flaws.into_iter().map(|flaw| {
        let is_named = member
            .complaints
            .iter()
            .any(|line| line.contains(&flaw.variable));
        Finding::new(
            flaw.kind,
            Certainty::likely_if(is_named || is_alone),
            flaw.cause,
        )
        .quoting(last_error)
        .fix(flaw.fix, flaw.call)
    }));
    findings
}

/// The finding with the reason why a variable that it blames is wrong. Mending that reason mends the finding.
fn traced(facts: &Facts, mut finding: Finding) -> Finding {
    let flaw = finding.blamed.iter().find_map(|(container, name)| {
        Variables::of(
            facts,
            facts.own().find(|member| member.name() == container)?,
        )?
        .flaw(name)
    });
    match flaw {
        Some(flaw) => {
            finding.cause = format!("{} {}", finding.cause, flaw.cause);
            finding.fix(flaw.fix, flaw.call)
        }
        None => finding,
    }
}
