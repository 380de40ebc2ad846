//! The sealed state that ties a modern client's answer to the question that we asked.
//!
//! It binds the principal, the action, its arguments and what they would take, so any replica with the same
//! key can check it. Each process accepts a state once.

use std::sync::LazyLock;
use std::time::Duration;

use arcane_engine::Question;
use moka::future::Cache;
use rmcp::model::{RequestStateCodec, SealOptions};
use secrecy::{ExposeSecret, SecretString};
use uuid::Uuid;

const LIFETIME: Duration = Duration::from_secs(600);

pub struct Confirmations {
    codec: RequestStateCodec,
    /// The nonces that have been redeemed, each kept until its state has expired anyway.
    /// It has no limit on its size, because an evicted nonce could be redeemed again.
    used: LazyLock<Cache<Vec<u8>, ()>>,
}

impl Confirmations {
    /// The settings have checked the key's length.
    pub fn new(key: Option<&SecretString>) -> Self {
        let random = || (0..3).flat_map(|_| Uuid::new_v4().into_bytes()).collect();
        let key: Vec<u8> = key.map_or_else(random, |key| key.expose_secret().into());
        Self {
            codec: RequestStateCodec::new_unchecked(key),
            used: LazyLock::new(|| Cache::builder().time_to_live(LIFETIME).build()),
        }
    }

    pub fn issue(&self, principal_id: &str, question: &Question) -> String {
        let binding = binding(principal_id, question);
        self.codec.seal_with(
            Uuid::new_v4().as_bytes(),
            &SealOptions::new().associated_data(&binding).ttl(LIFETIME),
        )
    }

    /// Whether `state` was issued for this principal and question, and is neither old nor used.
    pub async fn redeem(&self, state: &str, principal_id: &str, question: &Question) -> bool {
        let Ok(nonce) = self
            .codec
            .open_with(state, &binding(principal_id, question))
        else {
            return false;
        };
        // Unlike `or_insert`, this is fresh for only one of the calls that arrive together.
        let entry = self.used.entry(nonce).or_insert_with(async {}).await;
        entry.is_fresh()
    }
}

/// An ID may hold any character, so its length marks where it ends.
fn binding(principal_id: &str, question: &Question) -> Vec<u8> {
    format!("{}:{principal_id}{}", principal_id.len(), question.scope).into_bytes()
}
