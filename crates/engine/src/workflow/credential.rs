//! What a workflow must know of a credential that runs out.

use arcane_common::Result;

use super::reader::Reader;

impl Reader {
    /// Call it before work that must not be left half-done. It waits for the caller to renew a sign-in that
    /// is about to run out, and fails if the caller does not.
    pub async fn require_lasting_credential(&self) -> Result<()> {
        match &self.context().access.account.lease {
            Some(lease) => self.unless_interrupted(lease.require_ample()).await?,
            None => Ok(()),
        }
    }
}
