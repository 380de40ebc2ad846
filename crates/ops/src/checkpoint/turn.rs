//! A call's turn at a project: the lock, and a helper that has what the call is working on.

use arcane_common::{Error, Fault, Result};
use arcane_engine::Writer;
use arcane_secrets::Secret;

use super::site::Site;
use crate::deploy::{TagMap, Tags, point_tags};
use crate::helper::tree::Tree;
use crate::helper::{Helper, Mounted, Shell};
use crate::model::OWN_FILES;
use crate::power::{self, Groups};
use crate::project::Folder;
use crate::vault::format::{Entry, Index, Intent, Part, Restoration, Source, Stage};
use crate::vault::{Lock, VAULT_MOUNT, Vault, short_hash};

/// What every archive calls the root of its mount.
pub const ROOT: &str = "data";
const PROJECT_BASE: &str = "/mnt/project";

pub struct Turn {
    pub lock: Lock,
    /// The folder of the host that the lock's own helper has as the project's.
    folder: Option<String>,
    worker: Option<(Helper, Vec<Mounted>)>,
    /// The Compose file that the lock's helper has been seen to find in that folder.
    confirmed: Option<Secret>,
    /// Why an earlier call's upgrade was rolled back as this turn began.
    pub rolled_back: Option<Error>,
}

impl Turn {
    /// With the project's `folder`, work on its files needs no second helper.
    pub async fn take(cx: &Writer, vault: &Vault, folder: Option<&str>) -> Result<Self> {
        cx.require_lasting_credential().await?;
        Self::lock(cx, vault, folder).await
    }

    async fn lock(cx: &Writer, vault: &Vault, folder: Option<&str>) -> Result<Self> {
        let lock = Lock::take(
            cx,
            vault,
            Vec::from_iter(folder.map(project_mount)).as_slice(),
        )
        .await?;
        Ok(Self {
            lock,
            folder: folder.map(str::to_owned),
            worker: None,
            confirmed: None,
            rolled_back: None,
        })
    }

    pub fn shell(&self) -> &Shell {
        self.worker
            .as_ref()
            .map_or(&self.lock.helper, |(worker, _)| worker)
    }

    /// Has [`Self::shell`] reach these parts of the site, the checkpoints of `vault` and `more`.
    pub async fn open(
        &mut self,
        cx: &Writer,
        site: &Site,
        parts: &[Part],
        vault: &Vault,
        more: &[Mounted],
    ) -> Result<Vec<Tree>> {
        let mut mounts = vec![Mounted::new(&vault.volume(), VAULT_MOUNT, true)];
        let in_project = |part: &Part| matches!(part.source, Source::Project(_));
        let folder = site.folder().filter(|_| parts.iter().any(in_project));
        mounts.extend(folder.map(project_mount));
        let elsewhere = parts.iter().filter(|part| !in_project(part));
        mounts.extend(
            elsewhere.map(|part| {
                Mounted::new(&site.address_of(&part.source), &tree_of(part).path(), true)
            }),
        );
        mounts.extend_from_slice(more);

        let has_folder = folder.is_none() || folder == self.folder.as_deref();
        if *vault == self.lock.vault
            && has_folder
            && more.is_empty()
            && parts.iter().all(in_project)
        {
            self.dismiss(cx).await;
        } else {
            self.mount(cx, mounts).await?;
        }
        if folder.is_some() {
            self.check_folder(site).await?;
        }
        Ok(parts.iter().map(tree_of).collect())
    }

    /// Has [`Self::shell`] reach at least these.
    pub async fn mount(&mut self, cx: &Writer, mounts: Vec<Mounted>) -> Result<()> {
        if !self
            .worker
            .as_ref()
            .is_some_and(|(_, has)| mounts.iter().all(|mount| has.contains(mount)))
        {
            self.dismiss(cx).await;
            self.worker = Some((self.lock.worker(cx, &mounts).await?, mounts));
        }
        Ok(())
    }

    /// Ends the second helper, and with it whatever it is doing. Docker keeps a volume that one has.
    pub async fn dismiss(&mut self, cx: &Writer) {
        if let Some((worker, _)) = self.worker.take() {
            worker.finish(cx).await;
        }
    }

    /// Ends a copy and removes what it has written. That may have filled the disk, and then nothing else would work.
    pub async fn drop_half_made(&mut self, cx: &Writer) {
        self.dismiss(cx).await;
        // What stays now goes when the change is concluded.
        let _ = self.lock.remove_unlisted().await;
    }

    /// For when the project's folder may have been replaced by another of its name.
    pub fn forget_folder(&mut self) {
        (self.folder, self.confirmed) = (None, None);
    }

    /// The containers that the change has stopped.
    pub fn stopped(&self) -> Groups {
        self.lock
            .index()
            .intent
            .as_ref()
            .map(|intent| intent.stopped.clone())
            .unwrap_or_default()
    }

    /// Stops containers, once the intent says that they are to be started again.
    pub async fn stop(&mut self, cx: &Writer, groups: &Groups) -> Result<()> {
        let known = self.stopped().concat();
        let unknown = groups.iter().map(|group| {
            group
                .iter()
                .filter(|id| !known.contains(id))
                .cloned()
                .collect::<Vec<_>>()
        });
        let unknown: Groups = unknown.filter(|group| !group.is_empty()).collect();
        if !unknown.is_empty() {
            self.lock
                .update(|index| {
                    index
                        .intent
                        .iter_mut()
                        .for_each(|intent| intent.stopped.extend(unknown.clone()))
                })
                .await?;
        }
        power::stop(cx, groups).await
    }

    /// Starts again what the change has stopped, before the change has ended.
    pub async fn restart(&mut self, cx: &Writer) -> Result<()> {
        power::start(&cx.to_the_end(), &self.stopped()).await?;
        self.lock
            .update(|index| {
                index
                    .intent
                    .iter_mut()
                    .for_each(|intent| intent.stopped.clear())
            })
            .await
    }

    /// Goes on to the next stage. A checkpoint that was made for it enters the index in the same step.
    pub async fn advance(&mut self, cx: &Writer, entry: Option<Entry>, stage: Stage) -> Result<()> {
        self.advance_with(cx, stage, |index| index.checkpoints.extend(entry))
            .await
    }

    /// The same with any other change of the index.
    pub async fn advance_with(
        &mut self,
        cx: &Writer,
        stage: Stage,
        change: impl FnOnce(&mut Index),
    ) -> Result<()> {
        self.lock
            .update(|index| {
                index.intent = Some(Intent {
                    stage,
                    left_at: None,
                    ..index.intent.take().unwrap_or_else(|| new_intent(cx))
                });
                change(index);
            })
            .await
    }

    /// Points tags at other images for a deploy. Those whose present image passes the test are to be given back.
    pub async fn borrow_tags(
        &mut self,
        cx: &Writer,
        folder: &str,
        wanted: &TagMap,
        is_needed: impl Fn(&str) -> bool,
    ) -> Result<()> {
        if wanted.is_empty() {
            return Ok(());
        }
        let tags = Tags::read(cx).await?;
        let present = |(reference, wanted): (&String, &String)| {
            let image = tags
                .image_of(reference)
                .filter(|image| image.id != *wanted && is_needed(&image.id))?;
            Some((reference.clone(), image.id.clone()))
        };
        let borrowed: TagMap = wanted.iter().filter_map(present).collect();
        if !borrowed.is_empty() {
            self.lock
                .update(|index| {
                    index
                        .intent
                        .get_or_insert_with(|| new_intent(cx))
                        .borrowed_tags
                        .extend(borrowed)
                })
                .await?;
        }
        point_tags(cx, folder, wanted).await
    }

    /// Otherwise the next deploy of another project would put an older image on its data.
    pub async fn give_back_tags(&self, cx: &Writer, folder: &str) -> Result<()> {
        match &self.lock.index().intent {
            Some(intent) => point_tags(cx, folder, &intent.borrowed_tags).await,
            None => Ok(()),
        }
    }

    /// Takes the lock again if it has been lost, as it is when Arcane restarts. It fails if another call has had it since.
    pub async fn renew(&mut self, cx: &Writer) -> Result<()> {
        if self.lock.helper.look(VAULT_MOUNT).await.is_ok() {
            return Ok(());
        }
        self.dismiss(cx).await;
        power::remove(cx, self.lock.helper.id()).await?;
        let renewed = Self::lock(cx, &self.lock.vault, self.folder.as_deref()).await?;
        let progress = |index: &Index| (index.last_number, index.intent.is_some());
        if progress(renewed.lock.index()) != progress(self.lock.index()) {
            renewed.release(cx).await;
            return Err(Error::refused(
                "This call lost the project's lock, and another has settled its change.",
            ));
        }
        *self = renewed;
        Ok(())
    }

    /// Notes how far a restore has come.
    pub async fn note(&mut self, cx: &Writer, change: impl FnOnce(&mut Restoration)) -> Result<()> {
        let Some(mut restoration) = self.lock.index().restoration().cloned() else {
            return Ok(());
        };
        change(&mut restoration);
        self.advance(cx, None, Stage::Restoring(restoration)).await
    }

    pub async fn release(mut self, cx: &Writer) {
        self.dismiss(cx).await;
        self.lock.release(cx).await;
    }

    /// Whether the files that travel with the project are still as the site has them. That takes no request.
    pub async fn has_files_of(&mut self, site: &Site) -> Result<bool> {
        let files = &site.located()?.files;
        for (member, _) in OWN_FILES {
            if self
                .text_of(files.path_of(member))
                .await?
                .unwrap_or_default()
                != readable(files.own().text(member).expose())
            {
                return Ok(false);
            }
        }
        self.confirmed = Some(files.own().text("composeContent"));
        Ok(true)
    }

    /// The path on the host is worked out from mounts, so it is trusted only if it has the very Compose file.
    async fn check_folder(&mut self, site: &Site) -> Result<()> {
        let project = site.located()?;
        let expected = project.files.own().text("composeContent");
        if self.worker.is_none() && self.confirmed.as_ref() == Some(&expected) {
            return Ok(());
        }
        if self.text_of(project.files.compose_file_name()).await?
            != Some(readable(expected.expose()))
        {
            let cause = format!(
                "The helper does not find the project's files at {} on the host.",
                project.host_path
            );
            return Err(Error::new(Fault::Unsupported, cause));
        }
        self.confirmed = Some(expected).filter(|_| self.worker.is_none());
        Ok(())
    }

    /// A file of the project's folder, if the helper can read it.
    async fn text_of(&self, path: &str) -> Result<Option<String>> {
        match self
            .shell()
            .read(&format!("{PROJECT_BASE}/{ROOT}/{path}"))
            .await
        {
            Err(error) if error.fault() != Fault::Failed => Err(error),
            found => Ok(found
                .ok()
                .map(|bytes| readable(&String::from_utf8_lossy(&bytes)))),
        }
    }
}

impl Folder for Turn {
    async fn has(&self, path: &str, text: &Secret) -> bool {
        let path = format!("{PROJECT_BASE}/{ROOT}/{path}");
        self.shell()
            .read(&path)
            .await
            .is_ok_and(|bytes| bytes == text.expose().as_bytes())
    }
}

/// Arcane replaces bytes that are not UTF-8, and not as Rust does.
fn readable(text: &str) -> String {
    text.replace(char::REPLACEMENT_CHARACTER, "")
}

pub fn new_intent(cx: &Writer) -> Intent {
    Intent {
        action: cx.own_request().action().id().to_owned(),
        stopped: Vec::new(),
        stage: Stage::Saving,
        left_at: None,
        borrowed_tags: TagMap::new(),
        idle: Vec::new(),
    }
}

/// Where a helper has a part.
pub fn tree_of(part: &Part) -> Tree {
    let (base, root) = match &part.source {
        Source::Project(path) => (
            PROJECT_BASE.to_owned(),
            format!("{ROOT}/{path}").trim_end_matches('/').to_owned(),
        ),
        Source::Volume(name) | Source::Anonymous(name) => {
            (format!("/mnt/volume/{name}"), ROOT.to_owned())
        }
        // One bind may lie in another, and their mount points must not.
        Source::Host(path) => (format!("/mnt/host/{}", short_hash(path)), ROOT.to_owned()),
    };
    Tree {
        without: part
            .without
            .iter()
            .map(|path| format!("{root}/{path}"))
            .collect(),
        base,
        root,
    }
}

fn project_mount(folder: &str) -> Mounted {
    Mounted::new(folder, &format!("{PROJECT_BASE}/{ROOT}"), true)
}
