//! What the overview counts as a problem, and the bounds of a question to a large fleet.

use std::time::Duration;

use arcane_common::Fault;
use arcane_engine::testing::{FakeArcane, Scripted, Sent};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::testing::*;

fn ago(seconds: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_secs(seconds)
}

/// One host with these replies. A container's inspection and its log are under its name.
fn host(replies: Value) -> FakeArcane {
    arcane(move |sent| {
        let name = sent
            .path
            .trim_end_matches("/logs")
            .rsplit('/')
            .next()
            .unwrap();
        let reply = match sent.action.as_str() {
            "environment.list" => {
                return Scripted::Value(json!([{"id": "0", "name": "home", "status": "online"}]));
            }
            "system.stats" => {
                return Scripted::Frames(vec![patched(
                    json!({"diskUsage": 1, "diskTotal": 100}),
                    replies.get("usage").cloned().unwrap_or(json!({})),
                )]);
            }
            "container.logs" => {
                return Scripted::Frames(Vec::from_iter(
                    replies.get(format!("log of {name}")).cloned(),
                ));
            }
            "container.get" => &replies[name],
            action => &replies[action],
        };
        match reply {
            Value::Null if sent.action.contains(".list") => Scripted::Value(json!([])),
            Value::Null => failure(Fault::NotFound),
            reply => Scripted::Value(reply.clone()),
        }
    })
}

async fn problems(replies: Value) -> Vec<String> {
    let overview = host(replies)
        .call("fleet.overview", json!({}))
        .await
        .unwrap();
    assert_eq!(overview["notRead"], Value::Null);
    let problems = overview["problems"].as_array().unwrap();
    problems
        .iter()
        .map(|row| row["problem"].as_str().unwrap().to_owned())
        .collect()
}

fn log(text: &str, ages: &[i64]) -> Value {
    let entry = |(seq, age): (usize, &i64)| json!({"seq": seq + 1, "message": text, "timestamp": ago(*age)});
    ages.iter().enumerate().map(entry).collect()
}

/// A container that has ended with 0, listed and inspected.
fn ended(name: &str, policy: &str) -> (Value, Value) {
    let state = json!({"status": "exited", "running": false, "finishedAt": ago(60)});
    (
        patched(
            container_row(name),
            json!({"state": "exited", "status": "Exited (0) 1 minute ago"}),
        ),
        patched(
            container(name),
            json!({"state": state, "hostConfig": {"restartPolicy": policy}}),
        ),
    )
}

#[tokio::test]
async fn a_finished_job_and_an_old_error_are_no_problems() {
    let (row, job) = ended("app-init", "no");
    let replies = json!({"container.list": [container_row("app-web"), row], "app-init": job, "log of app-web": log("ERROR no", &[900, 895, 890])});
    assert_eq!(problems(replies).await, [""; 0]);
}

#[tokio::test]
async fn a_stopped_service_and_the_errors_that_it_causes_are_one_line() {
    let (row, db) = ended("app-db", "always");
    let replies = json!({
        "container.list": [container_row("app-web"), row], "app-db": db, "app-web": container("app-web"),
        "log of app-web": log("ERROR no", &[12, 7, 2]),
    });
    assert_eq!(
        problems(replies).await,
        ["app-db is stopped; also in trouble: app-web"]
    );
}

#[tokio::test]
async fn a_full_disk_takes_in_the_containers_that_fail_of_it() {
    let replies = json!({
        "container.list": [container_row("app-web")], "app-web": container("app-web"), "usage": {"diskUsage": 99},
        "log of app-web": log("write: no space left on device", &[12, 7, 2]),
    });
    assert_eq!(
        problems(replies).await,
        ["the disk is nearly full: 99 B of 100 B, 99%; no space is left for app-web"]
    );
}

#[tokio::test]
async fn a_failed_deploy_is_a_problem_until_the_project_is_taken_down() {
    let activity = |kind: &str, status: &str| json!({"id": "1", "type": kind, "status": status, "resourceId": PROJECT_ID, "endedAt": ago(600)});
    let replies =
        |activities: Value| json!({"project.list": [project()], "activity.list": activities});
    let failed = activity("project_deploy", "failed");
    assert_eq!(
        problems(replies(json!([failed]))).await,
        ["the last deploy of app failed 10 min ago"]
    );
    assert_eq!(
        problems(replies(json!([
            activity("project_down", "success"),
            failed
        ])))
        .await,
        [""; 0]
    );
}

fn image(id: &str, tags: &[&str], has_update: bool) -> Value {
    json!({"id": id, "repoTags": tags, "size": 1, "inUse": true, "updateInfo": {"hasUpdate": has_update, "checkTime": ago(30)}})
}

#[tokio::test]
async fn of_two_tags_of_one_image_only_the_outdated_one_is_named() {
    let row = |name, tag| patched(container_row(name), json!({"image": tag}));
    let check = json!({"id": "1", "type": "image_update_check", "status": "success", "startedAt": ago(31), "endedAt": ago(29)});
    let (current, outdated) = (
        json!({"message": "app:1 — up to date"}),
        json!({"message": "app:stable — update available"}),
    );
    let both = json!([current, outdated]);
    // Arcane stores the verdict of whichever it has checked last.
    for (stored, messages) in [(true, &both), (false, &both), (true, &json!([outdated]))] {
        let replies = json!({
            "container.list": [row("pinned", "app:1"), row("floating", "app:stable")],
            "image.list": [image("sha256:old", &["app:1", "app:stable"], stored)],
            "activity.list": [check], "activity.get": {"messages": messages},
        });
        assert_eq!(
            problems(replies).await,
            ["update for app:stable, used by floating"]
        );
    }
}

#[tokio::test]
async fn the_update_of_a_tag_that_has_left_an_image_is_not_offered_for_the_tag_that_stays() {
    let check = json!({"id": "1", "type": "image_update_check", "status": "success", "startedAt": ago(31), "endedAt": ago(29)});
    let old = patched(
        image("sha256:old", &["app:1"], true),
        json!({"updateInfo": {"hasUpdate": true, "checkTime": ago(30), "latestDigest": "sha256:2"}}),
    );
    let new = patched(
        image("sha256:new", &["app:stable"], false),
        json!({"repoDigests": ["app@sha256:2"]}),
    );
    let replies = json!({
        "container.list": [container_row("pinned")], "image.list": [old, new], "activity.list": [check],
        "activity.get": {"messages": [{"message": "app:stable — update available"}]},
    });
    assert_eq!(problems(replies).await, [""; 0]);
}

#[tokio::test]
async fn an_image_whose_tag_has_moved_on_is_named_by_that_tag() {
    let replies = json!({
        "container.list": [patched(container_row("web"), json!({"image": "sha256:old"}))], "web": container("web"),
        "image.list": [image("sha256:old", &[], true), image("sha256:new", &["app:1"], false)],
    });
    assert_eq!(
        problems(replies).await,
        ["update for app:1 (pulled already), used by web"]
    );
}

#[tokio::test]
async fn it_is_said_if_no_update_check_has_ever_run() {
    let unchecked = patched(
        image("sha256:old", &["app:1"], false),
        json!({"updateInfo": null}),
    );
    let overview = host(json!({"image.list": [unchecked]}))
        .call("fleet.overview", json!({}))
        .await
        .unwrap();
    assert!(
        overview["notes"][0]
            .as_str()
            .unwrap()
            .starts_with("No update check has ever run on home")
    );
}

#[tokio::test]
async fn hidden_containers_are_asked_for() {
    for action in [
        "fleet.overview",
        "fleet.audit",
        "fleet.logs",
        "fleet.changes",
    ] {
        let arcane = host(json!({}));
        arcane.call(action, json!({})).await.unwrap();
        let list = arcane
            .sent()
            .into_iter()
            .find(|sent| sent.action == "container.list")
            .unwrap();
        assert!(
            list.query
                .contains(&("includeInternal".to_owned(), "true".to_owned())),
            "{action}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_large_fleet_that_hangs_gets_few_sockets_at_once_and_a_timely_answer() {
    for (action, socket) in [
        ("fleet.overview", "container.logs"),
        ("fleet.logs", "container.logs"),
        ("fleet.top", "container.stats"),
    ] {
        let began = Instant::now();
        let (at_once, counted) = tokio::sync::watch::channel(0);
        let arcane = arcane(move |sent: &Sent| {
            match sent.action.as_str() {
            "environment.list" => Scripted::Value((0..50).map(|id| json!({"id": id.to_string(), "name": format!("h{id}"), "status": "online"})).collect()),
            "container.list" => Scripted::Value((0..100).map(|number| container_row(&format!("c{number}"))).collect()),
            other if other == socket => {
                at_once.send_modify(|count| *count += usize::from(began.elapsed().is_zero()));
                Scripted::Silence
            }
            _ => quiet_host(sent),
        }
        });
        let answer = arcane.call(action, json!({})).await.unwrap();
        assert_eq!(*counted.borrow(), 64, "{action}");
        assert!(began.elapsed() <= Duration::from_secs(31), "{action}");
        assert!(
            answer["notRead"].to_string().contains("time ran out"),
            "{answer}"
        );
    }
}
