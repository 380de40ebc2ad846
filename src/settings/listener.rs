//! The settings of the HTTP server.

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::declared::*;
use super::source::{Source, read_text};
use crate::http::{Options, Sites};

pub fn read(source: &Source) -> Result<Options> {
    Ok(Options {
        address: source.parse(&HTTP_ADDR, address)?,
        tls: read_tls(source)?,
        sites: Sites {
            hosts: source.parse(&HTTP_ALLOWED_HOSTS, Sites::parse_hosts)?,
            origins: source.parse(&HTTP_ALLOWED_ORIGINS, Sites::parse_origins)?,
        },
        max_body_bytes: source.number(&HTTP_MAX_BODY_BYTES, 1024)?,
        max_connections: source.number(&HTTP_MAX_CONNECTIONS, 1)?,
        max_keys: source.number(&HTTP_MAX_KEYS, 1)?,
        max_sessions: source.number(&HTTP_MAX_SESSIONS, 1)?,
        client_timeout: source.duration(&HTTP_CLIENT_TIMEOUT)?,
        idle_timeout: source.duration(&HTTP_IDLE_TIMEOUT)?,
        key_recheck: source.duration(&HTTP_KEY_RECHECK)?,
        drain_timeout: source.duration(&HTTP_DRAIN_TIMEOUT)?,
    })
}

fn address(text: &str) -> Result<SocketAddr, String> {
    // `localhost` stands for two addresses, and IPv6 is often off in a container.
    let found = text
        .to_socket_addrs()
        .ok()
        .and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or(format!(
        "{text:?} is not an address and a port, such as 127.0.0.1:8080 or 0.0.0.0:8080"
    ))
}

fn read_tls(source: &Source) -> Result<Option<TlsAcceptor>> {
    let files = (
        source.optional(&HTTP_TLS_CERT_FILE, chain)?,
        source.optional(&HTTP_TLS_KEY_FILE, private_key)?,
    );
    let (chain, key) = match files {
        (Some(chain), Some(key)) => (chain, key),
        (None, None) => return Ok(None),
        _ => bail!(
            "{} and {} must be set together",
            HTTP_TLS_CERT_FILE.variable,
            HTTP_TLS_KEY_FILE.variable
        ),
    };
    let builder = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()?;
    let config = builder
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .map_err(|error| {
            anyhow!(
                "{}: the key cannot be used with the certificate: {error}",
                HTTP_TLS_KEY_FILE.variable
            )
        })?;
    Ok(Some(Arc::new(config).into()))
}

fn chain(path: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let chain: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(read_text(path)?.as_bytes()).collect();
    chain
        .ok()
        .filter(|chain| !chain.is_empty())
        .ok_or(format!("{path} holds no PEM certificate"))
}

fn private_key(path: &str) -> Result<PrivateKeyDer<'static>, String> {
    // The parser's error is left out, because it can quote the file.
    PrivateKeyDer::from_pem_slice(read_text(path)?.as_bytes())
        .map_err(|_| format!("{path} holds no unencrypted PEM private key"))
}
