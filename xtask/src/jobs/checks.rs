//! What the jobs ask of an answer and of the truth.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::truth::Truth;

pub async fn runs_with(truth: &Truth, container: &str, variable: &str) -> Result<()> {
    let variables = truth
        .variables_if_running(container)
        .await?
        .unwrap_or_default();
    ensure!(
        variables.iter().any(|known| known == variable),
        "{container} does not run with {variable}"
    );
    Ok(())
}

pub fn one_mentions(items: &[Value], words: &[&str]) -> Result<()> {
    let is_told = items
        .iter()
        .map(Value::to_string)
        .any(|item| words.iter().all(|word| item.contains(word)));
    ensure!(is_told, "nothing mentions {words:?}");
    Ok(())
}

pub fn same(
    found: impl IntoIterator<Item = String>,
    wanted: impl IntoIterator<Item = String>,
) -> Result<()> {
    let (found, wanted) = (BTreeSet::from_iter(found), BTreeSet::from_iter(wanted));
    ensure!(
        found == wanted,
        "extra: {:?}, missing: {:?}",
        &found - &wanted,
        &wanted - &found
    );
    Ok(())
}
