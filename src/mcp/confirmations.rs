//! The sealed state that ties a modern client's answer to the question that we asked.
//!
//! It binds the caller, the action, its arguments and what they would take, so any replica with the same
//! key can check it. Each process accepts a state once.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use arcane_core::Question;
use rmcp::model::{RequestStateCodec, SealOptions};
use secrecy::{ExposeSecret, SecretString};
use uuid::Uuid;

const LIFETIME: Duration = Duration::from_secs(600);

pub struct Confirmations {
    codec: RequestStateCodec,
    /// The nonces that have been redeemed, each kept until its state has expired anyway.
    used: Mutex<HashMap<Vec<u8>, Instant>>,
}

impl Confirmations {
    /// The settings have checked the key's length.
    pub fn new(key: Option<&SecretString>) -> Self {
        let random = || (0..3).flat_map(|_| Uuid::new_v4().into_bytes()).collect();
        let key: Vec<u8> = key.map_or_else(random, |key| key.expose_secret().into());
        Self {
            codec: RequestStateCodec::new_unchecked(key),
            used: Mutex::default(),
        }
    }

    pub fn issue(&self, caller: &str, question: &Question) -> String {
        let binding = binding(caller, question);
        self.codec.seal_with(
            Uuid::new_v4().as_bytes(),
            &SealOptions::new().associated_data(&binding).ttl(LIFETIME),
        )
    }

    /// Whether `state` was issued for this caller and question, and is neither old nor used.
    pub fn redeem(&self, state: &str, caller: &str, question: &Question) -> bool {
        let Ok(nonce) = self.codec.open_with(state, &binding(caller, question)) else {
            return false;
        };
        let mut used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        used.retain(|_, when| when.elapsed() <= LIFETIME);
        used.insert(nonce, Instant::now()).is_none()
    }
}

fn binding(caller: &str, question: &Question) -> Vec<u8> {
    format!("{caller}\n{}", question.scope).into_bytes()
}
