//! How to reach Arcane, and the HTTP client that all credentials share.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::{ACCEPT_ENCODING, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Url, redirect};

use arcane_common::{Error, Fault, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone)]
pub struct Connection {
    /// Arcane's address without `/api`.
    base: Option<Url>,
    authorities: Vec<Certificate>,
    headers: HeaderMap,
    pub skip_tls_verify: bool,
    /// The deadline of one plain request.
    pub timeout: Duration,
}

impl Connection {
    /// A connection that still lacks its address.
    pub fn new(timeout: Duration) -> Self {
        Self {
            base: None,
            authorities: Vec::new(),
            headers: HeaderMap::new(),
            skip_tls_verify: false,
            timeout,
        }
    }

    /// Takes the address with or without `/api`, a trailing slash or a sub-path.
    pub fn set_address(&mut self, text: &str) -> Result<(), String> {
        if text.contains('@') {
            return Err(
                "it must not hold a user or a password; use ARCANE_HEADERS for an access proxy"
                    .to_owned(),
            );
        }
        if !text.contains("://") {
            return Err(format!(
                "it needs a scheme: write https://{text} or http://{text}"
            ));
        }
        let mut url = Url::parse(text).map_err(|error| format!("it is not a URL: {error}"))?;
        if !["http", "https"].contains(&url.scheme())
            || url.query().is_some()
            || url.fragment().is_some()
        {
            return Err(
                "it must be an http or https address with nothing after its path".to_owned(),
            );
        }
        let path = url.path().trim_end_matches('/');
        let path = path.strip_suffix("/api").unwrap_or(path).to_owned();
        url.set_path(&path);
        self.base = Some(url);
        Ok(())
    }

    /// Trusts the certificates of a PEM file besides the system's.
    pub fn trust(&mut self, pem: &[u8]) -> Result<(), String> {
        self.authorities = Certificate::from_pem_bundle(pem).unwrap_or_default();
        if self.authorities.is_empty() {
            Err("it holds no PEM certificate".to_owned())
        } else {
            Ok(())
        }
    }

    /// Adds one `Name: value` header to every request.
    pub fn add_header(&mut self, line: &str) -> Result<(), String> {
        let parsed = line.split_once(':').and_then(|(name, value)| {
            Some((
                HeaderName::try_from(name.trim()).ok()?,
                HeaderValue::try_from(value.trim()).ok()?,
            ))
        });
        // The line is not quoted, because it is likely a credential.
        let (name, mut value) = parsed.ok_or("each header must read `Name: value`")?;
        value.set_sensitive(true);
        self.headers.append(name, value);
        Ok(())
    }

    /// The address without `/api` or a trailing slash.
    pub fn address(&self) -> Option<&str> {
        self.base
            .as_ref()
            .map(|url| url.as_str().trim_end_matches('/'))
    }
}

/// A [`Connection`] with its HTTP client, which is built on first use because loading TLS roots is slow.
#[derive(Debug)]
pub struct Link {
    pub connection: Connection,
    http: OnceLock<Result<reqwest::Client>>,
}

impl Link {
    pub fn new(connection: Connection) -> Self {
        Self {
            connection,
            http: OnceLock::new(),
        }
    }

    pub fn address(&self) -> Result<&str> {
        self.connection.address().ok_or_else(|| {
            Error::new(Fault::Settings, "ARCANE_URL is not set.")
                .hint("Set it to Arcane's address, such as https://arcane.example.com, or start with --demo.")
        })
    }

    pub(crate) fn http(&self) -> Result<&reqwest::Client> {
        self.http
            .get_or_init(|| self.build())
            .as_ref()
            .map_err(Error::clone)
    }

    fn build(&self) -> Result<reqwest::Client> {
        let connection = &self.connection;
        // Compression makes a proxy hold back progress lines. What it compresses all the same is unpacked.
        let plain = [(ACCEPT_ENCODING, HeaderValue::from_static("identity"))];
        let builder = reqwest::Client::builder()
            .default_headers(HeaderMap::from_iter(plain))
            .user_agent(concat!("arcane-mcp/", env!("CARGO_PKG_VERSION")))
            .default_headers(connection.headers.clone())
            // A redirect would carry the API key to wherever it points.
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT.min(connection.timeout))
            .tls_danger_accept_invalid_certs(connection.skip_tls_verify);
        let is_loopback = connection
            .base
            .as_ref()
            .and_then(Url::host_str)
            .is_some_and(|host| {
                host == "localhost"
                    || host
                        .trim_matches(['[', ']'])
                        .parse()
                        .is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
            });
        let builder = if is_loopback {
            builder.no_proxy()
        } else {
            builder
        };
        let builder = if self.address()?.starts_with("https:") {
            builder.tls_certs_merge(connection.authorities.clone())
        } else {
            // Plain HTTP needs no roots, and a minimal image may have none.
            builder.tls_certs_only([])
        };
        builder.build().map_err(|error| {
            Error::new(Fault::Tls, "TLS could not be set up")
                .said(crate::failure::chain(&error))
                .hint("Install the system's CA certificates, or set ARCANE_CA_FILE.")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(text: &str) -> Result<String, String> {
        let mut connection = Connection::new(Duration::ZERO);
        connection
            .set_address(text)
            .map(|()| connection.address().unwrap().to_owned())
    }

    #[test]
    fn the_address_may_end_in_api_or_a_slash_and_have_a_sub_path() {
        for text in ["https://h", "https://h/", "https://h/api", "HTTPS://H/api/"] {
            assert_eq!(address(text).unwrap(), "https://h");
        }
        assert_eq!(
            address("http://h:3552/arcane/api").unwrap(),
            "http://h:3552/arcane"
        );
    }

    #[test]
    fn an_address_without_a_scheme_shows_both_forms() {
        assert!(
            address("nas:3552")
                .unwrap_err()
                .contains("https://nas:3552 or http://nas:3552")
        );
    }

    #[test]
    fn a_password_in_the_address_is_refused_and_not_repeated() {
        for text in ["https://me:hunter2@h", "me:hunter2@h"] {
            assert!(!address(text).unwrap_err().contains("hunter2"));
        }
    }
}
