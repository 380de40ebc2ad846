//! Containers: creating, starting, stopping and removing them, and their health.

use jiff::{SignedDuration, Timestamp};

use super::process::{Line, Phase, Process, State};
use super::shell::{Run, Shell, Unknown};
use super::{Host, Network, Release, abbreviates, daemon_error};
use crate::compose::{Port, Service};
use crate::json::text;

#[derive(Clone)]
pub struct Container {
    pub id: String,
    pub name: String,
    pub created: Timestamp,
    pub image_id: String,
    pub release: Release,
    /// With the image's defaults filled in, and volumes under their names on the host.
    pub service: Service,
    pub process: Option<Process>,
    /// The outcome of the health check, which is the same every time that it runs.
    probe: Option<Run>,
    earlier_log: Vec<Line>,
}

pub struct Health {
    pub exit_code: i32,
    pub output: String,
    pub interval: SignedDuration,
    pub failing_streak: i64,
}

impl Container {
    pub fn state(&self) -> State {
        self.process
            .as_ref()
            .map(Process::state)
            .unwrap_or_default()
    }

    pub fn phase(&self) -> Phase {
        self.state().phase
    }

    pub fn log(&self) -> Vec<Line> {
        self.earlier_log
            .iter()
            .cloned()
            .chain(self.process.iter().flat_map(Process::log))
            .collect()
    }

    pub fn label(&self, key: &str) -> &str {
        self.service.labels.get(key).map_or("", String::as_str)
    }

    pub fn network(&self) -> &str {
        self.service
            .get("network_mode")
            .as_str()
            .filter(|name| !name.is_empty())
            .unwrap_or("bridge")
    }

    /// Only a container that is up is attached.
    pub fn is_on(&self, network: &Network) -> bool {
        self.network() == network.name && self.phase().is_up()
    }

    pub fn argv(&self) -> Vec<String> {
        self.service
            .entrypoint
            .iter()
            .chain(&self.service.command)
            .flatten()
            .cloned()
            .collect()
    }

    pub fn published_ports(&self) -> impl Iterator<Item = &Port> {
        let up = self.phase().is_up();
        self.service
            .ports
            .iter()
            .filter(move |port| up && !port.published.is_empty())
    }

    pub fn health(&self) -> Option<Health> {
        let (probe, state) = (self.probe.as_ref()?, self.state());
        let uptime = Timestamp::now()
            .duration_since(state.started.filter(|_| state.phase == Phase::Running)?);
        let check = self.service.get("healthcheck");
        let interval = text(&check["interval"])
            .parse()
            .unwrap_or(SignedDuration::from_secs(30));
        let exit_code = probe.exit_code.unwrap_or(0);
        let checks =
            (uptime.div_duration_f64(interval) as i64).max(check["retries"].as_i64().unwrap_or(3));
        let output = probe
            .output
            .iter()
            .map(|output| output.text.as_str())
            .collect();
        Some(Health {
            exit_code,
            output,
            interval,
            failing_streak: if exit_code == 0 { 0 } else { checks },
        })
    }

    /// A command that names the image's own program leaves the image's script in charge.
    fn script(&self) -> String {
        let argv = self.argv();
        if argv.first() == self.release.cmd.first() && !argv.iter().any(|word| word == "-c") {
            return self.release.script.clone();
        }
        quote(&argv)
    }

    fn health_script(&self) -> Option<String> {
        let test: Vec<String> = self.service.get("healthcheck")["test"]
            .as_array()?
            .iter()
            .map(text)
            .collect();
        match test.split_first()? {
            (form, words) if form == "CMD" => Some(quote(words)),
            (form, script) if form == "CMD-SHELL" => Some(script.join(" ")),
            _ => None,
        }
    }
}

impl Health {
    pub fn status(&self) -> &'static str {
        if self.exit_code == 0 {
            "healthy"
        } else {
            "unhealthy"
        }
    }
}

impl Host {
    /// By name, ID or the start of an ID.
    pub fn container(&self, reference: &str) -> Result<&Container, String> {
        Ok(&self.containers[self.container_index(reference)?])
    }

    pub fn container_mut(&mut self, reference: &str) -> Result<&mut Container, String> {
        let index = self.container_index(reference)?;
        Ok(&mut self.containers[index])
    }

    /// The IDs of the containers that pass a test.
    pub fn container_ids(&self, test: impl Fn(&Container) -> bool) -> Vec<String> {
        self.containers
            .iter()
            .filter(|container| test(container))
            .map(|container| container.id.clone())
            .collect()
    }

    /// Pulls the image if it is missing, and returns the new ID.
    pub fn create_container(&mut self, name: &str, mut service: Service) -> Result<String, String> {
        if let Some(other) = self.containers.iter().find(|other| other.name == name) {
            return Err(daemon_error(format!(
                "Conflict. The container name \"/{name}\" is already in use by container {:?}. You have to remove \
                 (or rename) that container to be able to reuse that name.",
                other.id
            )));
        }
        let release = self.ensure_image(&service.image)?;
        service.environment = release
            .environment()
            .into_iter()
            .chain(service.environment)
            .collect();
        service.labels = release.labels().into_iter().chain(service.labels).collect();
        if service.entrypoint.is_none() {
            service.command.get_or_insert_with(|| release.cmd.clone());
        }
        for mount in service.volumes.iter_mut().filter(|mount| mount.is_volume()) {
            if mount.source.is_empty() {
                mount.source = self.create_anonymous_volume();
            }
            self.ensure_volume(&mount.source);
        }
        let (id, name, created) = (self.new_id(), name.to_owned(), self.now());
        self.containers.push(Container {
            id: id.clone(),
            name,
            created,
            image_id: release.id(),
            release,
            service,
            process: None,
            probe: None,
            earlier_log: Vec::new(),
        });
        Ok(id)
    }

    pub fn start(&mut self, reference: &str) -> Result<(), String> {
        let mut container = self.container(reference)?.clone();
        if container.phase().is_up() {
            return Ok(());
        }
        let wanted =
            |taken: &&Port| {
                container.service.ports.iter().any(|port| {
                    port.published == taken.published && port.protocol == taken.protocol
                })
            };
        if let Some(port) = self
            .containers
            .iter()
            .flat_map(Container::published_ports)
            .find(wanted)
        {
            return Err(daemon_error(format!(
                "Bind for 0.0.0.0:{} failed: port is already allocated",
                port.published
            )));
        }
        let Service {
            volumes,
            environment,
            ..
        } = &container.service;
        let mut play = |script: String| {
            Shell::new(self, volumes, environment, Unknown::KeepsRunning).run(&script)
        };
        let (run, probe) = (
            play(container.script()),
            container.health_script().map(&mut play),
        );
        let ended_before = container
            .process
            .as_ref()
            .and_then(|process| process.state().finished);
        let repeats = match (container.service.restart_policy(), run.exit_code) {
            ("no", _) | (_, None) => false,
            (policy, Some(code)) => code != 0 || !policy.starts_with("on-failure"),
        };
        container.earlier_log = container.log();
        container.probe = probe;
        container.process = Some(Process {
            run,
            repeats,
            started: self.now(),
            stopped: None,
            paused: false,
            ended_before,
        });
        *self.container_mut(reference)? = container;
        Ok(())
    }

    pub fn stop(&mut self, reference: &str, exit_code: i32) -> Result<(), String> {
        let process = self.container_mut(reference)?.process.as_mut();
        if let Some(process) = process.filter(|process| process.state().phase.is_up()) {
            process.stopped = Some((Timestamp::now(), exit_code));
        }
        Ok(())
    }

    pub fn restart(&mut self, reference: &str) -> Result<(), String> {
        self.stop(reference, 0)?;
        self.start(reference)
    }

    pub fn remove_container(&mut self, reference: &str) -> Result<Container, String> {
        let index = self.container_index(reference)?;
        Ok(self.containers.remove(index))
    }

    fn container_index(&self, reference: &str) -> Result<usize, String> {
        let by_name = self
            .containers
            .iter()
            .position(|container| container.name == reference);
        by_name
            .or_else(|| {
                self.containers
                    .iter()
                    .position(|container| abbreviates(reference, &container.id))
            })
            .ok_or_else(|| daemon_error(format!("No such container: {reference}")))
    }
}

/// The script that runs exactly these words. With a NUL among them nothing runs.
fn quote(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_else(|_| "exit 127".to_owned())
}
