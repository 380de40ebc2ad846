//! Arcane's known ways to lose data, and the checks that keep a call out of them, or from giving away a host or a secret.
//!
//! A guard lets a request pass, refuses it, or makes it need a yes; it never warns. The bug in Arcane's volume prune needs no
//! guard, because `volume.prune` never calls that route.

pub mod anonymous_volumes;
pub mod handover;
pub mod hosts;
pub mod known_secrets;
pub mod new_images;
pub mod project_names;
pub mod projects;
pub mod syncs;
pub mod versions;
pub mod volumes;

use arcane_catalog::Effect;
use arcane_common::{Error, Result};
use arcane_engine::Request;

/// Reading, editing and writing back must not put a mask in the place of a password.
pub fn refuse_placeholders(request: &Request) -> Result<()> {
    if request.effect() == Effect::Read {
        return Ok(());
    }
    arcane_secrets::find_placeholder(&request.args().clone().into()).map_or(Ok(()), |path| {
        Err(Error::refused(format!("`{path}` holds a placeholder, which would overwrite the real secret."))
            .hint("Leave out what stays. `project.set_env` and `project.edit` change a file without its secrets."))
    })
}
