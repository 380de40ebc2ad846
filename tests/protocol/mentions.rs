//! Every action and parameter that a text names must exist.

use std::path::Path;
use std::sync::Arc;

use arcane_catalog::{Action, Catalog, Generation, table};

use crate::requests::*;
use crate::support::*;

const OF_EVERY_ACTION: [&str; 4] = ["fields", "detail", "reveal", "environmentId"];
/// After a domain's name, these make a file name.
const EXTENSIONS: [&str; 8] = ["env", "json", "md", "rs", "sock", "tar", "toml", "yaml"];

/// `domain.verb`, with the parameters in the braces after it if there are any.
#[derive(Debug)]
struct Mention {
    id: String,
    params: Option<Vec<String>>,
}

impl Mention {
    /// The mention that `text` starts with. With braces even an unknown domain makes one.
    fn at_start_of(text: &str) -> Option<Self> {
        let end = text
            .find(|c: char| !c.is_ascii_alphanumeric() && !"_.*".contains(c))
            .unwrap_or(text.len());
        let id = text[..end].trim_end_matches('.');
        let (domain, verb) = id.split_once('.')?;
        let braces = text[end..]
            .trim_start_matches(' ')
            .strip_prefix('{')
            .and_then(|rest| rest.split_once('}'));
        let is_word = |word: &str| {
            word.chars()
                .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'))
        };
        let is_meant = braces.is_some() || table::domains().contains_key(domain);
        (is_meant && is_word(domain) && is_word(verb) && !EXTENSIONS.contains(&verb)).then(|| {
            Self {
                id: id.to_owned(),
                params: braces.map(|(inside, _)| param_names(inside)),
            }
        })
    }

    /// The action in each generation of Arcane that can serve it.
    fn actions(&self) -> Vec<Arc<Action>> {
        let of = |generation| Catalog::built_in(generation).get(&self.id).cloned();
        let known: Vec<_> = [Generation::V2, Generation::V3]
            .into_iter()
            .filter_map(of)
            .collect();
        let bound: Vec<_> = known
            .iter()
            .filter(|action| action.unbound().is_none())
            .cloned()
            .collect();
        if bound.is_empty() { known } else { bound }
    }

    fn is_sound(&self) -> bool {
        self.actions().iter().any(|action| {
            let entry = action.entry();
            self.params.iter().flatten().all(|name| {
                let is_described = action.unbound().is_some() && entry.params.contains_key(name);
                let is_visible = action
                    .signature()
                    .visible()
                    .any(|param| param.name == *name);
                is_visible || is_described || OF_EVERY_ACTION.contains(&name.as_str())
            })
        })
    }
}

/// The names in `a, b?, c: true`. A format string doubles its braces, and a value may hold a list.
fn param_names(inside: &str) -> Vec<String> {
    let outermost = inside
        .trim_start_matches('{')
        .split(['{', '['])
        .next()
        .unwrap_or_default();
    let names = outermost
        .split(',')
        .filter_map(|item| item.split([':', '?', '=']).next());
    let names = names.map(|name| name.trim_matches(|c: char| !c.is_ascii_alphanumeric()));
    names
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect()
}

fn backticked(text: &str) -> Vec<Mention> {
    let spans = text
        .lines()
        .flat_map(|line| line.split('`').skip(1).step_by(2));
    spans.filter_map(Mention::at_start_of).collect()
}

/// Tool descriptions and instructions save the backticks.
fn bare(text: &str) -> Vec<Mention> {
    text.split(' ').filter_map(Mention::at_start_of).collect()
}

/// The path and the text of each file under `path`.
fn files(path: &Path) -> Vec<(String, String)> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| files(&entry.unwrap().path()))
            .collect(),
        Err(_) => std::fs::read_to_string(path)
            .into_iter()
            .map(|text| (path.display().to_string(), text))
            .collect(),
    }
}

fn files_in(places: &[&str]) -> Vec<(String, String)> {
    places
        .iter()
        .flat_map(|place| files(&Path::new(env!("CARGO_MANIFEST_DIR")).join(place)))
        .collect()
}

#[test]
fn the_check_tells_a_sound_mention_from_a_wrong_one() {
    let text = "`project.up {projectId, verifySeconds: 5}` `compose.yaml` `project.toml` `container.*` \
        `project.upp` `project.up {project}` `projects.up {projectId}` `project.up {{projectID}}`";
    let verdicts: Vec<bool> = backticked(text).iter().map(Mention::is_sound).collect();
    assert_eq!(verdicts, [true, false, false, false, false]);
}

#[test]
fn guides_prompts_hints_notes_and_docs_name_only_what_exists() {
    let (mut count, mut wrong) = (0, Vec::new());
    for (path, text) in files_in(&[
        "src",
        "crates/catalog/src",
        "crates/catalog/actions",
        "crates/client/src",
        "crates/engine/src",
        "crates/ops/src",
        "docs",
        "README.md",
    ]) {
        // Unit tests name wrong actions on purpose.
        let mentions = backticked(text.split("#[cfg(test)]\nmod tests").next().unwrap());
        count += mentions.len();
        wrong.extend(
            mentions
                .iter()
                .filter(|found| !found.is_sound())
                .map(|found| format!("{path}: {found:?}")),
        );
    }
    assert!(count > 200, "only {count} mentions");
    assert!(wrong.is_empty(), "of {count} mentions: {wrong:#?}");
}

#[test]
fn a_call_in_a_guide_or_a_prompt_lacks_no_required_parameter_in_any_version() {
    let mut lacking = Vec::new();
    for (path, text) in files_in(&["src/mcp/guides", "src/mcp/prompts.rs"]) {
        for mention in backticked(&text) {
            let Some(params) = &mention.params else {
                continue;
            };
            for action in mention.actions() {
                let missing = action
                    .signature()
                    .required()
                    .filter(|name| !params.iter().any(|param| param == name));
                lacking.extend(missing.map(|name| format!("{path}: {} needs {name}", mention.id)));
            }
        }
    }
    assert_eq!(lacking, [""; 0]);
}

#[tokio::test]
async fn the_default_tools_and_the_instructions_name_only_what_exists() {
    let (_demo, client) = connected(&[]).await;
    let descriptions = column(&tools(&client).await, "description").join(" ");
    let mentions = bare(&format!(
        "{descriptions} {}",
        client.greeting["instructions"].as_str().unwrap()
    ));
    assert!(mentions.len() > 20);
    mentions
        .iter()
        .for_each(|mention| assert!(mention.is_sound(), "{mention:?}"));
}
