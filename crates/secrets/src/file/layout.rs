//! The ranges of a file to hide and why each is hidden, and the reader through which every syntax
//! collects them.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use super::interpolation::{self, Reference};
use super::{SyntaxError, comment, without_bom};
use crate::allow::{self, Command, Shape};
use crate::text::{Carried, Span, names, patterns, span_of, url, words};
use crate::{Known, Scrubber};

#[derive(Default)]
pub(super) struct Layout {
    hidden: Vec<Hidden>,
    /// Comments and other free text, in order.
    prose: Vec<Span>,
    /// Variables whose values Compose puts where results show them.
    pub(super) exposed_variables: BTreeSet<String>,
    /// Values that a YAML alias repeats where results show them.
    pub(super) exposed_values: Vec<Span>,
    /// A mistake that Compose would refuse, but that leaves the structure clear.
    pub(super) flaw: Option<SyntaxError>,
}

#[derive(Clone)]
pub(super) struct Hidden {
    pub(super) span: Span,
    pub(super) reason: Reason,
}

/// An edit must leave each hidden value hidden for the same reason.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Reason {
    /// It is at a secret-bearing position, and lacks the shape, if any, that its name allows.
    Position(Option<Shape>),
    /// Likewise, under a key that is no part of the Compose format.
    UnknownKey(Option<Shape>),
    /// Likewise, as a word of a command.
    Argument(Option<Shape>),
    /// It is a value, or part of one, that ended up where a name or a comment belongs.
    Stray,
    /// The comment around it makes it look like a secret.
    Comment,
    /// It has the form of a credential, in a value that is otherwise shown.
    Credential,
    /// The scrubber found it in free text.
    Scrubbed,
}

impl Reason {
    pub(super) fn shape(self) -> Option<Shape> {
        match self {
            Reason::Position(shape) | Reason::UnknownKey(shape) | Reason::Argument(shape) => shape,
            _ => None,
        }
    }
}

impl Layout {
    pub(super) fn of_free_text(text: &str) -> Layout {
        let mut layout = Layout::default();
        layout.prose.push(0..text.len());
        // A file of one odd word is how a Docker secret is stored.
        let word = without_bom(text).trim();
        if word.len() >= 8
            && !word.contains(char::is_whitespace)
            && !word.contains("://")
            && !words::is_ordinary(word)
        {
            layout.hide(span_of(text, word), Reason::Stray);
        }
        layout
    }

    /// Everything to hide, in order and without overlap.
    pub(super) fn hidden(&self, text: &str, scrubber: &Scrubber) -> Vec<Hidden> {
        let mut all = self.hidden.clone();
        let mut carried = Carried::default();
        for prose in &self.prose {
            let found = scrubber.spans(&text[prose.clone()], &mut carried);
            all.extend(found.into_iter().map(|span| Hidden {
                span: shift(span, prose.start),
                reason: Reason::Scrubbed,
            }));
        }
        all.sort_by_key(|hidden| {
            (
                hidden.span.start,
                Reverse(hidden.span.end),
                hidden.reason.shape().is_some(),
            )
        });
        all.dedup_by(|next, kept| {
            // Neighbouring words of a command go as one.
            let is_argument = |hidden: &Hidden| matches!(hidden.reason, Reason::Argument(_));
            let overlaps = next.span.start < kept.span.end
                || (is_argument(kept)
                    && is_argument(next)
                    && &text[kept.span.end..next.span.start] == " ");
            if overlaps {
                kept.span.end = kept.span.end.max(next.span.end);
            }
            overlaps
        });
        all
    }

    /// The comment that a span lies in.
    pub(super) fn comment_around(&self, span: &Span) -> Option<Span> {
        self.prose
            .get(self.prose.partition_point(|prose| prose.end < span.end))
            .cloned()
    }

    fn hide(&mut self, span: Span, reason: Reason) {
        if !span.is_empty() {
            self.hidden.push(Hidden { span, reason });
        }
    }
}

/// Fills a [`Layout`]. Every `&str` that it is given is a slice of `text`.
pub(super) struct Reader<'t, 'k> {
    pub(super) text: &'t str,
    pub(super) known: &'k mut Known,
    pub(super) layout: Layout,
    /// Where each hidden part ends.
    ends: HashSet<usize>,
    lists: comment::Lists<'t>,
}

impl<'t, 'k> Reader<'t, 'k> {
    pub(super) fn new(text: &'t str, known: &'k mut Known) -> Self {
        Reader {
            text,
            known,
            layout: Layout::default(),
            ends: HashSet::new(),
            lists: comment::Lists::default(),
        }
    }

    /// A value at a secret-bearing position. Returns whether it is hidden whole; learning it is
    /// then up to the caller, who knows how it is quoted.
    pub(super) fn guarded(&mut self, value: &'t str, reason: Reason) -> bool {
        let shape = reason.shape();
        let references = interpolation::references(value);
        if shape.is_some() {
            self.expose(value, &references);
        }
        let is_one_reference = matches!(references.as_slice(), [only] if only.whole.len() == value.len() && only.is_braced());
        let shows = is_one_reference
            || allow::shows(shape, value)
            || shape.is_some_and(|shape| interpolation::could_fit(value, &references, shape));
        if shows {
            self.inner_secrets(
                value,
                &references,
                |reference, default| match names_a_secret(reference) {
                    true if shape.is_some() => {
                        (!allow::shows(None, default)).then_some(Reason::Position(None))
                    }
                    _ => (!allow::shows(shape, default)).then_some(reason),
                },
            );
        } else {
            self.hide(value, reason);
            references
                .iter()
                .filter_map(|reference| reference.default)
                .for_each(|default| self.known.learn_value(default));
        }
        !shows
    }

    /// A value at a position that holds no secrets.
    pub(super) fn open(&mut self, value: &'t str) {
        let references = interpolation::references(value);
        self.expose(value, &references);
        self.inner_secrets(
            value,
            &references,
            |reference, default| match names_a_secret(reference) {
                true => (!allow::shows(None, default)).then_some(Reason::Position(None)),
                false => (!reference.is_valid
                    || (words::has_token(default) && !Shape::Image.fits(default)))
                .then_some(Reason::Credential),
            },
        );
    }

    /// The values of a command that has been read.
    pub(super) fn command(&mut self, command: Command<'t>) {
        for (value, shape) in command.values {
            self.guarded(value, Reason::Argument(shape));
        }
    }

    /// A comment, from its `#` to the end of its line.
    pub(super) fn comment(&mut self, comment: &'t str) {
        let span = span_of(self.text, comment);
        let before = without_bom(&self.text[..span.start]).trim_end_matches([' ', '\t']);
        let follows_a_value = !before.is_empty() && !before.ends_with(['\n', '\r']);
        let body = comment.trim_start_matches('#');
        // In `PASSWORD: #abc` the comment was meant to be the value, and in `PASSWORD=ab #cd` its end.
        let is_of_a_value = before.ends_with([':', '=', '-'])
            || self.ends.contains(&span_of(self.text, before).end);
        if follows_a_value && is_of_a_value && !body.trim_end().contains(char::is_whitespace) {
            self.hide(body.trim_end(), Reason::Stray);
        }
        let (secrets, reason) = match self.lists.plain_item(self.text, span) {
            Some(item) => (comment::odd_words(item), Reason::Stray),
            None => (comment::secrets(body), Reason::Comment),
        };
        for secret in secrets {
            self.hide(secret, reason);
            self.known.learn_command([secret]);
        }
        self.layout.prose.push(span_of(self.text, body.trim()));
    }

    pub(super) fn hide(&mut self, part: &'t str, reason: Reason) {
        let span = span_of(self.text, part);
        self.ends.insert(span.end);
        self.layout.hide(span, reason);
    }

    /// Hides credentials in a value that is otherwise shown, and each default of a reference that has a `reason`.
    fn inner_secrets(
        &mut self,
        value: &'t str,
        references: &[Reference<'t>],
        reason: impl Fn(&Reference<'t>, &str) -> Option<Reason>,
    ) {
        for reference in references {
            if let Some(default) = reference.default
                && let Some(reason) = reason(reference, default)
            {
                self.hide(default, reason);
                self.known.learn_value(default);
            }
        }
        let mut credentials = Vec::new();
        patterns::find(value, &mut credentials);
        if !credentials.is_empty() {
            self.known.learn_credentials(value);
        }
        credentials
            .into_iter()
            .for_each(|span| self.hide(&value[span], Reason::Credential));
    }

    fn expose(&mut self, value: &str, references: &[Reference<'_>]) {
        if !references.is_empty() {
            // What goes into a URL's user information is masked again when it comes back.
            self.layout
                .exposed_variables
                .extend(interpolation::names(&url::strip(value)).map(str::to_owned));
        }
    }
}

/// Whether the variable, or one in its default, has a secret-like name.
fn names_a_secret(reference: &Reference<'_>) -> bool {
    interpolation::names(reference.whole).any(|name| names::secrecy(name).is_some())
}

fn shift(span: Span, by: usize) -> Span {
    span.start + by..span.end + by
}
