//! `volume_backup.list`. Backups outlive their volume, so Arcane does not look for it, and a misspelt name
//! seems to have none.

use arcane_common::{Fault, Result};
use arcane_engine::{Reader, Reply};
use serde::Deserialize;

use crate::guards::volumes::VolumeName;
use crate::model::{Backup, Volume};

#[derive(Deserialize)]
struct Page {
    items: Vec<Backup>,
    #[serde(default)]
    pagination: Pagination,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Pagination {
    total_items: i64,
}

pub async fn list_backups(cx: Reader, args: VolumeName) -> Result<Reply> {
    let reply = cx.send(&cx.own_request()).await?;
    let page: Page = reply.decode()?;
    if page.items.is_empty()
        && page.pagination.total_items <= 0
        && let Err(error) = Volume::get(&cx, &args.volume_name).await
        && error.fault() == Fault::NotFound
    {
        return Err(error);
    }
    Ok(reply)
}
