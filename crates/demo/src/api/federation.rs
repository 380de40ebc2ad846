//! The token exchange. Signatures are not checked, and the federated credentials are fixed: the subject
//! `viewer` may only look, `stranger` has no role, and everyone else is an admin.

use std::collections::{HashMap, HashSet};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use percent_encoding::percent_decode;
use serde_json::{Value, json};

use super::{Answer, Call, Fault, Reply, SIGNED_IN};
use crate::host::digest;

const TOKEN_SECONDS: u32 = 900;

#[derive(Default)]
pub struct Federation {
    traded: HashSet<String>,
    /// The subject that each of our tokens was issued for.
    issued: HashMap<String, String>,
}

impl Federation {
    /// A token can be traded once.
    pub fn exchange(&mut self, call: &Call) -> Answer {
        let mut fields = call.bytes.split(|byte| *byte == b'&');
        let token = fields.find_map(|field| field.strip_prefix(b"subject_token="));
        let token = percent_decode(token.unwrap_or_default()).decode_utf8_lossy();
        let subject = subject_of(&token)
            .filter(|subject| subject != "stranger" && self.traded.insert(token.to_string()))
            .ok_or_else(|| Fault::Bare(400, json!({ "error": "invalid_grant" })))?;
        let ours = digest(format!("federated {token}"));
        self.issued.insert(ours.clone(), subject);
        Ok(Reply::Json(
            json!({ "access_token": ours, "token_type": "Bearer", "expires_in": TOKEN_SECONDS }),
        ))
    }

    /// Nothing, if the token is not from the exchange.
    pub(super) fn authorize(&self, token: &str, permission: &str) -> Option<Result<(), Fault>> {
        let subject = self.issued.get(token)?;
        let only_looks = [SIGNED_IN, ":list", ":read", ":logs"]
            .iter()
            .any(|ending| permission.ends_with(ending));
        Some(if only_looks || subject != "viewer" {
            Ok(())
        } else {
            Err(Fault::problem(
                403,
                format!("permission denied: {permission}"),
            ))
        })
    }
}

fn subject_of(token: &str) -> Option<String> {
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    Some(claims["sub"].as_str()?.to_owned())
}
