//! YAML as a graph whose scalars know where they are written.
//!
//! An alias is an edge to the anchored node, so nothing is ever expanded, and the graph is built
//! and walked without recursion.
//!
//! The parser descends from libyaml, as Compose's does. One that holds to YAML 1.2 refuses files
//! that Compose accepts, such as those with a list's closing `]` under its key.

use std::collections::{HashMap, HashSet};
use std::io::Read;

use libyaml_safer::{EventData, MappingStyle, Parser, ScalarStyle, SequenceStyle};

use super::{SyntaxError, without_bom};
use crate::text::{Span, leading, span_of};

const DEEPEST: usize = 100;

/// What YAML 1.1 takes for the end of a line.
const LINE_BREAKS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// Every `&str` here is a slice of the text that was parsed.
#[derive(Default)]
pub(super) struct Yaml<'t> {
    pub(super) nodes: Vec<Node<'t>>,
    /// One for each node.
    pub(super) places: Vec<Place>,
    /// One for each document.
    pub(super) roots: Vec<NodeId>,
    pub(super) comments: Vec<&'t str>,
    /// The nodes that some alias refers to.
    pub(super) aliased: HashSet<NodeId>,
}

pub(super) type NodeId = usize;

pub(super) enum Node<'t> {
    Scalar(Scalar<'t>),
    Sequence(Vec<NodeId>),
    /// Keys and values in turn.
    Mapping(Vec<NodeId>),
    Alias(NodeId),
}

/// Where and how a node is written.
pub(super) struct Place {
    /// In the text without its byte-order mark. That of a block runs on to whatever follows it.
    pub(super) span: Span,
    /// It is a list or a map in brackets.
    pub(super) is_flow: bool,
    /// It is a scalar without quotes.
    pub(super) is_plain: bool,
}

pub(super) struct Scalar<'t> {
    /// As written, without quotes or a block's header.
    pub(super) written: &'t str,
    pub(super) value: String,
}

impl<'t> Yaml<'t> {
    pub(super) fn parse(text: &'t str) -> Result<Yaml<'t>, SyntaxError> {
        let is_forbidden =
            |c: char| (c.is_control() && c != '\t' && !LINE_BREAKS.contains(&c)) || c == '\u{feff}';
        let text = without_bom(text);
        if let Some(offset) = text.find(is_forbidden) {
            return Err(SyntaxError::at(
                text,
                offset,
                "a control character or a second byte-order mark is in the text",
            ));
        }
        // The parser panics where it should report a tag that runs into a comma, as in `[!a, b]`.
        std::panic::catch_unwind(|| Yaml::from_events(text)).unwrap_or_else(|_| {
            Err(SyntaxError::at(
                text,
                0,
                "a `!` starts a malformed tag further down; quote that value",
            ))
        })
    }

    fn from_events(text: &'t str) -> Result<Yaml<'t>, SyntaxError> {
        let mut parser = Parser::new();
        // It needs a block scalar to end with a line break.
        parser.set_input(text.as_bytes().chain(&b"\n"[..]));
        let offset = |mark: libyaml_safer::Mark| {
            usize::try_from(mark.index).map_or(text.len(), |at| at.min(text.len()))
        };
        let mut yaml = Yaml::default();
        let mut anchors = HashMap::new();
        let mut open: Vec<(NodeId, Option<String>)> = Vec::new();
        let mut done = 0;
        for event in parser {
            let event = event.map_err(|error| syntax_error(text, &error, offset))?;
            let refuse = |cause| SyntaxError::at(text, offset(event.start_mark), cause);
            let id = yaml.nodes.len();
            let place = Place {
                span: offset(event.start_mark)..offset(event.end_mark),
                is_flow: matches!(
                    event.data,
                    EventData::SequenceStart {
                        style: SequenceStyle::Flow,
                        ..
                    } | EventData::MappingStart {
                        style: MappingStyle::Flow,
                        ..
                    }
                ),
                is_plain: matches!(
                    event.data,
                    EventData::Scalar {
                        style: ScalarStyle::Plain,
                        ..
                    }
                ),
            };
            let (node, anchor) = match event.data {
                EventData::Scalar {
                    value,
                    style,
                    anchor,
                    ..
                } => {
                    let written = content(
                        &text[offset(event.start_mark)..offset(event.end_mark)],
                        style,
                    );
                    if !written.is_empty() {
                        let place = span_of(text, written);
                        yaml.find_comments(&text[done..place.start]);
                        done = place.end;
                    }
                    anchors.extend(anchor.map(|anchor| (anchor, id)));
                    (Node::Scalar(Scalar { written, value }), None)
                }
                EventData::SequenceStart { anchor, .. } => (Node::Sequence(Vec::new()), anchor),
                EventData::MappingStart { anchor, .. } => (Node::Mapping(Vec::new()), anchor),
                EventData::SequenceEnd | EventData::MappingEnd => {
                    if let Some((id, anchor)) = open.pop() {
                        yaml.places[id].span.end = place.span.end;
                        anchors.extend(anchor.map(|anchor| (anchor, id)));
                    }
                    continue;
                }
                EventData::Alias { anchor } => {
                    let cause = "a `*` starts an alias, but no anchor of that name comes before it";
                    let target = *anchors.get(&anchor).ok_or_else(|| refuse(cause))?;
                    yaml.aliased.insert(target);
                    (Node::Alias(target), None)
                }
                _ => continue,
            };
            match open.last().map(|&(parent, _)| &mut yaml.nodes[parent]) {
                Some(Node::Sequence(children) | Node::Mapping(children)) => children.push(id),
                _ => yaml.roots.push(id),
            }
            if matches!(node, Node::Sequence(_) | Node::Mapping(_)) {
                open.push((id, anchor));
            }
            if open.len() > DEEPEST {
                return Err(refuse("lists and mappings are nested too deeply"));
            }
            yaml.nodes.push(node);
            yaml.places.push(place);
        }
        yaml.find_comments(&text[done..]);
        Ok(yaml)
    }

    /// The node itself if it is a scalar.
    pub(super) fn scalar(&self, id: NodeId) -> Option<&Scalar<'t>> {
        match &self.nodes[id] {
            Node::Scalar(scalar) => Some(scalar),
            _ => None,
        }
    }

    /// The first key that its mapping already has.
    pub(super) fn repeated_key(&self) -> Option<&'t str> {
        self.nodes.iter().find_map(|node| {
            let Node::Mapping(children) = node else {
                return None;
            };
            let mut seen = HashSet::new();
            let mut keys = children
                .iter()
                .step_by(2)
                .filter_map(|&key| self.scalar(key));
            keys.find(|key| !seen.insert(&key.value))
                .map(|key| key.written)
        })
    }

    /// The parser drops comments, but between two scalars every `#` starts one.
    fn find_comments(&mut self, between_scalars: &'t str) {
        let lines = between_scalars.split(LINE_BREAKS);
        self.comments
            .extend(lines.filter_map(|line| Some(&line[line.find('#')?..])));
    }
}

/// A scalar's own text, without the anchor, tag, quotes or block header that its token also covers.
fn content(token: &str, style: ScalarStyle) -> &str {
    let mut rest = token;
    while rest.starts_with(['&', '!', '#']) {
        let is_comment = rest.starts_with('#');
        let word = leading(rest, |c| {
            if is_comment {
                !LINE_BREAKS.contains(&c)
            } else {
                !c.is_whitespace()
            }
        });
        let is_foreign_tag = word.starts_with('!')
            && !word.starts_with("!!")
            && !matches!(word, "!reset" | "!override");
        // An unquoted password that starts with `!` or `&` parses as a tag or an anchor.
        if style == ScalarStyle::Plain
            && (is_foreign_tag || (word.starts_with('&') && word.len() == token.len()))
        {
            return rest;
        }
        rest = rest[word.len()..].trim_start();
    }
    match style {
        ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted => {
            rest.get(1..rest.len().max(2) - 1).unwrap_or(rest)
        }
        ScalarStyle::Literal | ScalarStyle::Folded => {
            let header = leading(rest, |c| !LINE_BREAKS.contains(&c));
            rest[header.len()..].trim()
        }
        _ => rest,
    }
}

/// The parser's messages are fixed texts, so they cannot quote the file.
fn syntax_error(
    text: &str,
    error: &libyaml_safer::Error,
    offset: impl Fn(libyaml_safer::Mark) -> usize,
) -> SyntaxError {
    let at = |mark, cause: &str| SyntaxError::at(text, offset(mark), cause);
    let mark = error.problem_mark().unwrap_or_default();
    // It has poor words for the characters that people cannot see.
    let (before, after) = text.split_at(offset(mark));
    if after.starts_with('\t') {
        return at(mark, "a tab is used for indentation; use spaces");
    }
    if let Some(space) = before.rfind(":\u{a0}") {
        return SyntaxError::at(
            text,
            space,
            "a no-break space follows a colon; use an ordinary space",
        );
    }
    let problem = at(mark, error.problem());
    match error
        .context()
        .zip(error.context_mark())
        .map(|(context, mark)| at(mark, context))
    {
        Some(SyntaxError { line, cause }) if line != problem.line => SyntaxError {
            cause: format!("{} {cause} from line {line}", problem.cause),
            ..problem
        },
        _ => problem,
    }
}
