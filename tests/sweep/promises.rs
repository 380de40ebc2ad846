//! What an answer claims about the state. `new` is always the state that a clean run leaves.

use arcane_demo::Facts;
use arcane_harness::Request;
use serde_json::{Value, json};

use crate::bench::{Next, Run};
use crate::mishap::is_write;
use crate::state::differences;
use crate::support::column;
use crate::workflows::Workflow;

pub type Promise = fn(&Run, new: &Facts);

const UNKNOWN: &str = "outcome_unknown";

/// Every other run is measured by this one, so it is checked against the description.
pub fn of_clean_run(workflow: &Workflow, run: &Run) {
    let name = workflow.name;
    assert_eq!(run.result.is_error(), workflow.fails, "{name}\n{run}");
    for (path, text) in workflow.leaves {
        let holds = match (run.after.get(*path), text) {
            (Some(found), Some(text)) => found.contains(text),
            (found, text) => found.is_none() && text.is_none(),
        };
        assert!(holds, "{name} does not leave {text:?} at {path}\n{run}");
    }
}

pub fn of_any_run(workflow: &Workflow, run: &Run, new: &Facts) {
    if !run.was_killed() {
        of_answer(workflow, run, new);
    }
    if let Some(next) = &run.next {
        of_next_call(workflow, run, next, new);
    }
}

fn of_answer(workflow: &Workflow, run: &Run, new: &Facts) {
    let whole = run.result.0.to_string();
    assert!(!whole.contains("CANARY-"), "a secret shows");
    no_write_is_repeated(workflow, run);
    if whole.contains(UNKNOWN) || whole.contains("outcome is unknown") {
        // Arcane accepts some edits that it does not store, so one that cannot be read back is in doubt too.
        let is_unread = whole.contains("could not be read back") && run.lost_sight_after("");
        assert!(
            run.left_a_write_unanswered() || is_unread,
            "nothing is in doubt"
        );
    }
    if !run.result.is_error() {
        assert!(!workflow.fails, "it cannot have succeeded");
        assert_same(&run.after, new, "");
    }
    let cause = text(&run.answer()["error"]).to_lowercase();
    if cause.contains("nothing was done") || cause.contains("nothing was changed") {
        let mut changed = differences(&run.after, &run.before);
        // A transfer and an upgrade pull their images before they touch the project.
        changed.retain(|path| !path.trim_start_matches("edge/").starts_with("image/"));
        assert!(changed.is_empty(), "the answer is wrong about {changed:?}");
    }
    (workflow.promise)(run, new);
}

/// Whatever became of the call, the next one leaves the project wholly old or wholly new, and nothing is lost.
fn of_next_call(workflow: &Workflow, run: &Run, next: &Next, new: &Facts) {
    for result in &next.results {
        assert!(!result.0.to_string().contains("CANARY-"), "a secret shows");
        // After a move that it has finished, it must not go on to start the original.
        let has_moved =
            workflow.params["mode"] == "move" && result.text().contains("runs on the other host");
        assert!(has_moved || !result.is_error(), "the next call fails");
    }
    assert!(
        next.state.leftovers.is_empty(),
        "{:?} are left",
        next.state.leftovers
    );
    let (old, new) = (&of_projects(&run.before), &of_projects(new));
    let now = &of_projects(&next.state.facts);
    let says = |name: &str| {
        let mut values = next
            .results
            .iter()
            .map(|result| &result.0["structuredContent"][name]);
        values.any(|value| !value.is_null() && *value != json!([]))
    };
    let is_switch = ["project.stop", "project.start"].contains(&workflow.action);
    if says("started") && !is_switch {
        // A move that had reached its end has left the original stopped, and a start is the way to have it back.
        assert!(
            workflow.params["mode"] == "move" && !says("recovered"),
            "containers were left stopped"
        );
        return assert_same(&of_projects(&run.after), new, "");
    }

    if is_switch && next.results.is_empty() {
        // The answer says how far it has come, and `switch` has checked that.
    } else if says("undone") && workflow.action == "project.destroy" {
        assert_same(now, old, "");
    } else if !run.was_killed() && !run.result.is_error() && !is_switch {
        assert_same(now, new, "");
    } else if text(&run.answer()["error"]).contains("The change is saved") {
        // The answer has said that the deploy failed, and that is for the caller to repeat.
        assert_same(now, new, "project/");
    } else {
        assert!(
            now == old || now == new,
            "it is not old in {:?}, and not new in {:?}",
            differences(now, old),
            differences(now, new)
        );
    }

    // An edit that loses no secret and no data may go ahead without a checkpoint, and then says so.
    if workflow.action == "project.edit" && !run.answer()["noUndo"].is_null() {
        return;
    }
    let is_file = |path: &str| {
        matches!(
            path.splitn(3, '/').collect::<Vec<_>>()[..],
            ["project" | "volume", _, _]
        )
    };
    let replaced = old
        .iter()
        .filter(|(path, content)| is_file(path) && now.get(*path) != Some(content));
    for (path, content) in replaced {
        assert!(
            next.state.archives.contains(content),
            "{path} is in no checkpoint"
        );
    }
}

/// A pulled image may stay on the host.
fn of_projects(facts: &Facts) -> Facts {
    let mut facts = facts.clone();
    facts.retain(|path, _| {
        let path = path.trim_start_matches("edge/");
        !path.starts_with("image/") && !path.starts_with("tag/")
    });
    facts
}

/// A failure has changed nothing, unless it says how far it has come.
pub fn change_in_turn(run: &Run, new: &Facts) {
    let (answer, after) = (run.answer(), of_projects(&run.after));
    let says = |words| answer.to_string().contains(words);
    if !run.result.is_error() || says("\"unfinished\"") {
        return;
    }
    let is_done = [
        "is now finished",
        "The files are restored",
        " is made.",
        "is off the list",
    ];
    let is_undone = ["was taken back", "was removed again"];
    match is_done.into_iter().any(says) && !is_undone.into_iter().any(says) {
        true => assert_same(&after, &of_projects(new), ""),
        false if is_unknown(answer) && after == of_projects(new) => {}
        false => assert_same(&after, &of_projects(&run.before), ""),
    }
}

pub fn switch(run: &Run, new: &Facts) {
    if !text(&run.answer()["error"]).contains("Not all ") {
        all_or_nothing(run, new);
    }
}

/// The container goes first. A volume that it leaves behind has only its generated name, so the answer gives that.
pub fn container_delete(run: &Run, new: &Facts) {
    let mut volumes = differing(&run.after, new, "volume/").into_iter();
    match volumes.find(|path| !run.before.contains_key(*path)) {
        Some(path) => {
            assert_same(&run.after, new, "container/");
            let answer = run.answer().to_string();
            assert!(
                answer.contains(&path["volume/".len()..]),
                "{path} is not named"
            );
        }
        None => all_or_nothing(run, new),
    }
}

/// Images are removed one by one, so a failure may leave some. It never takes one that is to stay.
pub fn image_prune(run: &Run, new: &Facts) {
    for path in differences(&run.after, &run.before) {
        assert!(!new.contains_key(path), "{path} is gone");
    }
}

/// A failure has changed nothing. An unknown outcome may hide the whole change, but not a part of it.
pub fn all_or_nothing(run: &Run, new: &Facts) {
    if run.result.is_error() && !(is_unknown(run.answer()) && run.after == *new) {
        assert_same(&run.after, &run.before, "");
    }
}

pub fn deploy(run: &Run, new: &Facts) {
    if run.answer()["deployed"] == true {
        assert_same(&run.after, new, "");
    } else {
        all_or_nothing(run, new);
    }
}

pub fn edit(run: &Run, new: &Facts) {
    let answer = run.answer();
    let says_saved = text(&answer["error"]).contains("The change is saved");
    assert_eq!(
        answer["changed"] == true,
        says_saved || !run.result.is_error()
    );
    if answer["changed"] == true {
        assert_same(&run.after, new, "project/");
    } else if !is_unknown(answer) {
        assert_same(&run.after, &run.before, "project/");
    }
    if answer["deployed"] == true || !answer["applied"].is_null() {
        assert_same(&run.after, new, "container/");
    } else if !(says_saved && is_unknown(answer)) {
        assert_same(&run.after, &run.before, "container/");
    }
}

/// What counts is what runs, on which data, and what a deploy by hand would run.
pub fn upgrade(run: &Run, new: &Facts) {
    let answer = run.answer();
    let (old, after) = (&of_projects(&run.before), &of_projects(&run.after));
    let is_unfinished = !answer["unfinished"].is_null() || !answer["then"].is_null();
    let assert_old = || {
        assert_same(after, old, "");
        let moved = differing(&run.after, &run.before, "tag/");
        assert!(
            moved.iter().all(|tag| !run.before.contains_key(*tag)),
            "{moved:?} have moved"
        );
    };
    match answer["outcome"].as_str() {
        Some("upgraded") => {
            assert_same(&run.after, new, "");
            assert!(after != old, "the old version runs");
        }
        Some("up_to_date" | "rolled_back") => assert_old(),
        Some("stuck") => assert!(is_unfinished, "nothing will end the rollback"),
        Some("unproven") => assert!(run.mishap().is_some(), "the host was in sight"),
        Some(other) => panic!("{other} is no outcome"),
        None if is_unfinished => assert!(run.result.is_error(), "a success has an outcome"),
        // A redeploy goes on without a pull that fails.
        None => assert_old(),
    }
}

pub fn volume_prune(run: &Run, new: &Facts) {
    volumes_are_accounted_for(run, new, run.answer());
}

pub fn system_prune(run: &Run, new: &Facts) {
    let answer = run.answer();
    let report = answer.get("volumes").unwrap_or(answer);
    volumes_are_accounted_for(run, new, report);
    // The volumes come last, so a report on them says that the rest is done.
    if !report["count"].is_null() || !answer["activityId"].is_null() {
        assert_same(&run.after, new, "container/");
    } else if !is_unknown(answer) {
        assert_same(&run.after, &run.before, "");
    }
}

/// `paths` names, for each call, the part of the state that it alone changes.
pub fn batch(run: &Run, new: &Facts, paths: &[&str]) {
    let answer = run.answer();
    let Some(results) = answer["results"].as_array() else {
        assert!(run.result.is_error(), "a success has results");
        return assert_same(&run.after, &run.before, "");
    };
    assert_eq!(results.len(), paths.len());
    for (entry, path) in results.iter().zip(paths) {
        match text(&entry["status"]) {
            "done" => assert_same(&run.after, new, path),
            "failed" if is_unknown(&entry["result"]) => assert!(is_unknown(answer)),
            _ => assert_same(&run.after, &run.before, path),
        }
    }
    let statuses = column(&answer["results"], "status");
    for status in ["done", "failed", "skipped"] {
        let count = statuses.iter().filter(|other| *other == status).count();
        assert_eq!(answer[status], count, "the count of {status}");
    }
    let mut after_failure = statuses
        .iter()
        .skip_while(|status| *status == "done")
        .skip(1);
    assert!(
        after_failure.all(|status| status == "skipped"),
        "it went on"
    );
}

fn volumes_are_accounted_for(run: &Run, new: &Facts, report: &Value) {
    if report["count"].is_null() {
        assert!(run.result.is_error(), "a success has a count");
        return assert_same(&run.after, &run.before, "volume/");
    }
    let list = |name: &str| report[name].as_array().cloned().unwrap_or_default();
    let path = |name: &Value| format!("volume/{}", text(name));
    let mut named = Vec::new();
    for path in list("deleted").iter().map(path) {
        assert!(!run.after.contains_key(&path), "{path} is still there");
        named.push(path);
    }
    assert_eq!(report["count"], named.len());
    for path in list("notTried").iter().map(path) {
        assert!(run.after.contains_key(&path), "{path} is gone");
        named.push(path);
    }
    for failure in list("failed") {
        let path = path(&failure["volume"]);
        let is_there = run.after.contains_key(&path);
        assert!(is_there || is_unknown(&failure), "{path} is gone");
        named.push(path);
    }
    named.sort();
    assert_eq!(named, differing(&run.before, new, "volume/"));
    for path in differing(&run.after, &run.before, "volume/") {
        assert!(named.iter().any(|name| name == path), "{path} is not named");
    }
}

/// A rollback sends an earlier write again, but never right after it. Only what is the same twice as once
/// gets a second try: a stop, a start, the removal of a helper, and each half of a restore.
fn no_write_is_repeated(workflow: &Workflow, run: &Run) {
    let content = |request: &Request| {
        // A form has a new boundary each time, which would hide a repeat.
        let kind = request.header("content-type").unwrap_or_default();
        let body = kind.contains("json").then(|| request.body.clone());
        (format!("{} {}", request.method, request.target), body)
    };
    let writes = run.requests.iter().filter(|request| is_write(request));
    let writes: Vec<_> = writes.map(content).collect();
    let is_idempotent = |line: &str| {
        let path = line.split('?').next().unwrap_or_default();
        let removes_a_helper = path.starts_with("DELETE") && workflow.action != "container.delete";
        let switches =
            workflow.locks.is_some() && (path.ends_with("/stop") || path.ends_with("/start"));
        path.contains("/containers/") && (removes_a_helper || switches)
    };
    for (index, write) in writes.iter().enumerate() {
        let count = writes.iter().filter(|other| *other == write).count();
        let may_retry = workflow.restores || is_idempotent(&write.0);
        let most = workflow.sends_each_write_up_to * if may_retry { 2 } else { 1 };
        assert!(count <= most, "{} was sent {count} times", write.0);
        assert!(
            may_retry || writes.get(index + 1) != Some(write),
            "{} was retried",
            write.0
        );
    }
}

#[track_caller]
fn assert_same(found: &Facts, claimed: &Facts, prefix: &str) {
    let wrong = differing(found, claimed, prefix);
    assert!(wrong.is_empty(), "the answer is wrong about {wrong:?}");
}

fn differing<'f>(one: &'f Facts, other: &'f Facts, prefix: &str) -> Vec<&'f str> {
    let mut paths = differences(one, other);
    paths.retain(|path| path.starts_with(prefix));
    paths
}

fn is_unknown(failure: &Value) -> bool {
    failure["fault"] == UNKNOWN
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
