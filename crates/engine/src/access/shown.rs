//! What a principal's previews have listed. `confirm: true` comes in a call of its own, and agrees to no more.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use arcane_common::lock;
use tokio::time::Instant;

/// How long a preview binds the call that follows it.
const LIFETIME: Duration = Duration::from_secs(3_600);

/// Lists of names, by topic.
#[derive(Default)]
pub(crate) struct Shown(Mutex<HashMap<String, (Instant, Vec<String>)>>);

impl Shown {
    pub fn get(&self, topic: &str) -> Option<Vec<String>> {
        let shown = lock(&self.0);
        let (when, names) = shown.get(topic)?;
        (when.elapsed() < LIFETIME).then(|| names.clone())
    }

    pub fn remember(&self, lists: &HashMap<String, Vec<String>>) {
        let mut shown = lock(&self.0);
        shown.retain(|_, (when, _)| when.elapsed() < LIFETIME);
        shown.extend(
            lists
                .iter()
                .map(|(topic, names)| (topic.clone(), (Instant::now(), names.clone()))),
        );
    }

    pub fn forget(&self, lists: &HashMap<String, Vec<String>>) {
        lock(&self.0).retain(|topic, _| !lists.contains_key(topic));
    }
}
