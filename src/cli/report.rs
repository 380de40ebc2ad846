//! `doctor --report`: what a maintainer needs to know of an Arcane that they cannot run.
//!
//! It is meant to be posted in public. So it has no address, name or value of the user's, and a failure is
//! told only by its kind.

use std::collections::BTreeSet;
use std::process::ExitCode;

use arcane_catalog::{Action, Catalog};
use arcane_common::Json;
use arcane_common::json::plain;
use arcane_engine::{Failure, Session};
use serde_json::{Value, json};

use super::doctor::call;
use super::printing::print;

pub async fn run(session: &Session) -> ExitCode {
    print(concat!("arcane-mcp ", env!("CARGO_PKG_VERSION")));
    match report(session).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            let fault = plain(&json!(failure.fault()));
            print(&format!(
                "No report ({fault}). `arcane-mcp doctor` says why."
            ));
            ExitCode::FAILURE
        }
    }
}

async fn report(session: &Session) -> Result<(), Failure> {
    let catalog = session.bound_catalog().await?;
    let version = call(session, "server.app_version", json!({})).await?;
    let source = match catalog.is_built_in() {
        true => "the built-in description",
        false => "its own description",
    };
    print(&format!(
        "Arcane {}, bound to {source}",
        version.text("currentVersion")
    ));

    let derived = catalog.actions().filter(|action| action.entry().derived);
    section("Operations with no entry", derived.map(|it| operation(it)));
    let known = Catalog::built_in(catalog.generation());
    let is_lost = |id| catalog.get(id).is_some_and(|it| it.unbound().is_some());
    let lost = known
        .actions()
        .filter(|action| action.unbound().is_none() && is_lost(action.id()));
    section(
        &format!("Operations of {} that are not here", known.version()),
        lost.map(|action| operation(action)),
    );

    let checked = call(session, "server.check_replies", json!({})).await?;
    let findings = checked.list("items");
    let listed = |member: &'static str| {
        findings.iter().flat_map(move |finding| {
            let named = |text| format!("{} {text}", finding.text("action"));
            Vec::from_iter(finding.texts(member).into_iter().map(named))
        })
    };
    section("Replies that a view cannot decode", listed("undecodable"));
    section("Members that no description has", listed("undescribed"));
    let fault = |it: &Value| Some(format!("{} {}", it.text("action"), it["fault"].as_str()?));
    section("Reads that failed", findings.iter().filter_map(fault));
    let decoded: i64 = findings.iter().map(|it| it.number("decoded")).sum();
    print(&format!(
        "\nDecoded {decoded} objects from {} kinds of read.",
        findings.len()
    ));
    Ok(())
}

fn operation(action: &Action) -> String {
    let route = action.route().map(|route| route.to_string());
    format!("{} {}", action.operation_id(), route.unwrap_or_default())
}

fn section(title: &str, lines: impl Iterator<Item = String>) {
    let lines: BTreeSet<String> = lines.collect();
    print(&format!("\n{title}: {}", lines.len()));
    lines.iter().for_each(|line| print(&format!("  {line}")));
}
