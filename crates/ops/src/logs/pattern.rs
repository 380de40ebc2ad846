//! What stays the same when a program prints a line again.

use std::borrow::Cow;

use super::phrase::Phrase;

const MAX_PATTERN_BYTES: usize = 200;

/// A clock time with the date that programs write around it, or a named count of seconds since 1970.
static TIME: Phrase = Phrase::new(
    r#"(?: \d{4}[-/.]\d\d[-/.]\d\d[T\s_]+ | \d\d?[-/\s](?:[a-z]{3}|\d\d?)[-/\s]\d{4}[:,\s]+ | \b[a-z]{3}\s+\d\d?\s )?
       \d\d?:\d\d:\d\d (?:[.,:]\d+)? (?:Z|\s?[-+]\d\d:?\d\d)?
     | (?: ^\[? | \b(?:ts|time|timestamp)"?[=:]\s?"? ) 1\d{9,18} (?:\.\d+)?"#,
);

/// The line without the time that its program has put into it. A later time in it is part of what it says.
pub fn without_time(text: &str) -> Cow<'_, str> {
    match TIME.find(text).and_then(|found| found.around()) {
        Some((before, after)) => [before, after].concat().into(),
        None => text.into(),
    }
}

/// The start of the line with `#` for each word that holds a digit, as times, counts, addresses and IDs do.
pub fn pattern(text: &str) -> String {
    let mut pattern = String::new();
    for piece in text.split_inclusive(|c: char| !c.is_alphanumeric()) {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
        let varies = word.contains(|c: char| c.is_ascii_digit());
        if !varies {
            pattern.push_str(word);
        } else if pattern
            .strip_suffix(['.', ':', '-', '/', ','])
            .is_some_and(|rest| rest.ends_with('#'))
        {
            pattern.pop();
        } else {
            pattern.push('#');
        }
        let gap = &piece[word.len()..];
        // Programs pad their numbers with spaces.
        if gap != " " || !pattern.ends_with(' ') {
            pattern.push_str(gap);
        }
        if pattern.len() >= MAX_PATTERN_BYTES {
            break;
        }
    }
    pattern
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_loses_its_own_time_however_that_is_written() {
        for (text, rest) in [
            ("2027-01-01T08:00:21.123Z up", " up"),
            ("2027/01/01 08:00:21 [crit] up", " [crit] up"),
            ("1:M 01 Jan 2027 08:00:21.5 * up", "1:M  * up"),
            ("a [01/Jan/2027:08:00:21 +0000] up", "a [] up"),
            ("Jan  1 08:00:21 up", " up"),
            (r#"{"ts":1798790392.12,"m":"up"}"#, r#"{","m":"up"}"#),
            ("08:00:21 next run at 09:00:00", " next run at 09:00:00"),
            ("order 1798790392 lost", "order 1798790392 lost"),
        ] {
            assert_eq!(without_time(text), rest);
        }
    }

    #[test]
    fn lines_that_differ_in_numbers_and_ids_have_one_pattern() {
        assert_eq!(
            pattern("08:00:21 order 7 of 10.0.0.1:80 lost"),
            "# order # of # lost"
        );
        assert_eq!(
            pattern("job 3f2a-9b at   7 ms, café"),
            "job # at # ms, café"
        );
        assert_ne!(pattern("order 7 lost"), pattern("order 7 paid"));
    }
}
