//! `doctor --report` on an Arcane that is newer than any description.

use arcane_catalog::Generation;
use arcane_harness::Act;
use serde_json::{Value, json};

use crate::support::{VERSIONS, server, stubbed_of, writes};

async fn report_of(url: &str) -> String {
    let output = server(url).arg("doctor").arg("--report").output().await;
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn a_known_version_has_nothing_to_report() {
    for version in VERSIONS {
        let (demo, _stub, _client) = stubbed_of(version, &[]).await;
        let report = report_of(demo.url()).await;
        for title in [
            "no entry",
            "not here",
            "cannot decode",
            "no description has",
        ] {
            assert!(report.contains(&format!("{title}: 0\n")), "{report}");
        }
    }
}

#[tokio::test]
async fn a_report_names_what_has_changed_and_nothing_of_the_users_and_only_reads() {
    let (demo, stub, _client) = stubbed_of(VERSIONS[1], &[]).await;
    let renamed = Generation::V3
        .built_in()
        .replace("\"list-ports\"", "\"list-bindings\"");
    let document = Act::json(200, &serde_json::from_str(&renamed).unwrap());
    stub.set_rule(move |request| match request.path() {
        "/api/openapi.json" => document.clone(),
        "/api/agents/0/volumes" => Act::Edit(|reply: &mut Value| {
            reply["data"][0]["labels"] = json!({"org.private.label": ["tulip-meadow"]});
            reply["data"][0]["encryption"] = json!({"passphrase": "tulip-meadow"});
            reply["data"][1].as_object_mut().unwrap().remove("inUse");
        }),
        _ => Act::Forward,
    });

    let report = report_of(stub.url()).await;
    for line in [
        "list-bindings GET /api/agents/{id}/ports",
        "list-ports GET /api/agents/{id}/ports",
        "volume.list .labels.*: not of the expected form",
        "volume.list .: missing field `inUse`",
        "volume.list items.encryption",
    ] {
        assert!(
            report.contains(&format!("  {line}\n")),
            "no {line} in {report}"
        );
    }
    for private in ["tulip", "org.private", "blog", "127.0.0.1", "CANARY"] {
        assert!(!report.contains(private), "{private} in {report}");
    }
    assert_eq!(writes(&demo), [""; 0]);
}
