//! Writes the two pages of the manual that are made from declarations.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use arcane_catalog::{Catalog, Effect, Generation, table};
use arcane_mcp::settings::declared::{Flag, GROUPS, Setting};

const NOTICE: &str =
    "<!-- Written by `cargo xtask docs`. Change the declarations, not this page. -->";

pub fn write(root: &Path) -> Result<()> {
    pages()
        .iter()
        .try_for_each(|(path, text)| Ok(fs::write(root.join(path), text)?))
}

fn pages() -> [(&'static str, String); 2] {
    [
        ("docs/configuration.md", configuration()),
        ("docs/actions.md", actions()),
    ]
}

fn configuration() -> String {
    let row = |setting: &Setting| {
        let flag = match (setting.flag_name(), setting.flag) {
            (Some(name), Flag::Value(placeholder)) => code(&format!("--{name} {placeholder}")),
            (Some(name), _) => code(&format!("--{name}")),
            (None, _) => String::new(),
        };
        format!(
            "| `{}` | {flag} | {} | {} |\n",
            setting.variable,
            code(setting.default),
            setting.help
        )
    };
    let group = |(title, settings): &(&str, &[Setting])| {
        format!(
            "\n## {title}\n\n| Variable | Flag | Default | Meaning |\n|---|---|---|---|\n{}",
            settings.iter().map(row).collect::<String>()
        )
    };
    format!(
        "# Configuration\n\n{NOTICE}\n\n\
         A flag beats its variable. Credentials have no flag, because other users can read a process's arguments. \
         An empty variable counts as unset, and a malformed value stops the start with a message that names it.\n\n\
         A boolean is `true`, `yes`, `on` or `1`, or the opposite, in any case; as a flag it is `--name` or `--name=false`. \
         A duration reads `90s` or `1m30s`. A list has commas between its items.\n{}",
        GROUPS.iter().map(group).collect::<String>()
    )
}

fn actions() -> String {
    let catalogs = [
        ("2.8", Catalog::built_in(Generation::V2)),
        ("3.0", Catalog::built_in(Generation::V3)),
    ];
    let mut page = format!(
        "# Actions\n\n{NOTICE}\n\n\
         These are the {} actions that have an entry. `arcane-mcp describe ID` gives all parameters and notes of one, \
         as your Arcane has it. Arguments can make a write* destructive. The last column says which of the two built-in \
         descriptions has the action; \"other\" means only an earlier or a later version.\n",
        table::entries().count()
    );
    for (name, domain) in table::domains() {
        page += &format!(
            "\n## {name}\n\n{}.\n\n| ID | Effect | What it does | Required | Arcane |\n|---|---|---|---|---|\n",
            domain.about
        );
        page.extend(
            domain
                .actions
                .keys()
                .filter_map(|verb| action_row(&format!("{name}.{verb}"), &catalogs)),
        );
    }
    page += "\n## Operations without an action\n\n";
    for (reason, operations) in table::skipped() {
        page += &format!(
            "- {reason} {}\n",
            operations
                .iter()
                .map(|id| code(id))
                .collect::<Vec<_>>()
                .join(", ")
        );
    }
    page
}

/// `catalogs` go from old to new. The row shows the action as the newest one that serves it has it.
fn action_row(id: &str, catalogs: &[(&str, Arc<Catalog>)]) -> Option<String> {
    let known = || {
        catalogs
            .iter()
            .filter_map(|(version, catalog)| Some((*version, catalog.get(id)?)))
    };
    let served = || known().filter(|(_, action)| action.unbound().is_none());
    let (_, action) = served().next_back().or(known().next_back())?;
    let effect = match action.effect() {
        Effect::Read => "read",
        Effect::Write if action.worst_effect() == Effect::Destructive => "write*",
        Effect::Write => "write",
        Effect::Destructive => "destructive",
    };
    let required = action
        .signature()
        .required()
        .map(code)
        .collect::<Vec<_>>()
        .join(", ");
    let versions = served()
        .map(|(version, _)| version)
        .collect::<Vec<_>>()
        .join(", ");
    let versions = if versions.is_empty() {
        "other"
    } else {
        &versions
    };
    Some(format!(
        "| `{id}` | {effect} | {} | {required} | {versions} |\n",
        action.entry().summary
    ))
}

fn code(text: &str) -> String {
    if text.is_empty() {
        String::new()
    } else {
        format!("`{text}`")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_generated_pages_are_fresh() {
        for (path, text) in pages() {
            let committed =
                fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path))
                    .unwrap();
            assert!(committed == text, "{path} is stale; run `cargo xtask docs`");
        }
    }
}
