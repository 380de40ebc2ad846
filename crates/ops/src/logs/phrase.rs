//! The regular expressions by which log lines are understood.

use std::sync::OnceLock;

use regex::bytes::{Captures, Regex, RegexBuilder};

/// A fixed expression that ignores case and is compiled on first use. It works on bytes, because Unicode
/// classes are slow to compile and programs word their errors in ASCII.
pub struct Phrase {
    source: &'static str,
    compiled: OnceLock<Regex>,
}

/// One place where a phrase stands in a text.
pub struct Found<'t> {
    text: &'t str,
    captures: Captures<'t>,
}

impl Phrase {
    /// White space in `source` is ignored, so `\s` stands for a space.
    pub const fn new(source: &'static str) -> Self {
        Self {
            source,
            compiled: OnceLock::new(),
        }
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.regex().is_match(text.as_bytes())
    }

    pub fn find<'t>(&self, text: &'t str) -> Option<Found<'t>> {
        self.find_all(text).next()
    }

    pub fn find_all<'t>(&self, text: &'t str) -> impl Iterator<Item = Found<'t>> {
        let all = self.regex().captures_iter(text.as_bytes());
        all.map(move |captures| Found { text, captures })
    }

    /// What the first group that took part holds, at the first place.
    pub fn pick<'t>(&self, text: &'t str) -> Option<&'t str> {
        self.find(text)?.first_group()
    }

    #[expect(
        clippy::expect_used,
        reason = "every source is a constant that a test compiles"
    )]
    fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| {
            let mut builder = RegexBuilder::new(self.source);
            builder
                .unicode(false)
                .case_insensitive(true)
                .ignore_whitespace(true);
            builder.build().expect("a valid phrase")
        })
    }
}

impl<'t> Found<'t> {
    pub fn group(&self, name: &str) -> Option<&'t str> {
        self.text.get(self.captures.name(name)?.range())
    }

    pub fn first_group(&self) -> Option<&'t str> {
        self.text
            .get(self.captures.iter().skip(1).flatten().next()?.range())
    }

    /// The text before it, and the text after it.
    pub fn around(&self) -> Option<(&'t str, &'t str)> {
        let whole = self.captures.get(0)?;
        self.text
            .get(..whole.start())
            .zip(self.text.get(whole.end()..))
    }
}
