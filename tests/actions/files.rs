//! The files of projects and volumes.

use serde_json::json;

use crate::support::{column, connected, writes};

#[tokio::test]
async fn a_projects_own_files_are_read_masked_and_replaced_only_on_purpose() {
    let (demo, client) = connected(&[]).await;
    let env = client
        .act(
            "project.read_file",
            json!({"projectId": "blog", "path": "./.env"}),
        )
        .await;
    assert!(env.text().contains("DB_PASSWORD=[redacted"));
    let write = json!({"projectId": "blog", "path": ".env", "content": "A=1\n"});
    client
        .act("project.write_file", write)
        .await
        .fails_with(&["exists", "`overwrite`"]);
    let broken_include =
        json!({"projectId": "blog", "path": "cache.yaml", "content": "a: [", "overwrite": true});
    client
        .confirm("project.write_file", broken_include)
        .await
        .fails_with(&["does not parse"]);
    client
        .act(
            "project.read_file",
            json!({"projectId": "blog", "path": "../shop/compose.yaml"}),
        )
        .await
        .fails_with(&["`..`"]);
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn a_file_that_compose_names_as_a_secret_is_masked_whole() {
    let (demo, client) = connected(&[]).await;
    let compose = demo.project_file("shop", "compose.yaml").unwrap();
    demo.write_project_file(
        "shop",
        "compose.yaml",
        &format!("{compose}secrets:\r\n  db:\r\n    file: \"./keys/db.txt\"\r\n"),
    );
    demo.write_project_file("shop", "keys/db.txt", "CANARY-file\n");
    let secret = client
        .act(
            "project.read_file",
            json!({"projectId": "shop", "path": "keys/db.txt"}),
        )
        .await;
    assert_eq!(secret.value()["content"], "[redacted: needs reveal]");
    client
        .act(
            "project.edit",
            json!({"projectId": "shop", "file": "keys/db.txt", "find": "C", "replace": "D"}),
        )
        .await
        .fails_with(&["is a secret"]);
}

#[tokio::test]
async fn a_folder_is_deleted_only_when_the_call_says_so() {
    let (demo, client) = connected(&[]).await;
    client
        .confirm(
            "project.delete_file",
            json!({"projectId": "blog", "path": "uploads"}),
        )
        .await
        .fails_with(&["`recursive`"]);
    client
        .confirm(
            "volume.delete_file",
            json!({"volumeName": "blog_data", "path": "/", "recursive": true}),
        )
        .await
        .fails_with(&["below the root"]);
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn no_spelling_escape_or_edit_takes_the_mask_off_a_file() {
    let (demo, client) = connected(&[]).await;
    let compose = demo.project_file("blog", "compose.yaml").unwrap();
    demo.write_project_file(
        "blog",
        "compose.yaml",
        &format!("{compose}\"secrets\": {{db: {{file: ./pw.txt}}}}\n"),
    );
    demo.write_project_file(
        "blog",
        "app.log",
        "sent Bearer \x1b[32mCANARY0token0123\x1b[0m\n",
    );

    client
        .act(
            "project.read_file",
            json!({"projectId": "blog", "path": ".env "}),
        )
        .await
        .fails_with(&["space"]);
    let log = client
        .act(
            "project.read_file",
            json!({"projectId": "blog", "path": "app.log"}),
        )
        .await
        .value();
    assert_eq!(log["content"], "sent Bearer [redacted: needs reveal]\n");
    let edit = json!({"projectId": "blog", "find": "./pw.txt", "replace": "./other.txt"});
    client
        .act("project.edit", edit)
        .await
        .fails_with(&["would lose its mask"]);
}

#[tokio::test]
async fn a_missing_folder_is_not_listed_as_an_empty_one() {
    let (_demo, client) = connected(&[]).await;
    let list = async |path: &str| {
        client
            .act(
                "volume.list_files",
                json!({"volumeName": "blog_data", "path": path}),
            )
            .await
    };
    list("drafts").await.fails_with(&["no folder drafts"]);
    list("posts.db").await.fails_with(&["is a file"]);
    client
        .act(
            "volume.create_folder",
            json!({"volumeName": "blog_data", "path": "drafts"}),
        )
        .await
        .value();
    assert_eq!(
        column(&list("drafts").await.value()["items"], "path"),
        [""; 0]
    );
}
