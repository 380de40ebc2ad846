//! What a workspace leaves out of a listing or of a file.

use super::*;

/// A volume whose listing stops after one link. It also has the file `deep/far.txt`.
fn crowded() -> FakeArcane {
    let link = json!({"relativePath": "current", "isSymlink": true, "linkTarget": "releases/2"});
    let listing = json!({"files": [link], "fileTreeRevision": "1", "fileTreeTruncated": true});
    let host = answering([
        ("volume.get", volume("data")),
        ("volume.list_files", listing),
    ]);
    arcane(
        move |sent| match (sent.action.as_str(), sent.query.first()) {
            ("volume.read_file", Some((_, path))) => match path.as_str() {
                "current" => Scripted::Value(json!({"readOnlyReason": "symlink"})),
                "deep/far.txt" => Scripted::Value(json!({"content": "old"})),
                _ => failure(Fault::NotFound),
            },
            _ => host(sent),
        },
    )
}

fn at(path: &str, more: Value) -> Value {
    patched(json!({"volumeName": "data", "path": path}), more)
}

#[tokio::test(start_paused = true)]
async fn a_link_is_named_with_its_target_and_is_not_read_as_an_empty_file() {
    let read = crowded()
        .call("volume.read_file", at("current", json!({})))
        .await;
    assert!(
        read.unwrap_err()
            .to_string()
            .contains("current is a link to releases/2")
    );
}

#[tokio::test(start_paused = true)]
async fn a_file_beyond_the_end_of_a_truncated_listing_still_exists() {
    let arcane = crowded();
    let write = |path| arcane.call("volume.write_file", at(path, json!({"content": "new"})));
    failed(write("deep/far.txt").await, Fault::Refused);
    write("deep/other.txt").await.unwrap();
    let delete = at("deep/far.txt", confirmed(json!({})));
    arcane.call("volume.delete_file", delete).await.unwrap();
    assert_eq!(arcane.writes(), ["volume.write_file", "volume.delete_file"]);
}
