//! TLS towards callers and towards Arcane, and the `health` command.
//!
//! `certificates/` holds a CA made for these tests and its certificate for `localhost`, good until 2120.

use std::sync::Arc;

use arcane_demo::{API_KEY, Demo};
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::client::served;
use crate::support::{self, program, with};

const CA: &str = "tests/http/certificates/ca.pem";
const CERTIFICATE: &str = "tests/http/certificates/localhost.pem";
const KEY: &str = "tests/http/certificates/localhost-key.pem";
const TLS: [(&str, &str); 2] = [
    ("ARCANE_MCP_HTTP_TLS_CERT_FILE", CERTIFICATE),
    ("ARCANE_MCP_HTTP_TLS_KEY_FILE", KEY),
];

#[tokio::test]
async fn with_a_certificate_only_tls_is_served() {
    let (_demo, server) = served(&TLS).await;
    let mut caller = server.modern(API_KEY);
    let authority = reqwest::Certificate::from_pem(&std::fs::read(CA).unwrap()).unwrap();
    caller.http = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([authority])
        .build()
        .unwrap();
    caller.url = server.url.replace("https:", "http:");
    assert!(caller.listing().send().await.is_err());
    caller.url = server.url.replace("127.0.0.1", "localhost");
    assert!(!caller.act("container.list", json!({})).await.is_error());
}

#[tokio::test]
async fn a_handshake_that_never_comes_is_given_up() {
    let (_demo, server) =
        served(&[TLS[0], TLS[1], ("ARCANE_MCP_HTTP_CLIENT_TIMEOUT", "100ms")]).await;
    let mut silent = TcpStream::connect(server.address()).await.unwrap();
    assert_eq!(silent.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn half_a_pair_or_a_mismatched_one_stops_the_start() {
    for (settings, phrase) in [
        (&TLS[..1], "must be set together"),
        (
            &[(TLS[0].0, CA), TLS[1]][..],
            "cannot be used with the certificate",
        ),
    ] {
        let output = with(program().arg("--http"), settings).output().await;
        assert!(
            !output.status.success() && String::from_utf8_lossy(&output.stderr).contains(phrase)
        );
    }
}

#[tokio::test]
async fn health_finds_a_server_that_listens_everywhere_with_or_without_tls() {
    for tls in [&[][..], &TLS] {
        let (_demo, server) = served(tls).await;
        let everywhere = server.address().replace("127.0.0.1", "0.0.0.0");
        let output = with(
            program()
                .arg("health")
                .env("ARCANE_MCP_HTTP_ADDR", &everywhere),
            tls,
        )
        .output()
        .await;
        assert!(output.status.success(), "{output:?}");
    }
}

#[tokio::test]
async fn health_fails_with_1_where_something_else_answers() {
    let demo = support::demo().await;
    let output = program()
        .arg("health")
        .env("ARCANE_MCP_HTTP_ADDR", address(&demo))
        .output()
        .await;
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("/health is not healthy"));
}

#[tokio::test]
async fn arcanes_private_ca_must_be_trusted_and_the_error_says_how() {
    let demo = support::demo().await;
    let port = tls_front(&demo).await;
    let logs = async |host: &str, settings: &[(&str, &str)]| {
        let client = with(support::server(&format!("https://{host}:{port}")), settings)
            .start()
            .await;
        // Logs come over a WebSocket, after plain requests.
        client
            .act("container.logs", json!({"containerId": "chatty"}))
            .await
    };
    let trusting = [("ARCANE_CA_FILE", CA)];

    logs("localhost", &[])
        .await
        .fails_with(&["TLS", "ARCANE_CA_FILE"]);
    logs("127.0.0.1", &trusting)
        .await
        .fails_with(&["TLS", "not valid for name"]);
    assert!(demo.requests().is_empty());

    assert!(
        logs("localhost", &trusting)
            .await
            .text()
            .contains("GET /item")
    );
    assert!(
        logs("127.0.0.1", &[("ARCANE_SKIP_TLS_VERIFY", "true")])
            .await
            .text()
            .contains("GET /item")
    );
}

#[tokio::test]
async fn https_to_an_arcane_without_tls_says_to_use_http() {
    let demo = support::demo().await;
    let client = support::server(&demo.url().replace("http:", "https:"))
        .start()
        .await;
    client
        .act("container.list", json!({}))
        .await
        .fails_with(&["TLS", "use http://"]);
}

/// Puts TLS in front of the simulation, and gives the port.
async fn tls_front(demo: &Demo) -> u16 {
    let chain = vec![CertificateDer::from_pem_file(CERTIFICATE).unwrap()];
    let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_file(KEY).unwrap());
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, upstream) = (
        listener.local_addr().unwrap().port(),
        address(demo).to_owned(),
    );
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let (handshake, upstream) = (acceptor.accept(socket), upstream.clone());
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(
                    &mut handshake.await?,
                    &mut TcpStream::connect(upstream).await?,
                )
                .await
            });
        }
    });
    port
}

fn address(demo: &Demo) -> &str {
    demo.url().trim_start_matches("http://")
}
