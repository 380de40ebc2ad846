//! Tells Arcane's failures apart and gives each its next step.

use std::time::Duration;

use serde_json::Value;

use crate::Request;
use arcane_common::json::Json;
use arcane_common::{Error, Fault, Untrusted};

const MAX_CAUSE_CHARS: usize = 200;

/// Arcane reports a dead daemon under 404 and 500 alike, so only the wording tells.
const DEAD_DAEMON: [&str; 7] = [
    "failed to connect to docker",
    "failed to create docker client",
    "failed to negotiate docker api version",
    "cannot connect to the docker daemon",
    "failed to connect to the docker api",
    "error during connect",
    "permission denied while trying to connect",
];

const OFFLINE_HOST: [&str; 5] = [
    "agent is not connected",
    "proxy request failed",
    "failed to proxy request",
    "invalid proxy target url",
    "environment is disabled",
];

/// Arcane also answers 403 to these, where no permission would help.
const FORBIDDEN_PATH: [&str; 5] = [
    "symlink",
    "workspace path",
    "project configuration",
    "outside project directory",
    "managed by git sync",
];

/// An error status with Arcane's JSON body.
pub(crate) fn from_reply(request: &Request, status: u16, body: &Value) -> Error {
    let said = explanation(body);
    let lower = said.to_lowercase();
    let is_offline = OFFLINE_HOST.iter().any(|phrase| lower.contains(phrase));
    let was_never_relayed = ["not connected", "dial ", "invalid proxy", "disabled"]
        .iter()
        .any(|text| lower.contains(text));
    let is_from_arcane = !body["detail"].is_null() || !body["success"].is_null();
    let error = match status {
        _ if is_offline && request.writes && !was_never_relayed => unknown_outcome("The link to the host broke"),
        _ if lower.contains("environment is disabled") => host_disabled(),
        _ if is_offline => Error::new(Fault::HostOffline, "The host is offline")
            .hint("Check that the host is enabled and that its Arcane agent runs; `environment.list` shows each status."),
        _ if is_dead_daemon(&lower) || (status == 404 && lower.contains("connection refused")) => dead_daemon(),
        401 if is_wrong_password(&said) => Error::new(Fault::Failed, "Arcane refused the request")
            .hint("Ask the user for the right password; do not guess."),
        401 => Error::new(Fault::Credential, "Arcane rejected the credential")
            .hint("Check ARCANE_API_KEY, or the login. A key may have expired or been deleted."),
        403 if FORBIDDEN_PATH.iter().any(|phrase| lower.contains(phrase)) => {
            Error::new(Fault::Failed, "Arcane does not allow that path")
        }
        403 if lower.contains("password change required") => Error::new(Fault::Credential, "The account must change its password")
            .hint("Change it in Arcane, or use an API key."),
        403 if body["code"] == "feature_disabled" => Error::new(Fault::Unsupported, "That feature is switched off in Arcane"),
        403 => Error::new(Fault::Permission, "The credential lacks a permission")
            .hint("Grant that permission to the key or its owner in Arcane. Retrying will not help."),
        404 if lower.starts_with("api endpoint not found") || (lower == "not found" && body["detail"].is_null()) => {
            no_route()
        }
        405 => no_route(),
        502 if lower.contains("agent must be upgraded") || lower.contains("rejected the manager's credentials") => {
            Error::new(Fault::HostOffline, "The manager cannot use this host")
                .hint("Upgrade the host's Arcane agent, or enrol it again.")
        }
        409 if lower.contains("swarm mode is not enabled") => Error::new(Fault::SwarmOff, "Swarm is off on this host")
            .hint("Pass the `environmentId` of a swarm manager, or use the project and container actions."),
        404 => not_found(),
        500 if lower.contains("no such container") => not_found(),
        502.. if !is_from_arcane => from_gateway(request, status, "its own message"),
        504 if request.writes => unknown_outcome("Arcane gave up waiting for the host"),
        400 | 422 => Error::new(Fault::Failed, "Arcane refused the request").hint("Correct the arguments and try again."),
        _ => Error::new(Fault::Failed, format!("Arcane answered {status}")),
    };
    error.said(said).with_status(status)
}

/// A failure that Arcane reports under HTTP 200, in a body or a stream.
pub fn reported(said: &str) -> Error {
    let lower = said.to_lowercase();
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let error = if lower.contains("cancelled by user") {
        Error::new(Fault::Cancelled, "The work was cancelled")
            .hint("What had already been done stays as it is.")
    } else if is_dead_daemon(&lower) {
        dead_daemon()
    } else if has(&[
        "manifest unknown",
        "pull access denied",
        "repository does not exist",
    ]) {
        Error::new(Fault::Failed, "An image could not be pulled").hint(
            "Check the image's name and tag, and that `registry.list` has a login for a private registry.",
        )
    } else {
        Error::new(Fault::Failed, "Arcane reports a failure")
    };
    error.said(said)
}

/// An answer that is not Arcane's JSON: a proxy's page, a login form, a redirect.
pub(crate) fn from_foreign(
    request: &Request,
    status: u16,
    is_html: bool,
    location: Option<&str>,
) -> Error {
    let kind = if is_html {
        "an HTML page"
    } else {
        "something other than JSON"
    };
    let error = match (status, location) {
        (300..=399, Some(location)) => {
            // The query of a login redirect can hold a token.
            let place = location.split(['?', '#']).next().unwrap_or_default();
            Error::new(Fault::NotArcane, "ARCANE_URL redirects, perhaps to a login page, and redirects are never followed")
                .said(place)
                .hint("Use Arcane's final address. Behind an access proxy, put its service token in ARCANE_HEADERS.")
        }
        (500.., _) => from_gateway(request, status, kind),
        (404 | 405, _) if !is_html => no_route(),
        (413, _) => Error::new(Fault::Failed, "A proxy refused the request as too large.")
            .hint("Raise its body limit."),
        _ => Error::new(
            Fault::NotArcane,
            format!("ARCANE_URL answered {status} with {kind}, not as Arcane's API does."),
        )
        .hint(
            "Check the address. If a login page stands in front of Arcane, put its token in ARCANE_HEADERS.",
        ),
    };
    error.with_status(status)
}

/// A 429, from Arcane or from a proxy.
pub(crate) fn throttled(retry_after: Option<Duration>) -> Error {
    let pause = retry_after.map_or("a minute".to_owned(), |pause| format!("{pause:?}"));
    Error::new(
        Fault::RateLimited,
        "Arcane, or a proxy in front of it, is limiting requests.",
    )
    .hint(format!("Wait {pause}, then try again."))
    .with_status(429)
}

/// Whether a 401 is about a password in the request's arguments, and not about our credential.
pub(crate) fn is_wrong_password(said: &str) -> bool {
    said.to_lowercase().contains("password is incorrect")
}

/// No answer, or only part of one.
pub(crate) fn from_transport(request: &Request, address: &str, error: reqwest::Error) -> Error {
    let is_connect = error.is_connect();
    // The URL is left out, because its query holds the caller's arguments.
    let said = chain(&error.without_url());
    let is_tls = ["certificate", "tls", "handshake", "corrupt message"]
        .iter()
        .any(|word| said.to_lowercase().contains(word));
    let error = if is_connect && is_tls {
        Error::new(Fault::Tls, format!("TLS with {address} failed")).hint(
            "For a private CA set ARCANE_CA_FILE. If Arcane serves plain HTTP, use http:// in ARCANE_URL.",
        )
    } else if is_connect {
        Error::new(
            Fault::Unreachable,
            format!("Arcane cannot be reached at {address}"),
        )
        .hint("Check that Arcane runs and that ARCANE_URL is right. Nothing was sent.")
    } else if request.writes {
        unknown_outcome("The connection to Arcane broke")
    } else {
        Error::new(Fault::Unreachable, "The connection to Arcane broke")
            .hint("Try again; Arcane may be restarting.")
    };
    error.said(said)
}

pub fn timed_out(request: &Request, after: Duration) -> Error {
    let cause = format!("No answer came within {after:?}");
    if request.writes {
        return unknown_outcome(&cause);
    }
    Error::new(Fault::Timeout, format!("{cause}."))
        .hint("The host or Arcane may be stuck. ARCANE_MCP_TIMEOUT sets the wait.")
}

pub(crate) fn cut_off(request: &Request) -> Error {
    if request.writes {
        return unknown_outcome("Arcane's reply was cut off");
    }
    Error::new(
        Fault::Unreachable,
        "Arcane's reply was cut off, or is not valid JSON.",
    )
    .hint("Try again.")
}

pub fn unknown_outcome(cause: &str) -> Error {
    Error::new(
        Fault::OutcomeUnknown,
        format!("{cause}, so the outcome is unknown and the work may be going on."),
    )
    .hint("Do not repeat the call before you have checked the object's state, or `activity.list`.")
}

/// Why a host gave no answer, in a few words.
pub fn host_failure(error: &Error) -> Untrusted {
    Untrusted::new(match error.fault() {
        Fault::HostDisabled => "disabled",
        Fault::HostOffline => "offline",
        Fault::DaemonDown => "Docker daemon unreachable",
        Fault::SwarmOff => "swarm is off",
        _ => return error.cause().at_most(MAX_CAUSE_CHARS),
    })
}

/// An error with all its causes.
pub(crate) fn chain(error: &dyn std::error::Error) -> String {
    let causes: Vec<String> = std::iter::successors(Some(error), |error| error.source())
        .map(ToString::to_string)
        .collect();
    causes.join(": ")
}

/// The message of any of Arcane's error shapes. The `value` of a field error echoes the request, and stays out.
pub(crate) fn explanation(body: &Value) -> String {
    let paths = [
        "detail",
        "message",
        "data.error",
        "error",
        "data.message",
        "title",
    ];
    let message = paths
        .iter()
        .map(|path| body.text(path))
        .find(|text| !text.is_empty());
    let fields = body
        .list("errors")
        .iter()
        .chain(body.list("data.errors"))
        .map(|error| match error.as_str() {
            Some(text) => text.to_owned(),
            None => format!("{} {}", error.text("location"), error.text("message"))
                .trim()
                .to_owned(),
        });
    message
        .map(str::to_owned)
        .into_iter()
        .chain(fields)
        .collect::<Vec<_>>()
        .join("; ")
}

fn from_gateway(request: &Request, status: u16, kind: &str) -> Error {
    let cause = format!("A proxy answered {status} with {kind} in Arcane's place");
    if request.writes {
        return unknown_outcome(&cause);
    }
    Error::new(Fault::Unreachable, format!("{cause}."))
        .hint("Arcane may be down or restarting. Try again shortly.")
}

fn is_dead_daemon(lower: &str) -> bool {
    DEAD_DAEMON.iter().any(|phrase| lower.contains(phrase))
}

fn dead_daemon() -> Error {
    Error::new(Fault::DaemonDown, "Docker is down on this host").hint(
        "The Docker daemon could not be reached, so the object may well exist. Start Docker on that host.",
    )
}

fn not_found() -> Error {
    Error::new(Fault::NotFound, "Not found")
        .hint("Check the name and the `environmentId` with the domain's list action.")
}

fn no_route() -> Error {
    Error::new(Fault::NoRoute, "Arcane has no such route")
        .hint("The host may run an older Arcane; see `environment.version`.")
}

pub fn host_disabled() -> Error {
    Error::new(Fault::HostDisabled, "The host is disabled in Arcane.")
        .hint("`environment.update {environmentId, enabled}` switches it on again.")
}
