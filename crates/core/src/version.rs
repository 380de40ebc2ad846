//! Arcane's version numbers, for telling whether a host has a fix.

/// Major, minor and patch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(pub u32, pub u32, pub u32);

impl Version {
    /// The newest release that `text` is sure to contain. For a pre-release that is an earlier one, and a
    /// development build such as `next-abc123` has none.
    pub fn at_least(text: &str) -> Option<Self> {
        let text = text.trim().trim_start_matches('v').split('+').next()?;
        let (numbers, is_pre_release) = text
            .split_once('-')
            .map_or((text, false), |(numbers, _)| (numbers, true));
        let numbers: Vec<u32> = numbers
            .split('.')
            .map(|number| number.parse().ok())
            .collect::<Option<_>>()?;
        Some(match numbers[..] {
            [major, minor, patch] if !is_pre_release => Self(major, minor, patch),
            [major, 0, 0] => Self(major.checked_sub(1)?, 0, 0),
            [major, minor, 0] => Self(major, minor - 1, 0),
            [major, minor, patch] => Self(major, minor, patch - 1),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Version;

    #[test]
    fn a_release_is_itself_and_a_pre_release_counts_as_an_earlier_one() {
        for (text, expected) in [
            ("v2.10.1", Version(2, 10, 1)),
            ("2.9.0+build5", Version(2, 9, 0)),
            ("v2.9.0-next.1", Version(2, 8, 0)),
            ("v2.8.2-rc.1", Version(2, 8, 1)),
            ("v2.0.0-pre", Version(1, 0, 0)),
        ] {
            assert_eq!(Version::at_least(text), Some(expected));
        }
    }

    #[test]
    fn a_development_build_has_no_version() {
        assert_eq!(
            ["dev", "next-abc123", "", "2.9"].map(Version::at_least),
            [None; 4]
        );
    }
}
