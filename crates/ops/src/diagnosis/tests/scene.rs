//! Builds the facts of the project `app` from a few words on each service.

use std::sync::{Arc, LazyLock};

use arcane_catalog::{Catalog, Generation};
use arcane_common::Json;
use arcane_secrets::{Secret, Written};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, from_value, json};

use crate::diagnosis::facts::{Facts, FailedDeploy, Member, Mounted, Project};
use crate::diagnosis::finding::{Certainty, Finding, Kind};
use crate::diagnosis::{History, rules};
use crate::logs::Line;
use crate::testing::{container, container_row, patched};

const FOLDER: &str = "/projects/app";
static CATALOG: LazyLock<Arc<Catalog>> = LazyLock::new(|| Catalog::built_in(Generation::V3));

#[derive(Clone)]
pub struct Service {
    /// What an inspection and a list have in common.
    shared: Value,
    state: Value,
    declared: Value,
    log: Vec<Line>,
    health_output: String,
}

pub struct Scene {
    services: Vec<Service>,
    pub facts: Facts,
}

pub fn ago(seconds: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_secs(seconds)
}

/// It has run for an hour, in the project's own network.
pub fn service(name: &str) -> Service {
    let shared = json!({
        "labels": {"com.docker.compose.service": name}, "hostConfig": {"restartPolicy": "always"},
        "mounts": [], "ports": [], "config": {"env": []},
    });
    let state = json!({"status": "running", "running": true, "startedAt": ago(3_600)});
    let service = Service {
        shared,
        state,
        declared: json!({"image": "app:1"}),
        log: Vec::new(),
        health_output: String::new(),
    };
    service.replica(1).networks(&["app_default"])
}

impl Service {
    pub fn with(self, patch: Value) -> Self {
        Self {
            shared: patched(self.shared, patch),
            ..self
        }
    }

    pub fn state(self, patch: Value) -> Self {
        Self {
            state: patched(self.state, patch),
            ..self
        }
    }

    pub fn declared(self, patch: Value) -> Self {
        Self {
            declared: patched(self.declared, patch),
            ..self
        }
    }

    pub fn replica(self, number: u8) -> Self {
        let name = format!("app-{}-{number}", self.service());
        self.with(json!({"id": name, "name": name, "names": [name]}))
    }

    /// It is of another project.
    pub fn elsewhere(self) -> Self {
        let name = format!("other-{}-1", self.service());
        let shared = json!({"id": name, "name": name, "names": [name], "labels": {"com.docker.compose.project": "other"}});
        self.with(shared).networks(&["other_default"])
    }

    pub fn image(self, image: &str) -> Self {
        self.with(json!({"image": image}))
            .declared(json!({"image": image}))
    }

    pub fn restart(self, policy: &str) -> Self {
        self.with(json!({"hostConfig": {"restartPolicy": policy}}))
    }

    pub fn command(self, line: &str) -> Self {
        self.with(json!({"config": {"cmd": Vec::from_iter(line.split(' '))}}))
    }

    pub fn needs(self, other: &str) -> Self {
        self.with(json!({"labels": {"com.docker.compose.depends_on": format!("{other}:service_started:false")}}))
    }

    /// The files give the same.
    pub fn env(mut self, variables: &[(&str, &str)]) -> Self {
        for (name, value) in variables {
            self = self
                .push("/config/env", json!(format!("{name}={value}")))
                .declared(json!({"environment": {*name: value}}));
        }
        self
    }

    pub fn networks(mut self, names: &[&str]) -> Self {
        self.shared["networkSettings"] =
            json!({"networks": Value::from_iter(names.iter().map(|name| (*name, json!({}))))});
        self
    }

    pub fn address(self, address: &str) -> Self {
        self.with(json!({"networkSettings": {"networks": {"app_default": {"ipAddress": address}}}}))
    }

    pub fn network_mode(self, mode: &str) -> Self {
        self.with(json!({"hostConfig": {"networkMode": mode}}))
            .networks(&[])
    }

    pub fn port(self, inside: u16, published: u16) -> Self {
        self.push(
            "/ports",
            json!({"privatePort": inside, "publicPort": published, "type": "tcp"}),
        )
    }

    pub fn bind(self, path: &str, inside: &str, is_writable: bool) -> Self {
        self.push("/mounts", json!({"type": "bind", "source": format!("{FOLDER}/{path}"), "destination": inside, "rw": is_writable}))
    }

    pub fn volume(self, name: &str, inside: &str, is_writable: bool) -> Self {
        self.push("/mounts", json!({"type": "volume", "name": name, "source": "/v", "destination": inside, "rw": is_writable}))
    }

    pub fn logged(mut self, seconds_ago: i64, text: &str) -> Self {
        self.log.push(Line::at(ago(seconds_ago).as_second(), text));
        self.log.sort();
        self
    }

    /// It runs, and logs this again and again.
    pub fn erring(self, text: &str) -> Self {
        self.logged(12, text).logged(7, text).logged(2, text)
    }

    /// Docker is waiting to restart it, and these were its last words.
    pub fn crashing(self, text: &str) -> Self {
        let state = json!({"status": "restarting", "exitCode": 1, "startedAt": ago(6), "finishedAt": ago(4)});
        self.state(state).logged(5, text)
    }

    pub fn exited(self, code: i64) -> Self {
        self.state(
            json!({"status": "exited", "running": false, "exitCode": code, "finishedAt": ago(20)}),
        )
    }

    /// It ended 10 s ago, and runs again.
    pub fn restarted(self) -> Self {
        self.state(json!({"startedAt": ago(9), "finishedAt": ago(10)}))
    }

    pub fn unhealthy(self, output: &str) -> Self {
        Self {
            health_output: output.to_owned(),
            ..self.state(json!({"health": {"status": "unhealthy", "failingStreak": 3}}))
        }
    }

    fn service(&self) -> String {
        self.shared["labels"]["com.docker.compose.service"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    fn push(mut self, list: &str, item: Value) -> Self {
        self.shared
            .pointer_mut(list)
            .and_then(Value::as_array_mut)
            .unwrap()
            .push(item);
        self
    }
}

impl Scene {
    pub fn of<const N: usize>(services: [Service; N]) -> Self {
        let project = Project {
            name: "app".to_owned(),
            path: FOLDER.to_owned(),
            ..Project::default()
        };
        let facts = Facts {
            now: Timestamp::now(),
            project: Some(project),
            history: History::default(),
            ..Facts::default()
        };
        Self {
            services: services.into(),
            facts,
        }
    }

    pub fn files(mut self, compose: &str, dotenv: &str) -> Self {
        (self.project().written, self.project().dotenv) =
            (Written::in_compose(compose), Secret::new(dotenv.to_owned()));
        self
    }

    pub fn file(mut self, path: &str, text: &str) -> Self {
        self.facts
            .files
            .insert(path.to_owned(), Mounted::Text(Secret::new(text.to_owned())));
        self
    }

    pub fn folder(mut self, path: &str) -> Self {
        self.facts.files.insert(path.to_owned(), Mounted::Folder);
        self
    }

    pub fn without_container(mut self, service: &str, declared: Value) -> Self {
        self.project()
            .services
            .insert(service.to_owned(), from_value(declared).unwrap());
        self
    }

    pub fn failed_deploy(mut self, seconds_ago: i64, error: &str) -> Self {
        self.project().failed_deploy = Some(FailedDeploy {
            time: ago(seconds_ago),
            error: error.to_owned(),
        });
        self
    }

    /// Something that Docker has reported of a container.
    pub fn event(mut self, seconds_ago: i64, verb: &str, container: &str) -> Self {
        let event = json!({"type": format!("container.{verb}"), "timestamp": ago(seconds_ago), "resourceName": container});
        self.facts.history.events.push(from_value(event).unwrap());
        self
    }

    pub fn project(&mut self) -> &mut Project {
        self.facts.project.as_mut().unwrap()
    }

    /// No finding may repeat a secret.
    pub fn findings(mut self) -> Vec<Finding> {
        for service in std::mem::take(&mut self.services) {
            let row = patched(
                patched(container_row(""), service.shared.clone()),
                json!({"state": service.state["status"]}),
            );
            let is_own = row["labels"]["com.docker.compose.project"] == "app";
            self.facts.neighbours.push(from_value(row).unwrap());
            if is_own {
                self.project()
                    .services
                    .insert(service.service(), from_value(service.declared).unwrap());
                let inspected = patched(
                    patched(container(""), service.shared),
                    json!({"state": service.state}),
                );
                let member = Member::new(
                    from_value(inspected).unwrap(),
                    Some(service.log),
                    &self.facts.history,
                    self.facts.now,
                );
                self.facts.members.push(Member {
                    health_output: service.health_output,
                    ..member
                });
            }
        }
        let findings = rules::apply(&self.facts);
        assert!(
            !json!(findings).to_string().contains("CANARY"),
            "{findings:#?}"
        );
        for call in findings.iter().filter_map(|finding| finding.call.as_ref()) {
            let call = json!(call);
            let action = CATALOG.require(call.text("action")).unwrap();
            let mut names = call["params"].as_object().unwrap().keys();
            assert!(
                names.all(|name| action.signature().get(name).is_some()),
                "{call}"
            );
        }
        findings
    }

    /// The one finding is of this kind, and holds each of `words`.
    #[track_caller]
    pub fn finds(self, kind: Kind, certainty: Certainty, words: &[&str]) {
        let findings = self.findings();
        let told = json!(findings).to_string();
        assert_eq!(
            Vec::from_iter(
                findings
                    .iter()
                    .map(|finding| (finding.kind, finding.certainty))
            ),
            [(kind, certainty)],
            "{told}"
        );
        assert!(words.iter().all(|word| told.contains(word)), "{told}");
    }

    #[track_caller]
    pub fn finds_nothing(self) {
        assert_eq!(json!(self.findings()), json!([]));
    }
}
