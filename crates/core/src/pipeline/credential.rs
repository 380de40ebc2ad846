//! Asks Arcane whether it knows a credential, for a server that takes keys from strangers.

use super::Session;
use crate::client::Request;
use crate::{Fault, Result};

impl Session {
    /// Whether Arcane accepts the credential. An error means that Arcane gave no verdict.
    ///
    /// It does not queue behind the credential's other requests, and has no deadline of its own.
    pub async fn is_accepted(&self) -> Result<bool> {
        // Every version has this route, and it needs no permission.
        let request = Request {
            public: false,
            slow: true,
            ..Request::public_get("/auth/me")
        };
        match self.account.client.send(&request).await {
            Ok(_) => Ok(true),
            Err(error) if error.fault() == Fault::Permission => Ok(true),
            Err(error) if error.fault() == Fault::Credential => Ok(false),
            Err(error) => Err(error),
        }
    }
}
