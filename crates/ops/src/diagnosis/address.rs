//! Addresses: the one that a log line says could not be reached, and where a container's settings name it.

use std::fmt;
use std::net::IpAddr;

use super::facts::{Facts, Member, Place};
use crate::logs::{Phrase, without_time};

static UNRESOLVED: Phrase = Phrase::new(
    r"ENOTFOUND | EAI_AGAIN | no\ssuch\shost | name\sresolution | name\sor\sservice\snot\sknown | name\sdoes\snot\sresolve
    | host\snot\sfound | (?:not|n't|to)\s(?:be\s)?resolved?\b | translate\shost\sname | unknown\s?(?:\w+\s)*host | bad\saddress
    | getaddrinfo | server\smisbehaving | no\saddress\sassociated | NXDOMAIN",
);
static REFUSED: Phrase = Phrase::new(
    r"connection\s?refused | ECONNREFUSED | (?:could\snot|can't|cannot|failed\sto|unable\sto)\sconnect | connect\scall\sfailed",
);
static NO_ANSWER: Phrase = Phrase::new(
    r"no\sroute\sto\shost | (?:host|network)\s(?:is\s)?unreachable | E(?:HOST|NET)UNREACH | ETIMEDOUT | i/o\stimeout
    | connect\w*\stimed?\s?out | timed\sout.*connecting | timeout\sexpired",
);
/// How widely used clients name the other side, the more specific first. The last is any `host:port`.
static NAMED: [Phrase; 7] = [
    Phrase::new(r#"upstream:?\s"(?:\w+://)?(?<host>[\w.-]+|\[[\da-f:]+\])(?::(?<port>\d+))?"#),
    Phrase::new(
        r#"(?:server\s(?:at|on|host)|host\s?name|bad\saddress|resolve|host=)\s?["'](?<host>[\w.-]+)(?::(?<port>\d+))?["']"#,
    ),
    Phrase::new(
        r"(?:lookup|ENOTFOUND|EAI_AGAIN|UnknownHostException:|resolve\shost:|getaddrinfo\sfor|unknown\shost)\s(?<host>[\w.-]+)",
    ),
    Phrase::new(r"(?<host>[\w.-]+)\scould\snot\sbe\sresolved"),
    Phrase::new(r"connect\w*\sto\s(?<host>[\w.-]+)\s(?:\S+\s)?port\s(?<port>\d+)"),
    Phrase::new(r"\('?(?<host>\d+\.\d+\.\d+\.\d+)(?:\)|',\s(?<port>\d+))"),
    Phrase::new(
        r"(?<host>\[[\da-f:]+\]|::1|\b\d+\.\d+\.\d+\.\d+|\b[a-z][\w.-]*):(?<port>\d{2,5})\b",
    ),
];
static PORT: Phrase = Phrase::new(r"\bport[\s=]+(\d{2,5})\b");
static SOURCE_FILE: Phrase = Phrase::new(
    r"^(?:node|net|line|pid|errno|code)$ | \.(?:go|[cm]?js|ts|py|rb|rs|java|kt|php|c|cc|cpp|cs|ex|erl|lua|conf)$",
);
static ADDRESS_VARIABLE: Phrase =
    Phrase::new(r"HOST|ADDR|SERVER|ENDPOINT|UPSTREAM|BACKEND|BROKER|TARGET|UR[LI]|DSN");

/// An attempt to connect that has failed.
#[derive(Debug, PartialEq)]
pub struct Attempt {
    pub failure: Failure,
    pub address: Option<Address>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Failure {
    Unresolved,
    Refused,
    NoAnswer,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Address {
    pub host: String,
    pub port: Option<u16>,
}

/// A setting that names a host.
pub struct Mention<'f> {
    pub place: Place<'f>,
    pub port: Option<u16>,
    /// The variable that holds the port, where that has its own.
    pub port_variable: Option<&'f str>,
}

impl Attempt {
    pub fn in_line(line: &str) -> Option<Self> {
        let kinds = [
            (&UNRESOLVED, Failure::Unresolved),
            (&NO_ANSWER, Failure::NoAnswer),
            (&REFUSED, Failure::Refused),
        ];
        let (_, failure) = kinds.into_iter().find(|(phrase, _)| phrase.is_in(line))?;
        let line = without_time(line);
        let address = NAMED
            .iter()
            .flat_map(|phrase| phrase.find_all(&line))
            .find_map(|found| {
                let host = found
                    .group("host")
                    .filter(|host| !SOURCE_FILE.is_in(host))?;
                let port = found.group("port").or_else(|| PORT.pick(&line));
                Some(Address {
                    host: host.trim_matches(['[', ']', '.']).to_owned(),
                    port: port.and_then(|port| port.parse().ok()),
                })
            });
        Some(Self { failure, address })
    }
}

impl Address {
    pub fn ip(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }

    pub fn is_loopback(&self) -> bool {
        self.host == "localhost"
            || self
                .ip()
                .is_some_and(|ip| ip.is_loopback() || ip.is_unspecified())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.host)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl<'f> Mention<'f> {
    /// The first setting of the member that uses one of `hosts` as an address, with this port or with none.
    pub fn find(
        facts: &'f Facts,
        member: &'f Member,
        hosts: &[&str],
        port: Option<u16>,
    ) -> Option<Self> {
        let config = &member.container.config;
        let own_port = |variable: &str| {
            let name = variable.replace("HOSTNAME", "PORT").replace("HOST", "PORT");
            let (name, value) = config
                .variables()
                .find(|(other, _)| *other == name && name != variable)?;
            Some((name, value.parse().ok()?))
        };
        let mentions = facts.settings(member).flat_map(|(place, text)| {
            let ports = hosts
                .iter()
                .flat_map(move |host| ports_after(place, text, host));
            ports.map(move |port| {
                let apart = match (place, port) {
                    (Place::Variable(name), None) => own_port(name),
                    _ => None,
                };
                Self {
                    place,
                    port: port.or(apart.map(|(_, port)| port)),
                    port_variable: apart.map(|(name, _)| name),
                }
            })
        });
        let fitting = mentions
            .filter(|mention| port.is_none() || mention.port.is_none() || mention.port == port);
        fitting.min_by_key(|mention| mention.port.is_none())
    }
}

/// For each place where the text uses `host` as an address, the port that follows it.
fn ports_after<'t>(
    place: Place<'t>,
    text: &'t str,
    host: &'t str,
) -> impl Iterator<Item = Option<u16>> + 't {
    let is_of_a_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
    text.match_indices(host).filter_map(move |(start, _)| {
        let (before, after) = (&text[..start], &text[start + host.len()..]);
        // A name before an `@` is a user or a password.
        let is_credential = after.split([' ', '/', '\n']).next().is_some_and(|rest| rest.contains('@'));
        if host.is_empty() || before.ends_with(is_of_a_name) || after.starts_with(is_of_a_name) || is_credential {
            return None;
        }
        let digits = after.strip_prefix(':').and_then(|rest| rest.split(|c: char| !c.is_ascii_digit()).next());
        let port = digits.and_then(|digits| digits.parse().ok());
        let lead = before.trim_end_matches([' ', '"', '\'', '=', ':']);
        let lead = lead.rsplit([' ', '\n', ';']).next().unwrap_or_default().to_ascii_lowercase();
        let is_address = port.is_some()
            || before.ends_with("//")
            || ["@", "host", "-h", "server", "_pass"].iter().any(|word| lead.ends_with(word))
            || matches!(place, Place::Variable(name) if before.is_empty() && ADDRESS_VARIABLE.is_in(name));
        is_address.then_some(port)
    })
}
