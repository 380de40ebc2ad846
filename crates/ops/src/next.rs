//! The call to make next, as data.

use std::fmt;

use arcane_common::Object;
use arcane_common::json::plain;
use serde::Serialize;
use serde_json::json;

#[derive(Debug, Clone, Serialize)]
pub struct Next {
    action: &'static str,
    params: Object,
}

impl Next {
    pub fn new(action: &'static str) -> Self {
        Self {
            action,
            params: Object::new(),
        }
    }

    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.params.insert(name.to_owned(), json!(value));
        self
    }

    pub fn on_host(mut self, host: &str) -> Self {
        self.params
            .shift_insert(0, arcane_catalog::HOST.to_owned(), host.into());
        self
    }
}

/// Reads `container.diagnose {containerId: wiki}`.
impl fmt::Display for Next {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let params: Vec<String> = self
            .params
            .iter()
            .map(|(name, value)| format!("{name}: {}", plain(value)))
            .collect();
        write!(f, "{} {{{}}}", self.action, params.join(", "))
    }
}
