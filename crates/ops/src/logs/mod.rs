//! Logs of containers, projects and swarm services: the last lines, or a search of all of them.
//!
//! `socket` reads one socket, `source` makes scrubbed lines of one log, and `sources` joins several. `pattern`
//! and `errors` understand lines, for the diagnoses and the fleet too.

mod errors;
mod line;
mod pattern;
mod phrase;
mod pieces;
mod select;
mod socket;
mod source;
mod sources;
mod telling;

use arcane_common::{Error, Result};
use arcane_engine::Reader;
pub use errors::{Group, errors, is_error, ongoing_errors};
use jiff::{Span, SpanRelativeTo, Timestamp};
pub use line::Line;
use line::{Clock, fold};
pub use pattern::{pattern, without_time};
pub use phrase::{Found, Phrase};
use regex::{Regex, RegexBuilder};
use select::{Context, Newest};
use serde::{Deserialize, Serialize};
pub use socket::Gap;
pub use source::{Glance, Source};
use sources::Sources;
pub use telling::{error_patterns, recent, telling, telling_lines};

/// A search keeps this much of the log to take context from. Of a larger log it reads a second time.
const MAX_KEPT_BYTES: usize = 8 << 20;
const MAX_PATTERN_BYTES: usize = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Args {
    project_id: Option<String>,
    services: Vec<String>,
    tail: usize,
    since: String,
    grep: String,
    context: usize,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Log {
    matches: Option<usize>,
    lines_searched: Option<usize>,
    hint: Option<String>,
    date: Option<String>,
    /// Why the lines may not be all.
    note: Option<String>,
    lines: Vec<String>,
}

pub async fn read(cx: Reader, args: Args) -> Result<Log> {
    let cx = cx.sharing_replies();
    let (pattern, since) = (expression(&args.grep)?, since(&args.since)?);
    let sources = match &args.project_id {
        Some(project_id) => Sources::of_project(&cx, project_id, &args.services).await?,
        None => Sources::one(&cx, cx.own_request()).await?,
    };
    match pattern {
        Some(pattern) => search(&cx, &sources, &pattern, since, &args).await,
        None => {
            let (lines, reading) = sources.newest(&cx, args.tail, since).await?;
            Ok(Log::of(&[lines], reading.note))
        }
    }
}

async fn search(
    cx: &Reader,
    sources: &Sources,
    pattern: &Regex,
    since: Option<Timestamp>,
    args: &Args,
) -> Result<Log> {
    let width = args.context;
    let (mut newest, mut matches) = (Newest::new(args.tail), 0);
    let (mut kept, mut kept_bytes) = ((width > 0).then(Vec::new), 0);
    let look_at = |line: Line| {
        let is_match = pattern.is_match(&line.text);
        if line.is_redrawn && !is_match {
            return;
        }
        let line = line.cut(Some(pattern));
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
    let mut ending = sources.scan(cx, since, look_at).await?;
    let found = newest.into_sorted();
    let hint = (matches > found.len()).then(|| {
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
                let offer = |line: Line| {
                    if !line.is_redrawn || pattern.is_match(&line.text) {
                        context.offer(line.cut(Some(pattern)));
                    }
                };
                let second = sources.scan(cx, since, offer).await?;
                ending.note = second.note.or(ending.note);
            }
        }
        passages = context.into_passages();
    }
    Ok(Log {
        matches: Some(matches),
        lines_searched: Some(ending.count),
        hint,
        ..Log::of(&passages, ending.note)
    })
}

impl Log {
    /// `--` marks a gap between passages, as in grep.
    fn of(passages: &[Vec<Line>], note: Option<String>) -> Self {
        let clock = Clock::spanning(
            passages.iter().flatten().next(),
            passages.iter().flatten().next_back(),
        );
        let write = |passage: &Vec<Line>| {
            fold(passage)
                .iter()
                .map(|folded| clock.write(folded))
                .collect()
        };
        let lines = passages
            .iter()
            .map(write)
            .collect::<Vec<Vec<String>>>()
            .join(&"--".to_owned());
        Self {
            date: clock.shared_date.map(|date| format!("{date} UTC")),
            note,
            lines,
            ..Self::default()
        }
    }
}

/// What the caller searches for, if anything.
pub fn expression(text: &str) -> Result<Option<Regex>> {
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
pub fn since(text: &str) -> Result<Option<Timestamp>> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_lines_and_repeated_runs_are_folded() {
        let texts = [
            "up", "ping", "ping", "ping", "start", "crash", "start", "crash", "end",
        ];
        let lines = (0..)
            .zip(texts)
            .map(|(second, text)| Line::at(second, text))
            .collect();
        let expected = [
            "00:00:00 up",
            "00:00:03 ping (×3 since 00:00:01)",
            "00:00:06 start (×2 since 00:00:04)",
            "00:00:07 crash (×2 since 00:00:04)",
            "00:00:08 end",
        ];
        assert_eq!(Log::of(&[lines], None).lines, expected);
    }

    #[test]
    fn lines_fold_across_their_own_times_but_not_across_sources() {
        let timed = vec![
            Line::at(1, "08:00:01.5 ping"),
            Line::at(2, "08:00:02.7 ping"),
        ];
        assert_eq!(
            Log::of(&[timed], None).lines,
            ["00:00:02 08:00:02.7 ping (×2 since 00:00:01)"]
        );
        let replica = |name: &str| Line {
            source: name.to_owned(),
            ..Line::at(1, "ping")
        };
        assert_eq!(
            Log::of(&[vec![replica("a-1"), replica("a-2")]], None)
                .lines
                .len(),
            2
        );
    }

    #[test]
    fn a_long_line_is_cut_where_its_match_is() {
        let cut = Line::at(0, &format!("{}needle", "x".repeat(9_000)))
            .cut(expression("NEEDLE").unwrap().as_ref());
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
