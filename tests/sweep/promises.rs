//! What an answer claims about the state. `new` is always the state that a clean run leaves.

use arcane_demo::Facts;
use arcane_harness::Request;
use serde_json::Value;

use crate::bench::{Run, differences};
use crate::mishap::is_write;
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
    of_any_run(workflow, run, &run.after);
}

pub fn of_any_run(workflow: &Workflow, run: &Run, new: &Facts) {
    let whole = run.result.0.to_string();
    assert!(!whole.contains("CANARY-"), "a secret shows");
    no_write_is_repeated(run, workflow.sends_each_write_up_to);
    if whole.contains(UNKNOWN) || whole.contains("outcome is unknown") {
        assert!(run.left_a_write_unanswered(), "nothing is in doubt");
    }
    if !run.result.is_error() {
        assert!(!workflow.fails, "it cannot have succeeded");
        assert_same(&run.after, new, "");
    }
    let cause = text(&run.answer()["error"]).to_lowercase();
    if cause.contains("nothing was done") || cause.contains("nothing was changed") {
        assert_same(&run.after, &run.before, "");
    }
    (workflow.promise)(run, new);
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

/// A pulled image may stay on the host. What counts is what runs, and what the next deploy would run.
pub fn upgrade(run: &Run, new: &Facts) {
    let (answer, old) = (run.answer(), &run.before);
    let is_old = |prefix| differing(&run.after, old, prefix).is_empty();
    match answer["outcome"].as_str() {
        Some("upgraded") => {
            assert_same(&run.after, new, "");
            assert!(!is_old("container/"), "the old version runs");
        }
        Some("up_to_date") => assert_same(&run.after, old, ""),
        Some("rolled_back") => {
            assert_same(&run.after, old, "container/");
            assert_same(&run.after, old, "tag/");
        }
        Some("stuck") => assert!(!is_old("container/"), "the old version runs"),
        Some("unproven") => assert!(
            run.left_a_write_unanswered() || run.lost_sight_after("/up"),
            "the host was in sight"
        ),
        Some(other) => panic!("{other} is no outcome"),
        None => {
            assert!(run.result.is_error(), "a success has an outcome");
            assert_same(&run.after, old, "container/");
            if answer["tagsNotPutBack"].is_null() {
                assert_same(&run.after, old, "tag/");
            }
        }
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

/// A rollback sends an earlier write again, but never right after it.
fn no_write_is_repeated(run: &Run, most: usize) {
    let content = |request: &Request| {
        // A form has a new boundary each time, which would hide a repeat.
        let kind = request.header("content-type").unwrap_or_default();
        let body = kind.contains("json").then(|| request.body.clone());
        (format!("{} {}", request.method, request.target), body)
    };
    let writes = run.requests.iter().filter(|request| is_write(request));
    let writes: Vec<_> = writes.map(content).collect();
    for (index, write) in writes.iter().enumerate() {
        let count = writes.iter().filter(|other| *other == write).count();
        assert!(count <= most, "{} was sent {count} times", write.0);
        assert!(
            writes.get(index + 1) != Some(write),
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
