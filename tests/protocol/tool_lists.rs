//! What `tools/list` holds on each surface, and that every client can take it.

use std::collections::HashSet;

use arcane_catalog::Generation;
use arcane_harness::{Act, Client};
use base64::Engine;
use serde_json::{Value, json};

use crate::requests::*;
use crate::support::answers::data;
use crate::support::*;

const KEYWORDS: [&str; 8] = [
    "type",
    "description",
    "enum",
    "default",
    "items",
    "properties",
    "required",
    "additionalProperties",
];

/// One plain type for each node, everything inline, and no keyword that some client refuses.
fn assert_portable(schema: &Value, at: &str) {
    let node = schema
        .as_object()
        .unwrap_or_else(|| panic!("{at} is no object"));
    assert!(
        node.keys()
            .all(|keyword| KEYWORDS.contains(&keyword.as_str())),
        "{at}: {schema}"
    );
    if let Some(choices) = node.get("enum") {
        assert!(choices[0].is_string(), "{at}");
        assert!(
            choices.as_array().unwrap().iter().all(Value::is_string),
            "{at}"
        );
    }
    match schema["type"].as_str() {
        Some("string" | "integer" | "number" | "boolean") => {}
        Some("array") => assert_portable(&schema["items"], &format!("{at}[]")),
        Some("object") => {
            let properties = schema["properties"]
                .as_object()
                .unwrap_or_else(|| panic!("{at} has no properties"));
            properties
                .iter()
                .for_each(|(name, inner)| assert_portable(inner, &format!("{at}.{name}")));
            let mut required = schema["required"].as_array().into_iter().flatten();
            assert!(
                required.all(|name| properties.contains_key(name.as_str().unwrap())),
                "{at}"
            );
            if schema["additionalProperties"].is_object() {
                assert_portable(&schema["additionalProperties"], &format!("{at}.*"));
            }
        }
        _ => panic!("{at} has no single type"),
    }
}

fn assert_every_client_takes(tools: &Value) {
    assert!(tools.to_string().len() < 1 << 20);
    let mut names = HashSet::new();
    for tool in tools.as_array().unwrap() {
        let (name, description) = (
            tool["name"].as_str().unwrap(),
            tool["description"].as_str().unwrap(),
        );
        assert!(name.len() <= 45, "{name}");
        assert!(
            name.chars()
                .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_')),
            "{name}"
        );
        assert!(names.insert(name), "{name} is listed twice");
        assert!((1..=2_048).contains(&description.chars().count()), "{name}");
        assert!(!description.ends_with('…'), "{name}");
        assert_eq!(tool["inputSchema"]["type"], "object", "{name}");
        assert!(tool["outputSchema"].is_null(), "{name}");
        assert_portable(&tool["inputSchema"], name);
    }
}

fn named<'t>(tools: &'t Value, name: &str) -> &'t Value {
    tools
        .as_array()
        .unwrap()
        .iter()
        .find(|tool| tool["name"] == name)
        .unwrap_or_else(|| panic!("no {name}"))
}

/// The IDs of the actions that the tools of the `meta` or `individual` surface offer, with `_` for the dot.
async fn offered_actions(client: &Client) -> Vec<String> {
    let of_tool = |tool: &Value| {
        let name = &tool["name"].as_str().unwrap()["arcane_".len()..];
        let properties = &tool["inputSchema"]["properties"];
        match properties["action"]["enum"]
            .as_array()
            .filter(|_| properties["params"].is_object())
        {
            Some(verbs) => verbs
                .iter()
                .map(|verb| format!("{name}_{}", verb.as_str().unwrap()))
                .collect(),
            None => vec![name.to_owned()],
        }
    };
    let mut ids: Vec<String> = tools(client)
        .await
        .as_array()
        .unwrap()
        .iter()
        .flat_map(of_tool)
        .collect();
    ids.sort();
    ids
}

/// Every user's model reads these, so a change of one word should be seen in review.
#[tokio::test]
async fn the_default_tool_list_and_instructions_are_pinned_on_every_version() {
    for version in VERSIONS {
        let demo = demo_of(version).await;
        let client = bound(demo.url(), &[]).await;
        let response = client.request("tools/list", json!({})).await.unwrap();
        let instructions = client.greeting["instructions"].as_str().unwrap();
        insta::assert_snapshot!("tools", format!("{response:#}"));
        insta::assert_snapshot!("instructions", instructions);
    }
}

#[tokio::test]
async fn every_surface_keeps_to_what_all_clients_take() {
    for version in VERSIONS {
        let demo = demo_of(version).await;
        for surface in SURFACES {
            let client = bound(demo.url(), &[(SURFACE, surface)]).await;
            let tools = tools(&client).await;
            assert_every_client_takes(&tools);
            assert!(client.greeting["instructions"].as_str().unwrap().len() <= 2_048);
            assert!(surface == "individual" || tools.as_array().unwrap().len() <= 40);
        }
    }
}

#[tokio::test]
async fn a_domain_tool_describes_each_of_its_actions() {
    for version in VERSIONS {
        let demo = demo_of(version).await;
        for tool in tools(&bound(demo.url(), &[(SURFACE, "meta")]).await)
            .await
            .as_array()
            .unwrap()
        {
            let (_, sketches) = tool["description"]
                .as_str()
                .unwrap()
                .rsplit_once(": ")
                .unwrap();
            let verbs: Value = sketches
                .split(' ')
                .filter_map(|sketch| sketch.split(['!', '{']).next())
                .collect();
            assert_eq!(verbs, tool["inputSchema"]["properties"]["action"]["enum"]);
        }
    }
}

#[tokio::test]
async fn operations_of_a_later_arcane_get_tools_of_their_own_however_they_are_named() {
    let awkward = json!({"oneOf": [{"type": "string"}, {"const": 1}]});
    let body = json!({"type": "object", "properties": {"a": awkward, "b": {"type": ["array", "null"]}, "c": true}});
    let long = "Très Long Tag".repeat(5);
    let mut operations = vec![
        // As tool names, these two would be one, and the third would be that of `volume_backup.create`.
        ("Widget", "part-paint".to_owned()),
        ("Widget Part", "paint".to_owned()),
        ("Volumes", "backup-create".to_owned()),
    ];
    operations.extend((0..60).map(|number| {
        (
            long.as_str(),
            format!("{}{number}", "reticulateSplines".repeat(4)),
        )
    }));
    let path = |(number, (tag, id)): (usize, &(&str, String))| {
        let content = json!({"content": {"application/json": {"schema": body}}});
        let operation = json!({"operationId": id, "tags": [tag], "summary": "Why ".repeat(999), "requestBody": content});
        (format!("/invented/{number}"), json!({"post": operation}))
    };
    let mut document: Value = serde_json::from_str(Generation::V2.built_in()).unwrap();
    document["paths"]
        .as_object_mut()
        .unwrap()
        .extend(operations.iter().enumerate().map(path));

    for surface in ["meta", "individual"] {
        let (_demo, stub, client) = stubbed(&[(SURFACE, surface)]).await;
        stub.on("/openapi.json", Act::json(200, &document));
        wait_until_bound(&client).await;
        let tools = tools(&client).await;
        assert_every_client_takes(&tools);
        stub.set_rule(|request| {
            data(json!({"reached": request.path().rsplit('/').next().unwrap().parse::<u8>().ok()}))
        });
        let actions = read(&client, "arcane://tools").await["actions"].take();
        let actions = actions.as_array().unwrap();
        for (number, action) in actions[actions.len() - operations.len()..]
            .iter()
            .enumerate()
            .take(5)
        {
            let (tool, mut call) = (action["tool"].as_str().unwrap(), action["call"].clone());
            assert_eq!(named(&tools, tool)["annotations"]["destructiveHint"], true);
            call["confirm"] = true.into();
            assert_eq!(
                client.tool(tool, call).await.value()["reached"],
                number,
                "{tool}"
            );
        }
        assert!(
            offered_actions(&client)
                .await
                .contains(&"volume_backup_create".to_owned())
        );
    }
}

#[tokio::test]
async fn annotations_tell_the_worst_that_a_tool_can_do() {
    let demo = demo().await;
    let (read, write, destructive) = ((true, false), (false, false), (false, true));
    let cases: [&[(&str, (bool, bool))]; 3] = [
        &[
            ("find_action", read),
            ("read_action", read),
            ("execute_action", destructive),
        ],
        &[("fleet", destructive), ("container", destructive)],
        &[
            ("container_logs", read),
            ("container_start", write),
            ("container_stop", destructive),
            ("project_up", destructive),
        ],
    ];
    for (surface, cases) in SURFACES.into_iter().zip(cases) {
        let tools = tools(&bound(demo.url(), &[(SURFACE, surface)]).await).await;
        for (name, (read_only, destructive)) in cases {
            let hints = &named(&tools, &format!("arcane_{name}"))["annotations"];
            assert_eq!(hints["readOnlyHint"], *read_only, "{name}");
            assert_eq!(hints["destructiveHint"], *destructive, "{name}");
        }
    }
}

#[tokio::test]
async fn each_effect_has_its_icon_unless_icons_are_off() {
    let demo = demo().await;
    for (surface, effects) in [("meta", 2..=3), ("individual", 3..=3)] {
        let client = bound(demo.url(), &[(SURFACE, surface)]).await;
        assert!(client.greeting["serverInfo"]["icons"][0]["src"].is_string());
        let (mut icons, mut pairs) = (HashSet::new(), HashSet::new());
        for tool in tools(&client).await.as_array().unwrap() {
            let encoded = tool["icons"][0]["src"]
                .as_str()
                .unwrap()
                .strip_prefix("data:image/svg+xml;base64,");
            let svg = base64::engine::general_purpose::STANDARD
                .decode(encoded.unwrap())
                .unwrap();
            assert!(svg.starts_with(b"<svg "));
            icons.insert(svg.clone());
            pairs.insert((svg, tool["annotations"].to_string()));
        }
        assert!(effects.contains(&icons.len()));
        assert_eq!(pairs.len(), icons.len());

        let plain = bound(
            demo.url(),
            &[(SURFACE, surface), ("ARCANE_MCP_ICONS", "false")],
        )
        .await;
        assert!(!format!("{}{}", plain.greeting, tools(&plain).await).contains("\"icons\""));
    }
}

#[tokio::test]
async fn the_tools_offer_exactly_the_actions_that_the_settings_leave() {
    let demo = demo().await;
    let all = read(&bound(demo.url(), &[]).await, "arcane://tools").await["actions"].take();
    let include = ("ARCANE_MCP_INCLUDE_TOOLS", "volume,network");
    type IsLeft = fn(&str, &Value) -> bool;
    let cases: [(&[(&str, &str)], IsLeft); 4] = [
        (&[SAFE_MODE], |_, _| true),
        (&[READ_ONLY], |id, effect| {
            effect == "read" || id == "batch.run"
        }),
        (&[(EXCLUDE, "webhook,role.del*")], |id, _| {
            !id.starts_with("webhook.") && id != "role.delete"
        }),
        (&[include, (EXCLUDE, "volume")], |id, _| {
            id.starts_with("network.") || id == "activity.wait"
        }),
    ];
    for (settings, is_left) in cases {
        let ids = all
            .as_array()
            .unwrap()
            .iter()
            .map(|action| (action["id"].as_str().unwrap(), &action["effect"]));
        let mut expected: Vec<String> = ids
            .filter(|(id, effect)| is_left(id, effect))
            .map(|(id, _)| id.replace('.', "_"))
            .collect();
        expected.sort();
        for surface in ["meta", "individual"] {
            let client = bound(demo.url(), &[settings, &[(SURFACE, surface)]].concat()).await;
            assert_eq!(
                offered_actions(&client).await,
                expected,
                "{surface} with {settings:?}"
            );
        }
    }
}

#[tokio::test]
async fn in_read_only_mode_every_tool_is_marked_read_only() {
    let demo = demo().await;
    for surface in SURFACES {
        for tool in tools(&bound(demo.url(), &[(SURFACE, surface), READ_ONLY]).await)
            .await
            .as_array()
            .unwrap()
        {
            assert_eq!(
                tool["annotations"]["readOnlyHint"], true,
                "{}",
                tool["name"]
            );
        }
    }
}

#[tokio::test]
async fn the_default_surface_recommends_nothing_that_is_switched_off() {
    let told = async |settings: &[(&str, &str)]| {
        let (_demo, client) = connected(settings).await;
        format!(
            "{} {}",
            client.greeting["instructions"],
            tools(&client).await
        )
    };
    let by_default = told(&[]).await;
    for (setting, phrases) in [
        (READ_ONLY, &["project.set_env", "container.restart"][..]),
        (
            (EXCLUDE, "project.edit,container.diagnose"),
            &["project.edit", "container.diagnose"],
        ),
        (
            ("ARCANE_MCP_INCLUDE_TOOLS", "network"),
            &["fleet.overview", "project.", "any action, such as"],
        ),
        (("ARCANE_MCP_SECRETS", "never"), &["reveal"]),
        (("ARCANE_MCP_SECRETS", "shown"), &["reveal", "masked"]),
    ] {
        let text = told(&[setting]).await;
        for phrase in phrases {
            assert!(by_default.contains(phrase), "{phrase} with {setting:?}");
            assert!(!text.contains(phrase), "{phrase} with {setting:?}");
        }
    }
}
