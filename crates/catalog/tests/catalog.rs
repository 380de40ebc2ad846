//! Rules that hold across the whole catalog, on every description of Arcane that we have.

#![cfg(test)]

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use arcane_catalog::{Action, Catalog, Effect, Generation, table};
use arcane_common::Json;
use arcane_common::json::gather;
use arcane_harness::described::DESCRIPTIONS;
use serde_json::{Value, json};

/// Arcane 2.0, 2.8 and 3.0.
const DOCUMENTS: [&str; 3] = [
    include_str!("data/arcane-2.0.json"),
    include_str!("../data/arcane-2.8.json"),
    include_str!("../data/arcane-3.0.json"),
];

/// Operations that 3.x has gained since 3.0.1.
const LATER_OPERATIONS: [&str; 18] = [
    "list-groups",
    "create-group",
    "get-group",
    "update-group",
    "delete-group",
    "list-group-members",
    "set-group-members",
    "list-group-role-assignments",
    "set-group-role-assignments",
    "sync-ldap",
    "list-project-backups",
    "create-project-backup",
    "get-project-backup",
    "delete-project-backup",
    "restore-project-backup",
    "start-project-transfer",
    "preflight-project-transfer",
    "create-project-transfer-resource",
];

static CATALOGS: LazyLock<[Catalog; 3]> =
    LazyLock::new(|| DOCUMENTS.map(|text| Catalog::bind(text.as_bytes()).unwrap()));

fn newest() -> &'static Catalog {
    &CATALOGS[2]
}

/// The action on each version that can serve it.
fn versions_of(id: &str) -> Vec<&'static Arc<Action>> {
    CATALOGS
        .iter()
        .filter_map(|catalog| catalog.get(id))
        .filter(|action| action.unbound().is_none())
        .collect()
}

fn operation_ids(document: &str) -> Vec<String> {
    let document: Value = serde_json::from_str(document).unwrap();
    let operations = document["paths"]
        .as_object()
        .unwrap()
        .values()
        .flat_map(|item| item.as_object().unwrap().values());
    operations
        .map(|operation| operation.text("operationId").to_owned())
        .collect()
}

/// The operation IDs that entries name, without their `:verb` or `@generation`.
fn named_operations() -> BTreeSet<&'static str> {
    table::entries()
        .flat_map(|(_, entry)| &entry.op)
        .map(|name| name.id.as_str())
        .collect()
}

#[test]
fn every_operation_and_verb_of_2_0_2_8_and_3_0_has_an_entry_or_a_reason_to_be_skipped() {
    assert_eq!(
        DOCUMENTS.map(|document| operation_ids(document).len()),
        [299, 347, 444]
    );
    for catalog in &*CATALOGS {
        let derived: Vec<&str> = catalog
            .actions()
            .filter(|action| action.entry().derived)
            .map(|action| action.id())
            .collect();
        assert_eq!(derived, [""; 0], "in {}", catalog.version());
    }
}

#[test]
fn entries_name_only_real_operations_none_of_them_skipped_and_cover_the_later_ones() {
    let known: BTreeSet<String> = DOCUMENTS
        .iter()
        .flat_map(|document| operation_ids(document))
        .collect();
    let beyond: BTreeSet<&str> = named_operations()
        .into_iter()
        .filter(|id| !known.contains(*id))
        .collect();
    assert_eq!(beyond, LATER_OPERATIONS.into());
    assert_eq!(
        named_operations()
            .into_iter()
            .find(|id| table::is_skipped(id)),
        None
    );
}

#[test]
fn every_action_takes_its_pinned_method_path_and_verb_on_3_0() {
    let document: Value = serde_json::from_str(Generation::V3.built_in()).unwrap();
    let mut table = String::new();
    for action in newest()
        .actions()
        .filter(|action| !action.operation_id().is_empty())
    {
        let route = action.route().unwrap();
        let operation = &document["paths"][route.path][route.method.to_lowercase()];
        let selector = operation
            .list("parameters")
            .iter()
            .find(|parameter| parameter["name"] == "action");
        let verbs = selector
            .map(|selector| selector.texts("schema.enum"))
            .unwrap_or_default();
        assert_eq!(operation["operationId"], action.operation_id());
        assert!(
            route
                .verb
                .map_or(verbs.is_empty(), |verb| verbs.contains(&verb)),
            "{}",
            action.id()
        );
        table += &format!("{}\t{route}\n", action.id());
    }
    insta::assert_snapshot!("routes_3_0", table);
}

#[test]
fn an_action_names_its_objects_alike_on_every_version() {
    for (id, entry) in table::entries() {
        let objects = |action: &&Arc<Action>| {
            let required = action
                .signature()
                .required()
                .filter(|name| name.ends_with("Id") || name.ends_with("Name"));
            required.map(str::to_owned).collect::<BTreeSet<_>>()
        };
        let distinct: BTreeSet<_> = versions_of(&id).iter().map(objects).collect();
        assert!(distinct.len() <= 1, "{id}: {distinct:?}");
        let is_vague = |action: &&Arc<Action>| {
            action
                .signature()
                .get("id")
                .is_some_and(|param| param.required)
        };
        assert!(
            entry.op.is_empty() || !versions_of(&id).iter().any(is_vague),
            "{id} takes a bare `id`"
        );
    }
}

#[test]
fn what_an_entry_says_of_parameters_and_other_actions_refers_to_real_ones() {
    let mut unknown = Vec::new();
    for (id, entry) in table::entries() {
        let versions = versions_of(&id);
        let named = entry
            .require
            .iter()
            .chain(entry.defaults.keys())
            .map(String::as_str);
        let exists = |name: &str| {
            versions.is_empty()
                || versions
                    .iter()
                    .map(|action| action.signature())
                    .any(|signature| signature.get(name).is_some() || signature.others.is_some())
        };
        unknown.extend(
            named
                .filter(|name| !exists(name))
                .map(|name| format!("{id} {name}")),
        );
        // A condition may wait for a parameter of a later version, if the entry describes it.
        let conditions = entry
            .destructive_if
            .iter()
            .map(|condition| condition.param());
        unknown.extend(
            conditions
                .filter(|name| !exists(name) && !entry.params.contains_key(*name))
                .map(|name| format!("{id} {name}")),
        );
        let others = entry
            .needs
            .iter()
            .chain(entry.merge.iter().map(|merge| &merge.read));
        unknown.extend(
            others
                .filter(|other| newest().get(other).is_none())
                .map(|other| format!("{id} {other}")),
        );
    }
    assert_eq!(unknown, [""; 0]);
}

#[test]
fn every_paged_list_has_a_summary_row_and_an_order() {
    let is_paged = |action: &&Arc<Action>| {
        action.effect() == Effect::Read
            && action.signature().get("sort").is_some()
            && action.signature().get("start").is_some()
    };
    let lacking = CATALOGS
        .iter()
        .flat_map(Catalog::actions)
        .filter(is_paged)
        .filter(|action| action.entry().row.is_empty() || action.entry().sort.is_none());
    assert_eq!(
        lacking.map(|action| action.id()).collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn nothing_that_deletes_is_classed_below_destructive() {
    for action in CATALOGS.iter().flat_map(Catalog::actions) {
        let removes = action.verb().split('_').any(|word| {
            [
                "delete", "prune", "destroy", "restore", "stop", "down", "kill",
            ]
            .contains(&word)
        });
        let effect = match action.entry().may_replace {
            true => action.worst_effect(),
            false => action.effect(),
        };
        assert!(!removes || effect == Effect::Destructive, "{}", action.id());
        let method = action.route().map_or("GET", |route| route.method);
        assert!(
            action.effect() != Effect::Read || ["GET", "HEAD", "POST"].contains(&method),
            "{}",
            action.id()
        );
    }
}

#[test]
fn verbs_that_share_an_operation_take_only_their_own_arguments() {
    let takes = |id: &str, name: &str| newest().get(id).unwrap().signature().get(name).is_some();
    assert!(takes("container.kill", "signal"));
    assert!(!takes("container.stop", "signal"));
    assert!(takes("volume_backup.restore_files", "paths"));
    assert!(!takes("volume_backup.restore", "paths"));
    assert!(takes("project.up", "recreateVolumes"));
    assert!(!takes("project.pull", "recreateVolumes"));
}

#[test]
fn unknown_operations_and_verbs_become_cautiously_classed_actions() {
    let mut document: Value = serde_json::from_str(Generation::V3.built_in()).unwrap();
    let verbs = json!({"name": "action", "in": "query", "required": true, "schema": {"type": "string", "enum": ["start", "hibernate"]}});
    document["paths"]["/agents/{id}/containers/{containerId}"]["post"]["parameters"] =
        json!([verbs]);
    document["paths"]["/agents/{id}/containers/{containerId}"]["post"]["tags"] =
        json!(["Containers"]);
    document["paths"]["/agents/{id}/policies/{policyId}"] = json!({
        "get": {"operationId": "getFirewallPolicy", "tags": ["Firewall Policies"], "summary": "Long. ".repeat(50)},
        "post": {"operationId": "preview-policy", "tags": ["Firewall Policies"]},
    });
    let catalog = Catalog::bind(document.to_string().as_bytes()).unwrap();

    let derived: Vec<_> = catalog
        .actions()
        .filter(|action| action.entry().derived)
        .map(|action| (action.id(), action.effect()))
        .collect();
    let expected = [
        ("container.container_action_hibernate", Effect::Destructive),
        ("firewall_policy.get_firewall_policy", Effect::Read),
        ("firewall_policy.preview_policy", Effect::Destructive),
    ];
    assert_eq!(derived, expected);
    let read = catalog.get(expected[1].0).unwrap();
    assert_eq!(read.signature().sketch(), "policyId, environmentId?");
    assert!(read.entry().summary.chars().count() < 100);
    assert!(read.entry().notes.contains("may change"));
    assert!(catalog.get("container.stop").unwrap().unbound().is_some());
}

#[test]
fn a_withheld_action_says_which_versions_have_it_and_names_only_actions_that_work() {
    let reason = |catalog: usize, id| CATALOGS[catalog].get(id).unwrap().unbound().unwrap();
    for (catalog, id, ending) in [
        (
            0,
            "container.kill",
            "(2.8 and 3.0 have one); call `container.stop` instead",
        ),
        (1, "podman.list_pods", "(3.0 has one)"),
        (
            2,
            "system.dashboard",
            "(2.8 has one); call `fleet.overview` instead",
        ),
        (
            2,
            "variable.list_on_host",
            "before 2.8 have one); call `variable.list` instead",
        ),
        (
            2,
            "project.create_backup",
            "after 3.0.1 have one); call `checkpoint.create` instead",
        ),
    ] {
        assert!(reason(catalog, id).ends_with(ending), "{id}");
    }
    for catalog in &*CATALOGS {
        for action in catalog.actions().filter(|it| it.unbound().is_some()) {
            for other in &action.entry().instead {
                let other = catalog.require(other).unwrap();
                assert_eq!(other.unbound(), None, "{} for {}", other.id(), action.id());
            }
        }
    }
}

#[test]
fn what_2_8_requires_of_a_caller_3_0_does_too_although_its_document_does_not_say_so() {
    let mut lost = Vec::new();
    for (old, new) in CATALOGS[1].actions().zip(newest().actions()) {
        let is_optional = |name: &&str| new.signature().get(name).is_some_and(|it| !it.required);
        let names = old.signature().required().filter(is_optional);
        lost.extend(names.map(|name| format!("{} {name}", old.id())));
    }
    assert_eq!(lost, [""; 0]);
}

#[test]
fn every_column_of_a_summary_row_is_a_member_of_the_reply_on_2_8_and_3_0() {
    let mut unknown = Vec::new();
    for (catalog, description) in CATALOGS.iter().zip(&*DESCRIPTIONS).skip(1) {
        for action in catalog.actions() {
            let (entry, reply) = (action.entry(), description.reply(action.operation_id()));
            // The file actions make rows of their own.
            let Some(reply) = reply.filter(|_| !entry.own.contains_key("path")) else {
                continue;
            };
            let reply = description.sample(&reply);
            let lists = [entry.rows_in.as_deref(), Some("items")];
            let row = (lists.iter().flatten())
                .find_map(|name| reply[name].get(0))
                .or(reply.get("*"))
                .unwrap_or(&reply);
            // A label has any name, so the sample has only the map.
            let is_there = |path: &str| {
                let path = path.split_once("labels.").map_or(path, |_| "labels");
                Some(path) == entry.keyed_by.as_deref() || !gather(row, path).is_empty()
            };
            let lacking = entry.row.iter().filter(|column| !is_there(&column.path));
            unknown.extend(
                lacking.map(|it| format!("{} {} {}\n", description.version, action.id(), it.path)),
            );
        }
    }
    insta::assert_snapshot!("columns_that_a_version_lacks", unknown.concat());
}

#[test]
fn a_default_order_is_one_of_the_choices() {
    for action in CATALOGS.iter().flat_map(Catalog::actions) {
        let (Some(sort), Some(param)) = (&action.entry().sort, action.signature().get("sort"))
        else {
            continue;
        };
        let (choices, key) = (&param.schema.choices, sort.trim_start_matches('-'));
        assert!(
            choices.is_empty() || choices.contains(&key.into()),
            "{}",
            action.id()
        );
    }
}
