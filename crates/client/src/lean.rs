//! Parses a list reply without building what its result would drop. For a summary of containers that is
//! nine tenths of it, and building a tree costs far more than skipping text.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use arcane_common::json::Object;

use crate::Request;

const WHOLE: &[&str] = &[""];

/// The reply, with only what the request wants of the items under `data`. If that is more than
/// `max_values`, the error is one of data, not of syntax.
pub(crate) fn parse(
    body: &[u8],
    request: &Request,
    max_values: usize,
) -> serde_json::Result<Value> {
    let paths: Vec<&str> = request.item_paths.iter().map(String::as_str).collect();
    let enough = request.enough_values.unwrap_or(max_values);
    let mut parser = serde_json::Deserializer::from_slice(body);
    let reply = Keep {
        paths: if paths.is_empty() { WHOLE } else { &paths },
        is_envelope: true,
        room_to_spare: max_values.saturating_sub(enough),
        room: &Cell::new(max_values),
    }
    .deserialize(&mut parser)?;
    parser.end().map(|()| reply)
}

#[derive(Clone, Copy)]
struct Keep<'p> {
    paths: &'p [&'p str],
    is_envelope: bool,
    /// How many more values may be built.
    room: &'p Cell<usize>,
    /// With less room than this, the rest of the list at hand is passed over.
    room_to_spare: usize,
}

/// A member's name, borrowed from the text unless it holds an escape.
#[derive(Deserialize)]
struct Name<'t>(#[serde(borrow)] Cow<'t, str>);

impl<'t> DeserializeSeed<'t> for Keep<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'t>>(self, parser: D) -> Result<Value, D::Error> {
        self.room.set(
            self.room
                .get()
                .checked_sub(1)
                .ok_or_else(|| D::Error::custom("too many values"))?,
        );
        // A path has ended here, or picks an item by its index.
        let is_whole = self
            .paths
            .iter()
            .any(|path| path.is_empty() || path.starts_with(|c: char| c.is_ascii_digit()));
        parser.deserialize_any(if is_whole {
            Keep {
                paths: WHOLE,
                ..self
            }
        } else {
            self
        })
    }
}

/// A scalar where the paths expect more is kept as it is.
macro_rules! keep_scalars {
    ($($method:ident: $type:ty),*) => {
        $(fn $method<E>(self, scalar: $type) -> Result<Value, E> {
            Ok(scalar.into())
        })*
    };
}

impl<'t> Visitor<'t> for Keep<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_map<M: MapAccess<'t>>(self, mut members: M) -> Result<Value, M::Error> {
        let (mut kept, is_whole) = (Object::new(), self.paths == WHOLE);
        while let Some(Name(name)) = members.next_key()? {
            let below = |path: &&'_ str| {
                path.strip_prefix(&*name)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            };
            let paths: Cow<[&str]> = match (self.is_envelope, &*name) {
                _ if is_whole => WHOLE.into(),
                (true, "data") => self.paths.into(),
                (true, _) => WHOLE.into(),
                (false, _) => self
                    .paths
                    .iter()
                    .copied()
                    .filter(below)
                    .map(|path| path[name.len()..].trim_start_matches('.'))
                    .collect(),
            };
            if paths.is_empty() {
                members.next_value::<IgnoredAny>()?;
            } else {
                let is_data = self.is_envelope && name == "data";
                kept.insert(
                    name.into_owned(),
                    members.next_value_seed(Keep {
                        paths: &paths,
                        is_envelope: false,
                        room_to_spare: if is_data { self.room_to_spare } else { 0 },
                        ..self
                    })?,
                );
            }
        }
        Ok(kept.into())
    }

    fn visit_seq<S: SeqAccess<'t>>(self, mut items: S) -> Result<Value, S::Error> {
        let (mut kept, inner) = (
            Vec::new(),
            Keep {
                room_to_spare: 0,
                ..self
            },
        );
        while self.room.get() >= self.room_to_spare {
            match items.next_element_seed(inner)? {
                Some(item) => kept.push(item),
                None => return Ok(kept.into()),
            }
        }
        while items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(kept.into())
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    keep_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::Request;

    fn wanting(paths: &[&str]) -> Request {
        Request {
            item_paths: paths.iter().copied().map(str::to_owned).collect(),
            ..Request::default()
        }
    }

    #[test]
    fn a_list_ends_with_the_whole_item_that_has_brought_enough_values() {
        let item = json!({"ports": [1, 2, 3]});
        let reply = json!({"data": [item, item, item], "more": [1, 2]}).to_string();
        let request = Request {
            enough_values: Some(8),
            ..Request::default()
        };
        assert_eq!(
            super::parse(reply.as_bytes(), &request, 100).unwrap(),
            json!({"data": [item, item], "more": [1, 2]})
        );
    }

    #[test]
    fn only_the_paths_are_left_of_each_item_and_all_of_the_envelope() {
        let item = json!({"names": ["web"], "name\"s": 1, "labels": {"a.b": "kept", "a.b.c": "no", "a": "?"}, "by": [{"n": 1, "m": 2}], "big": {}});
        let reply = json!({"data": [item, {"labels": null}], "counts": {"all": 2}});
        let lean = super::parse(
            reply.to_string().as_bytes(),
            &wanting(&["names.0", "labels.a.b", "by.n"]),
            100,
        )
        .unwrap();
        let kept = json!({"names": ["web"], "labels": {"a.b": "kept", "a": "?"}, "by": [{"n": 1}]});
        assert_eq!(
            lean,
            json!({"data": [kept, {"labels": null}], "counts": {"all": 2}})
        );
        assert!(super::parse(b"{\"data\": [{\"big\": [1,", &wanting(&["id"]), 100).is_err());
    }

    #[test]
    fn only_the_values_that_are_kept_count_against_the_limit() {
        let reply = json!({"data": [{"small": 1, "big": {"list": vec![0; 100]}}]}).to_string();
        let parse = |path: &str| super::parse(reply.as_bytes(), &wanting(&[path]), 50);
        assert_eq!(parse("small").unwrap(), json!({"data": [{"small": 1}]}));
        assert!(parse("big").unwrap_err().is_data());
    }
}
