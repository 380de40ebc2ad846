//! What a change of a project's files puts at stake, for the checkpoint that is made before it.

use std::collections::HashSet;

use arcane_engine::Workflow;
use arcane_secrets::{FileKind, Known, Secret};

use crate::model::ENV_FILES;

pub trait ChangesFiles: Workflow {
    /// Nothing if it changes no file of a project.
    fn stake(&self) -> Option<Stake>;
}

#[derive(Clone, Default)]
pub struct Stake {
    /// From the project's folder.
    pub paths: Vec<String>,
    /// Without a checkpoint, something would be lost that the caller could not put back.
    pub loses: bool,
    pub deploys: bool,
    /// It would change what a link points at, and not the link.
    pub follows_links: bool,
}

impl Stake {
    pub fn of_write(path: &str, loses: bool) -> Self {
        let paths = if path == ".env" {
            ENV_FILES.to_vec()
        } else {
            vec![path]
        };
        Self {
            paths: paths.into_iter().map(str::to_owned).collect(),
            loses,
            deploys: false,
            follows_links: true,
        }
    }
}

/// Whether a line that has a masked value is gone from the new text.
pub fn loses_a_masked_value(kind: FileKind, old: &Secret, new: &Secret) -> bool {
    let masked = kind.mask(old.expose(), &mut Known::default());
    let known: HashSet<&str> = masked.lines().chain(new.expose().lines()).collect();
    old.expose().lines().any(|line| !known.contains(line))
}
