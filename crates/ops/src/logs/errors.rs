//! Which lines are errors, and whether an error still goes on.

use indexmap::IndexMap;
use jiff::Timestamp;

use super::line::Line;
use super::pattern::pattern;
use super::phrase::Phrase;

/// A line's level stands near its start, after a time and a name.
const LEVEL_WITHIN_BYTES: usize = 100;
const FEWEST_REPEATS: usize = 3;
/// So many within a moment are a flood, and fewer are one mishap that was told several times.
const FLOOD: usize = 20;
const MOMENT_SECONDS: i64 = 4;
/// An error has stopped once it stays away for three of its usual gaps, within these bounds.
const QUIET_SECONDS: (i64, i64) = (30, 900);
const LONGEST_USUAL_GAP_SECONDS: i64 = 600;

static LEVEL: Phrase = Phrase::new(
    r#"\b(?:level|severity|lvl)"?\s?[=:]\s?"?([a-z]+)
     | [\[<](trace|debug|info|notice|note|warn|warning|error|crit|alert|emerg|fatal)\s*[\]>]
     | \b((?-i:TRACE|DEBUG|DBG|INFO|INF|NOTICE|LOG|DETAIL|HINT|STATEMENT|WARN|WARNING|WRN|ERROR|ERR|FATAL|FTL|PANIC|CRITICAL|CRIT|SEVERE))\b"#,
);
/// The status in a line of an access log, whose path is a stranger's text.
static ACCESS: Phrase = Phrase::new(r#"\sHTTP/[\d.]+"\s+-?\s*(\d)\d\d\b"#);
/// These tell of a fault even where a program only mentions them in passing.
static OUTAGE: Phrase = Phrase::new(
    r"connection\srefused | ECONNREFUSED | ENOTFOUND | EAI_AGAIN | no\ssuch\shost | name\sresolution | name\sor\sservice\snot\sknown
    | no\sroute\sto\shost | (?:network|host)\s(?:is\s)?unreachable | no\sspace\sleft | ENOSPC | quota\sexceeded
    | read-?only\s(?:file\s?system|database) | out\sof\smemory",
);
static FAILURE: Phrase = Phrase::new(
    r"\b(?: fail(?:s|ed|ure)? | denied | refus(?:ed|ing) | cannot | can't | could\s?n[o']t | unable\sto | timed\sout
         | not\spermitted | bad\s(?:gateway|address) | (?-i:NOAUTH|WRONGPASS|MISCONF|OOM|EACCES|EROFS) )\b",
);
static ERROR: Phrase = Phrase::new(
    r"(?:^|[^-/.\w]) (?:error|fatal|panic|panicked|exception|traceback) (?:$|[^-/.\w]|\.(?:\s|$))
    | (?-i:[a-z](?:Error|Exception))\b | segmentation\sfault | ^killed$ | :\s(?:command\s)?not\sfound | no\ssuch\sfile
    | bad\sinterpreter | is\sa\sdirectory | unbound\svariable | parameter\snot\sset | too\smany\s(?:open|conn|clients)
    | address\s(?:already\s)?in\suse | authentication\srequired",
);
/// A failure that has not happened, such as `0 failed`, `error=nil` or `may fail`.
static NONE: Phrase = Phrase::new(
    r#"\b(?:0|no|without|may|might|can|cause)\s(?:error|fail)\w* | \b(?:error|fail)\w*"?\s?[=:]\s?(?:(?:0|null|none|false|nil)\b|<nil>|"")"#,
);
static RECOVERY: Phrase =
    Phrase::new(r"\b(?:ready|(?:re)?connected|listening|recovered|established|restored)\b");

/// Lines of one pattern.
#[derive(Debug, Clone)]
pub struct Group {
    pub pattern: String,
    /// The newest of them.
    pub example: String,
    pub count: usize,
    pub first: Timestamp,
    pub last: Timestamp,
}

/// Whether the line tells of something that went wrong. Its own level counts for more than its words.
pub fn is_error(text: &str) -> bool {
    if let Some(status) = ACCESS.pick(text) {
        return status == "5";
    }
    let level = LEVEL.find(text).filter(|found| {
        found
            .around()
            .is_some_and(|(before, _)| before.len() <= LEVEL_WITHIN_BYTES)
    });
    let level = level
        .and_then(|found| found.first_group())
        .map(str::to_ascii_lowercase);
    match level.as_deref() {
        Some("trace" | "debug" | "dbg" | "detail" | "hint" | "statement") => false,
        Some("info" | "inf" | "information" | "notice" | "note" | "log") => OUTAGE.is_in(text),
        Some("warn" | "warning" | "wrn") => OUTAGE.is_in(text) || says(&FAILURE, text),
        Some(
            "error" | "err" | "fatal" | "ftl" | "panic" | "critical" | "crit" | "severe" | "alert"
            | "emerg",
        ) => true,
        _ => OUTAGE.is_in(text) || says(&FAILURE, text) || says(&ERROR, text),
    }
}

/// The errors among `lines` by pattern, the one that was seen last at the end.
pub fn errors<'l>(lines: impl IntoIterator<Item = &'l Line>) -> Vec<Group> {
    let mut groups: IndexMap<String, Group> = IndexMap::new();
    for line in lines.into_iter().filter(|line| is_error(&line.text)) {
        let group = Group::of(line);
        match groups.get_mut(&group.pattern) {
            Some(known) => known.merge(group),
            None => drop(groups.insert(group.pattern.clone(), group)),
        }
    }
    let mut groups: Vec<Group> = groups.into_values().collect();
    groups.sort_by_key(|group| group.last);
    groups
}

/// The errors that repeat, have not stopped, and that no word of recovery follows.
pub fn ongoing_errors(lines: &[Line], now: Timestamp) -> Vec<Group> {
    let mut groups = errors(lines);
    groups.retain(|group| group.goes_on(now) && !group.is_overcome_in(lines));
    groups
}

impl Group {
    pub fn of(line: &Line) -> Self {
        Self {
            pattern: pattern(&line.text),
            example: line.text.clone(),
            count: 1,
            first: line.time,
            last: line.time,
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.first = self.first.min(other.first);
        if other.last >= self.last {
            (self.last, self.example) = (other.last, other.example);
        }
    }

    /// Whether it repeats, and is not overdue.
    pub fn goes_on(&self, now: Timestamp) -> bool {
        let span = self.last.as_second() - self.first.as_second();
        let quiet = now.as_second() - self.last.as_second();
        if span < MOMENT_SECONDS {
            return self.count >= FLOOD && quiet <= MOMENT_SECONDS;
        }
        let usual_gap = span / (self.count as i64 - 1).max(1);
        self.count >= FEWEST_REPEATS
            && usual_gap <= LONGEST_USUAL_GAP_SECONDS
            && quiet <= (3 * usual_gap).clamp(QUIET_SECONDS.0, QUIET_SECONDS.1)
    }

    /// Whether the program has since said that it works, in words that are not part of the same loop.
    pub fn is_overcome_in(&self, lines: &[Line]) -> bool {
        let says_it_works = |line: &&Line| RECOVERY.is_in(&line.text) && !is_error(&line.text);
        let (during, after): (Vec<&Line>, Vec<&Line>) = (lines.iter())
            .filter(|line| line.time > self.first)
            .filter(says_it_works)
            .partition(|line| line.time <= self.last);
        after.last().is_some_and(|line| {
            let news = pattern(&line.text);
            during.iter().all(|earlier| pattern(&earlier.text) != news)
        })
    }
}

/// Whether the phrase stands in the text other than in a failure that has not happened.
fn says(phrase: &Phrase, text: &str) -> bool {
    let mut rest = text;
    while phrase.is_in(rest) {
        match NONE.find(rest).and_then(|found| found.around()) {
            Some((before, after)) if !phrase.is_in(before) => rest = after,
            _ => return true,
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_known_by_their_level_or_their_words() {
        for text in [
            "ERROR order 7731 lost",
            r#"{"level":"error","msg":"x"}"#,
            "2027/01/01 08:00:21 [emerg] 1#1: host not found in upstream",
            "NOAUTH Authentication required.",
            "1:M 01 Jan 2027 08:00:21.5 # Background saving error",
            "wget: server returned error: HTTP/1.1 502 Bad Gateway",
            r#"10.0.0.1 - - "GET / HTTP/1.1" 502 157"#,
            "KeyError: 'HOME'",
            "INFO dial tcp 10.0.0.2:5432: connection refused",
            "[Warning] Access denied for user 'app'",
            "/start: line 3: curl: not found",
            "0 errors at first, then it failed",
        ] {
            assert!(is_error(text), "{text}");
        }
    }

    #[test]
    fn a_line_that_only_mentions_errors_is_none() {
        for text in [
            "INFO retried after an error",
            r#"level=debug msg="failed to hit the cache""#,
            r#"10.0.0.1 - - "GET /error HTTP/1.1" 404 0 "fatal""#,
            "done: 12 passed, 0 failed, no errors",
            r#"{"msg":"served","error":null}"#,
            "opening /var/log/error.log with error_log and --on-error",
            "WARNING without overcommit a save may fail",
            "2027-01-01 08:00:21 UTC [1] LOG:  checkpoint complete",
        ] {
            assert!(!is_error(text), "{text}");
        }
    }

    fn goes_on(log: &[(i64, &str)], now: i64) -> bool {
        let lines: Vec<Line> = log
            .iter()
            .map(|(second, text)| Line::at(*second, text))
            .collect();
        !ongoing_errors(&lines, Timestamp::from_second(now).unwrap()).is_empty()
    }

    #[test]
    fn an_error_goes_on_while_it_repeats_at_its_own_pace() {
        let every = |gap: i64| [0, 1, 2].map(|round| (round * gap, "ERROR no"));
        assert!(goes_on(&every(5), 20) && !goes_on(&every(5), 60));
        assert!(goes_on(&every(300), 1_000) && !goes_on(&every(86_400), 172_810));
        assert!(!goes_on(&every(5)[..2], 6) && !goes_on(&every(0), 1));
        assert!(goes_on(&[(0, "ERROR no"); 30], 1));
    }

    #[test]
    fn an_error_is_over_once_the_program_says_so_for_the_first_time() {
        let (no, ready) = ("ERROR no", "INFO ready");
        assert!(!goes_on(&[(0, no), (5, no), (10, no), (11, ready)], 12));
        assert!(goes_on(
            &[(0, no), (5, no), (6, ready), (10, no), (11, ready)],
            12
        ));
    }
}
