//! The rules, and the order in which their findings are told: the first cause before its consequences.

mod calls;
mod deploy;
mod exits;
mod health;
mod logins;
mod mounts;
mod networks;
mod peers;
mod programs;
mod space;
mod variables;

pub use space::NO_SPACE;

use super::facts::{Facts, Member};
use super::finding::{Certainty, Finding};

type Rule = fn(&Facts, &Member) -> Option<Finding>;

const MAX_FINDINGS: usize = 5;

/// Where two rules rest on the same line, the earlier one has the better reading of it.
const RULES: [Rule; 23] = [
    networks::lost_network,
    networks::port_taken,
    exits::stopped,
    exits::out_of_memory,
    programs::data_of_another_version,
    mounts::folder_for_file,
    programs::line_ends,
    programs::cannot_execute,
    programs::ended_at_once,
    space::no_space,
    mounts::read_only,
    mounts::permission,
    mounts::data_in_use,
    logins::refused,
    peers::unreachable,
    variables::missing,
    mounts::wrong_path,
    programs::bad_config,
    exits::limit,
    exits::restart_policy,
    peers::needs_one_that_is_down,
    health::failing_check,
    peers::set_to_a_dead_end,
];

pub fn apply(facts: &Facts) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    for member in &facts.members {
        let of_member = of_member(facts, member);
        findings.extend(of_member.into_iter().map(|mut finding| {
            finding.containers.push(member.name().to_owned());
            finding
        }));
    }
    fold_consequences(&mut findings);
    // An outsider matters only as the cause of what is wrong here.
    findings.retain(|finding| facts.own().any(|member| finding.concerns(member.name())));
    fold_replicas(facts, &mut findings);
    let of_project = deploy::findings(facts, &findings);
    findings.splice(..0, of_project);
    findings.sort_by_key(|finding| {
        (
            finding.certainty,
            std::cmp::Reverse(finding.containers.len().max(1)),
        )
    });
    findings.truncate(MAX_FINDINGS);
    findings
}

fn of_member(facts: &Facts, member: &Member) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    for finding in RULES.iter().filter_map(|rule| rule(facts, member)) {
        let is_told = |earlier: &Finding| {
            earlier.certainty <= finding.certainty.max(Certainty::Likely)
                && (finding.is_a_last_resort()
                    || finding
                        .log
                        .first()
                        .is_some_and(|line| earlier.log.contains(line)))
        };
        if !findings.iter().any(is_told) {
            findings.push(finding);
        }
    }
    findings = variables::explain(facts, member, findings);
    if findings
        .iter()
        .any(|finding| finding.certainty < Certainty::Possible)
    {
        findings.retain(|finding| finding.certainty < Certainty::Possible);
    }
    findings
}

/// What follows from another container's fault is told as a part of that.
fn fold_consequences(findings: &mut Vec<Finding>) {
    let cause_of = |findings: &[Finding], index: usize| {
        let behind = findings[index].behind.as_ref()?;
        (0..findings.len())
            .find(|other| *other != index && findings[*other].containers.contains(behind))
    };
    while let Some((index, cause)) =
        (0..findings.len()).find_map(|index| Some((index, cause_of(findings, index)?)))
    {
        let consequence = findings.remove(index);
        let cause = &mut findings[cause - usize::from(cause > index)];
        cause.facts.push(format!(
            "as a result {} fails",
            consequence.containers.join(" and ")
        ));
        // One line is enough to show how the others suffer.
        if cause.containers.len() == 1 {
            cause.log.extend(consequence.log.into_iter().take(1));
        }
        cause.containers.extend(consequence.containers);
    }
}

/// The replicas of a service fail alike, and are told once.
fn fold_replicas(facts: &Facts, findings: &mut Vec<Finding>) {
    let service = |finding: &Finding| {
        let member = facts.own().find(|member| {
            finding
                .containers
                .first()
                .is_some_and(|name| name == member.name())
        });
        member.map(|member| (member.service(), finding.kind))
    };
    findings.dedup_by(|later, earlier| {
        let is_alike = service(later).is_some()
            && service(later) == service(earlier)
            && later.containers != earlier.containers;
        if is_alike {
            earlier.containers.append(&mut later.containers);
        }
        is_alike
    });
}
