//! The terminal socket: a shell in a container.

use std::collections::VecDeque;
use std::time::Duration;

use axum::extract::ws::Message;
use jiff::Timestamp;

use super::{Answer, Call, socket};
use crate::compose::Service;
use crate::host::helper::SCRIPT_VARIABLE;
use crate::host::shell::{Shell, Unknown};
use crate::host::{Host, Phase, daemon_error};

const PROMPT: &str = "/ # ";

/// Output comes in binary frames, and a failure to start in a text frame.
pub fn open(host: &mut Host, call: &Call) -> Answer {
    let container = host.container(call.path("containerId")).ok();
    if let Some(helper) = container
        .filter(|container| container.service.environment.contains_key(SCRIPT_VARIABLE))
        .cloned()
    {
        return super::helper::open(host, &helper);
    }
    let found =
        host.reach_daemon()
            .and_then(|()| match host.container(call.path("containerId"))? {
                container if container.phase() == Phase::Running => Ok(container.service.clone()),
                container => Err(daemon_error(format!(
                    "container {} is not running",
                    container.id
                ))),
            });
    let interval = Duration::from_millis(20);
    match found {
        Ok(service) => {
            let due = VecDeque::from([(Timestamp::now(), PROMPT.to_owned())]);
            let mut terminal = Terminal {
                service,
                typed: String::new(),
                due,
                busy_until: Timestamp::now(),
                exited: false,
            };
            socket(host, interval, move |host, input| {
                terminal.turn(host, input)
            })
        }
        Err(cause) => {
            let mut failure = Some(vec![Message::text(format!(
                "Error creating exec: {cause}\r\n"
            ))]);
            socket(host, interval, move |_, _| failure.take())
        }
    }
}

struct Terminal {
    service: Service,
    typed: String,
    /// Output that waits for its time, in order.
    due: VecDeque<(Timestamp, String)>,
    busy_until: Timestamp,
    exited: bool,
}

impl Terminal {
    fn turn(&mut self, host: &mut Host, input: &str) -> Option<Vec<Message>> {
        if self.exited && self.due.is_empty() {
            return None;
        }
        self.typed.push_str(&input.replace('\r', "\n"));
        if self.typed.ends_with('\n') && !self.exited && self.busy_until <= Timestamp::now() {
            self.enter(host);
        }
        let ready = self
            .due
            .iter()
            .take_while(|(at, _)| *at <= Timestamp::now())
            .count();
        let output = self.due.drain(..ready).filter(|(_, text)| !text.is_empty());
        Some(
            output
                .map(|(_, text)| Message::binary(text.replace('\n', "\r\n")))
                .collect(),
        )
    }

    fn enter(&mut self, host: &mut Host) {
        let (script, now) = (std::mem::take(&mut self.typed), Timestamp::now());
        let run = Shell::new(
            host,
            &self.service.volumes,
            &self.service.environment,
            Unknown::Fails,
        )
        .run(&script);
        self.due.push_back((now, script));
        self.due.extend(
            run.output
                .into_iter()
                .map(|output| (now + output.after, output.text)),
        );
        self.busy_until = if run.exit_code.is_some() {
            now + run.duration
        } else {
            Timestamp::MAX
        };
        self.due.push_back((
            self.busy_until,
            if run.called_exit { "" } else { PROMPT }.to_owned(),
        ));
        self.exited = run.called_exit;
    }
}
