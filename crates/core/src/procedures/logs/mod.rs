//! Logs of containers, projects and swarm services: the last lines, or a search of all of them.

mod select;
mod socket;

use jiff::{Span, SpanRelativeTo, Timestamp};
use regex::{Regex, RegexBuilder};
use select::{Context, Newest, Shown};
use serde_json::{Value, json};
use socket::Query;

use crate::json::Json;
use crate::pipeline::Step;
use crate::{Error, Result};

/// A search keeps this much of the log to take context from. Of a larger log it reads a second time.
const MAX_KEPT_BYTES: usize = 8 << 20;
const MAX_PATTERN_BYTES: usize = 1 << 20;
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
    // This also finds a missing object or an offline host, for which the socket would only be silent.
    match step.learn_subject().await {
        Err(error) if error.is_denial() && step.shows_secrets() => {}
        Err(error) if error.is_denial() => {
            return Err(error
                .context("The log cannot be rid of its object's secrets.")
                .hint("`reveal` shows it as it is."));
        }
        other => other?,
    }

    let mut newest = Newest::new(tail);
    let Some(pattern) = pattern else {
        let ending =
            socket::read(step, &Query { tail: Some(tail), since }, |line| newest.offer(line)).await?;
        let lines: Vec<Shown> =
            newest.into_sorted().into_iter().map(|line| Shown { line, number: None }).collect();
        return Ok(present(&lines, json!({}), ending.note));
    };

    let query = Query { tail: None, since };
    let (mut matches, mut kept_bytes, mut kept) = (0, 0, Some(Vec::new()));
    let searched = socket::read(step, &query, |line| {
        if pattern.is_match(&line.text) {
            matches += 1;
            newest.offer(line.clone());
        }
        kept_bytes += size_of::<Line>() + line.text.len() + line.source.len();
        match &mut kept {
            Some(kept) if kept_bytes <= MAX_KEPT_BYTES => kept.push(line),
            _ => kept = None,
        }
    });
    let ending = searched.await?;

    let found = newest.into_sorted();
    let width = step.args.number("context").unsigned_abs() as usize;
    let mut context = Context::new(&found, width);
    let mut lines = match kept {
        _ if found.is_empty() => Vec::new(),
        Some(kept) => {
            kept.into_iter().for_each(|line| context.offer(line));
            context.into_shown()
        }
        None if width == 0 => found.iter().map(|line| Shown { line: line.clone(), number: None }).collect(),
        None => socket::read(step, &query, |line| context.offer(line)).await.map(|_| context.into_shown())?,
    };
    if since.is_some() || ending.note.is_some() {
        // The numbers would not count from the start of the log.
        lines.iter_mut().for_each(|shown| shown.number = None);
    }
    let more = (matches > found.len())
        .then(|| format!("These are the last {} matches; raise `tail` for more.", found.len()));
    Ok(present(&lines, json!({"matches": matches, "linesSearched": ending.count, "hint": more}), ending.note))
}

fn pattern(text: &str) -> Result<Option<Regex>> {
    let built = RegexBuilder::new(text).case_insensitive(true).size_limit(MAX_PATTERN_BYTES).build();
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
        let span = text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        Timestamp::now().checked_sub(span.abs()).ok()
    };
    let day = || format!("{text}T00:00:00Z").parse().ok();
    let seconds =
        || Timestamp::from_second(text.parse().ok().filter(|seconds| *seconds > 1_000_000_000)?).ok();
    match text.parse().ok().or_else(ago).or_else(day).or_else(seconds) {
        None if !text.is_empty() => Err(Error::bad_call(
            "`since` must be an age such as 15m or 2d, or a time such as 2026-03-01T08:00:00Z.",
        )),
        time => Ok(time),
    }
}

/// Each line reads `time [#number] [service|] [stderr:] text`. The date stands apart if all lines share it.
fn present(lines: &[Shown], mut result: Value, note: Option<String>) -> Value {
    let date = |shown: &Shown| shown.line.time.strftime("%Y-%m-%d").to_string();
    let shared_date = lines.first().map(date).filter(|first| lines.last().map(date).as_ref() == Some(first));
    let time = |line: &Line| {
        line.time.strftime(if shared_date.is_some() { "%H:%M:%S" } else { "%Y-%m-%dT%H:%M:%SZ" }).to_string()
    };
    let render = |Shown { line, number }: &Shown| {
        let number = number.map(|number| format!("#{number} ")).unwrap_or_default();
        let source = if line.source.is_empty() { String::new() } else { format!("{}| ", line.source) };
        format!(
            "{} {number}{source}{}{}",
            time(line),
            if line.is_stderr { "stderr: " } else { "" },
            line.text
        )
    };

    let mut rendered = Vec::new();
    let mut rest = lines;
    while !rest.is_empty() {
        let (run, times) = repetition(rest);
        // The last round is the one shown, so that the time tells when it last happened.
        let (covered, after) = rest.split_at(run * times);
        let mark =
            if times > 1 { format!(" (×{times} since {})", time(&rest[0].line)) } else { String::new() };
        rendered.extend(covered[covered.len() - run..].iter().map(|shown| render(shown) + &mark));
        rest = after;
    }
    result["date"] = shared_date.map(|date| format!("{date} UTC")).into();
    result["note"] = note.or(rendered.is_empty().then(|| "No lines.".to_owned())).into();
    result["lines"] = rendered.into();
    result
}

/// The length of the run that the lines begin by repeating, and how many times it stands.
fn repetition(lines: &[Shown]) -> (usize, usize) {
    let is_same = |(a, b): (&Shown, &Shown)| a.line.text == b.line.text && a.line.source == b.line.source;
    let times =
        |run: usize| lines.chunks_exact(run).take_while(|round| round.iter().zip(lines).all(is_same)).count();
    (1..=MAX_FOLDED_RUN).map(|run| (run, times(run))).find(|(_, times)| *times > 1).unwrap_or((1, 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    pub(super) fn line(second: i64, text: &str) -> Line {
        let time = Timestamp::from_second(second).unwrap();
        Line { time, sequence: second, is_stderr: false, source: String::new(), text: text.to_owned() }
    }

    #[test]
    fn repeated_lines_and_repeated_runs_are_folded() {
        let texts = ["up", "ping", "ping", "ping", "start", "crash", "start", "crash", "end"];
        let lines: Vec<Shown> =
            (0..).zip(texts).map(|(second, text)| Shown { line: line(second, text), number: None }).collect();
        let expected = [
            "00:00:00 up",
            "00:00:03 ping (×3 since 00:00:01)",
            "00:00:06 start (×2 since 00:00:04)",
            "00:00:07 crash (×2 since 00:00:04)",
            "00:00:08 end",
        ];
        assert_eq!(present(&lines, json!({}), None).texts("lines"), expected);
    }

    #[test]
    fn since_takes_an_age_a_day_or_a_time() {
        assert_eq!(since("2026-03-01").unwrap(), since("2026-03-01T01:00:00+01:00").unwrap());
        assert!(since("2d").unwrap() < since("1h30m").unwrap());
        assert!(since("yesterday").is_err() && since("15").is_err());
    }
}
