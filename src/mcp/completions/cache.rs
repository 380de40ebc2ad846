//! Keeps each list for a moment, so that typing asks Arcane once and not at every key.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arcane_common::Object;
use arcane_engine::{Call, CallOptions, Form, Origin, Session, Unattended};

use super::candidates::{Candidate, Source};

/// How long a list, or the failure to get it, is kept after it has come.
const LIFETIME: Duration = Duration::from_secs(5);

/// A completion that takes longer is of no use to someone who is typing.
const PATIENCE: Duration = Duration::from_secs(10);

type Lists = moka::future::Cache<Key, Arc<[Candidate]>>;

/// The lists of all principals. It is built on first use, since most clients never ask for a completion.
#[derive(Default)]
pub struct Cache(OnceLock<Lists>);

#[derive(PartialEq, Eq, Hash)]
struct Key {
    principal_id: String,
    source: Source,
    params: Object,
}

impl Cache {
    pub async fn get(&self, session: &Session, source: Source, params: Object) -> Arc<[Candidate]> {
        let Some(action) = source.action() else {
            return source.candidates(&Object::new()).into();
        };
        let lists = self
            .0
            .get_or_init(|| Lists::builder().time_to_live(LIFETIME).build())
            .clone();
        let key = Key {
            principal_id: session.principal_id().to_owned(),
            source,
            params: params.clone(),
        };
        let list = fetch(session.clone(), source, action, params);
        // In a task of its own, the call still serves the next request if this one is cancelled.
        tokio::spawn(async move { lists.get_with(key, Box::pin(list)).await })
            .await
            .unwrap_or_default()
    }
}

/// A failure gives an empty list, which is kept like any other.
async fn fetch(session: Session, source: Source, action: &str, params: Object) -> Arc<[Candidate]> {
    let origin = Origin {
        message: "completion",
        surface: "completion",
        tool: "completion/complete".to_owned(),
    };
    let usual = CallOptions::unhurried(session.config());
    let options = CallOptions {
        deadline: usual.deadline.min(PATIENCE),
        form: Form::Whole,
        // The request for the completion has been counted.
        is_rate_limited: false,
        suggests_names: false,
        ..usual
    };
    let call = Call {
        action: action.to_owned(),
        params,
        confirm: false,
        options,
        origin,
    };
    let reply = session.call(call, &Unattended).await;
    reply
        .map(|reply| source.candidates(&reply.value).into())
        .unwrap_or_default()
}
