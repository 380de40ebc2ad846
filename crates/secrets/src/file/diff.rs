//! A unified diff that compares the real lines and prints the masked ones.

use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, ChangeTag, capture_diff_slices, group_diff_ops};

use super::{Reading, Syntax, without_bom};
use crate::text::replace;
use crate::{Known, MASK, Scrubber};

const CONTEXT_LINES: usize = 1;

pub(super) fn diff(syntax: Syntax, old: &str, new: &str, known: &mut Known) -> String {
    let readings = (
        Reading::new(syntax, old, known),
        Reading::new(syntax, new, known),
    );
    let scrubber = known.scrubber();
    let (old_lines, new_lines) = (
        lines(old, &readings.0, &scrubber),
        lines(new, &readings.1, &scrubber),
    );
    let mut diff = String::new();
    for hunk in group_diff_ops(
        capture_diff_slices(Algorithm::Myers, &old_lines, &new_lines),
        CONTEXT_LINES,
    ) {
        diff.push_str(&format!("{}\n", UnifiedHunkHeader::new(&hunk)));
        for change in hunk
            .iter()
            .flat_map(|operation| operation.iter_changes(&old_lines, &new_lines))
        {
            let sign = match change.tag() {
                ChangeTag::Equal => " ",
                ChangeTag::Delete => "-",
                ChangeTag::Insert => "+",
            };
            diff.extend([sign, &change.value_ref().shown, "\n"]);
        }
    }
    if diff.is_empty() && old != new {
        "(only line ends or a byte-order mark differ)\n".to_owned()
    } else {
        diff
    }
}

/// A line of the masked text. It stands for several real ones where a masked value spans them.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Line<'t> {
    real: &'t str,
    shown: String,
}

fn lines<'t>(text: &'t str, reading: &Reading, scrubber: &Scrubber) -> Vec<Line<'t>> {
    let mut hidden = match reading.hidden(text, scrubber) {
        Ok(hidden) => hidden.into_iter().map(|hidden| hidden.span).peekable(),
        Err(notice) => {
            return vec![Line {
                real: text,
                shown: notice,
            }];
        }
    };
    let end_of_line = |from: usize| {
        text[from..]
            .find('\n')
            .map_or(text.len(), |length| from + length)
    };
    let mut lines = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let mut end = end_of_line(start);
        let mut spans = Vec::new();
        while let Some(span) = hidden.next_if(|span| span.start <= end) {
            if span.end > end {
                end = end_of_line(span.end);
            }
            spans.push(span.start - start..span.end - start);
        }
        let line = &text[start..end];
        lines.push(Line {
            real: trim(line),
            shown: trim(&replace(line, spans, MASK)).to_owned(),
        });
        start = end + 1;
    }
    lines
}

fn trim(line: &str) -> &str {
    without_bom(line).trim_end_matches('\r')
}
