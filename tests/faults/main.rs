//! The real binary, with a stub in front of the simulated Arcane that breaks things on purpose.
//!
//! Every fault must end in a clear error or a right answer, with the server still serving and no write
//! sent twice.

#![cfg(test)]

mod callers;
mod connections;
mod discovery;
mod hosts;
mod jobs;
mod limits;
mod login;
mod logs;
mod proxies;
mod renamed_members;
mod replies;
#[cfg(unix)]
mod stopping;
mod streams;
#[path = "../support/mod.rs"]
mod support;

use arcane_harness::{Act, Client, Request, Stub, ToolResult};
use serde_json::{Value, json};

const JSON: &str = "Content-Type: application/json";
const STREAM: &str = "Content-Type: application/x-json-stream";
/// What every answer to a write whose fate is not known must say.
const UNKNOWN: [&str; 2] = ["outcome is unknown", "Do not repeat"];

/// A plain read. Its path ends in `/containers`.
async fn read(client: &Client) -> ToolResult {
    client.act("container.list", json!({})).await
}

/// A plain write.
async fn write(client: &Client) -> ToolResult {
    client.act("volume.create", json!({"name": "fresh"})).await
}

/// A write that answers with a progress stream.
async fn deploy(client: &Client) -> ToolResult {
    client.act("project.up", forum()).await
}

/// The arguments of `deploy`.
fn forum() -> Value {
    json!({"projectId": "old-forum", "verifySeconds": 0})
}

fn is_write(request: &Request) -> bool {
    request.method != "GET"
}

fn on_writes(stub: &Stub, act: Act) {
    stub.set_rule(move |request| {
        if is_write(request) {
            act.clone()
        } else {
            Act::Forward
        }
    });
}

/// Does `act` for the requests of `read` and `write`, but not for the read that guards the write.
fn on_read_and_write(stub: &Stub, act: Act) {
    stub.set_rule(move |request| {
        if is_write(request) || request.path().ends_with("/containers") {
            act.clone()
        } else {
            Act::Forward
        }
    });
}

fn writes_sent(stub: &Stub) -> usize {
    stub.requests().into_iter().filter(is_write).count()
}

/// Does each act once for the paths that end in `ending`, and forwards from then on.
fn in_turn(stub: &Stub, ending: &'static str, acts: impl IntoIterator<Item = Act>) {
    let mut acts = Vec::from_iter(acts).into_iter();
    stub.set_rule(move |request| {
        request
            .path()
            .ends_with(ending)
            .then(|| acts.next())
            .flatten()
            .unwrap_or(Act::Forward)
    });
}

fn html(status: u16) -> Act {
    Act::reply(
        status,
        &["Content-Type: text/html"],
        "<html><body>Not here</body></html>",
    )
}

/// The start of a 200 with these header lines.
fn begun(headers: &[&str], body: &str) -> Vec<u8> {
    format!("HTTP/1.1 200 OK\r\n{}\r\n\r\n{body}", headers.join("\r\n")).into()
}

/// Ends the fault, and asserts that the very next call works.
async fn assert_recovers(stub: &Stub, client: &Client) {
    stub.set_rule(|_| Act::Forward);
    assert_eq!(
        read(client).await.value()["items"]
            .as_array()
            .unwrap()
            .len(),
        20
    );
}

/// Ends any fault, and reads until a read works: under a short timeout, a busy machine may miss a few.
/// Called first, it gets the server past its slow first call.
async fn read_until_it_works(stub: &Stub, client: &Client) {
    stub.set_rule(|_| Act::Forward);
    support::eventually(async || !read(client).await.is_error()).await;
}
