//! Giving a destroyed project a record in Arcane again.

use arcane_common::Result;
use arcane_engine::{Workflow, Writer};
use serde_json::json;

use crate::checkpoint::turn::Turn;
use crate::helper::Mounted;
use crate::project::{Create, lasting_id};
use crate::vault::format::Project;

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
