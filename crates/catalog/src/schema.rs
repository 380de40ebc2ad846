//! The part of JSON Schema that we check and publish.
//!
//! Whatever else a document uses is read as "any value" and left for Arcane to judge.

use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::document::Components;
use arcane_common::json::Json;
use arcane_common::text::shorten;

const MAX_DEPTH: usize = 8;
/// These two bound the work on documents whose references multiply.
const MAX_NODES: usize = 2_000;
const MAX_REFERRED_BYTES: usize = 256 << 10;
const MAX_DESCRIPTION_CHARS: usize = 240;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Any,
    String,
    Integer,
    Number,
    Boolean,
    Array,
    Object,
}

#[derive(Debug, Default, Clone)]
pub struct Schema {
    pub kind: Kind,
    pub nullable: bool,
    /// File contents, which no JSON argument can carry.
    pub binary: bool,
    /// A list of names, which can therefore be given as `web, db`. Paths and values may hold commas.
    pub splits_at_commas: bool,
    pub description: String,
    pub choices: Vec<Value>,
    /// Bounds on a number, or on the length of a string or a list.
    pub least: Option<f64>,
    pub most: Option<f64>,
    /// The schema of a list's items, or of the members that `properties` does not name.
    pub inner: Option<Box<Schema>>,
    pub properties: IndexMap<String, Schema>,
    pub required: Vec<String>,
    /// Members outside `properties` are refused.
    pub closed: bool,
}

impl Kind {
    const NAMED: [Self; 6] = [
        Self::String,
        Self::Integer,
        Self::Number,
        Self::Boolean,
        Self::Array,
        Self::Object,
    ];

    /// The name in JSON Schema. Clients refuse untyped schemas, and Arcane's untyped values are objects.
    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Integer => "integer",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::Array => "array",
            Self::Object | Self::Any => "object",
        }
    }
}

impl Schema {
    pub fn of(kind: Kind) -> Self {
        Self {
            kind,
            ..Self::default()
        }
    }

    pub(crate) fn read(source: &Value, components: &Components) -> Self {
        Reader {
            components,
            nodes: 0,
            referred_bytes: 0,
        }
        .read(source, 0)
    }

    /// The schema in the subset that every client takes: one type for each node, nothing by reference.
    pub fn portable(&self) -> Value {
        let mut schema = json!({"type": self.kind.name()});
        if !self.description.is_empty() {
            schema["description"] = self.description.as_str().into();
        }
        if !self.choices.is_empty() && self.kind == Kind::String {
            schema["enum"] = self.choices.clone().into();
        }
        let inner = self
            .inner
            .as_deref()
            .filter(|inner| inner.kind != Kind::Any)
            .map(Self::portable);
        match self.kind {
            Kind::Array => schema["items"] = inner.unwrap_or_else(|| Self::default().portable()),
            Kind::Object | Kind::Any => {
                let properties = self
                    .properties
                    .iter()
                    .map(|(name, schema)| (name.clone(), schema.portable()));
                schema["properties"] = properties.collect();
                if !self.required.is_empty() {
                    schema["required"] = self.required.clone().into();
                }
                if !self.closed {
                    schema["additionalProperties"] = inner.unwrap_or(Value::Bool(true));
                }
            }
            _ => {}
        }
        schema
    }

    /// The type in a few characters: `integer`, `string[]`, `a|b` or `{name, size}`.
    pub fn sketch(&self) -> String {
        match (self.kind, &self.inner) {
            _ if !self.choices.is_empty() => self
                .choices
                .iter()
                .map(arcane_common::json::plain)
                .collect::<Vec<_>>()
                .join("|"),
            (Kind::Array, Some(item)) if item.choices.is_empty() => format!("{}[]", item.sketch()),
            (Kind::Array, Some(item)) => format!("({})[]", item.sketch()),
            (Kind::Object, _) if (1..=6).contains(&self.properties.len()) => {
                format!(
                    "{{{}}}",
                    self.properties
                        .keys()
                        .map(String::as_str)
                        .collect::<Vec<_>>()
                        .join(", ")
                )
            }
            (kind, _) => kind.name().to_owned(),
        }
    }

    /// Whether `value` is the empty text that a form leaves in a field, where no such text can be meant.
    pub(crate) fn is_left_blank(&self, value: &Value) -> bool {
        *value == ""
            && match self.kind {
                Kind::Integer | Kind::Number | Kind::Boolean | Kind::Object => true,
                Kind::String => !self.choices.is_empty() && !self.choices.contains(value),
                Kind::Array | Kind::Any => false,
            }
    }

    /// What stands for "nothing" in a field that Arcane insists on.
    pub fn empty_value(&self) -> Value {
        match self.kind {
            _ if self.nullable => Value::Null,
            Kind::String => json!(""),
            Kind::Integer | Kind::Number => json!(0),
            Kind::Boolean => json!(false),
            Kind::Array => json!([]),
            Kind::Object | Kind::Any => json!({}),
        }
    }
}

struct Reader<'d> {
    components: &'d Components,
    nodes: usize,
    referred_bytes: usize,
}

impl Reader<'_> {
    fn read(&mut self, source: &Value, depth: usize) -> Schema {
        self.nodes += 1;
        self.referred_bytes += self.components.text_of(source).map_or(0, str::len);
        // A reference takes a level of its own, which is what ends a cycle.
        if depth > 2 * MAX_DEPTH
            || self.nodes > MAX_NODES
            || self.referred_bytes > MAX_REFERRED_BYTES
        {
            return Schema::default();
        }
        let description = shorten(source.text("description"), MAX_DESCRIPTION_CHARS);
        if let Some(target) = self.components.target(source) {
            return Schema {
                description,
                ..self.read(&target, depth + 1)
            };
        }

        let mut types = source["type"]
            .as_str()
            .map_or_else(|| source.texts("type"), |name| vec![name]);
        let nullable = types.contains(&"null") || source.flag("nullable");
        types.retain(|name| *name != "null");
        let kind = match types[..] {
            [name] => Kind::NAMED
                .into_iter()
                .find(|kind| kind.name() == name)
                .unwrap_or_default(),
            [] if source["properties"].is_object() => Kind::Object,
            _ => Kind::Any,
        };
        let bound = |keys: [&str; 3]| keys.iter().find_map(|key| source[*key].as_f64());
        let inner = [&source["items"], &source["additionalProperties"]]
            .into_iter()
            .find(|inner| inner.is_object());
        let inner = inner.map(|inner| Box::new(self.read(inner, depth + 1)));
        let members = source["properties"].as_object().into_iter().flatten();
        let properties: IndexMap<String, Schema> = members
            .filter(|(name, member)| *name != "$schema" && !member.flag("readOnly"))
            .map(|(name, member)| (name.clone(), self.read(member, depth + 1)))
            .collect();
        let required = source
            .texts("required")
            .into_iter()
            .filter(|name| properties.contains_key(*name));
        Schema {
            kind,
            nullable,
            binary: source["format"] == "binary"
                || inner.as_ref().is_some_and(|inner| inner.binary),
            splits_at_commas: false,
            description,
            choices: source
                .list("enum")
                .iter()
                .filter(|choice| !choice.is_null())
                .cloned()
                .collect(),
            least: bound(["minimum", "minLength", "minItems"]),
            most: bound(["maximum", "maxLength", "maxItems"]),
            inner,
            required: required.map(str::to_owned).collect(),
            properties,
            closed: source["additionalProperties"] == false,
        }
    }
}
