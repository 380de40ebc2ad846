//! Which volumes `volume.prune` takes, and what it says when it cannot take them all.

use std::sync::{Arc, Mutex};

use super::*;

const PRUNE: &str = "volume.prune";

fn all() -> Value {
    confirmed(json!({"all": true}))
}

fn deleted(arcane: &FakeArcane) -> Vec<String> {
    let deletes = arcane.sent().into_iter().filter(|sent| sent.writes);
    deletes
        .map(|sent| sent.path.replace("/environments/0/volumes/", ""))
        .collect()
}

/// A host with one volume of each kind.
fn mixed() -> Value {
    json!([
        volume(&generated_name('a')),
        volume("named"),
        patched(volume(&generated_name('b')), json!({"inUse": true})),
        patched(volume(&generated_name('c')), json!({"driver": "nfs"})),
        volume("arcane-backups"),
        patched(
            volume("arcanes"),
            json!({"labels": {"com.getarcaneapp.internal.resource": "true"}})
        ),
    ])
}

/// A host with the unused volumes `a`, `b` and `c`, which gives this answer to the deletion of `b`.
fn stumbling(answer: fn() -> Scripted) -> FakeArcane {
    let host = answering([("volume.list", json!(["a", "b", "c"].map(volume)))]);
    arcane(move |sent| {
        if sent.path.ends_with("/b") {
            answer()
        } else {
            host(sent)
        }
    })
}

/// A host with the unused volume `a`, and any that are added to the list.
fn growing() -> (FakeArcane, Arc<Mutex<Vec<Value>>>) {
    let volumes = Arc::new(Mutex::new(vec![volume("a")]));
    let shared = Arc::clone(&volumes);
    let arcane = arcane(move |sent| answering([("volume.list", json!(*lock(&shared)))])(sent));
    (arcane, volumes)
}

#[tokio::test(start_paused = true)]
async fn only_unused_anonymous_local_volumes_go_by_default() {
    let arcane = arcane_answering([("volume.list", mixed())]);
    let result = arcane.call(PRUNE, confirmed(json!({}))).await.unwrap();
    assert_eq!(
        result,
        json!({"count": 1, "deleted": [generated_name('a')]})
    );
    assert_eq!(deleted(&arcane), [generated_name('a')]);
}

#[tokio::test(start_paused = true)]
async fn named_volumes_go_if_asked_but_never_arcanes_own() {
    let arcane = arcane_answering([("volume.list", mixed())]);
    arcane.call(PRUNE, all()).await.unwrap();
    assert_eq!(deleted(&arcane), [generated_name('a'), "named".to_owned()]);
}

#[tokio::test(start_paused = true)]
async fn an_anonymous_volume_that_a_project_names_stays() {
    let files = json!({"composeContent": "services: {}\n", "envContent": format!("DATA={}\n", generated_name('a'))});
    let arcane = arcane_answering([
        ("volume.list", mixed()),
        ("project.compose", patched(project(), files)),
    ]);
    assert_eq!(
        arcane.call(PRUNE, confirmed(json!({}))).await.unwrap()["count"],
        0
    );
    assert_eq!(arcane.writes(), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn nothing_goes_if_the_files_of_a_project_cannot_be_read() {
    let arcane = arcane(failing(
        "project.compose",
        Fault::Failed,
        answering([("volume.list", mixed())]),
    ));
    failed(
        arcane.call(PRUNE, confirmed(json!({}))).await,
        Fault::Failed,
    );
    assert_eq!(arcane.writes(), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn nothing_goes_if_the_list_lacks_a_member_that_spares_volumes() {
    for member in ["inUse", "driver"] {
        let mut renamed = volume("a");
        renamed.as_object_mut().unwrap().remove(member);
        let arcane = arcane_answering([("volume.list", json!([renamed]))]);
        failed(arcane.call(PRUNE, all()).await, Fault::Unreadable);
        assert_eq!(arcane.writes(), NOTHING);
    }
}

#[tokio::test(start_paused = true)]
async fn a_confirmed_call_takes_no_more_than_the_preview_before_it_listed() {
    let (arcane, volumes) = growing();
    failed(
        arcane.call(PRUNE, json!({"all": true})).await,
        Fault::Unconfirmed,
    );
    lock(&volumes).push(volume("later"));
    arcane.call(PRUNE, all()).await.unwrap();
    assert_eq!(deleted(&arcane), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn a_volume_that_is_freed_while_the_user_thinks_stays() {
    let (arcane, volumes) = growing();
    let user = User::who(|| {
        lock(&volumes).push(volume("later"));
        Answer::Yes
    });
    arcane
        .call_by(&user, PRUNE, json!({"all": true}))
        .await
        .unwrap();
    assert_eq!(deleted(&arcane), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn one_failure_does_not_stop_the_rest_and_is_named() {
    let arcane = stumbling(|| failure(Fault::Permission));
    let facts = failed(arcane.call(PRUNE, all()).await, Fault::Failed);
    assert_eq!(facts["deleted"], json!(["a", "c"]));
    assert_eq!(facts.text("failed.0.volume"), "b");
    assert_eq!(facts.text("failed.0.fault"), "permission");
}

#[tokio::test(start_paused = true)]
async fn a_deletion_that_is_never_answered_makes_the_outcome_unknown() {
    let arcane = stumbling(|| Scripted::Silence);
    let facts = failed(arcane.call(PRUNE, all()).await, Fault::OutcomeUnknown);
    assert_eq!(facts["deleted"], json!(["a", "c"]));
}

#[tokio::test(start_paused = true)]
async fn a_prune_that_a_shutdown_cuts_says_what_became_of_each_volume() {
    let arcane = stumbling(|| Scripted::Silence);
    let (ended, ()) = tokio::join!(arcane.call(PRUNE, all()), async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        arcane.arcane().shut_down().await;
    });
    let facts = failed(ended, Fault::Cancelled);
    assert_eq!(facts["deleted"], json!(["a"]));
    assert_eq!(facts.text("failed.0.fault"), "outcome_unknown");
    assert_eq!(facts["notTried"], json!(["c"]));
    assert_eq!(deleted(&arcane), ["a", "b"]);
}

#[tokio::test(start_paused = true)]
async fn a_system_prune_keeps_volumes_from_arcanes_own_prune() {
    let arcane = arcane_answering([("volume.list", mixed())]);
    let kinds = json!({"images": {"mode": "dangling"}, "volumes": {"mode": "anonymous"}});
    arcane.call("system.prune", confirmed(kinds)).await.unwrap();
    assert_eq!(arcane.writes(), ["system.prune", "volume.delete"]);
    let first = arcane.sent().into_iter().find(|sent| sent.writes).unwrap();
    assert_eq!(first.body, json!({"images": {"mode": "dangling"}}));
}
