//! The exit gate. Every result, error, progress report and question passes it on its way out.
//!
//! Inside the engine all data is real. Arcane's replies are masked here by position, and text that was
//! marked [`Untrusted`] loses every secret that the call has met.

mod budget;
mod invisible;
mod outcome;
mod render;
mod screen;
mod shape;

use std::cell::LazyCell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use arcane_catalog::Action;
use arcane_common::json::{Json, object, to_object};
use arcane_common::text::{shorten, strip_escapes, without_escapes};
use arcane_common::{Error, Object, UNTRUSTED_KEY, Untrusted, lock};
use arcane_secrets::{Known, Scrubber};
pub(crate) use budget::fit;
pub(crate) use invisible::{make_visible, visible};
use outcome::CLEARED_KEY;
pub use outcome::{CallResult, Cleared, Failure, Outcome};
pub use render::{aligned, markdown};
pub use screen::Screen;
use serde::Serialize;
use serde_json::Value;
pub use shape::Extent;
pub(crate) use shape::{HOST_COLUMN, shape};

const MAX_QUOTE_CHARS: usize = 2_000;

#[derive(Default)]
pub(crate) struct Gate {
    /// The secrets that the call has met, which free text must not repeat.
    known: Mutex<Known>,
    shows_secrets: AtomicBool,
}

impl Gate {
    /// Lets secrets pass from now on: the operator allows it, or a reveal has been confirmed.
    pub fn show_secrets(&self) {
        self.shows_secrets.store(true, Ordering::Relaxed);
    }

    pub fn shows_secrets(&self) -> bool {
        self.shows_secrets.load(Ordering::Relaxed)
    }

    pub fn screen(&self) -> Screen<'_> {
        Screen::new(&self.known, self.shows_secrets())
    }

    /// Learns the secrets in a reply that is not itself passed on.
    pub fn learn_reply(&self, action: &Action, reply: &Value) {
        let reply = without_any_escapes(reply.clone());
        arcane_secrets::learn_reply(action.operation_id(), reply, &mut lock(&self.known));
    }

    /// Learns the secrets in the arguments of a request, which an error can quote.
    pub fn learn_arguments(&self, arguments: Value) {
        arcane_secrets::learn_request(arguments, &mut lock(&self.known));
    }

    /// Masks the arguments or the body of a request, and learns their secrets: an error can quote them.
    pub fn mask_arguments(&self, mut arguments: Value) -> Value {
        arcane_secrets::mask_request(&mut arguments, &mut lock(&self.known));
        arguments
    }

    /// One of Arcane's replies, as the caller may see it.
    pub fn reply(&self, action: &Action, mut reply: Value) -> Value {
        if self.shows_secrets() {
            return reply;
        }
        let pointers = action
            .entry()
            .creates
            .iter()
            .map(|path| format!("/{}", path.replace('.', "/")));
        let created: Vec<_> = pointers
            .filter_map(|pointer| Some((reply.pointer(&pointer)?.clone(), pointer)))
            .collect();
        reply = without_any_escapes(reply);
        arcane_secrets::mask_reply(action.operation_id(), &mut reply, &mut lock(&self.known));
        for (secret, pointer) in created {
            if let Some(place) = reply.pointer_mut(&pointer) {
                *place = secret;
            }
        }
        reply
    }

    /// Something that we have put together, as the caller may see it.
    pub fn own(&self, made: impl Serialize) -> Value {
        self.own_value(serde_json::to_value(made).unwrap_or_default())
    }

    pub fn own_value(&self, mut value: Value) -> Value {
        let scrubber = LazyCell::new(|| lock(&self.known).scrubber());
        clear(
            &mut value,
            (!self.shows_secrets()).then_some(&|| &*scrubber),
        );
        value
    }

    /// Text that is scrubbed even for a caller who may see secrets, because nobody asked to see it.
    pub fn quote(&self, text: &Untrusted) -> String {
        // Escapes go first, because one in the middle of a secret would hide it from the scrubber.
        lock(&self.known)
            .scrubber()
            .text(&without_escapes(text.unscrubbed()))
            .into_owned()
    }

    /// An error as the caller may see it, in at most `max_chars`.
    pub fn failure(&self, mut error: Error, max_chars: Option<usize>) -> Failure {
        let details = to_object(self.own(error.take_details()));
        let own_words = |text: &str| self.own(text).text("").to_owned();
        let quote = match error.quote() {
            quote if quote.is_empty() => String::new(),
            quote => shorten(&self.quote(quote), MAX_QUOTE_CHARS),
        };
        let texts = [
            own_words(error.message()),
            quote,
            own_words(error.next_step()),
        ];
        Failure::new(&error, texts, details, max_chars.unwrap_or(usize::MAX))
    }
}

/// An escape in the middle of a secret would hide it from the masks, and be stripped later.
fn without_any_escapes(mut reply: Value) -> Value {
    reply.as_object_mut().into_iter().for_each(strip_escapes);
    reply
}

/// For an error that arose outside any call, and so can hold no secret of one.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Gate::default().failure(error, None)
    }
}

/// Scrubs what is marked as untrusted. Any other string is a name or our own words, and loses only the
/// credentials of a URL: scrubbed, a project whose password is its own name could never be named.
fn clear<'s>(value: &mut Value, scrubber: Option<&dyn Fn() -> &'s Scrubber>) {
    match value {
        Value::String(text) => {
            *text = without_escapes(text).into_owned();
            if scrubber.is_some() {
                arcane_secrets::mask_urls(text);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| clear(item, scrubber)),
        Value::Object(members) => {
            if let Some(cleared) = members.swap_remove(CLEARED_KEY) {
                *value = cleared;
            } else if let Some(marked) = members.swap_remove(UNTRUSTED_KEY) {
                *value = scrubbed(marked, scrubber.map(|scrubber| scrubber()));
            } else {
                members
                    .values_mut()
                    .for_each(|member| clear(member, scrubber));
            }
        }
        _ => {}
    }
}

fn scrubbed(marked: Value, scrubber: Option<&Scrubber>) -> Value {
    let (mut content, max_chars): (Value, Option<usize>) =
        serde_json::from_value(marked).unwrap_or_default();
    clear(&mut content, None);
    if let Some(scrubber) = scrubber {
        scrubber.value(&mut content);
    }
    match (content.as_str(), max_chars) {
        (Some(text), Some(max_chars)) => shorten(text, max_chars).into(),
        _ => content,
    }
}

/// A reply as a resource shows it. `arguments` are those that would give the whole value.
pub(crate) fn redacted(action: &Action, reply: Value, arguments: Object) -> Value {
    let mut reply = without_any_escapes(reply);
    let paths = arcane_secrets::redact_resource(action.operation_id(), action.id(), &mut reply);
    if !paths.is_empty() {
        let mut arguments = arguments;
        arguments.extend(object(
            serde_json::json!({"detail": "full", "reveal": true}),
        ));
        reply["_redacted"] =
            serde_json::json!({"fullValue": action.id(), "arguments": arguments, "paths": paths});
    }
    reply
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn gate_that_has_met(secret: &str) -> Gate {
        let gate = Gate::default();
        gate.mask_arguments(json!({"password": secret}));
        gate
    }

    #[test]
    fn untrusted_text_loses_a_known_secret_and_a_name_that_equals_it_stays() {
        let made = json!({"name": "photoprism", "said": [Untrusted::new("bad password photo\x1b[1mprism")]});
        let expected =
            json!({"name": "photoprism", "said": ["bad password [redacted: needs reveal]"]});
        assert_eq!(gate_that_has_met("photoprism").own(made), expected);
    }

    #[test]
    fn text_is_shortened_only_after_it_has_been_scrubbed() {
        let text = Untrusted::new("key correct-horse").at_most(10);
        assert_eq!(gate_that_has_met("correct-horse").own(text), "key [redac…");
    }

    #[test]
    fn the_quote_and_the_details_of_an_error_are_scrubbed() {
        let inner = Error::refused("It failed.").said("no correct-horse");
        let error = inner
            .clone()
            .details(json!({"inner": inner.cause()}))
            .hint("See https://me:pw@host/.");
        let expected = json!({
            "error": "It failed: no [redacted: needs reveal]",
            "inner": "It failed: no [redacted: needs reveal]",
            "hint": "See https://[redacted: needs reveal]@host/.",
            "fault": "refused",
        });
        assert_eq!(
            json!(
                gate_that_has_met("correct-horse")
                    .failure(error, None)
                    .to_object()
            ),
            expected
        );
    }
}
