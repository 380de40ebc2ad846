//! This server as an OAuth resource: what the operator has set, and what clients are told of it (RFC 9728).

use std::net::IpAddr;

use axum::http::header::ACCESS_CONTROL_ALLOW_ORIGIN;
use axum::routing::get;
use axum::{Json, Router};
use reqwest::{Certificate, Url};
use serde_json::json;

const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

#[derive(Clone)]
pub struct OAuthOptions {
    /// Exactly as tokens name it.
    pub issuer: String,
    /// Where callers reach this server, without `/mcp` or a trailing slash.
    pub public_url: String,
    /// What a token must be meant for, if that is not the endpoint's URL.
    pub audience: Option<String>,
    pub scopes: Vec<String>,
    /// Trusted besides the system's.
    pub authorities: Vec<Certificate>,
}

impl OAuthOptions {
    pub fn parse_issuer(text: &str) -> Result<String, String> {
        bare_url(text).map(|_| text.to_owned())
    }

    pub fn parse_public_url(text: &str) -> Result<String, String> {
        let url = bare_url(text)?;
        let url = url.as_str().trim_end_matches('/');
        // `https://mcp` is a host, and has no path to take off.
        let base = url.strip_suffix("/mcp").filter(|base| !base.ends_with('/'));
        Ok(base.unwrap_or(url).to_owned())
    }

    pub fn parse_scopes(list: &str) -> Result<Vec<String>, String> {
        let scopes = list.split(|c: char| c == ',' || c.is_whitespace());
        let parse = |scope: &str| match scope
            .chars()
            .all(|c| c.is_ascii_graphic() && !"\"\\".contains(c))
        {
            true => Ok(scope.to_owned()),
            false => Err(format!("{scope:?} is not a scope")),
        };
        scopes
            .filter(|scope| !scope.is_empty())
            .map(parse)
            .collect()
    }

    /// The endpoint's URL, which clients name when they ask for a token.
    pub fn resource(&self) -> String {
        format!("{}/mcp", self.public_url)
    }

    /// What follows the realm in a 401's challenge.
    pub(super) fn challenge(&self) -> String {
        let metadata = format!(
            r#", resource_metadata="{}{METADATA_PATH}/mcp""#,
            self.public_url
        );
        match self.scopes.join(" ") {
            scopes if scopes.is_empty() => metadata,
            scopes => format!(r#"{metadata}, scope="{scopes}""#),
        }
    }

    /// Clients look with and without the endpoint's path, which a proxy may have lengthened.
    pub(super) fn metadata_routes(&self) -> Router {
        let mut metadata = json!({
            "resource": self.resource(),
            "resource_name": "arcane-mcp",
            "authorization_servers": [self.issuer],
            "bearer_methods_supported": ["header"],
        });
        if !self.scopes.is_empty() {
            metadata["scopes_supported"] = json!(self.scopes);
        }
        let answer = get(async move || ([(ACCESS_CONTROL_ALLOW_ORIGIN, "*")], Json(metadata)));
        Router::new()
            .route(METADATA_PATH, answer.clone())
            .route(&format!("{METADATA_PATH}/{{*endpoint}}"), answer)
    }
}

/// Whether nobody on the way can read or change what travels to this URL.
pub(super) fn is_private(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

pub(super) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
}

fn bare_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text)
        .ok()
        .filter(|_| !text.contains(['@', '?', '#', '"', '\\', ' ']));
    url.filter(is_private).ok_or_else(|| {
        "it must be an https:// address with nothing after its path, or http:// on loopback"
            .to_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_public_url_may_end_in_mcp_or_a_slash_and_have_a_sub_path() {
        for (text, base) in [
            ("https://h.example", "https://h.example"),
            ("HTTPS://H.example:443/mcp/", "https://h.example"),
            ("https://h.example/arcane/mcp", "https://h.example/arcane"),
            ("https://mcp", "https://mcp"),
            ("http://127.0.0.1:8080/", "http://127.0.0.1:8080"),
        ] {
            assert_eq!(OAuthOptions::parse_public_url(text).unwrap(), base);
        }
        for text in [
            "h.example",
            "http://h.example",
            "https://me:pw@h",
            "https://h/#x",
        ] {
            assert!(OAuthOptions::parse_public_url(text).is_err(), "{text}");
        }
    }
}
