//! The settings of the HTTP server.

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use reqwest::{Certificate, Url};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::declared::*;
use super::source::{Source, read_text};
use crate::http::{OAuthOptions, Options, Sites};

/// With less, hardly a call would fit.
const LEAST_MEMORY: usize = 4 << 20;

pub fn read(source: &Source) -> Result<Options> {
    let public_url = source.optional(&PUBLIC_URL, OAuthOptions::parse_public_url)?;
    let mut hosts = source.parse(&HTTP_ALLOWED_HOSTS, Sites::parse_hosts)?;
    let public_host = |url: &String| Some(Url::parse(url).ok()?.host_str()?.to_owned());
    hosts.extend(public_url.as_ref().and_then(public_host));
    Ok(Options {
        address: source.parse(&HTTP_ADDR, address)?,
        tls: read_tls(source)?,
        sites: Sites {
            hosts,
            origins: source.parse(&HTTP_ALLOWED_ORIGINS, Sites::parse_origins)?,
        },
        oauth: read_oauth(source, public_url.as_ref())?,
        public_url,
        max_memory: source.parse(&HTTP_MAX_MEMORY, memory)?,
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

fn memory(text: &str) -> Result<usize, String> {
    let bytes = parse_size::parse_size(text)
        .ok()
        .and_then(|bytes| bytes.try_into().ok());
    bytes.filter(|bytes| *bytes >= LEAST_MEMORY).ok_or(format!(
        "{text:?} is not a size of 4MiB or more, such as 256MiB"
    ))
}

fn read_oauth(source: &Source, public_url: Option<&String>) -> Result<Option<OAuthOptions>> {
    let Some(issuer) = source.optional(&OAUTH_ISSUER, OAuthOptions::parse_issuer)? else {
        return match [OAUTH_AUDIENCE, OAUTH_SCOPES]
            .iter()
            .find(|setting| source.given(setting).is_some())
        {
            Some(setting) => bail!("{} needs {}", setting.variable, OAUTH_ISSUER.variable),
            None => Ok(None),
        };
    };
    let Some(public_url) = public_url else {
        bail!("{} needs {}", OAUTH_ISSUER.variable, PUBLIC_URL.variable);
    };
    let authorities = source.optional(&CA_FILE, |path| {
        Certificate::from_pem_bundle(read_text(path)?.as_bytes()).map_err(|error| error.to_string())
    })?;
    Ok(Some(OAuthOptions {
        issuer,
        public_url: public_url.clone(),
        audience: source
            .given(&OAUTH_AUDIENCE)
            .map(|text| text.trim().to_owned()),
        scopes: source.parse(&OAUTH_SCOPES, OAuthOptions::parse_scopes)?,
        authorities: authorities.unwrap_or_default(),
    }))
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
