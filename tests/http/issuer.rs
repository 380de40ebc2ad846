//! An OpenID provider that only publishes keys, and the tokens that a test signs with them.

use std::sync::atomic::{AtomicU64, Ordering};

use arcane_harness::{Act, Stub};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use serde_json::{Value, json};

pub const PUBLIC_URL: &str = "https://mcp.example.com";
pub const RESOURCE: &str = "https://mcp.example.com/mcp";

/// What comes before the 32 bytes of an Ed25519 key in PKCS #8.
const KEY_PREFIX: [u8; 16] = [48, 46, 2, 1, 0, 48, 5, 6, 3, 43, 101, 112, 4, 34, 4, 32];

pub struct Issuer(pub Stub);

impl Issuer {
    /// It publishes key 1.
    pub async fn start() -> Self {
        let issuer = Self(Stub::start("").await);
        issuer.publish(&[1]);
        issuer
    }

    pub fn publish(&self, numbers: &[u8]) {
        let public = |&number: &u8| {
            let mut jwk = Jwk::from_encoding_key(&key(number), Algorithm::EdDSA).unwrap();
            jwk.common.key_id = Some(number.to_string());
            json!(jwk)
        };
        // Real sets also hold keys for encryption, and kinds that a library may not know.
        let others = [
            json!({"kty": "RSA", "use": "enc", "alg": "RSA-OAEP-512"}),
            json!({"kty": "new"}),
        ];
        let keys =
            json!({"keys": Vec::from_iter(others.into_iter().chain(numbers.iter().map(public)))});
        let configuration =
            json!({"issuer": self.0.url(), "jwks_uri": format!("{}/keys", self.0.url())});
        self.0.set_rule(move |request| match request.path() {
            "/.well-known/openid-configuration" => Act::json(200, &configuration),
            _ => Act::json(200, &keys),
        });
    }

    /// The claims of a good token, which differs from every other.
    pub fn claims(&self, subject: &str) -> Value {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let id = NEXT.fetch_add(1, Ordering::Relaxed).to_string();
        json!({"iss": self.0.url(), "aud": RESOURCE, "sub": subject, "client_id": "chat", "jti": id, "exp": get_current_timestamp() + 3_600})
    }

    pub fn token(&self, subject: &str) -> String {
        sign(1, &self.claims(subject))
    }
}

pub fn sign(number: u8, claims: &Value) -> String {
    let mut header = Header::new(Algorithm::EdDSA);
    header.kid = Some(number.to_string());
    jsonwebtoken::encode(&header, claims, &key(number)).unwrap()
}

fn key(number: u8) -> EncodingKey {
    EncodingKey::from_ed_der(&[&KEY_PREFIX[..], &[number; 32]].concat())
}
