//! The bugs that a later Arcane has mended.
//!
//! Each goes by the version of the target host, which can lag its manager. A host whose version is
//! unknown counts as having the bug.

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Planner, Reader};
use serde::Deserialize;
use serde_json::json;

use crate::model::{NoArgs, Version};

struct Bug {
    mended_in: Release,
    what: &'static str,
    instead: &'static str,
}

/// Before this, a whole-volume restore deletes its own unpacked copy along with the volume's files.
const RESTORE_MENDED_IN: Release = Release(2, 8, 2);
const RESTORE_FROM_UPLOAD: Bug = Bug {
    mended_in: Release(3, 0, 0),
    what: "restoring from an upload empties the volume",
    instead: "Put single files back with `volume.write_file`, or upgrade Arcane on that host.",
};
const UPDATER_TARGETS: Bug = Bug {
    mended_in: Release(2, 4, 0),
    what: "the updater updates everything when asked for one thing",
    instead: "Use `project.upgrade {projectId}` or `container.update {containerId}`.",
};
const NOTIFICATION_CONFIG: Bug = Bug {
    mended_in: Release(2, 3, 2),
    what: "switching a provider off erases its configuration",
    instead: "Switch its events off in `config` instead, or remove it with `notification.delete`.",
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UpdaterTargets {
    resource_ids: Option<Vec<String>>,
    #[serde(rename = "type")]
    kind: Option<String>,
}

#[derive(Deserialize)]
pub struct Provider {
    enabled: Option<bool>,
}

pub async fn has_broken_restore(cx: &Reader) -> Result<bool> {
    Ok(Release::at_least(&reported_version(cx).await?) < Some(RESTORE_MENDED_IN))
}

pub async fn restore_from_upload_works(cx: Planner, _: NoArgs) -> Result<()> {
    RESTORE_FROM_UPLOAD.refuse_if_present(&cx).await
}

pub async fn disabling_keeps_config(cx: Planner, provider: Provider) -> Result<()> {
    match provider.enabled {
        Some(false) => NOTIFICATION_CONFIG.refuse_if_present(&cx).await,
        _ => Ok(()),
    }
}

pub async fn updater_honours_targets(cx: Planner, targets: UpdaterTargets) -> Result<()> {
    if targets.resource_ids.is_none() && targets.kind.is_none() {
        return Ok(());
    }
    if targets
        .resource_ids
        .iter()
        .flatten()
        .all(|id| id.trim().is_empty())
    {
        return Err(Error::refused(
            "Refused: with no `resourceIds` Arcane would update everything.",
        )
        .hint("Name what to update, or leave out `resourceIds` and `type` to update all."));
    }
    UPDATER_TARGETS.refuse_if_present(&cx).await
}

impl Bug {
    async fn refuse_if_present(&self, cx: &Reader) -> Result<()> {
        let reported = reported_version(cx).await?;
        let running = match Release::at_least(&reported) {
            Some(release) if release >= self.mended_in => return Ok(()),
            Some(_) => &reported,
            None => "an unknown version",
        };
        let (Release(major, minor, patch), what) = (self.mended_in, self.what);
        Err(Error::refused(format!(
            "Refused: before Arcane {major}.{minor}.{patch}, {what}, and this host runs {running}."
        ))
        .hint(self.instead))
    }
}

/// Empty if the host answers but does not tell.
async fn reported_version(cx: &Reader) -> Result<String> {
    Ok(match cx.get(Version::GET, json!({})).await {
        Ok(version) => version.current_version,
        Err(error)
            if matches!(
                error.fault(),
                Fault::HostOffline | Fault::HostDisabled | Fault::Unreachable | Fault::Credential
            ) =>
        {
            return Err(error);
        }
        Err(_) => String::new(),
    })
}

/// Major, minor and patch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Release(u32, u32, u32);

impl Release {
    /// The newest release that `text` is sure to contain. For a pre-release that is an earlier one, and a
    /// development build such as `next-abc123` has none.
    fn at_least(text: &str) -> Option<Self> {
        let text = text.trim().trim_start_matches('v').split('+').next()?;
        let (numbers, is_pre_release) = text
            .split_once('-')
            .map_or((text, false), |(numbers, _)| (numbers, true));
        let numbers: Vec<u32> = numbers
            .split('.')
            .map(|number| number.parse().ok())
            .collect::<Option<_>>()?;
        Some(match numbers[..] {
            [major, minor, patch] if !is_pre_release => Self(major, minor, patch),
            [major, 0, 0] => Self(major.checked_sub(1)?, 0, 0),
            [major, minor, 0] => Self(major, minor - 1, 0),
            [major, minor, patch] => Self(major, minor, patch - 1),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Release;

    #[test]
    fn a_release_is_itself_and_a_pre_release_counts_as_an_earlier_one() {
        for (text, expected) in [
            ("v2.10.1", Release(2, 10, 1)),
            ("2.9.0+build5", Release(2, 9, 0)),
            ("v2.9.0-next.1", Release(2, 8, 0)),
            ("v2.8.2-rc.1", Release(2, 8, 1)),
            ("v2.0.0-pre", Release(1, 0, 0)),
        ] {
            assert_eq!(Release::at_least(text), Some(expected));
        }
    }

    #[test]
    fn a_development_build_has_no_version() {
        assert_eq!(
            ["dev", "next-abc123", "", "2.9"].map(Release::at_least),
            [None; 4]
        );
    }
}
