//! A caller that sends an Arcane API key. Only Arcane can say whether the key is good.

use arcane_engine::{Credential, Principal};
use axum::http::HeaderMap;
use sha2::{Digest, Sha256};

pub const MISSING: &str = "Send an Arcane API key in X-Arcane-API-Key, X-API-Key or `Authorization: Bearer`. There is no OAuth.";
pub const REJECTED: &str = "Arcane rejected this API key. It may have expired or been deleted.";

/// Arcane's keys have 68 characters.
const MAX_KEY_CHARS: usize = 512;

/// The ID holds the key's whole hash, so nobody can have it without the key.
pub fn principal(headers: &HeaderMap) -> Option<Principal> {
    let key = key(headers).filter(|key| key.len() <= MAX_KEY_CHARS)?;
    let hash = Sha256::digest(key);
    Some(Principal {
        id: format!("api-key:{hash:x}"),
        credential: Credential::ApiKey(key.into()),
        fingerprint: Some(format!("{hash:.16x}")),
    })
}

/// `Authorization` comes last, because an access proxy may use it for a token of its own.
fn key(headers: &HeaderMap) -> Option<&str> {
    let text =
        |name| Some(headers.get(name)?.to_str().ok()?.trim()).filter(|text| !text.is_empty());
    let bearer = || {
        let (scheme, token) = text("authorization")?.split_once(' ')?;
        scheme
            .eq_ignore_ascii_case("bearer")
            .then_some(token.trim())
    };
    text("x-arcane-api-key")
        .or_else(|| text("x-api-key"))
        .or_else(bearer)
}
