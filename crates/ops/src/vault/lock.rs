//! One change at a time for a project, whichever process makes it.
//!
//! The lock is a helper container with a name that only one can have. It stops when its holder has gone,
//! and one that has stopped is taken over. The index is written through it, so a holder that has lost the
//! lock cannot write.

use std::time::Duration;

use arcane_common::{Error, Fault, Result, Untrusted};
use arcane_engine::{Planner, Writer};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use tokio::time::Instant;

use super::format::{self, Index, Intent, Manifest, Stage};
use super::{INDEX, MANIFEST, STORE, Vault};
use crate::helper::{HIDDEN_LABEL, Helper, Mounted, SUBJECT_LABEL, Spec, Started};
use crate::model::{Container, Status};
use crate::power;
use crate::settings::Settings;

/// Where a helper has a vault.
pub const VAULT_MOUNT: &str = "/vault";
const POLL_INTERVAL: Duration = Duration::from_millis(300);
/// A container that Arcane has made and not started within this time never will be.
const START_PATIENCE: Duration = Duration::from_secs(30);

pub struct Lock {
    pub vault: Vault,
    pub helper: Helper,
    /// Nobody else had it when this call came, and no change was left unfinished.
    pub was_free: bool,
    /// As it is stored.
    index: Index,
}

impl Lock {
    /// Checks that the policy allows a lock, and lets the call take one.
    pub async fn reserve(cx: &Planner) -> Result<()> {
        cx.action("volume.get").await?;
        cx.action("volume.create").await?;
        Helper::reserve(cx).await
    }

    /// Waits for the lock. Its helper has the vault, and `mounts`.
    pub async fn take(cx: &Writer, vault: &Vault, mounts: &[Mounted]) -> Result<Self> {
        if !vault.is_known_to_exist && !vault.exists(cx).await? {
            create_volume(cx, vault).await?;
        }
        let mounts = [&[Mounted::new(&vault.volume(), VAULT_MOUNT, true)], mounts].concat();
        let spec = Spec {
            name: &vault.lock_name(),
            subject: &vault.subject,
            mounts: &mounts,
        };
        let mut had_holder = false;
        let helper = loop {
            match Helper::start(cx, &spec).await? {
                Started::Ready(helper) => break helper,
                Started::Taken(holder) => wait_for(cx, vault, *holder).await?,
                Started::Again => cx.sleep(POLL_INTERVAL).await?,
            }
            had_holder = true;
        };
        let mut lock = Self {
            vault: vault.clone(),
            helper,
            was_free: !had_holder,
            index: Index::default(),
        };
        if had_holder {
            // A holder that died before it wrote an intent may have left its worker, which keeps volumes in use.
            let _ = lock.end_old_worker(cx).await;
        }
        match lock.load().await {
            Ok(()) => Ok(lock),
            Err(error) => {
                lock.helper.finish(cx).await;
                Err(error)
            }
        }
    }

    pub fn index(&self) -> &Index {
        &self.index
    }

    /// Changes the index, in one step or not at all.
    pub async fn update(&mut self, change: impl FnOnce(&mut Index)) -> Result<()> {
        let mut index = self.index.clone();
        change(&mut index);
        self.write_json(&format!("{VAULT_MOUNT}/{STORE}/{INDEX}"), &index)
            .await?;
        self.index = index;
        Ok(())
    }

    /// Ends the change that was intended, and drops the checkpoints that have expired.
    pub async fn conclude(&mut self, cx: &Writer) -> Result<()> {
        self.conclude_with(cx, |_| {}).await
    }

    /// The same with another change of the index, in one step.
    pub async fn conclude_with(
        &mut self,
        cx: &Writer,
        change: impl FnOnce(&mut Index),
    ) -> Result<()> {
        let keep = cx.settings::<Settings>().keep;
        self.update(|index| {
            change(index);
            index.intent = None;
            index.expire(Timestamp::now(), keep);
        })
        .await?;
        // What is left over now goes the next time.
        let _ = self.remove_unlisted().await;
        Ok(())
    }

    /// Makes the folder of the next checkpoint. An intent that is there already stays.
    pub async fn begin(&mut self, intent: Intent) -> Result<u32> {
        self.update(|index| {
            index.last_number += 1;
            index.intent.get_or_insert(intent);
        })
        .await?;
        let number = self.index.last_number;
        self.helper
            .make_folder(&Self::path(number, ""))
            .await
            .map(|()| number)
    }

    /// The path in a helper of a checkpoint's file.
    pub fn path(number: u32, name: &str) -> String {
        format!("{VAULT_MOUNT}/{}", Vault::path(number, name))
    }

    pub async fn manifest(&self, number: u32) -> Result<Manifest> {
        let what = format!("Checkpoint {}", self.vault.id(number));
        let json = self.helper.read(&Self::path(number, MANIFEST)).await;
        format::parse(
            &what,
            &json.map_err(|error| error.context(format!("{what} cannot be read.")))?,
        )
    }

    pub async fn write_manifest(&self, number: u32, manifest: &Manifest) -> Result<()> {
        self.write_json(&Self::path(number, MANIFEST), manifest)
            .await
    }

    /// The subject's second helper, for mounts that the lock lacks. One that an earlier holder left is ended first.
    pub async fn worker(&self, cx: &Writer, mounts: &[Mounted]) -> Result<Helper> {
        let spec = Spec {
            name: &self.worker_name(),
            subject: &self.vault.subject,
            mounts,
        };
        for _ in 0..3 {
            match Helper::start(cx, &spec).await? {
                Started::Ready(helper) => return Ok(helper),
                Started::Taken(old) => power::remove(cx, &old.id).await?,
                Started::Again => cx.sleep(POLL_INTERVAL).await?,
            }
        }
        Err(Error::new(
            Fault::Failed,
            format!("The old helper {} cannot be removed.", spec.name),
        ))
    }

    /// A dead holder's worker may still be copying.
    pub async fn end_old_worker(&self, cx: &Writer) -> Result<()> {
        power::remove(cx, &self.worker_name()).await
    }

    /// With a change left unfinished the container only stops, and so shows in the overview.
    pub async fn release(self, cx: &Writer) {
        // Files that were being saved are no change, and go the next time.
        let is_nothing = |intent: &Intent| {
            matches!(intent.stage, Stage::Saving)
                && intent.stopped.is_empty()
                && intent.borrowed_tags.is_empty()
                && intent.idle.is_empty()
        };
        if self.index.intent.as_ref().is_none_or(is_nothing) {
            self.helper.finish(cx).await;
        }
    }

    async fn load(&mut self) -> Result<()> {
        let (store, path) = (
            format!("{VAULT_MOUNT}/{STORE}"),
            format!("{VAULT_MOUNT}/{STORE}/{INDEX}"),
        );
        let Some(stat) = self.helper.look(&path).await? else {
            // Without their index, the checkpoints that are there would be taken for leftovers.
            if self.numbered_folders().await?.next().is_some() {
                return self.vault.parse_index(b"").map(drop);
            }
            return self.helper.make_folder(&store).await;
        };

        self.index = self.vault.parse_index(&self.helper.read(&path).await?)?;
        if let Some(intent) = &mut self.index.intent {
            intent.left_at.get_or_insert(stat.modified);
            self.was_free = false;
        }
        Ok(())
    }

    /// Removes the files of the checkpoints that the index does not have.
    pub async fn remove_unlisted(&self) -> Result<()> {
        let folders = self.numbered_folders().await?;
        let unlisted: Vec<Vec<u8>> = folders
            .filter(|(number, _)| self.index.entry(*number).is_none())
            .map(|(_, path)| path)
            .collect();
        match unlisted.is_empty() {
            true => Ok(()),
            false => self.helper.remove(&unlisted).await,
        }
    }

    async fn numbered_folders(&self) -> Result<impl Iterator<Item = (u32, Vec<u8>)> + use<>> {
        let store = format!("{VAULT_MOUNT}/{STORE}");
        let paths = self.helper.children(store.as_bytes()).await?;
        Ok(paths.into_iter().filter_map(move |path| {
            Some((
                str::from_utf8(&path[store.len() + 1..])
                    .ok()?
                    .parse()
                    .ok()?,
                path,
            ))
        }))
    }

    async fn write_json(&self, path: &str, value: &impl Serialize) -> Result<()> {
        self.helper
            .write(path, json!(value).to_string().as_bytes())
            .await
    }

    fn worker_name(&self) -> String {
        self.vault.named("arcane-mcp-worker-")
    }
}

async fn create_volume(cx: &Writer, vault: &Vault) -> Result<()> {
    let volume = json!({"name": vault.volume(), "labels": {HIDDEN_LABEL: "true", SUBJECT_LABEL: vault.subject}});
    match cx.write(&cx.request("volume.create", volume).await?).await {
        // Another process was quicker, or only the answer was lost.
        Err(_) if vault.exists(cx).await? => Ok(()),
        Err(error) if error.fault() == Fault::OutcomeUnknown => Err(Error::new(
            Fault::Unreachable,
            "The volume for checkpoints was not made.",
        )
        .said(error.cause().unscrubbed())),
        created => created.map(drop),
    }
}

/// Returns when the container has gone. One that has stopped is removed by its ID, which no successor has.
async fn wait_for(cx: &Writer, vault: &Vault, mut holder: Container) -> Result<()> {
    let began = Instant::now();
    loop {
        match holder.state.status {
            Status::Running | Status::Removing => {}
            Status::Created if began.elapsed() < START_PATIENCE => {}
            _ => return power::remove(cx, &holder.id).await,
        }
        let who = Untrusted::new(&holder.labels.holder)
            .after(format_args!("{} is held by ", vault.subject));
        cx.note_while_running(json!({"waiting": who}));
        cx.quote_progress(&who.clone().after("Waiting: "));
        let waited = cx.sleep(POLL_INTERVAL).await;
        waited.map_err(|error| {
            error
                .context("Nothing was changed.")
                .details(json!({"waiting": who}))
        })?;
        holder = match Container::get(cx, &holder.id).await {
            Err(error) if error.fault() == Fault::NotFound => return Ok(()),
            holder => holder?,
        };
    }
}
