//! The few lines of a container's log that tell how it is doing.

use arcane_common::Result;
use arcane_common::text::shorten;
use arcane_engine::Reader;
use jiff::Timestamp;

use super::errors::{Group, errors, is_error};
use super::line::{Clock, Folded, Line, fold};
use super::pattern::pattern;
use super::socket::Ending;
use super::source::Source;

/// How far back in the log to look.
const WINDOW: usize = 300;
const MAX_ERROR_LINES: usize = 4;
const LAST_LINES: usize = 3;
const MAX_LINE_CHARS: usize = 300;

/// The last few hundred lines of a container's log, oldest first.
pub async fn recent(cx: &Reader, container_id: &str) -> Result<(Vec<Line>, Ending)> {
    Source::of_container(cx, container_id, "")
        .await?
        .newest(cx, WINDOW, None)
        .await
}

/// The errors among those lines by pattern, from a time on.
pub async fn error_patterns(
    cx: &Reader,
    container_id: &str,
    since: Option<Timestamp>,
) -> Result<Vec<Group>> {
    let (lines, _) = recent(cx, container_id).await?;
    Ok(errors(lines.iter().filter(|line| {
        since.is_none_or(|since| line.time >= since)
    })))
}

/// The last lines of a container's log, and its last errors, each once.
pub async fn telling_lines(cx: &Reader, container_id: &str) -> Result<Vec<String>> {
    Ok(telling(&recent(cx, container_id).await?.0))
}

/// The same of lines that have been read.
pub fn telling(lines: &[Line]) -> Vec<String> {
    let (mut picked, mut patterns, mut errors) = (Vec::<Folded>::new(), Vec::new(), 0);
    for (age, folded) in fold(lines).into_iter().rev().enumerate() {
        let is_wanted_error = errors < MAX_ERROR_LINES && is_error(&folded.line.text);
        let pattern = pattern(&folded.line.text);
        if (age < LAST_LINES || is_wanted_error) && !patterns.contains(&pattern) {
            errors += usize::from(is_wanted_error);
            patterns.push(pattern);
            picked.push(folded);
        }
    }
    let clock = Clock::spanning(lines.first(), lines.last());
    let write = |folded: &Folded| shorten(&clock.write(folded), MAX_LINE_CHARS);
    picked.iter().rev().map(write).collect()
}
