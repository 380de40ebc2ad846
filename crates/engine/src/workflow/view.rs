//! Typed reads: an action together with the view that its reply is decoded into.

use std::marker::PhantomData;

use arcane_common::{Error, Fault, Result};
use serde::de::{self, DeserializeOwned, Deserializer, Visitor};
use serde_json::Value;

/// A read of one object.
pub struct Read<T> {
    pub action: &'static str,
    view: PhantomData<fn() -> T>,
}

/// A read of a whole list. A row holds no secret, so lists teach the gate nothing.
pub struct List<T> {
    pub action: &'static str,
    row: PhantomData<fn() -> T>,
}

impl<T> Read<T> {
    pub const fn new(action: &'static str) -> Self {
        Self {
            action,
            view: PhantomData,
        }
    }
}

impl<T> List<T> {
    pub const fn new(action: &'static str) -> Self {
        Self {
            action,
            row: PhantomData,
        }
    }
}

/// Decodes a reply. A member that the view requires and the reply lacks is an error, never an empty value.
pub(super) fn decode<T: DeserializeOwned>(action: &str, reply: &Value) -> Result<T> {
    serde_path_to_error::deserialize(reply).map_err(|error| {
        // Any other message of serde's quotes the value, which could be a secret.
        let problem = match error.inner().to_string() {
            missing if missing.starts_with("missing field") => missing,
            _ => "not of the expected form".to_owned(),
        };
        Error::new(Fault::Unreadable, format!("Arcane's reply to `{action}` cannot be read at `{}`: {problem}.", error.path()))
            .hint("This Arcane may be newer than this server, which does not guess. Look for an update of arcane-mcp.")
    })
}

/// The members that a view reads, so that a long list need not be parsed beyond them.
pub(super) fn members<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut members: &'static [&'static str] = &[];
    let _ = T::deserialize(MemberProbe(&mut members));
    members
}

/// Notes the members that a struct asks for, and gives it nothing.
struct MemberProbe<'m>(&'m mut &'static [&'static str]);

impl<'de> Deserializer<'de> for MemberProbe<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("only a probe"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        members: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = members;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
