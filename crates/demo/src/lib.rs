//! A small simulated Arcane with a home lab behind it, for `--demo` and for tests.
//!
//! It takes its routes from the OpenAPI document that it is given and behaves like the version that it reports,
//! dangerous defaults and data-losing bugs included, so that tests can prove that a client avoids them.
//!
//! - `http` turns a request into a call, and a reply into a response.
//! - `api` has one function for each modelled operation.
//! - `host` is a Docker host in memory; `compose` reads its projects. Neither knows about HTTP.
//! - `homelab` fills the hosts from the files in `homelab/`.
//! - `facts` lists what a host holds, for tests to compare.

mod api;
mod compose;
mod facts;
mod homelab;
mod host;
mod http;
mod json;
mod version;
mod world;

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::net::TcpListener;

pub use crate::facts::Facts;
pub use crate::host::helper::Fate;
use crate::host::helper::{CommandRule, SCRIPT_VARIABLE};
use crate::host::{Files, Host};
use crate::http::{Routes, Server};
use crate::version::Version;
use crate::world::World;

/// The key of an administrator.
pub const API_KEY: &str = "arc_de30de30de30de30de30de30de30de30de30de30de30de30de30de30de30ad31";
/// A key that holds only `containers:list`, on environment `0`.
pub const NARROW_KEY: &str = "arc_115711571157115711571157115711571157115711571157115711571157c0de";
pub const USERNAME: &str = "arcane";
/// The password of both accounts.
pub const PASSWORD: &str = "arcane-admin";
/// An account whose login asks for a second factor.
pub const MFA_USERNAME: &str = "arcane-mfa";

/// Which Arcane to simulate.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The OpenAPI document to serve and to route by, as JSON.
    pub document: &'static str,
    /// The version to report, such as `v2.9.0`. It also decides which of Arcane's bugs are present.
    pub version: &'static str,
}

/// A request that reached the demo.
#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    /// The path and query, as sent.
    pub target: String,
    /// The operation's id in Arcane 2.8, whichever document routed it. Empty for an unknown route.
    pub operation: String,
    pub body: String,
    /// Whether it carried a key or a token, valid or not.
    pub credential: bool,
}

/// The hosts of a simulation at one moment.
pub struct Snapshot(Vec<Host>);

/// A running simulation. It stops when dropped.
///
/// The methods that read and write files work on environment `0`, behind Arcane's back.
pub struct Demo {
    url: String,
    server: Arc<Server>,
}

impl Demo {
    /// Serves a fresh home lab on a free loopback port, on the current runtime.
    pub async fn start(options: Options) -> io::Result<Demo> {
        let routes = Routes::parse(options.document)?;
        let version = Version(options.version);
        let world = World::new(homelab::hosts(version).map_err(io::Error::other)?, version);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        Ok(Demo {
            url,
            server: Server::spawn(listener, routes, world),
        })
    }

    /// `http://127.0.0.1:<port>`
    pub fn url(&self) -> &str {
        &self.url
    }

    /// From now on checks every request against the document, and fits every reply to its schema under
    /// `replies` in `description`. Dropping the simulation then panics if either side has broken that contract.
    pub fn hold_to(&self, description: &'static Value) {
        self.server.contract().description = Some(description);
    }

    /// Each way in which the contract has been broken since the last call.
    pub fn take_breaches(&self) -> Vec<String> {
        std::mem::take(&mut self.server.contract().breaches)
    }

    /// Lets `stand_in` answer in the simulation's place, by the operation's ID in the document.
    pub fn set_stand_in(&self, stand_in: impl Fn(&str) -> Option<Value> + Send + 'static) {
        self.server.contract().stand_in = Some(Box::new(stand_in));
    }

    /// Starts over with a fresh home lab. What is made from then on gets IDs that were not given before.
    pub fn reset(&self) -> io::Result<()> {
        let version = self.server.world().version;
        let hosts = homelab::hosts(version).map_err(io::Error::other)?;
        self.start_over_at(&Snapshot(hosts));
        Ok(())
    }

    /// Takes the projects, containers and volumes off every host. The images stay.
    pub fn empty(&self) {
        for host in &mut self.server.world().hosts {
            host.projects.clear();
            host.containers.clear();
            host.volumes.clear();
            host.services.clear();
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot(self.server.world().hosts.clone())
    }

    /// Like [`Self::reset`], with the hosts of any simulation of the same version.
    pub fn start_over_at(&self, snapshot: &Snapshot) {
        let (mut hosts, mut world) = (snapshot.0.clone(), self.server.world());
        for (new, old) in hosts.iter_mut().zip(&world.hosts) {
            new.ids_issued = new.ids_issued.max(old.ids_issued);
        }
        *world = World::new(hosts, world.version);
    }

    /// Decides the fate of each command that a helper on any host is sent, by its verb and first argument.
    pub fn set_command_rule(&self, rule: impl Fn(&str) -> Fate + Send + Sync + 'static) {
        let rule: CommandRule = Arc::new(rule);
        for host in &mut self.server.world().hosts {
            host.command_rule = Some(Arc::clone(&rule));
        }
    }

    /// Stops the helpers that no caller has reached. A real one waits 15 seconds for that.
    pub fn expire_unserved_helpers(&self) {
        for host in &mut self.server.world().hosts {
            let unserved = host.container_ids(|container| {
                container.service.environment.contains_key(SCRIPT_VARIABLE)
                    && !host.served_helpers.contains(&container.id)
            });
            for id in unserved {
                host.stop(&id, 0).ok();
            }
        }
    }

    /// All that environment `0` holds.
    pub fn facts(&self) -> Facts {
        self.facts_of("0")
    }

    pub fn facts_of(&self, environment_id: &str) -> Facts {
        let mut world = self.server.world();
        let host = world.host(environment_id);
        host.map(|host| facts::of(host)).unwrap_or_default()
    }

    /// How many deploys, pulls and builds have not ended yet.
    pub fn work_in_progress(&self) -> usize {
        let world = self.server.world();
        let activities = world.hosts.iter().flat_map(|host| &host.activities);
        activities.filter(|work| work.ended.is_none()).count()
    }

    /// The latest requests, oldest first.
    pub fn requests(&self) -> Vec<Seen> {
        self.server.world().seen.iter().cloned().collect()
    }

    /// Stops the Docker daemon of a host whose Arcane stays up.
    pub fn stop_daemon(&self, environment_name_or_id: &str) {
        for host in &mut self.server.world().hosts {
            host.daemon_stopped |=
                host.id == environment_name_or_id || host.name == environment_name_or_id;
        }
    }

    /// Voids every access token. Refresh tokens stay good.
    pub fn expire_tokens(&self) {
        self.server.world().sessions.access_tokens.clear();
    }

    /// Sets how long a deploy, pull or build takes. The default is 50 ms.
    pub fn set_deploy_time(&self, time: Duration) {
        self.server.world().deploy_time = time;
    }

    /// Puts the next version of a tag in the registry. `script` is what its program does.
    pub fn publish(&self, tag: &str, script: &str) {
        for host in &mut self.server.world().hosts {
            host.publish(tag, script);
        }
    }

    pub fn volume_file(&self, volume: &str, path: &str) -> Option<String> {
        self.in_volume(volume, |files| files.get(path).cloned())
    }

    pub fn write_volume_file(&self, volume: &str, path: &str, text: &str) {
        self.in_volume(volume, |files| {
            files.insert(path.to_owned(), text.to_owned())
        });
    }

    pub fn remove_volume_file(&self, volume: &str, path: &str) {
        self.in_volume(volume, |files| files.remove(path));
    }

    /// Reads from a project's folder, also after a destroy that kept the files.
    pub fn project_file(&self, project: &str, path: &str) -> Option<String> {
        self.in_folder(project, |files| files.get(path).cloned())
    }

    pub fn write_project_file(&self, project: &str, path: &str, text: &str) {
        self.in_folder(project, |files| {
            files.insert(path.to_owned(), text.to_owned())
        });
    }

    fn in_volume(
        &self,
        name: &str,
        visit: impl FnOnce(&mut Files) -> Option<String>,
    ) -> Option<String> {
        visit(
            &mut self
                .server
                .world()
                .hosts
                .first_mut()?
                .volumes
                .get_mut(name)?
                .files,
        )
    }

    fn in_folder(
        &self,
        name: &str,
        visit: impl FnOnce(&mut Files) -> Option<String>,
    ) -> Option<String> {
        let mut world = self.server.world();
        let host = world.hosts.first_mut()?;
        let mut projects = host.projects.iter_mut().chain(host.trash.iter_mut().rev());
        visit(&mut projects.find(|project| project.folder == name)?.files)
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        self.server.stopped.cancel();
        let breaches = self.take_breaches();
        assert!(
            breaches.is_empty() || std::thread::panicking(),
            "Arcane's description was not kept to: {breaches:#?}"
        );
    }
}
