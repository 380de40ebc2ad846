//! Who is calling.

use std::fmt;

use crate::Credential;

/// A caller, and the credential with which its requests go to Arcane.
#[derive(Clone)]
pub struct Principal {
    /// The same for all of one caller's requests, and for nobody else's. It is never logged.
    pub id: String,
    pub credential: Credential,
    /// What the audit log prints.
    pub fingerprint: Option<String>,
}

impl Principal {
    /// The one caller of stdio and of the command line.
    pub fn local(credential: Credential) -> Self {
        Self {
            id: "local".to_owned(),
            credential,
            fingerprint: None,
        }
    }
}

impl fmt::Debug for Principal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Principal")
            .field("fingerprint", &self.fingerprint)
            .finish_non_exhaustive()
    }
}
