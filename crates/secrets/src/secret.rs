//! A value that cannot be printed or serialised by accident.

use std::fmt;

use serde::Deserialize;

/// A file's real text, or anything else that may hold a password.
///
/// ```compile_fail
/// format!("{}", arcane_secrets::Secret::new("hunter2"));
/// ```
///
/// ```compile_fail
/// serde_json::to_string(&arcane_secrets::Secret::new("hunter2"));
/// ```
#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub struct Secret<T = String>(T);

impl<T> Secret<T> {
    pub fn new(value: T) -> Self {
        Self(value)
    }

    /// The real value, to parse or to send to Arcane. It must not go into a result.
    pub fn expose(&self) -> &T {
        &self.0
    }
}

impl<T> fmt::Debug for Secret<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}

#[cfg(test)]
mod tests {
    use super::Secret;

    #[test]
    fn debug_output_does_not_hold_the_value() {
        assert_eq!(
            format!("{:?}", Some(Secret::new("hunter2"))),
            "Some(Secret)"
        );
    }
}
