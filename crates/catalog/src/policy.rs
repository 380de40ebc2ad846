//! Which actions a caller may run, and on what terms.

use std::fmt;
use std::sync::Arc;

use arcane_common::Fault;

use crate::action::Action;
use crate::entry::Effect;
use crate::{WAIT, table};

#[derive(Debug, Default, Clone)]
pub struct Policy {
    pub read_only: bool,
    /// Writes are described and not sent.
    pub safe_mode: bool,
    /// Actions that never run, on any path.
    pub exclude: Patterns,
    /// If any, the only actions offered as tools. Workflows and look-ups still use the others.
    pub include: Patterns,
    pub confirm: Confirm,
    pub secrets: Secrets,
}

/// Whose yes counts for a destructive action.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Confirm {
    /// The user's for what cannot be taken back, if the client can ask. Otherwise as `Any`.
    #[default]
    Auto,
    /// The caller's `confirm: true`, or the user's.
    Any,
    Human,
}

/// What tool results show of secrets.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Secrets {
    #[default]
    Masked,
    Shown,
    /// Masked, and `reveal` is refused.
    Never,
}

/// Why an action may not run.
#[derive(Debug)]
pub struct Refusal {
    /// Either `Forbidden` or `Unsupported`.
    pub fault: Fault,
    reason: String,
}

impl Refusal {
    fn forbidden(reason: impl Into<String>) -> Option<Self> {
        Some(Self {
            fault: Fault::Forbidden,
            reason: reason.into(),
        })
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

impl Policy {
    /// Why the action may not run, on whatever path.
    pub fn forbids(&self, action: &Action) -> Option<Refusal> {
        let needed = || {
            action
                .entry()
                .needs
                .iter()
                .find(|id| self.exclude.matches(id))
        };
        if self.exclude.matches(action.id()) {
            Refusal::forbidden("it is excluded by ARCANE_MCP_EXCLUDE_TOOLS")
        } else if self.read_only && !action.can_be_read() {
            Refusal::forbidden(
                "it changes state, and the server is in read-only mode (ARCANE_MCP_READ_ONLY)",
            )
        } else if let Some(id) = needed() {
            Refusal::forbidden(format!(
                "it needs `{id}`, which is excluded by ARCANE_MCP_EXCLUDE_TOOLS"
            ))
        } else {
            action.unbound().map(|reason| Refusal {
                fault: Fault::Unsupported,
                reason: reason.to_owned(),
            })
        }
    }

    /// Why the action is not offered as a tool.
    pub fn withholds(&self, action: &Action) -> Option<Refusal> {
        match self.forbids(action) {
            None if !self.includes(action.id()) => {
                Refusal::forbidden("it is outside ARCANE_MCP_INCLUDE_TOOLS")
            }
            refusal => refusal,
        }
    }

    /// The action's effect here. In read-only mode a composite action can run only reads.
    pub fn effect_of(&self, action: &Action) -> Effect {
        if self.read_only && action.can_be_read() {
            Effect::Read
        } else {
            action.effect()
        }
    }

    /// Whether the action, or one that it needs, is excluded. With no exclusions this parses nothing.
    pub fn excludes(&self, id: &str) -> bool {
        let needs = || {
            let (domain, verb) = id.split_once('.')?;
            Some(&table::domains().get(domain)?.actions.get(verb)?.needs)
        };
        !self.exclude.0.is_empty()
            && (self.exclude.matches(id)
                || needs()
                    .into_iter()
                    .flatten()
                    .any(|id| self.exclude.matches(id)))
    }

    /// A call that answers "running" must be followable, whatever domains were picked.
    pub fn includes(&self, id: &str) -> bool {
        self.include.0.is_empty() || self.include.matches(id) || id == WAIT
    }

    /// A warning for each pattern that covers no action, and so is likely a typing mistake.
    pub fn stray_patterns<'a>(
        &self,
        actions: impl Iterator<Item = &'a Arc<Action>>,
    ) -> Vec<String> {
        let ids: Vec<&str> = actions.map(|action| action.id()).collect();
        let lists = [
            ("ARCANE_MCP_EXCLUDE_TOOLS", &self.exclude),
            ("ARCANE_MCP_INCLUDE_TOOLS", &self.include),
        ];
        let patterns = lists
            .into_iter()
            .flat_map(|(setting, list)| list.0.iter().map(move |pattern| (setting, pattern)));
        patterns
            .filter(|(_, pattern)| !ids.iter().any(|id| covers(pattern, id)))
            .map(|(setting, pattern)| format!("{pattern:?} in {setting} matches no action"))
            .collect()
    }
}

/// Action IDs, domains and patterns in which `*` stands for any text.
#[derive(Debug, Default, Clone)]
pub struct Patterns(Vec<String>);

impl Patterns {
    /// Reads a comma-separated list.
    pub fn parse(list: &str) -> Result<Self, String> {
        let patterns: Vec<String> = list
            .split(',')
            .map(|item| item.trim().to_lowercase())
            .filter(|item| !item.is_empty())
            .collect();
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.*".contains(c);
        match patterns
            .iter()
            .find(|pattern| !pattern.chars().all(is_allowed))
        {
            Some(bad) => Err(format!(
                "{bad:?} is not an action ID, a domain or a pattern such as *.delete"
            )),
            None => Ok(Self(patterns)),
        }
    }

    pub fn matches(&self, id: &str) -> bool {
        self.0.iter().any(|pattern| covers(pattern, id))
    }
}

fn covers(pattern: &str, id: &str) -> bool {
    let domain = id.split('.').next().unwrap_or(id);
    // The setting speaks of tools, so a tool's name works as well.
    let names_tool = |name: &str| wildcard(name, domain) || wildcard(name, &id.replace('.', "_"));
    pattern == domain
        || wildcard(pattern, id)
        || pattern.strip_prefix("arcane_").is_some_and(names_tool)
}

fn wildcard(pattern: &str, text: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text
        .strip_prefix(head)
        .and_then(|text| text.strip_suffix(tail));
    between.is_some_and(|text| {
        middle
            .split('*')
            .try_fold(text, |text, part| Some(text.split_once(part)?.1))
            .is_some()
    })
}

#[cfg(test)]
mod tests {
    use super::Patterns;

    #[test]
    fn patterns_take_ids_domains_wildcards_and_tool_names() {
        for (list, id, expected) in [
            ("container.delete", "container.delete", true),
            (" Volume , image ", "volume.list", true),
            ("volume", "volume_backup.list", false),
            ("volume*", "volume_backup.list", true),
            ("*.delete", "network.delete", true),
            ("*.delete", "swarm.delete_secret", false),
            ("*_*.*st*", "volume_backup.restore", true),
            ("arcane_container_stop", "container.stop", true),
            ("arcane_container", "container.stop", true),
            ("", "container.stop", false),
        ] {
            assert_eq!(
                Patterns::parse(list).unwrap().matches(id),
                expected,
                "{list} on {id}"
            );
        }
    }

    #[test]
    fn a_list_with_another_separator_is_refused() {
        assert!(
            Patterns::parse("container.stop; volume")
                .unwrap_err()
                .contains("container.stop; volume")
        );
    }
}
