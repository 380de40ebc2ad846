//! Checks a call's arguments against the action's signature.

use serde_json::Value;

use crate::coerce::coerce;
use crate::{Action, Effect, Kind, Param, Place, Schema};
use arcane_common::json::{Json, Object};
use arcane_common::text::closest;
use arcane_common::text::shorten;
use arcane_common::{Error, Result};

const MAX_FIELDS: f64 = 100.0;
const MAX_FIELD_CHARS: f64 = 200.0;

/// Who wrote the arguments.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    Caller,
    /// One of our workflows, which may set hidden parameters.
    Workflow,
}

/// The arguments that every action takes.
#[derive(Debug, Default)]
pub struct Common {
    pub shape: Shape,
    pub reveal: bool,
    /// `confirm` among the parameters, where models often put it.
    pub confirm: bool,
}

/// What the caller wants to see of the result.
#[derive(Debug, Default, Clone)]
pub struct Shape {
    pub full: bool,
    pub fields: Vec<String>,
    /// Our own paging, for lists that Arcane gives whole.
    pub skip: usize,
    pub take: Option<usize>,
}

impl Shape {
    pub fn is_summary(&self) -> bool {
        !self.full && self.fields.is_empty()
    }

    /// Whether nothing is picked or left out.
    pub fn is_all(&self) -> bool {
        self.full && self.fields.is_empty() && self.skip == 0 && self.take.is_none()
    }
}

pub fn take_common(action: &Action, given: &mut Object) -> Result<Common> {
    let mut take = |name: &str, schema: fn() -> Schema| match given.shift_remove(name) {
        None | Some(Value::Null) => Ok(Value::Null),
        Some(value) if schema().is_left_blank(&value) => Ok(Value::Null),
        Some(value) => {
            coerce(value, &schema(), name, false).map_err(|problem| wrong(action, &problem))
        }
    };
    let (boolean, integer) = (|| Schema::of(Kind::Boolean), || Schema::of(Kind::Integer));
    let paths = || Schema {
        splits_at_commas: true,
        most: Some(MAX_FIELDS),
        inner: Some(Box::new(Schema {
            most: Some(MAX_FIELD_CHARS),
            ..Schema::of(Kind::String)
        })),
        ..Schema::of(Kind::Array)
    };
    let detail = || Schema {
        choices: vec!["summary".into(), "full".into()],
        ..Schema::of(Kind::String)
    };
    let mut common = Common {
        reveal: take("reveal", boolean)? == true,
        confirm: take("confirm", boolean)? == true,
        shape: Shape {
            fields: take("fields", paths)?
                .texts("")
                .into_iter()
                .map(str::to_owned)
                .collect(),
            full: take("detail", detail)? == "full",
            ..Shape::default()
        },
    };
    // Where Arcane does not page a list, we do.
    let signature = action.signature();
    if action.effect() == Effect::Read
        && signature.get("start").is_none()
        && signature.others.is_none()
    {
        let count = |value: Value| value.as_u64().and_then(|count| usize::try_from(count).ok());
        common.shape.skip = count(take("start", integer)?).unwrap_or(0);
        if signature.get("limit").is_none() {
            common.shape.take = count(take("limit", integer)?).filter(|limit| *limit > 0);
        }
    }
    Ok(common)
}

/// The arguments coerced, checked and completed with their defaults.
pub fn validate(action: &Action, given: Object, author: Author) -> Result<Object> {
    let signature = action.signature();
    let is_patch = action.entry().merge.is_some();
    let mut arguments = Object::new();
    for (name, value) in given {
        match signature
            .get(&name)
            .filter(|param| !param.hidden || author == Author::Workflow)
        {
            Some(param) if is_absent(param, &value) => {}
            Some(param) => {
                let value = coerce(value, &param.schema, &name, is_patch)
                    .map_err(|problem| wrong(action, &problem))?;
                arguments.insert(name, value);
            }
            None if signature.others.is_some() && !is_taken(action, &name) => {
                arguments.insert(name, value);
            }

            None => return Err(unknown(action, &name)),
        }
    }
    for param in &signature.params {
        if let Some(default) = &param.default {
            arguments
                .entry(&param.name)
                .or_insert_with(|| default.clone());
        }
    }
    match signature
        .required()
        .find(|name| !arguments.contains_key(*name))
    {
        Some(name) => Err(wrong(action, &format!("`{name}` is missing"))),
        None => Ok(arguments),
    }
}

/// Refuses a value that could steer a request to another route.
pub fn check_identifier(name: &str, value: &str, slashes: bool) -> Result<()> {
    let problem = if value.trim().is_empty() {
        "must not be empty"
    } else if value
        .split('/')
        .any(|segment| matches!(segment.trim(), "." | ".."))
    {
        "must not be or hold `.` or `..` as a path segment"
    } else if value
        .chars()
        .any(|c| "?#%\\".contains(c) || c.is_control() || (c == '/' && !slashes))
    {
        "must not hold /, \\, ?, #, % or control characters"
    } else {
        return Ok(());
    };
    Err(Error::bad_call(format!("`{name}` {problem}.")).hint("Give one name or ID."))
}

/// Whether a name means something already. Arcane matches names in any case, so `Force` would pass for `force`.
fn is_taken(action: &Action, name: &str) -> bool {
    let declared = action
        .signature()
        .params
        .iter()
        .flat_map(|param| [param.name.as_str(), &param.wire]);
    let is_declared = declared
        .chain(action.entry().hide.iter().map(String::as_str))
        .chain(["action"])
        .any(|known| known.eq_ignore_ascii_case(name));
    let is_misspelt = |known: &str| known != name && known.eq_ignore_ascii_case(name);
    is_declared
        || action
            .destructive_if()
            .any(|condition| is_misspelt(condition.param()))
}

/// Forms leave what was not filled in as null or as an empty string.
fn is_absent(param: &Param, value: &Value) -> bool {
    let is_filter = matches!(param.place, Place::Query | Place::RepeatedQuery);
    value.is_null() || (is_filter && *value == "") || param.schema.is_left_blank(value)
}

fn unknown(action: &Action, name: &str) -> Error {
    let signature = action.signature();
    // `id` and `name` are most often meant as the action's object.
    let subject = signature
        .visible()
        .filter(|param| param.required && param.is_identifier())
        .last();
    let nearest = match subject {
        Some(subject) if ["id", "name"].contains(&name) => vec![subject.name.as_str()],
        _ => closest(
            name,
            signature
                .visible()
                .map(|param| param.name.as_str())
                .chain(["fields", "detail", "reveal"]),
            1,
        ),
    };
    wrong(
        action,
        &format!(
            "there is no parameter {:?}; the nearest is `{}`",
            shorten(name, 60),
            nearest.join("")
        ),
    )
}

fn wrong(action: &Action, problem: &str) -> Error {
    let parameters = shorten(&action.signature().sketch(), 1_500);
    Error::bad_call(format!("In `{}`, {problem}.", action.id()))
        .hint(format!("Its parameters are {{{parameters}}}."))
}
