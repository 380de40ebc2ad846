//! `checkpoint.restore`: in place, after a destroy, or under a new name.

use arcane_catalog::Effect;
use arcane_common::{Error, Result};
use arcane_engine::{Planner, Workflow, Writer};
use serde::Deserialize;
use serde_json::json;

use super::{Found, no_such_checkpoint, tell_undo};
use crate::checkpoint::recovery;
use crate::checkpoint::restore::{self, Contents, FromCheckpoint, Restored};
use crate::checkpoint::site::Site;
use crate::checkpoint::turn::Turn;
use crate::guards::project_names::refuse_taken;
use crate::model::{age, compose_name, seconds_since};
use crate::vault::format::{Part, Purpose, Shape, Source};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    checkpoint_id: String,
    data: bool,
    name: Option<String>,
    #[serde(default)]
    skip_data: Vec<String>,
}

pub struct Restore {
    pub(super) found: Found,
    contents: FromCheckpoint,
    site: Site,
    replaces_data: bool,
    pub(super) is_destructive: bool,
    /// The folder must be this one, which a destroy has kept and Arcane has listed anew.
    pub(super) inode: Option<u64>,
    is_drill: bool,
    skipped: Vec<String>,
}

impl Workflow for Restore {
    type Args = Args;
    type Output = Restored;

    async fn plan(cx: &Planner, args: Args) -> Result<Self> {
        recovery::reserve(cx).await?;
        let found = Found::by_id(cx, &args.checkpoint_id).await?;
        let manifest = found.vault.manifest(cx, found.id.number).await?;
        let shape = match args.name {
            Some(name)
                if manifest.project.is_none()
                    || compose_name(&name).is_empty()
                    || compose_name(&name) == found.vault.subject =>
            {
                return Err(Error::bad_call(
                    "`name` must be a new name, and the checkpoint one of a project.",
                )
                .hint("Leave it out to restore in place."));
            }
            Some(name) => {
                refuse_taken(cx, std::slice::from_ref(&name), None).await?;
                restore::reserve_discard(cx).await?;
                Shape::Drill { name }
            }
            None => Shape::Same,
        };
        let (is_drill, is_foreign) = (shape != Shape::Same, manifest.is_foreign);
        let leaves_data =
            found.entry.has_gaps || (!args.data && manifest.parts.iter().any(|part| part.is_data));
        let contents = FromCheckpoint::new(found.id.clone(), manifest, shape)
            .those(|part| args.data || !part.is_data);
        let site = contents.site(cx).await?;
        // An old image must not meet newer data, so it comes back only with all of its own.
        let is_whole = found.entry.changes_images
            || found.entry.purpose == Purpose::Kept
            || found.entry.has_data
            || site.project.is_none();
        let with_services =
            !found.entry.images.is_empty() && (is_drill || (is_whole && !leaves_data));
        if site.project.is_some() {
            cx.raise_to(Effect::Destructive);
        }
        // Its files are not read beforehand, and so count as a hand-over.
        if is_foreign {
            cx.cannot_be_undone();
        }
        Ok(Self {
            is_drill,
            ..Self::of(
                cx,
                found,
                contents.with_services(with_services),
                site,
                args.skip_data,
            )
            .await?
        })
    }

    async fn preview(&self, cx: &Planner) -> Result<()> {
        let Found { id, entry, .. } = &self.found;
        let since = age(seconds_since(entry.time));
        cx.say(format!(
            "Checkpoint {id} was made {since} ago, by `{}`.",
            entry.cause
        ));
        cx.say_names("Put back as they were then", &self.contents.names());
        if entry.changes_images && self.contents.brings_services() {
            cx.say("The services go back to the images that they ran then.");
        }
        if self.contents.manifest().is_foreign {
            cx.say(
                "It came from outside this host. Whatever its Compose file asks for is deployed, even if that hands over the host.",
            );
        }
        if self.replaces_data {
            cx.say(format!(
                "All that was written there in those {since} is set aside in a new checkpoint."
            ));
        }
        if self.contents.needs_quiet(&self.site) {
            cx.say_names(
                "Stopped meanwhile",
                &self
                    .site
                    .running()
                    .map(|container| container.name())
                    .collect::<Vec<_>>(),
            );
        }
        cx.say_names("Replaced with no copy", &self.skipped);
        Ok(())
    }

    async fn apply(self, cx: &Writer) -> Result<Restored> {
        let mut turn = self.take_turn(cx).await?;
        let result = Box::pin(self.in_turn(cx, &mut turn)).await;
        recovery::end(cx, turn, result).await
    }
}

impl Restore {
    pub(super) async fn of(
        cx: &Planner,
        found: Found,
        contents: FromCheckpoint,
        site: Site,
        skipped: Vec<String>,
    ) -> Result<Self> {
        if contents.parts().next().is_none() && contents.manifest().project.is_none() {
            return Err(Error::refused(format!(
                "Checkpoint {} holds nothing of that: the project did not exist then.",
                found.id
            ))
            .hint("`project.destroy` removes it again, after a checkpoint."));
        }
        contents.refuse_shared(&site)?;
        let replaces_data = contents
            .replaces(cx, &site)
            .await?
            .iter()
            .any(|part| part.is_data);
        if replaces_data && !skipped.is_empty() {
            cx.cannot_be_undone();
        }
        let stops = contents.needs_quiet(&site) && site.running().next().is_some();
        let is_destructive = replaces_data || stops;
        cx.raise_to(if is_destructive {
            Effect::Destructive
        } else {
            Effect::Write
        });
        if let Some(project) = &site.project {
            cx.take_turns_at(&format!("project {}", project.id));
        }
        cx.add_note(format!(
            "Save the present state, and restore checkpoint {}",
            found.id
        ));
        cx.show(json!({"restored": contents.names()}));
        Ok(Self {
            found,
            contents,
            site,
            replaces_data,
            is_destructive,
            inode: None,
            is_drill: false,
            skipped,
        })
    }

    pub(super) async fn take_turn(&self, cx: &Writer) -> Result<Turn> {
        recovery::resume_or_replace(
            cx,
            Turn::take(cx, &self.site.vault, self.site.folder()).await?,
        )
        .await
    }

    pub(super) async fn in_turn(self, cx: &Writer, turn: &mut Turn) -> Result<Restored> {
        let Self {
            found,
            contents,
            site,
            replaces_data,
            is_drill,
            skipped,
            inode,
            ..
        } = self;
        if !is_drill && turn.lock.index().entry(found.id.number).is_none() {
            return Err(no_such_checkpoint(found.id));
        }
        let now = contents.site(cx).await?;
        let has_new_data = !replaces_data
            && contents
                .replaces(cx, &now)
                .await?
                .iter()
                .any(|part| part.is_data);
        if has_new_data || (site.project.is_none() && now.project.is_some()) {
            return Err(Error::refused(
                "Nothing was done: the project has come into being since this call was planned.",
            )
            .hint("Make the call again."));
        }
        if inode.is_some() {
            let folder = turn
                .open(
                    cx,
                    &now,
                    &[Part::new(Source::FOLDER, false)],
                    &now.vault,
                    &[],
                )
                .await?
                .remove(0);
            if folder.look(turn.shell()).await?.map(|folder| folder.inode) != inode {
                return Err(another_project(&found));
            }
        }
        let name = contents
            .manifest()
            .project
            .as_ref()
            .map(|saved| saved.name.clone());
        let restored = match is_drill {
            true => restore::run_as_new(cx, turn, contents).await?,
            false => restore::run(cx, turn, contents, now, &skipped).await?,
        };
        if let Some(id) = &restored.replaced {
            tell_undo(cx, id, name.as_deref().filter(|_| site.project.is_some()));
        }
        Ok(restored)
    }
}

pub(super) fn another_project(found: &Found) -> Error {
    Error::refused(format!("Refused: the last checkpoint of {} is of another project that had this name.", found.id.subject))
        .hint(format!("`checkpoint.restore {{checkpointId: {}}}` replaces the present one, or with `name` restores beside it.", found.id))
}
