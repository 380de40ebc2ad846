//! What an included Compose file declares counts as much as what the main one does.

use arcane_secrets::MASK;

use super::*;

/// The project includes `path`, whose text is `included`. Any other file holds a bare password.
fn including(path: &str, included: String) -> impl Fn(&Sent) -> Scripted + Send + use<> {
    let files = json!({"composeContent": format!("include: [{path}]\n"), "includeFiles": [{"relativePath": path}]});
    let host = answering([
        ("project.compose", patched(project(), files)),
        (
            "volume.list",
            json!([volume(&generated_name('a')), volume(&generated_name('b'))]),
        ),
    ]);
    move |sent| match sent.action.as_str() {
        "project.read_file" if sent.query.iter().any(|(_, value)| value == "db.yaml") => {
            Scripted::Value(json!({"content": included}))
        }
        "project.read_file" => Scripted::Value(json!({"content": "tulip meadow\n"})),
        _ => host(sent),
    }
}

fn adopting() -> String {
    format!(
        "volumes:\n  data:\n    external: true\n    name: {}\n",
        generated_name('a')
    )
}

async fn prune(arcane: &FakeArcane) -> Result<Value, Failure> {
    arcane.call("volume.prune", confirmed(json!({}))).await
}

#[tokio::test(start_paused = true)]
async fn a_prune_spares_an_anonymous_volume_that_an_include_names() {
    let result = prune(&arcane(including("./db.yaml", adopting()))).await;
    assert_eq!(result.unwrap()["deleted"], json!([generated_name('b')]));
}

#[tokio::test(start_paused = true)]
async fn a_prune_takes_nothing_if_an_include_cannot_be_read() {
    for (arcane, fault) in [
        (
            arcane(including("../db.yaml", adopting())),
            Fault::Unreadable,
        ),
        (arcane(including("/db.yaml", adopting())), Fault::Unreadable),
        (
            arcane(failing(
                "project.read_file",
                Fault::Permission,
                including("db.yaml", adopting()),
            )),
            Fault::Permission,
        ),
    ] {
        failed(prune(&arcane).await, fault);
        assert_eq!(arcane.writes(), NOTHING);
    }
}

#[tokio::test(start_paused = true)]
async fn a_file_that_an_include_names_as_a_secret_is_masked_whole() {
    let arcane = arcane(including(
        "db.yaml",
        "secrets:\n  db:\n    file: ./db.txt\n".to_owned(),
    ));
    let content = async |path| {
        let file = arcane
            .call("project.read_file", on_project(json!({"path": path})))
            .await;
        file.unwrap().text("content").to_owned()
    };
    assert_eq!(content("db.txt").await, MASK);
    assert_eq!(content("notes.txt").await, "tulip meadow\n");
}
