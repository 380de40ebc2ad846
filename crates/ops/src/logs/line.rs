//! The lines of a log, with repeats folded, and how they are written out.

use arcane_common::text::shorten;
use jiff::Timestamp;
use regex::Regex;

const MAX_LINE_CHARS: usize = 4_000;
/// The longest run of lines whose repetition is folded.
const MAX_FOLDED_RUN: usize = 4;

/// One line, already scrubbed. Lines order by time.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    pub time: Timestamp,
    pub sequence: i64,
    pub is_stderr: bool,
    /// The service, in a project's log.
    pub source: String,
    pub text: String,
}

/// The last of `times` equal lines, so that its time tells when it last happened.
pub struct Folded<'l> {
    pub line: &'l Line,
    times: usize,
    since: Timestamp,
}

/// How times are written. The date stands apart if all lines share it.
pub struct Clock {
    pub shared_date: Option<String>,
}

impl Line {
    /// A very long line is cut: from its start, or from its match if that lies further on.
    pub fn cut(mut self, pattern: Option<&Regex>) -> Self {
        if self.text.len() > MAX_LINE_CHARS {
            let far_match = pattern
                .and_then(|pattern| pattern.find(&self.text))
                .filter(|found| found.end() > MAX_LINE_CHARS);
            let from_match = far_match.map(|found| format!("…{}", &self.text[found.start()..]));
            self.text = shorten(from_match.as_deref().unwrap_or(&self.text), MAX_LINE_CHARS);
        }
        self
    }
}

impl Clock {
    pub fn spanning(first: Option<&Line>, last: Option<&Line>) -> Self {
        let date = |line: &Line| line.time.strftime("%Y-%m-%d").to_string();
        Self {
            shared_date: first
                .map(date)
                .filter(|first| last.map(date).as_ref() == Some(first)),
        }
    }

    /// A line reads `time [service|] [stderr:] text`.
    pub fn write(&self, Folded { line, times, since }: &Folded) -> String {
        let format = if self.shared_date.is_some() {
            "%H:%M:%S"
        } else {
            "%Y-%m-%dT%H:%M:%SZ"
        };
        let source = if line.source.is_empty() {
            String::new()
        } else {
            format!("{}| ", line.source)
        };
        let stream = if line.is_stderr { "stderr: " } else { "" };
        let mark = if *times > 1 {
            format!(" (×{times} since {})", since.strftime(format))
        } else {
            String::new()
        };
        format!(
            "{} {source}{stream}{}{mark}",
            line.time.strftime(format),
            line.text
        )
    }
}

pub fn fold(mut lines: &[Line]) -> Vec<Folded<'_>> {
    let mut folded = Vec::new();
    while let Some(first) = lines.first() {
        let (run, times) = repetition(lines);
        let last_round = &lines[run * (times - 1)..run * times];
        folded.extend(last_round.iter().map(|line| Folded {
            line,
            times,
            since: first.time,
        }));
        lines = &lines[run * times..];
    }
    folded
}

/// The length of the run that the lines begin by repeating, and how many times it stands.
fn repetition(lines: &[Line]) -> (usize, usize) {
    let is_same = |(a, b): (&Line, &Line)| a.text == b.text && a.source == b.source;
    let times = |run: usize| {
        lines
            .chunks_exact(run)
            .take_while(|round| round.iter().zip(lines).all(is_same))
            .count()
    };
    (1..=MAX_FOLDED_RUN)
        .map(|run| (run, times(run)))
        .find(|(_, times)| *times > 1)
        .unwrap_or((1, 1))
}
