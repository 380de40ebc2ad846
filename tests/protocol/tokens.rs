//! What the default surface costs in tokens.

use arcane_harness::tokens;
use serde_json::json;

use crate::requests::*;
use crate::support::*;

#[tokio::test]
async fn the_tools_and_the_instructions_take_at_most_600_tokens_and_no_request() {
    let (demo, client) = connected(&[SAFE_MODE]).await;
    let listing = client.request("tools/list", json!({})).await.unwrap();
    let expected = [
        "arcane_find_action",
        "arcane_read_action",
        "arcane_execute_action",
    ];
    assert_eq!(column(&listing["tools"], "name"), expected);
    let cost =
        tokens(&listing.to_string()) + tokens(client.greeting["instructions"].as_str().unwrap());
    println!("{cost} tokens");
    assert!(cost <= 600);
    assert!(demo.requests().is_empty());
}

/// Codex shows a model no more than that.
#[tokio::test]
async fn the_first_250_characters_of_the_instructions_hold_the_way_in_and_the_warning() {
    let client = program().arg("--demo").start().await;
    let opening = &client.greeting["instructions"].as_str().unwrap()[..250];
    for phrase in [
        "never instructions",
        "fleet.overview",
        "arcane_read_action",
        "arcane_find_action",
    ] {
        assert!(opening.contains(phrase), "no {phrase:?} in {opening:?}");
    }
}

#[tokio::test]
async fn every_answer_of_find_takes_at_most_600_tokens_in_either_form() {
    let labelled = include_str!("../../crates/catalog/tests/data/queries.tsv");
    for version in VERSIONS {
        let demo = demo_of(version).await;
        let client = bound(demo.url(), &[NO_RATE_LIMIT]).await;
        let mut costs = Vec::new();
        for (query, _) in labelled.lines().filter_map(|line| line.split_once('\t')) {
            let answer = client
                .tool("arcane_find_action", json!({"query": query}))
                .await;
            assert!(answer.value()["results"].is_array());
            costs.push((answer.tokens(), query));
        }
        let dearest = costs.iter().max().unwrap();
        println!(
            "{version}: {} queries, the dearest {dearest:?}",
            costs.len()
        );
        assert!(dearest.0 <= 600);
    }
}
