//! Checkpoints that an earlier release has stored still open.
//!
//! `format-1` is the `checkpoints` folder of a vault, as `checkpoint.create` wrote it on the simulation.
//! Users have such files, so it is never made anew: a new format gets a folder of its own.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::transfer::DIARY;
use super::*;
use crate::support::connected;

const VAULT: &str = "arcane-mcp-checkpoints-1d7fe146fad64b88";

fn plant(demo: &Demo, folder: &Path, place: &str) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let place = format!("{place}/{}", entry.file_name().to_str().unwrap());
        match entry.path().is_dir() {
            true => plant(demo, &entry.path(), &place),
            false => {
                demo.write_volume_file(VAULT, &place, &fs::read_to_string(entry.path()).unwrap())
            }
        }
    }
}

#[tokio::test]
async fn a_checkpoint_of_format_1_is_listed_shown_and_restored_whole() {
    let (demo, client) = connected(&[]).await;
    deploy(&client, "diary", DIARY).await;
    demo.write_project_file("diary", ".env", "LOG_LEVEL=debug\n");
    demo.write_volume_file("diary_data", "newer", "goes");
    // A stop makes the vault, and no checkpoint.
    client
        .confirm("project.stop", json!({"projectId": "diary"}))
        .await
        .value();
    assert_eq!(vault(&demo), VAULT);
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/actions/checkpoints/format-1");
    plant(&demo, &fixture, "checkpoints");

    let list = client.act("checkpoint.list", json!({})).await.value();
    assert_eq!(column(&list["items"], "id"), ["diary.1"]);
    assert_eq!(list["items"][0]["note"], "format 1");
    let shown = client.act("checkpoint.get", checkpoint("diary.1")).await;
    assert_eq!(
        shown.value()["saved"],
        json!(["./", "./files", "diary_data"])
    );
    assert_says(&shown, "-LOG_LEVEL=info");
    assert!(!shown.0.to_string().contains("CANARY"));

    client
        .confirm("checkpoint.restore", checkpoint("diary.1"))
        .await
        .value();
    assert!(is_up(&demo, "diary-app-1"));
    let mut facts = state(&demo);
    facts.retain(|path, _| path.starts_with("project/diary") || path.starts_with("volume/diary"));
    assert_eq!(
        json!(facts),
        json!({
            "project/diary": "diary",
            "project/diary/.env": "LOG_LEVEL=info\nTOKEN=CANARY-diary\n",
            "project/diary/compose.yaml": DIARY,
            "project/diary/files/día 1.txt": "dear diary\n",
            "volume/diary_data": "",
            "volume/diary_data/day": "1",
        })
    );
}
