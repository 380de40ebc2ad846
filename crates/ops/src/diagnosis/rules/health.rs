//! A failing health check, joined with the image's programs and with where the container listens.

use super::calls::configure;
use crate::diagnosis::address::{Attempt, Failure};
use crate::diagnosis::facts::{Facts, Member};
use crate::diagnosis::finding::Certainty::{Certain, Likely, Possible};
use crate::diagnosis::finding::{Finding, Kind};
use crate::diagnosis::listening::Listening;
use crate::logs::Phrase;
use crate::model::HealthStatus;

static NO_PROGRAM: Phrase = Phrase::new(
    r#"(?m) exec:\s"([^"]+)":\s(?:executable\sfile\snot\sfound|stat\s) | ([\w./-]+):\s(?:command\s)?not\sfound$"#,
);
static STATUS: Phrase =
    Phrase::new(r"(?:HTTP/[\d.]+|returned\serror:|ERROR|status(?:\scode)?:?)\s([45]\d\d)\b");
static TOO_SLOW: Phrase = Phrase::new(r"exceeded\stimeout");
static LOCAL_PORT: Phrase = Phrase::new(r"(?:localhost|127\.0\.0\.1|\[::1\]):(\d+)");

pub fn failing_check(facts: &Facts, member: &Member) -> Option<Finding> {
    if member.container.health_status() != Some(HealthStatus::Unhealthy) || !member.runs() {
        return None;
    }
    let output = member.health_output.as_str();
    let (certainty, what, fix) = if let Some(program) = NO_PROGRAM.pick(output) {
        (
            Certain,
            format!(
                "runs {program}, which is not found in its image. The service itself may be well"
            ),
            "Use a program that the image has, such as wget.",
        )
    } else if let Some(status) = STATUS.pick(output) {
        match status {
            "404" => (
                Likely,
                "asks for a path that the service does not have (404)".to_owned(),
                "Ask for one that exists.",
            ),
            "401" | "403" => (
                Likely,
                format!("asks for a page that needs a login ({status})"),
                "Ask for one that needs none.",
            ),
            _ => return None,
        }
    } else if TOO_SLOW.is_in(output) {
        (
            Possible,
            "takes longer than its timeout".to_owned(),
            "Raise its `timeout`, unless the service hangs.",
        )
    } else {
        let address = Attempt::in_line(output)
            .filter(|attempt| attempt.failure == Failure::Refused)?
            .address;
        let listening = Listening::of(facts, member);
        let in_check = || {
            member
                .container
                .config
                .health_check()
                .find_map(|word| LOCAL_PORT.pick(word)?.parse().ok())
        };
        let port: u16 = address
            .as_ref()
            .and_then(|address| address.port)
            .or_else(in_check)?;
        if !listening.ports.is_empty() && !listening.ports.contains(&port) {
            (
                Likely,
                format!(
                    "asks at port {port}, and going by {} the service listens on {}",
                    listening.known_from,
                    listening.ports_in_words()
                ),
                "Use that port.",
            )
        } else if output.contains("::1") {
            (
                Likely,
                "reaches localhost by IPv6, on which the service does not listen".to_owned(),
                "Use 127.0.0.1.",
            )
        } else {
            return None;
        }
    };
    let finding = Finding::new(
        Kind::HealthCheck,
        certainty,
        format!("The health check of {} {what}.", member.name()),
    );
    Some(
        finding
            .quoting(output.lines().last())
            .fix(fix, configure(facts, member)),
    )
}
