//! The four guides.

use serde_json::json;

use crate::requests::*;
use crate::support::*;

/// Each guide, with an action for every topic that it must cover.
const TOPICS: [(&str, &str); 4] = [
    (
        "deploy-compose-project",
        "project.create template.list gitops.create project.up project.diagnose project.edit",
    ),
    (
        "update-images-safely",
        "image_update.check_all project.updates project.upgrade container.update updater.run",
    ),
    (
        "back-up-and-restore-a-volume",
        "volume_backup.create volume_backup.files volume_backup.restore volume_backup.restore_files volume_backup.update_policy",
    ),
    (
        "diagnose-an-unhealthy-container",
        "container.get container.logs container.processes activity.list container.restart",
    ),
];

#[tokio::test]
async fn a_guide_is_markdown_that_covers_its_topics_and_needs_no_arcane() {
    let (demo, client) = connected(&[]).await;
    for (name, actions) in TOPICS {
        let result = try_read(&client, &format!("arcane://guides/{name}"))
            .await
            .unwrap();
        assert_eq!(result["contents"][0]["mimeType"], json!("text/markdown"));
        let text = result["contents"][0]["text"].as_str().unwrap();
        for id in actions.split(' ') {
            assert!(
                text.split(['`', ' ']).any(|word| word == id),
                "{name} lacks {id}"
            );
        }
    }
    assert!(demo.requests().is_empty());
}

#[tokio::test]
async fn a_guide_ends_with_the_active_surface_and_the_safety_rules() {
    let tools = [
        "arcane_execute_action",
        "arcane_project ",
        "arcane_project_up",
    ];
    for (surface, own_tool) in SURFACES.into_iter().zip(tools) {
        let (_demo, client) = connected(&[(SURFACE, surface)]).await;
        for (name, _) in TOPICS {
            let text = read_text(&client, &format!("arcane://guides/{name}")).await;
            let ending = text.lines().last().unwrap();
            for tool in tools {
                assert_eq!(
                    ending.contains(tool),
                    tool == own_tool,
                    "{surface}: {ending}"
                );
            }
            assert!(
                ["confirmation", "read-only", "safe mode"]
                    .iter()
                    .all(|rule| ending.contains(rule))
            );
        }
    }
}
