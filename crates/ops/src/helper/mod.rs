//! A short-lived container on the host, which reaches files as root where Arcane's routes cannot.
//!
//! It has no network and only the mounts that it is given. It ends by itself when its caller has gone.

mod listing;
mod shell;
mod terminal;
#[cfg(test)]
#[cfg(unix)]
mod tests;
pub mod tree;

use std::ops::Deref;

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Planner, Reader, Request, Writer};
use jiff::Timestamp;
pub use listing::Checked;
use serde::Deserialize;
use serde_json::json;
pub use shell::{Shell, Stat};
use terminal::Terminal;

use crate::model::Container;
use crate::power;
use crate::settings::Settings;

const SCRIPT: &str = include_str!("script.sh");
/// Arcane leaves a container or a volume with this label out of its lists.
pub const HIDDEN_LABEL: &str = "com.getarcaneapp.internal.resource";
pub const SUBJECT_LABEL: &str = "arcane-mcp.subject";

pub struct Helper {
    id: String,
    shell: Shell,
}

/// What a helper is made of.
pub struct Spec<'s> {
    /// Docker allows one container of a name.
    pub name: &'s str,
    pub subject: &'s str,
    pub mounts: &'s [Mounted],
}

/// A volume or a path of the host, and where the helper has it.
#[derive(Debug, Clone, PartialEq)]
pub struct Mounted {
    pub source: String,
    pub target: String,
    pub is_writable: bool,
}

pub enum Started {
    Ready(Helper),
    /// Another container has the name.
    Taken(Box<Container>),
    /// One had it, and has gone since.
    Again,
}

#[derive(Deserialize)]
struct Created {
    id: String,
}

impl Helper {
    /// Checks that the policy allows a helper, and lets the call make and remove them on any host.
    pub async fn reserve(cx: &Planner) -> Result<()> {
        cx.action("container.create").await?;
        cx.action("container.get").await?;
        let anywhere = cx.on(Request::LATER);
        cx.reserve(terminal_of(&anywhere, Request::LATER).await?);
        cx.reserve(power::removal(&anywhere, Request::LATER).await?);
        Ok(())
    }

    pub async fn start(cx: &Writer, spec: &Spec<'_>) -> Result<Started> {
        let holder = format!(
            "`{}` since {:.6}",
            cx.own_request().action().id(),
            Timestamp::now()
        );
        let id = match cx.write(&spec.creation(cx, &holder).await?).await {
            Ok(reply) => reply.decode::<Created>()?.id,
            Err(error) => {
                let is_conflict = error.status() == Some(409)
                    || error.quote().unscrubbed().contains("already in use");
                if !is_conflict && error.fault() != Fault::OutcomeUnknown {
                    return Err(error);
                }
                match Container::get(&cx.to_the_end(), spec.name).await {
                    Ok(ours) if ours.labels.holder == holder => ours.id,
                    Ok(other) => return Ok(Started::Taken(Box::new(other))),
                    Err(gone) if is_conflict && gone.fault() == Fault::NotFound => {
                        return Ok(Started::Again);
                    }
                    // A helper changes nothing by being there, so the call's own outcome is known.
                    Err(_) => {
                        return Err(Error::new(
                            Fault::Unreachable,
                            "The helper container did not start.",
                        )
                        .said(error.cause().unscrubbed()));
                    }
                }
            }
        };
        match connect(cx, &id).await {
            Ok(shell) => Ok(Started::Ready(Self { id, shell })),
            Err(error) => {
                let _ = power::remove(&cx.to_the_end(), &id).await;
                Err(error)
            }
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// Removing it also ends whatever it is doing. If that fails, it still ends by itself.
    pub async fn finish(self, cx: &Writer) {
        let _ = power::remove(&cx.to_the_end(), &self.id).await;
    }
}

impl Deref for Helper {
    type Target = Shell;

    fn deref(&self) -> &Shell {
        &self.shell
    }
}

impl Spec<'_> {
    async fn creation(&self, cx: &Reader, holder: &str) -> Result<Request> {
        let binds: Vec<String> = self
            .mounts
            .iter()
            .map(Mounted::bind)
            .collect::<Result<_>>()?;
        let container = json!({
            "name": self.name,
            "image": cx.settings::<Settings>().helper_image,
            "user": "0",
            "entrypoint": ["sh", "-c", starting("hold")],
            "environment": [format!("ARCANE_MCP_SCRIPT={}", without_comments(SCRIPT))],
            "labels": {HIDDEN_LABEL: "true", SUBJECT_LABEL: self.subject, "arcane-mcp.holder": holder},
            "hostConfig": {"binds": binds, "networkMode": "none"},
        });
        cx.request("container.create", container).await
    }
}

impl Mounted {
    pub fn new(source: &str, target: &str, is_writable: bool) -> Self {
        Self {
            source: source.to_owned(),
            target: target.to_owned(),
            is_writable,
        }
    }

    fn bind(&self) -> Result<String> {
        let Self {
            source,
            target,
            is_writable,
        } = self;
        match source.contains(':') {
            true => Err(Error::refused(format!(
                "Docker cannot mount {source:?} for the helper, because of its colon."
            ))),
            false => Ok(format!(
                "{source}:{target}:{}",
                if *is_writable { "rw" } else { "ro" }
            )),
        }
    }
}

async fn connect(cx: &Writer, id: &str) -> Result<Shell> {
    let socket = cx
        .write_socket(&terminal_of(cx, id).await?, &[("shell", "/bin/sh")])
        .await?;
    let (quick, slow) = (cx.config().connection.timeout, cx.config().action_timeout);

    let terminal = cx
        .unless_interrupted(Terminal::open(socket, &first_line(), quick))
        .await??;
    Ok(Shell::new(terminal, quick, slow))
}

/// What is typed into the terminal's shell to put the script in its place.
fn first_line() -> String {
    format!("exec sh -c '{}'", starting("serve"))
}

fn starting(function: &str) -> String {
    format!(r#"eval "$ARCANE_MCP_SCRIPT"; {function}"#)
}

fn without_comments(script: &str) -> String {
    let lines = script
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    lines.collect::<Vec<_>>().join("\n")
}

async fn terminal_of(cx: &Reader, id: &str) -> Result<Request> {
    cx.request(
        "container.exec",
        json!({"containerId": id, "command": "sh"}),
    )
    .await
}
