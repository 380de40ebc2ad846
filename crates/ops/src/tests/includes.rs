//! What any file that Compose reads declares counts as much as what the main one does.

use arcane_secrets::MASK;

use super::*;

/// The project includes `path`, whose text is `included`. Any other file but the notes holds a bare password.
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
        "project.read_file" if sent.query.iter().any(|(_, value)| value == "notes.txt") => {
            Scripted::Value(json!({"content": "buy milk\n"}))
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
    assert_eq!(content("notes.txt").await, "buy milk\n");
}

/// The project has these members and these other files. A text that starts with `->` is a link.
fn with_files(project_files: Value, files: Value) -> FakeArcane {
    let volumes = json!([volume(&generated_name('a')), volume(&generated_name('b'))]);
    let host = answering([
        ("project.compose", patched(project(), project_files)),
        ("project.list_files", json!({"files": []})),
        ("volume.list", volumes),
    ]);
    arcane(
        move |sent| match (sent.action.as_str(), sent.query.first()) {
            ("project.read_file", Some((_, path))) => match files[path].as_str() {
                Some(text) if text.starts_with("->") => {
                    Scripted::Value(json!({"readOnlyReason": "symlink"}))
                }
                Some(text) => Scripted::Value(json!({"content": text})),
                None => failure(Fault::NotFound),
            },
            _ => host(sent),
        },
    )
}

/// Each way in which Compose comes to read `deep/db.yaml`, with the folder in which that file's paths start.
fn ways_to_load(text: &str) -> Vec<(FakeArcane, &'static str)> {
    let plain = "services: {}\n";
    let ways = [
        (
            json!({"composeContent": "include: [parts/all.yaml]\n"}),
            "deep/",
        ),
        (
            json!({"composeContent": "include: [{path: ['${DIR}/db.yaml'], project_directory: .}]\n", "envContent": "DIR=deep\n"}),
            "",
        ),
        (
            json!({"composeContent": "services: {db: {extends: {file: deep/db.yaml, service: db}}}\n"}),
            "deep/",
        ),
        (
            json!({"composeContent": plain, "overrideContent": "include: [./deep/db.yaml]\n"}),
            "deep/",
        ),
        (
            json!({"composeContent": plain, "envContent": "COMPOSE_FILE=compose.yaml:deep/db.yaml\n"}),
            "",
        ),
        (
            json!({"composeContent": plain, "envContent": "COMPOSE_ENV_FILES=more.conf\n"}),
            "",
        ),
        (
            json!({"composeContent": plain, "composeFiles": ["/projects/app/compose.yaml", "/projects/app/deep/db.yaml"]}),
            "",
        ),
    ];
    let files = json!({
        "deep/db.yaml": text,
        "parts/all.yaml": "include: [../deep/db.yaml, all.yaml]\n",
        "more.conf": "COMPOSE_PATH_SEPARATOR=;\nCOMPOSE_FILE=compose.yaml;deep/db.yaml\n",
        "pw.txt": "tulip meadow\n",
        "deep/pw.txt": "tulip meadow\n",
    });
    let with = |(own, folder)| (with_files(own, files.clone()), folder);
    ways.into_iter().map(with).collect()
}

#[tokio::test(start_paused = true)]
async fn a_prune_spares_a_volume_however_the_file_that_names_it_is_loaded() {
    for (way, (arcane, _)) in ways_to_load(&adopting()).into_iter().enumerate() {
        let deleted = &prune(&arcane).await.unwrap()["deleted"];
        assert_eq!(*deleted, json!([generated_name('b')]), "way {way}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_secret_file_is_masked_however_the_file_that_names_it_is_loaded() {
    let ways = ways_to_load("secrets: {db: {file: ./pw.txt}}\n");
    for (way, (arcane, folder)) in ways.into_iter().enumerate() {
        let path = on_project(json!({"path": format!("{folder}pw.txt")}));
        let file = arcane.call("project.read_file", path).await.unwrap();
        assert_eq!(file["content"], MASK, "way {way}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_prune_takes_nothing_if_what_is_loaded_cannot_be_known() {
    let files = json!({"link.yaml": "-> ../db.yaml", "broken.yaml": "include: [a.yaml\n"});
    for compose in [
        "include: [link.yaml]",
        "include: [broken.yaml]",
        "include: ['oci://registry.example/db']",
        "include: ['parts/${GLOBAL}.yaml']",
        "services: {db: {extends: {file: ../common.yaml, service: db}}}",
    ] {
        let arcane = with_files(json!({"composeContent": compose}), files.clone());
        let failure = prune(&arcane).await.unwrap_err();
        assert!(failure.to_string().contains("cannot be read"), "{failure}");
        assert_eq!(arcane.writes(), NOTHING, "{compose}");
    }
}
