//! A value beside a secret-like name, in whatever syntax a program prints or reads.
//!
//! There is no parser for each format, because a log holds them cut short and nested in one another.
//! The name is found first, and the punctuation after it tells where its value lies.

use super::extent::{self, Place, near};
use super::names::{self, STEMS, Secrecy};
use super::words::is_upper_name;
use super::{Span, leading, prose, quotes, span_of};

/// What may stand between a name and its value. Where one begins another, the longer comes first.
#[rustfmt::skip]
const SEPARATORS: &[&str] = &[
    ":: ", ":=", "=>", "==", "->", "?=", "+=", "=", ":", "：", "%3D", "%3d", "%3A", "%3a", "\\u003d", "&#61;", ";s:",
];

/// The keys under which a name is itself a value, as in `{"name": "TOKEN", "value": "…"}`.
const NAMING_KEYS: &[&str] = &["name", "key", "id", "option", "param", "variable"];

/// Words that begin a setting's line before its name.
const KEYWORDS: &[&str] = &[
    "", "env", "arg", "export", "set", "setenv", "option", "define",
];

/// What an earlier line has left open.
#[derive(Clone, Copy, Default)]
pub(super) enum Awaited {
    #[default]
    Nothing,
    Value(Secrecy),
    /// The `value` that goes with a `name`.
    Pair(Secrecy),
    /// The items of a list, one to a line.
    Items(Secrecy),
    /// A YAML block: every line that is indented by more than this.
    Block(usize),
    /// So many lines at most, up to this closing quote.
    Quote(&'static str, u8),
    /// So many lines at most, up to the word of this length that ends a here document.
    Document(usize, u8),
    /// The `default` in the block of a Terraform variable.
    Default(Secrecy),
}

/// Adds the span of each such value in one or more lines.
pub(super) fn find(text: &str, awaited: &mut Awaited, spans: &mut Vec<Span>) {
    for whole in text.split('\n').filter(|line| !line.trim().is_empty()) {
        let mut line = Line {
            text: whole.trim(),
            indent: whole.len() - whole.trim_start().len(),
            found: Vec::new(),
            awaited: Awaited::Nothing,
        };
        line.resume(*awaited);
        line.search();
        *awaited = line.awaited;
        spans.extend(line.found.iter().map(|value| span_of(text, value)));
    }
}

struct Line<'t> {
    text: &'t str,
    indent: usize,
    found: Vec<&'t str>,
    /// What this line leaves open.
    awaited: Awaited,
}

/// A secret-like name, with the line on either side of it.
#[derive(Clone, Copy)]
struct Name<'t> {
    before: &'t str,
    text: &'t str,
    after: &'t str,
    secrecy: Secrecy,
}

impl<'t> Line<'t> {
    fn resume(&mut self, awaited: Awaited) {
        let item = self.text.strip_prefix("- ").unwrap_or(self.text);
        match awaited {
            Awaited::Value(secrecy) | Awaited::Items(secrecy) => {
                let is_list = matches!(awaited, Awaited::Items(_)) || item.len() < self.text.len();
                if let Some(value) = extent::alone(item) {
                    self.take(value, secrecy);
                    if is_list {
                        self.awaited = Awaited::Items(secrecy);
                    }
                }
            }
            Awaited::Pair(secrecy) => drop(self.paired(self.text, secrecy)),
            Awaited::Block(indent) if self.indent > indent => {
                self.found.push(self.text);
                self.awaited = awaited;
            }
            Awaited::Quote(close, lines @ 1..) => {
                let end = self.text.find(close);
                self.found.extend(
                    Some(&self.text[..end.unwrap_or(self.text.len())])
                        .filter(|part| !part.is_empty()),
                );
                if end.is_none() {
                    self.awaited = Awaited::Quote(close, lines - 1);
                }
            }
            Awaited::Document(length, lines @ 1..) => {
                let word = self.text.trim_end_matches([';', ',']);
                if word.len() != length || !is_upper_name(word) {
                    self.found.push(self.text);
                    self.awaited = Awaited::Document(length, lines - 1);
                }
            }
            Awaited::Default(secrecy) => match self.text.split_once('=') {
                Some((key, value)) if key.trim() == "default" => {
                    self.value(value.trim_start(), secrecy, Place::within(key));
                }
                Some(_) => self.awaited = awaited,
                None => {}
            },
            _ => {}
        }
    }

    fn search(&mut self) {
        let Some(stems) = &*STEMS else {
            return self.found.push(self.text);
        };
        let is_of_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.');
        let (text, mut done) = (self.text, 0);
        while let Some(stem) = stems.find(&text[done..]) {
            let start = done
                + text[done..done + stem.start()]
                    .trim_end_matches(is_of_name)
                    .len();
            let name = leading(&text[start..], is_of_name);
            done = start + name.len();
            if let Some(password) = password_of_login(name, &text[done..]) {
                self.take(password, Secrecy::Password);
            // An arrow's dash and a sentence's full stop are no part of the name.
            } else if let Some(name) = Name::at(text, name.trim_end_matches(['-', '.'])) {
                self.value_of(name);
            }
            done = done.max(
                self.found
                    .last()
                    .map_or(0, |value| span_of(text, value).end),
            );
        }
    }

    fn value_of(&mut self, name: Name<'t>) {
        let closed = quotes::strip(name.after);
        let rest = extent::after_blanks(closed.strip_prefix(']').unwrap_or(closed));
        let separator = SEPARATORS.iter().find(|mark| rest.starts_with(**mark));
        let is_tag = name
            .before
            .trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == ':')
            .ends_with('<');
        if is_tag
            && (self.paired(
                near(name.after).split('>').next().unwrap_or_default(),
                name.secrecy,
            ) || self.element(name.after, name.secrecy))
        {
            return;
        }
        match separator {
            None if rest == "{" && name.before.starts_with("variable ") => {
                self.awaited = Awaited::Default(name.secrecy)
            }
            Some(separator) => self.assigned(name, separator, &rest[separator.len()..]),
            None if name.is_a_value() && self.pair_of(name, closed) => {}
            None => self.listed_or_said(name, closed),
        }
    }

    /// `name = value`, `name: value` and their like.
    fn assigned(&mut self, name: Name<'t>, separator: &str, rest: &'t str) {
        let (value, is_colon) = (extent::after_blanks(rest), separator == ":");
        // As in `open /run/secrets/db_password: …`, `--- PASS: TestLogin` and `Token::new`.
        let is_mention = is_colon
            && (name.before.ends_with('/')
                || name.before.ends_with("--- ")
                || rest.starts_with(':'));
        let secrecy = if is_mention {
            Secrecy::Possible
        } else {
            name.secrecy
        };
        let is_host = is_colon
            && name.before.ends_with("//")
            && rest.starts_with(|c: char| c.is_ascii_digit());
        let document_end = value
            .strip_prefix("<<")
            .map(|tag| tag.trim_matches(['<', '-', '~', '"', '\'']));
        if let Some(end) =
            document_end.filter(|end| is_upper_name(end) && secrecy > Secrecy::Possible)
        {
            // It may as well be a value that looks like one.
            self.found.push(value);
            self.awaited = Awaited::Document(end.len(), u8::MAX);
            return;
        }
        let is_spaced = value.len() < rest.len();
        let is_empty_pair = is_spaced
            && separator == "="
            && !name.after.starts_with(' ')
            && extent::starts_pair(value, &['=']);
        match value {
            "" => self.awaited = Awaited::Value(secrecy),
            "[" | "(" => self.awaited = Awaited::Items(secrecy),
            "|" | "|-" | "|+" | ">" | ">-" | ">+" if secrecy > Secrecy::Possible => {
                self.awaited = Awaited::Block(self.indent)
            }
            _ if is_empty_pair
                || is_host
                || (is_colon
                    && is_spaced
                    && prose::goes_on(near(value))
                    && !name.is_setting_of(value)) => {}
            _ => self.value(
                value,
                secrecy,
                Place {
                    before: name.before,
                    has_own_line: name.starts_line(),
                    is_spaced,
                    is_encoded: separator.starts_with('%'),
                    is_cookie: name.text.to_ascii_lowercase().contains("cookie"),
                },
            ),
        }
    }

    /// The value that `text` starts with: quoted, a list of quoted ones, or bare.
    fn value(&mut self, text: &'t str, secrecy: Secrecy, place: Place<'_>) {
        if let Some(quoted) = quotes::quoted(text) {
            let opening = ["\"\"\"", "'''", "\"", "'"]
                .into_iter()
                .find(|mark| text.starts_with(mark));
            if let Some(close) = opening.filter(|_| {
                quoted.rest.is_none() && place.has_own_line && secrecy > Secrecy::Possible
            }) {
                self.awaited = Awaited::Quote(close, if close.len() > 1 { u8::MAX } else { 1 });
            }
            return self.take(quoted.content, secrecy);
        }
        let inside = text.strip_prefix(['[', '{']).map(str::trim_start);
        match inside {
            Some(mut items) if text.starts_with('[') && quotes::mark(items).is_some() => {
                // A name that is only possibly secret must not read a long list again for each of its items.
                if secrecy == Secrecy::Possible {
                    items = near(items);
                }
                while let Some(item) = quotes::quoted(items) {
                    self.take(item.content, secrecy);
                    items = item
                        .rest
                        .and_then(|rest| rest.strip_prefix(','))
                        .unwrap_or_default()
                        .trim_start();
                }
            }
            // A key that is written as a list of bytes.
            Some(bytes) if secrecy > Secrecy::Possible && is_list_of_numbers(bytes) => {
                self.found.push(leading(bytes, |c| c != ']'));
            }
            // The members of an object go by their own names.
            Some(members)
                if members.is_empty()
                    || members.starts_with('{')
                    || quotes::mark(members).is_some()
                    || (text.starts_with('{') && extent::starts_pair(members, &[':', '='])) => {}
            _ if extent::is_look_up(text) => {}
            _ => self.take(extent::bare(extent::after_scheme(text), place), secrecy),
        }
    }

    /// The content of the XML element whose opening tag `rest` ends.
    fn element(&mut self, rest: &'t str, secrecy: Secrecy) -> bool {
        let Some(end) = near(rest)
            .find('>')
            .filter(|&end| !rest[..end].ends_with('/'))
        else {
            return false;
        };
        let content = &rest[end + 1..];
        let value = match content.strip_prefix("<![CDATA[") {
            Some(data) => data.split("]]>").next().unwrap_or(data),
            None if content.is_empty() => {
                self.awaited = Awaited::Value(secrecy);
                return true;
            }
            None => leading(content, |c| c != '<'),
        };
        // With no closing tag, `<password>` is a word in a usage text.
        let is_element = value.len() < content.len() || !content.starts_with(' ');
        if is_element {
            self.take(value.trim(), secrecy);
        }
        is_element
    }

    /// The value that goes with a name which is itself a value: after it, before it, or on the next line.
    fn pair_of(&mut self, name: Name<'t>, rest: &'t str) -> bool {
        let earlier = extent::just_before(name.before)
            .rsplit(['{', '<'])
            .next()
            .unwrap_or_default();
        if self.paired(rest, name.secrecy) || self.paired(earlier, name.secrecy) {
            return true;
        }
        if rest.starts_with('>') && self.element(rest, name.secrecy) {
            return true;
        }
        let ends_line = rest.len() < 12 && (rest.starts_with("</") || matches!(rest, "" | ","));
        if ends_line {
            self.awaited = Awaited::Pair(name.secrecy);
        }
        ends_line
    }

    /// Takes what stands under `value` near the start of `text`, within one object.
    fn paired(&mut self, text: &'t str, secrecy: Secrecy) -> bool {
        let object = near(text)
            .split('}')
            .next()
            .unwrap_or_default()
            .split("/>")
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase();
        let Some(end) = ["value", "<string"]
            .iter()
            .find_map(|key| Some(object.find(key)? + key.len()))
        else {
            return false;
        };
        let rest = quotes::strip(&text[end..]).trim_start();
        match rest.strip_prefix(['=', ':']) {
            Some(value) => self.value(
                value.trim_start(),
                secrecy,
                Place::within(&self.text[..span_of(self.text, value).start]),
            ),
            None => return rest.starts_with('>') && self.element(rest, secrecy),
        }
        true
    }

    /// A name with no separator after it: an argument of a call, a flag, a directive, or a word of a sentence.
    fn listed_or_said(&mut self, name: Name<'t>, rest: &'t str) {
        let is_flag = name.text.starts_with('-') && name.secrecy > Secrecy::Possible;
        let is_quoted = rest.len() < name.after.len();
        let value = rest.strip_prefix([',', '(']).unwrap_or(rest).trim_start();
        // Erlang writes a setting as `{name, <<"value">>}`.
        let value = value
            .strip_prefix("<<")
            .filter(|text| text.starts_with('"'))
            .unwrap_or(value);
        let is_call = rest.starts_with('(')
            || (!is_quoted && name.before.ends_with('{'))
            || (is_quoted
                && name
                    .before
                    .trim_end_matches(['"', '\'', '\\', ' '])
                    .ends_with('('));
        let place = Place::within(name.before);
        if value.is_empty() {
            if is_flag {
                self.awaited = Awaited::Value(name.secrecy);
            }
        } else if quotes::mark(value).is_some() && value.len() < rest.len() {
            let is_sure = is_flag
                || is_call
                || (!rest.starts_with(',')
                    && (name.secrecy == Secrecy::Password
                        || name.is_identifier()
                        || name.starts_line()));
            self.value(
                value,
                if is_sure {
                    name.secrecy
                } else {
                    Secrecy::Possible
                },
                place,
            );
        } else if is_flag && value.len() < rest.len() {
            if !value.starts_with("--") && !prose::goes_on(near(value)) {
                self.value(value, name.secrecy, place);
            }
        } else if rest.starts_with([' ', '\t']) {
            if name.is_directive_of(value) {
                self.take(value.trim_end_matches(';'), name.secrecy);
            } else {
                self.sentence(name, value);
            }
        }
    }

    /// `password hunter2`, `token is …`, `a password was made for root: …`
    fn sentence(&mut self, name: Name<'t>, rest: &'t str) {
        let (mut previous, mut is_linked) = ("", true);
        for word in near(rest).split_whitespace().take(10) {
            let onward = &rest[span_of(rest, word).start..];
            let is_announced =
                previous.ends_with([':', '=']) || previous.eq_ignore_ascii_case("is");
            if is_linked && !word.ends_with(':') && !extent::starts_pair(onward, &['=']) {
                let quoted = quotes::quoted(onward).map(|quoted| quoted.content);
                let value = quoted.unwrap_or_else(|| {
                    extent::bare(
                        onward,
                        Place {
                            is_spaced: false,
                            ..Place::within(name.before)
                        },
                    )
                });
                let first = value
                    .split(' ')
                    .next()
                    .unwrap_or(value)
                    .trim_end_matches('.');
                let is_sure = name.secrecy == Secrecy::Password
                    && (quoted.is_some()
                        || (is_announced && word.len() == onward.len() && !prose::goes_on(word)));
                let stands_out = if name.secrecy == Secrecy::Possible {
                    prose::looks_generated(first)
                } else {
                    prose::is_odd(first)
                };
                if is_sure || stands_out || value.len() > extent::NEAR {
                    return self.take(
                        if quoted.is_some() || !stands_out {
                            value
                        } else {
                            first
                        },
                        Secrecy::Certain,
                    );
                }
            }
            let lower = word.to_ascii_lowercase();
            let tells_of_failure = ["fail", "error", "not", "invalid", "denied", "mismatch"]
                .iter()
                .any(|sign| lower.starts_with(sign));
            if tells_of_failure
                || name.secrecy == Secrecy::Possible
                || word.ends_with(['.', ',', ';'])
            {
                return;
            }
            is_linked = word.ends_with([':', '='])
                || !word.contains(char::is_alphanumeric)
                || ["is", "was", "to", "by", "as", "be"].contains(&lower.as_str());
            previous = word;
            if word.len() == onward.len() && word.ends_with(':') {
                self.awaited = Awaited::Value(Secrecy::Possible);
            }
        }
    }

    /// A long value always goes, so that no stretch of a line is read twice.
    fn take(&mut self, value: &'t str, secrecy: Secrecy) {
        let value = extent::after_scheme(value);
        let is_secret = match secrecy {
            _ if value.len() > extent::NEAR => true,
            Secrecy::Possible => {
                prose::looks_generated(value)
                    && (value.contains(|c: char| c.is_ascii_digit())
                        || names::secrecy(value).is_none()
                        || value.contains('-'))
            }
            _ => !prose::is_stand_in(value),
        };
        self.found.extend(is_secret.then_some(value));
    }
}

/// The second of two quoted arguments, as in `smtp.login("me", "…")` and `auth=('me', '…')`.
fn password_of_login<'t>(name: &str, after: &'t str) -> Option<&'t str> {
    let call = after.strip_prefix('=').map_or(after, |value| {
        &value[leading(near(value), char::is_alphanumeric).len()..]
    });
    let user = quotes::quoted(near(call.strip_prefix('(')?))?;
    let name = name.to_ascii_lowercase();
    let endings = ["auth", "authenticate", "login", "credential", "credentials"];
    let after_user = user
        .rest
        .filter(|_| endings.iter().any(|ending| name.ends_with(ending)))?;
    let password = after[span_of(after, after_user).start..].strip_prefix(',')?;
    Some(quotes::quoted(password.trim_start())?.content)
}

fn is_list_of_numbers(items: &str) -> bool {
    let numbers = leading(near(items), |c| c.is_ascii_digit() || c == ',' || c == ' ');
    numbers.contains(',') && items[numbers.len()..].starts_with(']')
}

impl<'t> Name<'t> {
    /// `word` is a slice of `line`.
    fn at(line: &'t str, word: &'t str) -> Option<Self> {
        let span = span_of(line, word);
        let (before, after) = (&line[..span.start], &line[span.end..]);
        let is = |expected: &str| word.eq_ignore_ascii_case(expected);
        let previous = before.strip_suffix(' ').map_or("", |before| {
            &before[before
                .trim_end_matches(|c: char| c.is_ascii_alphabetic())
                .len()..]
        });
        let secrecy = match before.ends_with('\\') {
            _ if before.ends_with("</") => return None,
            _ if (is("key") || is("code")) && names::guards(previous) => Secrecy::Certain,
            _ if is("code") && before.ends_with(['?', '&']) => Secrecy::Possible,
            // SQL's `IDENTIFIED BY '…'`.
            _ if is("identified")
                && [" by ", " with "]
                    .iter()
                    .any(|link| near(after).to_ascii_lowercase().starts_with(link)) =>
            {
                Secrecy::Password
            }
            // The name follows an escaped line break.
            true => names::secrecy(word.strip_prefix(['n', 'r', 't']).unwrap_or(word))
                .max(names::secrecy(word))?,
            false => names::secrecy(word)?,
        };
        Some(Self {
            before,
            text: word,
            after,
            secrecy,
        })
    }

    fn starts_line(&self) -> bool {
        let lead = extent::just_before(self.before).trim_matches(|c: char| !c.is_alphanumeric());
        KEYWORDS
            .iter()
            .any(|keyword| keyword.eq_ignore_ascii_case(lead))
    }

    /// Whether no sentence would hold it, as none holds `requirepass` or `API_KEY`.
    fn is_identifier(&self) -> bool {
        const NOUNS: &[&str] = &[
            "password",
            "passphrase",
            "pass",
            "secret",
            "token",
            "credential",
            "credentials",
            "authorization",
            "cookie",
            "key",
            "code",
            "pin",
            "salt",
        ];
        self.secrecy > Secrecy::Possible
            && !NOUNS
                .iter()
                .any(|noun| noun.eq_ignore_ascii_case(self.text))
    }

    fn is_a_value(&self) -> bool {
        let lead = extent::just_before(self.before);
        let key = lead.trim_end_matches(|c: char| !c.is_alphanumeric());
        lead[key.len()..].contains(['=', ':', '>'])
            && NAMING_KEYS
                .iter()
                .any(|naming| key.to_ascii_lowercase().ends_with(naming))
    }

    /// Whether the line reads as a file's `password: correct horse`, whatever words the value has.
    fn is_setting_of(&self, value: &str) -> bool {
        self.starts_line()
            && self.secrecy == Secrecy::Password
            && !self.text.starts_with("Pass")
            && value.contains(' ')
    }

    /// Whether all of `value` is this name's, as in `requirepass …` and `ENV TOKEN …`.
    fn is_directive_of(&self, value: &str) -> bool {
        let is_alone = !near(value).contains(' ') && !value.starts_with("http");
        let lead = extent::just_before(self.before);
        // As in `.netrc`: `machine example.org login me password …`.
        let follows_login = lead.split_whitespace().nth_back(1) == Some("login");
        let is_passphrase = self.before.is_empty()
            && self.text == "password"
            && !near(value).split(' ').any(prose::goes_on);
        !prose::goes_on(near(value))
            && (is_passphrase
                || (is_alone && (self.starts_line() || follows_login || self.is_identifier()))
                || lead.eq_ignore_ascii_case("env "))
    }
}
