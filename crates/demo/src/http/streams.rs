//! Replies that take time: progress streams and WebSockets.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::ws::{Message, WebSocket};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::Server;
use crate::api::{END_OF_INPUT, Job, Socket};

/// The status is 200 whatever happens, and the work goes on if the caller leaves.
pub fn progress(server: Arc<Server>, job: Job) -> Response {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let send = move |line: Value| drop(sender.send(Ok::<_, Infallible>(format!("{line}\n"))));
    begin(server, job, send);
    let lines = futures_util::stream::poll_fn(move |context| receiver.poll_recv(context));
    (
        [(CONTENT_TYPE, "application/x-json-stream")],
        Body::from_stream(lines),
    )
        .into_response()
}

/// Starts the work, which tells `send` of its progress.
pub fn begin(server: Arc<Server>, job: Job, send: impl Fn(Value) + Send + 'static) {
    let stopped = server.stopped.clone();
    tokio::spawn(stopped.run_until_cancelled_owned(work(server, job, send)));
}

/// Gives the socket a turn at once, at each interval, and for each message from the client.
pub async fn converse(server: Arc<Server>, mut connection: WebSocket, mut socket: Socket) {
    let mut ticks = tokio::time::interval(socket.interval);
    loop {
        let input = tokio::select! {
        () = server.stopped.cancelled() => return,
        _ = ticks.tick() => String::new(),
        message = connection.recv() => match message {
            Some(Ok(Message::Text(text))) => text.to_string(),
            // One character for each byte, so that none is lost.
                Some(Ok(Message::Binary(bytes))) => bytes.iter().copied().map(char::from).collect(),
            Some(Ok(_)) => continue,
            _ => END_OF_INPUT.to_owned(), }, };
        let turn = server
            .world()
            .host(&socket.host_id)
            .and_then(|host| (socket.turn)(host, &input));
        // Arcane drops the connection without a close frame.
        let Some(frames) = turn.filter(|_| input != END_OF_INPUT) else {
            return;
        };
        for frame in frames {
            if connection.send(frame).await.is_err() {
                return;
            }
        }
    }
}

async fn work(server: Arc<Server>, job: Job, send: impl Fn(Value)) {
    let Job {
        host_id,
        activity,
        run,
    } = job;
    send(json!({ "type": "activity", "activityId": activity.id }));
    activity
        .messages
        .iter()
        .for_each(|message| send(json!({ "log": message })));
    let time = server.world().deploy_time;
    let waited = activity
        .cancellation
        .run_until_cancelled(tokio::time::sleep(time))
        .await;

    let mut world = server.world();
    let Some(host) = world.host(&host_id) else {
        return;
    };
    let mut log = Vec::new();
    let outcome = match waited {
        Some(()) => host.reach_daemon().and_then(|()| run(host, &mut log)),
        // Worded like a dead daemon, as Arcane words it.
        None => Err("error during connect: activity cancelled by user".to_owned()),
    };
    host.finish_activity(&activity.id, &log, outcome.clone());
    log.iter().for_each(|line| send(json!({ "log": line })));
    send(outcome.map_or_else(
        |error| json!({ "error": error }),
        |()| json!({ "done": true }),
    ));
}
