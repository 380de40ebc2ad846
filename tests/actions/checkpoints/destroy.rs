//! `project.undo` after `project.destroy`.

use serde_json::json;

use super::*;
use crate::support::{connected, demo_of};

fn everything() -> Value {
    blog(json!({"removeFiles": true, "removeVolumes": true}))
}

#[tokio::test]
async fn a_destroy_with_files_and_volumes_is_undone_on_each_version() {
    let on = async |version| {
        let demo = demo_of(version).await;
        let client = server(demo.url()).start().await;
        demo.write_volume_file(&scratch(&client).await, "queue", "job 1\n");
        client
            .confirm("container.stop", json!({"containerId": "blog-cache-1"}))
            .await
            .value();
        let before = state(&demo);
        client
            .confirm("project.destroy", everything())
            .await
            .value();
        assert_eq!(demo.volume_file("blog_data", "posts.db"), None);
        assert_eq!(demo.project_file("blog", ".env"), None);
        assert_eq!(listed(&client).await, ["blog.1"]);

        assert_eq!(
            undo_anew(&demo, "blog").await.value()["undone"],
            "project.destroy"
        );
        assert_state(&demo, &before);
        assert_eq!(
            demo.volume_file(&scratch(&client).await, "queue").unwrap(),
            "job 1\n"
        );
    };
    futures_util::future::join_all(ALL_VERSIONS.map(on)).await;
}

#[tokio::test]
async fn after_a_destroy_that_keeps_the_folder_an_undo_brings_the_project_back_in_it() {
    let (demo, client) = connected(&[]).await;
    let before = state(&demo);
    client
        .confirm("project.destroy", blog(json!({})))
        .await
        .value();
    undo_anew(&demo, "blog").await.value();
    assert_state(&demo, &before);
}

#[tokio::test]
async fn an_undo_does_not_replace_a_new_project_of_the_same_name() {
    for removes_files in [true, false] {
        let (demo, client) = connected(&[]).await;
        let destroy = blog(json!({"removeFiles": removes_files, "removeVolumes": true}));
        client.confirm("project.destroy", destroy).await.value();
        deploy(
            &client,
            "blog",
            "services:\n  new:\n    image: nginx:1.27\n",
        )
        .await;
        let before = state(&demo);
        undo_anew(&demo, "blog")
            .await
            .fails_with(&["another project that had this name", "checkpoint.restore"]);
        assert_state(&demo, &before);
    }
}

#[tokio::test]
async fn the_question_of_a_destroy_names_what_is_saved() {
    let (_demo, client) = connected(&[]).await;
    client
        .act("project.destroy", everything())
        .await
        .fails_with(&["Saved in a checkpoint first", "./uploads", "blog_data"]);
}

#[tokio::test]
async fn an_edit_of_a_project_that_went_with_no_checkpoint_is_not_undone_on_its_namesake() {
    let (demo, client) = connected(&[]).await;
    set_env(&client, "A", "1").await.value();
    client
        .confirm(
            "project.destroy",
            blog(json!({"removeFiles": true, "noCheckpoint": true})),
        )
        .await
        .value();
    deploy(
        &client,
        "blog",
        "services:\n  new:\n    image: nginx:1.27\n",
    )
    .await;
    let before = state(&demo);
    undo_anew(&demo, "blog")
        .await
        .fails_with(&["another project that had this name"]);
    assert_state(&demo, &before);
}
