//! Undoes what Docker and terminals do to a line: Docker cuts a long one up, and a progress bar joins many.

use jiff::Timestamp;

use super::errors::is_error;
use super::pattern::pattern;
use super::phrase::Phrase;

/// Docker stores a line in pieces of 16 KiB. Arcane trims the first, and a cut character grows when it is mended.
const PIECE_BYTES: std::ops::RangeInclusive<usize> = 16_128..=16_640;

static STAMP: Phrase = Phrase::new(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}Z)(?:\s|$)");

/// The line without the timestamp that Docker puts before each later piece, and the number of pieces.
pub fn joined(message: String, time: Timestamp) -> (String, usize) {
    let (mut whole, mut pieces, mut rest) = (String::new(), 1, 0);
    // Text that is not ASCII can only have grown, and a line's indentation is never half of a piece.
    if message.len() > PIECE_BYTES.start() / 2 {
        for found in STAMP.find_all(&message) {
            let Some((before, after)) = found.around() else {
                continue;
            };
            let is_own = found.first_group().and_then(|stamp| stamp.parse().ok()) == Some(time);
            if is_own || PIECE_BYTES.contains(&(before.len() - rest)) {
                whole.push_str(&before[rest..]);
                (pieces, rest) = (pieces + 1, message.len() - after.len());
            }
        }
    }
    match pieces {
        1 => (message, 1),
        _ => (whole + &message[rest..], pieces),
    }
}

/// What a line shows between its carriage returns, and whether the next part is only a later state of it.
pub fn updates(message: &str) -> impl Iterator<Item = (&str, bool)> {
    let words = |part: &str| pattern(part).replace(|c: char| !c.is_alphabetic(), "");
    let parts = message.split('\r');
    let mut parts = parts
        .filter(move |part| message.is_empty() || !part.trim().is_empty())
        .peekable();
    std::iter::from_fn(move || {
        let part = parts.next()?;
        let is_redrawn = parts.peek().is_some_and(|next| words(next) == words(part));
        Some((part, is_redrawn && !is_error(part)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIME: &str = "2027-01-01T08:04:56.060171970Z";

    #[test]
    fn the_pieces_of_a_long_line_are_joined() {
        let (x, y) = ("x".repeat(16_380), "y".repeat(16_382));
        for stamp in [TIME, "2027-01-01T08:04:57.000000000Z"] {
            let message = format!("{x}SECR{stamp} ET{y}{stamp} end");
            assert_eq!(
                joined(message, TIME.parse().unwrap()),
                (format!("{x}SECRET{y}end"), 3)
            );
        }
    }

    #[test]
    fn a_timestamp_of_the_programs_own_stays() {
        for padding in [10, 20_000] {
            let message = format!("{} 2026-01-01T00:00:00.123456789Z x", "x".repeat(padding));
            assert_eq!(joined(message.clone(), TIME.parse().unwrap()), (message, 1));
        }
    }

    #[test]
    fn of_a_progress_bar_only_the_last_state_is_not_redrawn() {
        let message = "get [#  ] 1%\rget [## ] 50%\r\rERROR 1 lost\rERROR 2 lost";
        let expected = [
            ("get [#  ] 1%", true),
            ("get [## ] 50%", false),
            ("ERROR 1 lost", false),
            ("ERROR 2 lost", false),
        ];
        assert_eq!(Vec::from_iter(updates(message)), expected);
        assert_eq!(Vec::from_iter(updates("")), [("", false)]);
    }
}
