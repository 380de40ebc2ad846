//! A fast stand-in for Arcane on a thread of its own. Each route has one ready reply, whatever the query
//! and the key, so every server gets the same bytes.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use axum::Router;
use axum::body::Bytes;
use axum::extract::WebSocketUpgrade;
use axum::extract::ws::Message;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodRouter, get};
use axum::serve::ListenerExt;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::simulated::direct_client;

pub const CONTAINERS: &str = "/api/environments/0/containers";
/// A reply of about 100 bytes.
pub const COUNTS: &str = "/api/environments/0/containers/counts";

#[derive(Clone, Copy)]
pub struct Fleet {
    pub hosts: usize,
    pub containers_per_host: usize,
}

/// It stops when dropped.
pub struct Replay {
    pub url: String,
    client: reqwest::Client,
    sockets: Arc<Sockets>,
    _running: oneshot::Sender<()>,
}

#[derive(Default)]
struct Sockets {
    open: AtomicUsize,
    most: AtomicUsize,
}

impl Fleet {
    pub const HOME_LAB: Self = Self {
        hosts: 1,
        containers_per_host: 26,
    };
}

impl Replay {
    pub fn start(fleet: Fleet, document: &Bytes) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let url = format!("http://{}", listener.local_addr()?);
        let (running, dropped) = oneshot::channel();
        let sockets = Arc::default();
        let routes = routes(fleet, document)?.merge(socket_routes(&sockets));
        std::thread::spawn(|| serve(listener, routes, dropped));
        Ok(Self {
            url,
            client: direct_client()?,
            sockets,
            _running: running,
        })
    }

    /// The most WebSockets that were open at once.
    pub fn most_sockets(&self) -> usize {
        self.sockets.most.load(Ordering::Relaxed)
    }

    /// Requests a path directly, on a connection that is kept, and leaves the reply unparsed.
    pub async fn get(&self, target: &str) -> Result<Bytes> {
        Ok(self
            .client
            .get(format!("{}{target}", self.url))
            .send()
            .await?
            .error_for_status()?
            .bytes()
            .await?)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn serve(
    listener: TcpListener,
    routes: Router,
    dropped: oneshot::Receiver<()>,
) -> Result<()> {
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    tokio::select! {
        served = axum::serve(listener, routes).into_future() => Ok(served?),
        _ = dropped => Ok(()),
    }
}

fn routes(fleet: Fleet, document: &Bytes) -> Result<Router> {
    let total = fleet.containers_per_host;
    let counts =
        json!({"runningContainers": total, "stoppedContainers": 0, "totalContainers": total});
    let version =
        json!({"currentVersion": "v2.8.0", "displayVersion": "v2.8.0", "updateAvailable": false});
    let mut containers = page(containers(total)?);
    containers["counts"] = counts.clone();
    let data = |data: Value| json!({"success": true, "data": data});
    let replies = [
        ("/api/app-version", version.clone()),
        (
            "/api/auth/me",
            data(json!({"id": "1", "username": "arcane"})),
        ),
        (
            "/api/environments",
            page((0..fleet.hosts).map(host).collect()),
        ),
        ("/api/environments/{id}/version", data(version)),
        ("/api/environments/{id}/containers", containers),
        ("/api/environments/{id}/containers/counts", data(counts)),
        ("/api/environments/{id}/images", page(Vec::new())),
        ("/api/environments/{id}/projects", page(Vec::new())),
        ("/api/environments/{id}/volumes", page(Vec::new())),
        ("/api/environments/{id}/networks", page(Vec::new())),
        ("/api/environments/{id}/activities", page(Vec::new())),
        ("/api/events/environment/{id}", page(Vec::new())),
        (
            "/api/environments/{id}/containers/{container}",
            data(inspected()),
        ),
    ];
    let routes = Router::new().route("/api/openapi.json", reply(document.clone()));
    Ok(replies.into_iter().fold(routes, |routes, (path, body)| {
        routes.route(path, reply(body.to_string().into()))
    }))
}

/// Each socket sends its frames at once and then stays open, as those of Arcane 2 do.
fn socket_routes(sockets: &Arc<Sockets>) -> Router {
    let line = |seq| json!({"seq": seq, "message": format!("ERROR order {seq} lost"), "timestamp": jiff::Timestamp::now()});
    let sample = |total| json!({"cpu_stats": {"cpu_usage": {"total_usage": total}, "system_cpu_usage": 10 * total}});
    let all = [
        (
            "containers/{container}/logs",
            vec![(1..=10).map(line).collect()],
        ),
        ("containers/{container}/stats", vec![sample(1), sample(2)]),
        (
            "system/stats",
            vec![json!({"diskUsage": 1, "diskTotal": 9})],
        ),
    ];
    all.into_iter()
        .fold(Router::new(), |routes, (path, frames)| {
            let (sockets, frames) = (
                Arc::clone(sockets),
                Vec::from_iter(frames.iter().map(|frame| Message::text(frame.to_string()))),
            );
            let serve = async move |upgrade: WebSocketUpgrade| {
                upgrade.on_upgrade(async move |mut socket| {
                    sockets.most.fetch_max(
                        sockets.open.fetch_add(1, Ordering::Relaxed) + 1,
                        Ordering::Relaxed,
                    );
                    for frame in frames {
                        let _ = socket.send(frame).await;
                    }
                    while let Some(Ok(_)) = socket.recv().await {}
                    sockets.open.fetch_sub(1, Ordering::Relaxed);
                })
            };
            routes.route(&format!("/api/environments/{{id}}/ws/{path}"), get(serve))
        })
}

fn inspected() -> Value {
    json!({
        "id": "c", "name": "app", "image": "app:1", "imageId": "sha256:1", "mounts": [], "hostConfig": {},
        "state": {"status": "running", "running": true, "startedAt": "2026-01-01T00:00:00Z"},
        "config": {"env": ["TZ=UTC", "API_TOKEN=correct-horse-battery"]},
    })
}

fn reply(body: Bytes) -> MethodRouter {
    get(move || std::future::ready(([(CONTENT_TYPE, "application/json")], body.clone())))
}

fn page(items: Vec<Value>) -> Value {
    let total = items.len();
    let pagination =
        json!({"totalPages": 1, "totalItems": total, "currentPage": 1, "itemsPerPage": total});
    json!({"success": true, "data": items, "pagination": pagination})
}

/// Five rows recorded from a real Arcane, repeated under new names and IDs.
fn containers(count: usize) -> Result<Vec<Value>> {
    let recorded: Vec<Value> =
        serde_json::from_str(include_str!("../../fixtures/containers.json"))?;
    let copies = recorded
        .into_iter()
        .cycle()
        .zip(0..count)
        .map(|(mut row, number)| {
            row["id"] = format!("{number:012x}{}", "c".repeat(52)).into();
            row["names"] = json!([format!(
                "{}-{number}",
                row["names"][0].as_str().unwrap_or_default()
            )]);
            row
        });
    Ok(copies.collect())
}

fn host(number: usize) -> Value {
    let id = if number == 0 {
        "0".to_owned()
    } else {
        format!("{number:08x}-0000-4000-8000-000000000000")
    };
    json!({"id": id, "name": format!("host-{number}"), "status": "online", "enabled": true, "isEdge": false})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_home_lab_lists_47_kilobytes_of_containers() {
        let replay = Replay::start(Fleet::HOME_LAB, &Bytes::new()).unwrap();
        let size = replay.get(CONTAINERS).await.unwrap().len();
        assert!((46_500..48_500).contains(&size), "{size} bytes");
    }
}
