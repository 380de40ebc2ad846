//! A token from Arcane's token exchange, and the tokens that take over from it.
//!
//! Arcane cannot refresh such a token, and trades each of the provider's tokens only once. So only the caller
//! can bring a successor. It is asked to at half-time, which leaves running work the other half.

use std::sync::Arc;
use std::time::Duration;

use arcane_common::{Error, Fault, Json, Result};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::request::Request;
use crate::transport::{Response, Transport};

/// A token with less time left could lapse on its way to Arcane.
const MARGIN: Duration = Duration::from_secs(1);
/// How long work waits for a successor. A caller that follows the work is back within a minute.
const PATIENCE: Duration = Duration::from_secs(90);
/// Arcane gives no token for longer.
const LONGEST: Duration = Duration::from_secs(3_600);

#[derive(Debug, Clone)]
pub struct Lease(Arc<Terms>);

#[derive(Debug)]
struct Terms {
    token: SecretString,
    lifetime: Duration,
    end: Instant,
    successor: watch::Sender<Option<Lease>>,
}

impl Lease {
    /// Trades a token of the operator's provider, by RFC 8693. Nothing if Arcane will not have it.
    pub async fn trade(transport: &dyn Transport, token: &SecretString) -> Result<Option<Self>> {
        let request = Request {
            method: "POST".to_owned(),
            form: vec![
                (
                    "grant_type",
                    "urn:ietf:params:oauth:grant-type:token-exchange".into(),
                ),
                (
                    "subject_token_type",
                    "urn:ietf:params:oauth:token-type:jwt".into(),
                ),
                ("subject_token", token.clone()),
            ],
            writes: true,
            ..Request::public_get("/auth/federated/token")
        };
        let asked = Instant::now();
        match transport.send(&request).await {
            Ok(Response::Value(reply)) if !reply.text("access_token").is_empty() => {
                let seconds = u64::try_from(reply.number("expires_in")).unwrap_or(0);
                let lifetime = Duration::from_secs(seconds).min(LONGEST);
                Ok(Some(Self::new(
                    reply.text("access_token").into(),
                    asked,
                    lifetime,
                )))
            }
            Ok(_) => Err(Error::new(
                Fault::Unreadable,
                "Arcane's answer holds no token.",
            )),
            Err(error) if error.status() == Some(400) => Ok(None),
            // Whoever answered may have quoted the token.
            Err(error) => Err(error.said("")),
        }
    }

    fn new(token: SecretString, began: Instant, lifetime: Duration) -> Self {
        Self(Arc::new(Terms {
            token,
            lifetime,
            end: began + lifetime,
            successor: watch::Sender::default(),
        }))
    }

    /// Whether it is time for the caller to bring a new token.
    pub fn is_due(&self) -> bool {
        self.left() <= self.0.lifetime / 2
    }

    /// Whether it ran out so long ago that no work waits for a successor any more.
    pub fn is_abandoned(&self) -> bool {
        Instant::now() > self.0.end + PATIENCE
    }

    /// Lets the work that runs on this lease go on with another.
    pub fn pass_to(&self, successor: &Self) {
        self.0.successor.send_replace(Some(successor.clone()));
    }

    /// Succeeds once a third of a token's time is left, and waits for a successor if need be.
    pub async fn require_ample(&self) -> Result<()> {
        let is_ample = |lease: &Self| lease.left() > lease.0.lifetime / 3;
        match self.first(is_ample, |_| Instant::now() + PATIENCE).await {
            Some(_) => Ok(()),
            None => Err(not_renewed(
                "The sign-in would run out before the work could end",
            )),
        }
    }

    /// The `Authorization` header for a request that is sent now.
    pub(crate) async fn bearer(&self) -> Result<String> {
        let give_up_at = |lease: &Self| lease.0.end + PATIENCE;
        match self.first(|lease| lease.left() > MARGIN, give_up_at).await {
            Some(lease) => Ok(format!("Bearer {}", lease.0.token.expose_secret())),
            None => Err(not_renewed("The sign-in ran out during the work")),
        }
    }

    /// The first in the line of succession that `will_do`.
    async fn first(
        &self,
        will_do: impl Fn(&Self) -> bool,
        give_up_at: impl Fn(&Self) -> Instant,
    ) -> Option<Self> {
        let mut lease = self.clone();
        while !will_do(&lease) {
            let mut successor = lease.0.successor.subscribe();
            let arrival = timeout_at(give_up_at(&lease), successor.wait_for(Option::is_some));
            lease = arrival.await.ok()?.ok()?.clone()?;
        }
        Some(lease)
    }

    fn left(&self) -> Duration {
        self.0.end.saturating_duration_since(Instant::now())
    }
}

fn not_renewed(cause: &str) -> Error {
    Error::new(Fault::Credential, format!("{cause}, and the client did not renew it.")).hint(
        "Make the call again and follow it to its end. A longer token lifetime in Arcane's federated credential leaves more time.",
    )
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn lease(token: &str) -> Lease {
        Lease::new(token.into(), Instant::now(), 15 * MINUTE)
    }

    #[tokio::test(start_paused = true)]
    async fn work_keeps_its_own_token_while_that_lasts_and_then_takes_a_successors() {
        let first = lease("first");
        sleep(8 * MINUTE).await;
        assert!(first.is_due());
        let second = lease("second");
        first.pass_to(&second);
        assert_eq!(first.bearer().await.unwrap(), "Bearer first");
        sleep(8 * MINUTE).await;
        second.pass_to(&lease("third"));
        assert_eq!(first.bearer().await.unwrap(), "Bearer second");
        sleep(8 * MINUTE).await;
        assert_eq!(first.bearer().await.unwrap(), "Bearer third");
    }

    #[tokio::test(start_paused = true)]
    async fn work_waits_once_for_a_successor_that_is_late() {
        let (renewed, abandoned) = (lease("first"), lease("other"));
        sleep(15 * MINUTE).await;
        let renew = async {
            sleep(MINUTE).await;
            renewed.pass_to(&lease("second"));
        };
        assert_eq!(
            tokio::join!(renewed.bearer(), renew).0.unwrap(),
            "Bearer second"
        );

        assert!(abandoned.bearer().await.is_err());
        let gave_up = Instant::now();
        assert!(abandoned.bearer().await.is_err());
        assert_eq!(Instant::now(), gave_up);
    }

    #[tokio::test(start_paused = true)]
    async fn what_cannot_be_left_half_done_needs_a_third_of_a_tokens_time() {
        let first = lease("first");
        sleep(9 * MINUTE).await;
        assert!(first.require_ample().await.is_ok());
        sleep(2 * MINUTE).await;
        assert!(first.require_ample().await.is_err());
        first.pass_to(&lease("second"));
        assert!(first.require_ample().await.is_ok());
    }
}
