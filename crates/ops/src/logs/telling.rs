//! The few lines of a container's log that tell how it is doing.

use arcane_common::Result;
use arcane_common::text::shorten;
use arcane_engine::Reader;

use super::line::{Clock, Folded, fold};
use super::newest;
use super::sources::{Sources, request_for};

/// How far back in the log to look.
const WINDOW: usize = 300;
const MAX_TROUBLE_LINES: usize = 5;
const LAST_LINES: usize = 3;
const MAX_LINE_CHARS: usize = 300;
const TROUBLE_WORDS: [&str; 14] = [
    "fatal",
    "panic",
    "error",
    "exception",
    "traceback",
    "fail",
    "denied",
    "refused",
    "killed",
    "timeout",
    "timed out",
    "out of memory",
    "cannot",
    "unable",
];

/// The last lines, and the last ones that speak of trouble, each once.
pub async fn telling_lines(cx: &Reader, container_id: &str) -> Result<Vec<String>> {
    let sources = Sources::one(cx, request_for(cx, container_id).await?).await?;
    let (lines, _) = newest(cx, &sources, WINDOW, None).await?;
    let (mut picked, mut troubles) = (Vec::<Folded>::new(), 0);
    for (age, folded) in fold(&lines).into_iter().rev().enumerate() {
        let lower = folded.line.text.to_lowercase();
        let is_trouble =
            troubles < MAX_TROUBLE_LINES && TROUBLE_WORDS.iter().any(|word| lower.contains(word));
        if (age < LAST_LINES || is_trouble)
            && !picked
                .iter()
                .any(|other| other.line.text == folded.line.text)
        {
            troubles += usize::from(is_trouble);
            picked.push(folded);
        }
    }
    let clock = Clock::spanning(lines.first(), lines.last());
    Ok(picked
        .iter()
        .rev()
        .map(|folded| shorten(&clock.write(folded), MAX_LINE_CHARS))
        .collect())
}
