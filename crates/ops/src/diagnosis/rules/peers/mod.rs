//! Which peer a container fails to reach, by its errors or else by its settings. `connection` says why.

mod connection;

use connection::{Connection, LOOPBACK, down};

use crate::diagnosis::address::{Address, Attempt, Failure, Mention};
use crate::diagnosis::facts::{Facts, Member};
use crate::diagnosis::finding::Certainty::{self, Likely, Possible};
use crate::diagnosis::finding::{Finding, Kind};
use crate::diagnosis::trouble::Trouble;
use crate::logs::Phrase;

/// A variable for the host of a usual kind of server. Its value is shown wherever variables are.
static SERVER_HOST: Phrase =
    Phrase::new(r"(?:DB|DATABASE|SQL|POSTGRES|MONGO|REDIS|CACHE|BROKER|RABBITMQ)_HOST$");
static PLAIN_NAME: Phrase = Phrase::new(r"^(?:[a-z][a-z\d_-]{0,30}|127\.0\.0\.1)$");

/// A member that works may have failed once, so its errors count only while their cause can still be seen.
pub fn unreachable(facts: &Facts, member: &Member) -> Option<Finding> {
    let explain = |line: &String| {
        let Attempt { failure, address } = Attempt::in_line(line)?;
        let is_named = address.is_some();
        let address =
            address.or_else(|| only_address(facts, member).filter(|_| member.is_failing()))?;
        let mut finding = Connection::new(facts, member, failure, address)?.explain()?;
        finding.log.insert(0, Finding::quote(line));
        if !is_named || !member.is_failing() {
            finding.certainty = finding.certainty.max(Likely);
        }
        let is_lasting = finding.kind != Kind::StaleAddress && finding.certainty < Possible;
        (member.is_failing() || is_lasting).then_some(finding)
    };
    member
        .complaints
        .iter()
        .filter_map(explain)
        .min_by_key(|finding| finding.certainty)
}

/// For a member that fails without naming anyone, or has not said a word since it began to wait for a server.
pub fn set_to_a_dead_end(facts: &Facts, member: &Member) -> Option<Finding> {
    let is_waiting = member.runs()
        && member.log.as_ref().is_some_and(Vec::is_empty)
        && member.container.labels.dependencies().next().is_some();
    let is_named = member
        .complaints
        .iter()
        .any(|line| Attempt::in_line(line).is_some());
    let variables = member
        .container
        .config
        .variables()
        .filter(|_| (member.is_failing() || is_waiting) && !is_named);
    let mut hosts =
        variables.filter(|(name, value)| SERVER_HOST.is_in(name) && PLAIN_NAME.is_in(value));
    hosts.find_map(|(_, host)| {
        let address = Address {
            host: host.to_owned(),
            port: None,
        };
        let mut finding =
            Connection::new(facts, member, Failure::Unresolved, address)?.explain()?;
        finding.certainty =
            Certainty::likely_if(member.is_failing() && member.last_error().is_none());
        let is_plain = matches!(
            finding.kind,
            Kind::UnknownHost | Kind::NoSharedNetwork | Kind::Localhost
        );
        is_plain.then(|| finding.fact("its log does not confirm that it tries"))
    })
}

/// For an error that names nobody: the service that it depends on is down.
pub fn needs_one_that_is_down(facts: &Facts, member: &Member) -> Option<Finding> {
    let needed: Vec<&str> = member
        .container
        .labels
        .dependencies()
        .filter(|_| member.is_failing())
        .collect();
    let is_down = |peer: &&Member| {
        peer.trouble
            .is_some_and(|trouble| trouble != Trouble::Erring)
    };
    let peer = facts
        .own()
        .filter(|peer| needed.contains(&peer.service()))
        .find(is_down)?;
    let mut finding = down(
        facts,
        facts.row(peer)?,
        &format!("{} depends on", member.name()),
    );
    finding.certainty = Likely;
    Some(finding)
}

/// The one other member that the settings name, which an error that names nobody must be about.
fn only_address(facts: &Facts, member: &Member) -> Option<Address> {
    let others = facts
        .members
        .iter()
        .filter(|other| other.service() != member.service());
    let hosts = others
        .flat_map(|other| [other.service(), other.name()])
        .chain(LOOPBACK.into_iter().take(2));
    let mut named = hosts.filter_map(|host| {
        Some(Address {
            port: Mention::find(facts, member, &[host], None)?.port,
            host: host.to_owned(),
        })
    });
    named
        .next()
        .filter(|first| named.all(|other| other.host == first.host))
}
