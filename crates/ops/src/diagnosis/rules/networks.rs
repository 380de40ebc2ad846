//! A port with its holder, and a shared network with its owner.

use super::calls::{configure, on_container, on_project};
use crate::diagnosis::facts::{Facts, Member};
use crate::diagnosis::finding::Certainty::{Certain, Likely};
use crate::diagnosis::finding::{Finding, Kind};
use crate::diagnosis::listening::Listening;
use crate::diagnosis::trouble::Trouble;
use crate::logs::{Phrase, without_time};
use crate::model::{ContainerRow, Status};

static IN_USE: Phrase = Phrase::new(r"address\s(?:already\s)?in\suse | EADDRINUSE");
static PORT: Phrase = Phrase::new(r"(?:[\d\]:\s]:|\bport\s)(\d{2,5})\b");

/// A container that joins another's network keeps the one that it found, which ends with that run of its owner.
pub fn lost_network(facts: &Facts, member: &Member) -> Option<Finding> {
    let reference = facts
        .row(member)?
        .host_config
        .network_owner()
        .filter(|_| member.is_failing() || member.runs())?;
    let name = member.name();
    let Some(owner) = facts.neighbour(reference) else {
        let recreate = facts
            .project_of(member)
            .map(|project| on_project("project.up", project).with("forceRecreate", true));
        return Some(
            Finding::new(Kind::LostNetwork, Certain, format!("{name} uses the network of a container that has since been removed or recreated."))
                .fix("Recreate it, so that it joins the new one.", recreate),
        );
    };
    let cause = |what: &str| format!("{name} uses the network of {}, which {what}.", owner.name());
    if owner.state != Status::Running {
        let finding =
            Finding::new(Kind::LostNetwork, Certain, cause("does not run")).behind(owner.name());
        return Some(finding.fix(
            format!("Start it, and then restart {name}."),
            on_container("container.start", owner.name()),
        ));
    }
    let is_stale =
        facts.member(&owner.id)?.container.state.started_at > member.container.state.started_at;
    (is_stale && member.runs()).then(|| {
        Finding::new(
            Kind::LostNetwork,
            Certain,
            cause("was restarted after it, so it is left with a dead network"),
        )
        .quoting(member.complaints.first().map(String::as_str))
        .fix(
            "Restart it after every restart of that one.",
            on_container("container.restart", name),
        )
    })
}

pub fn port_taken(facts: &Facts, member: &Member) -> Option<Finding> {
    let fix = "Use another port, or stop its holder.";
    if let Some(line) = member.says(&IN_USE) {
        let port = PORT
            .pick(&without_time(line))
            .and_then(|port| port.parse().ok());
        let port = port.or_else(|| {
            Listening::of(facts, member)
                .ports
                .first()
                .map(|port| i64::from(*port))
        })?;
        let mode = &facts.row(member)?.host_config;
        let finding = match mode
            .network_owner()
            .and_then(|owner| facts.neighbour(owner))
        {
            Some(owner) => Finding::new(
                Kind::PortTaken,
                Likely,
                format!(
                    "Port {port} is taken in the network that {} shares with {}.",
                    member.name(),
                    owner.name()
                ),
            ),
            None if mode.network_mode == "host" => port_clash(port, holder_of(facts, port, "", ""))
                .fact(format!("{} uses the host's network", member.name())),
            None => return None,
        };
        return Some(finding.quoting([line]).fix(fix, configure(facts, member)));
    }
    let mut wanted = facts
        .declared(member)
        .filter(|_| {
            matches!(
                member.trouble,
                Some(Trouble::NeverStarted | Trouble::Failed)
            )
        })?
        .ports
        .iter();
    wanted.find_map(|wanted| {
        let port = wanted.published.parse().ok()?;
        let holder = holder_of(facts, port, &wanted.protocol, &wanted.host_ip)?;
        let finding = port_clash(port, Some(holder)).fact(format!(
            "{} publishes it too, and cannot start",
            member.name()
        ));
        Some(finding.fix(fix, configure(facts, member)))
    })
}

/// The running container that publishes a port of the host. An empty protocol or address stands for any.
pub fn holder_of<'f>(
    facts: &'f Facts,
    port: i64,
    protocol: &str,
    address: &str,
) -> Option<&'f ContainerRow> {
    let is_any = |address: &str| ["", "0.0.0.0", "::"].contains(&address);
    facts
        .neighbours
        .iter()
        .filter(|row| row.state.is_up())
        .find(|row| {
            row.ports.iter().any(|held| {
                held.public_port == port
                    && (protocol.is_empty() || held.protocol == protocol)
                    && (is_any(address) || is_any(&held.ip) || held.ip == address)
            })
        })
}

pub fn port_clash(port: i64, holder: Option<&ContainerRow>) -> Finding {
    let holder = holder.map_or(
        "a program of the host, or a container in the host's network",
        ContainerRow::name,
    );
    Finding::new(
        Kind::PortTaken,
        Certain,
        format!("Port {port} of the host is held by {holder}."),
    )
}
