//! Prunes leave checkpoints and their images alone.

use serde_json::json;

use super::*;
use crate::support::connected;

/// Only a checkpoint needs the image of `shop` now, which is no longer what its tag would pull.
async fn with_shop_destroyed() -> (Demo, Client) {
    let (demo, client) = connected(&[]).await;
    let destroy = json!({"projectId": "shop", "removeFiles": true, "removeVolumes": true});
    client.confirm("project.destroy", destroy).await.value();
    (demo, client)
}

#[tokio::test]
async fn a_prune_of_images_spares_those_of_a_checkpoint_and_says_so() {
    for (action, params) in [
        ("image.prune", json!({"mode": "all"})),
        (
            "system.prune",
            json!({"images": {"mode": "all"}, "containers": {"mode": "stopped"}}),
        ),
    ] {
        let (demo, client) = with_shop_destroyed().await;
        client
            .act(action, params.clone())
            .await
            .fails_with(&["1 checkpoints stay", "1 unused images that they need"]);
        client.confirm(action, params).await.value();
        let facts = demo.facts();
        assert!(facts.contains_key("image/shop:stable v1"), "{action}");
        assert!(!facts.contains_key("image/unused:0.1 v1"), "{action}");
    }
}

#[tokio::test]
async fn a_prune_of_volumes_spares_the_checkpoints_and_says_so() {
    for (action, params) in [
        ("volume.prune", json!({"all": true})),
        ("system.prune", json!({"volumes": {"mode": "all"}})),
    ] {
        let (demo, client) = with_shop_destroyed().await;
        client
            .act(action, params.clone())
            .await
            .fails_with(&["1 checkpoints stay"]);
        client.confirm(action, params).await.value();
        assert!(!demo.facts().contains_key("volume/nas"), "{action}");
        assert_eq!(listed(&client).await, ["shop.1"]);
    }
}

#[tokio::test]
async fn after_a_prune_of_everything_an_undo_runs_the_very_image_although_its_tag_has_moved() {
    let (demo, client) = with_shop_destroyed().await;
    client
        .act("image.pull", json!({"imageName": "shop:stable"}))
        .await
        .value();
    assert_says(
        &client.act("system.reclaimable", json!({})).await,
        "1 checkpoints stay",
    );
    client.confirm("image.prune", json!({})).await.value();
    let all = json!({"images": {"mode": "all"}, "volumes": {"mode": "all"}, "networks": {"mode": "unused"}});
    client.confirm("system.prune", all).await.value();
    undo_anew(&demo, "shop").await.value();
    assert_eq!(demo.facts()["container/shop-api-1"], "shop:stable v1 up");
}

#[tokio::test]
async fn an_image_is_pruned_once_its_checkpoint_is_deleted() {
    let (demo, client) = with_shop_destroyed().await;
    client
        .confirm("checkpoint.delete", checkpoint("shop.1"))
        .await
        .value();
    client
        .confirm("image.prune", json!({"mode": "all"}))
        .await
        .value();
    assert!(!demo.facts().contains_key("image/shop:stable v1"));
}
