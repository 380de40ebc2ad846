//! A caller that sends an Arcane API key. Only Arcane can say whether the key is good.

use arcane_engine::{Credential, Principal};
use sha2::{Digest, Sha256};

/// Arcane takes no key that begins otherwise.
pub const PREFIX: &str = "arc_";
/// Arcane's keys have 68 characters.
const MAX_KEY_CHARS: usize = 512;

/// The ID holds the key's whole hash, so nobody can have it without the key.
pub fn principal(key: &str) -> Option<Principal> {
    let hash = (key.len() <= MAX_KEY_CHARS).then(|| Sha256::digest(key))?;
    Some(Principal {
        id: format!("api-key:{hash:x}"),
        credential: Credential::ApiKey(key.into()),
        fingerprint: Some(format!("{hash:.16x}")),
    })
}
