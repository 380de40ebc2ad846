//! A host on which the project `app` runs, and which remembers what is pulled, tagged, deployed and saved.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use arcane_catalog::Policy;
use arcane_common::{Json, lock};
use arcane_engine::testing::{FakeArcane, Scripted, Sent};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{arcane_with, container, patched, project, quiet_host};

const SERVICES: [&str; 2] = ["db", "web"];

/// Each service follows the tag `<service>:1`. At first that is the image `<service>-old`, and a pull
/// brings `<service>-new`. A container's ID is that of its image, so it changes as a real one would.
pub struct App {
    /// The image that each service's tag points at.
    pub tags: BTreeMap<&'static str, String>,
    /// The image that each service runs.
    pub running: BTreeMap<&'static str, String>,
    /// The state of each container in a list. Before the first deploy they may be stopped, so that it starts them.
    pub listed_as: &'static str,
    pub deploys: usize,
    pub dotenv: String,
    pub compose: String,
    deployed_at: Instant,
}

/// `twist` sees each request first. What it does not answer, the host answers as a sound one would.
pub fn running_app(
    policy: Policy,
    mut twist: impl FnMut(&Sent, &mut App) -> Option<Scripted> + Send + 'static,
) -> (FakeArcane, Arc<Mutex<App>>) {
    let old = BTreeMap::from(SERVICES.map(|service| (service, format!("{service}-old"))));
    let app = Arc::new(Mutex::new(App {
        tags: old.clone(),
        running: old,
        listed_as: "running",
        deploys: 0,
        dotenv: "PORT=80\nDB_PASSWORD=correct-horse\n".to_owned(),
        compose: "services:\n  web:\n    image: web:1\n".to_owned(),
        deployed_at: Instant::now(),
    }));
    let shared = Arc::clone(&app);
    let arcane = arcane_with(policy, move |sent| {
        let app = &mut *lock(&shared);
        twist(sent, app).unwrap_or_else(|| app.answer(sent))
    });
    (arcane, app)
}

/// The same with its containers made and not started, so that a deploy has something to watch.
pub fn unstarted_app(
    policy: Policy,
    twist: impl FnMut(&Sent, &mut App) -> Option<Scripted> + Send + 'static,
) -> (FakeArcane, Arc<Mutex<App>>) {
    let (arcane, app) = running_app(policy, twist);
    lock(&app).listed_as = "created";
    (arcane, app)
}

impl App {
    pub fn seconds_since_deploy(&self) -> u64 {
        self.deployed_at.elapsed().as_secs()
    }

    /// Asserts that each service runs its image of this age, and that a plain deploy would keep it.
    #[track_caller]
    pub fn assert_wholly(&self, age: &str) {
        let images = BTreeMap::from(SERVICES.map(|service| (service, format!("{service}-{age}"))));
        assert_eq!(self.running, images, "the images that run");
        assert_eq!(self.tags, images, "the images that are tagged");
    }

    /// If the request inspects a container whose ID begins with `id`, the answer with this state.
    pub fn in_state(&self, sent: &Sent, id: &str, state: Value) -> Option<Scripted> {
        let asked = subject(sent, "containers");
        (sent.action == "container.get" && asked.starts_with(id))
            .then(|| Scripted::Value(patched(inspected(asked), json!({"state": state}))))
    }

    /// The project with its services. `config` goes into the Compose configuration of each.
    pub fn runtime(&self, config: &Value) -> Value {
        let service = |(name, image): (&&str, &String)| {
            let config = patched(json!({"image": format!("{name}:1")}), config.clone());
            json!({"name": name, "image": format!("{name}:1"), "containerId": image, "serviceConfig": config})
        };
        let services: Value = self.running.iter().map(service).collect();
        patched(
            project(),
            json!({"status": "running", "runtimeServices": services}),
        )
    }

    pub fn answer(&mut self, sent: &Sent) -> Scripted {
        match sent.action.as_str() {
            "image.pull" => {
                let service = service_of(sent.body.text("imageName"));
                self.tags.insert(service, format!("{service}-new"));
            }
            "image.tag" => self.tag(subject(sent, "images")),
            "image.build" => self.tag(
                sent.body
                    .text("dockerfileInline")
                    .trim()
                    .trim_start_matches("FROM "),
            ),
            "project.up" | "project.redeploy" => {
                self.running = self.tags.clone();
                self.listed_as = "running";
                self.deploys += 1;
                self.deployed_at = Instant::now();
            }
            "project.update" => {
                for (member, text) in [
                    ("envContent", &mut self.dotenv),
                    ("composeContent", &mut self.compose),
                ] {
                    if let Some(saved) = sent.body[member].as_str() {
                        saved.clone_into(text);
                    }
                }
            }
            _ => return self.read(sent),
        }
        Scripted::Value(json!({}))
    }

    /// Does what the request asks, and gives another answer all the same.
    pub fn obey_but_answer(&mut self, sent: &Sent, answer: Scripted) -> Option<Scripted> {
        self.answer(sent);
        Some(answer)
    }

    fn read(&self, sent: &Sent) -> Scripted {
        let image = |(service, id): (&&str, &String)| json!({"id": id, "repoTags": [format!("{service}:1")], "size": 1, "inUse": true});
        Scripted::Value(match sent.action.as_str() {
            "project.list" => json!([self.runtime(&json!({}))]),
            "project.runtime" => self.runtime(&json!({})),
            "project.compose" => patched(
                project(),
                json!({"composeContent": self.compose, "envContent": self.dotenv}),
            ),
            "container.get" => inspected(subject(sent, "containers")),
            "container.list" => self
                .running
                .values()
                .map(|id| patched(inspected(id), json!({"state": self.listed_as})))
                .collect(),
            "container.logs" => {
                let line = json!({"seq": 1, "message": "cannot log in with correct-horse", "timestamp": "2026-01-01T00:00:00Z"});
                return Scripted::Frames(vec![line]);
            }
            "image.list" => self.tags.iter().map(image).collect(),
            "image.get" => json!({}),
            _ => return quiet_host(sent),
        })
    }

    fn tag(&mut self, image: &str) {
        self.tags.insert(service_of(image), image.to_owned());
    }
}

fn inspected(id: &str) -> Value {
    let service = service_of(id);
    let config = json!({"env": ["DB_PASSWORD=correct-horse"]});
    patched(
        container(service),
        json!({"id": id, "image": format!("{service}:1"), "imageId": id, "config": config}),
    )
}

fn service_of(name: &str) -> &'static str {
    SERVICES
        .into_iter()
        .find(|service| name.starts_with(service))
        .unwrap()
}

/// The segment of the request's path that follows `collection`.
fn subject<'s>(sent: &'s Sent, collection: &str) -> &'s str {
    let mut segments = sent
        .path
        .split('/')
        .skip_while(|segment| *segment != collection);
    segments.nth(1).unwrap_or_default()
}
