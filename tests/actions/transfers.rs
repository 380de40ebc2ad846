//! Uploads and downloads, through the one local folder.

use std::fs;

use arcane_harness::{Act, Ending};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::{column, connected, stubbed, writes};

const FOLDER: &str = "ARCANE_MCP_FILES_DIR";

#[tokio::test]
async fn a_download_overwrites_nothing_unasked() {
    let folder = tempfile::tempdir().unwrap();
    let (_demo, client) = connected(&[(FOLDER, folder.path().to_str().unwrap())]).await;
    let backup = client
        .act("volume_backup.create", json!({"volumeName": "blog_data"}))
        .await
        .value()["id"]
        .clone();
    let target = folder.path().join("blog.tar.gz");
    fs::write(&target, "mine").unwrap();

    client
        .act(
            "volume_backup.download",
            json!({"backupId": backup, "saveAs": "blog.tar.gz"}),
        )
        .await
        .fails_with(&["exists already"]);
    let overwrite = json!({"backupId": backup, "saveAs": "blog.tar.gz", "overwrite": true});
    client
        .act("volume_backup.download", overwrite.clone())
        .await
        .fails_with(&["is destructive"]);
    assert_eq!(fs::read(&target).unwrap(), b"mine");
    let saved = client
        .confirm("volume_backup.download", overwrite)
        .await
        .value();
    assert_eq!(saved["bytes"], fs::read(&target).unwrap().len());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[tokio::test]
async fn a_failed_download_leaves_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let (_demo, stub, client) = stubbed(&[(FOLDER, folder.path().to_str().unwrap())]).await;
    stub.on(
        "/download",
        Act::Raw(
            b"HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\nonly the start".to_vec(),
            Ending::Close,
        ),
    );
    client
        .act(
            "volume_backup.download",
            json!({"backupId": "b1", "saveAs": "b.tar"}),
        )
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

    for path in [
        "../private",
        private.to_str().unwrap(),
        "link",
        "door/private",
    ] {
        client
            .act("image.upload", json!({"file": path}))
            .await
            .fails_with(&["inside ARCANE_MCP_FILES_DIR"]);
    }
    for path in ["../private", private.to_str().unwrap(), "door/new"] {
        client
            .confirm(
                "volume_backup.download",
                json!({"backupId": "b1", "saveAs": path, "overwrite": true}),
            )
            .await
            .fails_with(&["inside ARCANE_MCP_FILES_DIR"]);
    }
    assert_eq!(
        (
            fs::read_dir(&outside).unwrap().count(),
            fs::read(&private).unwrap(),
            writes(&demo)
        ),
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
    let folder = tempfile::tempdir().unwrap();
    let content: Vec<u8> = (0..5_000_000u32).map(|n| (n % 251) as u8).collect();
    fs::write(folder.path().join("image.tar"), &content).unwrap();
    let (demo, client) = connected(&[(FOLDER, folder.path().to_str().unwrap())]).await;

    client
        .act("image.upload", json!({"file": "image.tar"}))
        .await
        .value();
    assert_eq!(
        writes(&demo),
        [
            "create-upload-session",
            "upload-chunk",
            "upload-chunk",
            "upload-image"
        ]
    );
    // The simulation tags an upload with its hash.
    let hash = format!("{:x}", Sha256::digest(&content));
    let images = client
        .act("image.list", json!({"search": "uploaded", "fields": "tag"}))
        .await
        .value();
    assert_eq!(column(&images["items"], "tag"), [&hash[..12]]);
}
