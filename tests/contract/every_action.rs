//! Calls every action with the fewest and with the most arguments that it takes.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use arcane_catalog::{Action, Catalog, HOST, Kind, Param, Schema};
use arcane_harness::described::Description;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::support::{NO_CHECKPOINTS, VERSIONS, demo_of, described, server, with};

const FILE: &str = "sample.tar.gz";

fn example(schema: &Schema, is_full: bool) -> Value {
    let inner = || schema.inner.as_deref().map(|inner| example(inner, is_full));
    let least = schema.least.unwrap_or(1.0).max(1.0) as usize;
    match schema.kind {
        _ if !schema.choices.is_empty() => schema.choices[0].clone(),
        Kind::String => format!("{:x<least$}", Description::TEXT).into(),
        Kind::Integer | Kind::Number => least.into(),
        Kind::Boolean => true.into(),
        Kind::Array => Value::from_iter(inner()),
        Kind::Object | Kind::Any => (schema.properties.iter())
            .filter(|(name, _)| is_full || schema.required.contains(name))
            .map(|(name, member)| match name.as_str() {
                HOST => (name, json!("0")),
                _ => (name, example(member, is_full)),
            })
            .collect(),
    }
}

fn arguments(action: &Action, is_full: bool) -> Value {
    let value = |param: &Param| match param.name.as_str() {
        HOST => json!("0"),
        name if name.ends_with("EnvironmentId") => json!("0"),
        "path" if action.id() == "project.read_file" => json!("notes.txt"),
        "file" => json!(FILE),
        "saveAs" => json!(format!("{}-{is_full}", action.id())),
        "composeContent" | "overrideContent" => json!("services: {}\n"),
        "envContent" => json!("A=1\n"),
        // These have to be new, and that one real.
        "name" | "projectName" => json!("fresh"),
        "volumeName" => json!("blog_data"),
        "environmentIds" => json!(["0"]),
        "containers" if action.id() == "system.prune" => json!({"mode": "stopped"}),
        "images" | "networks" | "volumes" | "buildCache" if action.id() == "system.prune" => {
            json!({"mode": "none"})
        }
        "items" if action.id() == "gitops.import" => {
            let mut syncs = example(&param.schema, is_full);
            syncs[0]["syncName"] = "fresh".into();
            syncs
        }
        _ => example(&param.schema, is_full),
    };
    // A file's text is given in one of two ways, and the first is enough.
    let is_text = |param: &Param| param.name == "content";
    let has_text = action.signature().visible().any(is_text);
    let given = (action.signature().visible()).filter(|param| {
        param.required || is_text(param) || (is_full && !(has_text && param.name == "file"))
    });
    given.map(|param| (&param.name, value(param))).collect()
}

/// The actions that never sent their own operation, each with what it said.
async fn call_all(version: &'static str) -> String {
    let (generation, description) = described(version);
    let (demo, folder) = (demo_of(version).await, tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join(FILE), "text").unwrap();
    let reached = Arc::new(Mutex::new(BTreeSet::new()));
    let noted = Arc::clone(&reached);
    demo.set_stand_in(move |operation| {
        noted.lock().unwrap().insert(operation.to_owned());
        let body = description.body(operation);
        let is_simulated =
            ["getEnvironmentVersion", "listEnvironments", "get-volume"].contains(&operation);
        (!is_simulated).then(|| body.map_or(json!({}), |body| description.sample(body)))
    });
    let settings = [
        NO_CHECKPOINTS,
        ("ARCANE_MCP_CONFIRM", "any"),
        ("ARCANE_MCP_RATE_LIMIT", "0"),
        ("ARCANE_MCP_FILES_DIR", folder.path().to_str().unwrap()),
    ];
    let client = with(server(demo.url()), &settings).start().await;

    let catalog = Catalog::built_in(generation);
    let actions = catalog.actions().filter(|it| !it.operation_id().is_empty());
    let calls = stream::iter(actions).map(async |action| {
        let fewest = client.confirm(action.id(), arguments(action, false)).await;
        client.confirm(action.id(), arguments(action, true)).await;
        (action, fewest)
    });
    let results: Vec<_> = calls.buffered(8).collect().await;
    assert_eq!(demo.take_breaches(), [""; 0], "on {version}");

    let (reached, mut report) = (reached.lock().unwrap(), String::new());
    for (action, result) in results {
        let answer = &result.0["structuredContent"];
        assert_ne!(
            answer["fault"],
            "unreadable",
            "{}: {}",
            action.id(),
            result.text()
        );
        if !reached.contains(action.operation_id()) {
            let said = answer["error"]
                .as_str()
                .unwrap_or("It takes another route.");
            report += &format!("{version} {}: {said}\n", action.id());
        }
    }
    report
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_request_is_valid_for_its_version_and_every_valid_reply_is_understood() {
    let (old, new) = tokio::join!(call_all(VERSIONS[0]), call_all(VERSIONS[1]));
    insta::assert_snapshot!("stopped_before_their_own_request", old + &new);
}
