//! A deserializer that gives a view made-up values of the types in a schema, and notes what it asks for.

use std::cell::RefCell;

use arcane_common::Json;
use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_json::Value;

/// Some views parse a string as a time, and no other minds one.
const TEXT: &str = "2026-01-01T00:00:00Z";

/// The dotted paths of the members that a view has asked for.
#[derive(Default)]
pub struct Notes {
    /// The schema has no such member.
    pub lacking: Vec<String>,
    /// The schema has it, and does not require it.
    pub optional: Vec<String>,
}

#[derive(Clone)]
pub struct Probe<'s> {
    /// The targets of references, by name.
    pub schemas: &'s Value,
    pub schema: &'s Value,
    pub path: String,
    /// The member that the view does not get, to see whether it can do without.
    pub withheld: Option<&'s str>,
    pub notes: &'s RefCell<Notes>,
    /// The view has asked for an option here.
    pub takes_null: bool,
}

impl<'s> Probe<'s> {
    fn below(&self, name: Option<&str>, schema: &'s Value) -> Self {
        let path = match name {
            Some(name) if self.path.is_empty() => name.to_owned(),
            Some(name) => format!("{}.{name}", self.path),
            None => self.path.clone(),
        };
        Self {
            schema,
            path,
            takes_null: false,
            ..*self
        }
    }

    /// The schema, if every value that it allows is of one of these types.
    fn expect(&self, wanted: &[&str]) -> Result<&'s Value, Error> {
        let schema = match self.schema.text("$ref").rsplit_once('/') {
            Some((_, name)) => &self.schemas[name],
            None => self.schema,
        };
        let types = schema["type"]
            .as_str()
            .map_or_else(|| schema.texts("type"), |one| vec![one]);
        let fits = |kind: &&str| wanted.contains(kind) || (*kind == "null" && self.takes_null);
        if types.is_empty() || !types.iter().all(fits) {
            return Err(Error::custom(format!(
                "`{}` is {types:?}, and the view takes {wanted:?}",
                self.path
            )));
        }
        Ok(schema)
    }
}

macro_rules! scalars {
    ($($method:ident: $types:expr => $visit:ident($value:expr);)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.expect(&$types)?;
            visitor.$visit($value)
        }
    )*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    scalars! {
        deserialize_bool: ["boolean"] => visit_bool(true);
        deserialize_i64: ["integer"] => visit_i64(1);
        deserialize_u64: ["integer"] => visit_u64(1);
        deserialize_f64: ["integer", "number"] => visit_f64(1.0);
        deserialize_str: ["string"] => visit_str(TEXT);
        deserialize_string: ["string"] => visit_str(TEXT);
    }

    /// A view that takes any value takes null. One of a type that is not handled here fails on it.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(Self {
            takes_null: true,
            ..self
        })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let choices = self.expect(&["string"])?.texts("enum");
        match choices.iter().find(|choice| !variants.contains(choice)) {
            Some(choice) => Err(Error::custom(format!(
                "`{}` can be {choice:?}, which the view does not know",
                self.path
            ))),
            None => visitor.visit_enum(variants[0].into_deserializer()),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let item = self.below(None, &self.expect(&["array"])?["items"]);
        visitor.visit_seq(SeqDeserializer::new([item].into_iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let member = self.below(None, &self.expect(&["object"])?["additionalProperties"]);
        visitor.visit_map(MapDeserializer::new([("any", member)].into_iter()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let schema = self.expect(&["object"])?;
        // Labels are a map in the schema, and a struct in the view.
        let of_any_name =
            Some(&schema["additionalProperties"]).filter(|any| any.get("type").is_some());
        let mut members = Vec::new();
        for name in names {
            let declared = schema["properties"].get(name).or(of_any_name);
            let member = self.below(Some(name), declared.unwrap_or(&Value::Null));
            if declared.is_none() {
                self.notes.borrow_mut().lacking.push(member.path);
            } else if self.withheld != Some(&member.path) {
                if !schema.texts("required").contains(name) {
                    self.notes.borrow_mut().optional.push(member.path.clone());
                }
                members.push((*name, member));
            }
        }
        visitor.visit_map(MapDeserializer::new(members.into_iter()))
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 u8 u16 u32 f32 char bytes byte_buf unit unit_struct newtype_struct tuple
        tuple_struct identifier ignored_any
    }
}

impl IntoDeserializer<'_> for Probe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
