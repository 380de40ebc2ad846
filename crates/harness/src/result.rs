//! The result of a tool call, and what a test asks of it.

use serde_json::Value;

use crate::tokens;

#[derive(Debug, Clone)]
pub struct ToolResult(pub Value);

impl ToolResult {
    pub fn is_error(&self) -> bool {
        self.0["isError"] == true
    }

    pub fn text(&self) -> &str {
        self.0["content"][0]["text"].as_str().unwrap_or_default()
    }

    /// The structured value of a call that must have succeeded.
    #[track_caller]
    pub fn value(&self) -> Value {
        assert!(!self.is_error(), "the call failed: {}", self.text());
        self.0["structuredContent"].clone()
    }

    /// The structured value of a call that must have failed with this `fault`.
    #[track_caller]
    pub fn failure(&self, fault: &str) -> Value {
        assert!(self.is_error(), "the call succeeded: {}", self.text());
        let failure = self.0["structuredContent"].clone();
        assert_eq!(failure["fault"], fault, "{}", self.text());
        failure
    }

    /// Asserts that the call failed, with each of `phrases` in its text.
    #[track_caller]
    pub fn fails_with(&self, phrases: &[&str]) -> &Self {
        assert!(!phrases.is_empty(), "name the failure that is expected");
        assert!(self.is_error(), "the call succeeded: {}", self.text());
        for phrase in phrases {
            assert!(
                self.text().contains(phrase),
                "no {phrase:?} in: {}",
                self.text()
            );
        }
        self
    }

    /// The tokens of the larger of its two forms.
    pub fn tokens(&self) -> usize {
        tokens(self.text()).max(tokens(&self.0["structuredContent"].to_string()))
    }
}
