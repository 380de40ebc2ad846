//! Reads one setting's value from its flag, its variable or its default, as people really write it.

use std::collections::HashMap;
use std::fmt::Display;
use std::time::Duration;

use anyhow::{Result, anyhow};
use jiff::{SignedDuration, Span, SpanRelativeTo};

use super::declared::{GROUPS, Setting};

/// The values that were given, by variable.
#[derive(Default)]
pub struct Source {
    flags: HashMap<&'static str, String>,
    variables: HashMap<String, String>,
}

impl Source {
    pub fn new(
        flags: HashMap<&'static str, String>,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        Self {
            flags,
            variables: variables
                .into_iter()
                .filter(|(name, _)| name.starts_with("ARCANE_"))
                .collect(),
        }
    }

    /// The value exactly as given. Client forms leave an unused variable empty, so that counts as none.
    pub fn given(&self, setting: &Setting) -> Option<&str> {
        let values = [
            self.flags.get(setting.variable),
            self.variables.get(setting.variable),
        ];
        values
            .into_iter()
            .flatten()
            .map(String::as_str)
            .find(|value| !value.trim().is_empty())
    }

    pub fn text(&self, setting: &Setting) -> &str {
        self.given(setting).unwrap_or(setting.default).trim()
    }

    /// Parses the value. The error names the setting, and leaves it to `parse` whether to quote the value.
    pub fn parse<T, E: Display>(
        &self,
        setting: &Setting,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<T> {
        parse(self.text(setting)).map_err(|problem| {
            match setting
                .flag_name()
                .filter(|_| self.flags.contains_key(setting.variable))
            {
                Some(flag) => anyhow!("--{flag} ({}): {problem}", setting.variable),
                None => anyhow!("{}: {problem}", setting.variable),
            }
        })
    }

    /// `parse` for a setting that has no default.
    pub fn optional<T, E: Display>(
        &self,
        setting: &Setting,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        self.given(setting)
            .map(|_| self.parse(setting, parse))
            .transpose()
    }

    pub fn switch(&self, setting: &Setting) -> Result<bool> {
        self.parse(setting, |text| {
            arcane_common::json::parse_boolean(text)
                .ok_or(format!("{text:?} is neither true nor false"))
        })
    }

    pub fn number<T: TryFrom<u64>>(&self, setting: &Setting, least: u64) -> Result<T> {
        self.parse(setting, |text| {
            let number = text
                .parse()
                .ok()
                .filter(|number| *number >= least)
                .and_then(|number: u64| number.try_into().ok());
            number.ok_or(format!(
                "{text:?} is not a whole number of at least {least}"
            ))
        })
    }

    pub fn duration(&self, setting: &Setting) -> Result<Duration> {
        const LONGEST: SignedDuration = SignedDuration::from_hours(24 * 365);
        self.parse(setting, |text| {
            let duration = text
                .to_lowercase()
                .parse::<Span>()
                .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
                .ok()
                .filter(|time: &SignedDuration| time.is_positive() && *time <= LONGEST);
            duration
                .map(SignedDuration::unsigned_abs)
                .ok_or(format!("{text:?} is not a duration such as 90s or 1m30s"))
        })
    }

    pub fn choice<T: Copy>(&self, setting: &Setting, choices: &[(&str, T)]) -> Result<T> {
        self.parse(setting, |text| {
            let chosen = choices
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(text))
                .map(|(_, choice)| *choice);
            chosen.ok_or_else(|| {
                format!(
                    "{text:?} is not one of {}",
                    choices
                        .iter()
                        .map(|(name, _)| *name)
                        .collect::<Vec<_>>()
                        .join(", ")
                )
            })
        })
    }

    /// Variables that look like ours and are not. They are only warned of, because Kubernetes makes up
    /// such names for a service called arcane-mcp.
    pub fn strangers(&self) -> Vec<String> {
        let is_declared = |name: &str| {
            GROUPS
                .iter()
                .flat_map(|(_, settings)| *settings)
                .any(|setting| setting.variable == name)
        };
        let is_from_kubernetes = |name: &str| name.contains("_SERVICE_") || name.contains("_PORT");
        let ours = self
            .variables
            .keys()
            .filter(|name| name.starts_with("ARCANE_MCP_"));
        ours.filter(|name| !is_declared(name) && !is_from_kubernetes(name))
            .cloned()
            .collect()
    }
}

/// A small text file without its byte-order mark and the space around it.
pub fn read_text(path: &str) -> Result<String, String> {
    let text =
        std::fs::read_to_string(path).map_err(|error| format!("{path} cannot be read: {error}"))?;
    Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
}
