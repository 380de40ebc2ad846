//! Logs of containers, projects and swarm services: the last lines, or a search of all of them.

mod select;
mod socket;
mod sources;

use jiff::{Span, SpanRelativeTo, Timestamp};
use regex::{Regex, RegexBuilder};
use select::{Context, Newest};
use serde_json::{Value, json};
use socket::Query;
use sources::Sources;

use crate::json::Json;
use crate::pipeline::Step;
use crate::{Error, Result};

/// A search keeps this much of the log to take context from. Of a larger log it reads a second time.
const MAX_KEPT_BYTES: usize = 8 << 20;
const MAX_PATTERN_BYTES: usize = 1 << 20;
const MAX_LINE_CHARS: usize = 4_000;
/// The longest run of lines whose repetition is folded.
const MAX_FOLDED_RUN: usize = 4;

/// One line, already scrubbed. Lines order by time.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Line {
    time: Timestamp,
    sequence: i64,
    is_stderr: bool,
    /// The service, in a project's log.
    source: String,
    text: String,
}

pub(super) async fn read(step: &Step) -> Result<Value> {
    let pattern = pattern(step.arg("grep"))?;
    let since = since(step.arg("since"))?;
    let tail = step.args.number("tail").unsigned_abs() as usize;
    let sources = Sources::of(step).await?;

    let mut newest = Newest::new(tail);
    let Some(pattern) = pattern else {
        let ending = sources
            .read(
                &Query {
                    tail: Some(tail),
                    since,
                },
                |line| newest.offer(line.cut(None)),
            )
            .await?;
        return Ok(present(&[newest.into_sorted()], json!({}), ending.note));
    };

    let query = Query { tail: None, since };
    let width = step.args.number("context").unsigned_abs() as usize;
    let (mut matches, mut kept_bytes, mut kept) = (0, 0, (width > 0).then(Vec::new));
    let search = |line: Line| {
        let is_match = pattern.is_match(&line.text);
        let line = line.cut(Some(&pattern));
        if is_match {
            matches += 1;
            newest.offer(line.clone());
        }
        kept_bytes += size_of::<Line>() + line.text.len() + line.source.len();
        match &mut kept {
            Some(kept) if kept_bytes <= MAX_KEPT_BYTES => kept.push(line),
            _ => kept = None,
        }
    };
    let mut ending = sources.read(&query, search).await?;

    let found = newest.into_sorted();
    let more = (matches > found.len()).then(|| {
        format!(
            "These are the last {} matches; raise `tail` for more.",
            found.len()
        )
    });
    let mut passages = vec![found];
    if width > 0 && matches > 0 {
        let mut context = Context::new(&passages[0], width);
        match kept {
            Some(kept) => kept.into_iter().for_each(|line| context.offer(line)),
            None => {
                ending.note = sources
                    .read(&query, |line| context.offer(line.cut(Some(&pattern))))
                    .await?
                    .note
                    .or(ending.note)
            }
        }
        passages = context.into_passages();
    }
    Ok(present(
        &passages,
        json!({"matches": matches, "linesSearched": ending.count, "hint": more}),
        ending.note,
    ))
}

impl Line {
    /// A very long line is cut: from its start, or from its match if that lies further on.
    fn cut(mut self, pattern: Option<&Regex>) -> Self {
        if self.text.len() > MAX_LINE_CHARS {
            let far_match = pattern
                .and_then(|pattern| pattern.find(&self.text))
                .filter(|found| found.end() > MAX_LINE_CHARS);
            let from_match = far_match.map(|found| format!("…{}", &self.text[found.start()..]));
            self.text =
                crate::output::shorten(from_match.as_deref().unwrap_or(&self.text), MAX_LINE_CHARS);
        }
        self
    }
}

fn pattern(text: &str) -> Result<Option<Regex>> {
    let built = RegexBuilder::new(text)
        .case_insensitive(true)
        .size_limit(MAX_PATTERN_BYTES)
        .build();
    let built = built.map_err(|error| {
        let cause = error.to_string();
        Error::bad_call(format!(
            "`grep` is not a usable regular expression: {}",
            cause.lines().last().unwrap_or_default()
        ))
        .hint("Put a backslash before any of ()[]{}.*+?| that is meant as text.")
    })?;
    Ok((!text.is_empty()).then_some(built))
}

/// An age such as `15m`, or a point in time.
fn since(text: &str) -> Result<Option<Timestamp>> {
    let text = text.trim();
    let ago = || {
        let span = text
            .parse::<Span>()
            .ok()?
            .to_duration(SpanRelativeTo::days_are_24_hours())
            .ok()?;
        Timestamp::now().checked_sub(span.abs()).ok()
    };
    let day = || format!("{text}T00:00:00Z").parse().ok();
    let seconds = || {
        Timestamp::from_second(
            text.parse()
                .ok()
                .filter(|seconds| *seconds > 1_000_000_000)?,
        )
        .ok()
    };
    match text.parse().ok().or_else(ago).or_else(day).or_else(seconds) {
        None if !text.is_empty() => Err(Error::bad_call(
            "`since` must be an age such as 15m or 2d, or a time such as 2026-03-01T08:00:00Z.",
        )),
        time => Ok(time),
    }
}

/// Each line reads `time [service|] [stderr:] text`, and `--` marks a gap, as in grep. The date stands
/// apart if all lines share it.
fn present(passages: &[Vec<Line>], mut result: Value, note: Option<String>) -> Value {
    let date = |line: &Line| line.time.strftime("%Y-%m-%d").to_string();
    let lines = || passages.iter().flatten();
    let shared_date = lines()
        .next()
        .map(date)
        .filter(|first| lines().next_back().map(date).as_ref() == Some(first));
    let format = if shared_date.is_some() {
        "%H:%M:%S"
    } else {
        "%Y-%m-%dT%H:%M:%SZ"
    };
    let rendered: Vec<String> = passages
        .iter()
        .map(|passage| folded(passage, format))
        .collect::<Vec<_>>()
        .join(&"--".to_owned());
    result["date"] = shared_date.map(|date| format!("{date} UTC")).into();
    result["note"] = note.into();
    result["lines"] = rendered.into();
    result
}

fn folded(mut lines: &[Line], time_format: &str) -> Vec<String> {
    let mut rendered = Vec::new();
    while let Some(first) = lines.first() {
        let (run, times) = repetition(lines);
        let mark = if times > 1 {
            format!(" (×{times} since {})", first.time.strftime(time_format))
        } else {
            String::new()
        };
        // The last round is the one shown, so that the time tells when it last happened.
        for line in &lines[run * (times - 1)..run * times] {
            let source = if line.source.is_empty() {
                String::new()
            } else {
                format!("{}| ", line.source)
            };
            let stream = if line.is_stderr { "stderr: " } else { "" };
            rendered.push(format!(
                "{} {source}{stream}{}{mark}",
                line.time.strftime(time_format),
                line.text
            ));
        }
        lines = &lines[run * times..];
    }
    rendered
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

#[cfg(test)]
mod tests {
    use super::*;

    pub(super) fn line(second: i64, text: &str) -> Line {
        let time = Timestamp::from_second(second).unwrap();
        Line {
            time,
            sequence: second,
            is_stderr: false,
            source: String::new(),
            text: text.to_owned(),
        }
    }

    #[test]
    fn repeated_lines_and_repeated_runs_are_folded() {
        let texts = [
            "up", "ping", "ping", "ping", "start", "crash", "start", "crash", "end",
        ];
        let lines = (0..)
            .zip(texts)
            .map(|(second, text)| line(second, text))
            .collect();
        let expected = [
            "00:00:00 up",
            "00:00:03 ping (×3 since 00:00:01)",
            "00:00:06 start (×2 since 00:00:04)",
            "00:00:07 crash (×2 since 00:00:04)",
            "00:00:08 end",
        ];
        assert_eq!(present(&[lines], json!({}), None).texts("lines"), expected);
    }

    #[test]
    fn a_long_line_is_cut_where_its_match_is() {
        let cut = line(0, &format!("{}needle", "x".repeat(9_000)))
            .cut(pattern("NEEDLE").unwrap().as_ref());
        assert_eq!(cut.text, "…needle");
    }

    #[test]
    fn since_takes_an_age_a_day_or_a_time() {
        assert_eq!(
            since("2026-03-01").unwrap(),
            since("2026-03-01T01:00:00+01:00").unwrap()
        );
        assert!(since("2d").unwrap() < since("1h30m").unwrap());
        assert!(since("yesterday").is_err() && since("15").is_err());
    }
}
