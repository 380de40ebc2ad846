//! What reading an archive to its end has shown. The helper's `tar` can only print a listing.

use std::collections::{BTreeMap, HashSet};
use std::hash::BuildHasher;

use arcane_common::Result;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::shell::{Shell, Stat};

#[derive(Default)]
pub struct Checked {
    /// Each folder as it is listed.
    pub folders: BTreeMap<Vec<u8>, Stat>,
    /// The size of all its files.
    pub bytes: u64,
    /// The hash of each name, since there can be millions.
    names: HashSet<u64>,
}

impl Checked {
    /// Reads an archive to its end, and hands `on_name` the name of each entry.
    pub async fn read(
        shell: &Shell,
        archive: &str,
        mut on_name: impl FnMut(&[u8]) + Send,
    ) -> Result<Self> {
        let mut checked = Self::default();
        let note = |line: &[u8]| {
            let Some((name, stat)) = listed(line) else {
                return;
            };
            checked.bytes += stat.bytes;
            if line.starts_with(b"d") {
                checked.folders.insert(name.to_vec(), stat);
            }
            // A link is listed with its target, and a name can hold an arrow too.
            let before_arrow = name
                .windows(4)
                .position(|part| part == b" -> ")
                .map(|end| &name[..end]);
            for name in [name].into_iter().chain(before_arrow) {
                checked.names.insert(checked.names.hasher().hash_one(name));
                on_name(name);
            }
        };
        shell.entries(archive, note).await?;
        Ok(checked)
    }

    pub fn has(&self, name: &str) -> bool {
        self.names
            .contains(&self.names.hasher().hash_one(name.as_bytes()))
    }
}

/// Reads a line such as `drwx------ 70/70         0 2027-01-01 05:00:00 data/`. An owner that is listed by name counts as root.
fn listed(line: &[u8]) -> Option<(&[u8], Stat)> {
    const TIME: usize = "2027-01-01 05:00:00".len();
    let is_time =
        |&at: &usize| line[at - 1] == b' ' && line[at + 4] == b'-' && line[at + 13] == b':';
    let start = (1..line.len().saturating_sub(TIME + 1)).find(is_time)?;
    let time: DateTime = str::from_utf8(&line[start..start + TIME])
        .ok()?
        .parse()
        .ok()?;
    let mut fields = str::from_utf8(&line[..start]).ok()?.split_whitespace();
    let (mode, (uid, gid)) = (fields.next()?.get(1..10)?, fields.next()?.split_once('/')?);
    let stat = Stat {
        mode: permissions(mode),
        bytes: fields.next()?.parse().unwrap_or(0),
        modified: TimeZone::UTC.to_timestamp(time).ok()?.as_second(),
        uid: uid.parse().unwrap_or(0),
        gid: gid.parse().unwrap_or(0),
        inode: 0,
    };
    let name = &line[start + TIME + 1..];
    Some((name.strip_suffix(b"/").unwrap_or(name), stat))
}

/// The bits of a text such as `rwxr-s--T`.
fn permissions(text: &str) -> u32 {
    let bits = |(place, letter): (u32, char)| {
        let (plain, special) = (0o400 >> place, 0o4000 >> (place / 3));
        match letter {
            '-' => 0,
            'S' | 'T' => special,
            's' | 't' => special | plain,
            _ => plain,
        }
    };
    (0..).zip(text.chars()).map(bits).sum()
}

#[cfg(test)]
mod tests {
    use arcane_harness::{fuzz, text_of};

    use super::listed;

    #[test]
    fn any_name_is_read_back_whole_and_no_other_line_breaks_the_reading() {
        const PIECES: &[&str] = &[
            "a",
            " ",
            "/",
            "-",
            ":",
            " -> ",
            "é",
            "1970-01-02 00:00:01",
            "drwx------",
            "0/0",
        ];
        fuzz(2_000, text_of(PIECES, 0..8), |text| {
            listed(text.as_bytes());
            let (name, line) = (
                format!("data/{text}."),
                "-rw-r--r-- 0/0 1 1970-01-02 00:00:01",
            );
            assert_eq!(
                listed(format!("{line} {name}").as_bytes()).unwrap().0,
                name.as_bytes()
            );
        });
    }

    #[test]
    fn a_line_gives_the_name_the_owner_the_mode_and_the_time() {
        let (name, stat) =
            listed(b"drwxr-s--T 70/root         0 1970-01-02 00:00:01 data/a b/").unwrap();
        assert_eq!(name, b"data/a b");
        assert_eq!(
            (stat.mode, stat.uid, stat.gid, stat.modified),
            (0o3750, 70, 0, 86_401)
        );
        assert!(listed(b"tar: short read").is_none());
    }
}
