//! Lines that have no grammar to go by: comments, snippets, and text that does not parse.
//!
//! A setting that has been commented out is hidden like a live one. Prose stays.

use super::interpolation;
use crate::allow::{self, Names, Shape};
use crate::positions::{self, Kind, Position};
use crate::text::{Span, leading, names, replace, span_of, words};
use crate::{Known, MASK};

/// Masks a few lines that were cut out of a file.
pub(crate) fn mask_snippet(snippet: &str) -> String {
    let spans = snippet
        .lines()
        .flat_map(secrets)
        .map(|secret| span_of(snippet, secret));
    Known::default()
        .scrubber()
        .text(&replace(snippet, spans, MASK))
        .into_owned()
}

/// Learns what would probably have been masked, had the text parsed.
pub(super) fn learn_likely_values(text: &str, known: &mut Known) {
    for secret in text.lines().flat_map(secrets) {
        let value = secret.split(" #").next().unwrap_or(secret);
        known.learn_value(value.trim_matches(['"', '\'', ' ']));
        known.learn_command([secret]);
    }
    known.learn_credentials(text);
}

/// Follows a file's lines from comment to comment, to know which list a commented-out item is of.
#[derive(Default)]
pub(super) struct Lists<'t> {
    done: usize,
    /// The key of the list that the last line is in, whether either is commented out or not.
    key: &'t str,
}

impl<'t> Lists<'t> {
    /// The item in a comment, if it is one of a list that holds no secrets, such as `networks`.
    pub(super) fn plain_item(&mut self, text: &'t str, comment: Span) -> Option<&'t str> {
        let lines = text.get(self.done..comment.end)?;
        let is_whole_line = text[self.done..comment.start]
            .rsplit(['\n', '\r'])
            .next()
            .is_some_and(|before| before.trim().is_empty());
        self.done = comment.end;
        let mut item = None;
        for line in lines.split(['\n', '\r']) {
            let content = line.trim_start_matches(['#', ' ', '\t']);
            let name = leading(content, |c| c.is_alphanumeric() || "_.-".contains(c));
            item = content.strip_prefix("- ");
            if content[name.len()..].starts_with(':') {
                self.key = name;
            }
        }
        let is_plain = positions::of_compose_service()?.member(self.key)?.kind == Some(Kind::Plain);
        // An item with a name in it may have slipped out of another list.
        let is_setting =
            |item: &str| setting(item).is_some_and(|setting| !setting.lead.contains([' ', '/']));
        item.filter(|item| is_whole_line && is_plain && !is_setting(item))
    }
}

/// The parts of one line to hide, in order.
pub(super) fn secrets(line: &str) -> Vec<&str> {
    let line = line.trim().trim_start_matches(['#', ' ', '\t']);
    let item = line.strip_prefix("- ").map(str::trim_start);
    let line = item.unwrap_or(line);
    let mut settings = std::iter::successors(setting(line), |prose| setting(prose.value));
    let value = match settings.find(|setting| setting.is_harmless() || !setting.is_prose()) {
        Some(setting) if setting.is_harmless() => {
            // It vouches for one word only: `user: admin` may go on with the password.
            let remark = setting
                .value
                .split_once(char::is_whitespace)
                .map_or("", |(_, remark)| remark);
            return [
                odd_words(&line[..span_of(line, setting.lead).end]),
                odd_words(remark),
            ]
            .concat();
        }
        Some(setting) => Some(setting.value),
        // A lone list item may be a command's argument.
        None if item.is_some() && !line.contains(' ') && !is_port_or_mount(line) => Some(line),
        _ => None,
    };
    let mut found =
        odd_words(&line[..value.map_or(line.len(), |value| span_of(line, value).start)]);
    found.extend(value.filter(|value| !value.is_empty()));
    found
}

/// `name=value` or `name: value`, perhaps after other words.
struct Setting<'t> {
    lead: &'t str,
    value: &'t str,
    has_equals_sign: bool,
}

fn setting(line: &str) -> Option<Setting<'_>> {
    let mut is_named = false;
    let (index, mark) = line.char_indices().find(|&(index, c)| {
        let rest = &line[index + c.len_utf8()..];
        let separates = match c {
            '=' => !rest.trim_start_matches('=').is_empty() && !line[..index].ends_with('='),
            ':' => rest.starts_with([' ', '\t']),
            _ => false,
        };
        is_named |= c.is_alphanumeric();
        separates && is_named
    })?;
    Some(Setting {
        lead: line[..index].trim_end(),
        value: line[index + 1..].trim(),
        has_equals_sign: mark == '=',
    })
}

impl Setting<'_> {
    fn name(&self) -> &str {
        self.lead
            .rsplit(' ')
            .next()
            .unwrap_or(self.lead)
            .trim_matches(['"', '\'', '-'])
    }

    fn is_harmless(&self) -> bool {
        let (name, value) = (
            self.name(),
            self.value.split(" #").next().unwrap_or_default().trim_end(),
        );
        let value = value.trim_matches(['"', '\'']);
        let value = match interpolation::references(value).as_slice() {
            [only]
                if only.whole == value
                    && only.is_braced()
                    && names::secrecy(only.name).is_none() =>
            {
                only.default.unwrap_or_default()
            }
            _ => value,
        };
        // In `PASSWORD= #abc` the remark was meant to be the value.
        if value.is_empty() && self.value.starts_with('#') {
            return false;
        }
        let is_compose_key = !self.has_equals_sign
            && self
                .compose_position()
                .is_some_and(|position| position.kind == Some(Kind::Plain))
            && !["=", "@", ": ", ":-"]
                .iter()
                .any(|nested| value.contains(nested));
        is_compose_key
            || [Names::Variables, Names::Labels]
                .iter()
                .any(|names| allow::shows(names.shape(name), value))
    }

    /// `Note: this runs at night` or `docs: https://example.org/setup`, but not `old password: abc`.
    fn is_prose(&self) -> bool {
        let name = self.name();
        let is_heading = matches!(name, "TODO" | "NOTE" | "FIXME" | "WARNING" | "IMPORTANT");
        let is_key = name == self.lead
            && (name.contains(['_', '.', '-'])
                || words::is_upper_name(name)
                || self.compose_position().is_some());
        let is_sentence = self.value.contains(' ') || self.value.starts_with("http");
        !self.has_equals_sign
            && (is_heading || !is_key)
            && is_sentence
            && !words::mentions_a_secret(name)
    }

    fn compose_position(&self) -> Option<&'static Position> {
        positions::of_compose_service()?.member(self.lead)
    }
}

fn is_port_or_mount(item: &str) -> bool {
    let item = item.trim_matches(['"', '\'']);
    let after_variable = item
        .rsplit_once('}')
        .filter(|_| !words::mentions_a_secret(item));
    after_variable
        .map_or(item, |(_, rest)| rest)
        .split_once(':')
        .is_some_and(|(_, target)| {
            Shape::Path.fits(target)
                || item
                    .trim_end_matches("/udp")
                    .chars()
                    .all(|c| c.is_ascii_digit() || ".:-".contains(c))
        })
}

/// Words that look generated, and after a mention of a secret any that are out of the ordinary.
pub(super) fn odd_words(prose: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let (mut is_wary, mut is_argument) = (false, false);
    let mut rest = prose
        .split_whitespace()
        .map(|word| word.trim_matches(|c| "\"'`()[],.;:=".contains(c)));
    while let Some(word) = rest.next() {
        let is_odd = match word {
            "" => continue,
            _ if is_argument => true,
            link if link.contains("://") => words::has_token(link),
            path if Shape::Figure.fits(path) && !is_wary => false,
            name if name.starts_with("${")
                || (name.contains('_') && words::is_upper_name(name)) =>
            {
                false
            }
            _ => {
                words::has_mixed_run(word, 8)
                    || (is_wary && word.len() >= 6 && !words::is_ordinary(word))
            }
        };
        found.extend(is_odd.then_some(word));
        let mentions_a_secret = words::mentions_a_secret(word);
        is_wary |= mentions_a_secret;
        let ends_with_the_value = matches!(word, "is" | "was") && rest.clone().take(2).count() == 1;
        is_argument =
            (mentions_a_secret && word.starts_with("--")) || (is_wary && ends_with_the_value);
    }
    found
}
