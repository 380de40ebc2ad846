//! Where each argument's values come from, and how they rank against what was typed.

use std::collections::HashSet;

use arcane_catalog::HOST;
use arcane_catalog::Policy;
use arcane_common::{Json, Object};
use serde_json::Value;

use crate::mcp::prompts::is_identifier;

const SEVERITIES: [&str; 5] = ["CRITICAL", "HIGH", "MEDIUM", "LOW", "UNKNOWN"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source {
    Environments,
    Containers,
    Projects,
    ProjectServices,
    Images,
    Volumes,
    SwarmServices,
    Severities,
}

#[derive(Debug, Default)]
pub struct Candidate {
    /// What is inserted.
    value: String,
    /// What else it is found by, in lower case.
    aliases: Vec<String>,
    /// Inserted in place of the value when its start was typed.
    id: String,
    /// After all the others, however well it matches.
    comes_last: bool,
}

impl Source {
    /// The source of an argument, unless its action is excluded.
    pub fn of(argument: &str, policy: &Policy) -> Option<Self> {
        let source = match argument {
            HOST => Self::Environments,
            "containerId" => Self::Containers,
            "projectId" => Self::Projects,
            "services" => Self::ProjectServices,
            "imageId" => Self::Images,
            "volumeName" => Self::Volumes,
            "serviceId" => Self::SwarmServices,
            "severity" => Self::Severities,
            _ => return None,
        };
        source
            .action()
            .is_none_or(|action| !policy.excludes(action))
            .then_some(source)
    }

    pub fn action(self) -> Option<&'static str> {
        Some(match self {
            Self::Environments => "environment.list",
            Self::Containers => "container.list",
            Self::Projects => "project.list",
            Self::ProjectServices => "project.runtime",
            Self::Images => "image.list",
            Self::Volumes => "volume.list",
            Self::SwarmServices => "swarm_service.list",
            Self::Severities => return None,
        })
    }

    /// The chosen arguments that its action takes.
    pub fn scope(self) -> &'static [&'static str] {
        match self {
            Self::Environments | Self::Severities => &[],
            Self::ProjectServices => &[HOST, "projectId"],
            _ => &[HOST],
        }
    }

    /// The candidates in its action's result, in Arcane's order.
    pub fn candidates(self, result: &Object) -> Vec<Candidate> {
        let items = result.list(if self == Self::ProjectServices {
            "runtimeServices"
        } else {
            "items"
        });
        let candidate = |item: &Value| match self {
            Self::Environments | Self::Projects => {
                Candidate::new(item.text("id"), [item.text("name")], "")
            }
            Self::Containers => {
                // A linked container is also listed as `/other/alias`, which is not its name.
                let mut names = item
                    .texts("names")
                    .into_iter()
                    .map(|name| name.trim_start_matches('/'));
                Candidate::new(
                    names.find(|name| !name.contains('/')).unwrap_or_default(),
                    [],
                    item.text("id"),
                )
            }
            Self::SwarmServices => Candidate::new(item.text("name"), [], item.text("id")),
            Self::Images => {
                let tags = item
                    .texts("repoTags")
                    .into_iter()
                    .filter(|tag| !tag.starts_with("<none>"));
                Candidate::new(
                    item.text("id"),
                    tags.chain(item.text("id").strip_prefix("sha256:")),
                    "",
                )
            }
            Self::Volumes => Candidate {
                comes_last: item["labels"].get("com.docker.volume.anonymous").is_some(),
                ..Candidate::new(item.text("name"), [], "")
            },
            Self::ProjectServices | Self::Severities => Candidate::new(item.text("name"), [], ""),
        };
        let fixed = SEVERITIES
            .iter()
            .filter(|_| self == Self::Severities)
            .map(|severity| Candidate::new(severity, [], ""));
        items.iter().map(candidate).chain(fixed).collect()
    }
}

impl Candidate {
    fn new<'a>(value: &str, aliases: impl IntoIterator<Item = &'a str>, id: &str) -> Self {
        Self {
            value: value.to_owned(),
            aliases: aliases.into_iter().map(str::to_lowercase).collect(),
            id: id.to_owned(),
            comes_last: false,
        }
    }

    /// How well it matches, best first, and what to insert. `typed` is in lower case.
    fn rank(&self, typed: &str) -> Option<(u8, &str)> {
        let value = self.value.to_lowercase();
        if value.starts_with(typed) {
            Some((0, &self.value))
        } else if self.id.to_lowercase().starts_with(typed) {
            Some((1, &self.id))
        } else if self.aliases.iter().any(|alias| alias.starts_with(typed)) {
            Some((1, &self.value))
        } else {
            self.aliases
                .iter()
                .chain([&value])
                .any(|text| text.contains(typed))
                .then_some((2, &self.value))
        }
    }
}

/// The values to offer, best first, each once, and only such as a prompt would accept.
pub fn matching(candidates: &[Candidate], typed: &str) -> Vec<String> {
    let typed = typed.to_lowercase();
    let mut ranked: Vec<(bool, (u8, &str))> = candidates
        .iter()
        .filter_map(|candidate| Some((candidate.comes_last, candidate.rank(&typed)?)))
        .collect();
    ranked.sort_by_key(|(comes_last, (rank, _))| (*comes_last, *rank));
    let mut seen = HashSet::new();
    ranked
        .into_iter()
        .map(|(_, (_, value))| value)
        .filter(|value| is_identifier(value) && seen.insert(*value))
        .map(str::to_owned)
        .collect()
}
