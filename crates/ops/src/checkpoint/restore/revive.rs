//! Giving a destroyed project a record in Arcane again.

use arcane_common::Result;
use arcane_engine::{Workflow, Writer};
use serde_json::json;

use crate::checkpoint::coverage::Coverage;
use crate::checkpoint::save::Saving;
use crate::checkpoint::site::Site;
use crate::checkpoint::turn::Turn;
use crate::helper::Mounted;
use crate::project::{Create, lasting_id};
use crate::vault::format::{Part, Project, Purpose, Source};

const PROJECTS: &str = "/mnt/projects";
/// Arcane checks a new project's Compose file, and the real one may need files that are not there yet.
pub const PLACEHOLDER: &str = "services:\n  restoring:\n    image: scratch\n";

/// Has Arcane find the folder that a destroy has kept, and says whether there was one.
pub async fn kept_folder(cx: &Writer, turn: &mut Turn, saved: &Project) -> Result<bool> {
    let Some((parent, name)) = saved.host_path.rsplit_once('/') else {
        return Ok(false);
    };
    turn.mount(cx, vec![Mounted::new(parent, PROJECTS, true)])
        .await?;
    let (shell, folder) = (turn.shell(), format!("{PROJECTS}/{name}"));
    if shell.look(&folder).await?.is_none() {
        // From 2.8 on, Arcane gives it another name.
        let mut trash = shell.children(PROJECTS.as_bytes()).await?;
        trash.retain(|path| path.starts_with(format!("{PROJECTS}/.arcane-trash-").as_bytes()));
        let stats = shell.look_at_all(&trash).await?;
        match trash
            .iter()
            .zip(stats)
            .find(|(_, stat)| stat.is_some_and(|stat| stat.inode == saved.inode))
        {
            Some((path, _)) => shell.rename(path, &folder).await?,
            None => return Ok(false),
        }
    }
    if shell
        .look(&format!("{folder}/{}", saved.compose_file))
        .await?
        .is_none()
    {
        return Ok(false);
    }
    // Arcane looks at a folder again when its Compose file is written, so that is replaced by itself.
    shell
        .pack("/tmp/compose.tar", &folder, &[&saved.compose_file])
        .await?;
    shell.unpack("/tmp/compose.tar", &folder, &[]).await?;
    lasting_id(cx, &saved.path).await.map(|_| true)
}

pub async fn create(cx: &Writer, name: &str) -> Result<()> {
    let request = cx
        .request(
            "project.create",
            json!({"name": name, "composeContent": PLACEHOLDER}),
        )
        .await?;
    Create::of(&cx.planner(), request)
        .await?
        .apply(cx)
        .await
        .map(drop)
}

/// Arcane 3 gives a new project a folder of its name that is there already. What that holds is about to be replaced.
pub async fn save_what_was_there(cx: &Writer, turn: &mut Turn, site: &Site) -> Result<()> {
    let folder = Part::new(Source::FOLDER, false);
    let path = turn
        .open(cx, site, std::slice::from_ref(&folder), &site.vault, &[])
        .await?[0]
        .path();
    let mut entries = turn.shell().children(path.as_bytes()).await?;
    let placeholder = format!("{path}/{}", site.located()?.files.compose_file_name());
    entries.retain(|entry| entry != placeholder.as_bytes());
    let found = turn.shell().look_at_all(&entries).await?;
    let stage = turn
        .lock
        .index()
        .intent
        .as_ref()
        .map(|intent| intent.stage.clone());
    let Some(stage) = stage.filter(|_| {
        found
            .iter()
            .flatten()
            .any(|stat| stat.bytes > 0 || stat.is_folder())
    }) else {
        return Ok(());
    };
    let mut coverage = Coverage::of_files(site, &[]);
    coverage.add(folder);
    let note = Some("Found in the folder that Arcane gave the project".to_owned());
    let saving = Saving {
        purpose: Purpose::Kept,
        note,
        ..Saving::before_change(coverage)
    };
    let saved = saving.run(cx, turn, site).await?;
    cx.remark(json!({"folderSavedAs": site.vault.id(saved.entry.number)}));
    turn.advance(cx, Some(saved.entry), stage).await
}
