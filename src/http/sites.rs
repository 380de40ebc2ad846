//! The Host and Origin checks, which keep a web page from using a server that its visitor can reach.

use std::net::IpAddr;

use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri};

use super::refusal::Refusal;

const ANY_HOST: &str = "*";

/// What the operator allows besides this machine, in the form that `parse_hosts` and `parse_origins` give.
#[derive(Debug, Clone)]
pub struct Sites {
    pub hosts: Vec<String>,
    pub origins: Vec<String>,
}

impl Sites {
    /// A port is dropped, since a proxy or a published port changes it.
    pub fn parse_hosts(list: &str) -> Result<Vec<String>, String> {
        let parse = |entry| {
            host_name(entry)
                .filter(|name| name == ANY_HOST || !name.contains('*'))
                .ok_or(format!(
                    "{entry:?} is neither a host name, such as mcp.example.com, nor *"
                ))
        };
        entries(list).map(parse).collect()
    }

    pub fn parse_origins(list: &str) -> Result<Vec<String>, String> {
        let parse = |entry| {
            origin(entry)
                .map(|(origin, _)| origin)
                .filter(|origin| !origin.contains('*'))
                .ok_or(format!(
                    "{entry:?} is not an origin such as https://chat.example.com"
                ))
        };
        entries(list).map(parse).collect()
    }

    pub(super) fn check(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let values = |name| {
            headers
                .get_all(name)
                .iter()
                .map(|value| value.to_str().unwrap_or_default())
        };
        let problem = if !headers.contains_key(HOST)
            || !values(HOST).all(|host| self.allows_host(host))
        {
            "This Host is not allowed. The operator can add it to ARCANE_MCP_HTTP_ALLOWED_HOSTS."
        } else if !values(ORIGIN).all(|origin| self.allows_origin(origin)) {
            "This Origin is not allowed. The operator can add it to ARCANE_MCP_HTTP_ALLOWED_ORIGINS."
        } else {
            return Ok(());
        };
        Err(Refusal::new(StatusCode::FORBIDDEN, problem))
    }

    /// DNS rebinding needs a name, so an IP address is always allowed.
    fn allows_host(&self, header: &str) -> bool {
        host_name(header).is_some_and(|name| {
            name == "localhost"
                || address(&name).is_some()
                || self
                    .hosts
                    .iter()
                    .any(|allowed| *allowed == name || allowed == ANY_HOST)
        })
    }

    fn allows_origin(&self, header: &str) -> bool {
        origin(header).is_some_and(|(origin, name)| {
            name == "localhost"
                || address(&name).is_some_and(|address| address.is_loopback())
                || self.origins.contains(&origin)
        })
    }
}

fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split(|c: char| c == ',' || c.is_whitespace())
        .filter(|entry| !entry.is_empty())
}

fn host_name(authority: &str) -> Option<String> {
    let parsed = Authority::try_from(authority)
        .ok()
        .filter(|_| !authority.contains('@'))?;
    Some(parsed.host().to_ascii_lowercase())
}

fn address(name: &str) -> Option<IpAddr> {
    name.trim_matches(['[', ']']).parse().ok()
}

/// An origin as a browser writes it, with no default port, and its host name.
fn origin(text: &str) -> Option<(String, String)> {
    let uri = Uri::try_from(text.to_ascii_lowercase())
        .ok()
        .filter(|uri| uri.path() == "/")?;
    let (scheme, name) = (uri.scheme_str()?, host_name(uri.authority()?.as_str())?);
    let port = match (scheme, uri.port_u16()) {
        ("http", Some(80)) | ("https", Some(443)) | (_, None) => String::new(),
        (_, Some(port)) => format!(":{port}"),
    };
    Some((format!("{scheme}://{name}{port}"), name))
}
