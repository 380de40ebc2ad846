//! Secrets in files, which are masked and edited in place so that their layout survives.
//!
//! Each syntax is read into a [`Layout`](layout::Layout): the byte ranges to hide. Masking, editing
//! and the diff all work from that.

mod comment;
mod compose;
mod configure;
mod declared;
mod diff;
mod dotenv;
mod edit;
mod error;
mod expanded;
mod image;
mod interpolation;
mod layout;
mod set_env;
mod tree;
mod unit;
mod variables;
mod yaml;

use std::collections::BTreeSet;

pub(crate) use comment::mask_snippet;
pub use configure::{Compose, KeyChange, configure};
pub use declared::{Declared, dotenv_value, interpolated};
pub use error::{EditError, SyntaxError};
pub use expanded::expanded;
pub use image::{ImageEdit, move_image};
pub use set_env::{literal_value, refers_to, set_env, variable_names};
pub use variables::{Wanted, Written};

use self::layout::{Hidden, Layout};
use crate::text::replace;
use crate::{Known, MASK, Scrubber};

/// The kinds of file that can be masked and edited.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum FileKind {
    /// YAML. What is not part of the Compose format is masked unless it is known to be harmless.
    Compose,
    /// Variables, in the grammar that Compose reads.
    Dotenv,
    /// Free text.
    Other,
}

impl FileKind {
    /// The kind that a file's name implies.
    pub fn of(path: &str) -> FileKind {
        match Syntax::of(path) {
            Syntax::Compose => FileKind::Compose,
            Syntax::Dotenv => FileKind::Dotenv,
            Syntax::Unit | Syntax::Text => FileKind::Other,
        }
    }

    /// Ok if the text parses. The error never quotes the text.
    pub fn check(self, text: &str) -> Result<(), SyntaxError> {
        self.syntax()
            .read(text, &mut Known::default())?
            .flaw
            .map_or(Ok(()), Err)
    }

    /// The variables that the text uses where results show their values, as in `hostname: ${NAME}`.
    pub fn exposed_variables(self, text: &str) -> BTreeSet<String> {
        let layout = self.syntax().read(text, &mut Known::default());
        layout
            .map(|layout| layout.exposed_variables)
            .unwrap_or_default()
    }

    /// The text with its secrets masked and its layout kept. Text that does not parse is withheld
    /// whole, with the reason.
    pub fn mask(self, text: &str, known: &mut Known) -> String {
        Reading::new(self.syntax(), text, known).masked(text, &known.scrubber())
    }

    /// Replaces the one match of `find` in what [`mask`](Self::mask) shows. Every other byte stays,
    /// and so does every masked value, still masked.
    pub fn edit(
        self,
        text: &str,
        find: &str,
        replace: &str,
        known: &Known,
    ) -> Result<String, EditError> {
        edit::edit(self, text, find, replace, known)
    }

    /// A compact unified diff of the masked texts. A line whose masked value changed shows as changed,
    /// so whoever wrote `new` learns whether a value in it equals the old one.
    pub fn diff(self, old: &str, new: &str, known: &mut Known) -> String {
        diff::diff(self.syntax(), old, new, known)
    }

    fn syntax(self) -> Syntax {
        match self {
            FileKind::Compose => Syntax::Compose,
            FileKind::Dotenv => Syntax::Dotenv,
            FileKind::Other => Syntax::Text,
        }
    }
}

/// What can be masked: the kinds of file, and Podman's systemd units, which only replies carry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Syntax {
    Compose,
    Dotenv,
    Unit,
    Text,
}

impl Syntax {
    pub(crate) fn of(path: &str) -> Syntax {
        let name = path
            .rsplit(['/', '\\'])
            .next()
            .unwrap_or(path)
            .to_ascii_lowercase();
        // A backup or a template is still what it was: `compose.yaml.bak`, `.env.example`.
        let extensions = name
            .split_once('.')
            .map_or("", |(_, extensions)| extensions);
        let by_extension = extensions
            .rsplit('.')
            .find_map(|extension| match extension {
                "yml" | "yaml" => Some(Syntax::Compose),
                "env" => Some(Syntax::Dotenv),
                _ => None,
            });
        by_extension.unwrap_or(match name.rsplit_once('.') {
            Some((_, "container" | "pod" | "kube" | "volume" | "network" | "image" | "build")) => {
                Syntax::Unit
            }
            _ => Syntax::Text,
        })
    }

    /// Finds what to hide, and adds it to `known`.
    fn read(self, text: &str, known: &mut Known) -> Result<Layout, SyntaxError> {
        match self {
            Syntax::Compose => compose::read(text, known),
            Syntax::Dotenv => dotenv::read(text, known),
            Syntax::Unit => Ok(unit::read(text, known)),
            Syntax::Text => Ok(Layout::of_free_text(text)),
        }
    }
}

/// A file that has been read. It is masked in a second step, when its neighbours' secrets are
/// known too.
pub(crate) struct Reading(Result<Layout, SyntaxError>);

impl Reading {
    pub(crate) fn new(syntax: Syntax, text: &str, known: &mut Known) -> Reading {
        Reading(
            syntax
                .read(text, known)
                .inspect_err(|_| comment::learn_likely_values(text, known)),
        )
    }

    pub(crate) fn masked(&self, text: &str, scrubber: &Scrubber) -> String {
        match self.hidden(text, scrubber) {
            Ok(hidden) => {
                replace(text, hidden.into_iter().map(|hidden| hidden.span), MASK).into_owned()
            }
            Err(notice) => notice,
        }
    }

    /// What to hide, or the notice that stands for the whole text.
    fn hidden(&self, text: &str, scrubber: &Scrubber) -> Result<Vec<Hidden>, String> {
        match &self.0 {
            Ok(layout) => Ok(layout.hidden(text, scrubber)),
            Err(error) => Err(format!(
                "{MASK} (withheld whole because it does not parse: {error})"
            )),
        }
    }
}

/// The line end that a text uses, going by its first line.
fn line_end(text: &str) -> &'static str {
    if text
        .split_once('\n')
        .is_some_and(|(line, _)| line.ends_with('\r'))
    {
        "\r\n"
    } else {
        "\n"
    }
}

fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}
