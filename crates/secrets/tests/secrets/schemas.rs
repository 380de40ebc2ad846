//! The table of positions against the descriptions of Arcane.
//!
//! When a snapshot differs, review `positions.toml` before accepting the new one.

use std::collections::{BTreeMap, BTreeSet};

use arcane_harness::described::{DESCRIPTIONS, Description};
use arcane_secrets::{Known, MASK, is_reviewed, mask_reply, redact_resource, undescribed_members};
use serde_json::{Value, json};

const RESOURCE_OPERATIONS: [&str; 8] = [
    "getAppVersion",
    "listEnvironments",
    "getEnvironment",
    "list-containers",
    "get-container",
    "list-projects",
    "get-project",
    "list-images",
];

/// Known to the scrubber, so that free text can be told from what is shown.
const FILLER: &str = "Filler1234";

/// The ends of names that suggest a secret, or text that can quote one.
const TELLING: [&str; 18] = [
    "args",
    "cmd",
    "command",
    "content",
    "entrypoint",
    "env",
    "environment",
    "error",
    "key",
    "labels/*",
    "options/*",
    "opts/*",
    "output",
    "passphrase",
    "password",
    "secret",
    "test",
    "token",
];

/// What becomes of each string of an operation's reply, on any version: in a resource, and in a tool result.
fn fates(operation: &str) -> BTreeMap<String, (&'static str, &'static str)> {
    let mut fates = BTreeMap::new();
    for description in &*DESCRIPTIONS {
        let Some(schema) = description.reply(operation) else {
            continue;
        };
        let mut reply = description.sample(&schema);
        // There 3.x repeats the same object for each host.
        reply
            .as_object_mut()
            .map(|reply| reply.shift_remove("environments"));
        let fields = string_pointers(&reply, "");
        for field in &fields {
            if let Some(text) = reply.pointer_mut(field) {
                *text = format!("A={FILLER}{field}!").into();
            }
        }
        let (mut resource, mut result, mut known) = (reply.clone(), reply, Known::default());
        known.learn(FILLER);
        redact_resource(operation, "x", &mut resource);
        mask_reply(operation, &mut result, &mut known);
        fates.extend(fields.iter().map(|field| {
            let both = (fate(&resource, field), fate(&result, field));
            (field.replace("/0", "[]"), both)
        }));
    }
    fates
}

fn operations() -> BTreeSet<&'static str> {
    DESCRIPTIONS
        .iter()
        .flat_map(Description::operations)
        .collect()
}

#[test]
fn every_string_field_of_the_resources_has_been_reviewed() {
    let mut report =
        String::from("# field, then what happens to it in a resource and in a tool result\n");
    for id in RESOURCE_OPERATIONS {
        let fates = fates(id);
        assert!(!fates.is_empty(), "{id} has no response schema");
        report.push_str(&format!("\n[{id}]\n"));
        fates
            .iter()
            .for_each(|(field, (a, b))| report.push_str(&format!("{field} {a} {b}\n")));
    }
    insta::assert_snapshot!("fields", report);
}

#[test]
fn every_field_that_is_shown_in_spite_of_its_name_has_been_reviewed() {
    let mut report = String::new();
    for id in operations() {
        for (field, (_, in_result)) in fates(id) {
            let name = field.trim_end_matches("[]").to_lowercase();
            if in_result == "shown" && TELLING.iter().any(|end| name.ends_with(end)) {
                report.push_str(&format!("{id} {field}\n"));
            }
        }
    }
    insta::assert_snapshot!("shown", report);
}

#[test]
fn every_described_operation_is_in_the_table() {
    let mut left_out = operations();
    left_out.retain(|id| !is_reviewed(id));
    assert_eq!(left_out, BTreeSet::new());
}

#[test]
fn the_masks_know_every_member_that_a_description_has() {
    for description in &*DESCRIPTIONS {
        for id in description.operations() {
            let reply = description
                .reply(id)
                .map(|reply| description.sample(&reply));
            let unknown = undescribed_members(id, &reply.unwrap_or_default());
            assert_eq!(unknown, BTreeSet::new(), "{id}");
        }
    }
}

#[test]
fn a_member_that_no_description_has_is_masked_cautiously_and_can_be_named() {
    let mut project = json!({
        "name": "blog",
        "composeName": "blog",
        "volumes": {"data": {"name": "blog_data", "driver_opts": {"o": "username=me,password=tulip-meadow"}}},
        "vault": {"unseal": "amber-canyon"},
        "urls": [{"label": "cedar-harbor"}],
        "services": [{"image": "blog:1", "networks": {"private": {"wireguard": "ivory-lagoon"}}}],
    });
    let expected = [
        "composeName",
        "services.networks.*.wireguard",
        "urls.*",
        "vault",
        "volumes",
    ];
    assert_eq!(
        Vec::from_iter(undescribed_members("get-project", &project)),
        expected
    );

    let mut resource = project.clone();
    redact_resource("get-project", "project.get", &mut resource);
    assert!(!resource.to_string().contains("tulip-meadow"));
    mask_reply("get-project", &mut project, &mut Known::default());
    let expected = json!({
        "name": "blog",
        "composeName": "blog",
        "volumes": {"data": {"name": "blog_data", "driver_opts": {"o": MASK}}},
        "vault": {"unseal": MASK},
        "urls": [{"label": MASK}],
        "services": [{"image": "blog:1", "networks": {"private": {"wireguard": MASK}}}],
    });
    assert_eq!(project, expected);
}

fn string_pointers(value: &Value, at: &str) -> Vec<String> {
    match value {
        Value::String(_) => vec![at.to_owned()],
        Value::Array(items) => items
            .iter()
            .flat_map(|item| string_pointers(item, &format!("{at}/0")))
            .collect(),
        Value::Object(members) => members
            .iter()
            .flat_map(|(key, member)| string_pointers(member, &format!("{at}/{key}")))
            .collect(),
        _ => Vec::new(),
    }
}

fn fate(value: &Value, pointer: &str) -> &'static str {
    match value.pointer(pointer).and_then(Value::as_str) {
        Some(text) if text.contains(FILLER) => "shown",
        Some(text) if text.ends_with('!') => "scrubbed",
        Some(text) if text.starts_with("A=") => "name-only",
        _ => "hidden",
    }
}
