//! The workflows that are swept: a call, its set-up, what it leaves, and what its answers promise.
//!
//! The simulation has no swarm stacks and no build folder, so their workflows are missing.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::promises::{self, Promise};

/// It may add to the call's arguments.
type SetUp = for<'b> fn(&'b Bench, &'b mut Value) -> LocalBoxFuture<'b, ()>;
/// A path of the state with a text that it holds, or with nothing if it is gone.
type Fact = (&'static str, Option<&'static str>);

pub struct Workflow {
    pub name: &'static str,
    pub action: &'static str,
    pub params: Value,
    pub set_up: SetUp,
    pub leaves: &'static [Fact],
    pub promise: Promise,
    /// Even a clean run ends in a failure.
    pub fails: bool,
    pub sends_each_write_up_to: usize,
}

impl Workflow {
    /// The first word of `name` is the action.
    fn new(name: &'static str, params: Value, leaves: &'static [Fact]) -> Self {
        Self {
            name,
            action: name.split(' ').next().unwrap(),
            params,
            set_up: |_, _| async {}.boxed_local(),
            leaves,
            promise: promises::all_or_nothing,
            fails: false,
            sends_each_write_up_to: 1,
        }
    }

    fn after(self, set_up: SetUp) -> Self {
        Self { set_up, ..self }
    }

    fn promising(self, promise: Promise) -> Self {
        Self { promise, ..self }
    }
}

pub fn all() -> Vec<Workflow> {
    [edits(), deploys(), files(), others()]
        .into_iter()
        .flatten()
        .collect()
}

fn edits() -> Vec<Workflow> {
    vec![
        Workflow::new(
            "project.set_env with apply",
            json!({"projectId": "shop", "set": {"MODE": "new"}, "apply": true}),
            &[
                ("project/shop/.env", Some("MODE=new")),
                ("container/shop-api-1/MODE", Some("new")),
            ],
        )
        .after(shop_with_variables)
        .promising(promises::edit),
        Workflow::new(
            "project.set_env alone",
            json!({"projectId": "blog", "set": {"TOKEN": "CANARY-given"}}),
            &[("project/blog/.env", Some("TOKEN=CANARY-given"))],
        )
        .promising(promises::edit),
        Workflow::new(
            "project.edit of the Compose file",
            json!({"projectId": "blog", "find": "8080:80", "replace": "8081:80"}),
            &[("project/blog/compose.yaml", Some("8081:80"))],
        )
        .promising(promises::edit),
        Workflow::new(
            "project.edit of an included file",
            json!({"projectId": "blog", "file": "cache.yaml", "find": "redis:7", "replace": "redis:8"}),
            &[("project/blog/cache.yaml", Some("redis:8"))],
        )
        .promising(promises::edit),
        Workflow::new(
            "project.create",
            json!({"name": "fresh", "composeContent": SHOP, "envContent": SHOP_VARIABLES}),
            &[("project/fresh/.env", Some(SHOP_VARIABLES))],
        ),
    ]
}

fn deploys() -> Vec<Workflow> {
    let upgrade = |name, project, leaves| Workflow {
        sends_each_write_up_to: 2,
        ..Workflow::new(
            name,
            json!({"projectId": project, "verifySeconds": 0}),
            leaves,
        )
        .promising(promises::upgrade)
    };
    vec![
        Workflow::new(
            "project.up",
            json!({"projectId": "old-forum", "verifySeconds": 1}),
            &[("container/old-forum-forum-1", Some("up"))],
        )
        .promising(promises::deploy),
        Workflow::new(
            "project.redeploy",
            json!({"projectId": "shop", "verifySeconds": 0}),
            &[("container/shop-api-1", Some("v2 up"))],
        )
        .after(shop_with_variables)
        .promising(promises::deploy),
        upgrade(
            "project.upgrade to a good version",
            "shop",
            &[("container/shop-api-1", Some("v2 up"))],
        ),
        Workflow {
            fails: true,
            ..upgrade(
                "project.upgrade to a bad version",
                "notes",
                &[
                    ("container/notes-app-1", Some("v1 up")),
                    ("image/notes:stable v2", Some("")),
                ],
            )
        },
        upgrade(
            "project.upgrade with nothing new",
            "proxy",
            &[("container/proxy-traefik-1", Some("v1 up"))],
        ),
    ]
}

fn files() -> Vec<Workflow> {
    vec![
        Workflow::new(
            "project.write_file",
            json!({"projectId": "blog", "path": "conf/site.txt", "content": "hello"}),
            &[("project/blog/conf/site.txt", Some("hello"))],
        ),
        Workflow::new(
            "project.delete_file",
            json!({"projectId": "blog", "path": "uploads/photo.txt"}),
            &[("project/blog/uploads/photo.txt", None)],
        ),
        Workflow::new(
            "project.create_folder",
            json!({"projectId": "blog", "path": "conf"}),
            &[("project/blog/conf/", Some(""))],
        ),
        Workflow::new(
            "volume.write_file",
            json!({"volumeName": "blog_data", "path": "posts.db", "content": "hello", "overwrite": true}),
            &[("volume/blog_data/posts.db", Some("hello"))],
        ),
        Workflow::new(
            "volume.delete_file",
            json!({"volumeName": "blog_data", "path": "posts.db"}),
            &[("volume/blog_data/posts.db", None)],
        ),
        Workflow::new(
            "volume.create_folder",
            json!({"volumeName": "blog_data", "path": "drafts"}),
            &[("volume/blog_data/drafts/", Some(""))],
        ),
        Workflow::new(
            "volume.download_file",
            json!({"volumeName": "blog_data", "path": "posts.db", "saveAs": "posts.db"}),
            &[("local/posts.db", Some("post 1"))],
        ),
        // The simulation tags an upload with the start of its hash.
        Workflow::new(
            "image.upload",
            json!({"file": "image.tar"}),
            &[("tag/uploaded:2cf24dba5fb0", Some(""))],
        )
        .after(|bench, _| {
            std::fs::write(bench.folder.path().join("image.tar"), "hello").unwrap();
            async {}.boxed_local()
        }),
    ]
}

fn others() -> Vec<Workflow> {
    vec![
        Workflow::new(
            "volume.prune",
            json!({"all": true}),
            &[("volume/spare-1", None), ("volume/spare-2", None), ("volume/nas", None)],
        )
        .after(spare_volumes)
        .promising(promises::volume_prune),
        Workflow::new(
            "system.prune",
            json!({"containers": {"mode": "stopped"}, "volumes": {"mode": "all"}}),
            &[("container/legacy-cron", None), ("volume/spare-1", None)],
        )
        .after(spare_volumes)
        .promising(promises::system_prune),
        Workflow::new(
            "container.exec",
            json!({"containerId": "db-web", "command": "echo done > /data/mark; env"}),
            &[("volume/blog_data/mark", Some("done"))],
        ),
        Workflow::new(
            "swarm_service.update",
            json!({"serviceId": "api", "spec": {"TaskTemplate": {"ContainerSpec": {"Env": ["RELEASE=3"]}}}}),
            &[("service/api", Some(r#""API_TOKEN=CANARY-swarm-env","RELEASE=3""#))],
        ),
        Workflow::new("activity.cancel", json!({}), &[("cancelled/image_pull", Some(""))])
            .after(endless_pull),
        Workflow::new(
            "batch.run",
            json!({"calls": [
                {"action": "volume.create", "params": {"name": "fresh"}},
                {"action": "project.set_env", "params": {"projectId": "blog", "set": {"MODE": "new"}}},
                {"action": "container.stop", "params": {"containerId": "wiki"}},
                {"action": "volume.delete", "params": {"volumeName": "nas"}},
            ]}),
            &[
                ("volume/fresh", Some("")),
                ("project/blog/.env", Some("MODE=new")),
                ("container/wiki", Some("down")),
                ("volume/nas", None),
            ],
        )
        .promising(|run, new| {
            let paths = ["volume/fresh", "project/blog", "container/wiki", "volume/nas"];
            promises::batch(run, new, &paths);
        }),
    ]
}

const SHOP: &str = "services:\n  api:\n    image: shop:stable\n    env_file: .env\n";
const SHOP_VARIABLES: &str = "MODE=old\nPASSWORD=CANARY-shop\n";

fn shop_with_variables<'b>(bench: &'b Bench, _: &'b mut Value) -> LocalBoxFuture<'b, ()> {
    bench.demo.write_project_file("shop", "compose.yaml", SHOP);
    bench
        .demo
        .write_project_file("shop", ".env", SHOP_VARIABLES);
    async {}.boxed_local()
}

fn spare_volumes<'b>(bench: &'b Bench, _: &'b mut Value) -> LocalBoxFuture<'b, ()> {
    Box::pin(async {
        for name in ["spare-1", "spare-2"] {
            bench.act("volume.create", json!({"name": name})).await;
        }
    })
}

/// The pull goes straight to the simulation, so that its requests are not taken for the call's.
fn endless_pull<'b>(bench: &'b Bench, params: &'b mut Value) -> LocalBoxFuture<'b, ()> {
    Box::pin(async {
        bench.demo.set_deploy_time(Duration::from_secs(3_600));
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let pull = http
            .build()
            .unwrap()
            .post(format!(
                "{}/api/environments/0/images/pull",
                bench.demo.url()
            ))
            .header("X-API-Key", arcane_demo::API_KEY)
            .header("Content-Type", "application/json")
            .body(json!({"imageName": "caddy:2"}).to_string());
        pull.send().await.unwrap().error_for_status().unwrap();
        let activities = bench.act("activity.list", json!({"detail": "full"})).await;
        params["activityId"] = activities["items"][0]["id"].clone();
    })
}
