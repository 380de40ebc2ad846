//! The lines of a log, with repeats folded, and how they are written out.

use std::borrow::Cow;

use arcane_common::text::shorten;
use jiff::Timestamp;
use regex::Regex;

use super::pattern::without_time;

const MAX_LINE_CHARS: usize = 4_000;
/// The longest run of lines whose repetition is folded.
const MAX_FOLDED_RUN: usize = 4;

/// One line, already scrubbed. Lines order by time.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    pub time: Timestamp,
    pub sequence: i64,
    /// Its place among the lines that carriage returns have put into one.
    pub place: usize,
    pub is_stderr: bool,
    /// It is an earlier state of a progress bar, which only a search shows.
    pub is_redrawn: bool,
    /// The service or the replica, in a project's log.
    pub source: String,
    pub text: String,
}

/// The last of `times` lines that differ at most in their own time, so that it tells when that last happened.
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
    pub fn cut(self, pattern: Option<&Regex>) -> Self {
        self.cut_to(MAX_LINE_CHARS, pattern)
    }

    pub fn cut_to(mut self, max_chars: usize, pattern: Option<&Regex>) -> Self {
        if self.text.len() > max_chars {
            let far_match = pattern
                .and_then(|pattern| pattern.find(&self.text))
                .filter(|found| found.end() > max_chars);
            let from_match = far_match.map(|found| format!("…{}", &self.text[found.start()..]));
            self.text = shorten(from_match.as_deref().unwrap_or(&self.text), max_chars);
        }
        self
    }

    #[cfg(test)]
    pub fn at(second: i64, text: &str) -> Self {
        Self {
            time: Timestamp::from_second(second).unwrap(),
            sequence: second,
            place: 0,
            is_stderr: false,
            is_redrawn: false,
            source: String::new(),
            text: text.to_owned(),
        }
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
    let said: Vec<_> = lines
        .iter()
        .map(|line| (line.source.as_str(), without_time(&line.text)))
        .collect();
    let mut folded = Vec::new();
    while let Some(first) = lines.first() {
        let (run, times) = repetition(&said[said.len() - lines.len()..]);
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
fn repetition(lines: &[(&str, Cow<str>)]) -> (usize, usize) {
    let times = |run: usize| {
        lines
            .chunks_exact(run)
            .take_while(|round| lines.starts_with(round))
            .count()
    };
    (1..=MAX_FOLDED_RUN)
        .map(|run| (run, times(run)))
        .find(|(_, times)| *times > 1)
        .unwrap_or((1, 1))
}
