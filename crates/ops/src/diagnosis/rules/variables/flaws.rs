//! Follows one variable from the files to the container. A `$` in a password does not start a name that may be told.

use arcane_catalog::names::familiar;
use arcane_common::text::closest;
use arcane_secrets::{Secret, Written, interpolated};

use crate::diagnosis::facts::{Facts, Member, Project};
use crate::diagnosis::finding::Kind;
use crate::diagnosis::rules::calls::{configure, on_project, set_key, written};
use crate::model::{ServiceConfig, ServiceVolume};
use crate::next::Next;

/// What is wrong with the way from the files to one variable of a container.
pub struct Flaw {
    pub kind: Kind,
    pub variable: String,
    pub cause: String,
    pub fix: String,
    pub call: Option<Next>,
}

/// The variables of one member, as written, as resolved and as it has them.
pub struct Variables<'f> {
    facts: &'f Facts,
    pub project: &'f Project,
    member: &'f Member,
    pub declared: &'f ServiceConfig,
    dotenv: Vec<Written>,
}

impl<'f> Variables<'f> {
    pub(super) fn of(facts: &'f Facts, member: &'f Member) -> Option<Self> {
        let project = facts.project_of(member)?;
        Some(Self {
            facts,
            project,
            member,
            declared: facts.declared(member)?,
            dotenv: Written::in_dotenv(project.dotenv.expose()),
        })
    }

    /// The variables and the other settings that the files now give otherwise than the container has them.
    pub(super) fn undeployed(&self) -> Vec<String> {
        let (declared, container) = (self.declared, &self.member.container);
        let is_mounted = |volume: &ServiceVolume| {
            container.mounts.iter().any(|mount| {
                mount.destination == volume.target.trim_end_matches('/')
                    && mount.is_writable != volume.read_only
            })
        };
        let is_pinned = container.image.contains("sha256:");
        let others = [
            (
                "image",
                declared.image.as_ref().is_some_and(|image| {
                    !is_pinned && familiar(image) != familiar(&container.image)
                }),
            ),
            (
                "command",
                declared
                    .command
                    .as_ref()
                    .is_some_and(|command| *command != container.config.cmd),
            ),
            (
                "mounts",
                !declared
                    .volumes
                    .iter()
                    .filter(|volume| volume.kind != "tmpfs")
                    .all(is_mounted),
            ),
        ];
        let variables = declared
            .environment
            .keys()
            .filter(|name| self.is_undeployed(name))
            .cloned();
        variables
            .chain(
                others
                    .into_iter()
                    .filter(|(_, differs)| *differs)
                    .map(|(what, _)| what.to_owned()),
            )
            .collect()
    }

    fn is_undeployed(&self, name: &str) -> bool {
        self.resolved(name)
            .is_some_and(|value| self.member.container.config.variable(name) != Some(value))
    }

    fn resolved(&self, name: &str) -> Option<&'f str> {
        self.declared
            .environment
            .get(name)?
            .as_ref()
            .map(|value| value.expose().as_str())
    }

    pub(super) fn flaw(&self, name: &str) -> Option<Flaw> {
        let flaw = |(kind, cause, fix, call): (Kind, String, &str, Option<Next>)| Flaw {
            kind,
            variable: name.to_owned(),
            cause,
            fix: fix.to_owned(),
            call,
        };
        let (resolved, service) = (self.resolved(name)?, self.member.service());
        let (configure, set_env) = (
            configure(self.facts, self.member),
            Some(on_project("project.set_env", self.project)),
        );
        if self.is_undeployed(name) {
            let cause =
                format!("The files now give {service} another {name}, which was never deployed.");
            return Some(flaw((
                Kind::NotDeployed,
                cause,
                "Deploy the project, since a restart does not apply that.",
                Some(on_project("project.up", self.project)),
            )));
        }
        let Some(written) = written(self.project, self.member, name) else {
            return self
                .flaw_in_dotenv(name, resolved)
                .map(|(kind, cause, fix)| flaw((kind, cause, fix, set_env)));
        };
        for wanted in written.wanted() {
            let source = wanted.name.expose();
            if self.dotenv.iter().any(|entry| entry.name == *source) {
                match self.flaw_in_dotenv(source, resolved) {
                    Some((kind, cause, fix)) => return Some(flaw((kind, cause, fix, set_env))),
                    None => continue,
                }
            }
            // One of Arcane's global variables may have filled it in.
            if resolved
                != interpolated(written.value.expose(), self.project.dotenv.expose())
                    .replace("$$", "$")
            {
                continue;
            }
            if !wanted.is_meant || !(written.value.expose().contains("${") || source.contains('_'))
            {
                let cause = format!(
                    "{name} of {service} holds a $ in the Compose file, so Compose has dropped what follows it as an unset variable."
                );
                return Some(flaw((
                    Kind::ChangedValue,
                    cause,
                    "Write the $ as $$.",
                    configure,
                )));
            }
            let alike = similar(source, self.dotenv.iter().map(|entry| entry.name.as_str()))
                .map(|other| format!(" It does set {other}."));
            let cause = format!(
                "The Compose file fills {name} of {service} from {source}, which .env does not set.{}",
                alike.unwrap_or_default()
            );
            return Some(flaw((
                Kind::UnsetVariable,
                cause,
                &format!("Set {source}, or correct its name."),
                set_env,
            )));
        }
        self.flaw_in_literal(name, &written.value, resolved)
            .map(flaw)
    }

    /// For a value that the Compose file writes out.
    fn flaw_in_literal(
        &self,
        name: &str,
        written: &Secret,
        resolved: &str,
    ) -> Option<(Kind, String, &'static str, Option<Next>)> {
        let (written, service, configure) = (
            written.expose(),
            self.member.service(),
            configure(self.facts, self.member),
        );
        if ['"', '\''].iter().any(|quote| {
            resolved.len() > 1 && resolved.starts_with(*quote) && resolved.ends_with(*quote)
        }) {
            let cause = format!(
                "{name} of {service} has quotes around its value, which in a list become a part of it."
            );
            return Some((
                Kind::ChangedValue,
                cause,
                "Take the quotes away.",
                configure,
            ));
        }
        if written.contains('$') {
            return None;
        }
        if written != resolved
            && written.starts_with(|c: char| c.is_ascii_digit())
            && resolved.parse::<f64>().is_ok()
        {
            let cause = format!(
                "{name} of {service} has no quotes, so YAML has read it as a number and changed it."
            );
            return Some((Kind::ChangedValue, cause, "Put it in quotes.", configure));
        }
        let shadowed = self
            .dotenv
            .iter()
            .rfind(|entry| entry.name == name && entry.value.expose() != resolved);
        let cause = format!(
            "The Compose file writes its own {name} for {service}, so the one in .env does not reach it."
        );
        let call = set_key(
            self.facts,
            self.member,
            &format!("environment.{name}"),
            format!("${{{name}}}"),
        );
        shadowed.map(|_| {
            (
                Kind::ShadowedVariable,
                cause,
                "Have the service take it from .env.",
                call,
            )
        })
    }

    /// For a variable of `.env` that goes into the value `resolved`.
    fn flaw_in_dotenv(&self, name: &str, resolved: &str) -> Option<(Kind, String, &'static str)> {
        let mut entries = self.dotenv.iter().filter(|entry| entry.name == name);
        let last = entries.next_back()?;
        let is_unset = |source: &Secret| {
            self.dotenv
                .iter()
                .all(|entry| entry.name != *source.expose())
        };
        let has_lost_a_part = last
            .wanted()
            .iter()
            .any(|wanted| !wanted.is_meant && is_unset(&wanted.name));
        if has_lost_a_part && !resolved.contains(last.value.expose()) {
            let cause = format!(
                "{name} in .env holds a $, so Compose has dropped what follows it as an unset variable."
            );
            return Some((Kind::ChangedValue, cause, "Put the value in single quotes."));
        }
        if last.is_cut_by_comment && !last.value.expose().is_empty() {
            let cause = format!(
                "{name} in .env has a # after a space, so Compose has dropped the rest as a comment."
            );
            return Some((Kind::ChangedValue, cause, "Put the value in single quotes."));
        }
        let is_repeated = entries.any(|earlier| earlier.value != last.value);
        is_repeated.then(|| {
            (
                Kind::ShadowedVariable,
                format!(".env sets {name} twice, and only the last counts."),
                "Remove the one that is wrong.",
            )
        })
    }
}

/// Another name that shares a word with this one, or is spelt nearly the same.
pub fn similar<'n>(name: &str, others: impl Iterator<Item = &'n str>) -> Option<&'n str> {
    let is_akin = |other: &&str| {
        *other != name
            && (other.split('_').next() == name.split('_').next()
                || other.eq_ignore_ascii_case(name))
    };
    closest(name, others.filter(is_akin), 1).pop()
}
