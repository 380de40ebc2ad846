//! Files on hosts, and the one local folder.

use std::fs;

use arcane_harness::{Act, Ending};
use serde_json::json;

use crate::support::{column, connected, stubbed, writes};

const FOLDER: &str = "ARCANE_MCP_FILES_DIR";

#[tokio::test]
async fn a_projects_own_files_are_read_masked_and_replaced_only_on_purpose() {
    let (demo, client) = connected(&[]).await;
    let env = client.act("project.read_file", json!({"projectId": "blog", "path": "./.env"})).await;
    assert!(env.text().contains("DB_PASSWORD=[redacted"));
    let write = json!({"projectId": "blog", "path": ".env", "content": "A=1\n"});
    client.act("project.write_file", write).await.fails_with(&["exists", "`overwrite`"]);
    let broken_include =
        json!({"projectId": "blog", "path": "cache.yaml", "content": "a: [", "overwrite": true});
    client.confirm("project.write_file", broken_include).await.fails_with(&["does not parse"]);
    client
        .act("project.read_file", json!({"projectId": "blog", "path": "../shop/compose.yaml"}))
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
    assert_eq!(
        client.act("project.read_file", json!({"projectId": "shop", "path": "keys/db.txt"})).await.value()["content"],
        "[redacted: needs reveal]"
    );
    client
        .act("project.edit", json!({"projectId": "shop", "file": "keys/db.txt", "find": "C", "replace": "D"}))
        .await
        .fails_with(&["is a secret"]);
}

#[tokio::test]
async fn a_folder_is_deleted_only_when_the_call_says_so() {
    let (demo, client) = connected(&[]).await;
    client
        .confirm("project.delete_file", json!({"projectId": "blog", "path": "uploads"}))
        .await
        .fails_with(&["`recursive`"]);
    client
        .confirm("volume.delete_file", json!({"volumeName": "blog_data", "path": "/", "recursive": true}))
        .await
        .fails_with(&["below the root"]);
    assert_eq!(writes(&demo), [""; 0]);
}

#[tokio::test]
async fn a_download_overwrites_nothing_unasked() {
    let folder = tempfile::tempdir().unwrap();
    let (_demo, client) = connected(&[(FOLDER, folder.path().to_str().unwrap())]).await;
    let backup =
        client.act("volume_backup.create", json!({"volumeName": "blog_data"})).await.value()["id"].clone();
    let target = folder.path().join("blog.tar.gz");
    fs::write(&target, "mine").unwrap();

    client
        .act("volume_backup.download", json!({"backupId": backup, "saveAs": "blog.tar.gz"}))
        .await
        .fails_with(&["exists already"]);
    let overwrite = json!({"backupId": backup, "saveAs": "blog.tar.gz", "overwrite": true});
    client.act("volume_backup.download", overwrite.clone()).await.fails_with(&["is destructive"]);
    assert_eq!(fs::read(&target).unwrap(), b"mine");
    let saved = client.confirm("volume_backup.download", overwrite).await.value();
    assert_eq!(saved["bytes"], fs::read(&target).unwrap().len());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[tokio::test]
async fn a_failed_download_leaves_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let (_demo, stub, client) = stubbed(&[(FOLDER, folder.path().to_str().unwrap())]).await;
    stub.on(
        "/download",
        Act::Raw(b"HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\nonly the start".to_vec(), Ending::Close),
    );
    client
        .act("volume_backup.download", json!({"backupId": "b1", "saveAs": "b.tar"}))
        .await
        .fails_with(&["nothing was saved"]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[cfg(unix)]
#[tokio::test]
async fn no_path_or_symlink_leaves_the_folder() {
    let outside = tempfile::tempdir().unwrap();
    let (folder, private) = (outside.path().join("files"), outside.path().join("private"));
    fs::create_dir(&folder).unwrap();
    fs::write(&private, "mine").unwrap();
    std::os::unix::fs::symlink(&private, folder.join("link")).unwrap();
    std::os::unix::fs::symlink(outside.path(), folder.join("door")).unwrap();
    let (demo, client) = connected(&[(FOLDER, folder.to_str().unwrap())]).await;

    for path in ["../private", private.to_str().unwrap(), "link", "door/private"] {
        client.act("image.upload", json!({"file": path})).await.fails_with(&["inside ARCANE_MCP_FILES_DIR"]);
    }
    for path in ["../private", private.to_str().unwrap(), "door/new"] {
        client
            .confirm("volume_backup.download", json!({"backupId": "b1", "saveAs": path, "overwrite": true}))
            .await
            .fails_with(&["inside ARCANE_MCP_FILES_DIR"]);
    }
    assert_eq!(
        (fs::read_dir(&outside).unwrap().count(), fs::read(&private).unwrap(), writes(&demo)),
        (2, b"mine".to_vec(), vec![])
    );
}

#[tokio::test]
async fn without_a_folder_local_files_are_off() {
    let (_demo, client) = connected(&[]).await;
    client
        .act("image.upload", json!({"file": "Cargo.toml"}))
        .await
        .fails_with(&["Local files are off", FOLDER]);
}

#[tokio::test]
async fn a_large_upload_goes_in_chunks_and_arrives_whole() {
    use sha2::Digest;
    let folder = tempfile::tempdir().unwrap();
    let content: Vec<u8> = (0..5_000_000u32).map(|n| (n % 251) as u8).collect();
    fs::write(folder.path().join("image.tar"), &content).unwrap();
    let (demo, client) = connected(&[(FOLDER, folder.path().to_str().unwrap())]).await;

    client.act("image.upload", json!({"file": "image.tar"})).await.value();
    assert_eq!(writes(&demo), ["create-upload-session", "upload-chunk", "upload-chunk", "upload-image"]);
    // The simulation tags an upload with its hash.
    let hash = format!("{:x}", sha2::Sha256::digest(&content));
    let images = client.act("image.list", json!({"search": "uploaded", "fields": "tag"})).await.value();
    assert_eq!(column(&images["items"], "tag"), [&hash[..12]]);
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
    demo.write_project_file("blog", "app.log", "sent Bearer \x1b[32mCANARY0token0123\x1b[0m\n");

    client
        .act("project.read_file", json!({"projectId": "blog", "path": ".env "}))
        .await
        .fails_with(&["space"]);
    let log = client.act("project.read_file", json!({"projectId": "blog", "path": "app.log"})).await.value();
    assert_eq!(log["content"], "sent Bearer [redacted: needs reveal]\n");
    let edit = json!({"projectId": "blog", "find": "./pw.txt", "replace": "./other.txt"});
    client.act("project.edit", edit).await.fails_with(&["would lose its mask"]);
}

#[tokio::test]
async fn a_missing_folder_is_not_listed_as_an_empty_one() {
    let (_demo, client) = connected(&[]).await;
    let list = async |path: &str| {
        client.act("volume.list_files", json!({"volumeName": "blog_data", "path": path})).await
    };
    list("drafts").await.fails_with(&["no folder drafts"]);
    list("posts.db").await.fails_with(&["is a file"]);
    client.act("volume.create_folder", json!({"volumeName": "blog_data", "path": "drafts"})).await.value();
    assert_eq!(column(&list("drafts").await.value()["items"], "path"), [""; 0]);
}
