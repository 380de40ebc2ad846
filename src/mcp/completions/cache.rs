//! Keeps each list for a moment, so that typing asks Arcane once and not at every key.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use arcane_core::{Call, Object, Origin, Purpose, Session, Unattended};
use tokio::sync::watch;

use super::candidates::{Candidate, Source};

/// How long a list, or the failure to get it, is kept after it has come.
const LIFETIME: Duration = Duration::from_secs(5);

/// Empty while the call is under way.
type Slot = watch::Receiver<Option<(Instant, Arc<[Candidate]>)>>;

#[derive(Default)]
pub struct Cache(Mutex<HashMap<(Source, Object), Slot>>);

impl Cache {
    pub async fn get(&self, session: &Session, source: Source, params: Object) -> Arc<[Candidate]> {
        let Some(action) = source.action() else {
            return source.candidates(&Object::new()).into();
        };
        let mut slot = {
            let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            slots.retain(|_, slot| {
                slot.borrow()
                    .as_ref()
                    .map_or(slot.has_changed().is_ok(), |(came, _)| {
                        came.elapsed() < LIFETIME
                    })
            });
            slots
                .entry((source, params.clone()))
                .or_insert_with(|| fetch(session.clone(), source, action, params))
                .clone()
        };
        let filled = slot.wait_for(Option::is_some).await;
        filled
            .ok()
            .and_then(|filled| Some(Arc::clone(&filled.as_ref()?.1)))
            .unwrap_or_default()
    }
}

/// A task of its own, so that the call still serves the next request if this one is cancelled.
fn fetch(session: Session, source: Source, action: &str, params: Object) -> Slot {
    let origin = Origin {
        purpose: Purpose::Completion,
        surface: "completion",
        tool: "completion/complete".to_owned(),
    };
    let call = Call {
        action: action.to_owned(),
        params,
        confirm: false,
        origin,
    };
    let (filler, slot) = watch::channel(None);
    tokio::spawn(async move {
        let candidates = session
            .call(call, &Unattended)
            .await
            .map(|reply| source.candidates(&reply.value))
            .unwrap_or_default();
        filler.send_replace(Some((Instant::now(), candidates.into())));
    });
    slot
}
