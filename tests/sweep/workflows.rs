//! The workflows that are swept: a call, its set-up, what it leaves, and what its answers promise.
//!
//! The simulation has no swarm stacks and no build folder, so their workflows are missing.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::promises::{self, Promise};
use crate::state::EDGE;
use crate::support::VERSIONS;

/// It may add to the call's arguments.
type SetUp = for<'b> fn(&'b Bench, &'b mut Value) -> LocalBoxFuture<'b, ()>;
/// A path of the state with a text that it holds, or with nothing if it is gone.
type Fact = (&'static str, Option<&'static str>);

pub struct Workflow {
    pub name: &'static str,
    pub action: &'static str,
    pub params: Value,
    pub version: &'static str,
    /// It runs once, and each case starts from the hosts that it leaves.
    pub preparation: SetUp,
    /// It runs before each case.
    pub set_up: SetUp,
    pub leaves: &'static [Fact],
    pub promise: Promise,
    /// Even a clean run ends in a failure.
    pub fails: bool,
    pub sends_each_write_up_to: usize,
    /// It gives each half of a restore a second try.
    pub restores: bool,
    /// The project whose lock it takes.
    pub locks: Option<&'static str>,
}

impl Workflow {
    /// The first word of `name` is the action.
    fn new(name: &'static str, params: Value, leaves: &'static [Fact]) -> Self {
        Self {
            name,
            action: name.split(' ').next().unwrap(),
            params,
            version: VERSIONS[0],
            preparation: |_, _| async {}.boxed_local(),
            set_up: |_, _| async {}.boxed_local(),
            leaves,
            promise: promises::all_or_nothing,
            fails: false,
            sends_each_write_up_to: 1,
            restores: false,
            locks: None,
        }
    }

    /// A change of the project `store`.
    fn of_store(name: &'static str, params: Value, leaves: &'static [Fact]) -> Self {
        Self::new(name, params, leaves)
            .prepared(|bench, _| store(bench, STORE).boxed_local())
            .locking("store")
            .promising(promises::change_in_turn)
    }

    fn locking(self, project: &'static str) -> Self {
        let locks = Some(project);
        Self { locks, ..self }
    }

    fn restoring(self) -> Self {
        Self {
            restores: true,
            ..self
        }
    }

    fn prepared(self, preparation: SetUp) -> Self {
        Self {
            preparation,
            ..self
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
    [
        restores(),
        transfers(),
        saves(),
        edits(),
        deploys(),
        files(),
        others(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn saves() -> Vec<Workflow> {
    let project = || json!({"projectId": "store"});
    vec![
        Workflow::of_store(
            "checkpoint.create",
            project(),
            &[("checkpoint/store.1", Some("")), DATABASE_RUNS],
        ),
        Workflow::of_store(
            "checkpoint.delete",
            json!({"checkpointId": CHECKPOINT}),
            &[("checkpoint/store.1", None)],
        )
        .prepared(|bench, _| changed_since_a_checkpoint(bench).boxed_local()),
        Workflow::of_store(
            "project.destroy with files and volumes",
            destroy_store(),
            &[("project/store", None), ("volume/store_data", None)],
        ),
        Workflow::of_store(
            "project.stop",
            project(),
            &[("container/store-db-1", Some("down"))],
        )
        .promising(promises::switch),
        Workflow::of_store("project.start", project(), &[DATABASE_RUNS])
            .prepared(|bench, params| {
                Box::pin(async {
                    store(bench, STORE).await;
                    bench.act("project.stop", params.clone()).await;
                })
            })
            .promising(promises::switch),
    ]
}

fn restores() -> Vec<Workflow> {
    let undo = |name, leaves| Workflow::of_store(name, json!({"projectId": "store"}), leaves);
    let restores = [
        undo(
            "project.undo of an edit",
            &[("project/store/.env", Some("MODE=old"))],
        )
        .prepared(|bench, _| edited_store(bench, false).boxed_local()),
        undo(
            "project.undo of an applied edit",
            &[("container/store-web-1/MODE", Some("old"))],
        )
        .prepared(|bench, _| edited_store(bench, true).boxed_local()),
        undo(
            "project.undo of a destroy",
            &[FIRST_ROW, FIRST_UPLOAD, DATABASE_RUNS],
        )
        .prepared(|bench, _| {
            Box::pin(async {
                store(bench, STORE).await;
                bench.act("project.destroy", destroy_store()).await;
            })
        }),
        undo(
            "project.undo of a destroy with an anonymous volume",
            &[
                ("volume/store-db-1:/data/rows", Some("first row")),
                DATABASE_RUNS,
            ],
        )
        .prepared(|bench, _| {
            Box::pin(async {
                store(
                    bench,
                    &STORE
                        .replace("data:/data", "/data")
                        .replace("volumes:\n  data:\n", ""),
                )
                .await;
                bench.act("project.destroy", destroy_store()).await;
            })
        }),
        Workflow::of_store(
            "checkpoint.restore",
            json!({"checkpointId": CHECKPOINT}),
            &[
                FIRST_ROW,
                FIRST_UPLOAD,
                DATABASE_RUNS,
                ("volume/store_data/later", None),
            ],
        )
        .prepared(|bench, _| changed_since_a_checkpoint(bench).boxed_local()),
        Workflow {
            version: "v2.8.0",
            ..Workflow::of_store(
                "volume_backup.restore on 2.8",
                json!({"volumeName": "store_data"}),
                &[FIRST_ROW, DATABASE_RUNS, ("volume/store_data/later", None)],
            )
        }
        .prepared(|bench, params| {
            Box::pin(async {
                store(bench, STORE).await;
                let backup = bench.act("volume_backup.create", params.clone()).await;
                params["backupId"] = backup["id"].clone();
                write_later_data(bench).await;
            })
        }),
    ];
    restores.map(Workflow::restoring).into()
}

fn transfers() -> Vec<Workflow> {
    const ARRIVED: [Fact; 3] = [
        ("edge/volume/store_data/rows", Some("first row")),
        ("edge/project/store/uploads/photo", Some("first upload")),
        ("edge/container/store-db-1", Some("up")),
    ];
    let transfer = |name, mode, leaves| {
        let params = json!({"projectId": "store", "targetEnvironmentId": EDGE, "mode": mode});
        Workflow::of_store(name, params, leaves).restoring()
    };
    vec![
        transfer(
            "project.transfer as a move",
            "move",
            &[
                ARRIVED[0],
                ARRIVED[1],
                ARRIVED[2],
                FIRST_ROW,
                ("container/store-db-1", Some("down")),
            ],
        ),
        transfer(
            "project.transfer as a copy",
            "copy",
            &[ARRIVED[0], ARRIVED[1], ARRIVED[2], FIRST_ROW, DATABASE_RUNS],
        ),
    ]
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
        .prepared(shop_with_variables)
        .locking("shop").promising(promises::edit),
        Workflow::new(
            "project.set_env alone",
            json!({"projectId": "blog", "set": {"TOKEN": "CANARY-given"}}),
            &[("project/blog/.env", Some("TOKEN=CANARY-given"))],
        )
        .locking("blog").promising(promises::edit),
        Workflow::new(
            "project.edit of the Compose file",
            json!({"projectId": "blog", "find": "8080:80", "replace": "8081:80"}),
            &[("project/blog/compose.yaml", Some("8081:80"))],
        )
        .locking("blog").promising(promises::edit),
        Workflow::new(
            "project.edit of an included file",
            json!({"projectId": "blog", "file": "cache.yaml", "find": "redis:7", "replace": "redis:8"}),
            &[("project/blog/cache.yaml", Some("redis:8"))],
        )
        .locking("blog").promising(promises::edit),
        Workflow::new(
            "project.update of both files",
            json!({"projectId": "shop", "composeContent": format!("{SHOP}    restart: always\n"), "envContent": "MODE=new\n"}),
            &[
                ("project/shop/compose.yaml", Some("always")),
                ("project/shop/.env", Some("MODE=new")),
            ],
        )
        .prepared(shop_with_variables)
        .locking("shop"),
        Workflow::new(
            "project.create",
            json!({"name": "fresh", "composeContent": SHOP, "envContent": SHOP_VARIABLES}),
            &[("project/fresh/.env", Some(SHOP_VARIABLES))],
        ),
    ]
}

fn deploys() -> Vec<Workflow> {
    let upgrade = |name, params: Value, leaves| Workflow {
        sends_each_write_up_to: 3,
        ..Workflow::of_store(name, params, leaves)
            .promising(promises::upgrade)
            .restoring()
    };
    let plain = || json!({"projectId": "store", "verifySeconds": 0});
    let by_tag = || json!({"projectId": "store", "verifySeconds": 0, "tags": {"web": "next"}});
    vec![
        Workflow::new(
            "project.up",
            json!({"projectId": "old-forum", "verifySeconds": 1}),
            &[("container/old-forum-forum-1", Some("up"))],
        )
        .promising(promises::deploy),
        upgrade(
            "project.upgrade to a good version",
            plain(),
            &[
                ("container/store-db-1", Some("v2 up")),
                ("volume/store_data/rows", Some("migrated")),
            ],
        )
        .prepared(|bench, _| store_with_update(bench, "postgres:16", MIGRATION).boxed_local()),
        Workflow {
            fails: true,
            ..upgrade(
                "project.upgrade to a bad version",
                plain(),
                &[("container/store-db-1", Some("v1 up")), FIRST_ROW],
            )
        }
        .prepared(|bench, _| store_with_update(bench, "postgres:16", BAD_MIGRATION).boxed_local()),
        upgrade(
            "project.upgrade to another tag",
            by_tag(),
            &[("project/store/compose.yaml", Some("nginx:next"))],
        )
        .prepared(|bench, _| {
            store_with_update(bench, "nginx:next", "sleep infinity").boxed_local()
        }),
        upgrade(
            "project.upgrade with nothing new",
            plain(),
            &[("container/store-db-1", Some("v1 up"))],
        ),
        Workflow {
            fails: true,
            ..upgrade(
                "project.redeploy of a bad version",
                plain(),
                &[("container/store-db-1", Some("v1 up")), FIRST_ROW],
            )
        }
        .prepared(|bench, _| store_with_update(bench, "postgres:16", BAD_MIGRATION).boxed_local()),
    ]
}

fn files() -> Vec<Workflow> {
    vec![
        Workflow::new(
            "project.write_file",
            json!({"projectId": "blog", "path": "conf/site.txt", "content": "hello"}),
            &[("project/blog/conf/site.txt", Some("hello"))],
        )
        .locking("blog"),
        Workflow::new(
            "project.delete_file",
            json!({"projectId": "blog", "path": "uploads/photo.txt"}),
            &[("project/blog/uploads/photo.txt", None)],
        )
        .locking("blog"),
        Workflow::new(
            "project.create_folder",
            json!({"projectId": "blog", "path": "conf"}),
            &[("project/blog/conf/", Some(""))],
        )
        .locking("blog"),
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
        .prepared(spare_volumes)
        .promising(promises::volume_prune),
        Workflow::new(
            "system.prune",
            json!({"containers": {"mode": "stopped"}, "volumes": {"mode": "all"}}),
            &[("container/legacy-cron", None), ("volume/spare-1", None)],
        )
        .prepared(spare_volumes)
        .promising(promises::system_prune),
        Workflow::new(
            "container.delete with its volumes",
            json!({"containerId": "blog-worker-1", "force": true, "volumes": true}),
            &[("container/blog-worker-1", None), ("volume/blog-worker-1:/scratch", None)],
        )
        .promising(promises::container_delete),
        Workflow::new(
            "image.prune that spares the image of a checkpoint",
            json!({"mode": "all"}),
            &[("image/unused:0.1 v1", None), ("image/shop:stable v1", Some(""))],
        )
        .prepared(|bench, _| {
            Box::pin(async {
                bench.act("project.destroy", json!({"projectId": "shop"})).await;
            })
        })
        .promising(promises::image_prune),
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

const STORE: &str = "\
services:
  web:
    image: nginx:1.27
    env_file: .env
    depends_on: [db]
    volumes: [./uploads:/uploads]
  db:
    image: postgres:16
    volumes: [data:/data]
volumes:
  data:
";
const MIGRATION: &str = "echo migrated > /data/rows; sleep infinity";
const BAD_MIGRATION: &str = "echo spoilt > /data/rows; exit 1";
const CHECKPOINT: &str = "store.1";
const FIRST_ROW: Fact = ("volume/store_data/rows", Some("first row"));
const FIRST_UPLOAD: Fact = ("project/store/uploads/photo", Some("first upload"));
const DATABASE_RUNS: Fact = ("container/store-db-1", Some("up"));

/// A running project with data in a volume and in its folder.
async fn store(bench: &Bench, compose: &str) {
    // Its workflows list all projects and containers many times, which is most of their cost.
    bench.demo.empty();
    let files = json!({"name": "store", "composeContent": compose, "envContent": SHOP_VARIABLES});
    bench.act("project.create", files).await;
    bench
        .demo
        .write_project_file("store", "uploads/photo", "first upload");
    bench
        .act(
            "project.up",
            json!({"projectId": "store", "verifySeconds": 0}),
        )
        .await;
    in_database(bench, "echo first row > /data/rows").await;
}

async fn store_with_update(bench: &Bench, tag: &str, script: &str) {
    store(bench, STORE).await;
    bench.demo.publish(tag, script);
}

async fn edited_store(bench: &Bench, apply: bool) {
    store(bench, STORE).await;
    let edit = json!({"projectId": "store", "set": {"MODE": "new"}, "apply": apply});
    bench.act("project.set_env", edit).await;
}

async fn changed_since_a_checkpoint(bench: &Bench) {
    store(bench, STORE).await;
    bench
        .act("checkpoint.create", json!({"projectId": "store"}))
        .await;
    bench
        .demo
        .write_project_file("store", "notes.txt", "later note");
    bench
        .demo
        .write_project_file("store", "uploads/photo", "later upload");
    write_later_data(bench).await;
}

async fn write_later_data(bench: &Bench) {
    in_database(
        bench,
        "echo changed row > /data/rows; echo later row > /data/later",
    )
    .await;
}

async fn in_database(bench: &Bench, command: &str) {
    let exec = json!({"containerId": "store-db-1", "command": command});
    bench.act("container.exec", exec).await;
}

fn destroy_store() -> Value {
    json!({"projectId": "store", "removeFiles": true, "removeVolumes": true})
}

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
        let hosts = match bench.version == VERSIONS[0] {
            true => "environments",
            false => "agents",
        };
        let pull = http
            .build()
            .unwrap()
            .post(format!("{}/api/{hosts}/0/images/pull", bench.demo.url()))
            .header("X-API-Key", arcane_demo::API_KEY)
            .header("Content-Type", "application/json")
            .body(json!({"imageName": "caddy:2"}).to_string());
        pull.send().await.unwrap().error_for_status().unwrap();
        let activities = bench.act("activity.list", json!({"detail": "full"})).await;
        params["activityId"] = activities["items"][0]["id"].clone();
    })
}
