//! The guides as skills.

use arcane_demo::API_KEY;
use arcane_harness::Era;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::client::served;

#[tokio::test]
async fn each_guide_is_a_skill_whose_file_matches_its_digest_on_every_surface() {
    let (_demo, server) = served(&[]).await;
    for (era, surface) in Era::BOTH.into_iter().zip(["dynamic", "meta"]) {
        let caller = server
            .connect(era, API_KEY)
            .await
            .with("X-Arcane-Tool-Surface", surface);
        let text = async |uri: &str| {
            let read = caller.request("resources/read", json!({"uri": uri})).await;
            read["contents"][0]["text"].as_str().unwrap().to_owned()
        };
        let resources = caller
            .request("resources/list", json!({}))
            .await
            .to_string();
        let listing = caller.request("skills/list", json!({})).await;
        let skills = listing["skills"].as_array().unwrap();
        assert_eq!(skills.len(), resources.matches("arcane://guides/").count());
        for skill in skills {
            let (uri, name) = (
                skill["uri"].as_str().unwrap(),
                skill["frontmatter"]["name"].as_str().unwrap(),
            );
            let file = text(uri).await;
            let digest = format!("sha256:{:x}", Sha256::digest(&file));
            assert_eq!(
                skill["resources"],
                json!([{"uri": uri, "digest": digest, "size": file.len()}])
            );
            assert!(file.starts_with(&format!("---\nname: {name}\ndescription: ")));
            assert!(file.ends_with(&text(&format!("arcane://guides/{name}")).await));
            assert_eq!(
                &caller.request("skills/get", json!({"uri": uri})).await["skill"],
                skill
            );
        }
        for method in ["skills/get", "resources/read"] {
            let answer = caller
                .exchange(method, json!({"uri": "skill://none/SKILL.md"}))
                .await;
            assert_eq!(answer["error"]["code"], -32602);
        }
    }
}
