//! Where a container listens. No read of Arcane's shows its sockets, so this goes by what it says and is told.

use std::collections::BTreeSet;

use super::facts::{Facts, Member, Place};
use crate::logs::{Phrase, is_error, without_time};

static ANNOUNCEMENT: Phrase = Phrase::new(
    r"listen | running\s(?:on|at|mode) | serving | started\s(?:on|at) | bound\sto | socket\screated | socket:.*port",
);
static ANNOUNCED_PORT: Phrase =
    Phrase::new(r#"(?:\bport(?:\(s\))?["'\s=:]+ | [\w\]\s*"]:) (\d{2,5})\b (?:[^.:]|\.?$|\.\s)"#);
/// Many programs print `localhost` as a link whatever they are bound to, so in a log only the numbers count.
static LOOPBACK_IP: Phrase = Phrase::new(r"127\.0\.0\.1 | ::1\b");
static EVERY_ADDRESS: Phrase =
    Phrase::new(r#"0\.0\.0\.0 | \[::\] | ["'](?:::|\*)["'] | \*:\d | ^\*$"#);
/// A flag or a line of a configuration file that says where to listen.
static TOLD: Phrase = Phrase::new(
    r#"(?m) (?: (?:^|\s)(?:-[pb]|--?(?:http[-.]?)?(?:port|listen|bind|addr|host)[\w-]*) | (?:^|[{;]|-c\s)\s*(?:listen|port|bind)[\w-]* )
       [=:\s]+ ["']? (?<where>[\w.:*\[\]]+ (?:[\x20,]+[\d.:*]{7,})*)"#,
);
static TOLD_BY_VARIABLE: Phrase = Phrase::new(
    r"^(?:PG|HTTP_|APP_|WEB_|SERVER_|LISTEN_)?PORT$ | ^(?:HOST|BIND\w*|LISTEN\w*|\w+_BIND\w*)$",
);

pub struct Listening {
    pub ports: BTreeSet<u16>,
    /// What the ports are known from.
    pub known_from: String,
    /// What shows that it takes connections only from within itself.
    pub loopback_only: Option<String>,
}

impl Listening {
    /// The best source wins: the log, the settings, the Compose file, the image.
    pub fn of(facts: &Facts, member: &Member) -> Self {
        let announcements: Vec<_> = (member.last_run().iter())
            .filter(|line| ANNOUNCEMENT.is_in(&line.text) && !is_error(&line.text))
            .map(|line| without_time(&line.text))
            .collect();
        let announced = announcements
            .iter()
            .flat_map(|line| ANNOUNCED_PORT.find_all(line));
        let announced = announced.filter_map(|found| found.first_group()?.parse().ok());

        let told: Vec<(Place, &str)> = facts
            .settings(member)
            .flat_map(|(place, text)| told(place, text))
            .collect();
        let told_port =
            |(_, address): &(Place, &str)| address.rsplit(':').next()?.parse::<u16>().ok();
        let teller = told
            .iter()
            .find(|told| told_port(told).is_some())
            .map(|(place, _)| place.to_string());

        let declared = facts.declared(member).into_iter().flat_map(|service| {
            let exposed = service
                .expose
                .iter()
                .filter_map(|port| port.split('/').next()?.parse().ok());
            exposed.chain(
                service
                    .ports
                    .iter()
                    .filter_map(|port| port.target.try_into().ok()),
            )
        });
        let of_image = facts.row(member).into_iter().flat_map(|row| &row.ports);
        let sources: [(BTreeSet<u16>, String); 4] = [
            (announced.collect(), "its log".to_owned()),
            (
                told.iter().filter_map(told_port).collect(),
                teller.unwrap_or_default(),
            ),
            (declared.collect(), "the Compose file".to_owned()),
            (
                of_image
                    .filter_map(|port| port.private_port.try_into().ok())
                    .collect(),
                "its image".to_owned(),
            ),
        ];
        let (ports, known_from) = sources
            .into_iter()
            .find(|(ports, _)| !ports.is_empty())
            .unwrap_or_default();

        let mut said = announcements
            .iter()
            .map(AsRef::as_ref)
            .chain(told.iter().map(|(_, address)| *address));
        let by_log = announcements
            .iter()
            .any(|line| LOOPBACK_IP.is_in(line))
            .then(|| "its log".to_owned());
        let by_setting = told
            .iter()
            .find(|(_, address)| LOOPBACK_IP.is_in(address) || address.starts_with("localhost"));
        let loopback_only = by_setting.map(|(place, _)| place.to_string()).or(by_log);
        Self {
            ports,
            known_from,
            loopback_only: loopback_only.filter(|_| !said.any(|text| EVERY_ADDRESS.is_in(text))),
        }
    }

    pub fn ports_in_words(&self) -> String {
        Vec::from_iter(self.ports.iter().map(u16::to_string)).join(" and ")
    }
}

/// The addresses and ports at which a setting tells its program to listen.
fn told<'t>(place: Place<'t>, text: &'t str) -> Vec<(Place<'t>, &'t str)> {
    match place {
        Place::Variable(name) => {
            Vec::from_iter(TOLD_BY_VARIABLE.is_in(name).then_some((place, text)))
        }
        _ => TOLD
            .find_all(text)
            .filter_map(|found| Some((place, found.group("where")?)))
            .collect(),
    }
}
