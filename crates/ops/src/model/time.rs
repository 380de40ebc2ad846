//! Times as Docker gives them, and ages in words.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

/// A time, unless it is empty or the year 1, which is how Go writes "never".
pub(super) fn or_never<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Timestamp>, D::Error> {
    let text = Option::<String>::deserialize(deserializer)?.unwrap_or_default();
    Ok(text
        .parse()
        .ok()
        .filter(|time| *time > Timestamp::UNIX_EPOCH))
}

/// The host's clock may be ahead of ours.
pub fn seconds_since(time: Timestamp) -> i64 {
    (Timestamp::now().as_second() - time.as_second()).max(0)
}

/// A time for a result, where a fraction of a second would only cost tokens.
pub fn to_the_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

pub fn age(seconds: i64) -> String {
    match seconds {
        ..120 => format!("{seconds} s"),
        120..7_200 => format!("{} min", seconds / 60),
        7_200..172_800 => format!("{} h", seconds / 3_600),
        _ => format!("{} days", seconds / 86_400),
    }
}
