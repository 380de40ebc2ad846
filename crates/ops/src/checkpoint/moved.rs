//! What a move leaves behind must stay stopped, or two hosts would serve the project from different data.

use arcane_common::{Error, Result};
use arcane_engine::{Reader, Writer};
use futures_util::future::try_join_all;

use super::site::{Site, service_of};
use super::turn::Turn;
use crate::model::{Container, ContainerRow};
use crate::power;
use crate::vault::format::Source;

/// The containers that Docker starts with the host even if they were stopped by hand.
/// Arcane cannot change a restart policy, so only removing one prevents that.
pub struct SelfStarting<'s> {
    pub removable: Vec<&'s ContainerRow>,
    /// Each has an anonymous volume, which its successor would not get.
    pub bound: Vec<&'s ContainerRow>,
}

impl<'s> SelfStarting<'s> {
    pub async fn of(cx: &Reader, site: &'s Site) -> Result<Self> {
        let if_it_starts = async |row: &'s ContainerRow| {
            let container = Container::get(cx, &row.id).await?;
            Ok::<_, Error>((container.host_config.restart_policy == "always").then_some(row))
        };
        let checks: Vec<_> = site.own.iter().map(if_it_starts).collect();
        let has_anonymous_volume = |row: &&ContainerRow| {
            let mut sources = row.mounts.iter().filter_map(|mount| site.source_of(mount));
            sources.any(|source| matches!(source, Source::Anonymous(_)))
        };
        let found = try_join_all(checks).await?.into_iter().flatten();
        let (bound, removable) = found.partition(has_anonymous_volume);
        Ok(Self { removable, bound })
    }

    /// Removes those that can be, and notes their images for the next deploy. Their volumes stay.
    pub async fn remove(self, cx: &Writer, turn: &mut Turn) -> Result<Self> {
        for row in &self.removable {
            let (service, image) = (service_of(row).to_owned(), row.image_id.clone());
            turn.lock
                .update(|index| drop(index.last_ran.insert(service, image)))
                .await?;
            power::remove(cx, &row.id).await?;
        }
        Ok(self)
    }
}
