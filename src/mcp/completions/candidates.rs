//! Where each argument's values come from, and how they rank against what was typed.

use std::collections::HashSet;

use arcane_core::catalog::HOST;
use arcane_core::{Json, Object, Policy};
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
        source.action().is_none_or(|action| !policy.excludes(action)).then_some(source)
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
        let mut items: Vec<&Value> = result
            .list(if self == Self::ProjectServices { "runtimeServices" } else { "items" })
            .iter()
            .collect();
        items.sort_by_key(|item| {
            self == Self::Volumes && item["labels"].get("com.docker.volume.anonymous").is_some()
        });
        let candidate = |item: &Value| match self {
            Self::Environments | Self::Projects => Candidate::new(item.text("id"), [item.text("name")], ""),
            Self::Containers => {
                Candidate::new(item.text("names.0").trim_start_matches('/'), [], item.text("id"))
            }
            Self::SwarmServices => Candidate::new(item.text("name"), [], item.text("id")),
            Self::Images => {
                let tags = item.texts("repoTags").into_iter().filter(|tag| !tag.starts_with("<none>"));
                Candidate::new(item.text("id"), tags.chain(item.text("id").strip_prefix("sha256:")), "")
            }
            Self::ProjectServices | Self::Volumes | Self::Severities => {
                Candidate::new(item.text("name"), [], "")
            }
        };
        let fixed = SEVERITIES
            .iter()
            .filter(|_| self == Self::Severities)
            .map(|severity| Candidate::new(severity, [], ""));
        items.into_iter().map(candidate).chain(fixed).collect()
    }
}

impl Candidate {
    fn new<'a>(value: &str, aliases: impl IntoIterator<Item = &'a str>, id: &str) -> Self {
        Self {
            value: value.to_owned(),
            aliases: aliases.into_iter().map(str::to_lowercase).collect(),
            id: id.to_owned(),
        }
    }

    /// How well it matches, best first, and what to insert. `typed` is in lower case.
    fn rank(&self, typed: &str) -> Option<(u8, &str)> {
        let value = self.value.to_lowercase();
        if value.starts_with(typed) {
            Some((0, &self.value))
        } else if self.id.to_lowercase().starts_with(typed) {
            Some((0, &self.id))
        } else if self.aliases.iter().any(|alias| alias.starts_with(typed)) {
            Some((1, &self.value))
        } else {
            self.aliases.iter().chain([&value]).any(|text| text.contains(typed)).then_some((2, &self.value))
        }
    }
}

/// The values to offer, best first, each once, and only such as a prompt would accept.
pub fn matching(candidates: &[Candidate], typed: &str) -> Vec<String> {
    let typed = typed.to_lowercase();
    let mut ranked: Vec<(u8, &str)> =
        candidates.iter().filter_map(|candidate| candidate.rank(&typed)).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    let mut seen = HashSet::new();
    ranked
        .into_iter()
        .map(|(_, value)| value)
        .filter(|value| is_identifier(value) && seen.insert(*value))
        .map(str::to_owned)
        .collect()
}
