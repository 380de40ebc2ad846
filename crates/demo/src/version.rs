//! The version of Arcane, which decides which of its bugs are present.

#[derive(Clone, Copy, Default)]
pub struct Version(pub &'static str);

impl Version {
    /// A version without numbers, such as `dev`, is before every release.
    pub fn is_before(self, release: [u32; 3]) -> bool {
        let numbers = self
            .0
            .trim_start_matches('v')
            .split(['.', '-', '+'])
            .map_while(|part| part.parse::<u32>().ok());
        numbers.lt(release)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_by_number() {
        let before = |version| Version(version).is_before([2, 8, 2]);
        assert_eq!(["v2.8.1", "v2.0.0-pre", "dev"].map(before), [true; 3]);
        assert_eq!(["v2.8.2", "v2.15.1", "3.0.0"].map(before), [false; 3]);
    }
}
