//! The format of the action files in `actions/`: one file for each domain, one table for each action.
//!
//! An entry holds only what Arcane's OpenAPI document cannot tell. Method, path and schemas come from
//! the document when the entry is bound.

use std::fmt;
use std::sync::Arc;

use arcane_common::json::{Json, Object, parse_boolean, plain};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::document::Generation;
use crate::row::Column;

/// One file of `actions/`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Domain {
    /// What the domain covers, in one line.
    pub about: String,
    /// What else people call the domain's objects. Find counts these for every action in it.
    #[serde(default)]
    pub words: String,
    /// Its actions have moved from a host to Arcane as a whole, so a host that is named is ignored.
    #[serde(default)]
    pub ignores_host: bool,
    /// The entries by verb. An action's ID is `<file name>.<verb>`.
    pub actions: IndexMap<String, Arc<Entry>>,
}

/// What an action can do to a host.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    /// Changes nothing.
    Read,
    /// Changes something, loses nothing.
    Write,
    /// Can lose data, remove something, cut off access or take a service down.
    #[default]
    Destructive,
}

/// One action. Parameters go by our names everywhere except in the keys of `rename`.
#[derive(Debug, Default, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// One line that says what the action does.
    pub summary: String,
    /// Search words beyond those of the ID and the summary, as comma-separated phrases.
    #[serde(default)]
    pub words: String,
    pub effect: Effect,
    /// What a caller would otherwise get wrong.
    #[serde(default)]
    pub notes: String,
    /// The operations to bind to, the first that exists winning: `start-container`, or
    /// `container-action:start` for an `?action=` verb. `@2` or `@3` at the end limits an ID that
    /// changed its meaning to one generation of Arcane.
    #[serde(default)]
    pub op: Vec<OperationName>,
    /// The actions that come nearest on a version that lacks this one.
    #[serde(default)]
    pub instead: Vec<String>,

    /// Arcane's parameter names to ours. `path.`, `query.` or `body.` before a name settles a clash.
    #[serde(default)]
    pub rename: IndexMap<String, String>,
    /// Where several verbs share an operation, the query and body parameters that are this verb's.
    #[serde(default)]
    pub accepts: Vec<String>,
    /// Parameters that callers never see.
    #[serde(default)]
    pub hide: Vec<String>,
    /// Parameters that must be given although Arcane's document does not say so.
    #[serde(default)]
    pub require: Vec<String>,
    /// Values used when the caller gives none.
    #[serde(default)]
    pub defaults: Map<String, Value>,
    /// Schemas that describe the document's parameters or give their choices, and stand in where it leaves a body open.
    #[serde(default)]
    pub params: Map<String, Value>,
    /// Arcane requires body fields that mean nothing to most callers. Those not in `require` become
    /// optional, and are sent as null where that is allowed, else as the empty value of their type.
    #[serde(default)]
    pub fill: bool,
    /// Arguments that make the action destructive: `force` (given and not false) or `replicas=0`.
    #[serde(default)]
    pub destructive_if: Vec<Condition>,
    /// Arguments that make a destructive action a mere write, such as `dryRun`.
    #[serde(default)]
    pub harmless_if: Vec<Condition>,
    /// What the action does that nothing can take back, as the end of "It …": it hands over a host or a
    /// credential, or deletes data that no checkpoint holds. That is destructive, and is put to the user.
    pub irreversible: Option<String>,
    /// The arguments with which that is so. With none, it always is.
    #[serde(default)]
    pub irreversible_if: Vec<Condition>,
    /// The action is a write that a guard raises to destructive where it would hand over a host.
    #[serde(default)]
    pub may_hand_over: bool,

    /// The summary of one item: `state`, `name=names.0` or `size=sizeBytes|bytes`. The formats are
    /// `bytes`, `short` (12 characters of a hash), `time` (to the minute), `count`, `given` and `ports`.
    #[serde(default)]
    pub row: Vec<Column>,
    /// A summary is parsed from the `row` fields alone. Not for a row with free text, whose scrubbing
    /// needs the secrets in the rest of the item.
    #[serde(default)]
    pub lean: bool,
    /// Bulky members that only `detail: "full"` shows, for results without a `row`.
    #[serde(default)]
    pub omit: Vec<String>,
    /// The reply is a map of objects. They become a list, with each key as this member.
    pub keyed_by: Option<String>,
    /// The member that holds the list, on the versions that answer with an object around it.
    pub rows_in: Option<String>,
    /// The default order of a paged list: `name`, or `-createdAt` for descending.
    pub sort: Option<String>,
    /// Dotted paths of the secret that the action exists to create, which is therefore shown.
    #[serde(default)]
    pub creates: Vec<String>,
    /// Dotted paths at which Arcane reports a failure under HTTP 200.
    #[serde(default)]
    pub failures: Vec<String>,

    /// Arcane answers only when the work is done, which can outlast a plain request's timeout.
    #[serde(default)]
    pub slow: bool,
    /// Arcane may answer while the work goes on, so the activity that it names is followed to its end.
    #[serde(default)]
    pub background: bool,
    /// The request carries no credential.
    #[serde(default)]
    pub public: bool,
    /// Arcane replaces the whole object, so what the caller left out is read first.
    pub merge: Option<Merge>,
    /// The action sends a local `file`. This is Arcane's kind of chunked upload, or `form` if it has none.
    pub upload: Option<String>,
    /// The reply is a file, to be saved as `saveAs`.
    #[serde(default)]
    pub download: bool,
    /// The action can recreate containers, and so takes `dropAnonymousVolumes`.
    #[serde(default)]
    pub recreates: bool,
    /// The action is a write that its plan raises to destructive where it would replace something.
    #[serde(default)]
    pub may_replace: bool,
    /// A checkpoint is made first, and so the action takes `noCheckpoint`.
    #[serde(default)]
    pub checkpointed: bool,
    /// The action saves or moves a project's data, and so takes `skipData`.
    #[serde(default)]
    pub saves_data: bool,
    /// Its object may have been removed, so a name that nothing has is passed on as it is.
    #[serde(default)]
    pub may_be_gone: bool,
    /// Where the body is a multipart form, the part that carries the `params` as JSON text.
    pub form_part: Option<String>,

    /// The path of a WebSocket under the host. No document lists these.
    pub socket: Option<String>,
    /// The identifiers that a workflow takes, since it has no path to name them.
    #[serde(default)]
    pub takes: Vec<String>,
    /// Schemas of the parameters that the workflow reads itself.
    #[serde(default)]
    pub own: Map<String, Value>,
    /// The actions without which the workflow cannot work. Excluding one withholds this action too.
    #[serde(default)]
    pub needs: Vec<String>,
    /// The action runs calls that its caller names, and its effect is that of the strongest one.
    #[serde(default)]
    pub composite: bool,
    /// Arguments that nobody can agree to without reading, so that a question shows them whole.
    #[serde(default)]
    pub shown_whole: Vec<String>,
    /// Members of the result that stay when they are empty, because that is the answer.
    #[serde(default)]
    pub keep_empty: Vec<String>,

    /// No file holds this entry: it was made up for an operation that we do not know.
    #[serde(skip)]
    pub derived: bool,
}

impl Entry {
    /// Whether the entry has words of its own for a parameter, which marks it as one that matters.
    pub fn describes(&self, param: &str) -> bool {
        self.params.contains_key(param) || self.own.contains_key(param)
    }
}

/// Where an update finds the values that it must keep.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Merge {
    /// The action that reads the object. It gets those of the arguments that it takes.
    pub read: String,
    /// When `read` gives a list: the argument that equals the wanted item's member of the same name, or its `id`.
    pub pick: Option<String>,
    /// Dotted paths in the object, for body fields that it does not hold under their own name.
    #[serde(default)]
    pub from: IndexMap<String, String>,
    /// Lists that are merged row by row, each with the member that tells its rows apart.
    #[serde(default)]
    pub keys: IndexMap<String, String>,
    /// The update also creates, so a missing object is no error.
    #[serde(default)]
    pub creates: bool,
}

/// An operation as an entry names it: `id[:verb][@generation]`.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct OperationName {
    pub id: String,
    pub verb: Option<String>,
    pub generation: Option<Generation>,
}

impl OperationName {
    pub(crate) fn applies_to(&self, generation: Generation) -> bool {
        self.generation.is_none_or(|only| only == generation)
    }
}

impl TryFrom<String> for OperationName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (name, generation) = match text.split_once('@') {
            None => (&*text, None),
            Some((name, "2")) => (name, Some(Generation::V2)),
            Some((name, "3")) => (name, Some(Generation::V3)),
            Some((_, other)) => return Err(format!("{other:?} is no generation of Arcane")),
        };
        let (id, verb) = name
            .split_once(':')
            .map_or((name, None), |(id, verb)| (id, Some(verb)));
        Ok(Self {
            id: id.to_owned(),
            verb: verb.map(str::to_owned),
            generation,
        })
    }
}

/// A test of one argument: `force` (given and not false) or `replicas=0`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(from = "String")]
pub struct Condition {
    path: String,
    value: Option<String>,
}

impl Condition {
    /// The parameter that it looks at.
    pub fn param(&self) -> &str {
        self.path.split('.').next().unwrap_or_default()
    }

    pub fn holds(&self, arguments: &Object) -> bool {
        let given = arguments.at(&self.path);
        let Some(value) = &self.value else {
            return !matches!(given, Value::Null | Value::Bool(false));
        };
        // Arcane's settings are text, in which `0` and `false` mean the same.
        let given = plain(given);
        given.eq_ignore_ascii_case(value)
            || parse_boolean(&given).is_some_and(|given| given.to_string() == *value)
    }
}

impl From<String> for Condition {
    fn from(text: String) -> Self {
        match text.split_once('=') {
            Some((path, value)) => Self {
                path: path.to_owned(),
                value: Some(value.to_owned()),
            },
            None => Self {
                path: text,
                value: None,
            },
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        self.value
            .as_ref()
            .map_or(Ok(()), |value| write!(f, "={value}"))
    }
}
