//! Where secrets sit in Arcane's data, and how they are kept from view.
//!
//! So far this is the interface alone: nothing is masked, and every edit is refused.

use std::borrow::Cow;

use serde_json::Value;

/// What stands for a hidden value in a tool result.
pub const MASK: &str = "[redacted: needs reveal]";

/// The values masked so far in one call.
#[derive(Default, Clone, Debug)]
pub struct Known {}

impl Known {
    pub fn scrubber(&self) -> Scrubber {
        Scrubber {}
    }
    pub fn learn(&mut self, _secret: &str) {}
}

/// Takes secrets out of free text.
pub struct Scrubber {}

impl Scrubber {
    pub fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        text.into()
    }
    pub fn value(&self, _value: &mut Value) {}
    pub fn line<'t>(&mut self, line: &'t str) -> Cow<'t, str> {
        line.into()
    }
}

pub fn mask_reply(_operation: &str, _value: &mut Value, _known: &mut Known) {}
pub fn mask_request(_value: &mut Value, _known: &mut Known) {}
pub fn redact_resource(_operation: &str, _action: &str, _value: &mut Value) -> Vec<String> {
    Vec::new()
}
pub fn find_placeholder(_value: &Value) -> Option<String> {
    None
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum FileKind {
    Compose,
    Dotenv,
    Other,
}

impl FileKind {
    pub fn of(_path: &str) -> FileKind {
        FileKind::Other
    }
    pub fn check(self, _text: &str) -> Result<(), SyntaxError> {
        Ok(())
    }
    pub fn mask(self, _text: &str, _known: &mut Known) -> String {
        MASK.to_owned()
    }
    pub fn edit(self, _text: &str, _find: &str, _replace: &str, _known: &Known) -> Result<String, EditError> {
        Err(EditError::NotFound)
    }
    pub fn diff(self, _old: &str, _new: &str, _known: &mut Known) -> String {
        String::new()
    }
}

pub fn set_env(_text: &str, _set: &[(String, String)], _unset: &[String]) -> Result<String, EditError> {
    Err(EditError::NotFound)
}

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct SyntaxError {
    pub line: usize,
    pub cause: String,
}

#[derive(Debug, thiserror::Error)]
pub enum EditError {
    #[error("`find` matches nothing")]
    NotFound,
}
