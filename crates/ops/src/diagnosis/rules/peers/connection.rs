//! A connection that fails, joined with the peer's state, networks, names, ports and log.

use arcane_common::text::{closest, listed};

use crate::diagnosis::address::{Address, Failure, Mention};
use crate::diagnosis::facts::{Facts, Member, Place};
use crate::diagnosis::finding::Certainty::{self, Certain, Likely, Possible};
use crate::diagnosis::finding::{Finding, Kind};
use crate::diagnosis::listening::Listening;
use crate::diagnosis::rules::calls::{configure, on_container, on_project, replace, set_variable};
use crate::diagnosis::trouble::{Trouble, state_in_words};
use crate::model::{ContainerRow, Status};

pub const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "0.0.0.0"];

pub struct Connection<'f> {
    facts: &'f Facts,
    member: &'f Member,
    /// The container whose network the member is in: mostly itself.
    place: &'f ContainerRow,
    failure: Failure,
    address: Address,
}

impl<'f> Connection<'f> {
    /// Nothing if the host's containers could not be read.
    pub fn new(
        facts: &'f Facts,
        member: &'f Member,
        failure: Failure,
        address: Address,
    ) -> Option<Self> {
        let row = facts.row(member)?;
        let place = row
            .host_config
            .network_owner()
            .map_or(Some(row), |owner| facts.neighbour(owner))?;
        Some(Self {
            facts,
            member,
            place,
            failure,
            address,
        })
    }

    pub fn explain(&self) -> Option<Finding> {
        if self.address.is_loopback() {
            return self.localhost();
        }
        let Some(peer) = self.peer() else {
            return if self.address.ip().is_some() {
                self.unknown_address()
            } else {
                self.unknown_name()
            };
        };
        let seen = self.facts.member(&peer.id);
        if peer.state != Status::Running
            || seen.is_some_and(|seen| seen.trouble == Some(Trouble::Crashed))
        {
            return Some(down(
                self.facts,
                peer,
                &format!("{} cannot reach", self.member.name()),
            ));
        }
        self.no_shared_network(peer)
            .or_else(|| self.not_listening(seen?, peer))
            .or_else(|| Some(self.unexplained(peer.name()).behind(peer.name())))
    }

    /// The container that the address means: in its own project or networks, or else by its exact name.
    fn peer(&self) -> Option<&'f ContainerRow> {
        let host = self.address.host.as_str();
        let is_near = |row: &ContainerRow| self.is_sibling(row) || self.shares_network(row);
        let has_alias = |row: &ContainerRow| {
            self.facts
                .member(&row.id)
                .is_some_and(|seen| seen.container.aliases().any(|alias| alias == host))
        };
        let answers = |row: &&ContainerRow| {
            row.name() == host
                || row.has_address(host)
                || (is_near(row) && (row.labels.service == host || has_alias(row)))
        };
        let all = self.facts.neighbours.iter().filter(answers);
        all.min_by_key(|row| (!is_near(row), row.state != Status::Running))
    }

    fn localhost(&self) -> Option<Finding> {
        let mode = &self.facts.row(self.member)?.host_config;
        if mode.network_mode == "host" || mode.network_owner().is_some() {
            return None;
        }
        let mention = self.mention(&LOOPBACK);
        let port = self
            .address
            .port
            .or(mention.as_ref().and_then(|mention| mention.port));
        let serves = |other: &&Member| {
            let mut ports = self.facts.row(other).into_iter().flat_map(|row| &row.ports);
            match port {
                Some(port) => {
                    Listening::of(self.facts, other).ports.contains(&port)
                        || ports.any(|held| held.public_port == i64::from(port))
                }
                None => {
                    mention.is_some()
                        && self
                            .member
                            .container
                            .labels
                            .dependencies()
                            .eq([other.service()])
                }
            }
        };
        let server = self
            .facts
            .own()
            .filter(|other| other.service() != self.member.service())
            .find(serves)?;
        let (name, service) = (self.member.name(), server.service());
        let setting = mention.as_ref().map_or(
            format!("{name} looks for {service} at localhost"),
            |mention| {
                format!(
                    "{} points at localhost",
                    mention.place.in_words_of(self.member)
                )
            },
        );
        let call = mention
            .as_ref()
            .map_or(configure(self.facts, self.member), |mention| {
                let mut settings = self
                    .facts
                    .settings(self.member)
                    .filter(|(place, _)| *place == mention.place);
                let old = settings
                    .find_map(|(_, text)| LOOPBACK.into_iter().find(|host| text.contains(host)))?;
                replace(self.facts, self.member, mention.place, old, service)
            });
        let cause = format!(
            "{setting}, which in a container is that container itself. The server is {service}."
        );
        let finding = Finding::new(
            Kind::Localhost,
            Certainty::certain_if(mention.is_some() && port.is_some()),
            cause,
        );
        Some(
            finding
                .blaming(
                    self.member,
                    mention.and_then(|mention| mention.place.variable()),
                )
                .fix(format!("Use {service} as the host."), call),
        )
    }

    fn unknown_name(&self) -> Option<Finding> {
        let (host, name) = (self.address.host.as_str(), self.member.name());
        if let Some(project) = self
            .facts
            .project_of(self.member)
            .filter(|project| project.services.contains_key(host))
        {
            let finding = Finding::new(
                Kind::NotDeployed,
                Certain,
                format!("{name} needs the service {host}, which has no container."),
            );
            return Some(finding.fix("Deploy the project.", on_project("project.up", project)));
        }
        if host.ends_with(".docker.internal") && self.failure == Failure::Unresolved {
            let finding = Finding::new(
                Kind::UnknownHost,
                Likely,
                format!("Docker on Linux does not know {host} unless it is told."),
            );
            return Some(finding.fix(
                format!("Add {host}:host-gateway to `extra_hosts`."),
                configure(self.facts, self.member),
            ));
        }
        if self.failure != Failure::Unresolved || host.contains('.') {
            return Some(
                self.unexplained(&self.address.to_string())
                    .fact("that is no container of this host"),
            );
        }
        let others = self
            .facts
            .neighbours
            .iter()
            .filter(|row| row.id != self.member.container.id);
        let near = others.filter(|row| self.is_sibling(row) || self.shares_network(row));
        let names: indexmap::IndexSet<&str> = near.map(name_of).collect();
        let names = closest(host, names.into_iter(), usize::MAX);
        let mention = self.mention(&[host]);
        let asker = mention.as_ref().map_or(name.to_owned(), |mention| {
            mention.place.in_words_of(self.member)
        });
        let known = match names.is_empty() {
            true => "It is alone there.".to_owned(),
            false => format!("The names there are: {}.", listed(&names, 6)),
        };
        let call = mention
            .as_ref()
            .zip(names.first())
            .and_then(|(mention, new)| replace(self.facts, self.member, mention.place, host, new));
        let finding = Finding::new(
            Kind::UnknownHost,
            Certain,
            format!(
                "{asker} names the host {host}, and no container in its networks has that name. {known}"
            ),
        );
        let finding = finding.blaming(
            self.member,
            mention.and_then(|mention| mention.place.variable()),
        );
        Some(finding.fix(
            "Use the name of the service that is meant, or join its network.",
            call.or(configure(self.facts, self.member)),
        ))
    }

    /// A program such as nginx looks a name up once, and Docker gives addresses anew at each start.
    fn unknown_address(&self) -> Option<Finding> {
        let (name, host) = (self.member.name(), self.address.host.as_str());
        if let Some(mention) = self.mention(&[host]) {
            let finding = self
                .unexplained(&self.address.to_string())
                .blaming(self.member, mention.place.variable());
            return Some(finding.fact(format!(
                "{} holds that address, which no container has",
                mention.place
            )));
        }
        let is_named = |peer: &&Member| {
            self.mention(&[peer.service(), peer.name()])
                .is_some_and(|mention| {
                    mention.port.is_some()
                        || self.address.port.is_none()
                        || self.address.port == Some(80)
                })
        };
        let has_moved = |peer: &&Member| {
            !peer.runs() || peer.container.state.started_at > self.member.container.state.started_at
        };
        let peer = self.facts.members.iter().filter(is_named).find(has_moved)?;
        if !peer.runs() {
            return Some(down(
                self.facts,
                self.facts.row(peer)?,
                &format!("{name} cannot reach"),
            ));
        }
        let cause = format!(
            "{name} still uses the address that {} had before it was last started.",
            peer.name()
        );
        let finding = Finding::new(Kind::StaleAddress, Likely, cause)
            .fact(format!("no container has {host} now"));
        Some(finding.fix(
            "Restart it, so that it looks the name up again.",
            on_container("container.restart", name),
        ))
    }

    fn no_shared_network(&self, peer: &ContainerRow) -> Option<Finding> {
        let (name, other) = (self.member.name(), peer.name());
        let owner = peer
            .host_config
            .network_owner()
            .and_then(|owner| self.facts.neighbour(owner));
        let cause = match owner {
            Some(owner) if owner.id == self.place.id => format!(
                "{name} and {other} share one network, in which they reach each other as localhost."
            ),
            Some(owner) => format!(
                "{other} uses the network of {0}, so it is reached as {0}, and not by its own name.",
                name_of(owner)
            ),
            None if self.shares_network(peer)
                || (self.address.ip().is_some() && self.failure == Failure::Refused) =>
            {
                return None;
            }
            None => format!(
                "{name} and {} share no network in which names are known.",
                name_of(peer)
            ),
        };
        let networks = |row: &ContainerRow| listed(&Vec::from_iter(row.network_names()), 5);
        let finding = Finding::new(
            Kind::NoSharedNetwork,
            Certainty::certain_if(self.is_sibling(peer)),
            cause,
        )
        .fact(format!("{name} is in {}", networks(self.place)))
        .fact(format!("{other} is in {}", networks(owner.unwrap_or(peer))));
        let fix = if owner.is_some() {
            "Use that name."
        } else {
            "Add one of them to a network of the other."
        };
        Some(finding.fix(fix, configure(self.facts, self.member)))
    }

    fn not_listening(&self, peer: &Member, row: &ContainerRow) -> Option<Finding> {
        if self.failure != Failure::Refused {
            return None;
        }
        let (listening, service) = (Listening::of(self.facts, peer), name_of(row));
        let mention = self.mention(&[&self.address.host, service, row.name()]);
        let port = self
            .address
            .port
            .or(mention.as_ref().and_then(|mention| mention.port));
        let wrong =
            port.filter(|port| !listening.ports.is_empty() && !listening.ports.contains(port));
        let Some(port) = wrong else {
            let cause = format!(
                "{} listens only on its own loopback address, which no other container can reach.",
                peer.name()
            );
            let finding = Finding::new(Kind::LoopbackOnly, Likely, cause)
                .fact(format!("{} says so", listening.loopback_only?));
            return Some(finding.fix("Have it listen on 0.0.0.0.", configure(self.facts, peer)));
        };
        let published = row
            .ports
            .iter()
            .find(|held| held.public_port == i64::from(port));
        let right = published.map_or(listening.ports_in_words(), |held| {
            held.private_port.to_string()
        });
        let asker = mention
            .as_ref()
            .map_or(self.member.name().to_owned(), |mention| {
                mention
                    .port_variable
                    .map_or(mention.place, Place::Variable)
                    .in_words_of(self.member)
            });
        let call = mention
            .as_ref()
            .filter(|_| right.parse::<u16>().is_ok())
            .and_then(|mention| match mention.port_variable {
                Some(variable) => set_variable(self.facts, self.member, variable, &right),
                None => mention.port.and_then(|_| {
                    replace(
                        self.facts,
                        self.member,
                        mention.place,
                        &format!(":{port}"),
                        &format!(":{right}"),
                    )
                }),
            });
        let cause = format!("{asker} uses port {port} of {service}, which listens on {right}.");
        let finding = Finding::new(
            Kind::WrongPort,
            Certainty::certain_if(published.is_some() || listening.known_from == "its log"),
            cause,
        )
        .fact(format!("that is known from {}", listening.known_from))
        .facts(published.map(|_| {
            format!("{port} is published on the host, and does not count between containers")
        }))
        .blaming(
            self.member,
            mention.and_then(|mention| mention.port_variable.or(mention.place.variable())),
        );
        Some(finding.fix(
            format!("Use port {right}."),
            call.or(configure(self.facts, self.member)),
        ))
    }

    fn unexplained(&self, peer: &str) -> Finding {
        let what = match self.failure {
            Failure::Unresolved => "cannot look up",
            Failure::Refused => "is refused by",
            Failure::NoAnswer => "gets no answer from",
        };
        let test = on_container("container.exec", self.member.name());
        Finding::new(
            Kind::Unreachable,
            Possible,
            format!(
                "{} {what} {peer}, and nothing that can be read says why.",
                self.member.name()
            ),
        )
        .fix("Try the connection from inside.", test)
    }

    fn mention(&self, hosts: &[&str]) -> Option<Mention<'f>> {
        Mention::find(self.facts, self.member, hosts, self.address.port)
    }

    fn is_sibling(&self, row: &ContainerRow) -> bool {
        !row.labels.project.is_empty() && row.labels.project == self.member.container.labels.project
    }

    /// Docker's default network and the host's know no names.
    fn shares_network(&self, row: &ContainerRow) -> bool {
        let mut own = self
            .place
            .network_names()
            .filter(|network| !["bridge", "host", "none"].contains(network));
        own.any(|network| row.network_names().any(|other| other == network))
    }
}

/// `subject` is the start of the sentence, up to the peer's name.
pub fn down(facts: &Facts, peer: &ContainerRow, subject: &str) -> Finding {
    let seen = facts.member(&peer.id);
    let state = seen.map_or(peer.status.clone(), |seen| state_in_words(&seen.container));
    let finding = Finding::new(
        Kind::PeerDown,
        Certain,
        format!("{subject} {}, which is not working.", peer.name()),
    )
    .fact(format!("its state: {state}"))
    .quoting(seen.and_then(Member::last_error))
    .behind(peer.name());
    match seen.is_some_and(Member::is_failing) {
        true => finding.fix(
            "Mend that one first.",
            on_container("container.logs", peer.name()),
        ),
        false => finding.fix("Start it.", on_container("container.start", peer.name())),
    }
}

/// The name by which other containers would call it.
fn name_of(row: &ContainerRow) -> &str {
    if row.labels.service.is_empty() {
        row.name()
    } else {
        &row.labels.service
    }
}
