//! Times as Docker reads and writes them.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::json::text;

/// Docker's ways to name a moment: a timestamp, Unix seconds, or a duration before now.
pub fn parse_time(given: &str) -> Result<Timestamp, String> {
    let unix = || Timestamp::UNIX_EPOCH.checked_add(format!("{given}s").parse::<SignedDuration>()?);
    let ago = || Timestamp::now().checked_sub(given.parse::<SignedDuration>()?);
    given
        .parse()
        .or_else(|_| ago())
        .or_else(|_| unix())
        .map_err(|_| format!("failed to parse value as time or duration: {given:?}"))
}

/// The time after which a prune with these options spares an object.
pub fn prune_cutoff(options: &Value) -> Result<Timestamp, String> {
    if options["mode"] == "olderThan" {
        parse_time(&text(&options["until"]))
    } else {
        Ok(Timestamp::MAX)
    }
}

/// How long ago, in the words of `docker ps`.
pub fn since(time: Option<Timestamp>) -> String {
    match time.map_or(0, |time| Timestamp::now().duration_since(time).as_secs()) {
        ..1 => "Less than a second".to_owned(),
        1 => "1 second".to_owned(),
        seconds @ 2..60 => format!("{seconds} seconds"),
        60..120 => "About a minute".to_owned(),
        seconds @ 120..3600 => format!("{} minutes", seconds / 60),
        3600..7200 => "About an hour".to_owned(),
        seconds @ 7200..172_800 => format!("{} hours", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}
