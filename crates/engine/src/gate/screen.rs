//! The gate's rules, lent to a workflow that must search or page text as the caller will see it.

use std::borrow::Cow;
use std::sync::Mutex;

use arcane_common::text::without_escapes;
use arcane_common::{Untrusted, lock};
use arcane_secrets::{EditError, FileKind, Known, MASK, Scrubber, Secret};

use super::invisible::as_it_was;

pub struct Screen<'g> {
    known: &'g Mutex<Known>,
    shows_secrets: bool,
    scrubber: Option<Scrubber>,
}

impl<'g> Screen<'g> {
    pub(super) fn new(known: &'g Mutex<Known>, shows_secrets: bool) -> Self {
        Self {
            known,
            shows_secrets,
            scrubber: None,
        }
    }

    pub fn shows_secrets(&self) -> bool {
        self.shows_secrets
    }

    /// The next line of a log. A private key is followed across the lines that one screen is given.
    pub fn line(&mut self, line: &Untrusted) -> String {
        let line = without_escapes(line.unscrubbed());
        if self.shows_secrets {
            return line.into_owned();
        }
        let scrubber = self
            .scrubber
            .get_or_insert_with(|| lock(self.known).scrubber());
        match scrubber.line(&line) {
            Cow::Owned(scrubbed) => scrubbed,
            Cow::Borrowed(_) => line.into_owned(),
        }
    }

    /// A file's text. With no `kind`, all of it is a secret.
    pub fn file(&self, kind: Option<FileKind>, text: &Secret) -> String {
        match kind {
            _ if self.shows_secrets => text.expose().clone(),
            Some(kind) => kind.mask(&without_escapes(text.expose()), &mut lock(self.known)),
            None => MASK.to_owned(),
        }
    }

    /// Has all free text of the call lose the content of a file that is one secret.
    pub fn learn_secret_file(&self, content: &Secret) {
        lock(self.known).learn_secret_file(content.expose());
    }

    /// For a secret that is out of reach: all free text of the call loses every word that could be it.
    pub fn note_gap(&self) {
        lock(self.known).note_gap();
    }

    /// A diff, which is always masked.
    pub fn diff(&self, kind: FileKind, old: &Secret, new: &Secret) -> String {
        kind.diff(old.expose(), new.expose(), &mut lock(self.known))
    }

    /// Replaces the one match of `find` in the masked text, so that an edit cannot probe a secret.
    pub fn edit(
        &self,
        kind: FileKind,
        text: &Secret,
        find: &str,
        replace: &str,
    ) -> Result<Secret, EditError> {
        let edit =
            |find: &str, replace: &str| kind.edit(text.expose(), find, replace, &lock(self.known));
        // The caller has seen invisible characters as escapes.
        match (edit(find, replace), as_it_was(find)) {
            (Err(EditError::NotFound), real) if real != find => edit(&real, &as_it_was(replace)),
            (edited, _) => edited,
        }
        .map(Secret::new)
    }
}
